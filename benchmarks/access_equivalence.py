"""Compares restricted queries with the same queries on a materialised restricted copy.

python -m benchmarks.access_equivalence [--policies 200] [--queries 100] [--gateway]
"""

import argparse
import asyncio
import tempfile
from pathlib import Path
from typing import Any

from pymongo import MongoClient

from mango_site.mongod import LocalMongod
from tests.access.equivalence import compare, through_gateway, through_runner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policies", type=int, default=200)
    parser.add_argument("--queries", type=int, default=100, help="for each policy")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--gateway", action="store_true", help="also validate and warn")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.policies)
    run = through_gateway if options.gateway else through_runner
    client: MongoClient[Any]
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalMongod(Path(folder)) as uri,
        MongoClient(uri, tz_aware=True) as client,
    ):
        report = asyncio.run(
            compare(client, uri, "source", seeds=seeds, queries=options.queries, run=run)
        )
    for seed, query, ours, theirs in report.differences:
        print(f"seed {seed}: {query}\n  restricted: {ours}\n  copy:       {theirs}")
    print(f"{report.outcomes.total()} pairs, {len(report.differences)} different")
    for outcome, count in report.outcomes.most_common():
        print(f"  {outcome}: {count}")
    return 1 if report.differences else 0


if __name__ == "__main__":
    raise SystemExit(main())
