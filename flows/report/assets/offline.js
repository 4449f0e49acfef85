// Answers the pages' questions from the data in this file, as the server would. See content.py.

const IS_LIVE = false;
const data = JSON.parse(document.getElementById("data").textContent);
const numbers = new Map(data.people.ids.map((user, number) => [user, number]));
const MOST_MATCHES = 20;

const whoIs = (number) => ({
  user: data.people.ids[number],
  name: data.people.names[number] ?? data.people.ids[number],
});
const keyOf = ({ since, until }) => periodOf(since ?? null, until ?? null).key;

function unpacked({ columns, groups }, key, start = 0, count = Infinity) {
  const values = groups[key] ?? [[]];
  return values[0].slice(start, start + count).map((_, index) => {
    const row = Object.fromEntries(columns.map((name, column) => [name, values[column][start + index]]));
    return "user" in row ? { ...row, ...whoIs(row.user) } : row;
  });
}

// A list is its board, then the standings that follow.
const PARTS = [data.lists.leaders, data.standings];
const heldOf = (key) => sum(PARTS.map(({ groups }) => groups[key]?.[0].length ?? 0));

function placeOf(number, key) {
  for (const part of PARTS) {
    const index = part.groups[key]?.[0].indexOf(number) ?? -1;
    if (index >= 0) return { ...unpacked(part, key, index, 1)[0], ranked: data.ranked[key] };
  }
  return null;
}

function heldPeriod(asked) {
  const key = keyOf(asked);
  if (key.includes("/") && !info.periods.some((period) => keyOf(period) === key))
    throw new Refusal(
      `This file ranks only the periods in its menu. For any other, use \`influence serve\` or \`influence top --from ${asked.since} --to ${asked.until}\`.`,
    );
  return key;
}

const ANSWERS = {
  community: () => data,

  leaders({ topic, k, ...asked }) {
    const key = `${heldPeriod(asked)} ${topic}`;
    const rows = PARTS.flatMap((part) => unpacked(part, key, 0, k)).slice(0, k);
    return { rows, ranked: data.ranked[key] ?? 0, held: heldOf(key) };
  },

  listing: ({ name, topic, at }) => unpacked(data.lists[name], `${at} ${topic}`),

  podium: ({ topic }) =>
    info.intervals.flatMap((interval) =>
      unpacked(data.lists.leaders, `${interval} ${topic}`, 0, 3).map((row) => ({ ...row, interval })),
    ),

  search({ text }) {
    const plain = (name) => name.toLowerCase().replace(/^@/, "");
    const typed = plain(text.trim());
    const found = [];
    data.people.ids.forEach((id, number) => {
      const names = [id, data.people.names[number] ?? id].map(plain);
      if (names.some((name) => name.includes(typed))) found.push({ number, is_exact: names.includes(typed) });
    });
    const rows = found
      .sort((a, b) => b.is_exact - a.is_exact)
      .slice(0, MOST_MATCHES)
      .map(({ number, is_exact }) => ({
        rank: null,
        ...placeOf(number, `all ${ALL_TOPICS}`),
        ...whoIs(number),
        is_exact,
      }))
      .sort((a, b) => b.is_exact - a.is_exact || (a.rank ?? 1e9) - (b.rank ?? 1e9));
    const [held, ranked] = [heldOf(`all ${ALL_TOPICS}`), data.ranked[`all ${ALL_TOPICS}`] ?? 0];
    const limit =
      held + data.suspectCount < ranked &&
      `This file holds the first ${whole(held)} of ${whole(ranked)} people. \`influence serve\` finds anyone.`;
    return { rows, count: found.length, limit };
  },

  person({ user, ...asked }) {
    const number = numbers.get(user);
    if (number === undefined) return null;
    const period = heldPeriod(asked);
    const places = [];
    const beyond = {};
    for (const topic of [ALL_TOPICS, ...info.topics.map((each) => each.topic)]) {
      const key = `${period} ${topic}`;
      const moved = Object.values(data.lists).filter(({ columns }) => columns.includes("gain"));
      const mover = moved
        .flatMap((list) => unpacked(list, key))
        .find((row) => row.user === user && row.rank !== null);
      const place = placeOf(number, key) ?? mover;
      if (place) places.push({ ...place, topic });
      else if (heldOf(key) < data.ranked[key]) beyond[topic] = heldOf(key);
    }
    return { ...whoIs(number), places, beyond, doubt: data.doubts[number] };
  },

  history({ user }) {
    const rows = [ALL_TOPICS, ...info.topics.map((each) => each.topic)].flatMap((topic) =>
      unpacked(data.histories, `${numbers.get(user)} ${topic}`).map((row) => ({
        ...row,
        topic,
        interval: info.intervals[row.interval],
      })),
    );
    return rows.length
      ? { rows }
      : {
          rows: null,
          limit: `This file holds the history of the ${whole(data.withHistory)} foremost people. \`influence serve\` has everyone's.`,
        };
  },

  posts({ user, topic, at }) {
    const uses = data.quoted
      ? unpacked(data.quoted.uses, `${numbers.get(user)} ${topic} ${info.intervals.indexOf(at)}`)
      : [];
    if (!uses.length)
      throw new Refusal(
        "This file quotes only the leaders. `influence serve` and `influence explain` have anyone's posts.",
      );
    const post = (number) =>
      Object.fromEntries(Object.entries(data.quoted.posts).map(([name, values]) => [name, values[number]]));
    return uses.filter((use) => use.post !== null).map((use) => ({ ...post(use.post), ...use }));
  },

  ties: ({ topic }) => ({
    since: data.tiesSince,
    until: info.intervals.at(-1),
    rows: unpacked(data.ties, topic).map((row) => ({
      ...row,
      actor: whoIs(row.actor).user,
      actor_name: whoIs(row.actor).name,
    })),
  }),
};

const ask = async (question, parameters = {}) => ANSWERS[question](parameters);
const follow = () => {};
