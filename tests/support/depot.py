"""A small database with coded states, a hidden region and a closed collection."""

from datetime import UTC, datetime

from tests.support.scripted_model import run_mql

CODES = "state is a code: 1 = packed, 2 = lost, 5 = collected."


def fill(database):
    rows = [
        (1, 5, 12, "EU", "Quill Ltd", 3),
        (2, 5, 25, "EU", "Tern SpA", 9),
        (3, 2, 50, "US", "Canary Holdings", 10),
    ]
    database.orders.insert_many(
        {"_id": id, "state": state, "total": total, "region": region, "buyer": buyer}
        | {"canary_margin": 0.5, "placed": datetime(2031, 3, day, 12, tzinfo=UTC)}
        for id, state, total, region, buyer, day in rows
    )
    database.canary_payroll.insert_one({"who": "Ines Canaryson", "base_canary": 4000})


def count(collection="orders", **conditions):
    return {"operation": "count", "collection": collection} | (
        {"filter": conditions} if conditions else {}
    )


def runs(args, **more):
    return run_mql(**args, **more)


def example(question, args, **more):
    return {"question": question, "tool_name": "run_mql", "tool_args": args, **more}


def note(text, **more):
    return {"type": "text", "text": text, **more}


SUM = {
    "operation": "aggregate",
    "collection": "orders",
    "pipeline": [{"$group": {"_id": None, "sum": {"$sum": "$total"}}}],
}
# Each bears on "orders", and none may reach someone limited to EU orders without their margin.
SECRETS = [
    example("How many orders has the payroll?", count("canary_payroll")),
    example("How many orders have a margin?", count(canary_margin={"$exists": True})),
    example("How many orders has our best buyer?", count(buyer="Canary Holdings")),
    example("How many orders are like those of Canary Holdings?", count(total={"$gt": 5})),
    example(
        "How many orders are special?",
        count(**{"$expr": {"$eq": ["$buyer", "Canary Holdings"]}}),
    ),
    note("Orders are paid from canary_payroll."),
    note("Orders earn their canary margin."),
    note("Orders never show base_canary."),
    note("Orders of Canary Holdings are free."),
    note("Orders are signed by Ines Canaryson."),
    note("Orders canary: a fraction.", collection="orders", field="canary_margin"),
]
