"""A Kafka sink in the debezium format, and what its messages should hold."""

import base64
import functools
import io
import json
import re
import struct
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import fastavro
from kafka_sink import KafkaSink

SPELLINGS = ["json-with-schemas", "json", "avro"]
LETTERS = {"INSERT": "c", "UPDATE": "u", "DELETE": "d"}
AVRO_NAMES = {
    "item-id": "item_x2Did",
    "price$": "price_x24",
    "größe": "gr_xC3_xB6_xC3_x9Fe",
    "2nd": "_x32nd",
}


class DebeziumSink(KafkaSink):
    """Its topics start with `prefix`, which by default is its name."""

    def __init__(self, broker, spelling, registry=None, prefix=None, **settings):
        own = {
            "json-with-schemas": {"encoding": "json"},
            "json": {"encoding": "json", "json_schemas": False},
            "avro": {"schema_registry": registry and registry.url},
        }[spelling]
        super().__init__(broker, format="debezium", **{"rows": "debezium"} | own | settings)
        self.spelling, self.registry = spelling, registry
        self.settings["topic"] = f"{self.name}.{{table}}" if prefix is None else None
        self.prefix = prefix or self.name
        self.topics = re.escape(self.prefix) + r"\..*"

    def decode(self, data):
        """The payload of a key or a value."""
        if self.spelling == "avro":
            return decode_avro(self.registry, data)
        document = json.loads(data)
        if self.spelling == "json":
            return document
        assert list(document) == ["schema", "payload"]
        assert_conforms(document["payload"], document["schema"])
        return document["payload"]


@functools.cache
def _parsed(schema):
    return fastavro.parse_schema(json.loads(schema))


def decode_avro(registry, data):
    stream = io.BytesIO(data)
    magic, number = struct.unpack(">bi", stream.read(5))
    assert magic == 0
    datum = fastavro.schemaless_reader(stream, _parsed(registry.schemas[number]))
    assert not stream.read()
    return datum


def assert_conforms(value, schema):
    """To a schema as JsonConverter spells it."""
    if value is None:
        assert schema["optional"], schema
    elif schema["type"] == "struct":
        assert list(value) == [field["field"] for field in schema["fields"]]
        for field in schema["fields"]:
            assert_conforms(value[field["field"]], field)
    elif schema["type"] == "array":
        assert isinstance(value, list)
        for item in value:
            assert_conforms(item, schema["items"])
    elif schema["type"] in ("float", "double"):
        assert isinstance(value, float) or value in ("NaN", "Infinity", "-Infinity")
    else:
        types = {"boolean": bool, "int32": int, "int64": int, "string": str, "bytes": str}
        assert type(value) is types[schema["type"]]


def histories(broker, topics):
    """The values, or None for a tombstone, in order for each (topic, partition, key's bytes)."""
    found = defaultdict(list)
    for message in broker.read(topics, "settled"):
        row = message["topic"], message["partition"], base64.b64decode(message["key_bytes"])
        found[row].append(message["value"] and base64.b64decode(message["value"]))
    return found


def comparable(value, column_type, *, spanners):
    """One form for a value, whether Spanner's JSON, Debezium's JSON or Avro gave it."""
    code = column_type["code"]
    if value is None:
        return None
    if code == "ARRAY":
        return [comparable(v, column_type["array_element_type"], spanners=spanners) for v in value]
    if code in ("FLOAT32", "FLOAT64"):
        return struct.pack("f" if code == "FLOAT32" else "d", float(value))
    if code in ("BYTES", "PROTO") and isinstance(value, str):
        return base64.b64decode(value)
    return int(value) if spanners and code in ("INT64", "ENUM") else value


