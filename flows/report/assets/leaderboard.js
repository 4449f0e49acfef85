// Leaders by topic and interval, beside the forecast and those who moved.

const WHOLE_RANGE = "all";

function leaderboardView(choices) {
  const topic = chosenTopic(choices);
  const at = data.intervals.includes(choices.get("at")) ? choices.get("at") : WHOLE_RANGE;
  const interval = at === WHOLE_RANGE ? latest : at;
  const options = data.intervals.map((start) => [start, capitalised(intervalName(start))]).reverse();
  return [
    element(
      "div.controls",
      {},
      topicSelector(topic),
      selector("Period", "at", [[WHOLE_RANGE, "The whole range"], ...options], at),
    ),
    element("div.split", {}, leadersCard(topic, at), forecastCard(topic, interval)),
    element(
      "div.grid",
      {},
      ["risers", "fallers", "newcomers"].map((list) => moversCard(list, topic, interval)),
    ),
  ];
}

function changeColumn(rows) {
  const hasPast = rows.some((row) => row.before !== null);
  const cell = ({ rank, before }) => {
    if (before === null) return hasPast ? element("span.up", {}, "new") : "";
    if (before === rank) return element("span.note", {}, "–");
    return before > rank
      ? element("span.up", {}, `▲ ${whole(before - rank)}`)
      : element("span.down", {}, `▼ ${whole(rank - before)}`);
  };
  return ["Change", ".number", cell];
}

function leadersCard(topic, at) {
  const isRange = at === WHOLE_RANGE;
  const rows = isRange ? board("range", latest, topic) : board("leaders", at, topic);
  const evidence = ["responses", "posts", "likes"]
    .filter((name) => name !== "likes" || rows.some((row) => row.likes > 0))
    .map((name) => [capitalised(name), ".number.optional", (row) => amount(row[name])]);
  const columns = [
    RANK_COLUMN,
    personColumn(topic),
    barColumn(rows, topic, ".optional"),
    shareColumn(topic, isRange ? data.range.intervals : 1),
    changeColumn(rows),
    ...evidence,
  ];
  const caption = isRange
    ? `Mean share of influence over the whole range. Change is in places, since before the latest ${data.interval}.`
    : `Share of influence, ${intervalName(at)}. Change is in places since the ${data.interval} before.`;
  const body = rows.length ? table(rows, columns) : empty("Nobody has a score here.");
  return Object.assign(card(`Leaders: ${topicName(topic)}`, caption, body), { id: "leaders" });
}

function forecastCard(topic, interval) {
  const rows = board("forecast", interval, topic);
  const target = data.intervals[data.intervals.indexOf(interval) + 1] ?? data.next;
  const caveat = data.inSample.includes(interval) ? " In-sample: the fit had seen what it forecast." : "";
  const columns = [RANK_COLUMN, personColumn(topic), shareColumn(topic)];
  const body = rows.length ? table(rows, columns) : empty("There is too little to forecast from.");
  const caption = `Expected share of responses, ${intervalName(target)}.${caveat}`;
  return Object.assign(card("Forecast", caption, body), { id: "forecast" });
}

const MOVERS = {
  risers: "Largest gains in share",
  fallers: "Largest losses in share",
  newcomers: `No score the ${data.interval} before`,
};

function moversCard(list, topic, interval) {
  const rows = board(list, interval, topic);
  const gain = ({ score, was }) => {
    const size = percent(shareOf(Math.abs(score - was), topic));
    return score >= was ? element("span.up", {}, `+${size}`) : element("span.down", {}, `−${size}`);
  };
  const columns = [personColumn(topic), ["Rank", ...RANK_COLUMN.slice(1)], ["Share", ".number", gain]];
  const nobody = interval === data.range.first ? `There is no earlier ${data.interval}.` : "Nobody.";
  const body = rows.length ? table(rows, columns) : empty(nobody);
  return Object.assign(card(capitalised(list), `${MOVERS[list]}, ${intervalName(interval)}.`, body), {
    id: list,
  });
}
