// One person on the topic and in the period chosen: their standing, their history, and the posts behind it.

const PROFILE_TOPICS = 15;

async function personView(choices) {
  const [topic, period] = [chosenTopic(choices), chosenPeriod(choices)];
  const typed = choices.get("find") || null;
  const heading = controls(period, personSearch(typed), topicSelector(topic));
  const user = typed
    ? null
    : (choices.get("user") ?? (await ask("leaders", { topic, k: 1, ...period.asked })).rows[0]?.user);
  if (user === undefined)
    return [heading, card("matches", "People", null, empty("Nobody has a score here."))];
  const person = user === null ? null : await ask("person", { user, ...period.asked });
  if (person === null) return [heading, await matchesCard(typed ?? user)];
  const history = ask("history", { user });
  const about = IS_LIVE && choices.get("about");
  return [
    heading,
    element(
      "div.heading",
      {},
      element("h2", {}, element("bdi", {}, person.name)),
      note(
        joined([
          person.name !== user && `Id ${user}`,
          topicName(topic),
          capitalised(period.name),
          person.last_seen && `last post ${dayName(person.last_seen)}`,
        ]),
        outwardLink(person.profile_url, "") && [" · ", outwardLink(person.profile_url, "profile")],
      ),
    ),
    person.doubt &&
      element("p.notice", {}, `Left out of the lists for a pattern, which is not a verdict. ${person.doubt}`),
    about && subjectPostsCard(person, about, period),
    !(person.doubt && !person.places.length) && standing(person, topic),
    historyCard(person, topic, period, history),
    !info.isPseudonymous && postsCard(person, topic, period, history),
    person.places.some((place) => place.topic !== ALL_TOPICS) &&
      element("div.grid", {}, profileCard(person, period), heatCard(person, history)),
  ];
}

function personSearch(typed) {
  const known = element("datalist", { id: "known" });
  const oninput = async ({ target }) => {
    const text = target.value.trim();
    await new Promise((resolve) => setTimeout(resolve, 200));
    if (text.length < 2 || target.value.trim() !== text) return;
    const { rows } = await ask("search", { text }).catch(() => ({ rows: [] }));
    known.replaceChildren(
      ...[...new Set(rows.map(({ name }) => name))].map((name) => element("option", { value: name })),
    );
  };
  const input = field("find", "search", typed, {
    list: "known",
    placeholder: "Name or id",
    autocomplete: "off",
    oninput,
  });
  return form(
    ".joined.grow",
    [labelled("Find a person", input, ".grow"), known, submit("search", "Find")],
    (values) => ({ ...values, user: null, about: null }),
  );
}

// Only the one person who goes by exactly this name is opened unasked.
async function matchesCard(text) {
  const { rows, count, limit } = await ask("search", { text });
  const exact = rows.filter((row) => row.is_exact);
  if (exact.length === 1) {
    location.replace(address("people", { user: exact[0].user }));
    return new Promise(() => {});
  }
  const title = exact.length ? `${exact.length} people go by “${text}”` : `Nobody ranked is called “${text}”`;
  const columns = [
    RANK_COLUMN,
    personColumn({}, false),
    ["Id", ".id", (row) => element("bdi", {}, row.user)],
  ];
  const partial = rows.filter((row) => !row.is_exact);
  return card(
    "matches",
    title,
    rows.length > 0 && "Choose one. Ranks are on all topics, over the whole range.",
    exact.length > 0 && table(exact, columns),
    partial.length > 0 && [element("h3", {}, "Names that hold it"), table(partial, columns)],
    count > rows.length && note(`${rows.length} of ${whole(count)} are shown. Type more of the name.`),
    limit && empty(limit),
  );
}

function standing(person, topic) {
  const place = person.places.find((each) => each.topic === topic);
  if (!place) {
    const beyond = person.beyond?.[topic];
    return notice(
      beyond
        ? `They are not among the first ${whole(beyond)} here, which is all that this file holds. \`influence serve\` has every place.`
        : "They have no score on this topic in this period.",
    );
  }
  const ranks = likelyRanks(place);
  const node = tiles(
    ["Rank", `${whole(place.rank)} of ${whole(place.ranked)}`, ranks.includes("–") && `likely ${ranks}`],
    ["Share of influence", percent(place.share)],
    [
      "Responses",
      [amount(place.responses), " ", place.is_thin ? thinBadge() : null],
      place.likes > 0 && `and ${counted(place.likes, "like")}`,
    ],
    ["Posts", amount(place.posts)],
  );
  return Object.assign(node, { id: "standing" });
}

