import json
import re

from memory_admin.models import Example
from tests.memory_admin.console.shop import QUEUE, count, decide, example, words


def slot_fields(response):
    """The slots' inputs, as a browser would send them."""
    sent = {"slots_shown": "1"}
    for slot in response.context["slots"]:
        name = slot["name"]
        sent |= {f"slot-found-{name}": slot["found"], f"slot-text-{name}": slot["text"]}
        sent |= {f"slot-on-{name}": "on"} if slot["enabled"] else {}
    assert set(sent) <= set(re.findall(r'name="(slot[^"]*)"', words(response)))
    return sent


def shown(client, row):
    slots = client.get(QUEUE, {"open": row.pk}).context["slots"]
    return {slot["name"]: (slot["enabled"], slot["text"]) for slot in slots}


def test_a_steward_switches_one_slot_off_and_points_another_at_its_words(source, chief):
    row = example(source, "Orders delivered in Europe?", count(status="delivered", region="EU"))
    assert shown(chief, row) == {"status": (True, "delivered"), "region": (False, "")}
    fields = slot_fields(chief.get(QUEUE)) | {"slot-on-region": "on", "slot-text-region": "Europe"}
    del fields["slot-on-status"]

    decide(chief, row, "promote", **fields)
    decide(chief, row, "save", **slot_fields(chief.get(QUEUE, {"open": row.pk})))

    assert shown(chief, row) == {"status": (False, "delivered"), "region": (True, "Europe")}


def test_words_that_the_question_lacks_are_refused(source, chief):
    row = example(source, "Orders in Europe?", count(region="EU"))
    fields = slot_fields(chief.get(QUEUE)) | {"slot-on-region": "on", "slot-text-region": "Asia"}

    assert "needs words that the question has" in words(decide(chief, row, "promote", **fields))


def test_untouched_slots_follow_a_corrected_query(source, chief):
    row = example(source, "How many orders were delivered?", count(status="cancelled"))
    fields = slot_fields(chief.get(QUEUE))

    decide(chief, row, "promote", query=json.dumps(count(status="delivered")), **fields)

    assert Example.objects.get().slots is None
    assert shown(chief, row) == {"status": (True, "delivered")}
