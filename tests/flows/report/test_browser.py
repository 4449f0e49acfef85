"""The pages in Chromium, from disk and served, beside what the commands answer."""

import io
import re
import shutil
from contextlib import ExitStack
from typing import NamedTuple
from urllib.parse import urlencode
from xml.etree import ElementTree

import polars as pl
import pytest

from flows import api
from flows.report import chapters, show_evaluation
from flows.store.store import Store
from tests.browser import LIVE_VIEWS, READY, VIEWS, changing, chromium, firefox, moving, serving, show
from tests.flows.stages.test_topics import OLD, SETTINGS, night
from tests.reports import report_parts, report_text
from tests.stores import FIRST, LAST, SMALL, small_days

DAY = "2024-01-05"
FAULTS = ("NaN", "undefined", "null", "Infinity", "went wrong", "Loading")


class Reader(NamedTuple):
    answers: api.Answers
    page: object
    is_live: bool


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        if launched is None:
            pytest.skip("Chromium is not on the PATH")
        yield launched


@pytest.fixture(scope="module")
def opening(browser, tmp_path_factory):
    """Opens a store's pages. Each script error, console message or request elsewhere joins `faults`."""
    with ExitStack() as stack:

        def open_it(store, *, is_live=False, width=1280, pseudonymise=False, **options):
            answers, path = api.open_store(store), tmp_path_factory.mktemp("page") / "report.html"
            url = (
                stack.enter_context(serving(store))
                if is_live
                else answers.report(path, pseudonymise).as_uri()
            )
            size = {"width": width, "height": 800}
            page = stack.enter_context(browser.new_page(viewport=size, offline=not is_live, **options))
            page.on("console", lambda told: told.type in ("error", "warning") and faults.append(told.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "request",
                lambda sent: sent.url.startswith((url, "data:", "blob:")) or faults.append(sent.url),
            )
            page.goto(url)
            page.wait_for_selector(READY)
            return Reader(answers, page, is_live)

        open_it.faults = faults = []
        yield open_it


@pytest.fixture(autouse=True)
def _no_faults(opening):
    yield
    found, opening.faults[:] = [fault for fault in opening.faults if "status of 400" not in str(fault)], []
    assert found == []


@pytest.fixture(scope="module")
def live(opening, store_path):
    return opening(store_path, is_live=True)


@pytest.fixture(scope="module", params=["disk", "served"])
def reader(request, opening, store_path):
    return opening(store_path) if request.param == "disk" else request.getfixturevalue("live")


def listed(page, card):
    return page.locator(f"#{card} .who bdi").all_text_contents()


def figures(page, column):
    return [
        float(text.strip("%").replace(",", ""))
        for text in page.locator(f"#leaders td.{column}").all_inner_texts()
    ]


def press(page, selector, key="Enter"):
    with changing(page):
        page.press(selector, key)


def downloaded(page, selector):
    with page.expect_download() as started:
        page.press(selector, "Enter")
    return started.value.path().read_bytes()


def test_the_boards_show_what_top_answers(reader):
    answers, page, _ = reader
    show(page, "topics")
    assert page.locator(".topic h2").all_text_contents() == answers.topics()["name"].to_list()
    press(page, "nav >> text=Leaderboard")
    assert listed(page, "leaders") == answers.top(k=20)["name"].to_list()
    for name, value in {"topic": "3", "period": DAY}.items():
        with changing(page):
            page.select_option(f"#{name}", value)
    top = answers.top(3, DAY, k=20)
    assert listed(page, "leaders") == top["name"].to_list()
    assert figures(page, "share") == pytest.approx(100 * top["score"], rel=0.02, abs=0.006)
    assert figures(page, "responses") == pytest.approx(top["responses"], abs=0.51)
    assert listed(page, "forecast") == answers.top(3, DAY, forecast=True, k=20)["name"].to_list()
    assert "In-sample" in page.inner_text("#forecast")
    for listing in ("risers", "fallers", "newcomers"):
        assert listed(page, listing) == answers.top(3, DAY, k=5, listing=listing)["name"].to_list()


def test_a_persons_page_keeps_the_topic_and_day_of_the_board(reader):
    answers, page, _ = reader
    show(page, f"leaderboard?topic=3&at={DAY}")
    board = [page.inner_text(f"#leaders td.{column} >> nth=1") for column in ("share", "responses", "posts")]
    press(page, "#leaders .who a >> nth=1")
    explained = answers.explain(answers.top(3, DAY)["user"][1], 3, DAY)
    rank, *shown = (
        text.removesuffix("thin").strip() for text in page.locator("#standing strong").all_text_contents()
    )
    assert (rank, shown) == (f"2 of {explained.scores['ranked'][0]}", board)
    assert page.inner_text("#posts h3") == "5 Jan 2024"
    assert explained.posts["text"][0][:50] in page.inner_text("#posts blockquote >> nth=0")
    for tab in ("Quality", "Topics", "Leaderboard", "People"):
        press(page, f"nav >> text={tab}")
    assert (page.inner_text(".heading h2"), page.input_value("#period"), page.input_value("#topic")) == (
        explained.name,
        DAY,
        "3",
    )


def test_the_posts_are_from_the_marked_peak(reader, community):
    (answers, page, _), truth = reader, community.truth
    show(page, "people")
    page.fill("#find", f"@{truth.event_user.upper()}")
    press(page, "#find")
    peak = f"{truth.event_day.day} Jan 2024"
    assert (page.inner_text("#posts h3"), page.inner_text("#history li >> nth=-1")) == (peak, f"Peak: {peak}")
    assert answers.explain(truth.event_user, at=truth.event_day).posts["text"][0][:50] in page.inner_text(
        "#posts"
    )
    history = pl.read_csv(io.BytesIO(downloaded(page, "#history >> text=CSV")))["share"]
    expected = answers.explain(truth.event_user).history["score"]
    assert list(history / history.sum()) == pytest.approx(list(expected / expected.sum()), rel=0.01)


def test_every_topics_leaders_have_posts_on_it(reader):
    answers, page, _ = reader
    asked = [(topic, user) for topic in range(0, 10, 3) for user in answers.top(topic, k=20)["user"][::6]]
    shares = page.evaluate(
        """asked => Promise.all(asked.map(async ([topic, user]) => {
            const at = peakOf((await ask("history", {user})).rows, topic, periodOf(null, null));
            return (await ask("posts", {user, topic, at}))[0].share;
        }))""",
        asked,
    )
    assert min(shares) >= 0.05


def test_the_last_of_the_ranked_has_a_standing(reader):
    answers, page, _ = reader
    everyone = answers.top(k=10_000)
    last = everyone.row(-1, named=True)
    assert f"{last['rank']:,} of " in show(page, f"people?user={last['user']}")
    show(page, "leaderboard")
    press(page, "#more")
    assert listed(page, "leaders") == everyone["name"][:100].to_list()
    assert page.locator("#leaders .who a").count() == 100


def test_a_range_has_its_leaders_and_a_chart_of_who_led_when(reader):
    answers, page, _ = reader
    show(page, "leaderboard?topic=2")
    with changing(page):
        page.select_option("#period", label="The latest 7 days")
    assert listed(page, "leaders") == answers.top(2, k=20, since="2024-01-04")["name"].to_list()
    led = pl.read_csv(io.BytesIO(downloaded(page, "#reigns >> text=CSV"))).filter(rank=1)
    assert led["user"].to_list() == [answers.top(2, day)["user"][0] for day in answers.results.intervals[-7:]]


@pytest.mark.parametrize(
    ("address", "told"),
    [
        ("leaderboard?topic=77", "There is no topic “77”"),
        ("people?at=2023-01-01", "outside the results"),
        ("leaderboard?at=2024-02-30", "is not a date"),
        ("leaderboard?from=2024-01-05&to=2024-01-02", "is after"),
        ("boards", "There is no page"),
        ("people?user=nobody", "Nobody ranked is called “nobody”"),
    ],
)
def test_a_link_that_cannot_be_honoured_says_so(reader, address, told):
    assert told in show(reader.page, address)
    assert reader.page.locator("#leaders, #standing").count() == 0


def test_a_chart_downloads_as_svg_with_its_data(reader):
    answers, page, _ = reader
    show(page, "topics")
    svg = ElementTree.fromstring(downloaded(page, "#volumes >> text=SVG"))
    rows, topics = pl.read_csv(io.StringIO(svg.find("{*}metadata").text)), answers.topics()
    assert rows.group_by("topic").agg(pl.sum("posts")).sort("topic")["posts"].to_list() == pytest.approx(
        topics["posts"], rel=0.01
    )
    assert {text.text for text in svg.findall(".//{*}text")} >= set(topics["name"])


def test_a_brief_gives_the_shortlist_with_its_evidence_filters_and_files(live):
    answers, page, _ = live
    show(page, "brief")
    page.fill("#text", brief := "a new espresso grinder")
    press(page, "#text")
    people = answers.predict(brief)
    assert listed(page, "shortlist") == people["name"].to_list()
    assert people["posts"][0][0]["text"][:40] in page.inner_text(".candidate >> nth=0")
    page.press("#filters", "Enter")
    page.fill("#among", "\n".join(among := people["user"][3:6].to_list()))
    page.press("#distinct", "Space")
    press(page, "#predict")
    assert listed(page, "shortlist") == answers.predict(brief, distinct=True, among=among)["name"].to_list()
    assert among[0].encode() in downloaded(page, "#shortlist button >> text=Page")
    assert downloaded(page, "#shortlist button >> text=Excel").startswith(b"PK")
    assert sorted(pl.read_csv(downloaded(page, "#shortlist button >> text=CSV"))["user"]) == sorted(among)
    press(page, ".candidate a >> nth=0")
    assert "espresso" in page.inner_text("#subject blockquote >> nth=0")
    assert "None of the words" in show(page, "brief?text=xylophone")


def test_any_subject_dates_and_filters_can_be_asked_for(live):
    answers, page, _ = live
    show(page, "leaderboard")
    period = {"since": "2024-01-03", "until": "2024-01-06"}
    page.fill("#from", period["since"])
    page.fill("#to", period["until"])
    press(page, "#dates")
    top = answers.top(k=20, **period)
    assert figures(page, "share") == pytest.approx(100 * top["score"], rel=0.02, abs=0.006)
    assert page.inner_text("td.rank-range >> nth=9") == f"{top['rank_low'][9]}–{top['rank_high'][9]}"
    page.press("#filters", "Enter")
    page.fill("#active_since", "2024-01-10")
    press(page, "#apply")
    filtered = answers.top(k=20, active_since="2024-01-10", **period)
    assert listed(page, "leaders") == filtered["name"].to_list()
    page.fill("#about", "grinder")
    press(page, "#about")
    about = answers.top(about="grinder", k=20, active_since="2024-01-10", **period)
    assert listed(page, "leaders") == about["name"].to_list()


def test_the_keyboard_reaches_every_control_and_keeps_its_place(live):
    page = live.page
    unusable = """[...document.querySelectorAll("body *")].filter((node) => {
        if (node.closest(".chart") || !(node.onclick || node.matches("a, button, select, input, textarea")))
            return false;
        return node.tabIndex < 0 || node.matches("a:not([href])") || !(node.textContent || node.labels[0]);
    }).map((node) => node.outerHTML)"""
    for view in LIVE_VIEWS:
        show(page, view)
        assert page.evaluate(unusable) == []
    show(page, "leaderboard")
    page.focus("nav a >> nth=-1")
    page.keyboard.press("Tab")
    for _ in range(2):
        with changing(page):
            page.keyboard.press("ArrowDown")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    for _ in range(2):
        with changing(page):
            page.keyboard.press("Enter")
    assert page.url.endswith("#leaderboard?topic=1&at=2024-01-09")


@pytest.fixture(scope="module")
def weekly(tmp_path_factory):
    """Two people are called Ann Lee, and the least of all has a handle that is part of the first's."""
    posts = pl.concat(small_days()).with_columns(pl.col("created_at").cast(pl.Datetime("us", "UTC")))
    first, second, third, *_, last = posts["author"].value_counts(sort=True)["author"]
    names = {first: "SenatorDurbin", second: "Ann Lee", third: "ann lee", last: "NATO"}
    day = pl.col("created_at").dt.day().cast(pl.Int64) - 1
    posts = posts.with_columns(
        pl.col("created_at") + pl.duration(days=6 * day),
        author_name=pl.col("author").replace(names),
        text=pl.when(pl.int_range(pl.len()) % 9 == 0).then(pl.lit("Good points by @outsider. ")).fill_null("")
        + pl.col("text"),
    )
    store = tmp_path_factory.mktemp("weekly") / "store"
    api.run(
        posts.drop("mentions", strict=False),
        store=store,
        settings=SMALL | {"interval": "week", "name": "Quiet <b>Club</b>", "topics": {"count": 4}},
    )
    return store


@pytest.mark.parametrize("is_live", [False, True])
def test_names_weeks_and_other_peoples_posts_are_not_mistaken(opening, weekly, is_live):
    answers, page, _ = opening(weekly, is_live=is_live)
    assert "Quiet <b>Club</b>" in page.title()
    show(page, "people?find=nato")
    assert page.inner_text(".heading h2") == "NATO"
    assert "2 people go by" in show(page, "people?find=ANN+LEE")
    assert sorted(listed(page, "matches")) == ["Ann Lee", "ann lee"]
    assert "Nobody ranked is called “Durb”" in show(page, "people?find=Durb")
    assert listed(page, "matches") == ["SenatorDurbin"]
    assert "10 Jan 2024 is shown as the week of 8 Jan 2024" in show(page, "leaderboard?at=2024-01-10")
    assert listed(page, "leaders") == answers.top(at="2024-01-10", k=20)["name"].to_list()
    show(page, "people?user=outsider")
    caption = page.inner_text("#posts blockquote .note >> nth=0")
    assert re.search("not their post: .+ mentions", caption) and "drew" not in caption


def test_quality_has_a_verdict_and_shows_what_evaluate_found(opening, weekly, tmp_path):
    store = shutil.copytree(weekly, tmp_path / "store")
    answers, page, _ = opening(store, is_live=True)
    assert "From the quick checks" in show(page, "quality")
    assert "We analysed 1,200 posts" in page.inner_text("#methods")
    rows = [("TTIM online", True, 0.4), ("PageRank", False, 0.6)]
    table = pl.DataFrame(rows, ["method", "is_model", "value"], orient="row").with_columns(
        test=pl.lit("forecast"), metric=pl.lit("NDCG@20"), low=None, high=None, note=None
    )
    show_evaluation(
        Store(store), answers.results, table, ["Forecast (NDCG@20): TTIM online loses to PageRank."]
    )
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.wait_for_selector(
        f"{READY} #verdict >> text=Worse than the best simple method, “Network centrality”"
    )
    assert "Network centrality" in page.text_content("#evaluation .chart >> nth=0")
    assert "loses to PageRank" in report_text(answers.store.report)


def test_emerging_subjects_say_how_many_there_are(live):
    page = live.page
    page.evaluate("""() => {
        const subject = (_, place) => ({interval: info.next, words: ["new"], posts: 99 - place, topic: 0});
        window.kept = info;
        info = {...info, emerging: Array.from({length: 30}, subject), emergingCount: 30};
    }""")
    show(page, "quality")
    assert "12 of 30" in show(page, "topics")
    press(page, "#more")
    assert page.locator("#emerging tbody tr").count() == 30
    page.evaluate("info = kept")


@pytest.mark.parametrize("is_live", [False, True])
def test_hostile_names_and_posts_stay_text_on_a_dark_phone(opening, hostile, is_live):
    answers, page, _ = opening(hostile.store, is_live=is_live, width=390, color_scheme="dark")
    assert page.locator("#volumes .legend li:visible").count() == answers.topics().height
    seen, asked = "", urlencode({"text": " ".join(answers.topics()["words"].explode())})
    for view in (
        *(LIVE_VIEWS if is_live else VIEWS),
        f"brief?{asked}",
        *(f"people?{urlencode({'user': user})}" for user in hostile.ids),
    ):
        show(page, view)
        seen += page.text_content("main")
        assert page.locator("main img, main script, main .chart a, a[href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("window.hacked") is None
    assert all(text in seen for text in (*hostile.names[:2], "<svg onload="))
    show(page, "leaderboard")
    assert b"\"'=1+cmd" in downloaded(page, "#leaders >> text=CSV")
    ground = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(ground) == "rgb(17, 24, 35)"
    press(page, "#theme")
    assert page.evaluate(ground) == "rgb(245, 247, 250)"


def test_every_view_of_a_bare_pseudonymous_report_opens(opening, bare_store):
    page = opening(bare_store, pseudonymise=True).page
    for view in VIEWS:
        text = show(page, view)
        assert page.locator("main .card").count() > page.locator("#refusal").count()
        assert [fault for fault in FAULTS if fault in text] == []


def test_firefox_shows_every_view_from_disk_and_served(live, tmp_path):
    leader = live.answers.top()["name"][0]
    with firefox(tmp_path) as evaluate:
        if evaluate is None:
            pytest.skip("Firefox is not on the PATH")
        on_disk = live.answers.report(tmp_path / "report.html").as_uri()
        for url, views in {on_disk: VIEWS, live.page.url.split("#")[0]: LIVE_VIEWS}.items():
            texts = {view: evaluate(url, moving(f"location.hash = '{view}'")) for view in views}
            assert all(leader in texts[view] for view in ("topics", "leaderboard", "people", "connections"))
            assert [fault for fault in (*FAULTS, "cannot be shown") if fault in "".join(texts.values())] == []
            assert evaluate(url, "document.querySelectorAll('#volumes .bars .point').length") == 100


def test_a_topic_that_old_chapters_lack_is_charted_from_nothing(opening, tmp_path, monkeypatch):
    monkeypatch.setattr(chapters, "MOST_LINKS", 2)
    nights = [night(number, OLD + ("jazz",) * (number > 1)) for number in range(4)]
    answers = api.backfill(*nights, since=FIRST, until=LAST, store=tmp_path, settings=SETTINGS)
    born = answers.topics().drop_nulls("born")["topic"].item()
    assert [str(born) in part["volumes"] for part in report_parts(answers.report())["chapter"]] == [
        False,
        True,
    ]
    page = opening(tmp_path).page
    for series in (f"info.topics.find((each) => each.topic === {born}).volumes", f"info.averages[{born}]"):
        assert [value > 0 for value in page.evaluate(series)] == [False, False, False, True]
