import json
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from data_contracts.tables.trust import EDGE_TRUST, POST_TRUST, SUSPECTS
from flows import api
from flows.cli import main
from flows.simulation import Community
from flows.stages.trust.evidence import Accounts, Ties, Writings
from flows.stages.trust.lockstep import crew_sizes
from flows.stages.trust.measure import judge
from flows.store.results import Results
from flows.store.store import Store
from tests.attacks import MARK, Planter

PEOPLE = 400


def forum(seed=0, people=PEOPLE, acts=2500, first=0):
    """(influencer, actor) pairs in which the active both give and get most."""
    weights = 1 / np.arange(5, people + 5)
    pairs = first + np.random.default_rng(seed).choice(people, (acts, 2), p=weights / weights.sum())
    return [(a, b) for a, b in pairs.tolist() if a != b]


def among(members, times=1):
    return [(a, b) for a in members for b in members if a != b] * times


def judged(acts, posts=(), followers=None, clear=(), crew=None):
    """`posts` are (author, repeated share). Returns the suspects, the acts that count, and the judgement."""
    users = max(max(map(max, acts)), *(author for author, _ in posts), 0) + 1
    ties = Ties(users, *np.array(acts).T)
    author, repeated = np.array(posts).reshape(-1, 2).T
    counts = np.full(users, np.nan) if followers is None else np.array(followers, float)
    writings = Writings(author.astype(int), repeated, author.astype(int))
    crew = np.ones(users, int) if crew is None else crew
    accounts = Accounts(counts, crew, np.isin(np.arange(users), clear), np.zeros(users, bool))
    found = judge(ties, writings, accounts)
    return set(np.flatnonzero(found.is_suspect).tolist()), ties.received(ties.acts * found.ties.trust), found


def test_an_ordinary_forum_counts_in_full():
    suspects, counted, _ = judged(acts := forum())
    assert suspects == set() and counted.sum() > 0.98 * len(acts)


@pytest.mark.parametrize(("size", "times"), [(2, 20), (3, 3), (5, 5), (12, 1), (40, 1)])
def test_a_ring_is_found_though_it_answers_others_and_one_answers_it(size, times):
    ring = range(PEOPLE, PEOPLE + size)
    disguise = [(person, member) for member in ring for person in range(times * (size - 1))]
    suspects, counted, _ = judged([*forum(), *among(ring, times), *disguise, (PEOPLE, 3)])
    assert suspects == set(ring) and counted[ring].max() < 0.1


def test_a_ring_gains_nothing_by_including_a_real_person():
    ring, honest = range(PEOPLE, PEOPLE + 4), judged(forum())[1]
    suspects, counted, _ = judged([*forum(), *among([*ring, 30], 10)])
    assert suspects == set(ring) and counted[30] == pytest.approx(honest[30], abs=0.1)


@pytest.mark.parametrize(
    "acts",
    [
        [*forum(), *among(range(6), 40)],
        [*forum(), *among([50, 51], 30)],
        [*forum(), *forum(1, 60, 3000, first=PEOPLE), *((PEOPLE + one, 100 + one) for one in range(60))],
        [
            *forum(),
            *among(range(PEOPLE, PEOPLE + 4), 8),
            *((PEOPLE, one) for one in range(4)),
            *((one, PEOPLE + one % 4) for one in range(200)),
        ],
        among(range(6), 30),
        [pair for team in range(6) for pair in among(range(8 * team, 8 * team + 8), 5)],
        [*forum(), *forum(1, 80, 300, first=PEOPLE)],
        [(star, 5 + fan) for star in range(5) for fan in range(star, 4000, 5 + star**3)],
        [*forum(), *((PEOPLE, reader) for reader in range(0, PEOPLE, 2))],
    ],
    ids=[
        "regulars",
        "quarrel",
        "party",
        "colleagues",
        "one team",
        "many teams",
        "second forum",
        "broadcasters",
        "newcomer's hit",
    ],
)
def test_what_real_communities_do_is_not_doubted(acts):
    assert judged(acts)[0] == set()


@pytest.mark.parametrize(("puppets", "times"), [(1, 30), (3, 5), (10, 10), (200, 1)])
def test_puppets_earn_their_owner_nothing_even_if_answered(puppets, times):
    crew = range(PEOPLE + 1, PEOPLE + 1 + puppets)
    acts = [(PEOPLE, puppet) for puppet in crew] * times + [(puppet, PEOPLE) for puppet in crew]
    suspects, counted, _ = judged([*forum(), *acts, (PEOPLE, 7)])
    assert PEOPLE in suspects and suspects <= {PEOPLE, *crew} and counted[PEOPLE] < 1


