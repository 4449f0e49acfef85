// Who influences whom: a topic's leaders, and the people who respond to each most.

function connectionsView(choices) {
  const topic = chosenTopic(choices);
  const ties = data.ties
    .filter(([on]) => on === topic)
    .map(([, user, actor, responses]) => ({ user, actor, responses }));
  const caption =
    "Leaders are on the left, and those who respond to them most on the right. A band's width is the replies, " +
    `reposts, quotes and mentions on this topic from ${dayName(data.tiesSince)} to ${dayName(data.range.last)}.`;
  const body = ties.length ? tiesChart(ties, topic) : empty("Nobody responded to this topic's leaders.");
  return [
    element("div.controls", {}, topicSelector(topic)),
    card(`Who influences whom: ${topicName(topic)}`, caption, body),
  ];
}

function tiesChart(ties, topic) {
  const leaders = [...new Set(ties.map(({ user }) => user))];
  const actors = [...new Set(ties.map(({ actor }) => actor))];
  const everyone = [...leaders, ...actors];
  const colourOf = (user) => (leaders.includes(user) ? PALETTE[leaders.indexOf(user)] : "#9aa6b6");
  const trace = {
    type: "sankey",
    arrangement: "fixed",
    valueformat: ",.1~f",
    textfont: {
      size: isNarrow() ? 11 : 13,
      color: "#17212f",
      shadow: "0 0 3px #fff, 0 0 3px #fff, 0 0 3px #fff",
    },
    node: {
      label: everyone.map((user) => label(personName(user))),
      color: everyone.map(colourOf),
      line: { width: 0 },
      thickness: 12,
      pad: 14,
      hovertemplate: "%{label}<extra></extra>",
    },
    link: {
      source: ties.map(({ user }) => leaders.indexOf(user)),
      target: ties.map(({ actor }) => leaders.length + actors.indexOf(actor)),
      value: ties.map(({ responses }) => responses),
      color: ties.map(({ user }) => `${colourOf(user)}4d`),
      hovertemplate: "%{value} responses from %{target.label} to %{source.label}<extra></extra>",
    },
  };
  const open = (point) => {
    const user = everyone[point.source ? point.source.pointNumber : point.pointNumber];
    if (hasPage(user)) location.hash = personAddress(user, topic);
  };
  const height = 80 + 26 * Math.max(actors.length, leaders.length);
  return chart(
    "Leaders and those who respond to them",
    height,
    [trace],
    { margin: { l: 2, r: 2, t: 10, b: 14 } },
    open,
  );
}
