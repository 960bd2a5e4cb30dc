"""The format `mutation`: exact values, whole rows, and schema changes."""

import json
import random
import re
import time

import fastavro
import pytest
from sinks import FaultySink, FileSink, json_lines
from truth import assert_exactly_once, time_at, utc
from typed import PARTIAL, WHOLE, TypedSink, assert_mutations, exact, millis, paired, typed_row

CHANGING = {"rows": 16, "repartition_every": 60, "schema_changes_every": 120}


def catalogue_queries(simulator):
    return [
        call for call in simulator.calls() if "information_schema.columns" in call.get("sql", "")
    ]


def test_whole_rows_are_exact_and_need_only_the_record(site, tmp_path, dialect):
    simulator = site.simulate(
        dialect=dialect, capture=WHOLE, backlog=1500, random_chunks=True, **CHANGING
    )
    avro, lines = TypedSink(tmp_path, "avro"), TypedSink(tmp_path, "lines", encoding="json")
    site.drain(simulator, avro, lines)
    assert_mutations(avro, simulator.truth())
    assert_mutations(lines, simulator.truth())
    assert not simulator.calls("StreamingRead")
    assert len(catalogue_queries(simulator)) == 1, "only the start lists the tables"
    printed = json_lines(site.spanline("cat", *avro.files()).wait().output)
    # `cat` prints what Avro holds: six digits in a TIMESTAMP, and the rest in the maps of nanos.
    micros = json.loads(re.sub(r'(\.\d{6})\d{3}Z"', r'\1Z"', json.dumps(lines.records())))
    assert {r["id"]: r for r in printed} == {r["id"]: r for r in micros}


@pytest.mark.parametrize("capture", PARTIAL)
def test_partial_rows_are_looked_up_or_named(site, tmp_path, dialect, capture):
    simulator = site.simulate(
        dialect=dialect, capture=capture, backlog=1000, random_chunks=True, **CHANGING
    )
    whole = TypedSink(tmp_path, "whole", rows="lookup")
    part = TypedSink(tmp_path, "part", rows="captured", encoding="json")
    mods = FileSink(tmp_path)
    site.drain(simulator, whole, part, mods)
    truth = simulator.truth()
    assert_mutations(whole, truth)
    assert_mutations(part, truth)
    assert_exactly_once(mods.records(), truth)
    assert any(record["missing_before"] for record in part.records())
    assert len(catalogue_queries(simulator)) < 100

    reads = simulator.calls("StreamingRead")
    lacking = ["UPDATE"] if capture == "OLD_AND_NEW_VALUES" else ["UPDATE", "DELETE"]
    twice = sum(c["mod_type"] == "UPDATE" for c in truth) if capture == "NEW_VALUES" else 0
    needed = sum(c["mod_type"] in lacking for c in truth) + twice
    assert len(reads) < sum(read["keys"] for read in reads) <= needed
    streams = {query["connection"] for query in simulator.partition_queries()}
    assert not streams & {read["connection"] for read in reads}


def test_look_ups_are_made_only_for_the_sinks_that_ask(site, tmp_path):
    simulator = site.simulate(backlog=400)
    whole = TypedSink(tmp_path, "whole", rows="lookup", tables=["Accounts"])
    site.drain(simulator, whole, TypedSink(tmp_path, "part", rows="captured"))
    reads = simulator.calls("StreamingRead")
    assert {read["table"] for read in reads} == {"Accounts"}
    columns = len(next(c for c in simulator.truth() if c["table"] == "Accounts")["column_types"])
    assert all(len(read["columns"]) < columns for read in reads)


