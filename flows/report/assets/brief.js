// From a brief to a shortlist: who would be influential on it, and the posts that say so.

const SHORTLIST_LENGTH = 10;
const SHORTLIST_FILES = { html: "Page", xlsx: "Excel", csv: "CSV" };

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
    const { rows, remarks } = await ask("shortlist", asked);
    const trouble = note();
    const download = ([ending, name]) =>
      button(name, () =>
        fetched(`shortlist.${ending}`, asked)
          .then(async (response) => save(`Shortlist ${asked.text}`, ending, await response.blob()))
          .catch((error) => trouble.replaceChildren(reasonOf(error))),
      );
    if (!rows.length) return [remarks.map(notice), empty("Nobody passes these filters.")];
    return [
      remarks.map(notice),
      element(
        "div.foot",
        {},
        trouble,
        element("div.downloads", {}, "Download", Object.entries(SHORTLIST_FILES).map(download)),
      ),
      rows.map((row) => candidate(row, { ...NO_PERIOD, topic: null, about: asked.text })),
    ];
  });
  return card("shortlist", "Shortlist", "Read the posts before you rely on a name.", body);
}

function candidate(row, changes) {
  const facts = [
    `score ${row.score.toPrecision(3)}`,
    isShown(row.matches) && counted(row.matches, "matching post"),
    isShown(row.added_audience) && `adds an audience of ${amount(row.added_audience)}`,
    row.last_seen ? `last post ${dayName(row.last_seen)}` : "has not posted here",
  ];
  const profile = outwardLink(row.profile_url, "profile");
  return element(
    "article.candidate",
    {},
    element(
      "h3.who",
      {},
      element("span.rank", {}, row.rank),
      personLink(row, changes),
      row.is_thin ? thinBadge() : null,
    ),
    note(joined(facts), profile && [" · ", profile]),
    row.words?.length > 0 && chips(row.words),
    row.posts?.map((post) => quotation(post, [dayName(post.created_at)])),
  );
}