def test_puppets_neither_lift_nor_frame_someone_with_an_audience():
    honest = judged(forum())[1]
    suspects, counted, _ = judged([*forum(), *[(3, PEOPLE + puppet) for puppet in range(6)] * 8])
    assert suspects == set() and counted[3] == pytest.approx(honest[3], rel=0.1)


def test_many_puppets_are_listed_without_someone_who_has_readers_too():
    suspects, counted, _ = judged([*forum(), *[(30, PEOPLE + puppet) for puppet in range(10)] * 10])
    assert suspects == set(range(PEOPLE, PEOPLE + 10)) and counted[30] < judged(forum())[1][30] + 1


def test_a_crowds_own_posts_count_as_its_acts_do():
    crowd = range(PEOPLE + 1, PEOPLE + 31)
    found = judged([*forum(), *((PEOPLE, one) for one in crowd)], [(one, 0) for one in (5, *crowd)])[2]
    assert found.posts.trust[0] == 1 and found.posts.trust[1:].sum() < 1


def test_a_signature_counts_once():
    acts = [*forum(), *[(PEOPLE, 0)] * 187, *((PEOPLE, other) for other in range(1, 8))]
    assert judged(acts, [(0, 0)] * 200)[1][PEOPLE] == pytest.approx(8)


def test_an_audience_without_followers_is_doubted_and_a_few_such_readers_are_not():
    acts = [(star, 10 + 100 * star + fan) for star in range(10) for fan in range(100)]
    followers = [2 if user % 10 == 0 or 10 <= user < 70 else 300 for user in range(1010)]
    suspects, counted, _ = judged(acts, followers=followers)
    assert suspects == {0} and counted[1] == pytest.approx(90 + 10 * 3 / 25)
    assert judged(acts, followers=[0] * 1010)[0] == set()


def test_accounts_that_serve_the_same_clients_count_as_one():
    """Among broadcasters nobody has standing, and no account of the crew responds twice to one client."""
    readers = [
        (star, 100 + fan, star * 100 + fan % 50) for star in range(20) for fan in range(star, 3000, 7 + star)
    ]
    bought = [(client, 4000 + member, client * 100) for client in range(20, 26) for member in range(50)]
    _, actor, post = np.array(acts := readers + bought).T
    crew = crew_sizes(4050, actor, pl.Series(post).hash().to_numpy())
    suspects, counted, _ = judged([act[:2] for act in acts], crew=crew)
    assert (crew[4000:] == 50).all() and suspects == set(range(20, 26))
    assert counted[:20].sum() > 0.98 * len(readers)


def test_a_template_is_doubted_unless_it_is_read_or_everyone_writes_so():
    posts = [(author, 0.1) for author in range(50)] * 5 + [(0, 0.9), (PEOPLE, 0.9)] * 30
    assert judged(forum(), posts)[0] == {PEOPLE}
    assert judged(forum(), posts, clear=[PEOPLE])[2].posts.trust[-1] == 1
    assert judged(forum(), [(author, 0.9) for author, _ in posts])[0] == set()


def test_a_flood_counts_as_a_few_posts_however_large():
    for size in (30, 3000):
        posts = [(author, 0) for author in range(50)] * 10 + [(PEOPLE, 0)] * size
        trust = judged(forum(), posts)[2].posts.trust
        assert trust[500:].sum() == pytest.approx(3, abs=0.1) and trust[:500].min() == 1


@pytest.fixture(scope="module")
def attacked():
    community = Community(users=400, posts=3000, intervals=6, seed=3)
    posts = pl.concat(community.days())
    planter = Planter(posts, subject := next(iter(community.truth.influencers)))
    planter.mentions("nobody", 30)
    planter.ring("ring", 5, 20)
    planter.puppets("owner", 10, 6)
    planter.templates("bot", 3, 20)
    return planter.posts(), subject, community.truth


@pytest.fixture(scope="module")
def answers(attacked, tmp_path_factory):
    return api.run(attacked[0], store=tmp_path_factory.mktemp("attacked"), interval="day")


def trust_of(posts, store, settings=None, **asked):
    """The results of the stages up to this one."""
    options = {"store": store, "interval": "day", "settings": settings or {}}
    api._carry_out((posts,), options, **{"command": "run", "stage": "adjacency"} | asked)
    return Results(Store(store).outputs, Store(store).pending())


def test_suspects_come_in_groups_with_their_evidence(answers, attacked):
    rows = json.loads(
        CliRunner().invoke(main, ["suspects", "--store", str(answers.store.path), "--format", "json"]).stdout
    )
    assert list(rows[0])[:4] == ["user", "name", "reason", "group"]
    groups = pl.DataFrame(rows).group_by("group").agg("user", pl.first("reason"))
    assert {min(users): (len(users), reason) for _, users, reason in groups.iter_rows()} == {
        "zqowner": (
            11,
            "60 of the 60 responses to them come from 10 accounts that nobody else in the community answers.",
        ),
        "zqring_0": (
            5,
            "One of 5 accounts that responded to one another 100 times, while nobody else "
            "responded to any of them.",
        ),
        "zqnobody": (2, "30 of the 30 responses to them come from 1 account with hardly any other interest."),
        "zqbot_0": (3, "19 of their 20 posts repeat earlier text or a template."),
        min(attacked[2].ring): (
            4,
            groups.filter(pl.col("user").list.contains(attacked[2].ring[0]))["reason"][0],
        ),
    }