def test_look_ups_keep_the_order_on_a_bad_network(site, tmp_path):
    faults = [
        f"kind={kind},method=StreamingRead"
        for kind in (
            "delay,duration=30ms,probability=0.1",
            "unavailable,probability=0.05",
            "reset,probability=0.02",
            "silent,after=20",
        )
    ]
    faults += ["kind=expire-sessions,probability=0.002", "kind=unavailable,probability=0.01"]
    simulator = site.simulate(
        capture="NEW_VALUES",
        backlog=2500,
        partitions=2,
        faults=faults,
        **CHANGING | {"repartition_every": 900},
    )
    sink = TypedSink(tmp_path, rows="lookup")
    site.drain(simulator, sink, silence_timeout="500ms", worker={"memory": "1MiB"})
    assert_mutations(sink, simulator.truth())
    assert {"UNAVAILABLE", "client cancelled"} <= {
        read["outcome"] for read in simulator.calls("StreamingRead")
    }


@pytest.mark.parametrize("rows", ["lookup", "captured"])
def test_schema_changes_are_followed_live(site, tmp_path, rows):
    simulator = site.simulate(backlog=50, rate=400, live_changes=900, **CHANGING)
    sink = TypedSink(tmp_path, rows=rows)
    worker = site.start(simulator, sink)
    worker.wait_for_records(sink, 950)
    worker.stop()
    assert_mutations(sink, simulator.wait_for_truth(950))
    assert len(catalogue_queries(simulator)) < 150


QUICK_KILLS = {("googlesql", "OLD_AND_NEW_VALUES"), ("postgresql", WHOLE)}


@pytest.mark.parametrize(
    ("dialect", "capture"),
    [
        pytest.param(
            dialect, capture, marks=[] if (dialect, capture) in QUICK_KILLS else pytest.mark.slow
        )
        for dialect in ("googlesql", "postgresql")
        for capture in (WHOLE, *PARTIAL)
    ],
)
def test_kills_change_nothing_in_the_records(site, tmp_path, dialect, capture):
    simulator = site.simulate(
        dialect=dialect, capture=capture, backlog=1200, throttle=500, **CHANGING
    )
    sinks = [
        TypedSink(tmp_path, "whole", rows="lookup", commit_interval="5ms", roll_interval="20ms"),
        TypedSink(tmp_path, "part", rows="captured", commit_interval="90ms", roll_interval="1s"),
    ]
    site.configure(simulator, *sinks, end=simulator.last_commit)
    chance = random.Random(capture)
    for _ in range(4):
        shown = len(sinks[0].records())
        worker = site.run()
        worker.wait_for_records(sinks[0], shown + 1)
        time.sleep(chance.uniform(0, 0.1))
        worker.kill()
    assert 0 < len(sinks[0].records()) < 1200
    simulator.restart(throttle=0)
    site.run().wait()
    for sink in sinks:
        assert_mutations(sink, simulator.truth())


def test_past_version_retention_the_columns_come_from_the_stream(site, tmp_path):
    simulator = site.simulate(backlog=1000, partitions=1, **CHANGING | {"repartition_every": 0})
    simulator.restart(now=utc(simulator.origin, hours=3))
    sink = TypedSink(tmp_path, rows="captured", roll_interval="1h")
    site.drain(simulator, sink)
    for change, record in paired(sink.records(), simulator.truth()):
        named = set(record["missing_after"])
        assert not named & set(change["new_values"])
    assert len(sink.files()) < 40
    assert len(catalogue_queries(simulator)) < 50


def test_look_ups_past_version_retention_stop_and_lose_nothing(site, tmp_path):
    simulator = site.simulate(backlog=300, version_retention="2h")
    sink = TypedSink(tmp_path, rows="lookup")
    site.drain(simulator, sink, end=time_at(simulator.truth(), 0.5))
    site.configure(simulator, sink, end=simulator.last_commit)
    assert "retained for another 1h" in site.check().wait().output

    simulator.restart(now=utc(simulator.origin, hours=3))
    assert "version retention" in site.check().wait(1).output
    message = site.run().failure()
    assert "version_retention_period" in message and 'rows = "captured"' in message
    simulator.restart(now=None)
    site.run().wait()
    assert_mutations(sink, simulator.truth())


def test_partial_rows_need_a_choice(site, tmp_path, dialect):
    simulator = site.simulate(dialect=dialect, backlog=50)
    sink = TypedSink(tmp_path)
    message = site.start(simulator, sink).failure()
    ways = [message.index(way) for way in ("ALTER CHANGE STREAM", '"lookup"', '"captured"')]
    assert ways == sorted(ways) and simulator.stream in message
    assert "ALTER CHANGE STREAM" in site.check().wait(1).output
    assert not sink.files()


