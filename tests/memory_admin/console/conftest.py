import pytest

from agent.sources.manage import add_source
from agent.turns.supervisor import supervisor
from tests.memory_admin.console.shop import ORDERS
from tests.support.cast import browser_client, grant, person


@pytest.fixture
def source(transactional_db, settings, database, database_uri):
    settings.MANGO_RATE_LIMIT = "off"
    database.orders.insert_many([dict(order) for order in ORDERS])
    database.salaries.insert_one({"name": "Noor", "pay": 1})
    yield add_source("shop", database_uri)
    supervisor.drain(30)


@pytest.fixture
def chief(source, steward):
    """The browser of a steward who sees all of the shop."""
    grant(steward, source)
    return browser_client(steward)


@pytest.fixture
def regional_steward(source):
    user = person("regional", "Stewards")
    grant(user, source, "orders", rows={"region": "EU"}, hide=["margin"])
    return user


@pytest.fixture
def regional(regional_steward):
    """The browser of a steward who sees one region's orders, without their margin."""
    return browser_client(regional_steward)