// Null where the file lacks it.
function seriesOf({ rows, lacking }, topic) {
  const shares = new Map(rows.filter((row) => row.topic === topic).map((row) => [row.interval, row.share]));
  return info.intervals.map((start) => shares.get(start) ?? (lacking?.[topic].includes(start) ? null : 0));
}

const GAPS =
  "A gap is where they had no score, or one too low for this file. `influence serve` has them all.";

// The interval that the chart marks and the posts are from: the earliest of the highest in the period.
function peakOf(rows, topic, period) {
  if (period.isSingle) return period.since;
  const within = (rows ?? []).filter((row) => row.topic === topic && period.starts.includes(row.interval));
  const highest = Math.max(...within.map((row) => row.share));
  return within.find((row) => row.share === highest)?.interval ?? null;
}

function historyCard(person, topic, period, history) {
  const body = later(async () => {
    const { rows, limit } = await history;
    if (!rows) return empty(limit);
    const series = seriesOf(await history, topic);
    return [
      historyChart(person, topic, period, series, peakOf(rows, topic, period)),
      series.includes(null) && note(withCode(GAPS)),
    ];
  });
  return card(
    "history",
    "Influence over time",
    `${capitalised(topicName(topic))}, beside the average of everyone with a score.`,
    body,
  );
}

function historyChart(person, topic, period, series, peak) {
  const [colour, gold, average] = [topicColour(topic), "#e0a020", info.averages[topic]];
  const mode = series.length > 60 ? "lines" : "lines+markers";
  const draw = ({ label, isCramped }) => {
    const lines = [
      {
        name: label(person.name),
        y: series,
        line: { color: colour, width: 2 },
        fill: "tozeroy",
        fillcolor: `${colour}1f`,
      },
      {
        name: "Average",
        y: average,
        line: { color: GREY, width: 1.5, dash: "dot" },
        marker: { size: 3 },
        opacity: 0.7,
      },
    ].map((trace) => ({ x: info.intervals, mode, cliponaxis: false, ...trace }));
    const star = {
      x: [peak],
      y: [series[info.intervals.indexOf(peak)]],
      mode: "markers",
      marker: { symbol: "star", size: 14, color: gold },
      cliponaxis: false,
      hoverinfo: "skip",
    };
    const band = {
      type: "rect",
      yref: "paper",
      y0: 0,
      y1: 1,
      x0: period.since,
      x1: period.until,
      fillcolor: GREY,
      opacity: 0.15,
      line: { width: 0 },
      layer: "below",
    };
    return {
      traces: peak ? [...lines, star] : lines,
      layout: {
        xaxis: timeAxis(info.intervals, isCramped ? 4 : 8),
        yaxis: SHARE_AXIS,
        hovermode: "x unified",
        shapes: period.since ? [band] : [],
      },
    };
  };
  const marked = peak && [`${period.isSingle ? "Chosen" : "Peak"}: ${intervalName(peak)}`, gold];
  return chart({
    title: `Influence over time: ${person.name}, ${topicName(topic)}`,
    height: 250,
    draw,
    legend: [[person.name, colour], ["Average", GREY], marked].filter(Boolean),
    rows: info.intervals.map((interval, index) => ({
      interval,
      share: series[index],
      average: average[index],
    })),
    onClick: ({ x }) => choose({ ...NO_PERIOD, at: x.slice(0, 10), user: person.user }),
  });
}

function postsCard(person, topic, period, history) {
  const body = later(async () => {
    const { rows, limit, lacking } = await history;
    const at = peakOf(rows, topic, period);
    const isLacking = lacking?.[topic].some((start) => period.starts.includes(start));
    if (!at) return empty(limit ?? (isLacking ? GAPS : "They have no score here, and so no peak."));
    const posts = await ask("posts", { user: person.user, topic, at });
    return [
      element("h3", {}, capitalised(intervalName(at))),
      posts.length
        ? posts.map((post) => evidence(post, person, topic))
        : empty(
            `No post of theirs, or aimed at them, is on this topic in that ${info.interval}. Any score is carried over, or made of small parts of other posts.`,
          ),
    ];
  });
  const title = period.isSingle ? "The posts behind it" : "The posts behind the peak";
  return card(
    "posts",
    title,
    `Those that did most for them on ${topic === ALL_TOPICS ? "any topic" : `“${topicName(topic)}”`}.`,
    body,
  );
}

