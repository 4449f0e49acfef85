"""What `predict`, `top --about` and `explain --about` say of a small community whose story is known."""

import io
import json
from datetime import date, timedelta
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

from data_contracts.errors import InputError
from data_contracts.tables.search import ENTRIES
from flows import api
from flows.answers.about import top_about
from flows.answers.filters import NO_FILTERS, Filters
from flows.answers.predict import Predictor
from flows.answers.quotations import excerpt
from flows.cli import main
from flows.cli.quoting import show_quoted
from flows.stages.sictr import index
from flows.store.store import Store
from tests.sictr_stores import START, fit, table

BEER, BIKES = "hoppy ale brewed with malt and barley", "bicycle gears chain pedals saddle"
NOUNS = "harbour meadow lantern violin copper orchard glacier pepper falcon marble saffron walnut".split()  # noqa: SIM905


def thread(rows, day, author, text, repliers, answer="cheers"):
    opener = len(rows)
    rows.append((day, author, text, {"url": f"https://forum.test/{opener}", "reply_to": None}))
    rows += [(day, replier, answer, {"reply_to": str(opener)}) for replier in repliers]


@pytest.fixture(scope="module", params=[None, 0], ids=["run", "chain"])
def predictor(request, tmp_path_factory):
    """Ann and Abe share their audience on beer, and Cy has a smaller one of her own. Dee took over later."""
    rows, crowd = [], [f"fan{number}" for number in range(8)]
    for day, noun in enumerate(NOUNS[:3]):
        thread(rows, day, "ann", f"{BEER} {noun}", crowd)
        thread(rows, day, "abe", f"{BEER} {noun}", crowd[:7])
        thread(rows, day, "cy", f"{BEER} {noun}", ["x", "y", "z"])
        thread(rows, day, "bob", f"{BIKES} {noun}", crowd)
    thread(rows, 3, "dee", BEER, ["x"])
    thread(rows, 3, "eve", f"@brewery {BEER}", [])
    return Predictor(fit(tmp_path_factory.mktemp("story"), table(*rows), joint_days=request.param))


def test_a_row_quotes_the_persons_own_matching_posts(predictor):
    rows = {row["user"]: row for row in predictor.predict("malt barley", 20).iter_rows(named=True)}
    ann = rows["ann"]
    assert next(iter(rows)) == "ann"
    assert (ann["matches"], ann["responses"], ann["is_thin"]) == (3, 24, False)
    assert ann["last_seen"] == date(2024, 1, 3)
    assert {post["text"] for post in ann["posts"]} == {f"{BEER} {noun}" for noun in NOUNS[:3]}
    assert all(post["url"] == f"https://forum.test/{post['post_id']}" for post in ann["posts"])
    assert rows["dee"]["is_thin"] and len(rows["dee"]["posts"]) == 1
    assert rows["brewery"]["is_quoted_by_others"] and rows["brewery"]["last_seen"] is None
    assert "bob" not in rows or rows["bob"]["posts"] == []


def test_an_inflection_that_nobody_used_is_understood_and_an_unknown_word_is_named(predictor):
    assert predictor.predict("pedalling")["user"][0] == "bob"
    assert "zzzqqq" in predictor.remarks("pedalling zzzqqq")[-1]
    assert predictor.remarks("pedalling") == []


def test_a_row_names_the_word_as_it_was_typed(tmp_path):
    posts = table((0, "ann", "brewing brewing barley"), (0, "bob", "brewed"), (0, "cy", BIKES))
    assert Predictor(fit(tmp_path, posts)).predict("brewed")["words"].to_list()[0] == ["brewed"]


def test_a_list_of_people_who_never_post_says_so(predictor, capsys):
    people = predictor.predict(BEER, 50).with_columns(name="user").with_row_index("rank", 1)
    for rows, is_told in ((people, False), (people.filter(user="brewery"), True)):
        show_quoted(rows, "table", BEER)
        assert ("--authors-only" in capsys.readouterr().err) == is_told


