import pytest

from mango import MangoAgent
from mango.tools import ToolRegistry, build_mongo_tools


@pytest.fixture
def orders(database):
    database.orders.insert_many(
        [
            {"_id": 1, "status": "paid", "region": "EU", "total": 120, "buyer": "Quill Ltd"},
            {"_id": 2, "status": "paid", "region": "US", "total": 80, "buyer": "Marrow Inc"},
            {"_id": 3, "status": "open", "region": "EU", "total": 45, "buyer": "Tern SpA"},
        ]
    )


@pytest.fixture
def make_agent(model, runner, orders):
    def make(*more_tools, **options):
        registry = ToolRegistry([*build_mongo_tools(runner), *more_tools])
        return MangoAgent(model.service(), registry, runner, **{"introspect": True, **options})

    return make


@pytest.fixture
def agent(make_agent):
    return make_agent()
