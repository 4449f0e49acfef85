// Who influences whom: a topic's leaders, and the people who respond to each most.

async function connectionsView(choices) {
  const topic = chosenTopic(choices);
  const period = chosenPeriod(choices);
  const body = later(async () => {
    const { rows, since, until } = await ask("ties", { topic, ...period.asked });
    const shown = periodOf(since, until);
    const fixed =
      !IS_LIVE &&
      period.since !== null &&
      notice(
        `This file holds one set of connections, and not that of ${period.name}. \`influence serve\` has any period.`,
      );
    if (!rows.length) return [fixed, empty("Nobody responded to this topic's leaders.")];
    return [
      fixed,
      note(`A band's width is the replies, reposts, quotes and mentions on this topic, ${shown.name}.`),
      tiesChart(rows, topic),
      element("details", {}, element("summary", {}, "As a table"), tiesTable(rows)),
    ];
  });
  return [
    IS_LIVE ? controls(period, topicSelector(topic)) : element("div.controls", {}, topicSelector(topic)),
    card(
      "ties",
      `Who influences whom: ${topicName(topic)}`,
      "Leaders are on the left, and those who respond to them most on the right.",
      body,
    ),
  ];
}

const actorOf = (tie) => ({ user: tie.actor, name: tie.actor_name });
const tiesTable = (ties) =>
  table(ties, [
    ["Leader", ".who.half", (tie) => element("div", {}, personLink(tie))],
    ["Responder", ".who.half", (tie) => element("div", {}, personLink(actorOf(tie)))],
    ["Responses", ".number", (tie) => amount(tie.responses)],
  ]);

function tiesChart(ties, topic) {
  const distinct = (people) => [...new Map(people.map((person) => [person.user, person])).values()];
  const [leaders, actors] = [distinct(ties), distinct(ties.map(actorOf))];
  const everyone = [...leaders, ...actors];
  const placeIn = (people, user) => people.findIndex((person) => person.user === user);
  const colourOf = ({ user }) => PALETTE[placeIn(leaders, user)] ?? GREY;
  const draw = ({ label, ink, paper, isCramped }) => ({
    traces: [
      {
        type: "sankey",
        arrangement: "fixed",
        valueformat: ",.1~f",
        textfont: {
          size: isCramped ? 11 : 13,
          color: ink,
          shadow: Array(3).fill(`0 0 3px ${paper}`).join(", "),
        },
        node: {
          label: everyone.map(({ name }) => label(name)),
          color: everyone.map(colourOf),
          line: { width: 0 },
          thickness: 12,
          pad: 14,
          hovertemplate: "%{label}<extra></extra>",
        },
        link: {
          source: ties.map(({ user }) => placeIn(leaders, user)),
          target: ties.map(({ actor }) => leaders.length + placeIn(actors, actor)),
          value: ties.map(({ responses }) => responses),
          color: ties.map((tie) => `${colourOf(tie)}59`),
          hovertemplate: "%{value} responses from %{target.label} to %{source.label}<extra></extra>",
        },
      },
    ],
    layout: { margin: { l: 2, r: 2, t: 10, b: 14 } },
  });
  const onClick = (point) => {
    location.hash = address("people", { user: everyone[(point.source ?? point).pointNumber].user });
  };
  return chart({
    title: `Who influences whom: ${topicName(topic)}`,
    height: 80 + 26 * Math.max(actors.length, leaders.length),
    draw,
    onClick,
    rows: ties.map(({ user, name, actor, actor_name, responses }) => ({
      user,
      name,
      actor,
      actor_name,
      responses,
    })),
  });
}
