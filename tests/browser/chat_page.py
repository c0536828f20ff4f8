"""The chat page, as a person at a browser works it."""

import re

from playwright.async_api import expect

from tests.support.scripted_model import run_mql


class ChatPage:
    def __init__(self, page, model):
        self.page = page
        self.model = model
        self.turns = page.get_by_role("article")
        self.last = self.turns.last
        self.box = page.get_by_label("Your question")
        self.dialog = page.get_by_role("dialog")

    def button(self, name):
        return self.last.get_by_role("button", name=name, exact=True)

    async def send(self, question):
        """Returns once the question is on the page."""
        before = await self.turns.count()
        await self.box.fill(question)
        await self.box.press("Enter")
        await expect(self.turns).to_have_count(before + 1)

    async def ends(self, status="answered", turns=None):
        if turns is not None:
            await expect(self.turns).to_have_count(turns)
        await expect(self.last).to_have_attribute("data-status", status)

    async def ask(self, question, query=None, answer="Here it is."):
        self.model.play(*([run_mql(**query)] if query else []), answer)
        await self.send(question)
        await self.ends()

    async def reload(self):
        await expect(self.page).to_have_url(re.compile("/c/"))
        await self.page.reload()

    async def table(self):
        """The header and the rows of the last turn's result."""
        grid = self.last.locator(".result table").first
        return await grid.evaluate(
            "grid => [...grid.rows].map(row => [...row.cells].map(cell => cell.innerText.trim()))"
        )

    async def chart(self):
        """What Chart.js has drawn in the last turn: its type, and the values of each series."""
        canvas = await self.last.locator("canvas").element_handle()
        await self.page.wait_for_function("c => window.Chart?.getChart(c)", arg=canvas)
        return await canvas.evaluate(
            """canvas => {
                const {config, data} = Chart.getChart(canvas);
                const series = data.datasets.map(set => [set.label, set.data.map(
                    point => point && typeof point === "object" ? point.y : point)]);
                return [config.type, Object.fromEntries(series)];
            }"""
        )

    async def download(self, control):
        async with self.page.expect_download() as started:
            await control.click()
        return (await (await started.value).path()).read_bytes()
