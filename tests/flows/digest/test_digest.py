"""The digest on planted news, and its delivery to a webhook of our own."""

import email.policy
import json
import logging
import re
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread

import polars as pl
import pyromark
import pytest
from click.testing import CliRunner

from data_contracts.errors import InputError
from data_contracts.tables.ttim import LIST_WEIGHTS, SCORES
from flows import api
from flows.answers.scorebook import Scorebook
from flows.app import pages
from flows.app.queries import BoardQuery, PersonQuery
from flows.app.reading import Edition
from flows.cli import main
from flows.digest import make_digest
from flows.digest.members import Silence
from flows.digest.wording import Digest, Passage, inert, line, person, quoted
from tests.stores import all_text

MONDAY, WEEKS = date(2024, 1, 1), 12
SUBJECTS = {
    "tea": "oolong sencha kettle steep leaves matcha brew pot",
    "kites": "kite string wind spar sail breeze reel tail",
}
NEW_WORDS = "zeppelin airship blimp"
VARIABLE, SECRET = "TEAM_CHAT", "s3cret-hook"
SETTINGS = {"topics": {"count": 2, "seeds": {name: words.split() for name, words in SUBJECTS.items()}}}


def planted_posts():
    """Forty people answer threads. Only sage starts those on tea; the others change towards the end."""
    rng, posts = Random(0), []
    crowd = [f"member{number}" for number in range(40)]

    def post(week, author, subject, parent=None, extra=""):
        moment = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(weeks=week, seconds=rng.randrange(7 * 86400))
        text = " ".join(rng.choices(SUBJECTS[subject].split(), k=rng.randint(5, 9))) + extra
        posts.append(
            {
                "post_id": str(len(posts)),
                "author": author,
                "created_at": moment,
                "text": text,
                "reply_to": parent,
            }
        )
        return posts[-1]["post_id"]

    for week in range(WEEKS):
        threads = [("sage", "tea", 5)] * 5 + [(name, "kites", 8) for name in ("steady", "constant")]
        threads += [("leaver", "kites", 9)] * (week < WEEKS - 3)
        threads += [("fader", "kites", 3)] * 6 * (week < WEEKS - 1)
        threads += [("climber", "kites", 1)] + [("climber", "kites", 4)] * 24 * (week == WEEKS - 1)
        threads += [("fresh", "kites", 2)] * (week >= WEEKS - 3) + [("visitor", "kites", 2)] * (
            week == WEEKS - 1
        )
        for author, subject, answers in threads:
            extra = f" {NEW_WORDS}" * (answers == 4)
            opening = post(week, author, subject, extra=extra)
            for member in rng.sample(crowd, answers):
                post(week, member, subject, opening, extra)
    for number in range(60):
        post(WEEKS - 1, f"spammer{number % 3}", "kites")
        posts[-1]["text"] = (
            f"Buy the finest kite string today at our shop, only {number} dollars, with free delivery"
        )
    return pl.DataFrame(posts)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("digest") / "store"
    posts, last = planted_posts(), MONDAY + timedelta(weeks=WEEKS - 1)
    api.run(posts, store=path, until=last - timedelta(1), settings=SETTINGS)
    api.nightly(store=path, as_of=last + timedelta(7))
    return path


def sections(markdown):
    return {part.split("\n")[0]: part for part in markdown.split("\n## ")[1:]}


def named(section):
    return re.findall(r"(?m)^- \*\*(.*?)\*\*", section)


def test_it_tells_the_planted_news_and_no_other(store):
    printed = CliRunner().invoke(main, ["digest", "--store", str(store)]).stdout
    news = sections(printed)
    assert printed.startswith("# Digest, 2024-03-18 to 2024-03-24\n")
    assert named(news["Rising"]) == ["climber"]
    assert named(news["New regulars"]) == ["fresh"]
    assert sorted(named(news["Leaders gone quiet"])) == ["fader", "leaver"]
    assert re.search("fader.*has gone quiet", printed) and re.search("leaver.*seems to have left", printed)
    assert re.search(r"\*\*sage\*\* .* “tea”", news["Topics that rest on one person"])
    assert "zeppelin" in news["New subjects"]
    assert re.search(r"\*\*spammer\d\*\*, in a group of 3: .* template", news["New suspects"])
    earlier = sections(api.digest("2024-02-21", store=store))
    assert earlier.keys().isdisjoint(["Rising", "New regulars", "Leaders gone quiet", "New subjects"])


