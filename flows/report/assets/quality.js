// How far to trust the rankings: the evaluation, what the model learned, and what the input lost.

function qualityView() {
  const tests = new Map();
  for (const row of data.model.evaluation) {
    const title = `${capitalised(row.test)}: ${row.metric}`;
    tests.set(title, [...(tests.get(title) ?? []), row]);
  }
  return [
    element(
      "div.grid",
      { id: "evaluation" },
      [...tests].map(([title, rows]) => evaluationCard(title, rows)),
    ),
    element("div.grid", {}, weightsCard(), curveCard()),
    element("div.grid", {}, inputCard(), glossaryCard()),
  ];
}

function evaluationCard(title, rows) {
  const judged = rows.filter((row) => row.value !== null).sort((a, b) => b.value - a.value);
  const bars = {
    x: judged.map((row) => row.value),
    marker: { color: judged.map((row) => (row.is_model ? ACCENT : "#b6c0ce")) },
    error_x: {
      array: judged.map((row) => (row.high ?? row.value) - row.value),
      arrayminus: judged.map((row) => row.value - (row.low ?? row.value)),
      color: "#17212f",
      thickness: 1,
      width: 3,
    },
  };
  const names = judged.map((row) => capitalised(row.method));
  const remarks = rows.filter((row) => row.note && (row.is_model || (row.value === null && judged.length)));
  return card(
    title,
    "The model (blue) beside baselines. Higher is better; whiskers are 95% bootstrap intervals.",
    judged.length
      ? horizontalBars(title, names, bars, { hoverformat: ".3f" })
      : empty("There is too little data to judge."),
    remarks.map((row) => note(withCode(`${row.method} – ${row.note}.`))),
  );
}

function weightsCard() {
  const { weights } = data.model;
  const bars = { x: weights.map(([, weight]) => weight), marker: { color: ACCENT } };
  return card(
    "What each interaction weighs",
    "Learned from what foretells later responses. The average reply, repost, quote or mention weighs 1.",
    weights.length
      ? horizontalBars(
          "Interaction weights",
          weights.map(([type]) => capitalised(type)),
          bars,
        )
      : empty("The posts hold no interactions, so scores rest on activity alone."),
  );
}

function curveCard() {
  const { curve, isOnline } = data.model;
  const losses = curve.map(([, loss]) => loss);
  const reach = Math.floor(curve.length / 15);
  const around = losses.map((_, index) => losses.slice(Math.max(0, index - reach), index + reach + 1));
  const traces = [
    { name: "Loss", y: losses, line: { color: "#c5d2e8", width: 1 } },
    { name: "Mean", y: around.map((near) => sum(near) / near.length), line: { color: ACCENT, width: 2 } },
  ].map((trace) => ({ x: curve.map(([step]) => step), ...trace }));
  const layout = {
    xaxis: { title: { text: "Step" }, showgrid: false },
    yaxis: { title: { text: "Loss", standoff: 10 } },
  };
  return card(
    "Training curve",
    `The loss on each step's sample of people, and its moving mean${isOnline ? ", in the latest night" : ""}.`,
    curve.length ? chart("Training loss", 200, traces, layout) : empty("There was nothing new to train on."),
  );
}

function inputCard() {
  const { formats, skipped, passedOver, passedOverCount, warnings } = data.input;
  const read = formats.map(([format, files]) => `${counted(files, "file")} read as ${format}`).join(" and ");
  const others =
    passedOverCount > passedOver.length ? ` and ${passedOverCount - passedOver.length} more` : "";
  const columns = [
    ["Skipped", ".wide", ([reason]) => capitalised(reason)],
    ["Records", ".number", ([, count]) => whole(count)],
  ];
  const notices = [
    passedOverCount > 0 && ["Files without posts", passedOver.join(", ") + others],
    data.partial.length > 0 && [`Partly covered ${data.interval}s`, data.partial.map(dayName).join(", ")],
    warnings.length > 0 && ["Warnings", warnings.map((warning) => element("p", {}, warning))],
  ];
  const body = skipped.length ? table(skipped, columns) : element("p", {}, "No record was skipped.");
  const caption = `${counted(data.posts, "post")} from ${read}.`;
  return Object.assign(card("The input", caption, body, definitions(notices.filter(Boolean))), {
    id: "input",
  });
}

const definitions = (pairs) =>
  element(
    "dl",
    {},
    pairs.flatMap(([term, meaning]) => [element("dt", {}, term), element("dd", {}, meaning)]),
  );

function glossaryCard() {
  return card(
    "How to read this report",
    null,
    definitions([
      [
        "Share",
        `A person's part of the attention on a topic in one ${data.interval}. Over several topics or ${data.interval}s it is the mean. It shows whom people respond to and whose threads they follow, not whether they agree or change their minds.`,
      ],
      [
        "Responses",
        "Replies, reposts, quotes and mentions from others. Each is split among the topics of the post concerned, so counts can be fractions.",
      ],
      ["Thin", "Too few responses or likes stand behind the score to rely on it."],
      ["NDCG", "How close a ranking comes to the best possible order, from 0 to 1."],
    ]),
  );
}
