// Leaders by topic and period, beside the forecast, those who moved, and who led when.

const BOARD_LENGTH = 20;
const REIGNS_SHOWN = 12;

async function leaderboardView(choices) {
  const [period, filters, k] = [
    chosenPeriod(choices),
    chosenFilters(choices),
    chosenCount(choices, BOARD_LENGTH),
  ];
  const about = choices.get("about") || null;
  const topic = about ? null : chosenTopic(choices);
  const at = period.starts.at(-1);
  const lastWhole = period.starts.findLast((start) => !info.partial.includes(start)) ?? at;
  const heading = [controls(period, topicSelector(topic)), IS_LIVE && subjectForm(choices)];
  if (about) return [heading, subjectCard(about, period, k, filters)];
  return [
    heading,
    element("div.split", {}, leadersCard(topic, period, k, filters), forecastCard(topic, at, filters)),
    !period.isSingle && period.starts.length > 1 && reignsCard(topic, period, filters),
    element(
      "div.grid",
      {},
      Object.keys(MOVERS).map((name) => moversCard(name, topic, lastWhole, filters)),
    ),
  ];
}

function subjectForm(choices) {
  const subject = field("about", "search", choices.get("about"), {
    placeholder: "A few words, in place of a topic",
  });
  return form(".stack.tight", [
    element("div.joined", {}, labelled("Any subject", subject, ".grow"), submit("apply", "Apply")),
    filterFields(choices),
  ]);
}

function changeColumn(rows) {
  const cell = ({ change }) => {
    if (change === undefined) return "";
    if (change === null) return element("span.up", {}, "new");
    if (change === 0) return element("span.note", {}, "–");
    return element(
      change > 0 ? "span.up" : "span.down",
      {},
      `${change > 0 ? "▲" : "▼"} ${whole(Math.abs(change))}`,
    );
  };
  return rows.some((row) => row.change) && ["Change", ".number.optional", cell];
}

const likelyRanks = ({ rank_low, rank_high }) =>
  !isShown(rank_low)
    ? ""
    : rank_low === rank_high
      ? whole(rank_low)
      : `${whole(rank_low)}–${whole(rank_high)}`;

function leadersCard(topic, period, k, filters) {
  const title = `Leaders: ${topicName(topic)}`;
  const body = later(async () => {
    const { rows, ranked, held } = await ask("leaders", { topic, k, ...period.asked, ...filters });
    if (!rows.length) return empty("Nobody is on this list.");
    const spread = rows.some((row) => isShown(row.rank_low)) && [
      "Likely rank",
      ".number.optional.rank-range",
      likelyRanks,
    ];
    const change = changeColumn(rows);
    const columns = [
      RANK_COLUMN,
      personColumn(),
      barColumn(rows, topic, ".optional"),
      SHARE_COLUMN,
      spread,
      change,
      ...evidenceColumns(rows),
    ];
    const before = period.isSingle ? `the ${info.interval} before` : `before the latest ${info.interval}`;
    const rest =
      rows.length < k || rows.length === held
        ? note(ranked && `${whole(rows.length)} of ${whole(ranked)} ranked.`)
        : moreLink(rows.length, ranked);
    return [
      table(rows, columns),
      change && element("p.note.optional", {}, `Change is in places, since ${before}.`),
      element("div.foot", {}, rest, dataButton(`${title}, ${period.name}`, rows)),
    ];
  });
  return card("leaders", title, `Share of influence, ${period.name}.`, body);
}

function subjectCard(about, period, k, filters) {
  const title = `Leaders on “${shortened(about, 80)}”`;
  const body = later(async () => {
    const rows = await ask("subject", { about, k, ...period.asked, ...filters });
    if (!rows.length) return empty("Nobody is on this list.");
    return [
      rows.map((row) => candidate(row, `${percent(row.score)} of the influence`)),
      element(
        "div.foot",
        {},
        rows.length === k ? moreLink(k, null, 20) : note(),
        dataButton(title, rows.map(flatCandidate)),
      ),
    ];
  });
  return card("leaders", title, `By the posts nearest to these words, ${period.name}.`, body);
}

function forecastCard(topic, at, filters) {
  const following = new Date(intervalEnd(at));
  following.setUTCDate(following.getUTCDate() + 1);
  const target = at === info.intervals.at(-1) ? info.next : isoDay(following);
  const caveat = info.inSample.includes(at) ? " In-sample: the fit had seen what it forecast." : "";
  const body = later(async () => {
    const rows = await ask("listing", { name: "forecast", topic, at, ...filters });
    return rows.length
      ? table(rows, [RANK_COLUMN, personColumn({}, false), SHARE_COLUMN])
      : empty("There is too little to forecast from.");
  });
  return card("forecast", "Forecast", `Expected share of responses, ${intervalName(target)}.${caveat}`, body);
}

