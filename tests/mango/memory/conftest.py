import pytest

from mango import MangoAgent
from mango.integrations.chromadb import ChromaAgentMemory
from mango.tools import (
    DeleteLastMemoryEntryTool,
    SaveTextMemoryTool,
    ToolRegistry,
    build_mongo_tools,
)
from tests.support import depot


@pytest.fixture
def memory(tmp_path):
    return ChromaAgentMemory(tmp_path / "memory", embedder=None)


@pytest.fixture
def make_agent(model, runner, database, memory):
    depot.fill(database)

    def make(memory=memory, **options):
        own = [SaveTextMemoryTool(memory), DeleteLastMemoryEntryTool(memory)]
        tools = ToolRegistry([*build_mongo_tools(runner), *own])
        return MangoAgent(model.service(), tools, runner, memory, introspect=True, **options)

    return make


@pytest.fixture
def agent(make_agent):
    return make_agent()
