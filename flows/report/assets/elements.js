// The pieces that every view is built from. Strings become text nodes, never markup.

// What `ask("community")` last answered.
let info;
const ALL_TOPICS = -1;
const ACCENT = "#3b6fd4";
const GREY = "#8d99aa";
// prettier-ignore
const PALETTE = [
  "#3b6fd4", "#e8883a", "#2f9e77", "#d1524d", "#8a66c9", "#3aa9c4", "#d66ba5", "#a3a83b", "#9a6b4f", "#6f8096",
  "#8fb0ee", "#e6bd3f", "#7fcf9f", "#f0a09c", "#c0a8ee",
];

// A question that has no answer, for a reason that the reader should see.
class Refusal extends Error {}

const isShown = (child) => child !== null && child !== false && child !== undefined;

function element(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = ["svg", "path"].includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (isShown(value)) node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter(isShown));
  return node;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (value) => Math.round(value).toLocaleString("en");
const amount = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const joined = (facts) => facts.filter(Boolean).join(" · ");

function percent(share) {
  if (share > 0 && share < 0.000005) return "<0.001%";
  return `${(100 * share).toFixed(share >= 0.1 ? 1 : share >= 0.001 || share === 0 ? 2 : 3)}%`;
}

const DAY_FORMAT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const MONTH_FORMAT = new Intl.DateTimeFormat("en-GB", { month: "long", year: "numeric", timeZone: "UTC" });
const dayName = (day) => DAY_FORMAT.format(new Date(day));

function intervalName(start) {
  const name = info.interval === "month" ? MONTH_FORMAT.format(new Date(start)) : dayName(start);
  const partial = info.partial.includes(start) ? " (partial)" : "";
  return (info.interval === "week" ? `week of ${name}` : name) + partial;
}

const topicName = (topic) =>
  topic === ALL_TOPICS
    ? "All topics"
    : (info.topics.find((each) => each.topic === topic)?.name ?? "No topic");
const topicColour = (topic) => (topic === ALL_TOPICS ? ACCENT : (PALETTE[topic % PALETTE.length] ?? GREY));

const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
const note = (...text) => element("p.note", {}, ...text);
const empty = (text) => element("p.empty", {}, withCode(text));
const notice = (text) => element("p.notice", { role: "status" }, withCode(text));
const button = (text, onclick, attributes = {}) =>
  element("button", { type: "button", onclick, ...attributes }, text);
const card = (id, title, caption, ...body) =>
  element("section.card", { id }, element("h2", {}, title), caption && note(caption), ...body);
const chips = (words) =>
  element(
    "div.words",
    {},
    words.map((word) => element("bdi", {}, word)),
  );
const dot = (colour) => element("span.dot", { style: `background:${colour}` });
const thinBadge = () => element("span.badge", { title: "Too little evidence to rely on" }, "thin");
const definitions = (pairs) =>
  element(
    "dl",
    {},
    pairs.map(([term, meaning]) => [element("dt", {}, term), element("dd", {}, meaning)]),
  );

const outwardLink = (url, text) =>
  /^https?:\/\//i.test(url ?? "") &&
  element("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, text);

function tiles(...facts) {
  const tile = ([label, value, remark]) =>
    element("div.card", {}, note(label), element("strong", {}, value), remark && note(remark));
  return element("div.tiles", {}, facts.map(tile));
}

// The link keeps the topic and period in view, but for `changes`.
function personLink({ user, name }, changes = {}) {
  const href = address("people", { ...changes, user });
  return element(
    "a.clip",
    { href, title: name === user ? user : `${name} (${user})` },
    element("bdi", {}, name),
  );
}

// A column is [heading, classes, what to show for a row].
function table(rows, allColumns, { headed = true } = {}) {
  const columns = allColumns.filter(Boolean);
  const head = columns.map(([heading, classes]) => element(`th${classes}`, { scope: "col" }, heading));
  const line = (row) =>
    element(
      "tr",
      {},
      columns.map(([, classes, cell]) => element(`td${classes}`, {}, cell(row))),
    );
  return element(
    "table",
    {},
    headed && element("thead", {}, element("tr", {}, head)),
    element("tbody", {}, rows.map(line)),
  );
}

const RANK_COLUMN = ["#", ".rank.number", (row) => (row.rank === null ? "–" : whole(row.rank))];

function personColumn(changes = {}, marksThin = true) {
  return [
    "Person",
    ".who",
    (row) => element("div", {}, personLink(row, changes), marksThin && row.is_thin ? thinBadge() : null),
  ];
}

function barColumn(rows, topic, classes = "") {
  const highest = Math.max(...rows.map((row) => row.share));
  const style = (row) => `width:${(100 * row.share) / highest}%;background:${topicColour(topic)}`;
  return ["", classes, (row) => element("div.bar", {}, element("div", { style: style(row) }))];
}

const SHARE_COLUMN = ["Share", ".number.share", (row) => percent(row.share)];

const evidenceColumns = (rows) =>
  ["responses", "posts", "likes"]
    .filter((name) => rows.some((row) => (name === "likes" ? row.likes > 0 : isShown(row[name]))))
    .map((name) => [
      capitalised(name),
      `.number.${name}${name === "responses" ? "" : ".optional"}`,
      (row) => amount(row[name]),
    ]);

const LONG_LINK = /https?:\/\/([^\s/]+)\/\S{15,}/g;

function quotation({ text, url }, facts, colour, isBorrowed) {
  const link = outwardLink(url, "open");
  return element(
    isBorrowed ? "blockquote.borrowed" : "blockquote",
    { style: `border-color:${colour}` },
    element("p", { dir: "auto" }, text.replace(LONG_LINK, "$1/…") || "(no text)"),
    note(joined(facts), link && [" · ", link]),
  );
}

// A part that arrives on its own, so that a slow or refused one does not hold up the page.
let arriving = [];

function later(build) {
  const holder = element("div.later", {}, empty("Loading…"));
  const fill = (...nodes) => holder.replaceChildren(...nodes.flat(Infinity).filter(isShown));
  arriving.push(build().then(fill, (error) => fill(empty(reasonOf(error)))));
  return holder;
}

function reasonOf(error) {
  if (error instanceof Refusal) return error.message;
  console.error(error);
  return `Something went wrong: ${error.message}`;
}
