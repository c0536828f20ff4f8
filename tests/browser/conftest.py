"""One real server for all the browser tests of a process, since starting one takes seconds."""

import uuid
from dataclasses import dataclass, field

import pytest

from tests.browser import shop
from tests.browser.chat_page import ChatPage
from tests.support.installation import Installation, Server
from tests.support.scripted_model import ScriptedModel


@dataclass
class Site:
    installation: Installation
    server: Server
    model: ScriptedModel
    database: object
    cookies: dict = field(default_factory=dict)

    async def sign_in(self, page, name):
        if name not in self.cookies:
            link = self.installation.run("login-link", name).stdout.split()[-1]
            await page.request.get(link)
            self.cookies[name] = await page.context.cookies()
        await page.context.add_cookies(self.cookies[name])


@pytest.fixture(scope="session")
def site(chromium, install, mongod_uri, mongo_client):
    database = mongo_client[f"shop_{uuid.uuid4().hex[:8]}"]
    shop.fill(database)
    with ScriptedModel() as model:
        installation = install(
            MONGODB_URI=f"{mongod_uri}/{database.name}", MANGO_RATE_LIMIT="off", **model.environ
        )
        try:
            server = installation.serve()
            access = installation.home / "access.yaml"
            access.write_text(shop.ACCESS % {"source": database.name})
            installation.run("access", "apply", access)
            yield Site(installation, server, model, database)
        finally:
            installation.close()
    mongo_client.drop_database(database)


@pytest.fixture
def model(site):
    site.model.reset()
    return site.model


@pytest.fixture
def open_chat(site, model, new_page):
    """`prepare(page)` is awaited before the page loads."""

    async def open_chat(name="analyst", *, url=None, prepare=None, **options):
        page = await new_page(**{"locale": "en-US", **options})
        await site.sign_in(page, name)
        if prepare:
            await prepare(page)
        await page.goto(url or site.server.url)
        return ChatPage(page, model)

    return open_chat


@pytest.fixture
async def chat(open_chat):
    return await open_chat()
