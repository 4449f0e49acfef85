"""The app over HTTP, on loopback: its JSON, who may ask, and runs that come and go beneath it."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from threading import Event
from zipfile import ZipFile

import httpx
import polars as pl
import pytest
from click.testing import CliRunner
from starlette.datastructures import Headers

from data_contracts.errors import InputError
from data_contracts.intervals import DAY
from data_contracts.tables.rankings import LEADERS
from data_contracts.tables.search import ENTRIES
from data_contracts.tables.ttim import SCORES
from flows import api
from flows.app.guard import TOKEN_VARIABLE, Admission
from flows.app.holding import HeldResults
from flows.app.reading import Follower
from flows.cli import main
from flows.store.store import Store
from tests.browser import serving
from tests.stores import FIRST, SMALL, small_days, write_days

TOKEN = "a-token-that-only-tests-use"


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=120)


@pytest.fixture(scope="module")
def client(store_path):
    with serving(store_path) as url, client_of(url) as opened:
        yield opened


@pytest.mark.parametrize(
    ("address", "arguments"),
    [
        ("top", "top"),
        ("top?topic=coffee&at=2024-01-05&k=3", "top --topic coffee --at 2024-01-05 -k 3"),
        ("top?forecast&newcomers=true", "top --forecast --newcomers"),
        (
            "top?from=2024-01-02&to=2024-01-04&authors-only",
            "top --from 2024-01-02 --to 2024-01-04 --authors-only",
        ),
        ("top?topic=2&from=2024-01-09&k=60", "top --topic 2 --from 2024-01-09 -k 60"),
        ("predict?text=espresso&k=4", "predict espresso -k 4"),
        ("explain?user=USER7&at=2024-01-05", "explain USER7 --at 2024-01-05"),
        ("top?about=espresso&from=2024-01-05", "top --about espresso --from 2024-01-05"),
        ("predict?text=espresso&distinct", "predict espresso --distinct"),
        ("explain?user=user7&about=espresso", "explain user7 --about espresso"),
        ("topics", "topics"),
        ("suspects", "suspects"),
    ],
)
def test_the_api_gives_the_commands_json(client, store_path, address, arguments):
    printed = CliRunner().invoke(main, [*arguments.split(), "--format", "json", "--store", str(store_path)])
    assert client.get(f"api/{address}").json() == json.loads(printed.stdout)


@pytest.mark.parametrize(
    ("address", "status", "told"),
    [
        ("api/top?topic=cofee", 400, "Did you mean"),
        ("api/top?k=0", 400, "k: "),
        ("api/top?tpoic=1", 400, "tpoic"),
        ("api/top?at=soon", 400, "at: "),
        ("api/top?risers&fallers", 400, "Choose one"),
        ("api/predict", 400, "text: "),
        ("api/explain?user=%00", 400, "Nobody"),
        ("page/leaders?topic=99999999999", 400, "no topic"),
        ("page/posts?user=user7&at=1999-01-01", 400, "outside"),
        ("published.json", 404, "Not Found"),
    ],
)
def test_a_bad_question_gets_a_reason(client, address, status, told):
    response = client.get(address)
    assert (response.status_code, told in response.json()["error"]) == (status, True)


def test_among_is_names_and_never_a_file(client, tmp_path):
    (names := tmp_path / "names.txt").write_text("user7\n")
    for among, users in {
        "user7, USER8": {"user7", "user8"},
        "user7\nuser8": {"user7", "user8"},
        str(names): set(),
    }.items():
        assert {row["user"] for row in client.get("api/top", params={"among": among}).json()} == users


def test_it_only_reads_and_only_for_this_machines_browser(client):
    assert {client.request(method, "api/top").status_code for method in ("POST", "PUT", "DELETE")} == {405}
    hosts = {"localhost:1": 200, "[::1]:80": 200, "other.test": 400, "localhost.other.test": 400, "": 400}
    assert {host: client.get("api/top", headers={"Host": host}).status_code for host in hosts} == hosts
    assert client.get("api/top", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    page = client.get("")
    assert "frame-ancestors" in page.headers["content-security-policy"] and "script-src 'self'" in page.text


def test_any_other_address_or_name_needs_a_token():
    for host, names, token in [("0.0.0.0", (), None), ("127.0.0.1", ["a.test"], ""), ("::", (), "short")]:
        with pytest.raises(InputError, match=TOKEN_VARIABLE):
            Admission.of(host, names, token)
    refusal = Admission.of("0.0.0.0", (), TOKEN).refusal("/", Headers({"host": "localhost"}))
    assert refusal.status_code == 401


def test_the_token_is_a_password_or_a_bearer_token(store_path, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    with serving(store_path, ["app.test"]) as url, client_of(url) as client:
        assert {client.get(path).status_code for path in ("", "app.js", "api/top", "page/community")} == {401}
        for wrong in ("Bearer wrong", "Basic !", "Basic é".encode(), TOKEN):
            assert client.get("api/top", headers={"Authorization": wrong}).status_code == 401
        assert client.get("api/top", auth=("anyone", TOKEN)).status_code == 200
        for host, status in {"app.test": 200, "other.test": 400}.items():
            assert (
                client.get("", headers={"Authorization": f"Bearer {TOKEN}", "Host": host}).status_code
                == status
            )


def test_serve_says_why_it_cannot_start(client, store_path, tmp_path):
    for arguments, told in [
        (["--store", tmp_path / "none", "--port", 0], "no results yet"),
        (["--store", store_path, "--port", client.base_url.port], "Choose another"),
    ]:
        result = CliRunner().invoke(main, ["serve", *map(str, arguments)])
        assert (result.exit_code, told in result.stderr) == (2, True)


@pytest.mark.parametrize("kind", ["bare", "of 0.1.0"])
def test_every_page_is_answered_from_a_store_that_lacks_much(kind, bare_store, tmp_path):
    ZipFile(Path(__file__).parents[2] / "fixtures" / "store-1.zip").extractall(tmp_path)
    store = bare_store if kind == "bare" else next(tmp_path.rglob("published.json")).parent
    answers = api.open_store(store)
    user, at, word = answers.top()["user"][0], answers.results.intervals[-1], answers.topics()["words"][0][0]
    asked = [
        "community",
        "podium",
        "ties",
        "digest",
        "status",
        f"shortlist?text={word}",
        f"search?text={user}",
    ]
    asked += [f"history?user={user}", f"posts?user={user}&at={at}", f"listing?name=forecast&at={at}"]
    with serving(store) as url, client_of(url) as client:
        assert [each for each in asked if client.get(f"page/{each}").status_code != 200] == []
        first = client.get("page/leaders").json()["rows"][0]
        overall = client.get(f"page/person?user={user}").json()["places"][0]
    assert (first["user"], overall["rank"]) == (user, 1) and 0 < first["share"] == overall["share"] <= 1


def test_held_tables_are_the_stored_ones(hostile):
    stored = api.open_store(hostile.store).results
    held, (first, second, third) = HeldResults(stored), stored.intervals
    for step in held.holdings():
        step()
    for starts in ([first, second, third], [second], [third, first], []):
        assert held.scan(SCORES, starts).collect().equals(stored.scan(SCORES, starts).collect())
        assert held.scan_fits(ENTRIES, starts).collect().equals(stored.scan_fits(ENTRIES, starts).collect())
    for at in (None, first, third):
        assert held.scan_fit(LEADERS, at).collect().equals(stored.scan_fit(LEADERS, at).collect())


def test_readers_follow_a_night_and_outlive_a_prune(tmp_path):
    days, store = small_days(3), tmp_path / "store"
    api.run(write_days(tmp_path / "posts", days[:2]), store=store, settings=SMALL)
    questions = ["api/top?k={}", "page/leaders?topic=1&k={}", "api/explain?user=user7&k={}", "page/status"]
    done, follower, statuses = Event(), Follower(Store(store)), Counter()

    def read(reader):
        with client_of(url) as client:
            for number, question in enumerate(islice(cycle(questions), reader, 500)):
                statuses[client.get(question.format(1 + number)).status_code] += 1
                if done.wait(0.5):
                    return client.get("page/community").json()["intervals"][-1]
        return None

    def overtaken(edition):
        """Its run is replaced and deleted between its start and its first read."""
        if len(edition.results.intervals) == 2:
            write_days(tmp_path / "posts", [days[0].with_columns(pl.col("text") + " again"), days[2]])
            api.nightly(store=store, as_of=FIRST + 3 * DAY)
            assert api.prune(store=store) > 0
        return edition.answers.top()

    with serving(store) as url, ThreadPoolExecutor(20) as pool:
        readers = pool.map(read, range(20))
        try:
            top, _ = follower.answer(overtaken)
        finally:
            done.set()
        assert set(readers) == {"2024-01-03"}
    assert top.equals(api.open_store(store).top())
    assert list(statuses) == [200]
