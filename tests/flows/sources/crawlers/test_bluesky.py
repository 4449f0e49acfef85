import pytest

from data_contracts.settings import CrawlSettings, crawl
from flows.sources.crawlers import crawling
from tests.flows.sources.crawlers.harness import RUN, holds
from tests.flows.sources.crawlers.standins.server import SECRET
from tests.flows.sources.crawlers.standins.world import Post, at, day


def saw_password(service):
    return any(SECRET.encode() in request.body for request in service.requests)


@pytest.mark.parametrize("targets", [{"accounts": ["host.example"]}, {"queries": ["town"]}])
def test_nothing_is_stored_of_someone_who_hides_from_the_logged_out(targets, open_site):
    hidden, own = Post("shy", at(9), state="hidden"), Post("host", at(4))
    reply = Post("shy", at(3), own, state="hidden")
    theirs = [hidden, reply, Post("shy", at(3), reposted=own), Post("shy", at(3), quoted=own)]
    others = [Post("host", at(2), hidden, text="#a"), Post("host", at(2), quoted=hidden, text="#a")]
    others += [Post("host", at(2), text="hello yhs"), Post("fan1", at(2), reply)]
    site = open_site("bluesky", [own, *theirs, *others, Post("host", at(1), reposted=hidden)], **targets)
    assert site.fetch() == [] and site.posts().height == 5
    assert not holds(site.folder, "shy")


def test_a_post_cannot_vouch_for_someone_who_hides(open_site):
    hidden = Post("shy", at(9), state="hidden")
    site = open_site("bluesky", [hidden, Post("host", at(2), hidden, text="#a")])
    view = site.service.view
    claim = {"extra": {"did": "did:plc:shy", "handle": "shy.example"}}
    site.service.view = lambda post: view(post) | {"record": view(post)["record"] | claim}
    assert site.fetch() == [] and site.posts().height == 1 and not holds(site.folder, "shy")


@pytest.mark.parametrize("is_pds", [True, False])
def test_accounts_alone_log_in_only_where_the_server_asks(is_pds, open_site):
    site = open_site("bluesky", [Post("host", at(2))], accounts=["host.example"])
    site.service.is_pds = is_pds
    assert site.fetch() == [] and site.is_whole()
    assert saw_password(site.service) == is_pds


@pytest.mark.parametrize(
    ("identifier", "home", "describes_others", "complaint"),
    [
        ("me.example", "https://own.example", False, "Could not find repo"),
        ("me.example", "https://own.example", True, "its server is https://own.example"),
        ("me.example", "https://host.bsky.network.own.example", True, "Set url"),
        ("me@mail.example", None, True, "Put its handle"),
        ("me.example", "https://morel.us-east.host.bsky.network", True, None),
        ("@me.bsky.social", None, True, None),
    ],
)
def test_the_usual_server_gets_the_password_only_of_its_own_accounts(
    identifier, home, describes_others, complaint, open_site, monkeypatch, tmp_path
):
    service = open_site("bluesky").service
    service.home, service.describes_others = home, describes_others
    monkeypatch.setattr(crawl, "_BLUESKY_ACCOUNT_URL", service.url)
    monkeypatch.setenv("BLUESKY_IDENTIFIER", identifier)
    spec = CrawlSettings(service="bluesky", queries=["town"])
    assert spec.server == service.url
    faults = crawling.crawl(spec, tmp_path, day(1), day(1), refetch_from=day(0), run=RUN).refusals
    assert [complaint in str(fault) for fault in faults] == [True] * bool(complaint)
    assert saw_password(service) == (not complaint)


def test_a_named_server_that_lacks_the_account_gets_no_password(open_site):
    site = open_site("bluesky", accounts=["user1.example"])
    site.service.home = "https://own.example"
    assert "was not sent" in str(site.attempt().faults[0]) and not saw_password(site.service)


def test_a_refused_login_is_tried_once_for_all_targets(open_site, monkeypatch):
    monkeypatch.setenv("BLUESKY_PASSWORD", "wrong words")
    site = open_site("bluesky", queries=["a", "b"], accounts=["user1.example"])
    faults = site.attempt().faults
    assert (len(faults), site.service.logins) == (3, 1) and "wrong" not in str(faults)


def test_an_expired_token_is_refreshed_without_a_new_login(open_site):
    site = open_site("bluesky")
    site.service.faults = {4: site.service.expire_token}
    assert site.fetch() == [] and site.is_whole()
    assert (site.service.sessions, site.service.logins) == (1, 1)


def test_a_capped_search_is_narrowed_until_it_is_whole(open_site):
    site = open_site("bluesky")
    site.service.search_cap = 9
    assert site.fetch() == [] and site.is_whole()


def test_an_empty_page_with_a_cursor_is_not_the_end(open_site):
    site = open_site("bluesky")
    site.service.faults = {3: (200, {"posts": [], "cursor": "0"})}
    assert site.fetch() == [] and site.is_whole()


def test_an_expired_cursor_restarts_the_walk(open_site):
    site = open_site("bluesky")
    site.service.faults = {**dict.fromkeys([4, 5, 6], (500, {})), 9: (400, {})}
    assert site.attempt().faults
    assert site.fetch() == [] and site.is_whole()
    assert ["cursor" in request.query for request in site.service.requests[8:10]] == [True, False]