// Someone else's post is itself a response to them, and has drawn nothing.
function evidence(post, person, topic) {
  const copies =
    post.responses > 1
      ? `, counted ${whole(post.responses)} times with its copies and other links to them`
      : "";
  const drew = post.is_own
    ? [
        `their own post, which drew ${counted(post.responses, "response")}`,
        post.likes > 0 && counted(post.likes, "like"),
      ]
    : [
        `not their post: ${post.author ?? "someone"} mentions, answers or reposts ${person.name} here${copies}`,
      ];
  const subject =
    topic === ALL_TOPICS || !isShown(post.share)
      ? topicName(post.topic)
      : `${whole(100 * post.share)}% on this topic`;
  const colour = topicColour(topic === ALL_TOPICS ? (post.topic ?? NaN) : topic);
  return quotation(post, [dayName(post.day), ...drew, subject], colour, !post.is_own);
}

function subjectPostsCard(person, about, period) {
  const body = later(async () => {
    const [row] = await ask("subject", { user: person.user, about, ...period.asked });
    return row
      ? [note(joined(matchFacts(row))), matchQuotations(row)]
      : empty("None of their posts is near it.");
  });
  return card("subject", `On “${shortened(about, 80)}”`, null, body);
}

function profileCard(person, period) {
  const places = person.places
    .filter(({ topic }) => topic !== ALL_TOPICS)
    .sort((a, b) => b.share - a.share)
    .slice(0, PROFILE_TOPICS);
  const bars = ({ muted }) => ({
    x: places.map(({ share }) => share),
    marker: { color: places.map(({ topic }) => topicColour(topic)) },
    text: places.map(({ rank }) => `#${whole(rank)}`),
    textposition: "outside",
    textfont: { color: muted },
    cliponaxis: false,
  });
  const drawn = barChart({
    title: `Topic profile: ${person.name}, ${period.name}`,
    names: places.map(({ topic }) => topicName(topic)),
    bars,
    xaxis: { ...SHARE_AXIS, range: [0, 1.3 * places[0].share] },
    rows: places.map(({ topic, rank, ranked, share }) => ({
      topic,
      name: topicName(topic),
      rank,
      ranked,
      share,
    })),
    onClick: (point) => choose({ topic: places[point.y].topic, user: person.user }),
  });
  const partial = Object.keys(person.beyond ?? {}).some((topic) => topic >= 0)
    ? " Places too low for this file are left out."
    : "";
  return card("profile", "Topic profile", `Share and rank on each topic, ${period.name}.${partial}`, drawn);
}

function heatCard(person, history) {
  const body = later(async () => {
    const held = await history;
    const { rows, limit } = held;
    if (!rows) return empty(limit);
    const all = info.topics.map(({ topic, name }) => ({ topic, name, shares: seriesOf(held, topic) }));
    const topics = all.sort((a, b) => sum(b.shares) - sum(a.shares)).slice(0, PROFILE_TOPICS);
    const highest = Math.max(...topics.map(({ shares }) => Math.max(...shares)));
    const draw = ({ tallLabel, heat, isCramped }) => ({
      traces: [
        {
          type: "heatmap",
          x: info.intervals,
          z: topics.map(({ shares }) => shares),
          zmin: 0,
          zmax: highest || 1,
          colorscale: [0, 0.15, 0.5, 1].map((stop, index) => [stop, heat[index]]),
          colorbar: { thickness: 8, outlinewidth: 0, tickformat: ".2~p", nticks: 4, xpad: 4 },
          xgap: info.intervals.length > (isCramped ? 20 : 60) ? 0 : 1,
          ygap: 2,
          hovertemplate: "%{x}: %{z:.3~p}<extra></extra>",
        },
      ],
      layout: {
        xaxis: timeAxis(info.intervals, isCramped ? 2 : 4),
        yaxis: namedRows(
          topics.map(({ name }) => name),
          tallLabel,
        ),
      },
    });
    const listed = rows
      .filter(({ topic }) => topic !== ALL_TOPICS)
      .map(({ interval, topic, share }) => ({ interval, topic, name: topicName(topic), share }));
    return chart({
      title: `Topics over time: ${person.name}`,
      height: 40 + ROW_HEIGHT * topics.length,
      draw,
      rows: listed,
    });
  });
  return card("heat", "Topics over time", `Share of each topic in each ${info.interval}.`, body);
}