def test_older_partial_records_stop_it_after_the_stream_was_altered(site, tmp_path):
    simulator = site.simulate(backlog=400, capture_after=f"200={WHOLE}")
    message = site.start_bounded(simulator, TypedSink(tmp_path)).failure()
    assert (
        "OLD_AND_NEW_VALUES sends only part" in message
        and "before the stream was altered" in message
    )
    sink = TypedSink(tmp_path, rows="lookup")
    site.drain(simulator, sink)
    truth = simulator.truth()
    assert_mutations(sink, truth)
    altered = next(c["commit_timestamp"] for c in truth if c["value_capture_type"] == WHOLE)
    assert all(utc(read["read_timestamp"]) < altered for read in simulator.calls("StreamingRead"))


def test_schemas_are_compatible_both_ways_and_can_be_found_by_fingerprint(site, tmp_path):
    simulator = site.simulate(capture=WHOLE, backlog=1200, **CHANGING)
    sink = TypedSink(tmp_path, roll_interval="1h")
    site.drain(simulator, sink, worker={"schema_path": tmp_path / "schemas"})
    schemas = sink.schemas("Accounts")
    assert len(schemas) >= 3
    for schema in schemas:
        canonical = fastavro.schema.to_parsing_canonical_form(schema)
        fingerprint = bytes.fromhex(fastavro.schema.fingerprint(canonical, "CRC-64-AVRO"))[
            ::-1
        ].hex()
        assert json.loads((tmp_path / "schemas" / f"{fingerprint}.avsc").read_text()) == schema
        printed = site.spanline("schema", site.config, "--fingerprint", fingerprint).wait().output
        assert json.loads(printed) == schema
        for path in (sink.path / "Accounts").iterdir():
            with path.open("rb") as file:
                reader = fastavro.reader(
                    file, reader_schema=schema, handle_unicode_errors="replace"
                )
                assert list(reader)
    assert (
        "has no schema" in site.spanline("schema", site.config, "--fingerprint", "0" * 16).failure()
    )


def test_the_schema_command_prints_what_a_run_writes(site, tmp_path, dialect):
    simulator = site.simulate(dialect=dialect, capture=WHOLE, backlog=300)
    sink = TypedSink(tmp_path, exclude_columns=["Balance"])
    site.configure(simulator, sink, end=simulator.last_commit)
    printed = json_lines(site.spanline("schema", site.config, "--labels").wait().output)
    one = site.spanline("schema", site.config, "accounts").wait().output
    assert "did you mean" in site.spanline("schema", site.config, "acounts").failure()
    assert not site.state_dir.exists()
    site.run().wait()
    for table in sink.path.glob("[!_]*"):
        [schema] = sink.schemas(table.name)
        assert schema in [line["schema"] for line in printed]
        assert (schema == json.loads(one)) == (table.name.lower() == "accounts")


def scripted(columns, *mods, mod_type="INSERT", capture=WHOLE):
    """A script of one record of table T, whose key is Id."""
    types = {"Id": {"code": "INT64"}} | columns
    record = {
        "commit_timestamp": "2026-01-01T00:00:01.234567Z",
        "record_sequence": "00000000",
        "server_transaction_id": "t",
        "is_last_record_in_transaction_in_partition": True,
        "table_name": "T",
        "column_types": [
            {"name": name, "type": type_, "is_primary_key": name == "Id", "ordinal_position": place}
            for place, (name, type_) in enumerate(types.items(), 1)
        ],
        "mods": [
            {"keys": {"Id": str(i)}, "new_values": new, "old_values": old}
            for i, (new, old) in enumerate(mods)
        ],
        "mod_type": mod_type,
        "value_capture_type": capture,
        "number_of_records_in_transaction": 1,
        "number_of_partitions_in_transaction": 1,
    }
    return {"now": "2026-01-01T00:01:00Z", "partitions": {"P": [{"data_change_record": record}]}}


