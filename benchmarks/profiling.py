"""How the time to profile a collection depends on its size. The server generates the documents."""

import argparse
import asyncio
import time
import uuid
from statistics import median

from pymongo import MongoClient
from pymongo.database import Database

from benchmarks.datasets import database_uri, mongo_server
from mango.core.query import Document, Pipeline
from mango.integrations.mongodb import MongoRunner
from mango.schema.profiler import profile_database

SIZES = (50_000, 5_000_000)
CUSTOMERS = 1000
ROUNDS = 9


def generate(database: Database[Document], size: int) -> None:
    database.customers.insert_many({"_id": n, "name": f"Customer {n}"} for n in range(CUSTOMERS))
    order = {
        "_id": "$n",
        "customer_id": {"$mod": ["$n", CUSTOMERS]},
        "status": {"$arrayElemAt": [["new", "paid", "sent"], {"$mod": ["$n", 3]}]},
        "at": {"$toDate": {"$add": [1.7e12, {"$multiply": ["$n", 1000]}]}},
        "items": [{"price": {"$rand": {}}}],
    }
    each = size // CUSTOMERS
    first = {"$multiply": ["$_id", each]}
    pipeline: Pipeline = [
        {"$project": {"n": {"$range": [first, {"$add": [first, each]}]}}},
        {"$unwind": "$n"},
        {"$replaceWith": order},
        {"$out": "orders"},
    ]
    database.customers.aggregate(pipeline)


async def time_profiling(uris: list[str]) -> list[list[float]]:
    """The sizes take turns, so that other load on the machine falls on both."""
    runners = [MongoRunner() for _ in uris]
    for runner, uri in zip(runners, uris, strict=True):
        runner.connect(uri)
    seconds: list[list[float]] = [[] for _ in uris]
    for _ in range(ROUNDS):
        for runner, size, taken in zip(runners, SIZES, seconds, strict=True):
            start = time.perf_counter()
            profiles = await profile_database(runner)
            taken.append(time.perf_counter() - start)
            orders = next(profile for profile in profiles if profile.name == "orders")
            if orders.documents != size or not any(field.reference for field in orders.fields):
                raise SystemExit(f"The profile of {size:,} documents is wrong: {orders}")
    for runner in runners:
        await runner.aclose()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uri", help="a MongoDB server to generate the data in")
    names = [f"profiling_{uuid.uuid4().hex[:8]}" for _ in SIZES]
    client: MongoClient[Document]
    with mongo_server(parser.parse_args().uri) as server, MongoClient(server) as client:
        try:
            for name, size in zip(names, SIZES, strict=True):
                generate(client[name], size)
            seconds = asyncio.run(time_profiling([database_uri(server, name) for name in names]))
        finally:
            for name in names:
                client.drop_database(name)
    for size, taken in zip(SIZES, seconds, strict=True):
        print(f"{size:>9,} documents: first {taken[0]:.3f} s, median {median(taken):.3f} s")
    small, large = seconds
    print(f"Ratio: first {large[0] / small[0]:.2f}, median {median(large) / median(small):.2f}")


if __name__ == "__main__":
    main()
