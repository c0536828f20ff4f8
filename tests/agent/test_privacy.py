"""Whose turns are whose, and what is withheld once access narrows."""

import uuid

from agent.models import HiddenField, Source, Turn
from agent.signals import feedback_given
from tests.agent.cast import COUNT, COUNT_ARGS, LIST, refusal, sse_events

ROUTES = [
    ("GET", "turns/{turn_id}"),
    ("GET", "turns/{turn_id}/events"),
    ("POST", "turns/{turn_id}/cancel"),
    ("POST", "turns/{turn_id}/approve"),
    ("POST", "turns/{turn_id}/reject"),
    ("POST", "turns/{turn_id}/feedback"),
    ("GET", "conversations/{session_id}"),
    ("PATCH", "conversations/{session_id}"),
    ("DELETE", "conversations/{session_id}"),
]


def everything_shown(person, turn):
    path = f"turns/{turn['turn_id']}"
    replies = [
        person.get(path),
        person.get(f"conversations/{turn['session_id']}"),
        person.post(f"{path}/cancel"),
        person.post(f"{path}/feedback", {"rating": "up"}),
        person.post("ask", {"question": turn["question"], "idempotency_key": "k"}),
        person.get("conversations?search=canary"),
    ]
    return str([reply.json() for reply in replies] + sse_events(person.get(f"{path}/events")))


def test_someone_elses_turn_is_as_good_as_missing(owner, teammate, outsider, model, client):
    owner.review_first()
    model.play(COUNT)
    turn = owner.ask()
    missing = {"turn_id": uuid.uuid4(), "session_id": "no-such-id"}
    body = {"rating": "up", "title": "Mine"}

    for method, route in ROUTES:
        for person in (teammate, outsider):
            theirs = person.call(method, route.format(**turn), body)
            assert refusal(theirs) == (404, "not_found"), route
            assert theirs.json() == person.call(method, route.format(**missing), body).json()
        assert refusal(client.generic(method, f"/api/v1/{route.format(**turn)}"))[0] == 401
    joined = teammate.post("ask", {"question": "Hi", "session_id": turn["session_id"]})
    assert refusal(joined) == (404, "not_found")
    assert teammate.get("conversations").json()["results"] == []
    assert owner.get(f"turns/{turn['turn_id']}").json() == turn


def test_what_wider_access_gave_is_withheld_on_every_route(owner, model):
    model.play(LIST, "The largest is in canary-region.", "Hello.")
    turn = owner.ask("Show the orders", idempotency_key="k")
    assert "canary-region" in everything_shown(owner, turn)

    owner.change_grant(rows='{"region": "EU"}')

    assert "canary-region" not in everything_shown(owner, turn)
    assert owner.get(f"turns/{turn['turn_id']}").json()["withheld"]
    assert owner.ask("Hi", session_id=turn["session_id"])["answer"] == "Hello."
    assert "canary-region" not in model.requests[-1].shown
    owner.change_grant(rows="")
    assert "canary-region" in everything_shown(owner, turn)


def test_hiding_a_field_withholds_but_private_mode_does_not(owner, model, source):
    model.play(LIST, "Here they are.")
    path = f"turns/{owner.ask()['turn_id']}"

    Source.objects.update(private_mode=True)
    assert owner.get(path).json()["result"]
    HiddenField.objects.create(source=source, collection="ord*", path="cost")
    assert owner.get(path).json()["result"] is None


def test_a_restricted_person_and_their_model_see_only_their_part(teammate, outsider, model):
    model.play(LIST, "Here they are.")
    turn = teammate.ask("Show the orders")
    schema = teammate.get("sources/shop/schema").json()

    assert [row["_id"] for row in turn["result"]["rows"]] == [1, 2]
    assert [collection["name"] for collection in schema["collections"]] == ["orders"]
    for withheld in ("canary", "7001", "staff"):
        assert withheld not in f"{turn['result']} {schema} {model.shown}"
    assert {field["path"] for field in schema["collections"][0]["fields"]} == {
        *("_id", "region", "total")
    }
    assert [source["name"] for source in teammate.get("sources").json()["results"]] == ["shop"]
    assert teammate.get("me").json()["sources"] == ["shop"]
    assert outsider.get("sources").json()["results"] == []
    assert outsider.get("sources/shop/schema").status_code == 403


def test_own_queries_pass_the_same_rules(owner, teammate, outsider, database):
    assert owner.post("query", COUNT_ARGS).json()["rows"] == [{"count": 3}]
    owner.change_grant(rows='{"region": "EU"}')
    assert owner.post("query", COUNT_ARGS | {"source": "shop"}).json()["rows"] == [{"count": 2}]
    for person in (teammate, outsider):
        assert refusal(person.post("query", COUNT_ARGS)) == (403, "access_denied")
    writes = {"operation": "aggregate", "collection": "orders", "pipeline": [{"$out": "copy"}]}
    for body in (
        writes,
        COUNT_ARGS | {"fliter": {"total": 10}},
        COUNT_ARGS | {"filter": 3},
        {},
        "{",
    ):
        assert refusal(owner.post("query", body))[0] == 400
    assert "copy" not in database.list_collection_names()


def test_conversations_are_listed_searched_renamed_and_deleted(owner, model):
    model.always("Hello.")
    first, second = owner.ask("Sales by month")["session_id"], owner.ask("Stock")["session_id"]
    owner.ask("and the refunds?", session_id=first)

    def listed(query=""):
        return [one["session_id"] for one in owner.get(f"conversations{query}").json()["results"]]

    assert listed() == [first, second]
    assert listed("?search=REFUNDS+sales") == [first]
    assert owner.get("conversations?limit=1").json()["next"]
    read = owner.get(f"conversations/{first}").json()
    assert [turn["question"] for turn in read["turns"]] == ["Sales by month", "and the refunds?"]
    assert owner.call("PATCH", f"conversations/{second}", {"title": ""}).status_code == 400
    owner.call("PATCH", f"conversations/{second}", {"title": "Warehouse"})
    assert listed("?search=warehouse") == [second]
    assert owner.call("DELETE", f"conversations/{first}").status_code == 204
    assert (listed(), Turn.objects.count()) == ([second], 1)


def test_feedback_is_stored_and_announced(owner, model):
    model.play("Hello.")
    path = f"turns/{owner.ask('Hi')['turn_id']}/feedback"
    heard = []

    def listen(turn, **kwargs):
        heard.append(turn.rating)

    feedback_given.connect(listen)
    owner.post(path, {"rating": "down"})
    turn = owner.post(path, {"comment": "Too vague", "ask_steward": True}).json()
    feedback_given.disconnect(listen)

    assert turn["feedback"] == {"rating": "down", "comment": "Too vague", "ask_steward": True}
    assert heard == ["down", "down"]
    for body in ({}, {"rating": "sideways"}, {"rating": ["up"]}, {"comment": 3}):
        assert refusal(owner.post(path, body)) == (400, "invalid_request")
