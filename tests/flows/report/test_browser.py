from urllib.parse import urlencode

import pytest

from flows import api
from tests.browser import VIEWS, chromium, show


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        if launched is None:
            pytest.skip("Chromium is not on the PATH")
        yield launched


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test on any console message, script error or request for something besides the file."""
    faults, path = [], tmp_path / "report.html"
    context = browser.new_context(offline=True)

    def open_it(store, width=1280, pseudonymise=False):
        answers, page = api.open_store(store), context.new_page()
        answers.report(path, pseudonymise)
        page.set_viewport_size({"width": width, "height": 800})
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda sent: sent.url.startswith((path.as_uri(), "data:")) or faults.append(sent.url)
        )
        page.goto(path.as_uri())
        page.wait_for_selector("main[aria-busy=false]")
        return answers, page

    yield open_it
    context.close()
    assert faults == []


def listed(page, card):
    return page.locator(f"#{card} .who bdi").all_text_contents()


def test_filters_show_what_top_answers(open_report, store_path):
    answers, page = open_report(store_path)
    assert page.locator(".topic h2").all_text_contents() == answers.topics()["name"].to_list()
    page.click("nav >> text=Leaderboard")
    page.wait_for_selector("#leaders")
    assert listed(page, "leaders") == answers.top(k=20)["name"].to_list()
    page.select_option("#topic", "3")
    page.select_option("#at", "2024-01-05")
    page.wait_for_selector("#leaders >> text=5 Jan 2024")
    assert listed(page, "leaders") == answers.top(3, "2024-01-05", k=20)["name"].to_list()
    assert listed(page, "forecast") == answers.top(3, "2024-01-05", forecast=True, k=20)["name"].to_list()
    assert "In-sample" in page.inner_text("#forecast")
    for listing in ("risers", "fallers", "newcomers"):
        assert listed(page, listing) == answers.top(3, "2024-01-05", k=5, listing=listing)["name"].to_list()
    first = listed(page, "leaders")[0]
    page.click("#leaders a >> nth=0")
    assert page.inner_text(".heading h2") == first


def test_a_persons_page_shows_their_peak_and_its_post(open_report, store_path, community):
    truth = community.truth
    answers, page = open_report(store_path)
    show(page, "people")
    page.fill("#user", truth.event_user.upper())
    page.press("#user", "Enter")
    page.wait_for_selector(f"main[aria-busy=false] .heading >> text={truth.event_user}")
    assert f"{truth.event_day.day} Jan 2024" in page.inner_text(".tiles")
    assert page.locator(".js-plotly-plot").count() == 3
    assert answers.explain(truth.event_user).posts["text"][0][:50] in page.inner_text("#posts")
    show(page, "people?user=nobody")
    assert "No page" in page.inner_text("main")
    show(page, "quality")
    assert all(model in page.inner_text("#evaluation") for model in ("TTIM", "SICTR"))


def test_hostile_names_and_posts_stay_text_on_a_phone(open_report, hostile):
    _, page = open_report(hostile.store, width=375)
    seen = ""
    for view in (*VIEWS, *(f"people?{urlencode({'user': user})}" for user in hostile.ids)):
        show(page, view)
        seen += page.text_content("main")
        assert page.locator("main img, main script, main .chart a, a[href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("window.hacked") is None
    assert all(text in seen for text in (*hostile.names[:2], "<svg onload="))


def test_every_view_of_a_bare_pseudonymous_report_opens(open_report, bare_store):
    _, page = open_report(bare_store, pseudonymise=True)
    for view in VIEWS:
        show(page, view)
        text = page.inner_text("main")
        assert page.locator("main .card").count() > 0
        assert not any(fault in text for fault in ("NaN", "undefined", "null", "Infinity"))
