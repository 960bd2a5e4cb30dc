"""A scripted stream with any number of tables, which the simulator's workloads do not have."""

import contextlib
import json

from changes import Truth
from truth import utc
from typed import WHOLE

ORIGIN = "2026-01-01T00:00:00Z"
CODES = {"Id": "INT64", "Owner": "STRING", "Balance": "NUMERIC", "Note": "STRING"}
COLUMNS = [
    {"name": name, "type": {"code": code}, "is_primary_key": n == 1, "ordinal_position": n}
    for n, (name, code) in enumerate(CODES.items(), 1)
]


def _insert(key):
    values = {"Owner": f"owner {key % 97}", "Balance": f"{key}.25", "Note": f"{key:x} " * 40}
    return {"keys": {"Id": str(key)}, "new_values": values, "old_values": {}}


def _record(number, tables, rows):
    return {
        "commit_timestamp": utc(ORIGIN, milliseconds=number + 1),
        "record_sequence": "00000000",
        "server_transaction_id": f"t{number}",
        "is_last_record_in_transaction_in_partition": True,
        "table_name": f"Table{number % tables}",
        "column_types": COLUMNS,
        "mods": [_insert(number * rows + row) for row in range(rows)],
        "mod_type": "INSERT",
        "value_capture_type": WHOLE,
        "number_of_records_in_transaction": 1,
        "number_of_partitions_in_transaction": 1,
    }


def _truth(records, path):
    with path.open("w") as lines:
        for record in records:
            heading = {k: record[k] for k in ("commit_timestamp", "server_transaction_id")}
            heading |= {"table": record["table_name"], "mod_type": "INSERT"}
            for mod in record["mods"]:
                after = mod["keys"] | mod["new_values"]
                print(json.dumps(heading | mod | {"after": after}), file=lines)
    sample = {"keys": {"Id": None}, "column_types": {c["name"]: c["type"] for c in COLUMNS}}
    return Truth(ORIGIN, lambda: contextlib.nullcontext(path), lambda: [sample])


@contextlib.contextmanager
def source_of_tables(arena, tables, rounds, rows):
    """In each round, the tables take turns to get so many rows."""
    records = [_record(number, tables, rows) for number in range(tables * rounds)]
    script = {"origin": ORIGIN, "now": utc(ORIGIN, minutes=2), "partitions": {"P": records}}
    with arena.source(script=script, capture=WHOLE) as source:
        source.count, source.end = len(records) * rows, utc(ORIGIN, minutes=1)
        source.expected = _truth(records, source.directory / "inserts.jsonl")
        yield source
