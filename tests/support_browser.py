"""Headless Chromium, which reaches nothing but the test's own server."""

import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="needs the Python package playwright")
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    api.expect.set_options(timeout=30_000)
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def window(browser, url, **options):
    """Yield a tab of a new profile. A script error, an alert or a request to elsewhere fails the test."""
    context = browser.new_context(**{"locale": "en-US", "viewport": {"width": 1200, "height": 800}} | options)
    faults = []

    def on_message(message):
        # The browser reports each refusal of the server, and some tests ask for one.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    context.on("console", on_message)
    context.on("weberror", lambda failure: faults.append(failure.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    try:
        yield context.new_page()
    finally:
        context.close()
    assert faults == []


def visit(page, address):
    """Go to a view of the page that is open, and wait until it has loaded."""
    page.evaluate(
        """address => new Promise(done => {
            addEventListener("hashchange", () => setTimeout(done), {once: true});
            location.hash === address ? dispatchEvent(new Event("hashchange")) : location.hash = address;
        })""",
        address,
    )
    return settled(page)


def settled(page):
    page.locator("main:has(.region):not(:has(.region[aria-busy=true]))").wait_for()
    return page
