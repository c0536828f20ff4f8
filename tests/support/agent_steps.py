"""Short ways to script and read a turn."""

from tests.support.scripted_model import run_mql

COUNT = {"operation": "count", "collection": "orders"}


def count_orders(**more):
    return run_mql(**COUNT, **more)


async def stream(agent, question, **options):
    return [event async for event in agent.ask_stream(question, deltas=True, **options)]


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def words_on_screen(events):
    text = ""
    for event in events:
        if event["type"] == "answer_reset":
            text = ""
        elif event["type"] == "answer_delta":
            text += event["text"]
    return text


def last_tool_result(model):
    return next(m.content for m in reversed(model.requests[-1].messages) if m.role == "tool")