def start_script(site, script, *sinks):
    simulator = site.simulate(script=script, capture=WHOLE)
    return site.start(simulator, *sinks, start="2026-01-01T00:00:00Z", end="2026-01-01T00:00:02Z")


def test_an_unknown_type_is_warned_of_once(site, tmp_path):
    row, sink = {"Shape": {"x": [1, 2]}}, TypedSink(tmp_path)
    script = scripted({"Shape": {"code": "GEOGRAPHY"}}, (row, {}), (row, {}))
    [warning] = start_script(site, script, sink).wait().messages("warn")
    assert "T.Shape" in warning
    assert json.loads(sink.records()[0]["after"]["Shape"]) == row["Shape"]


TIME = {"code": "TIMESTAMP"}
TIME_COLUMNS = {"At": TIME, "all$": {"code": "ARRAY", "array_element_type": TIME}}
OLD_TIMES = {"At": "1969-12-31T23:59:59.999999001Z", "all$": ["2026-01-01T00:00:00.000001Z"]}
NEW_TIMES = {
    "At": "2026-01-01T00:00:00.123456789Z",
    "all$": ["0001-01-01T00:00:00.000000010Z", None, "9999-12-31T23:59:59.999999999Z"],
}
OLD_NANOS, NEW_NANOS = {"At": 1}, {"At": 789, "all_x24[0]": 10, "all_x24[2]": 999}


def run_times(site, *sinks):
    mods = (NEW_TIMES, OLD_TIMES), ({"At": None, "all$": []}, {})
    script = scripted(TIME_COLUMNS, *mods, mod_type="UPDATE")
    assert not start_script(site, script, *sinks).wait().messages("warn")


def nanos_of(sink):
    return [(record["nanos_before"], record["nanos_after"]) for record in sink.records()]


def test_a_timestamp_keeps_all_its_digits(site, tmp_path):
    avro, lines = TypedSink(tmp_path, "avro"), TypedSink(tmp_path, "lines", encoding="json")
    text = TypedSink(tmp_path, "text", timestamps="text")
    chronon = TypedSink(tmp_path, "chronon", format="chronon")
    flat = TypedSink(tmp_path, "flat", format="chronon", chronon_layout="flat")
    run_times(site, avro, lines, text, chronon, flat)
    for sink in avro, lines, chronon:
        assert nanos_of(sink) == [(OLD_NANOS, NEW_NANOS), ({}, {})]
    assert [row["change_nanos"] for row in flat.records()] == [OLD_NANOS, NEW_NANOS, {}, {}]
    assert utc(avro.records()[0]["before"]["At"]) == "1969-12-31T23:59:59.999999Z"
    assert list(lines.records()[0]["before"].values())[1:] == list(OLD_TIMES.values())
    for sink in lines, text:
        assert list(sink.records()[0]["after"].values())[1:] == list(NEW_TIMES.values())
    assert nanos_of(text) == [({}, {})] * 2


def test_the_digits_of_a_hidden_timestamp_are_hidden_too(site, tmp_path):
    settings = {
        "shown": {},
        "masked": {
            "mask_columns": ["TimestampValue=hash", "TimestampArray=null"],
            "mask_key": "k" * 16,
        },
        "constant": {
            "mask_columns": ["TimestampValue=constant:2000-01-01T00:00:00.000000005Z"],
            "exclude_columns": ["TimestampArray"],
        },
    }
    shown, masked, constant = (TypedSink(tmp_path, name, **s) for name, s in settings.items())
    site.drain(site.simulate(capture=WHOLE, backlog=400), shown, masked, constant)

    def digits(sink):
        entries = (entry for maps in nanos_of(sink) for each in maps for entry in each.items())
        return {(path[:14], nanos) for path, nanos in entries if path.startswith("Timestamp")}

    assert {path for path, _ in digits(shown)} == {"TimestampValue", "TimestampArray"}
    assert not digits(masked) and digits(constant) == {("TimestampValue", 5)}


