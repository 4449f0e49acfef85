"""Headless Chromium, for the report's tests and its benchmark."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

VIEWS = ("leaderboard", "people", "connections", "quality", "topics")


@contextmanager
def chromium():
    """Yields None where none is installed."""
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        yield None
        return
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


def show(page, address):
    """Go to a view, and wait for its charts."""
    page.evaluate(
        """address => new Promise(resolve => {
            addEventListener("hashchange", () => resolve(), {once: true});
            location.hash = address;
        })""",
        address,
    )
    page.wait_for_selector("main[aria-busy=false]")
