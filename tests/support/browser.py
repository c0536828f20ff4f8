"""Playwright's async API on the Chromium from PATH.

Its sync API keeps an event loop running in the test's thread, which breaks every async test and
ORM call that comes after it.
"""

import os
import shutil

import pytest

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MILLISECONDS_TO_WAIT = 30_000


def pytest_addoption(parser):
    parser.addoption(
        "--require-browser",
        action="store_true",
        help="fail the browser tests, instead of skipping them, when Chromium is missing",
    )


@pytest.fixture(scope="session")
def chromium(pytestconfig):
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        give_up = pytest.fail if pytestconfig.getoption("require_browser") else pytest.skip
        give_up("Chromium is not on PATH. Install it to run the browser tests.")
    return program


@pytest.fixture
async def browser(chromium):
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=MILLISECONDS_TO_WAIT)
    async with async_playwright() as playwright:
        # As root, Chromium starts only without its sandbox.
        browser = await playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        yield browser
        await browser.close()


@pytest.fixture
async def new_page(browser):
    """Opens a page with cookies of its own. A script error or a CSP violation fails the test."""
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    async def new_page(**context_options):
        page = await browser.new_page(**context_options)
        page.set_default_timeout(MILLISECONDS_TO_WAIT)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", note_violation)
        return page

    yield new_page
    assert faults == []


@pytest.fixture
async def page(new_page):
    return await new_page()
