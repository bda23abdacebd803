"""One way to drive a page in Chromium. A test that asks for it skips where there is no Chromium."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
_QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")


@contextmanager
def chromium_page(viewport=DESKTOP):
    """Yield a Playwright page, and fail afterwards if it asked for anything beyond this machine."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    outside = []

    def is_outside(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.hostname != "127.0.0.1"

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    with playwright.sync_playwright() as browsers:
        flags = [f"--disable-{each}" for each in _QUIET]
        with browsers.chromium.launch(executable_path=program, args=flags) as browser:
            context = browser.new_context(viewport=viewport)
            context.route(is_outside, refuse)
            yield context.new_page()
    assert outside == []


def scrolls_sideways(page):
    """Return whether the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth > window.innerWidth")
