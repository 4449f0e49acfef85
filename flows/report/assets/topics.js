// The first page: what the community talks about, and who leads each topic.

const CARD_LEADERS = 5;
const MOST_BARS = 64;

function topicsView() {
  const [leader] = board("range", latest, ALL_TOPICS);
  const [favourite] = board("forecast", latest, ALL_TOPICS);
  const periods = volumePeriods();
  return [
    tiles(
      ["Posts", whole(data.posts)],
      ["People ranked", whole(data.ranked)],
      ["Most influential", leader ? personLink(leader.user) : "–"],
      ["Forecast leader", favourite ? personLink(favourite.user) : "–"],
    ),
    card(
      "What the community talks about",
      `Posts per ${periods.unit}, split by topic.`,
      volumeChart(periods),
    ),
    element(
      "div.grid.topics",
      {},
      data.topics.map((topic) => topicCard(topic, periods)),
    ),
    data.emerging.length > 0 && emergingCard(),
  ];
}

// A long range is summed by month, quarter or year, whichever first gives few enough bars.
function volumePeriods() {
  const byMonths = (months) => (start) => {
    const month = Math.floor((Number(start.slice(5, 7)) - 1) / months) * months + 1;
    return `${start.slice(0, 4)}-${String(month).padStart(2, "0")}-01`;
  };
  const units = [
    [data.interval, (start) => start],
    ["month", byMonths(1)],
    ["quarter", byMonths(3)],
    ["year", byMonths(12)],
  ];
  const fits = ([, periodOf]) => new Set(data.intervals.map(periodOf)).size <= MOST_BARS;
  const [unit, periodOf] = units.find(fits) ?? units.at(-1);
  const periods = data.intervals.map(periodOf);
  const starts = [...new Set(periods)];
  const summed = (volumes) =>
    starts.map((start) => sum(volumes.filter((_, index) => periods[index] === start)));
  return { unit, starts, summed };
}

function volumeChart({ starts, summed }) {
  const traces = data.topics.map(({ topic, name, volumes }) => ({
    type: "bar",
    name: label(name),
    x: starts,
    y: summed(volumes),
    marker: { color: topicColour(topic) },
  }));
  return chart("Posts by topic over time", isNarrow() ? 220 : 270, traces, {
    barmode: "stack",
    bargap: 0.25,
    showlegend: !isNarrow(),
    legend: { traceorder: "reversed" },
    xaxis: timeAxis(),
    yaxis: { tickformat: ",~r", hoverformat: ",.0f" },
  });
}

function topicCard(row, periods) {
  const { topic, name, words, posts, share, volumes, is_seeded, stability, born, retired, typical_posts } = row;
  const facts = [
    `Topic ${topic}${is_seeded ? " (seeded)" : ""}`,
    counted(posts, "post"),
    `${whole(100 * share)}% of all`,
    stability !== null && `${whole(100 * stability)}% stable`,
    born && `born ${dayName(born)}`,
    retired && `retired ${dayName(retired)}`,
  ];
  const leaders = board("range", latest, topic).slice(0, CARD_LEADERS);
  const columns = [
    RANK_COLUMN,
    personColumn(topic),
    barColumn(leaders, topic),
    shareColumn(topic, data.range.intervals),
  ];
  return element(
    "section.card.topic",
    {},
    element("h2", {}, dot(topic), element("a", { href: address("leaderboard", { topic }) }, name)),
    note(facts.filter(Boolean).join(" · ")),
    chips(words),
    typical_posts.length > 0 && note(`“${typical_posts[0]}”`),
    sparkline(periods.summed(volumes), topicColour(topic)),
    leaders.length ? table(leaders, columns, { headed: false }) : empty("Nobody has a score on this topic."),
  );
}

function emergingCard() {
  return card(
    "Emerging subjects",
    "Words that burst together after being rare or absent.",
    table(data.emerging, [
      ["When", ".number", (row) => dayName(row.interval)],
      ["Words", ".wide", (row) => chips(row.words)],
      ["Nearest topic", ".optional", (row) => element("div.clip", {}, dot(row.topic), topicName(row.topic))],
      ["Posts", ".number", (row) => whole(row.posts)],
    ]),
  );
}
