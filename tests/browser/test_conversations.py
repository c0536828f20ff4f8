"""Around an answer: why to trust it, what to do with it, and finding it again."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.browser.shop import BY_REGION, count


@pytest.mark.slow
async def test_an_answer_shows_how_it_came_about_and_which_figures_are_the_models_own(chat):
    query = {**BY_REGION, "question": "How many orders has each region?"}
    await chat.ask("by region", query, "The North has 60, which is 3.7 times the rest, or 13.75%.")
    await expect(chat.last).to_contain_text("Answered by the model")
    await expect(chat.last.locator("mark")).to_have_text(["3.7", "13.75%"])
    await chat.last.get_by_text("How this was answered").click()
    how = chat.last.locator(".explanation")
    await expect(how).to_contain_text("How many orders has each region?")
    await expect(how.locator(".steps")).to_contain_text("region")
    assert json.loads(await how.locator("pre").inner_text()) == BY_REGION


@pytest.mark.slow
async def test_an_analyst_edits_a_query_and_runs_it_without_the_model(chat, model):
    await chat.ask("In the West?", count(region="West"))
    await chat.last.get_by_text("How this was answered").click()
    await chat.button("Edit and run").click()
    field, run = chat.dialog.get_by_label("Query"), chat.dialog.get_by_role("button", name="Run")
    writing = {"operation": "aggregate", "collection": "orders", "pipeline": [{"$out": "copy"}]}
    for text, problem in (("{", "not valid JSON"), (json.dumps(writing), "$out")):
        await field.fill(text)
        await run.click()
        await expect(chat.dialog.get_by_role("alert")).to_contain_text(problem)

    await field.fill(json.dumps({**count(_id=2**53 + 1), "collection": "oddities"}))
    await run.click()
    await chat.ends(turns=2)
    await expect(chat.last.locator(".figures dd")).to_have_text("1")
    await expect(chat.last.locator("pre")).to_contain_text("9007199254740993")
    assert len(model.requests) == 2


@pytest.mark.slow
async def test_refresh_runs_the_same_query_on_todays_data(chat, site, model):
    site.database.visits.insert_one({})
    await chat.ask("Visits?", {"operation": "count", "collection": "visits"})
    site.database.visits.insert_one({})
    await chat.button("Refresh with today's data").click()
    await chat.ends(turns=2)
    await expect(chat.page.locator(".figures dd")).to_have_text(["1", "2"])
    assert len(model.requests) == 2


@pytest.mark.slow
async def test_a_question_back_has_choices_and_a_question_can_be_edited(chat, model):
    await chat.ask("Best region?", answer="Best by what?\n\n- By **revenue**\n- By orders")
    model.play("Noted.")
    await chat.button("By revenue").click()
    await chat.ends(turns=2)
    assert model.requests[-1].question == "By revenue"

    model.play("Noted again.")
    await chat.button("Edit and resend").click()
    await chat.dialog.get_by_label("Question").fill("By margin")
    await chat.dialog.get_by_role("button", name="Send").click()
    await chat.ends(turns=3)
    assert model.requests[-1].question == "By margin"


@pytest.mark.slow
async def test_feedback_takes_one_click_and_is_kept(chat):
    await chat.ask("How many?", count())
    await chat.button("Wrong answer").click()
    await chat.button("Say what was wrong").click()
    await chat.dialog.get_by_role("textbox").fill("Returns are counted.")
    await chat.dialog.get_by_role("button", name="Send").click()
    await expect(chat.dialog).to_be_hidden()
    await chat.reload()
    await expect(chat.button("Wrong answer")).to_have_attribute("aria-pressed", "true")
    await chat.button("Waiting for a steward").click()
    await expect(chat.dialog.get_by_role("textbox")).to_have_value("Returns are counted.")


@pytest.mark.slow
async def test_conversations_are_searched_renamed_and_deleted(chat):
    page = chat.page
    sidebar = page.get_by_role("navigation", name="Conversations")
    await chat.ask("About aardvarks")
    address = page.url
    await page.get_by_role("link", name="New conversation").click()
    await chat.ask("About zebras")
    await page.get_by_label("Search conversations").fill("aardv")
    await expect(sidebar.get_by_role("listitem")).to_have_text(["About aardvarks"])
    await sidebar.get_by_role("link", name="About aardvarks").click()
    await expect(chat.turns).to_have_text([re.compile("About aardvarks")])

    await sidebar.get_by_role("button", name="Rename").click()
    await chat.dialog.get_by_label("Title").fill("Anteaters")
    await page.keyboard.press("Enter")
    await expect(page).to_have_title("Anteaters · Mango")
    await sidebar.get_by_role("button", name="Delete “Anteaters”").click()
    await chat.dialog.get_by_role("button", name="Delete").click()
    await expect(page.get_by_role("heading", name="What would you like to know?")).to_be_visible()
    await page.goto(address)
    await expect(page.get_by_text("That conversation is no longer there.")).to_be_visible()


@pytest.mark.slow
async def test_a_restricted_person_is_offered_only_what_they_may_see_and_do(open_chat):
    chat = await open_chat("asker")
    await chat.page.get_by_role("button", name="What can I ask?").click()
    await expect(chat.dialog.locator("summary strong")).to_have_text(["Orders"])
    await expect(chat.dialog).to_contain_text("Placed at date")
    await expect(chat.dialog).not_to_contain_text("Buyer")
    await chat.page.keyboard.press("Escape")

    await chat.ask("How many?", count())
    await expect(chat.last.locator(".figures dd")).to_have_text("60")
    await chat.last.get_by_text("How this was answered").click()
    await expect(chat.button("Copy the query")).to_be_visible()
    await expect(chat.button("Edit and run")).to_have_count(0)


@pytest.mark.slow
async def test_a_person_with_no_grant_is_told_whom_to_ask(open_chat):
    chat = await open_chat("newcomer")
    await expect(chat.page.get_by_text("Ask an administrator for access")).to_be_visible()
    await expect(chat.box).to_be_hidden()
