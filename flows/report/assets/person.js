// One person: influence over time, topic profile, both together, and the posts behind the peaks.

const PROFILE_TOPICS = 15;
const LONG_LINK = /https?:\/\/([^\s/]+)\/\S{15,}/g;

function personView(choices) {
  if (!hasPage(0)) return [card("People", null, empty("Nobody has a score."))];
  const [leader] = board("range", latest, ALL_TOPICS);
  const asked = choices.has("user") ? findPerson(choices.get("user")) : leader.user;
  const topic = chosenTopic(choices);
  const controls = element("div.controls", {}, personSearch(), topicSelector(topic));
  if (!hasPage(asked) || asked < 0) {
    const pages = `This report has pages for the ${whole(data.pages.scores.length)} foremost people.`;
    return [controls, card(`No page for “${choices.get("user") ?? ""}”`, null, empty(pages))];
  }
  const shares = Array.from({ length: data.topicIds }, (_, column) =>
    data.intervals.map((_, row) => data.pages.scores[asked][row * data.topicIds + column] * data.pages.unit),
  );
  const overall = data.intervals.map((_, row) => shareOf(sum(shares.map((series) => series[row])), ALL_TOPICS));
  const series = topic === ALL_TOPICS ? overall : shares[topic];
  const strongest = data.topics
    .map(({ topic: id }) => ({ topic: id, share: sum(shares[id]) / data.intervals.length }))
    .sort((a, b) => b.share - a.share)
    .slice(0, PROFILE_TOPICS);
  const [id, name] = data.people[asked];
  const [responses, posts, likes] = data.pages.records[asked];
  const peak = series.indexOf(Math.max(...series));
  const average = data.intervals.map((start) => shareOf(data.averages[`${start} ${topic}`] ?? 0, topic));
  const record = [counted(Math.round(posts), "post"), counted(Math.round(responses), "response")];
  if (likes > 0) record.push(counted(Math.round(likes), "like"));
  if (name) record.unshift(`Id ${id}`);
  return [
    controls,
    element(
      "div.heading",
      {},
      element("h2", {}, element("bdi", {}, personName(asked))),
      note(record.join(" · ")),
    ),
    tiles(
      ["Mean share", percent(sum(series) / series.length)],
      ["Share at the peak", percent(series[peak])],
      [`Peak ${data.interval}`, series[peak] > 0 ? dayName(data.intervals[peak]) : "–"],
      ["Strongest topic", topicName(strongest[0]?.topic)],
    ),
    card(
      "Influence over time",
      `${topicName(topic)}: ${amount(sum(series) / (sum(average) || 1))} times the average of everyone with a score.`,
      historyChart(asked, topic, series, average, peak),
    ),
    element(
      "div.grid",
      {},
      card("Topic profile", "Mean share of each topic's influence.", profileChart(strongest)),
      card("Topics over time", "Darker is a larger share.", heatMap(strongest, shares)),
    ),
    !data.isPseudonymous && peaksCard(asked, overall),
  ];
}

function findPerson(typed) {
  const text = typed.trim().toLowerCase().replace(/^@/, "");
  const tests = [
    ([id]) => id === typed,
    (names) => names.some((name) => name?.toLowerCase() === text),
    (names) => names.some((name) => name?.toLowerCase().includes(text)),
  ];
  return tests.map((test) => data.people.findIndex(test)).find((user) => user >= 0) ?? -1;
}

function personSearch() {
  const known = data.people.slice(0, data.pages.scores.length);
  const onchange = (event) => choose("user", event.target.value);
  return element(
    "label",
    {},
    "Find a person",
    element("input", { id: "user", type: "search", list: "known", placeholder: "Name or id", onchange }),
    element(
      "datalist",
      { id: "known" },
      known.map(([id, name]) => element("option", { value: id }, name)),
    ),
  );
}

