"""Playwright's async API on the Chromium from PATH.

Its sync API keeps an event loop running in the test's thread, which breaks every async test and
ORM call that comes after it.
"""

import os
import shutil

import pytest
import pytest_asyncio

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


def pytest_collection_modifyitems(items):
    """One Chromium serves the whole run, so its tests must run in the loop that started it."""
    for item in items:
        if "browser" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.asyncio(loop_scope="session"), append=False)


@pytest.fixture(scope="session")
def chromium(pytestconfig):
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        give_up = pytest.fail if pytestconfig.getoption("require_browser") else pytest.skip
        give_up("Chromium is not on PATH. Install it to run the browser tests.")
    return program


@pytest_asyncio.fixture(scope="session", loop_scope="session")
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


@pytest_asyncio.fixture(loop_scope="session")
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
    for context in browser.contexts:
        await context.close()
    assert faults == []


@pytest_asyncio.fixture(loop_scope="session")
async def page(new_page):
    return await new_page()
