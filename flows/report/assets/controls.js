// The forms that change the address. Each field has an id, by which it gets the focus back.

const MOST_LISTED_INTERVALS = 60;

const labelled = (text, field, classes = "") => element(`label${classes}`, {}, text, field);
const field = (name, type, value, attributes = {}) =>
  element("input", { id: name, name, type, value, ...attributes });
const checkbox = (text, name, choices) =>
  element("label.tick", {}, field(name, "checkbox", "1", { checked: Boolean(choices.get(name)) }), text);

// Submitting puts every named field into the address, after `adjusted`.
function form(classes, fields, adjusted = (values) => values) {
  const onsubmit = (event) => {
    event.preventDefault();
    const named = [...event.target.elements].filter((each) => each.name);
    const value = (each) => (each.type === "checkbox" && !each.checked ? "" : each.value.trim());
    choose(adjusted(Object.fromEntries(named.map((each) => [each.name, value(each)]))));
  };
  return element(`form${classes}`, { onsubmit }, fields);
}

const submit = (id, text) => element("button.primary", { id, type: "submit" }, text);
const option = (value, text, chosen) => element("option", { value, selected: value === chosen }, text);

function topicSelector(chosen) {
  const options = info.topics.map(({ topic, name }) => option(topic, `${topic} · ${name}`, chosen));
  const onchange = (event) => choose({ topic: event.target.value, about: null });
  const all = option(ALL_TOPICS, topicName(ALL_TOPICS), chosen);
  const subject = chosen === null && option("", "The subject below", "");
  return labelled("Topic", element("select", { id: "topic", onchange }, subject, all, options), ".grow");
}

function periodControls(period) {
  const named = info.periods.map(({ name, since, until }) => [name, periodOf(since, until)]);
  const listed = info.intervals.length <= MOST_LISTED_INTERVALS ? info.intervals.toReversed() : [];
  const offered = [
    ["The whole range", periodOf(null, null)],
    ...named,
    ...listed.map((start) => [capitalised(intervalName(start)), periodOf(start, start)]),
  ];
  if (!offered.some(([, each]) => each.key === period.key))
    offered.splice(1, 0, [capitalised(period.name), period]);
  const onchange = (event) => choose(offered[event.target.selectedIndex][1].choices);
  const options = offered.map(([name, each]) => option(each.key, name, period.key));
  const step = (id, text, start) =>
    button(text, () => start && choose(periodOf(start, start).choices), {
      id,
      "aria-label": `${capitalised(id)} ${info.interval}`,
      "aria-disabled": !start && "true",
    });
  const place = period.isSingle ? info.intervals.indexOf(period.since) : info.intervals.length;
  const dates = IS_LIVE
    ? [
        labelled("From", field("from", "date", period.since)),
        labelled("To", field("to", "date", period.until && intervalEnd(period.until))),
      ]
    : [labelled(`Or the ${info.interval} of`, field("at", "date", period.isSingle && period.since))];
  return [
    element(
      "div.joined.grow",
      {},
      labelled("Period", element("select", { id: "period", onchange }, options), ".grow"),
      step("previous", "‹", info.intervals[place - 1]),
      step("next", "›", info.intervals[place + 1]),
    ),
    form(".joined.dates", [dates, element("button", { id: "dates", type: "submit" }, "Show")], (values) => ({
      ...NO_PERIOD,
      ...values,
    })),
  ];
}

const controls = (period, ...others) => [
  element("div.controls", {}, others, periodControls(period)),
  period.remark && notice(period.remark),
];

function filterFields(choices) {
  const used = FILTERS.filter((name) => choices.get(name)).length;
  const count = (text, name) => labelled(text, field(name, "number", choices.get(name), { min: 0 }));
  const among = element("textarea", { id: "among", name: "among", rows: 2 }, choices.get("among"));
  return element(
    "details.filters",
    { open: used > 0 },
    element("summary", { id: "filters" }, used ? `Filters (${used} in use)` : "Filters"),
    element(
      "div.controls",
      {},
      labelled("Active since", field("active_since", "date", choices.get("active_since"))),
      count("At least this many followers", "min_followers"),
      count("At most", "max_followers"),
      labelled("Only among these, one to a line", among, ".grow"),
      checkbox("Only people who post here", "authors_only", choices),
      checkbox("Include suspects", "with_suspects", choices),
    ),
  );
}

// Lengthens a list that holds `shown` of `total`, which may be unknown.
function moreLink(shown, total, step = 80) {
  const more = shown < (total ?? Infinity) && shown < 1000;
  const href = address(route().view, { k: Math.min(1000, shown + step) });
  return note(
    total && `${whole(shown)} of ${whole(total)}. `,
    more && element("a", { id: "more", href }, "Show more"),
  );
}