@pytest.mark.parametrize("question", ["top", "forecast", "topic", "predict"])
def test_attackers_are_on_no_list_unless_brought_back(answers, attacked, question):
    ask = {
        "top": answers.top,
        "forecast": partial(answers.top, forecast=True),
        "topic": partial(answers.top, answers.explain("zqowner").scores["topic"].drop_nulls()[0]),
        "predict": partial(answers.predict, attacked[1]),
    }[question]
    assert not ask(k=30)["user"].str.starts_with(MARK).any()
    assert "zqowner" in ask(k=30, with_suspects=True)["user"]


def test_explain_says_what_was_discounted(answers):
    rows = answers.explain("zqowner").discounts
    assert rows.select("what", "discounted", "count_as").rows() == [("responses", 60, 0.1), ("posts", 6, 0)]
    assert "10 accounts that nobody else" in rows["why"][0]
    assert answers.explain("zqowner_0").discounts["why"][0].startswith("Lists leave this account out.")


def test_a_setting_clears_a_person_and_another_switches_trust_off(attacked, tmp_path):
    results = trust_of(attacked[0], tmp_path, {"trust": {"clear": ["@ZQowner"]}})
    assert not results.read(SUSPECTS)["user"].str.contains("owner").any()
    assert results.scan(EDGE_TRUST).filter(influencer="zqowner").collect().is_empty()
    results = trust_of(attacked[0], tmp_path, {"trust": {"enabled": False}})
    assert results.read(SUSPECTS).is_empty() and results.scan(POST_TRUST).collect().is_empty()


def test_a_chain_sees_across_nights_and_nothing_later(attacked, tmp_path):
    def chain(last):
        until = date(2024, 1, last)
        posts = attacked[0].filter(pl.col("created_at").dt.date() <= until)
        return trust_of(posts, tmp_path / str(last), command="backfill", since=date(2024, 1, 1), until=until)

    short, whole = chain(3), chain(6)
    for start in short.intervals:
        for table in (SUSPECTS, POST_TRUST, EDGE_TRUST):
            assert short.read(table, start).equals(whole.read(table, start))
    assert "zqowner_0" not in whole.read(SUSPECTS, whole.intervals[0])["user"]
    assert whole.read(SUSPECTS)["user"].str.starts_with(MARK).sum() == 21


def test_a_long_range_is_judged_in_spans_and_lists_the_suspects_of_each(
    attacked, answers, tmp_path, monkeypatch
):
    posts, prefixes = attacked[0], ("", "later_")
    ids = [name for name in ("post_id", "author", "reply_to", "repost_of", "quote_of") if name in posts]
    again = posts.with_columns(pl.col(ids).str.replace("^", "later_"), pl.col("created_at") + timedelta(6))
    monkeypatch.setattr("flows.stages.trust.stage.SPAN_POSTS", 1.1 * posts.height)
    results = trust_of(pl.concat([posts, again]), tmp_path)
    groups = dict(results.read(SUSPECTS).select("user", "group").iter_rows())
    rings = [{groups[f"{prefix}zqring_{member}"] for member in range(5)} for prefix in prefixes]
    assert list(map(len, rings)) == [1, 1] and rings[0] != rings[1]
    first = answers.results.intervals
    assert results.scan(EDGE_TRUST, first).collect().equals(answers.results.scan(EDGE_TRUST).collect())


def test_a_suspect_who_falls_silent_stays_listed(attacked, tmp_path, monkeypatch):
    monkeypatch.setattr("flows.stages.trust.stage.LEAST_CONTEXT", 1)
    monkeypatch.setattr("flows.stages.trust.stage.CONTEXT_POSTS", 0)
    is_late = pl.col("created_at").dt.day() > 2
    posts = attacked[0].filter(~(is_late & pl.col("author").str.starts_with(MARK)))
    results = trust_of(posts, tmp_path, command="backfill", since=date(2024, 1, 1), until=date(2024, 1, 6))
    assert "zqring_0" in results.read(SUSPECTS)["user"]


def test_posts_that_nobody_counted_wrote_leave_nothing_to_judge(attacked, tmp_path):
    posts = attacked[0].filter(author="zqnobody_fan")
    assert trust_of(posts, tmp_path, {"exclude": ["zqnobody_fan"]}).read(SUSPECTS).is_empty()
