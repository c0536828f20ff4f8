import re

import pytest

from mango import Grant, Policy
from mango.memory import MemoryService
from tests.support.depot import CODES, SECRETS, SUM, count, example, note, runs
from tests.support.scripted_model import call

EU = Policy([Grant("orders", rows={"region": "EU"}, hide=["canary_margin"])])
COLLECTED = example("How many orders were collected?", count(state=5))


async def prompt(agent, model, question, **options):
    model.play("I would have to look.")
    await agent.new_session().ask(question, **options)
    return model.requests[-1].system


async def test_the_layers_come_in_order_without_padding(agent, model, memory):
    unchecked = example(
        "How many orders were collected in EU?", count(state=5, region="EU"), type="tool"
    )
    strangers = [example("Who is on the payroll?", count("canary_payroll")), note("Lunch at noon.")]
    await memory.import_all([note(CODES), unchecked, COLLECTED, *strangers])
    shown = await prompt(agent, model, "How many large orders were collected?")
    places = [shown.rindex(text) for text in (COLLECTED["question"], unchecked["question"], CODES)]
    assert places == sorted(places)
    assert "payroll?" not in shown and "Lunch" not in shown


async def test_the_opposite_question_gets_a_guide_and_no_answer(agent, model, memory):
    await memory.import_all([COLLECTED])
    shown = await prompt(agent, model, "How many orders were not collected?")
    assert "not the answer: adapt it. This question also says: not." in shown


@pytest.mark.parametrize("question", ["How many were collected?", "Which orders went astray?"])
async def test_a_note_of_codes_comes_along_among_many(agent, model, memory, question):
    others = [note(f"Orders from shop {n} went out in crates.") for n in range(40)]
    await memory.import_all([*others, note(CODES)])
    assert CODES in await prompt(agent, model, question)


async def test_a_note_follows_its_term_and_its_field(agent, model, memory):
    by_field = note("In cents.", collection="canary_payroll", field="base_canary")
    await memory.import_all([note("Sum every total.", terms=["takings"]), by_field])
    model.play(runs(count("canary_payroll", base_canary=4000)), "1.")
    await agent.ask("What are the takings of orders?")
    assert "takings: Sum every total." in model.requests[0].system
    assert "In cents." not in model.requests[0].shown
    assert "In cents." in model.requests[1].shown


@pytest.mark.parametrize("secret", SECRETS)
async def test_an_entry_that_names_a_secret_is_withheld(make_agent, model, memory, secret):
    await memory.import_all([secret, note(CODES), COLLECTED])
    said = secret.get("question") or secret["text"]
    question = re.sub(r"(?i)canary\w*", "", said) + " Count the collected orders."
    assert said in await prompt(make_agent(), model, question)
    shown = await prompt(make_agent(policy=EU), model, question)
    assert "canary" not in shown.lower() and said not in shown
    assert CODES in shown and COLLECTED["question"] in shown


async def test_private_entries_cross_neither_people_nor_policies(agent, make_agent, model):
    model.play(
        runs(SUM), "87.", call("save_text_memory", {"content": "Takings are net."}), "Noted."
    )
    await agent.ask("What are the takings so far?", user="ana")
    await agent.ask("Remember that takings are net.", user="ana")
    own = await prompt(agent, model, "What are the takings?", user="ana")
    assert "so far?" in own and "are net" in own
    for asker, user in ((agent, "ben"), (agent, None), (make_agent(policy=EU), "ana")):
        shown = await prompt(asker, model, "What are the takings?", user=user)
        assert "so far?" not in shown and "are net" not in shown


class ThreeMethods(MemoryService):
    def __init__(self):
        self.entries, self.notes = [], []

    async def store(self, entry):
        self.entries.append(entry)

    async def retrieve(self, question, top_k):
        return self.entries[:top_k]

    async def save_text(self, content):
        self.notes.append(content)


async def test_a_memory_of_three_methods_does_it_all(make_agent, model):
    memory = ThreeMethods()
    agent = make_agent(memory)
    assert await memory.import_all([COLLECTED, note(CODES)]) == 2
    model.play(runs(SUM), "87.", call("save_text_memory", {"content": "Net."}), "Noted.")
    model.play(call("delete_last_memory_entry", {}), "Deleted.")
    for message in ("What are the takings?", "Remember: net.", "That was wrong, delete it."):
        await agent.ask(message)
    assert COLLECTED["question"] in model.requests[0].system
    assert memory.notes == [CODES, "Net."] and len(memory.entries) == 2
    assert [entry["type"] for entry in await memory.export_all()] == ["training"]


async def test_a_failing_memory_does_not_fail_the_question(make_agent, model):
    memory = ThreeMethods()
    memory.entries = None
    model.play(runs(SUM), "87.")
    assert (await make_agent(memory).ask("What are the takings?")).answer == "87."
