// Two pages that only a server has: the digest, and the state of the pipeline.

async function digestView(choices) {
  const period = chosenPeriod(choices);
  const body = later(async () => {
    const { title, summary, sections, first, last } = await ask("digest", { at: period.until });
    const covered = { ...WHOLE_VIEW, topic: null, from: first, to: last };
    const part = ({ text, user, is_quoted }) =>
      user
        ? personLink({ user, name: text }, covered)
        : is_quoted
          ? element("bdi", {}, text)
          : withCode(text);
    const section = ({ heading, lines }) => [
      element("h3", {}, heading),
      element(
        "ul",
        {},
        lines.map((line) => element("li", {}, line.map(part))),
      ),
    ];
    return [element("h2", {}, title), note(summary), sections.map(section)];
  });
  const day = labelled(`Up to the ${info.interval} of`, field("at", "date", period.until));
  return [
    element(
      "div.controls",
      {},
      form(".joined", [day, element("button", { id: "dates", type: "submit" }, "Show")], (values) => ({
        ...NO_PERIOD,
        ...values,
      })),
    ),
    element("section.card", { id: "digest" }, body),
  ];
}

async function statusView() {
  const { published_at, stages, rows, remarks } = await ask("status");
  const chain = (row) =>
    element(
      "div.words",
      {},
      stages.map(
        (stage) => row[stage] && element(`span.outcome.stage.${row[stage]}`, {}, `${stage}: ${row[stage]}`),
      ),
    );
  const span = (row) =>
    row.from === null
      ? "Sources"
      : `${dayName(row.from)} to ${dayName(row.to > info.range.last ? row.to : intervalEnd(row.to))}`;
  const states = rows.flatMap((row) => stages.map((stage) => row[stage]));
  const summary = states.includes("failed")
    ? "The last run failed"
    : states.every((each) => !each || each === "fresh")
      ? "Up to date"
      : "A run is due or under way";
  return [
    tiles(
      ["Pipeline", summary],
      ["Last good run", dayName(published_at), `${published_at.slice(11, 16)} UTC`],
      ["Latest post", dayName(info.range.last)],
      [`${capitalised(info.interval)}s`, whole(info.range.intervals)],
    ),
    remarks.length > 0 &&
      card(
        "remarks",
        "Worth knowing",
        null,
        element(
          "ul",
          {},
          remarks.map((remark) => element("li", {}, withCode(remark))),
        ),
      ),
    card(
      "stages",
      "Stages",
      "Fresh is what a run would make now. Stale has changed inputs, settings or code, and the next run makes it again.",
      definitions(rows.map((row) => [span(row), chain(row)])),
    ),
  ];
}
