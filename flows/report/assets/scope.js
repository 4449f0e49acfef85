// Choices live in the address, so that any view can be bookmarked and the back button works.
// They pass from view to view, and one that cannot be honoured is refused, never replaced.

const NO_PERIOD = { at: null, from: null, to: null };
// These belong to one view.
const PASSING = ["k", "find", "order"];

function route() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view: view || "topics", choices: new URLSearchParams(query) };
}

// The present choices with these changes, of which null or "" removes one.
function address(view, changes = {}) {
  const { view: present, choices } = route();
  if (view !== present || "user" in changes) PASSING.forEach((name) => choices.delete(name));
  for (const [name, value] of Object.entries(changes)) {
    if (!isShown(value) || value === "" || (name === "topic" && Number(value) === ALL_TOPICS))
      choices.delete(name);
    else choices.set(name, value);
  }
  return choices.size ? `#${view}?${choices}` : `#${view}`;
}

function choose(changes) {
  location.hash = address(route().view, changes);
}

function chosenTopic(choices) {
  const typed = (choices.get("topic") ?? "").trim().toLowerCase();
  if (typed === "" || typed === String(ALL_TOPICS)) return ALL_TOPICS;
  const found =
    info.topics.find(({ topic, name }) => [String(topic), name.toLowerCase()].includes(typed)) ??
    info.topics.find(({ former_names }) => former_names.some((name) => name.toLowerCase() === typed));
  if (!found) throw new Refusal(`There is no topic “${choices.get("topic")}”.`);
  return found.topic;
}

function chosenCount(choices, usual) {
  const typed = choices.get("k") ?? String(usual);
  if (!/^[1-9]\d{0,2}$|^1000$/.test(typed))
    throw new Refusal(`A list holds from 1 to 1,000 people, not “${typed}”.`);
  return Number(typed);
}

const isoDay = (moment) => moment.toISOString().slice(0, 10);

function checkedDay(typed) {
  const moment = new Date(typed);
  if (Number.isNaN(moment.getTime()) || isoDay(moment) !== typed)
    throw new Refusal(`“${typed}” is not a date. Write it as YYYY-MM-DD.`);
  return typed;
}

function intervalStart(day) {
  const moment = new Date(day);
  if (info.interval === "month") moment.setUTCDate(1);
  if (info.interval === "week") moment.setUTCDate(moment.getUTCDate() - ((moment.getUTCDay() + 6) % 7));
  return isoDay(moment);
}

function intervalEnd(start) {
  const moment = new Date(start);
  if (info.interval === "month") moment.setUTCMonth(moment.getUTCMonth() + 1, 0);
  if (info.interval === "week") moment.setUTCDate(moment.getUTCDate() + 6);
  return isoDay(moment) < info.range.last ? isoDay(moment) : info.range.last;
}

// `since` and `until` start its first and last interval, and are null for the whole range.
function periodOf(since, until) {
  const starts = info.intervals.filter((start) => since === null || (since <= start && start <= until));
  const days = `${dayName(since ?? info.range.first)} to ${dayName(until ? intervalEnd(until) : info.range.last)}`;
  const named = info.periods.find((each) => each.since === since && each.until === until)?.name;
  const isSingle = since !== null && since === until;
  const name =
    since === null
      ? "the whole range"
      : isSingle
        ? intervalName(since)
        : named
          ? `${named.replace("The ", "the ")} (${days})`
          : days;
  const key = since === null ? "all" : isSingle ? since : `${since}/${until}`;
  const choices = isSingle
    ? { ...NO_PERIOD, at: since }
    : { at: null, from: since, to: until && intervalEnd(until) };
  return { since, until, starts, isSingle, name, key, choices, asked: { since, until } };
}

function chosenPeriod(choices) {
  const [at, from, to] = Object.keys(NO_PERIOD).map((name) => choices.get(name) || null);
  if (at === "all" || !(at || from || to)) return periodOf(null, null);
  const first = checkedDay(at ?? from ?? info.range.first);
  const last = checkedDay(at ?? to ?? info.range.last);
  if (first > last && from && to) throw new Refusal(`${dayName(first)} is after ${dayName(last)}.`);
  const opening = intervalStart(first);
  const starts = info.intervals.filter((start) => opening <= start && start <= last);
  const asked = at ? dayName(at) : `${dayName(first)} to ${dayName(last)}`;
  if (last < info.range.first || opening > info.intervals.at(-1))
    throw new Refusal(
      `${asked} is outside the results, which run from ${dayName(info.range.first)} to ${dayName(info.range.last)}.`,
    );
  if (!at && opening <= info.range.first && last >= info.intervals.at(-1)) return periodOf(null, null);
  if (opening < info.intervals[0] && info.range.first < info.intervals[0])
    throw new Refusal(
      `This file holds single periods from ${dayName(info.intervals[0])} on. \`influence serve\` has them all.`,
    );
  if (!starts.length)
    throw new Refusal(`There are no posts in ${at ? `the ${info.interval} of ` : ""}${asked}.`);
  const period = periodOf(starts[0], starts.at(-1));
  const isExact = at
    ? at === period.since
    : first === period.since && [period.until, intervalEnd(period.until)].includes(last);
  const remark = `Results are by the ${info.interval}, so ${asked} is shown as ${period.isSingle && info.interval === "week" ? "the " : ""}${period.name}.`;
  return { ...period, remark: !isExact && remark };
}

const FILTERS = ["authors_only", "active_since", "among", "min_followers", "max_followers", "with_suspects"];

function chosenFilters(choices) {
  const given = FILTERS.filter((name) => choices.get(name)).map((name) => [name, choices.get(name)]);
  if (!IS_LIVE && (given.length || choices.get("about")))
    throw new Refusal("Filters and free subjects need `influence serve`. This file cannot apply them.");
  return Object.fromEntries(given);
}
