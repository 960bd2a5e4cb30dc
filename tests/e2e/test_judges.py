"""Other people's programs agree with spanline."""

import importlib
import json

import cramjam
import fastavro
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from google_reader import change_order, read_changes
from sinks import FaultySink, FileSink, json_lines, read_file
from truth import assert_exactly_once, utc
from worker import tool

from simulator import REPOSITORY

MOD_SCHEMA = json.loads((REPOSITORY / "schemas/mod.avsc").read_text())
BEAM_MOD_SCHEMA = {
    "type": "record",
    "name": "Mod",
    "namespace": "org.apache.beam.sdk.io.gcp.spanner.changestreams.model",
    "fields": [
        {"name": "keysJson", "type": "string"},
        {"name": "oldValuesJson", "type": ["null", "string"], "default": None},
        {"name": "newValuesJson", "type": ["null", "string"], "default": None},
    ],
}


def test_googles_client_reads_the_same_changes(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=300, repartition_every=40)
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), sorted(read_changes(simulator), key=change_order))


def without_zstandard(path, copy):
    """The same blocks, decompressed, since avro-c 1.11 lacks that codec."""
    long, header_schema = "long", fastavro.read.HEADER_SCHEMA
    with path.open("rb") as source, copy.open("wb") as target:
        header = fastavro.schemaless_reader(source, header_schema)
        header["meta"]["avro.codec"] = b"null"
        fastavro.schemaless_writer(target, header_schema, header)
        while source.peek(1):
            fastavro.schemaless_writer(target, long, fastavro.schemaless_reader(source, long))
            block = cramjam.zstd.decompress(fastavro.schemaless_reader(source, "bytes"))
            fastavro.schemaless_writer(target, "bytes", bytes(block))
            target.write(source.read(len(header["sync"])))
    return copy


def read_with_avro_c(path):
    mods = json_lines(tool("avrocat", path))
    for mod in mods:
        for name in "oldValuesJson", "newValuesJson":
            mod[name] = mod[name] and mod[name]["string"]
        mod["commitTimestamp"] = utc("1970-01-01T00:00:00Z", microseconds=mod["commitTimestamp"])
    return mods


@pytest.mark.parametrize("codec", [None, "null", "snappy", "deflate", "zstandard"], ids=repr)
def test_every_reader_gets_the_same_records_from_every_file(site, tmp_path, codec):
    simulator = site.simulate(backlog=500, large_value="100KiB")
    lake = FileSink(tmp_path, codec=codec, roll_size="128KiB", roll_interval="1h")
    lines = FileSink(tmp_path, "lines", encoding="json")
    site.drain(simulator, lake, lines)
    assert_exactly_once(lake.records(), simulator.truth())
    assert lines.records() == lake.records()

    printed = site.spanline("cat", *lake.files()).wait().output
    assert printed.encode() == b"".join(path.read_bytes() for path in lines.files())
    for path in lake.files():
        with path.open("rb") as file:
            assert fastavro.reader(file).codec == (codec or "snappy")
        plain = without_zstandard(path, tmp_path / "plain") if codec == "zstandard" else path
        assert read_with_avro_c(plain) == read_file(path)


def test_a_reader_with_beams_mod_schema_reads_the_files(site, lake):
    site.drain(site.simulate(backlog=200), lake)
    names = [field["name"] for field in BEAM_MOD_SCHEMA["fields"]]
    mods = []
    for path in lake.files():
        with path.open("rb") as file:
            mods += fastavro.reader(file, BEAM_MOD_SCHEMA)
    assert len(mods) == 200
    assert mods == [{name: record[name] for name in names} for record in lake.records()]


def test_files_carry_the_published_schema(site, lake):
    site.drain(site.simulate(backlog=50), lake)
    with lake.files()[0].open("rb") as file:
        assert json.loads(fastavro.reader(file).metadata["avro.schema"]) == MOD_SCHEMA


def test_plugins_get_the_fingerprint_that_fastavro_computes(site, tmp_path):
    simulator = site.simulate(backlog=1)
    worker = site.drain(
        simulator, FaultySink(tmp_path, encoding="avro"), worker={"log_level": "debug"}
    )
    canonical = fastavro.schema.to_parsing_canonical_form(MOD_SCHEMA)
    digest = bytes.fromhex(fastavro.schema.fingerprint(canonical, "CRC-64-AVRO"))
    assert f"schema spanline.Mod {int.from_bytes(digest, 'little'):016x}" in worker.log


def googles_descriptors():
    modules = ["google.cloud.spanner_v1", "google.rpc.status_pb2", "google.rpc.error_details_pb2"]
    modules += ["google.pubsub_v1", "google.iam.v1.iam_policy_pb2"]
    modules += ["google.cloud.bigquery_storage_v1"]
    for module in modules:
        importlib.import_module(module)
    return descriptor_pool.Default()


def our_files(tmp_path):
    root = REPOSITORY / "proto"
    names = [path.relative_to(root) for path in root.glob("google/**/*.proto")]
    tool("protoc", "-I.", f"--descriptor_set_out={tmp_path / 'set'}", *names, cwd=root)
    return descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file


def shape(field):
    named = field.message_type or field.enum_type
    oneof = field.containing_oneof
    return (
        field.number,
        field.type,
        field.is_repeated,
        named and named.full_name,
        oneof and oneof.name,
    )


def test_our_wire_definitions_are_googles(tmp_path):
    ours, theirs = descriptor_pool.DescriptorPool(), googles_descriptors()
    messages, enums = [], []
    for file in our_files(tmp_path):
        added = ours.AddSerializedFile(file.SerializeToString())
        messages += added.message_types_by_name.values()
        enums += added.enum_types_by_name.values()
    for message in messages:
        messages += message.nested_types
        enums += message.enum_types
        original = theirs.FindMessageTypeByName(message.full_name)
        for field in message.fields:
            twin = original.fields_by_number[field.number]
            # The Python client adds an underscore to names that Python has taken.
            assert (field.name, *shape(field)) == (twin.name.removesuffix("_"), *shape(twin))
    for enum in enums:
        original = theirs.FindEnumTypeByName(enum.full_name)
        for value in enum.values:
            assert value.number == original.values_by_name[value.name].number, value.name
    assert {"PartialResultSet", "ReadOnly", "RetryInfo"} <= {message.name for message in messages}
    assert {"TypeCode", "Priority"} <= {enum.name for enum in enums}
