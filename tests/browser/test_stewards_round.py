"""A steward corrects a query and a note, and the next answer and the analytics follow."""

import json

import pytest
from playwright.async_api import expect

from tests.browser.shop import count

QUESTION = "How many orders came from the uplands?"
WRONG, RIGHT = count(region="West"), count(region="North")
OLD_NOTE, NEW_NOTE = "The uplands are the West region.", "The uplands are the North region."


async def open_page(steward, name):
    await steward.locator("#nav-sidebar").get_by_role("link", name=name).click()


async def figures(steward):
    """The server is shared with other tests, so only a change in these means anything."""
    await open_page(steward, "Analytics")
    await expect(steward.locator("#questions")).to_be_visible()
    shown = await steward.locator(".figure a").all_inner_texts()
    pairs = (text.split() for text in shown)
    return {pair[1]: int(pair[0]) for pair in pairs if len(pair) == 2 and pair[0].isdigit()}


async def write_note(steward, text):
    await steward.locator("textarea[name=text]").fill(text)
    await steward.get_by_role("button", name="Save").click()
    await expect(steward.get_by_role("button", name="Undo").first).to_be_visible()


@pytest.mark.slow
async def test_a_stewards_round_changes_the_next_prompt_and_the_analytics(chat, site, model, page):
    steward = page
    await steward.set_viewport_size({"width": 1440, "height": 900})
    await site.sign_in(steward, "steward")
    await steward.goto(f"{site.server.url}/admin/memory_admin/note/add/")
    await write_note(steward, OLD_NOTE)
    before = await figures(steward)

    await chat.ask(QUESTION, WRONG, "20 orders.")
    assert OLD_NOTE in model.requests[0].system
    await chat.button("Ask a steward to check").click()
    await chat.dialog.get_by_role("button", name="Send").click()
    await expect(chat.dialog).to_be_hidden()

    await open_page(steward, "Review queue")
    await steward.get_by_role("link", name=QUESTION).click()
    await expect(steward.get_by_label("Question", exact=True)).to_have_value(QUESTION)
    await expect(steward.locator("#trial td")).to_have_text("20")
    await steward.keyboard.press("e")
    await steward.keyboard.press("ControlOrMeta+a")
    await steward.keyboard.insert_text(json.dumps(RIGHT))
    await steward.keyboard.press("Escape")
    await expect(steward.locator("#trial td")).to_have_text("60")
    await steward.keyboard.press("p")
    await expect(steward.get_by_text("Promoted").first).to_be_visible()

    await open_page(steward, "Notes")
    await steward.get_by_role("link", name=OLD_NOTE).click()
    await write_note(steward, NEW_NOTE)

    await chat.page.get_by_role("link", name="New conversation").click()
    await expect(chat.turns).to_have_count(0)
    await chat.ask("Why do so many orders come from the uplands?", answer="I cannot tell.")
    prompt = model.requests[-1].system
    assert QUESTION in prompt and '"region":"North"' in prompt and NEW_NOTE in prompt
    assert '"region":"West"' not in prompt.partition(QUESTION)[2].partition("\n\n")[0]
    assert OLD_NOTE not in prompt

    await chat.page.get_by_role("link", name="New conversation").click()
    await expect(chat.turns).to_have_count(0)
    await chat.send(QUESTION)
    await chat.ends()
    await expect(chat.last.locator(".figures dd")).to_have_text("60")

    after = await figures(steward)
    change = {name: after[name] - before[name] for name in ("model", "verified", "corrected")}
    assert change == {"model": 2, "verified": 1, "corrected": 1}
    await steward.locator("#accuracy").get_by_role("link", name="corrected").click()
    await expect(steward.get_by_role("link", name=QUESTION)).to_be_visible()
