// Answers the pages' questions from the data in this file, as the server would. See content.py.

const IS_LIVE = false;
const MOST_MATCHES = 20;
// Set by `opened`. A list's key is its period and topic.
let head, chapters;
const names = new Map();
const lists = {};

function inflated(kind) {
  return [...document.querySelectorAll(`script[data-kind=${kind}]`)].map(({ textContent }) => {
    const text = atob(textContent);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  });
}

// By key, each group of a packed table. See parts.py.
function groupsOf(part, { keys, facts: { ends, ranked }, columns }) {
  const group = (end, index) => [
    Object.values(keys)
      .map((values) => values[index])
      .join(" "),
    { part, columns, start: ends[index - 1] ?? 0, end, ranked: ranked?.[index] },
  ];
  return new Map(ends.map(group));
}

async function partsOf(kind) {
  const parts = (await Promise.all(inflated(kind))).map((text) => JSON.parse(text));
  for (const part of parts) {
    const { ids = [], names: own } = part.people ?? {};
    part.numbers = new Map(ids.map((user, number) => [user, number]));
    ids.forEach((user, number) => names.set(user, own[number] ?? user));
    for (const [name, table] of Object.entries(part.tables)) {
      part.tables[name] = groupsOf(part, table);
      if (name !== "histories" && name !== "uses")
        part.tables[name].forEach((group, key) => (lists[name] ??= new Map()).set(key, group));
    }
  }
  return parts;
}

// The head comes last, since it has people's latest names.
const opened = (async () => {
  chapters = await partsOf("chapter");
  await partsOf("periods");
  [head] = await partsOf("head");
})();

let libraryLoaded;
const chartLibrary = () =>
  (libraryLoaded ??= inflated("library")[0].then((text) =>
    document.head.append(element("script", {}, text)),
  ));

const whoIs = (user) => ({ user, name: names.get(user) });
const keyOf = ({ since, until }) => periodOf(since ?? null, until ?? null).key;
const everyList = () => [ALL_TOPICS, ...info.topics.map((each) => each.topic)];

function rowsOf(group, skipped = 0, count = Infinity) {
  if (!group) return [];
  const { part, columns, start, end } = group;
  return Array.from({ length: Math.min(count, end - start - skipped) }, (_, index) => {
    const cells = Object.entries(columns).map(([name, values]) => [name, values[start + skipped + index]]);
    const row = Object.fromEntries(cells);
    return "user" in row ? { ...row, ...whoIs(part.people.ids[row.user]) } : row;
  });
}

// A list is its board, then the standings that follow.
const groupsFor = (key, kinds = ["leaders", "standings"]) =>
  kinds.map((name) => lists[name]?.get(key)).filter(Boolean);
const heldOf = (key) => sum(groupsFor(key).map(({ start, end }) => end - start));
const rankedOf = (key) => groupsFor(key)[0]?.ranked ?? 0;

function indexIn({ part, columns, start, end }, user) {
  const index = columns.user.indexOf(part.numbers.get(user), start);
  return index >= 0 && index < end ? index - start : null;
}

function placeOf(user, key, kinds) {
  for (const group of groupsFor(key, kinds)) {
    const index = indexIn(group, user);
    if (index !== null) return { ...rowsOf(group, index, 1)[0], ranked: rankedOf(key) };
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
  community: () => ({ ...head, chapters }),

  leaders({ topic, k, ...asked }) {
    const key = `${heldPeriod(asked)} ${topic}`;
    const rows = groupsFor(key).flatMap((group) => rowsOf(group, 0, k));
    return { rows: rows.slice(0, k), ranked: rankedOf(key), held: heldOf(key) };
  },

  listing: ({ name, topic, at }) => rowsOf(lists[name]?.get(`${at} ${topic}`)),

  podium: ({ topic }) =>
    info.intervals.flatMap((interval) =>
      rowsOf(lists.leaders?.get(`${interval} ${topic}`), 0, 3).map((row) => ({ ...row, interval })),
    ),

  search({ text }) {
    const plain = (name) => name.toLowerCase().replace(/^@/, "");
    const typed = plain(text.trim());
    const found = [];
    // The head's people are in order of rank.
    for (const user of new Set([...head.people.ids, ...names.keys()])) {
      const own = [user, names.get(user)].map(plain);
      if (own.some((name) => name.includes(typed))) found.push({ user, is_exact: own.includes(typed) });
    }
    const key = `all ${ALL_TOPICS}`;
    const rows = found
      .sort((a, b) => b.is_exact - a.is_exact)
      .slice(0, MOST_MATCHES)
      .map(({ user, is_exact }) => ({ rank: null, ...placeOf(user, key), ...whoIs(user), is_exact }));
    const limit =
      heldOf(key) + head.suspectCount < rankedOf(key) &&
      `This file holds the first ${whole(heldOf(key))} of ${whole(rankedOf(key))} people. \`influence serve\` finds anyone.`;
    return { rows, count: found.length, limit };
  },

  person({ user, ...asked }) {
    if (!names.has(user)) return null;
    const period = heldPeriod(asked);
    const places = [];
    const beyond = {};
    for (const topic of everyList()) {
      const key = `${period} ${topic}`;
      const place = placeOf(user, key, ["leaders", "standings", "risers", "fallers", "newcomers"]);
      if (place?.rank) places.push({ ...place, topic });
      else if (heldOf(key) < rankedOf(key)) beyond[topic] = heldOf(key);
    }
    return { ...whoIs(user), places, beyond, doubt: head.doubts[head.numbers.get(user)] };
  },

  history({ user }) {
    const rows = [];
    const lacking = Object.fromEntries(everyList().map((topic) => [topic, []]));
    for (const { tables, numbers, intervals, withHistory } of chapters.filter((each) => each.people))
      for (const topic of everyList()) {
        const group = tables.histories.get(`${numbers.get(user)} ${topic}`);
        rows.push(...rowsOf(group).map(({ step, share }) => ({ topic, interval: intervals[step], share })));
        if (!group && !(numbers.get(user) < withHistory)) lacking[topic].push(...intervals);
      }
    const limit =
      "This file holds the history of only the foremost people. `influence serve` has everyone's.";
    return rows.length ? { rows, lacking } : { rows: null, limit };
  },

  posts({ user, topic, at }) {
    const { tables, numbers, posts, quotedPlaces } = chapters.find((each) => each.intervals.includes(at));
    const uses = rowsOf(tables.uses.get(`${at} ${numbers.get(user)} ${topic}`));
    const board = lists.leaders?.get(`${at} ${topic}`);
    if (!uses.length && !(board && (indexIn(board, user) ?? Infinity) < quotedPlaces))
      throw new Refusal(
        "This file quotes only the leaders. `influence serve` and `influence explain` have anyone's posts.",
      );
    const post = (number) =>
      Object.fromEntries(Object.entries(posts).map(([name, values]) => [name, values[number]]));
    return uses.map((use) => ({ ...post(use.post), ...use }));
  },

  ties: ({ topic }) => ({
    since: head.tiesSince,
    until: info.intervals.at(-1),
    rows: rowsOf(lists.ties?.get(String(topic))).map((row) => {
      const { user, name } = whoIs(head.people.ids[row.actor]);
      return { ...row, actor: user, actor_name: name };
    }),
  }),
};

async function ask(question, parameters = {}) {
  await opened;
  return ANSWERS[question](parameters);
}

const follow = () => {};
