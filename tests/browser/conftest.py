"""One dashboard and one Chromium for all browser tests, and a fresh session for each."""

import os
from urllib.parse import urlsplit

import pytest

from tests.browser import driving


@pytest.fixture(scope="session")
def browser():
    if driving.find_chromium() is None:
        complaint = "Browser tests need Chromium or Chrome on the PATH."
        pytest.fail(complaint) if os.environ.get("CI") else pytest.skip(complaint)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = driving.launch(playwright)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with driving.serving(tmp_path_factory.mktemp("server") / "log.txt") as address:
        yield address


@pytest.fixture
def outside():
    """The addresses beyond this machine that the page asked for. None of them is sent."""
    return []


@pytest.fixture
def blank_page(browser, outside):
    """An empty tab. The test fails on an error in a script, or if ``outside`` is not empty."""
    context = driving.new_profile(browser)

    def note(request):
        if request.url.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            outside.append(request.url)

    context.on("requestfailed", note)  # the browser can look up no name
    tab, errors = context.new_page(), []
    driving.runs_of(tab)
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    faults = tab.get_by_test_id("stException").or_(tab.get_by_text("a fault of its own"))
    errors += faults.all_inner_texts()
    context.close()
    assert not errors
    assert not outside


@pytest.fixture
def open_app(blank_page, server, tmp_path):
    """Opens a new session at a path of the dashboard."""

    def open_at(path):
        blank_page.goto(server + path)
        opened = driving.App(blank_page, tmp_path)
        opened.settle()
        return opened

    return open_at


@pytest.fixture
def app(open_app):
    """A new session, open at Watch with the sample fitted."""
    return open_app("/")
