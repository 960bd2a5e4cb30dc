"""Decodes records whose schema varies, as a consumer would, and holds them to the truth."""

import io
import json
from collections import defaultdict
from datetime import UTC, datetime

import fastavro
from truth import utc

WHOLE_ROWS = "NEW_ROW_AND_OLD_VALUES"


def fingerprint(schema):
    canonical = fastavro.schema.to_parsing_canonical_form(schema)
    return bytes.fromhex(fastavro.schema.fingerprint(canonical, "CRC-64-AVRO"))[::-1].hex()


def without_logical_types(text):
    return json.loads(
        text, object_hook=lambda node: {k: v for k, v in node.items() if k != "logicalType"}
    )


def kept_schemas(directory):
    """The texts in a worker's schema_path, by fingerprint."""
    return {path.stem: path.read_text() for path in directory.glob("*.avsc")}


def fingerprint_in(framed):
    assert framed[:2] == b"\xc3\x01"
    return framed[2:10][::-1].hex()


class Decoder:
    """Gives logical types as their base types. `texts` has the schemas by fingerprint."""

    def __init__(self, texts):
        assert all(fingerprint(json.loads(text)) == name for name, text in texts.items())
        self._parsed = {
            name: fastavro.parse_schema(without_logical_types(text)) for name, text in texts.items()
        }

    def bare(self, datum, name):
        stream = io.BytesIO(datum)
        record = fastavro.schemaless_reader(stream, self._parsed[name])
        assert not stream.read()
        return record

    def framed(self, data):
        return self.bare(data[10:], fingerprint_in(data))


def _commit_time(mutation):
    time = mutation["commit_timestamp"]
    if isinstance(time, int):
        return utc(datetime.fromtimestamp(0, UTC), microseconds=time)
    return utc(time)


def _row(table, key):
    return table, json.dumps(key, sort_keys=True)


def assert_each_rows_changes(mutations, changes):
    """The `mutation` records are the changes, once each, and each row's are in order."""
    got, expected = defaultdict(list), defaultdict(list)
    for m in mutations:
        got[_row(m["table"], json.loads(m["key"]))].append((_commit_time(m), m["op"]))
    for c in changes:
        expected[_row(c["table"], c["keys"])].append((c["commit_timestamp"], c["mod_type"]))
    assert expected and got == expected


def columns_of(mutation):
    return tuple(mutation["after"] or mutation["before"])
