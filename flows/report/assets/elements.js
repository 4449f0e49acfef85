// The data, and the pieces that every view is built from. Strings become text nodes, never markup.

const data = JSON.parse(document.getElementById("data").textContent);
const ALL_TOPICS = -1;
const ACCENT = "#2459c4";
const PALETTE = [
  "#3b6fd4",
  "#e8883a",
  "#2f9e77",
  "#d1524d",
  "#8a66c9",
  "#3aa9c4",
  "#d66ba5",
  "#a3a83b",
  "#9a6b4f",
  "#6f8096",
];
const latest = data.intervals.at(-1);

function element(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = ["svg", "path"].includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== null && value !== false) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (value) => Math.round(value).toLocaleString("en");
const amount = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const percent = (share) => `${(100 * share).toFixed(share >= 0.1 ? 1 : share >= 0.001 ? 2 : 3)}%`;

const DAY_FORMAT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const MONTH_FORMAT = new Intl.DateTimeFormat("en-GB", { month: "long", year: "numeric", timeZone: "UTC" });
const dayName = (day) => DAY_FORMAT.format(new Date(day));

function intervalName(start) {
  const name = data.interval === "month" ? MONTH_FORMAT.format(new Date(start)) : dayName(start);
  return (
    (data.interval === "week" ? `week of ${name}` : name) + (data.partial.includes(start) ? " (partial)" : "")
  );
}

const topicName = (topic) =>
  topic === ALL_TOPICS ? "All topics" : (data.topics.find((each) => each.topic === topic)?.name ?? "No topic");
const topicColour = (topic) => (topic === ALL_TOPICS ? ACCENT : PALETTE[topic % PALETTE.length]);
const personName = (user) => data.people[user][1] ?? data.people[user][0];
const hasPage = (user) => user < data.pages.scores.length;

// A score sums shares over topics and intervals; the report shows their mean.
const shareOf = (score, topic, intervals = 1) =>
  score / intervals / (topic === ALL_TOPICS ? data.scoredTopics : 1);

function board(list, interval, topic) {
  const { columns, boards } = data.boards[list];
  const values = boards[`${interval} ${topic}`] ?? [[]];
  return values[0].map((_, row) =>
    Object.fromEntries(columns.map((name, index) => [name, values[index][row]])),
  );
}

const address = (view, choices) => `#${view}?${new URLSearchParams(choices)}`;
const personAddress = (user, topic = ALL_TOPICS) => address("people", { user: data.people[user][0], topic });
const note = (...text) => element("p.note", {}, ...text);
const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
const empty = (text) => element("p.empty", {}, withCode(text));
const card = (title, caption, ...body) =>
  element("section.card", {}, element("h2", {}, title), caption && note(caption), ...body);
const chips = (words) =>
  element(
    "div.words",
    {},
    words.map((word) => element("bdi", {}, word)),
  );
const dot = (topic) => element("span.dot", { style: `background:${topicColour(topic)}` });

function tiles(...pairs) {
  const tile = ([label, value]) => element("div.card", {}, note(label), element("strong", {}, value));
  return element("div.tiles", {}, pairs.map(tile));
}

function personLink(user, topic) {
  const name = element("bdi", {}, personName(user));
  const title = data.people[user].filter(Boolean).join(": ");
  return hasPage(user)
    ? element("a.clip", { href: personAddress(user, topic), title }, name)
    : element("span.clip", { title }, name);
}

// A column is [heading, classes, what to show for a row].
function table(rows, columns, { headed = true } = {}) {
  const head = element(
    "tr",
    {},
    columns.map(([heading, classes]) => element(`th${classes}`, {}, heading)),
  );
  const line = (row) =>
    element(
      "tr",
      {},
      columns.map(([, classes, cell]) => element(`td${classes}`, {}, cell(row))),
    );
  return element("table", {}, headed && element("thead", {}, head), element("tbody", {}, rows.map(line)));
}

const RANK_COLUMN = ["#", ".rank.number", (row) => (row.rank === null ? "–" : whole(row.rank))];

function personColumn(topic) {
  const thin = () => element("span.badge", { title: "Too few responses or likes to rely on" }, "thin");
  return [
    "Person",
    ".who",
    (row) => element("div", {}, personLink(row.user, topic), row.thin === 1 && thin()),
  ];
}

function barColumn(rows, topic, classes = "") {
  const style = (row) => `width:${(100 * row.score) / rows[0].score}%;background:${topicColour(topic)}`;
  return ["", classes, (row) => element("div.bar", {}, element("div", { style: style(row) }))];
}

function shareColumn(topic, intervals = 1) {
  const cell = (row) =>
    element("span", { title: `Score ${row.score}` }, percent(shareOf(row.score, topic, intervals)));
  return ["Share", ".number", cell];
}

// Choices live in the address, so that any view can be bookmarked and the back button works.
function choose(name, value) {
  const { view, choices } = route();
  choices.set(name, value);
  location.hash = address(view, choices);
}

function selector(label, name, options, chosen) {
  const option = ([value, text]) => element("option", { value, selected: value === chosen }, text);
  const onchange = (event) => choose(name, event.target.value);
  return element("label", {}, label, element("select", { id: name, onchange }, options.map(option)));
}

function chosenTopic(choices) {
  return data.topics.find(({ topic }) => String(topic) === choices.get("topic"))?.topic ?? ALL_TOPICS;
}

function topicSelector(chosen) {
  const options = data.topics.map(({ topic, name }) => [topic, `${topic} · ${name}`]);
  return selector("Topic", "topic", [[ALL_TOPICS, topicName(ALL_TOPICS)], ...options], chosen);
}
