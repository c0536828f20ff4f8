import gzip
import json

from bson import Decimal128

from benchmarks.datasets import load_cases, load_database


def test_a_database_is_loaded_once_with_its_types_and_indexes(tmp_path, mongod_uri, database):
    (tmp_path / "databases" / "zoo").mkdir(parents=True)
    line = b'{"fee": {"$numberDecimal": "1.10"}, "at": [1, 2]}\n'
    (tmp_path / "databases" / "zoo" / "pens.jsonl.gz").write_bytes(gzip.compress(line * 2 + b"\n"))
    index = {"database": "zoo", "collection": "pens", "keys": {"at": "2dsphere"}}
    (tmp_path / "indexes.json").write_text(json.dumps([index]))
    for _ in range(2):
        uri = load_database(tmp_path, "zoo", mongod_uri, into=database.name)
    assert uri == f"{mongod_uri}/{database.name}"
    assert database.list_collection_names() == ["pens"]
    assert [pen["fee"] for pen in database.pens.find()] == [Decimal128("1.10")] * 2
    assert "at_2dsphere" in database.pens.index_information()


def test_a_case_gives_the_arguments_of_its_reference_query(tmp_path):
    call = {"operation": "count", "collection": "pens"}
    case = {"id": "1", "question": "How many?", "args": {"filter": {}}, "expected": [], **call}
    lines = [json.dumps({**case, "database": name, "ordered": False}) for name in ("zoo", "farm")]
    (tmp_path / "cases.jsonl").write_text("\n".join(lines))
    assert [case.tool_args for case in load_cases(tmp_path, "zoo")] == [{**call, "filter": {}}]