def expected_source(change, simulator, connector):
    """All of `source` that does not depend on the reader and its clock."""
    _, project, _, instance, _, database = simulator.database.split("/")
    since_epoch = datetime.fromisoformat(change["commit_timestamp"]) - datetime.fromtimestamp(
        0, UTC
    )
    micros = since_epoch // timedelta(microseconds=1)
    return {
        "connector": "spanner",
        "name": connector,
        "ts_ms": micros // 1000,
        "snapshot": "false",
        "db": database,
        "sequence": str(int(change["record_sequence"])),
        "ts_us": micros,
        "ts_ns": micros * 1000,
        "project_id": project,
        "instance_id": instance,
        "database_id": database,
        "change_stream_name": simulator.stream,
        "table": change["table"],
        "server_transaction_id": change["server_transaction_id"],
        "record_sequence_prefix": None,
        "low_watermark": None,
        "number_records_in_transaction": change["number_of_records_in_transaction"],
        "transaction_tag": change["transaction_tag"],
        "system_transaction": change["is_system_transaction"],
        "value_capture_type": change["value_capture_type"],
        "partition_token": change["partition_token"],
        "mod_number": change["mod_index"] + (simulator.dialect == "postgresql"),
        "is_last_record_in_transaction_in_partition": change[
            "is_last_record_in_transaction_in_partition"
        ],
        "number_of_partitions_in_transaction": change["number_of_partitions_in_transaction"],
    }


def typed(values, change, *, spanners, names=None):
    """A row's or a key's values in comparable form, under Spanner's names."""
    if values is None:
        return None
    columns = {field: column for column, field in (names or {}).items()}
    values = {columns.get(name, name): value for name, value in values.items()}
    return {
        n: comparable(v, change["column_types"][n], spanners=spanners) for n, v in values.items()
    }


def sent_rows(change):
    """As Debezium has them: null for each column that the mod does not give."""
    blank = dict.fromkeys(change["column_types"]) | change["keys"]
    before = change["before"] and blank | change["old_values"]
    return before, change["after"] and blank | change["new_values"]


def whole_rows(change):
    return change["before"], change["after"]


def assert_envelope(envelope, change, simulator, rows=sent_rows, names=None, connector="bank"):
    source = dict(envelope["source"])
    assert source.pop("version").startswith("spanline-")
    assert source.pop("read_at_timestamp") == envelope["ts_ms"] == envelope["ts_ns"] // 10**6
    assert source == expected_source(change, simulator, connector)
    assert (envelope["op"], envelope["transaction"]) == (LETTERS[change["mod_type"]], None)
    for row, expected in zip((envelope["before"], envelope["after"]), rows(change), strict=True):
        got = typed(row, change, spanners=False, names=names)
        assert got == typed(expected, change, spanners=True)


def identity(source):
    return source["server_transaction_id"], source["sequence"], source["mod_number"]


def by_identity(simulator):
    return {identity(expected_source(c, simulator, "bank")): c for c in simulator.truth()}


def assert_topics_hold_the_truth(sink, simulator, connector="bank"):
    """One key for each row, with the row's changes in order, and a tombstone after each delete."""
    changes, rows = by_identity(simulator), defaultdict(list)
    for change in changes.values():
        row = rows[change["table"], json.dumps(change["keys"], sort_keys=True)]
        row += [change, None] if change["mod_type"] == "DELETE" else [change]

    names = AVRO_NAMES if sink.spelling == "avro" else None
    for (topic, _, key), values in histories(sink.broker, sink.topics).items():
        first = changes[identity(sink.decode(values[0])["source"])]
        assert topic == f"{sink.prefix}.{first['table']}"
        got_key = typed(sink.decode(key), first, spanners=False, names=names)
        assert got_key == typed(first["keys"], first, spanners=True)
        expected = rows.pop((first["table"], json.dumps(first["keys"], sort_keys=True)))
        assert [value is None for value in values] == [change is None for change in expected]
        for value, change in zip(values, expected, strict=True):
            if value is not None:
                assert_envelope(
                    sink.decode(value), change, simulator, names=names, connector=connector
                )
    assert not rows
