// The first page: what the community talks about, and who leads each topic.

const CARD_LEADERS = 5;

function topicsView() {
  const [leader] = board("range", latest, ALL_TOPICS);
  const [favourite] = board("forecast", latest, ALL_TOPICS);
  return [
    tiles(
      ["Posts", whole(data.posts)],
      ["People ranked", whole(data.ranked)],
      ["Most influential", leader ? personLink(leader.user) : "–"],
      [`Forecast to lead next ${data.interval}`, favourite ? personLink(favourite.user) : "–"],
    ),
    card("What the community talks about", `Posts per ${data.interval}, split by topic.`, volumeChart()),
    element("div.grid.topics", {}, data.topics.map(topicCard)),
    data.emerging.length > 0 && emergingCard(),
  ];
}

function volumeChart() {
  const isDense = data.intervals.length > 60;
  const traces = data.topics.map(({ topic, name, volumes }) => ({
    ...(isDense ? { stackgroup: "posts", line: { width: 0 }, fillcolor: topicColour(topic) } : { type: "bar" }),
    name: label(name),
    x: data.intervals,
    y: volumes,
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

function topicCard({ topic, name, words, posts, share, volumes, is_seeded }) {
  const leaders = board("range", latest, topic).slice(0, CARD_LEADERS);
  const columns = [RANK_COLUMN, personColumn(topic), barColumn(leaders, topic), shareColumn(topic, data.range.intervals)];
  return element(
    "section.card.topic",
    {},
    element("h2", {}, dot(topic), element("a", { href: address("leaderboard", { topic }) }, name)),
    note(`Topic ${topic}${is_seeded ? " (seeded)" : ""} · ${counted(posts, "post")} · ${whole(100 * share)}% of all`),
    chips(words),
    sparkline(volumes, topicColour(topic)),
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