def test_schemas_with_and_without_the_maps_of_nanos_read_each_other(site, tmp_path):
    sink = TypedSink(tmp_path)
    run_times(site, sink)
    [schema], [path] = sink.schemas("T"), sink.files()
    older = schema | {"fields": [f for f in schema["fields"] if "nanos" not in f["name"]]}
    with path.open("rb") as file, (tmp_path / "older").open("w+b") as copy:
        fastavro.writer(copy, older, fastavro.reader(file, reader_schema=older))
        copy.seek(0)
        back = list(fastavro.reader(copy, reader_schema=schema))
    assert back == [r | {"nanos_before": {}, "nanos_after": {}} for r in sink.records()]


def test_a_column_that_an_insert_leaves_out_is_not_taken_for_null(site, tmp_path):
    sink = TypedSink(tmp_path)
    start_script(site, scripted({"A": {"code": "BOOL"}}, ({}, {}), ({"A": None}, {})), sink).wait()
    assert [record["missing_after"] for record in sink.records()] == [["A"], []]


def test_a_value_of_the_wrong_type_stops_it_and_names_the_column(site, tmp_path):
    sink, mods = TypedSink(tmp_path, "typed"), FileSink(tmp_path)
    script = scripted({"N": {"code": "INT64"}}, ({"N": "1"}, {}), ({"N": "many"}, {}))
    message = start_script(site, script, mods, sink).failure()
    assert all(word in message for word in ("table T", "column N", '{"Id":"1"}', "2026-01-01"))
    assert not sink.records() and 'sink "typed"' in message


def test_the_event_time_comes_from_ts_column(site, tmp_path):
    old, new = "1969-12-31T23:59:59.9995Z", "2025-06-01T12:00:00Z"
    changes = ({"ts": new}, {"ts": old}), ({"ts": None}, {"ts": new})
    script = scripted({"ts": {"code": "TIMESTAMP"}}, *changes, mod_type="UPDATE")
    plain = TypedSink(tmp_path, "plain", ts_column="T.ts")
    chronon = TypedSink(tmp_path, "chronon", ts_column="ts", format="chronon")
    flat = TypedSink(tmp_path, "flat", ts_column="ts", format="chronon", chronon_layout="flat")
    start_script(site, script, plain, chronon, flat).wait()
    commit = millis("2026-01-01T00:00:01.234567Z")
    assert [(r["ts"], r["mutation_ts"]) for r in plain.records()] == [
        (millis(new), commit),
        (commit, commit),
    ]
    rows = [record[side] for record in chronon.records() for side in ("before", "after")]
    expected = [(-1, True), (millis(new), False), (millis(new), True), (commit, False)]
    assert [(row["ts"], row["is_before"]) for row in rows] == expected
    assert utc(rows[0]["ts_"]) == utc(old)
    assert [{name: row[name] for name in rows[0]} for row in flat.records()] == rows
    ids = [row["change_id"] for row in flat.records()]
    assert ids == sorted(set(ids)) and flat.records()[0]["ds"] == "2026-01-01"


def test_a_table_that_the_catalogue_hides_takes_its_columns_from_the_stream(site, tmp_path):
    bools = {"A": {"code": "BOOL"}, "B": {"code": "BOOL"}}
    script = scripted(bools, ({"A": True, "B": True}, {}), capture=PARTIAL[0])
    update = scripted(
        {"B": bools["B"]}, ({"B": False}, {"B": True}), mod_type="UPDATE", capture=PARTIAL[0]
    )
    update["partitions"]["P"][0]["data_change_record"]["record_sequence"] = "00000001"
    sink = TypedSink(tmp_path, rows="captured")
    assert "grant SELECT" in start_script(site, update, sink).failure()
    script["partitions"]["P"] += update["partitions"]["P"]
    assert "INFORMATION_SCHEMA" in start_script(site, script, sink).wait().messages("warn")[0]
    assert [record["missing_after"] for record in sink.records()] == [[], ["A"]]