def test_the_app_leaves_suspects_out_as_top_does(store):
    answers, period = api.open_store(store), {"since": "2024-03-04", "until": "2024-03-18"}
    edition = Edition(answers.store, "")
    for asked in (period, period | {"with_suspects": True}, {"active_since": "2024-03-18"}):
        rows, top = pages.leaders(edition, BoardQuery(k=99, **asked))["rows"], answers.top(k=99, **asked)
        assert [(row["rank"], row["user"]) for row in rows] == top.select("rank", "user").rows()
        assert ("spammer0" in top["user"]) == ("with_suspects" in asked)
    assert "template" in pages.person(edition, PersonQuery(user="spammer0"))["doubt"]


@pytest.mark.parametrize("options", [{}, {"at": "2024-03-18"}, {"at": "2024-03-18", "forecast": True}])
def test_with_suspects_they_regain_what_was_discounted(store, options):
    answers, column = api.open_store(store), "forecast" if "forecast" in options else "score"
    starts = [date(2024, 3, 18)] if options else answers.results.intervals
    weights = answers.results.read(LIST_WEIGHTS).filter(pl.col("interval").is_in(starts))
    rows = answers.results.scan(SCORES, starts).collect().join(weights, on=["interval", "topic"])
    regained = pl.col("discounted") * pl.col("user").is_in(answers.suspects()["user"].implode())
    share = ((pl.col(column) + regained) * pl.col("weight")).sum() / weights.filter(topic=-1)["weight"].sum()
    expected = dict(rows.group_by("user").agg(share).rows())
    top = answers.top(k=99, with_suspects=True, **options)
    assert rows.filter(user="spammer0")["discounted"].sum() > 0 and "spammer0" in top["user"]
    assert top["score"].to_list() == pytest.approx([expected[user] for user in top["user"]], rel=1e-4)
    assert top["rank"].to_list() == top["score"].rank("min", descending=True).to_list()
    for listing in ("risers", "fallers", "newcomers"):
        listed = answers.top(at="2024-03-18", k=99, listing=listing, with_suspects=True)["user"]
        assert set(answers.top(at="2024-03-18", k=99, listing=listing)["user"]) <= set(listed)
    assert "spammer0" in listed


@pytest.mark.parametrize(
    ("wrote", "posts", "seen", "verdict"),
    [
        (range(1, 13), 10, range(13), "has gone quiet"),
        (range(3, 15), 10, range(15), "seems to have left"),
        (range(1, 13), 1, range(13), None),  # one post a week is easily missed
        (range(1, 13, 2), 10, range(13), None),  # they often miss a week
        ([9], 10, range(13), None),  # they never had a habit
        (range(3, 15), 10, range(3, 15), None),  # the silent weeks were not seen
    ],
)
def test_a_silence_is_judged_by_the_persons_habit(wrote, posts, seen, verdict):
    assert Silence.of(dict.fromkeys(wrote, posts), list(seen), 0).verdict == verdict


@pytest.mark.parametrize(
    "text",
    [
        "@everyone <!channel> <@123> @**all**",
        "**b** _i_ __u__ ~~s~~ ||spoiler|| `code` ==mark== $x$",
        "[a](https://x.test) ![i](x.png) www.x.test x.test ann@x.test",
        "<img src=x> &lt; :smile: #general /kick\n\n# heading\n> quote \\",
    ],
)
def test_nobodys_words_can_ping_link_or_format(text):
    who = person({"user": "1", "name": text})
    markdown = Digest(
        text, "Ours.", [Passage("News", [line(who, " said ", quoted(text), ".")])], MONDAY, MONDAY
    ).markdown()
    html = pyromark.html(
        markdown, options=pyromark.Options.ENABLE_STRIKETHROUGH | pyromark.Options.ENABLE_MATH
    )
    assert re.findall(r"<(\w+)", html) == ["h1", "p", "h2", "ul", "li", "strong"]
    assert not re.search(r"[@<>*~|`\[\]\\]|[#&:/]\S|\.[a-z]|\b_|_\b", inert(text))


