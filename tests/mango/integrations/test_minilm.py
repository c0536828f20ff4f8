import asyncio

import pytest

from mango.core.embedder import EmbedderUnavailable, embed_cached
from mango.integrations.minilm import MiniLMEmbedder, default_embedder


class Counting:
    name = "counting"

    def __init__(self):
        self.texts = []

    async def embed(self, texts):
        self.texts += texts
        return await default_embedder().embed(texts)


async def test_like_meanings_are_closer_than_unlike():
    texts = ["How many clients do we have?", "Count the customers", "Rainfall by month"]
    clients, customers, rain = await embed_cached(default_embedder(), texts)
    assert clients @ customers > clients @ rain + 0.2


async def test_a_vector_does_not_depend_on_its_batch():
    [alone] = await default_embedder().embed(["short"])
    batch = await default_embedder().embed(["word " * 1000, "short", "", "\ud800"])
    assert batch[1] == pytest.approx(alone, abs=1e-4)


async def test_a_question_is_embedded_once_however_many_ask():
    embedder = Counting()
    await asyncio.gather(*(embed_cached(embedder, ["once"]) for _ in range(3)))
    await embed_cached(embedder, ["once", "new", "new"])
    assert embedder.texts == ["once", "new"]


async def test_a_missing_model_is_a_typed_error_and_is_not_tried_again_at_once(tmp_path, caplog):
    embedder = MiniLMEmbedder(tmp_path)
    for _ in range(3):
        with pytest.raises(EmbedderUnavailable, match="keywords"):
            await embedder.embed(["text"])
    assert caplog.text.count("could not be loaded") == 1
    assert embedder.problem
