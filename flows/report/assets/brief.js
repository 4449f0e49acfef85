// From a brief to a shortlist: who would be influential on it, and the posts that say so.

const SHORTLIST_LENGTH = 10;
const SHORTLIST_FILES = { html: "Page", xlsx: "Excel" };

async function briefView(choices) {
  const title = "Who would be influential on a new subject?";
  if (!IS_LIVE)
    return [
      card(
        "brief",
        title,
        null,
        empty(
          'A brief is searched against every post, which a file cannot hold. Start `influence serve` to ask here, or use `influence predict "your brief"`.',
        ),
      ),
    ];
  const [text, k] = [choices.get("text"), chosenCount(choices, SHORTLIST_LENGTH)];
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  const box = element(
    "textarea",
    { id: "text", name: "text", rows: 3, required: true, maxlength: 20000, onkeydown },
    text,
  );
  const asking = form(".stack.tight", [
    labelled("The brief: a few words, or a whole post", box),
    filterFields(choices),
    element(
      "div.controls",
      {},
      labelled("People", field("k", "number", k, { min: 1, max: 1000 })),
      checkbox("Each adds an audience of their own", "distinct", choices),
      submit("predict", "Make a shortlist"),
    ),
  ]);
  const asked = { text, k, distinct: choices.get("distinct"), ...chosenFilters(choices) };
  return [card("brief", title, null, asking), text && shortlistCard(asked)];
}

function shortlistCard(asked) {
  const body = later(async () => {
    const { rows, writers, remarks } = await ask("shortlist", asked);
    const trouble = note();
    const download = ([ending, name]) =>
      button(name, () =>
        fetched(`shortlist.${ending}`, asked)
          .then(async (response) => save(`Shortlist ${asked.text}`, ending, await response.blob()))
          .catch((error) => trouble.replaceChildren(reasonOf(error))),
      );
    const scored = (row) =>
      candidate(row, `Score ${row.score.toPrecision(3)}`, { ...NO_PERIOD, topic: null, about: asked.text });
    if (!rows.length) return [remarks.map(notice), empty("Nobody passes these filters.")];
    return [
      remarks.map(notice),
      element(
        "div.foot",
        {},
        trouble,
        element(
          "div.downloads",
          {},
          "Download",
          Object.entries(SHORTLIST_FILES).map(download),
          dataButton(`Shortlist ${asked.text}`, rows.map(flatCandidate)),
        ),
      ),
      rows.map(scored),
      writers.length > 0 && [element("h2", {}, "Others who write on it"), writers.map(scored)],
    ];
  });
  return card("shortlist", "Shortlist", "Read the posts before you rely on a name.", body);
}

const flatCandidate = (row) => ({
  ...row,
  posts: row.posts.map((post) => joined([post.created_at, post.text, post.url])).join(" | "),
});

const matchFacts = (row) => [counted(row.matches, "matching post"), counted(row.responses, "response")];
const matchQuotations = (row) =>
  row.posts.map((post) => {
    const whose =
      row.is_quoted_by_others && `not their post: someone else mentions, answers or reposts ${row.name} here`;
    const part = !row.matches && "on only part of the brief";
    return quotation(post, [dayName(post.created_at), whose, part], ACCENT, row.is_quoted_by_others);
  });

function candidate(row, score, changes = {}) {
  const facts = [
    score,
    ...matchFacts(row),
    isShown(row.added_audience) && `adds an audience of ${amount(row.added_audience)}`,
    isShown(row.followers) && counted(row.followers, "follower"),
    row.last_seen ? `last post ${dayName(row.last_seen)}` : "has not posted here",
  ];
  const profile = outwardLink(row.profile_url, "profile");
  return element(
    "article.candidate",
    {},
    element(
      "h3.who",
      {},
      row.rank && element("span.rank", {}, row.rank),
      personLink(row, changes),
      row.is_thin && thinBadge(),
    ),
    note(joined(facts), profile && [" · ", profile]),
    row.words?.length > 0 && chips(row.words),
    matchQuotations(row),
  );
}
