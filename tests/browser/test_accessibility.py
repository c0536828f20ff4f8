import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.browser.shop import BY_REGION, find
from tests.support.scripted_model import fail


async def serious_violations(page):
    # Preloading would fetch the stylesheets again, which only slows the run.
    results = await Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    return [
        (violation["id"], [node["html"] for node in violation["nodes"]])
        for violation in results.response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
@pytest.mark.slow
async def test_the_chat_has_no_serious_violation(open_chat, model, scheme, width):
    chat = await open_chat(color_scheme=scheme, viewport={"width": width, "height": 2400})
    page = chat.page
    await expect(page.get_by_role("heading", name="What would you like to know?")).to_be_visible()
    assert await serious_violations(page) == []

    await chat.ask("List some", find("orders", limit=2))
    await chat.ask("By region?", BY_REGION, "The North has **60**, or 13.75%.")
    await chat.last.get_by_text("How this was answered").click()
    model.play(fail(401))
    await chat.send("And now?")
    await chat.ends("failed")
    await chat.turns.first.scroll_into_view_if_needed()
    assert await serious_violations(page) == []
    assert await page.locator(".scroller").evaluate("s => s.scrollWidth <= s.clientWidth")

    await page.get_by_role("button", name="What can I ask?").click()
    await chat.dialog.get_by_text("Orders", exact=True).click()
    assert await serious_violations(page) == []


@pytest.mark.slow
async def test_the_sign_in_and_token_pages_have_no_serious_violation(site, page):
    await page.goto(site.server.url)
    await expect(page.get_by_label("Password")).to_be_visible()
    assert await serious_violations(page) == []
    await site.sign_in(page, "analyst")
    await page.goto(f"{site.server.url}/accounts/tokens/")
    await expect(page.get_by_label("What it is for")).to_be_visible()
    assert await serious_violations(page) == []


@pytest.mark.slow
async def test_on_a_phone_the_conversations_are_in_a_drawer(open_chat):
    chat = await open_chat(viewport={"width": 390, "height": 800})
    new = chat.page.get_by_role("link", name="New conversation")
    toggle = chat.page.get_by_role("button", name="Conversations")
    await expect(new).to_be_hidden()
    await toggle.press("Enter")
    await expect(new).to_be_focused()
    await new.press("Escape")
    await expect(toggle).to_be_focused()
    await expect(new).to_be_hidden()