def test_look_ups_get_through_schema_changes_that_were_undone(site, tmp_path):
    simulator = site.simulate(backlog=2500, rows=16, schema_changes_every=100)
    start = time_at(simulator.truth(), 0.5)
    sink = TypedSink(tmp_path, rows="lookup")
    site.drain(simulator, sink, start=start)
    changes = [change for change in simulator.truth() if change["commit_timestamp"] >= start]
    for change, record in paired(sink.records(), changes):
        for side in filter(change.get, ["before", "after"]):
            assert exact(record[side]).items() <= exact(typed_row(change, side)).items()


def test_a_start_that_look_ups_cannot_reach_is_not_stored(site, tmp_path):
    simulator = site.simulate(backlog=50, rate=0)
    simulator.restart(now=utc(simulator.origin, hours=3))
    sink = TypedSink(tmp_path, rows="lookup")
    assert "start: " in site.start(simulator, sink, start=simulator.origin).failure()
    message = site.start(simulator, sink, start="earliest").failure()
    edge = message.partition("a time after ")[2].partition(",")[0]
    assert utc(simulator.origin, hours=2) < utc(edge) < utc(simulator.origin, hours=2, minutes=2)
    worker = site.start(simulator, sink, start=edge)
    assert utc(worker.wait_for_log(r"starting at (\S+)")[1]) == utc(edge)
    worker.stop()


def test_a_look_up_that_takes_longer_than_silence_timeout_gets_through(site, tmp_path):
    slow = "kind=delay,method=StreamingRead,duration=300ms,times=0"
    simulator = site.simulate(capture="NEW_ROW", backlog=30, rows=16, faults=[slow])
    sink = TypedSink(tmp_path, format="mutation", rows="lookup")
    worker = site.start_bounded(simulator, sink, silence_timeout="200ms")
    worker.wait()
    assert "nothing came within silence_timeout" in worker.log
    assert len(sink.records()) == len(simulator.truth())


def test_look_ups_wait_for_a_stalled_sink(site, tmp_path):
    simulator = site.simulate(
        capture="NEW_VALUES",
        backlog=600,
        rows=16,
        large_value="256KiB",
        partitions=1,
        repartition_every=0,
        faults=["kind=delay,method=StreamingRead,duration=100ms,times=0"],
    )
    stall = tmp_path / "stall"
    stall.touch()
    settings = {
        "format": "mutation",
        "rows": "lookup",
        "tables": ["Samples"],
        "operations": ["UPDATE", "DELETE"],
    }
    sink = FaultySink(tmp_path, stall_while=stall, **settings)
    worker = site.start_bounded(
        simulator, sink, silence_timeout="200ms", worker={"memory": "1MiB", "threads": 1}
    )
    worker.wait_for_log("is not keeping up")
    reads_while_stalled = len(simulator.calls("StreamingRead"))
    stall.unlink()
    worker.wait()
    assert reads_while_stalled < len(simulator.calls("StreamingRead")) * 0.8


def test_names_and_constants_never_make_a_wrong_schema(site, tmp_path):
    columns = {"a$": {"code": "BOOL"}, "a_x24": {"code": "BOOL"}, "Doc": {"code": "JSON"}}
    script = scripted(columns, ({"a$": True, "a_x24": False, "Doc": "{}"}, {}))
    sinks = [TypedSink(tmp_path, name, format=name) for name in ("mutation", "debezium")]
    record = TypedSink(tmp_path, format="record", mask_columns=["future:Doc=constant:redacted"])
    start_script(site, script, record, *sinks).wait()
    for sink in sinks:
        assert sink.records()[0]["after"] == {
            "Id": 0,
            "a_x24_x00": True,
            "a_x24": False,
            "Doc": "{}",
        }
    assert record.records()[0]["rowType"][-1]["type"]["code"] == '{"code":"STRING"}'


def test_a_hidden_column_cannot_give_the_event_time(site, tmp_path):
    simulator = site.simulate(backlog=10, capture=WHOLE)
    sink = TypedSink(tmp_path, ts_column="UpdatedAt", exclude_columns=["*At"])
    assert (
        "is hidden by include_columns, exclude_columns or mask_columns"
        in site.start(simulator, sink).failure()
    )