def test_a_long_text_gives_the_list_of_its_subject(predictor):
    filler = " ".join(f"filler{number}x" for number in range(5000))
    assert predictor.predict(f"{filler} {BEER}. " * 5, 3)["user"].to_list() == ["ann", "abe", "cy"]


def test_distinct_passes_over_someone_whose_audience_is_reached(predictor):
    people = predictor.predict(BEER, 3, distinct=True)
    assert people["user"].to_list()[:2] == ["ann", "cy"]
    assert people["added_audience"].to_list()[:2] == pytest.approx([8, 3], abs=1)  # and a newcomer or less
    assert people["added_audience"].is_sorted(descending=True)
    assert predictor.predict(BEER, 3, True, Filters(among=["nobody"])).is_empty()


def test_filters_come_before_the_list_is_cut(predictor):
    assert predictor.predict(BEER, 1, filters=Filters(active_since="2024-01-04"))["user"].to_list() == ["dee"]
    assert "brewery" not in predictor.predict(BEER, 50, filters=Filters(authors_only=True))["user"]


def test_leaders_on_a_subject_are_those_of_the_period(predictor):
    def leaders(text, starts):
        return top_about(predictor.finder, text, starts, 50, NO_FILTERS)

    days = predictor.results.intervals
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flows.answers.about.with_names", lambda _, rows: rows.with_columns(name="user"))
        whole, first, last = (leaders(BEER, starts) for starts in (days, days[:1], days[3:]))
        assert leaders(BIKES, days[3:]).is_empty()
    assert whole["user"].to_list()[:3] == first["user"].to_list() == ["ann", "abe", "cy"]
    assert whole["score"].sum() == pytest.approx(1)
    assert first["responses"].to_list() == [8, 7, 3]
    assert {post["created_at"].date() for posts in first["posts"] for post in posts} == {days[0]}
    assert set(last["user"]) == {"dee", "eve", "brewery"}


@pytest.fixture(scope="module")
def forum(tmp_path_factory):
    """Two years of questions on any subject. One regular answered those of the first, another since."""
    rng, rows = np.random.default_rng(0), []
    for day in range(0, 720, 2):
        regular = "veteran" if day < 450 else f"regular{day // 90}"
        question, answer = (" ".join(rng.choice(NOUNS, 6, replace=False)) for _ in range(2))
        thread(rows, day, f"asker{day % 50}x{day // 100}", f"{question}?", [regular], answer)
    return Predictor(fit(tmp_path_factory.mktemp("forum"), table(*rows), interval="month"))


def test_on_a_help_forum_whoever_answers_now_comes_before_askers_and_those_who_left(forum):
    assert forum.blend.recency_days <= 90
    assert forum.predict("violin copper orchard?")["user"][0] == "regular7"


def test_popularity_alone_does_not_lead_a_list(predictor, monkeypatch):
    blend = predictor.blend._replace(weights=predictor.blend.of({"all responses": 0.9, "words": 0.1}).weights)
    monkeypatch.setattr(predictor, "blend", blend)
    users = predictor.predict("malt barley")["user"].to_list()
    assert users.index("cy") < users.index("bob")


def test_writers_are_named_where_the_response_goes_to_outsiders(tmp_path):
    rows = [(0, "ann", f"@agency {BEER} {noun}") for noun in NOUNS[:4]] + [(0, "bob", BIKES), (0, "cy", BEER)]
    predictor = Predictor(fit(tmp_path, table(*rows)))
    assert predictor.predict(BEER)["user"][0] == "agency"
    assert predictor.remarks(BEER)[0].endswith("here are ann (4 posts).")
    assert predictor.remarks(BIKES) == []
    assert predictor.writers(BEER, Filters(among=["cy"])).is_empty()


