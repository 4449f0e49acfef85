// The first page: what the community talks about, and who leads each topic, over the whole range.

const CARD_LEADERS = 5;
const MOST_BARS = 64;
const EMERGING_SHOWN = 12;
// Links from this page lead to what it shows.
const WHOLE_VIEW = { ...NO_PERIOD, about: null, ...Object.fromEntries(FILTERS.map((name) => [name, null])) };

async function topicsView(choices) {
  const [overall, [favourite], ...boards] = await Promise.all([
    ask("leaders", { topic: ALL_TOPICS, k: 1 }),
    ask("listing", { name: "forecast", topic: ALL_TOPICS, at: info.intervals.at(-1) }),
    ...info.topics.map(({ topic }) => ask("leaders", { topic, k: CARD_LEADERS })),
  ]);
  const bins = volumeBins();
  const link = (row) => (row ? personLink(row, { ...WHOLE_VIEW, topic: null }) : "–");
  return [
    tiles(
      ["Posts", whole(info.posts)],
      ["People ranked", whole(overall.ranked)],
      ["Most influential", link(overall.rows[0])],
      ["Forecast leader", link(favourite)],
    ),
    card(
      "volumes",
      "What the community talks about",
      `Posts per ${bins.unit}, split by topic.`,
      volumeChart(bins),
    ),
    element(
      "div.grid.topics",
      {},
      info.topics.map((topic, index) => topicCard(topic, boards[index].rows, bins)),
    ),
    info.emerging.length > 0 && emergingCard(choices),
  ];
}

// A long range is summed by month, quarter or year, whichever first gives few enough bars.
function volumeBins() {
  const byMonths = (months) => (start) => {
    const month = Math.floor((Number(start.slice(5, 7)) - 1) / months) * months + 1;
    return `${start.slice(0, 4)}-${String(month).padStart(2, "0")}-01`;
  };
  const units = [
    [info.interval, (start) => start],
    ["month", byMonths(1)],
    ["quarter", byMonths(3)],
    ["year", byMonths(12)],
  ];
  const fits = ([, binOf]) => new Set(info.intervals.map(binOf)).size <= MOST_BARS;
  const [unit, binOf] = units.find(fits) ?? units.at(-1);
  const bins = info.intervals.map(binOf);
  const starts = [...new Set(bins)];
  const summed = (volumes) => starts.map((start) => sum(volumes.filter((_, index) => bins[index] === start)));
  return { unit, starts, summed };
}

const topicAddress = (topic) => address("leaderboard", { ...WHOLE_VIEW, topic });

function volumeChart({ unit, starts, summed }) {
  const series = info.topics.map(({ topic, name, volumes }) => ({ topic, name, posts: summed(volumes) }));
  const draw = ({ label, isCramped }) => ({
    traces: series.map(({ topic, name, posts }) => ({
      type: "bar",
      name: label(name),
      x: starts,
      y: posts,
      marker: { color: topicColour(topic), line: { width: 0 } },
    })),
    layout: {
      barmode: "stack",
      bargap: 0.25,
      xaxis: timeAxis(starts, isCramped ? 4 : 8),
      yaxis: { tickformat: ",~r", hoverformat: ",.0f" },
    },
  });
  return chart({
    title: "Posts by topic over time",
    height: isNarrow() ? 220 : 250,
    draw,
    legend: series.map(({ topic, name }) => [name, topicColour(topic), topicAddress(topic)]),
    rows: series.flatMap(({ topic, name, posts }) =>
      starts.map((start, index) => ({
        [unit]: start,
        topic,
        name,
        posts: Number(posts[index].toPrecision(4)),
      })),
    ),
  });
}

function topicCard(row, leaders, bins) {
  const { topic, name, words, posts, share, volumes, is_seeded, stability, born, retired, typical_posts } =
    row;
  const facts = [
    `Topic ${topic}${is_seeded ? " (seeded)" : ""}`,
    counted(posts, "post"),
    `${whole(100 * share)}% of all`,
    stability !== null && `${whole(100 * stability)}% stable`,
    born && `born ${dayName(born)}`,
    retired && `retired ${dayName(retired)}`,
  ];
  const columns = [
    RANK_COLUMN,
    personColumn({ ...WHOLE_VIEW, topic }),
    barColumn(leaders, topic),
    SHARE_COLUMN,
  ];
  return element(
    "section.card.topic",
    {},
    element("h2", {}, dot(topicColour(topic)), element("a", { href: topicAddress(topic) }, name)),
    note(joined(facts)),
    chips(words),
    element(
      "p.note.typical",
      { dir: "auto" },
      typical_posts.length > 0 && `“${typical_posts[0].replace(LONG_LINK, "$1/…")}”`,
    ),
    sparkline(bins.summed(volumes), topicColour(topic)),
    leaders.length ? table(leaders, columns, { headed: false }) : empty("Nobody has a score on this topic."),
  );
}

function emergingCard(choices) {
  const isByDate = choices.get("order") === "latest";
  const ordered = isByDate
    ? info.emerging.toSorted((a, b) => b.interval.localeCompare(a.interval))
    : info.emerging;
  const rows = ordered.slice(0, chosenCount(choices, EMERGING_SHOWN));
  const leadersOf = (row) => {
    const subject = IS_LIVE ? { about: row.words.join(" "), topic: null } : { topic: row.topic };
    return address("leaderboard", { ...WHOLE_VIEW, ...subject, at: row.interval });
  };
  const when = (row) =>
    row.interval < info.intervals[0]
      ? dayName(row.interval)
      : element("a", { href: leadersOf(row) }, dayName(row.interval));
  const other = address("topics", { order: isByDate ? null : "latest" });
  const found = `${whole(info.emergingCount)} found, the ${isByDate ? "latest" : "largest"} first. `;
  return card(
    "emerging",
    "Emerging subjects",
    [
      `Words that burst together after being rare or absent: ${found}`,
      element("a", { id: "order", href: other }, `Show the ${isByDate ? "largest" : "latest"} first`),
    ],
    table(rows, [
      ["When", ".when", when],
      ["Words", ".wide", (row) => chips(row.words)],
      [
        "Nearest topic",
        ".optional",
        (row) => element("div.clip", {}, dot(topicColour(row.topic ?? NaN)), topicName(row.topic)),
      ],
      ["Posts", ".number", (row) => whole(row.posts)],
    ]),
    element(
      "div.foot",
      {},
      moreLink(rows.length, ordered.length, 988),
      dataButton("Emerging subjects", ordered),
    ),
  );
}
