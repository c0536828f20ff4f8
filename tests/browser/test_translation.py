"""Every word of the page's own goes through gettext."""

import pytest
from playwright.async_api import expect

from tests.browser.shop import BY_REGION

SHOUT = """
django.gettext = text => `«${text}»`;
django.ngettext = (one, many, count) => `«${count === 1 ? one : many}»`;
"""
OWN_WORDS = """turn => [
    ...turn.querySelectorAll(".byline > *, .part-actions button, summary, .segments *, .pager"),
    ...turn.querySelectorAll(".explanation :is(h3, button)"),
].map(part => part.ariaLabel ?? part.textContent)"""


@pytest.mark.slow
async def test_an_answers_controls_are_written_from_the_catalogue(open_chat):
    async def catalogue(route):
        response = await route.fetch()
        await route.fulfill(response=response, body=await response.text() + SHOUT)

    chat = await open_chat(prepare=lambda page: page.route("**/translations.js", catalogue))
    await chat.ask("By region?", BY_REGION)
    await expect(chat.button("«Copy the answer»")).to_be_visible()
    words = await chat.last.evaluate(OWN_WORDS)
    assert [text for text in words if not text.startswith("«")] == ["CSV", "JSON"]