def test_a_clients_shortlist_also_quotes_the_writers_whom_the_ranking_passes_over(tmp_path, monkeypatch):
    monkeypatch.setattr("flows.view.with_names", lambda _, rows: rows.with_columns(name="user"))
    rows = [(0, "ann", f"@agency {BEER} {noun}") for noun in NOUNS[:4]] + [(0, "bob", BIKES), (0, "cy", BEER)]
    Store(tmp_path / "store").publish(fit(tmp_path, table(*rows)).state)
    answers = api.open_store(tmp_path / "store")
    found = answers.for_client(BEER, 1)
    assert (found.rows["user"].to_list(), found.writers["user"].to_list()) == (["agency"], ["ann"])
    assert answers.for_client(BEER, 5).writers.is_empty() and answers.for_client(BIKES, 1).writers.is_empty()
    page = Tags(answers.shortlist(BEER, tmp_path / "list.html", 1).read_text()).text
    assert page.index("1. agency") < page.index("Others who write on itann")
    book = CalamineWorkbook.from_path(answers.shortlist(BEER, tmp_path / "list.xlsx", 1, distinct=True))
    assert [row[2] for row in book.get_sheet_by_index(0).to_python()[1:]] == ["agency", "ann"]


def test_a_brief_is_not_taken_over_by_the_commonest_use_of_one_of_its_words(tmp_path):
    rng, rows = np.random.default_rng(0), []
    themes = [
        ("parader", 60, "veterans", "salute parade brave sacrifice honour medal flag uniform"),
        ("insurer", 60, "health care", "premium insurance coverage plan market enrol deductible claim"),
        ("nurse", 12, "veterans health care", "clinic therapy suicide counsellor ward trauma nurse wait"),
        *((f"other{end}", 50, "", " ".join(noun + end for noun in NOUNS)) for end in "abcdfghjkmnp"),
    ]
    for user, posts, subject, words in themes:
        for _ in range(posts):
            text = [*subject.split(), *rng.choice(words.split(), 4, replace=False)]
            thread(rows, 0, user, " ".join(rng.permutation(text)), [f"fan{rng.integers(100)}"])
    people = Predictor(fit(tmp_path, table(*rows))).predict("veterans health care")
    assert people["user"][0] == "nurse"
    assert people.filter(pl.col("matches") > 0)["user"].to_list() == ["nurse"]
    (nearest,) = people.filter(user="insurer")["posts"].item()
    assert "health" in nearest["text"] and people.filter(user="insurer")["is_thin"].item()


def test_where_no_post_has_all_of_a_brief_those_with_a_part_of_it_match(tmp_path):
    rows = [(0, f"{noun}ist", f"{noun} {' '.join(BIKES.split()[:3])}") for noun in NOUNS]
    people = Predictor(fit(tmp_path, table(*rows))).predict("violin, glacier or saffron")
    assert set(people.filter(matches=1)["user"]) == {"violinist", "glacierist", "saffronist"}


def test_a_post_that_says_little_or_repeats_another_is_quoted_last(tmp_path):
    said = [
        "Barley and malt: steep them overnight, then drain slowly through muslin",
        "Our barley gave too little malt after that wet harvest in August",
        "Roast the malt until the barley husks turn chestnut brown",
    ]
    texts = ["barley", *said, f"Again, {said[0]}!"]
    rows = [(0, "ann", text) for text in texts] + [(0, "bob", f"{BIKES} {noun}") for noun in NOUNS]
    (posts,) = Predictor(fit(tmp_path, table(*rows))).predict("barley malt", 1)["posts"].to_list()
    assert {post["text"].removeprefix("Again, ").rstrip("!") for post in posts} == set(said)


def test_a_ranking_that_ignores_the_text_says_so(forum, monkeypatch):
    monkeypatch.setattr(forum, "blend", forum.blend.of({"all answers": 0.9, "words": 0.1}, 45.0))
    assert "only popularity" in forum.remarks("violin")[0]


def test_a_post_of_an_intervals_last_second_is_quoted_in_that_interval(tmp_path):
    last_second = {"created_at": START + timedelta(1, -1)}
    finder = Predictor(fit(tmp_path, table((0, "ann", BEER, last_second), (1, "bob", BIKES)))).finder
    entries, _ = finder.search(finder.subject(BEER), finder.results.intervals[-1:])
    assert entries["day"].to_list() == [START.date()]


