// Two pages that only a server has: the digest, and the state of the pipeline.

async function digestView(choices) {
  const period = chosenPeriod(choices);
  const body = later(async () => {
    const { title, summary, sections } = await ask("digest", { at: period.until });
    const part = (piece) =>
      piece.user
        ? personLink({ user: piece.user, name: piece.text }, { topic: null })
        : piece.is_quoted
          ? element("bdi", {}, piece.text)
          : withCode(piece.text);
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
  return [controls(period), element("section.card", { id: "digest" }, body)];
}

async function statusView() {
  const { published_at, stages, rows, remarks } = await ask("status");
  const state = (stage) => [
    capitalised(stage),
    "",
    (row) => row[stage] && element(`span.outcome.${row[stage]}`, {}, row[stage]),
  ];
  const span = (row) =>
    row.from === null
      ? "Sources"
      : row.from === row.to
        ? dayName(row.from)
        : `${dayName(row.from)} to ${dayName(row.to)}`;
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
      element(
        "div.scrolls",
        { tabindex: 0 },
        table(rows, [["Intervals", ".when", span], ...stages.map(state)]),
      ),
    ),
  ];
}
