// How far to trust the rankings: a verdict, the tests behind it, what the model learned and what the input lost.

const OUTCOMES = { better: "Better", level: "Level", worse: "Worse", unknown: "Untested" };

async function qualityView() {
  const { checks, evaluation } = info.model;
  const full = evaluation?.tests ?? [];
  const headlines = (tests) => tests.filter((test) => test.is_headline);
  // The full evaluation answers a question more fairly than the check that comes with every run.
  const quick = headlines(checks).filter(({ question }) => !full.some((test) => test.question === question));
  const leading = [...headlines(full), ...quick];
  const rest = [...full, ...checks].filter((test) => !leading.includes(test));
  const others = element("div.grid.pairs", {});
  const ontoggle = () => {
    if (!others.hasChildNodes()) others.append(...rest.map(testCard));
    drawCharts();
  };
  return [
    verdictCard(leading, evaluation),
    element("div.grid.pairs", { id: "evaluation" }, leading.map(testCard)),
    rest.length > 0 &&
      element(
        "details",
        { ontoggle },
        element("summary", { id: "others" }, counted(rest.length, "other test")),
        others,
      ),
    element("div.grid.pairs", {}, worthCards(), weightsCard(), curveCard()),
    methodsCard(),
    info.suspects.length > 0 && suspectsCard(),
    element("div.grid", {}, inputCard(), glossaryCard()),
  ];
}

function verdictCard(tests, evaluation) {
  const count = (outcome) => tests.filter((test) => test.outcome === outcome).length;
  const judged = tests.length - count("unknown");
  const tally = [
    count("better") && `better in ${count("better")}`,
    count("level") && `level in ${count("level")}`,
    count("worse") && `worse in ${count("worse")}`,
  ];
  const verdict = judged
    ? `Beside the best simple method, in ${counted(judged, "test")} on these posts, the models are ${new Intl.ListFormat("en-GB").format(tally.filter(Boolean))}.`
    : "There are too few posts to test the rankings on. Treat them as a rough guide.";
  const basis = evaluation
    ? `From \`influence evaluate\`, on the posts of ${dayName(evaluation.first)} to ${dayName(evaluation.last)}${evaluation.isCurrent ? "" : ", in an earlier run"}.`
    : "From the quick checks that come with every run. `influence evaluate` tries more methods, and its result then shows here.";
  const line = ({ question, outcome, verdict: text }) =>
    element(
      "li",
      {},
      element(`span.outcome.${outcome}`, {}, OUTCOMES[outcome]),
      element("div", {}, element("strong", {}, question), " ", text),
    );
  const hasTruth = tests.some(({ test }) => /^(same interval|detection)/.test(test));
  return card(
    "verdict",
    "Can the rankings be trusted?",
    withCode(basis),
    element("p.lead", {}, verdict),
    element("ul.verdicts", {}, tests.map(line)),
    evaluation?.remarks.map((remark) => note(remark)),
    !hasTruth &&
      note(
        withCode(
          "Past rankings can be tested only against outside evidence: give `influence evaluate` your `--outcomes` or `--labels`.",
        ),
      ),
  );
}

function testCard({ test, metric, question, methods, sentence, verdict }) {
  const judged = methods.filter((row) => row.value !== null).sort((a, b) => b.value - a.value);
  const bars = ({ ink }) => ({
    x: judged.map((row) => row.value),
    hovertext: judged.map((row) => literal(`${row.name} (${row.method})`)),
    marker: { color: judged.map((row) => (row.is_model ? ACCENT : GREY)) },
    error_x: {
      array: judged.map((row) => (row.high ?? row.value) - row.value),
      arrayminus: judged.map((row) => row.value - (row.low ?? row.value)),
      color: ink,
      thickness: 1,
      width: 3,
    },
  });
  const drawn =
    judged.length > 0 &&
    barChart({
      title: `${capitalised(test)}: ${metric}`,
      names: judged.map((row) => row.name),
      bars,
      xaxis: { hoverformat: ".3f" },
      legend: [
        ["The model", ACCENT],
        ["Other methods", GREY],
      ],
      rows: methods.map(({ name, method, value, low, high, note }) => ({
        name,
        method,
        value,
        low,
        high,
        note,
      })),
    });
  const named = methods.map((row) => [
    row.name,
    withCode(joined([row.method, row.value?.toFixed(3), row.note])),
  ]);
  return card(
    null,
    question,
    `${capitalised(test)}, by ${metric}. Higher is better, and whiskers are 95% intervals.`,
    drawn,
    drawn ? sentence && note(sentence) : empty(verdict),
    element("details", {}, element("summary", {}, "The methods' names and figures"), definitions(named)),
  );
}

const FEATURES_SHOWN = 8;

function worthCards() {
  const { worth } = info.model;
  const strength = ({ factor }) => Math.abs(Math.log(factor));
  const features = worth.filter((row) => !row.is_part).sort((a, b) => strength(b) - strength(a));
  const factors = (title, rows, shown, base) =>
    barChart({
      title,
      names: shown.map(({ term }) => capitalised(term)),
      bars: () => ({
        base,
        x: shown.map(({ factor }) => factor - base),
        hovertemplate: "%{hovertext}: %{customdata}<extra></extra>",
        customdata: shown.map(({ factor }) => factor),
        marker: { color: shown.map(({ factor }) => (factor < base ? GREY : ACCENT)) },
      }),
      rows: rows.map(({ term, factor }) => ({ term, factor })),
    });
  const parts = worth.filter((row) => row.is_part);
  const source =
    "Learned from this community's likes where it has them, and otherwise from other communities.";
  const strongest = features.slice(0, FEATURES_SHOWN).sort((a, b) => b.factor - a.factor);
  return (
    worth.length > 0 && [
      card(
        "rates",
        "What a post earns by",
        `Writing it counts 1. ${source}`,
        factors("Exchange rates", parts, parts, 0),
      ),
      card(
        "features",
        "What makes a post worth more",
        "The strongest factors. One applies if it holds, or each time that its amount grows 2.7-fold.",
        factors("Factors of a post's worth", features, strongest, 1),
      ),
    ]
  );
}