def test_a_full_index_keeps_what_earned_most(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "MOST_ENTRIES", 2)
    rows = []
    for number, author in enumerate(("ann", "bob", "cy")):
        thread(rows, 0, author, f"{BEER} {NOUNS[number]}", [f"fan{n}" for n in range(3 - number)])
    assert fit(tmp_path, table(*rows)).read(ENTRIES)["user"].to_list() == ["ann", "bob"]


def test_an_excerpt_is_the_passage_with_the_words():
    text = "filler words " * 100 + "Brewing with barley\nand malts. " + "more filler " * 100
    passage = excerpt(text, ["brewed", "malt", "(["], 100)
    assert "Brewing with barley and malts." in passage
    assert passage[0] == passage[-1] == "…" and len(passage) <= 102
    assert excerpt("短" * 300, [], 10) == "短" * 10 + "…"


def ask(store, *arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--store", str(store)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_commands_agree_on_a_subject(store_path, community):
    theme, (star, *_) = next(iter(community.truth.influencers.items()))
    leaders = json.loads(ask(store_path, "top", "--about", theme, "--format", "json"))
    row = next(row for row in leaders[:3] if row["user"] == star)
    assert set(row["posts"][0]) == {"post_id", "created_at", "text", "url"}
    explained = json.loads(ask(store_path, "explain", star, "--about", theme, "-k", 1000, "--format", "json"))
    assert {
        name: explained["scores"][0][name] for name in ("rank", "score", "matches")
    }.items() <= row.items()
    assert len(explained["posts"]) == row["matches"]
    assert sum(interval["score"] for interval in explained["history"]) == pytest.approx(row["score"])
    for command in (["top", "--about", theme], ["predict", theme], ["predict", theme, "--distinct"]):
        assert star in pl.read_csv(io.StringIO(ask(store_path, *command, "--format", "csv")))["user"]
        assert f". {star}\n   2024-" in ask(store_path, *command)
    assert "Posts that did most" in ask(store_path, "explain", star, "--about", theme)


def test_about_goes_with_no_topic_or_forecast(store_path):
    answers = api.open_store(store_path)
    for options in ({"topic": 0}, {"forecast": True}, {"listing": "risers"}):
        with pytest.raises(InputError, match="--about"):
            answers.top(about="coffee", **options)
    with pytest.raises(InputError, match="None of the words"):
        answers.top(about="")


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_shortlist_keeps_hostile_text_as_text(hostile, tmp_path):
    answers = api.open_store(hostile.store)
    brief = "=1+1 <script>x</script> " + " ".join(answers.topics()["words"].list.head(3).explode())
    rows = answers.predict(brief, 200)
    assert set(hostile.ids) <= set(rows["user"])

    assert "\x1b" not in ask(hostile.store, "predict", brief, "-k", 200, "--output", tmp_path / "list.html")
    page = Tags((tmp_path / "list.html").read_text())
    assert {tag for tag, _ in page.tags}.isdisjoint({"script", "img", "svg"})
    assert sum(tag == "article" for tag, _ in page.tags) == rows.height
    assert {attributes["href"][:18] for tag, attributes in page.tags if tag == "a"} == {"https://leak.test/"}
    assert hostile.names[0] in page.text and "<svg onload" in page.text

    book = CalamineWorkbook.from_path(answers.shortlist(brief, tmp_path / "list.xlsx", 200, distinct=True))
    people, quotes, about = (
        book.get_sheet_by_index(sheet, load_merged_cells=False).to_python() for sheet in range(3)
    )
    assert hostile.ids[0] in [row[2] for row in people] and "Audience added" in people[0]
    assert any("<svg onload" in row[4] for row in quotes) and about[1] == ["Brief", brief]


def test_a_shortlist_needs_a_known_ending_and_spares_the_store(store_path, tmp_path):
    answers = api.open_store(store_path)
    for path, message in (
        (tmp_path / "list.pdf", r"\.html or \.xlsx"),
        (store_path / "outputs" / "a.html", "own"),
    ):
        with pytest.raises(InputError, match=message):
            answers.shortlist("coffee", path)
        assert not path.exists()