const MOVERS = {
  risers: "Gains in share beyond chance",
  fallers: "Losses in share beyond chance",
  newcomers: "The best of those who had no score before",
};

function moversCard(name, topic, at, filters) {
  const gain = (row) =>
    element(
      row.gain < 0 ? "span.down" : "span.up",
      {},
      `${row.gain < 0 ? "−" : "+"}${percent(Math.abs(row.gain))}`,
    );
  const isNew = name === "newcomers";
  const columns = [
    personColumn(periodOf(at, at).choices, isNew),
    ["Share", ".number", gain],
    isNew
      ? ["Rank", ...RANK_COLUMN.slice(1)]
      : ["Over", ".number.rank", (row) => counted(row.span ?? 1, info.interval)],
  ];
  const body = later(async () => {
    if (at === info.range.first) return empty(`There is no earlier ${info.interval}.`);
    const rows = await ask("listing", { name, topic, at, ...filters });
    return rows.length ? table(rows, columns) : empty("Nobody.");
  });
  return card(name, capitalised(name), `${MOVERS[name]}, ${intervalName(at)}.`, body);
}

// A row for each of those who were first most often, or else near it, in the order in which they led.
function reignsCard(topic, period, filters) {
  const body = later(async () => {
    const places = (await ask("podium", { topic })).filter((row) => period.starts.includes(row.interval));
    if (!places.length) return empty("Nobody has a score here.");
    const people = [...Map.groupBy(places, (row) => row.user).values()].map((rows) => {
      const firsts = rows.filter((row) => row.rank === 1);
      const best = firsts.length ? firsts : rows;
      const middle = best[Math.floor((best.length - 1) / 2)].interval;
      return { ...rows[0], firsts: firsts.length, weight: sum(rows.map((row) => row.share)), middle };
    });
    people.sort((a, b) => b.firsts - a.firsts || b.weight - a.weight);
    const shown = people.slice(0, REIGNS_SHOWN);
    const others = people.slice(REIGNS_SHOWN).filter(({ firsts }) => firsts > 0).length;
    const tally = (person) =>
      person.firsts > 0 && element("li", {}, personLink(person), ` ${whole(person.firsts)}`);
    const ordered = shown.toSorted((a, b) => !a.firsts - !b.firsts || a.middle.localeCompare(b.middle));
    return [
      reignsChart(topic, period, places, ordered, others),
      element(
        "ul.legend",
        {},
        element("li", {}, `${capitalised(info.interval)}s in first place:`),
        shown.map(tally),
      ),
    ];
  });
  const unfiltered = Object.keys(filters).length ? " Filters do not apply here." : "";
  return card(
    "reigns",
    "Who led when",
    `The first three of each ${info.interval}. A larger mark is a larger share.${unfiltered}`,
    body,
  );
}

function reignsChart(topic, period, places, people, others) {
  const names = [...people.map(({ name }) => name), ...(others ? [counted(others, "other")] : [])];
  const rowOf = (place) => people.findIndex(({ user }) => user === place.user);
  const groups = [
    [places.filter((place) => place.rank > 1 && rowOf(place) >= 0), GREY, 0.45],
    [places.filter((place) => place.rank === 1), ACCENT, 0.95],
  ];
  const highest = Math.max(...places.map(({ share }) => share));
  const draw = ({ label, isCramped }) => {
    const largest = Math.max(8, Math.min(22, (isCramped ? 260 : 1400) / period.starts.length));
    const trace = ([rows, color, opacity]) => ({
      mode: "markers",
      x: rows.map(({ interval }) => interval),
      y: rows.map((place) => (rowOf(place) < 0 ? people.length : rowOf(place))),
      marker: {
        color,
        opacity,
        line: { width: 0 },
        size: rows.map(({ share }) => Math.max(4, largest * Math.sqrt(share / highest))),
      },
      hovertext: rows.map((place) =>
        literal(`${place.name}: #${place.rank}, ${percent(place.share)}, ${intervalName(place.interval)}`),
      ),
      hoverinfo: "text",
    });
    const yaxis = {
      ...namedRows(names, (name) => label(isCramped ? shortened(name, 14) : name)),
      showgrid: true,
    };
    return {
      traces: groups.map(trace),
      layout: { xaxis: timeAxis(period.starts, isCramped ? 3 : 8), yaxis, hovermode: "closest" },
    };
  };
  const onClick = ({ curveNumber, pointNumber }) => {
    const { user, interval } = groups[curveNumber][0][pointNumber];
    location.hash = address("people", { ...NO_PERIOD, at: interval, user });
  };
  return chart({
    title: `Who led when: ${topicName(topic)}`,
    height: 44 + 28 * names.length,
    draw,
    onClick,
    legend: [
      ["First", ACCENT],
      ["Second or third", GREY],
    ],
    rows: places.map(({ interval, rank, user, name, share }) => ({ interval, rank, user, name, share })),
  });
}