def test_ordinary_names_stay_as_they_are():
    for name in ("Jim_Jordan", "Dr. Ann O'Neil-Smith (she, her)", "C++ & tea: 0.5", "王小明"):
        assert inert(name) == name


@contextmanager
def webhook(monkeypatch):
    """Yields the messages that it has taken, and a list of statuses to answer with first."""
    messages, refusals = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            messages.extend([] if refusals else [message])
            self.send_response(refusals.pop() if refusals else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(VARIABLE, f"json://127.0.0.1:{server.server_port}/{SECRET}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield messages, refusals
        finally:
            server.shutdown()


def test_nights_send_each_digest_once_and_their_failures(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    source, store, as_of = tmp_path / "posts.parquet", tmp_path / "store", MONDAY + timedelta(weeks=1)
    planted_posts().write_parquet(source)
    with webhook(monkeypatch) as (messages, refusals):
        api.nightly(source, store=store, as_of=as_of, settings=SETTINGS)
        assert messages == []
        refusals.append(500)
        api.nightly(store=store, as_of=as_of, settings={"notify": {"to": [VARIABLE]}})
        assert messages == [] and "The digest was not sent" in caplog.text
        for later in (1, 2):
            api.nightly(store=store, as_of=as_of + timedelta(later))
        assert [message["title"] for message in messages] == ["Digest, 2024-01-01 to 2024-01-07"]
        assert re.match(r"\d+ posts by \d+ people", messages[0]["message"])
        with pytest.raises(InputError):
            api.nightly(tmp_path / "@everyone.csv", store=store, as_of=as_of)
        with pytest.raises(InputError):
            api.nightly(store=store, as_of=as_of, settings={"intervall": "day"})
        assert [message["type"] for message in messages[1:]] == ["failure"] * 2
        assert "＠everyone" in messages[1]["message"] and "intervall" in messages[2]["message"]
        assert api.digest(store=store, send=True).startswith(f"# {messages[3]['title']}")
    told = [record.getMessage() for record in caplog.records if record.levelno > logging.DEBUG]
    assert not any(SECRET in text for text in (*told, *(text for _, text in all_text(store))))


def test_a_week_without_posts_is_trouble_and_nobodys_silence(store):
    digest = make_digest(Scorebook(api.open_store(store).results), MONDAY + timedelta(weeks=WEEKS))
    news = sections(digest.markdown())
    assert "far fewer posts" in news["Trouble with the data"] and "Leaders gone quiet" not in news
    assert make_digest(Scorebook(api.open_store(store).results), date(2030, 1, 1)).summary.startswith(
        "0 posts"
    )


def test_it_arrives_by_mail_with_our_formatting(store, tmp_path, monkeypatch):
    lines = []

    class Smtp(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for command in self.rfile:
                if command.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    lines.extend(iter(self.rfile.readline, b".\r\n"))
                self.wfile.write(b"250 done\r\n")

    (config := tmp_path / "influence.toml").write_text(f'notify.to = ["{VARIABLE}"]')
    with TCPServer(("127.0.0.1", 0), Smtp) as server:
        Thread(target=server.handle_request, daemon=True).start()
        port = server.server_address[1]
        monkeypatch.setenv(VARIABLE, f"mailto://127.0.0.1:{port}?from=us@a.test&to=ann@a.test&mode=insecure")
        api.digest(store=store, config=config, send=True)
    mail = email.message_from_bytes(b"".join(lines), policy=email.policy.default)
    assert mail["Subject"] == "Digest, 2024-03-18 to 2024-03-24"
    assert "<strong>fresh</strong>" in mail.get_body(["html"]).get_content()


def test_a_url_is_refused_as_a_setting_and_never_repeated(store, tmp_path):
    config = tmp_path / "influence.toml"
    for value, told in [
        (f'["json://localhost/{SECRET}"]', "must name"),
        ('["UNSET_"]', "not set"),
        ("[]", "nowhere"),
    ]:
        config.write_text(f"notify.to = {value}")
        with pytest.raises(InputError, match=told) as raised:
            api.digest(store=store, config=config, send=True)
        assert SECRET not in str(raised.value)
