"""The `chronon` format's schemas, held to the rules of Chronon's AvroConversions."""

import json

import fastavro
from framing import WHOLE_ROWS
from sinks import FileSink

PLAIN_TYPES = {"boolean", "long", "float", "double", "string", "bytes"}
ROW_FIELDS = {"ts": "long", "mutation_ts": "long", "is_before": "boolean"}


def types_in(schema, records):
    """The leaves that Chronon would convert. It takes a union for its second branch."""
    if isinstance(schema, list):
        assert len(schema) == 2 and schema[0] == "null"
        return types_in(schema[1], records)
    if isinstance(schema, str):
        return set() if schema.rpartition(".")[2] in records else {schema}
    if schema["type"] == "record":
        records.add(schema["name"].rpartition(".")[2])
        return set().union(*(types_in(field["type"], records) for field in schema["fields"]))
    if schema["type"] == "array":
        return {"array"} | types_in(schema["items"], records)
    if schema["type"] == "map":
        return {"map"} | types_in(schema["values"], records)
    return {"decimal" if schema.get("logicalType") == "decimal" else schema["type"]}


def fields_of(record):
    return {field["name"]: field["type"] for field in record["fields"]}


def test_every_type_is_one_that_chronon_converts_and_each_row_has_its_times(site, dialect):
    simulator = site.simulate(backlog=200, capture=WHOLE_ROWS, dialect=dialect)
    sinks = [
        FileSink(site.directory, layout, format="chronon", chronon_layout=layout)
        for layout in ("envelope", "flat")
    ]
    site.drain(simulator, *sinks)
    for sink in sinks:
        types = set()
        for path in sink.files():
            with path.open("rb") as file:
                schema = json.loads(fastavro.reader(file).metadata["avro.schema"])
            types |= types_in(schema, set())
            row = schema if sink.name == "flat" else fields_of(schema)["before"][1]
            assert fields_of(row).items() >= ROW_FIELDS.items()
        assert types == PLAIN_TYPES | {"array", "map"}
