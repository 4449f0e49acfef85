"""Headless browsers, and a served store, for the pages' tests and benchmarks."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from threading import Thread

from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from flows import app
from flows.store.store import Store

VIEWS = ("leaderboard", "people", "connections", "brief", "quality", "topics")
LIVE_VIEWS = ("digest", "status", *VIEWS)
READY = "main[aria-busy=false]"
# Neither browser may look up a name, so that neither calls home.
_NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    """Yields None where none is installed."""
    if (program := _program("chromium", "chromium-browser", "google-chrome")) is None:
        yield None
        return
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=[_NO_NAMES]) as browser,
    ):
        yield browser


def moving(action):
    """A script that does something to the address, and ends when the new view has its charts."""
    return f"""new Promise((resolve) => {{
        const main = document.querySelector("main");
        const look = () => (main.ariaBusy === "false" ? resolve(main.innerText) : setTimeout(look, 10));
        const before = location.hash;
        addEventListener("hashchange", look, {{once: true}});
        {action};
        if (location.hash === before) look();
    }})"""


def show(page, address):
    """Go to a view, wait for its charts, and return its text."""
    return page.evaluate(moving(f"location.hash = {json.dumps(address)}"))


@contextmanager
def changing(page):
    """Waits for the view that a click or a key within the block leads to."""
    page.evaluate("document.querySelector('main').ariaBusy = 'true'")
    yield
    page.wait_for_selector(READY)


@contextmanager
def firefox(profile):
    """Yields a function of a URL and a script, or None. Playwright drives only its own build of Firefox."""
    if (program := _program("firefox-esr", "firefox")) is None:
        yield None
        return
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _FIREFOX_SETTINGS.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    arguments = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))[0]
            Thread(target=process.stderr.read, daemon=True).start()
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield _driver(socket)
        finally:
            process.terminate()


def _driver(socket):
    """Speaks WebDriver BiDi."""
    numbers, opened = count(), []

    def call(method, **params):
        socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
        reply = json.loads(socket.recv(timeout=120))
        assert reply["type"] == "success" and reply["result"].get("type") != "exception", reply
        return reply["result"]

    call("session.new", capabilities={})
    context = call("browsingContext.create", type="tab")["context"]

    def evaluate(url, script):
        if opened[-1:] != [url]:
            call("browsingContext.navigate", context=context, url=url, wait="complete")
            opened.append(url)
        result = call("script.evaluate", expression=script, target={"context": context}, awaitPromise=True)
        return result["result"].get("value")

    return evaluate


@contextmanager
def serving(store, names=()):
    """Yields the address of the app, on loopback."""
    server, listener = app.prepare(Store(store), "127.0.0.1", 0, names)
    thread = Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
