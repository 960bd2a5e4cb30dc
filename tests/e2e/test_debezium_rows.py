"""The debezium format's defaults: no NULL for a column that was not sent, and no key that moves."""

import json
import shutil
from collections import defaultdict

import pytest
from debezium_sink import DebeziumSink
from scripted import ORIGIN, at, data
from truth import utc
from typed import PARTIAL, WHOLE, TypedSink

SAMPLE_VALUES = [f"{name}Value" for name in ("Bool", "Int64", "Numeric", "String", "Bytes")]
SAMPLE_VALUES += [f"{name}Value" for name in ("Date", "Timestamp", "Json", "Uuid", "Float64")]


def debezium_files(directory, **settings):
    return TypedSink(directory, format="debezium", encoding="json", json_schemas=False, **settings)


def key_orders(bus):
    return {tuple(json.loads(message["key"])) for message in bus.messages()}


@pytest.mark.parametrize("capture", PARTIAL)
def test_partial_rows_need_a_choice(site, tmp_path, capture):
    simulator = site.simulate(backlog=100, capture=capture)
    sink = debezium_files(tmp_path)
    message = site.start_bounded(simulator, sink).failure()
    assert all(way in message for way in (WHOLE, 'rows = "lookup"', 'rows = "debezium"'))
    assert 'rows = "debezium"' in site.check().wait(1).output
    sink.settings["rows"] = "debezium"
    site.drain(simulator, sink)
    assert len(sink.records()) == 100


@pytest.mark.parametrize("rows", [None, "debezium"])
def test_only_debeziums_own_rows_have_false_nulls_on_a_whole_stream(site, tmp_path, rows):
    sink = debezium_files(tmp_path, tables=["Accounts"], rows=rows)
    site.drain(site.simulate(backlog=300, capture=WHOLE), sink)
    owners = [record["before"]["Owner"] for record in sink.records() if record["op"] == "u"]
    assert owners and (None in owners) == (rows == "debezium")


def test_a_key_keeps_its_order_when_its_table_gains_a_13th_column(site, broker):
    def watching(count):
        return f"Samples({','.join(SAMPLE_VALUES[: count - 3])})"

    simulator = site.simulate(dialect="postgresql", backlog=20, capture=WHOLE, watch=watching(12))
    bus, later = DebeziumSink(broker, "json"), DebeziumSink(broker, "json")
    site.drain(simulator, bus)
    first = key_orders(bus)
    simulator.restart(backlog=60, watch=watching(13), now=utc(simulator.started_at, seconds=60))
    shutil.rmtree(site.state_dir)
    site.drain(simulator, bus)
    interval = ["--from", simulator.first_commit, "--to", simulator.last_commit]
    site.spanline("replay", site.config, *interval).wait()
    assert len(bus.messages()) >= 100 and key_orders(bus) == first and len(first) == 1

    site.drain(simulator, later, name="another")
    assert key_orders(later) != first


def test_so_does_the_key_of_a_table_that_only_records_show(site, broker):
    def insert(seconds, width):
        names = ["TenantId", "OrderId", "Line", *(f"C{n}" for n in range(width - 3))]
        columns = [
            {"name": name, "type": {"code": "INT64"}, "is_primary_key": n < 3}
            | {"ordinal_position": n + 1}
            for n, name in enumerate(names)
        ]
        mod = {"keys": dict.fromkeys(names[:3], "1"), "new_values": dict.fromkeys(names[3:], "2")}
        changed = {"column_types": columns, "mod_type": "INSERT", "value_capture_type": WHOLE}
        return data(seconds) | changed | {"mods": [mod | {"old_values": {}}]}

    steps = [insert(seconds, width) for seconds, width in enumerate([12, 13, 25, 49, 12], 1)]
    script = {"now": at(60), "origin": ORIGIN, "partitions": {"P": steps}}
    simulator, bus = site.simulate(script=script, capture=WHOLE), DebeziumSink(broker, "json")
    site.drain(simulator, bus, start=ORIGIN, end=at(2))
    site.drain(simulator, bus, start=ORIGIN, end=at(10))
    places = defaultdict(int)
    for message in bus.messages():
        places[message["key"], message["partition"]] += 1
    assert list(places.values()) == [5]
