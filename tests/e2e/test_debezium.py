"""The debezium format against the truth. test_debezium_peer.py holds it to Debezium itself."""

import json
import time
from collections import defaultdict

import pytest
from debezium_sink import (
    SPELLINGS,
    DebeziumSink,
    assert_envelope,
    assert_topics_hold_the_truth,
    by_identity,
    histories,
    identity,
    sent_rows,
    whole_rows,
)
from sinks import FileSink, json_lines


def test_kafka_gets_every_change_of_every_type_through_schema_changes(
    site, broker, registry, dialect
):
    simulator = site.simulate(
        dialect=dialect, backlog=500, repartition_every=150, schema_changes_every=40
    )
    sinks = [DebeziumSink(broker, spelling, registry) for spelling in SPELLINGS]
    registry.compatibility = "FULL_TRANSITIVE"
    site.drain(simulator, *sinks)
    for sink in sinks:
        assert_topics_hold_the_truth(sink, simulator)
    versions = {subject.lower(): len(ids) for subject, ids in registry.subjects.items()}
    assert versions[f"{sinks[-1].name}.transfers-value"] > 2
    assert {count for subject, count in versions.items() if subject.endswith("-key")} == {1}


# As Debezium 3.7.1 wrote them.
@pytest.mark.parametrize(
    ("dialect", "transfers", "sample"),
    [
        (
            "googlesql",
            ["AccountId", "Region", "TransferId"],
            b'{"Label":"a\\u0000b","TakenAt":"0001-01-01T00:00:00Z","Digest":"AA=="}',
        ),
        (
            "postgresql",
            ["accountid", "transferid", "region"],
            b'{"takenat":"0001-01-01T00:00:00Z","digest":"AA==","label":"a\\u0000b"}',
        ),
    ],
    ids=["googlesql", "postgresql"],
)
def test_keys_have_debeziums_order_even_with_columns_left_out(
    site, broker, dialect, transfers, sample
):
    simulator = site.simulate(dialect=dialect, backlog=400)
    sink = DebeziumSink(broker, "json", exclude_columns=["*Value", "*Array"])
    site.drain(simulator, sink)
    keys = defaultdict(set)
    for topic, _, key in histories(broker, sink.topics):
        keys[topic.split(".", 1)[1].lower()].add(key)
    assert {tuple(json.loads(key)) for key in keys["transfers"]} == {tuple(transfers)}
    assert sample in keys["samples"]


@pytest.mark.parametrize(
    ("capture", "setting", "rows"),
    [
        ("OLD_AND_NEW_VALUES", "lookup", whole_rows),
        ("NEW_VALUES", "debezium", sent_rows),
        ("NEW_VALUES", "lookup", whole_rows),
        ("NEW_ROW", "debezium", sent_rows),
        ("NEW_ROW_AND_OLD_VALUES", "debezium", sent_rows),
        ("NEW_ROW_AND_OLD_VALUES", "captured", whole_rows),
        ("NEW_ROW_AND_OLD_VALUES", None, whole_rows),
    ],
)
def test_rows_are_whole_or_what_the_stream_sent_as_chosen(site, capture, setting, rows):
    simulator = site.simulate(capture=capture, backlog=300)
    lake = FileSink(
        site.directory, format="debezium", encoding="json", json_schemas=False, rows=setting
    )
    started_ms = time.time_ns() // 10**6
    site.drain(simulator, lake)
    changes = by_identity(simulator)
    for path in lake.files():
        for envelope in json_lines(path.read_bytes()):
            assert_envelope(envelope, changes.pop(identity(envelope["source"])), simulator, rows)
            assert envelope["ts_ms"] >= started_ms
    assert not changes


@pytest.mark.parametrize("capture", ["OLD_AND_NEW_VALUES", "NEW_ROW_AND_OLD_VALUES"])
@pytest.mark.parametrize("history", [{"backlog": 600}, {"rate": 1000, "live_changes": 600}])
def test_a_table_that_comes_and_goes_has_its_required_key(site, capture, history):
    """Only the catalogue says that a key is NOT NULL, and that shows in the key's bytes."""
    simulator = site.simulate(capture=capture, schema_changes_every=60, **history)
    lake = FileSink(
        site.directory, format="debezium", encoding="json", rows="debezium", tables=["Cards"]
    )
    worker = site.start(simulator, lake)
    changes = [change for change in simulator.wait_for_truth(600) if change["table"] == "Cards"]

    def messages():
        return [message for path in lake.files() for message in json_lines(path.read_bytes())]

    worker.wait_until(lambda: len(messages()) == len(changes), "the changes to Cards")
    worker.stop()
    rows = [message["schema"]["fields"][0]["fields"] for message in messages()]
    required = {tuple(field["field"] for field in row if not field["optional"]) for row in rows}
    assert required == {tuple(changes[0]["keys"])}


def test_a_hashed_key_column_is_in_no_key_and_no_value(site, broker):
    simulator = site.simulate(backlog=200, watch="Transfers")
    masks = {"mask_columns": ["Transfers.Region=hash"], "mask_key": "0123456789abcdef"}
    sink = DebeziumSink(broker, "json-with-schemas", **masks)
    site.drain(simulator, sink)
    found = histories(broker, sink.topics)
    assert len(found) == len({json.dumps(change["keys"]) for change in simulator.truth()})
    regions = {change["keys"]["Region"] for change in simulator.truth()}
    for (_, _, key), values in found.items():
        assert sink.decode(key)["Region"] == sink.decode(values[0])["after"]["Region"]
        everything = key + b"".join(filter(None, values))
        assert not any(f'"{region}"'.encode() in everything for region in regions)