function historyChart(user, topic, series, average, peak) {
  const colour = topicColour(topic);
  const mode = series.length > 60 ? "lines" : "lines+markers";
  const traces = [
    {
      name: label(personName(user)),
      y: series,
      line: { color: colour, width: 2 },
      fill: "tozeroy",
      fillcolor: `${colour}1f`,
    },
    { name: "Average", y: average, line: { color: "#7b889a", width: 1.5, dash: "dot" }, marker: { size: 3 } },
  ].map((trace) => ({ x: data.intervals, mode, cliponaxis: false, ...trace }));
  const star = { symbol: "star", size: 14, color: "#e0a020" };
  traces.push({
    name: "Peak",
    x: [data.intervals[peak]],
    y: [series[peak]],
    mode: "markers",
    marker: star,
    hoverinfo: "skip",
  });
  const legend = { orientation: "h", y: 1, yanchor: "bottom", x: 0 };
  return chart("Influence over time", 280, traces, {
    xaxis: timeAxis(),
    yaxis: SHARE_AXIS,
    hovermode: "x unified",
    showlegend: true,
    legend,
  });
}

function profileChart(strongest) {
  const bars = {
    x: strongest.map(({ share }) => share),
    marker: { color: strongest.map(({ topic }) => topicColour(topic)) },
  };
  const names = strongest.map(({ topic }) => topicName(topic));
  return horizontalBars("Topic profile", names, bars, SHARE_AXIS, (point) =>
    choose("topic", strongest[point.y].topic),
  );
}

function heatMap(strongest, shares) {
  const y = strongest.map((_, index) => index);
  const trace = {
    type: "heatmap",
    x: data.intervals,
    y,
    z: strongest.map(({ topic }) => shares[topic]),
    zmin: 0,
    zmax: Math.max(...strongest.flatMap(({ topic }) => shares[topic])) || 1,
    colorscale: [
      [0, "#f3f6fb"],
      [0.15, "#bcd0f2"],
      [0.5, "#4f82de"],
      [1, "#12306e"],
    ],
    showscale: false,
    xgap: data.intervals.length > 60 ? 0 : 2,
    ygap: 2,
    hovertemplate: "%{x}: %{z:.3~p}<extra></extra>",
  };
  const ticktext = strongest.map(({ topic }) => label(topicName(topic)));
  return chart("Influence by topic and interval", 40 + 28 * y.length, [trace], {
    xaxis: timeAxis(4),
    yaxis: { tickvals: y, ticktext, autorange: "reversed", showgrid: false, ticklabelstandoff: 6 },
  });
}

function peaksCard(user, overall) {
  const posts = data.pages.posts.filter((post) => post.user === user);
  const peak = (interval) =>
    element(
      "div.peak",
      {},
      element(
        "h3",
        {},
        `${capitalised(intervalName(data.intervals[interval]))} · ${percent(overall[interval])} of all influence`,
      ),
      posts.filter((post) => post.interval === interval).map(quotation),
    );
  const peaks = [...new Set(posts.map((post) => post.interval))].map(peak);
  const body = peaks.length
    ? peaks
    : empty("This report holds none. `influence explain` lists anyone's posts.");
  return Object.assign(
    card("The posts behind the peaks", "Those that drew most responses and likes.", body),
    { id: "posts" },
  );
}

function quotation({ text, url, day, author, topic, responses, likes }) {
  const facts = [dayName(day), topicName(topic), counted(responses, "response")];
  if (likes !== null) facts.push(counted(likes, "like"));
  if (author !== null) facts.push(`from a post by ${author}`);
  const link = /^https?:\/\//i.test(url ?? "") && [
    " · ",
    element("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, "open"),
  ];
  return element(
    "blockquote",
    { style: `border-color:${topicColour(topic)}` },
    element("p", { dir: "auto" }, text.replace(LONG_LINK, "$1/…") || "(no text)"),
    note(facts.join(" · "), link),
  );
}
