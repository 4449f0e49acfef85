import socket

import pytest

from flows.sources.crawlers import clock as crawlers_clock
from tests.flows.sources.crawlers.harness import STANDINS, VARIABLES, Site
from tests.flows.sources.crawlers.standins.server import SECRET
from tests.flows.sources.crawlers.standins.world import Clock, town


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """A mistake in a test must not reach a real service, with or without a proxy."""
    connect = socket.create_connection

    def checked(address, *arguments, **options):
        assert address[0] == "127.0.0.1"
        return connect(address, *arguments, **options)

    monkeypatch.setattr(socket, "create_connection", checked)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(crawlers_clock, "time", clock := Clock())
    return clock


@pytest.fixture
def open_site(monkeypatch, tmp_path, clock):
    for variable in VARIABLES.values():
        monkeypatch.setenv(variable, SECRET)
    monkeypatch.setenv("BLUESKY_IDENTIFIER", "me.example")
    sites = []

    def open_site(name, posts=None, **targets):
        site = Site(
            name, STANDINS[name](town() if posts is None else posts, clock), tmp_path / str(len(sites))
        )
        site.targets = targets or site.targets
        sites.append(site)
        return site

    yield open_site
    for site in sites:
        site.service.close()


@pytest.fixture(params=STANDINS)
def site(request, open_site):
    """Each service in turn, with a small town's posts."""
    return open_site(request.param)