function weightsCard() {
  const { weights } = info.model;
  const body = weights.length
    ? barChart({
        title: "Interaction weights",
        names: weights.map(([type]) => capitalised(type)),
        bars: () => ({ x: weights.map(([, weight]) => weight), marker: { color: ACCENT } }),
        rows: weights.map(([type, weight]) => ({ type, weight })),
      })
    : empty("The posts hold no interactions, so scores rest on activity alone.");
  const caption =
    "Learned from what foretells later responses. The average reply, repost, quote or mention weighs 1.";
  return card("weights", "What each interaction weighs", caption, body);
}

function curveCard() {
  const { curve, isOnline } = info.model;
  const losses = curve.map(([, loss]) => loss);
  const reach = Math.floor(curve.length / 15);
  const around = losses.map((_, index) => losses.slice(Math.max(0, index - reach), index + reach + 1));
  const draw = () => ({
    traces: [
      { name: "Loss", y: losses, line: { color: GREY, width: 1 }, opacity: 0.6 },
      { name: "Mean", y: around.map((near) => sum(near) / near.length), line: { color: ACCENT, width: 2 } },
    ].map((trace) => ({ x: curve.map(([step]) => step), ...trace })),
    layout: {
      xaxis: { title: { text: "Step" }, showgrid: false },
      yaxis: { title: { text: "Loss", standoff: 10 } },
    },
  });
  const rows = curve.map(([step, loss]) => ({ step, loss }));
  const legend = [
    ["Each step", GREY],
    ["Moving mean", ACCENT],
  ];
  const body = curve.length
    ? chart({ title: "Training loss", height: 200, draw, rows, legend })
    : empty("There was nothing new to train on.");
  return card(
    "curve",
    "Training curve",
    `The model's error as it learned${isOnline ? ", in the latest night" : ""}.`,
    body,
  );
}

function methodsCard() {
  const text = element("p", {}, info.methods);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(text);
    target.textContent = await (navigator.clipboard?.writeText(info.methods) ?? Promise.reject()).then(
      () => "Copied",
      () => "Selected",
    );
  };
  return card(
    "methods",
    "Methods, for a paper",
    "Made from this run's figures and settings.",
    text,
    element("div.foot", {}, note(), button("Copy", copy)),
  );
}

function suspectsCard() {
  const groups = [...Map.groupBy(info.suspects, (row) => row.group).values()];
  const group = (rows) => [
    element(
      "ul.legend",
      {},
      rows.map((row) => element("li", {}, personLink(row))),
      rows[0].size > rows.length && element("li", {}, `and ${whole(rows[0].size - rows.length)} more`),
    ),
    [element("bdi", {}, rows[0].name), `: ${rows[0].reason}`],
  ];
  const caption = `${counted(info.suspectCount, "account")} left out of the lists. These are patterns, not verdicts. \`influence suspects\` lists them all.`;
  return card("suspects", "Suspects", withCode(caption), definitions(groups.map(group)));
}

function inputCard() {
  const { formats, skipped, passedOver, passedOverCount, warnings } = info.input;
  const read = formats.map(([format, files]) => `${counted(files, "file")} read as ${format}`).join(" and ");
  const others =
    passedOverCount > passedOver.length ? ` and ${passedOverCount - passedOver.length} more` : "";
  const columns = [
    ["Skipped", ".wide", ([reason]) => capitalised(reason)],
    ["Records", ".number", ([, count]) => whole(count)],
  ];
  const notices = [
    passedOverCount > 0 && ["Files without posts", passedOver.join(", ") + others],
    info.partial.length > 0 && [`Partly covered ${info.interval}s`, info.partial.map(dayName).join(", ")],
    warnings.length > 0 && ["Warnings", warnings.map((warning) => element("p", {}, withCode(warning)))],
  ];
  const body = skipped.length ? table(skipped, columns) : element("p", {}, "No record was skipped.");
  return card(
    "input",
    "The input",
    `${counted(info.posts, "post")}${read && ` from ${read}`}.`,
    body,
    definitions(notices.filter(Boolean)),
  );
}

function glossaryCard() {
  const terms = [
    [
      "Share",
      `A person's part of the attention on a topic in one ${info.interval}. Over several topics or ${info.interval}s it is the mean, in which the busier count for more. It shows whom people respond to, not whether they agree or change their minds.`,
    ],
    [
      "Responses",
      "Replies, reposts, quotes and mentions from others. Each is split among the topics of the post concerned, so counts can be fractions.",
    ],
    ["Likely rank", "Where the rank would probably fall if the threads had turned out a little differently."],
    ["Thin", "Too few responses or likes stand behind the score to rely on it."],
    ["NDCG", "How close a ranking comes to the best possible order, from 0 to 1."],
  ];
  return card("glossary", "How to read these pages", null, definitions(terms));
}
