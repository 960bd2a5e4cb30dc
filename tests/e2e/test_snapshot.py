"""start = "snapshot": every row once, then every change after it."""

import json
import random
import re
import shutil
import time

import pytest
from kafka_sink import KafkaSink
from sinks import FaultySink, FileSink, JournalSink
from truth import assert_exactly_once, committed, first_arrivals, utc
from typed import WHOLE, TypedSink, exact, key_of, paired, typed_row

BAD_NETWORK = [
    f"kind={kind},table=*,probability=0.0005,mid-value=true"
    for kind in ("unavailable", "reset", "drop")
] + ["kind=ok,table=*,probability=0.001"]


def snapshot_time(worker):
    return utc(worker.wait_for_log(r"with \w+ snapshot at (\S+)")[1])


def rows_at(changes, time):
    """The change that left each row as it was then."""
    rows = {}
    for change in changes:
        if change["commit_timestamp"] <= time:
            rows[change["table"], key_of(change)] = change
    return {row: change for row, change in rows.items() if change["after"]}


def assert_snapshot_then_stream(mods, truth, time):
    """For records of the format mod."""
    snapshot = [mod for mod in mods if mod["snapshot"]]
    rows = rows_at(truth, time)
    assert sorted((mod["tableName"], mod["keysJson"]) for mod in snapshot) == sorted(rows)
    for mod in snapshot:
        change = rows[mod["tableName"], mod["keysJson"]]
        assert (mod["modType"], mod["commitTimestamp"]) == ("INSERT", time)
        assert json.loads(mod["newValuesJson"]) | change["keys"] == change["after"]
    assert_exactly_once(
        [mod for mod in mods if not mod["snapshot"]], truth, committed(utc(time, microseconds=1))
    )
    last_ids = {}
    for mod in mods:
        assert last_ids.get((mod["tableName"], mod["keysJson"]), "") < mod["id"]
        last_ids[mod["tableName"], mod["keysJson"]] = mod["id"]


def wait_for_all(worker, simulator, count, time, sinks):
    truth = simulator.wait_for_truth(count)
    expected = len(rows_at(truth, time)) + sum(
        change["commit_timestamp"] > time for change in truth
    )
    for sink in sinks:
        worker.wait_until(lambda s=sink: len({r["id"] for r in s.records()}) >= expected, sink.name)
    return truth


def test_snapshot_rows_are_like_streamed_ones_in_every_format(site, tmp_path, dialect):
    simulator = site.simulate(
        dialect=dialect,
        capture=WHOLE,
        rows=700,
        backlog=4000,
        rate=300,
        live_changes=500,
        random_chunks=True,
    )
    mods, typed = FileSink(tmp_path), TypedSink(tmp_path, "typed", roll_interval="1h")
    others = [
        TypedSink(tmp_path, name, format=name, roll_interval="1h")
        for name in ("chronon", "record", "debezium")
    ]
    worker = site.start(simulator, mods, typed, *others, start="snapshot")
    time = snapshot_time(worker)
    truth = wait_for_all(worker, simulator, 4500, time, [mods])
    worker.stop()
    assert_snapshot_then_stream(mods.records(), truth, time)

    rows = rows_at(truth, time)
    snapshot = [record for record in typed.records() if record["snapshot"]]
    assert len(snapshot) == len(rows)
    for record in snapshot:
        assert exact(record["after"]) == exact(
            typed_row(rows[record["table"], record["key"]], "after")
        )
        assert record["before"] is None and not record["missing_after"]
    paired(
        [r for r in typed.records() if not r["snapshot"]],
        [c for c in truth if c["commit_timestamp"] > time],
    )
    for sink in typed, *others:
        assert all(len(sink.schemas(table.name)) == 1 for table in sink.path.glob("[!_]*"))
    chronon, record, debezium = (sink.records() for sink in others)
    assert sum(r["snapshot"] for r in chronon) == sum(r["op"] == "r" for r in debezium) == len(rows)
    assert sum(r["metadata"] is None for r in record) == len(rows)

    reads = simulator.calls("StreamingRead")
    assert {(read["priority"], utc(read["read_timestamp"])) for read in reads} == {("LOW", time)}
    tables = {table for table, _ in rows}
    assert set(re.findall(r"snapshot: table (\S+) is read", worker.log)) == tables


@pytest.mark.parametrize(
    ("seed", "mode"),
    [
        (1, None),
        (2, "mutable"),
        *(pytest.param(seed, None, marks=pytest.mark.slow) for seed in (3, 4)),
    ],
)
def test_kills_before_at_and_after_the_handover_lose_and_repeat_nothing(site, tmp_path, seed, mode):
    simulator = site.simulate(
        seed=seed,
        dialect=["googlesql", "postgresql"][seed % 2],
        partition_mode=mode,
        rows=900,
        backlog=5000,
        rate=200,
        live_changes=1200,
        repartition_every=150,
        throttle_rows=2500,
        faults=BAD_NETWORK,
    )
    journal = JournalSink(tmp_path, "journal", commit_interval="10ms")
    lake = FileSink(tmp_path, commit_interval="150ms", roll_interval="400ms")
    plain = FaultySink(tmp_path, "plain", commit_interval="60ms")
    worker = site.start(simulator, journal, lake, plain, start="snapshot")
    at = snapshot_time(worker)
    chance, kills_in_snapshot = random.Random(seed), 0
    while True:
        shown = len(journal.records())
        worker.wait_until(
            lambda w=worker, n=shown: len(journal.records()) > n + 150 or "stream follows" in w.log,
            "rows",
        )
        handed_over = "stream follows" in worker.log or "from the stored position" in worker.log
        time.sleep(0 if handed_over else chance.uniform(0, 0.1))
        worker.kill()
        worker = site.run()
        if handed_over:
            break
        kills_in_snapshot += 1
    worker.wait_until(
        lambda: not all(record["snapshot"] for record in journal.records()), "the stream"
    )
    worker.kill()
    worker = site.run()
    truth = wait_for_all(worker, simulator, 6200, at, [journal, lake, plain])
    worker.stop()
    assert kills_in_snapshot >= 2
    for records in journal.records(), lake.records(), first_arrivals(plain.records()):
        assert_snapshot_then_stream(records, truth, at)
    assert not any("snapshot" in key for key in journal.checkpoint_keys())


@pytest.mark.slow
@pytest.mark.unsanitized
def test_kafka_alone_carries_a_snapshot_through_kills_and_a_lost_state(site, broker):
    simulator = site.simulate(rows=900, backlog=5000, rate=100, live_changes=500, throttle_rows=500)
    bus = KafkaSink(broker)
    worker = site.start(simulator, bus, start="snapshot")
    at = snapshot_time(worker)
    shown = 0
    for _ in range(2):
        bus.wait_for(worker, shown + 1)
        worker.kill()
        shown = bus.count()
        shutil.rmtree(site.state_dir)
        worker = site.run()
        assert snapshot_time(worker) == at
    simulator.restart(throttle_rows=None)
    truth = simulator.wait_for_truth(5500)
    bus.wait_for(worker, len(rows_at(truth, at)) + sum(c["commit_timestamp"] > at for c in truth))
    worker.stop()
    assert_snapshot_then_stream(bus.records(), truth, at)


def test_a_large_table_is_read_in_ranges_and_only_for_the_sinks_that_take_it(site, lake):
    simulator = site.simulate(rows=4000, backlog=20000, rate=0)
    lake.settings["tables"] = ["Transfers"]
    worker = site.start(
        simulator, lake, start="snapshot", snapshot_priority="medium", worker={"memory": "1MiB"}
    )
    time = snapshot_time(worker)
    rows = [row for row in rows_at(simulator.truth(), time) if row[0] == "Transfers"]
    worker.wait_for_records(lake, len(rows))
    worker.stop()
    assert sorted((mod["tableName"], mod["keysJson"]) for mod in lake.records()) == sorted(rows)
    reads = simulator.calls("StreamingRead")
    assert {(read["table"], read["priority"]) for read in reads} == {("Transfers", "MEDIUM")}
    ranges = [read["rows"] for read in reads if len(read["columns"]) > 3]
    assert len(ranges) >= 3 and sum(ranges) == len(rows)


def test_a_snapshot_goes_on_after_an_outage_past_version_retention(site, lake):
    simulator = site.simulate(rows=900, backlog=4000, rate=0, throttle_rows=1500)
    site.configure(simulator, lake, start="snapshot")
    assert "would take the snapshot" in site.check().wait().output
    worker = site.run()
    rows = rows_at(simulator.truth(), snapshot_time(worker))
    worker.wait_for_records(lake, 1)
    assert "stream follows" not in worker.stop().log

    simulator.restart(now=utc(simulator.started_at, hours=2), throttle_rows=None)
    assert "would go on with the snapshot" in site.check().wait().output
    worker = site.run()
    worker.wait_for_log("stream follows")
    worker.stop()
    assert sorted((mod["tableName"], mod["keysJson"]) for mod in lake.records()) == sorted(rows)
    assert len({mod["commitTimestamp"] for mod in lake.records()}) == 2


def test_a_masked_key_is_in_no_id(site, tmp_path):
    simulator = site.simulate(backlog=100, rate=0)
    settings = {"tables": ["Accounts"], "mask_columns": ["AccountId=hash"]}
    sinks = [FileSink(tmp_path, name, mask_key=name * 16, **settings) for name in "ab"]
    worker = site.start(simulator, *sinks, start="snapshot")
    worker.wait_for_log("stream follows")
    worker.stop()
    first, second = ({mod["id"] for mod in sink.records()} for sink in sinks)
    assert first and len(first) == len(second) and not first & second


@pytest.mark.parametrize(
    ("watch", "grant", "words"),
    [
        ("Accounts,Transfers", "Accounts", "table Transfers"),
        ("Accounts(Balance,Note)", "Accounts(AccountId,Balance)", "column Note of table Accounts"),
        ("Accounts", "Accounts(AccountId,Balance)", "all the columns of table Accounts"),
        (None, "Accounts(AccountId,Balance)", "all the columns of table Accounts"),
        ("Accounts(Balance)", "Accounts(Balance)", "all the columns of table Accounts"),
    ],
)
def test_a_role_that_cannot_see_what_is_watched_gets_no_snapshot(
    site, lake, dialect, watch, grant, words
):
    simulator = site.simulate(dialect=dialect, backlog=200, rate=0, watch=watch, grant=grant)
    site.configure(simulator, lake, start="snapshot", role="reader")
    report = site.check().wait(1).output.lower()
    assert words.lower() in report and "grant select" in report


def test_a_role_needs_only_what_is_watched_and_taken(site, lake, dialect):
    grant = "Accounts(AccountId,Balance),audit.Events"
    watch = "Accounts(Balance),Transfers,audit.Events"
    simulator = site.simulate(dialect=dialect, backlog=200, rate=0, watch=watch, grant=grant)
    left_out = "transfers" if dialect == "postgresql" else "Transfers"
    lake.settings["exclude_tables"] = [left_out]
    worker = site.start(simulator, lake, start="snapshot", role="reader")
    rows = [row for row in rows_at(simulator.truth(), snapshot_time(worker)) if row[0] != left_out]
    worker.wait_for_log("stream follows")
    worker.stop()
    assert sorted((mod["tableName"], mod["keysJson"]) for mod in lake.records()) == sorted(rows)
    assert "FOR ALL" not in worker.log


def test_a_role_is_warned_that_for_all_may_cover_tables_that_it_cannot_see(site, lake):
    simulator = site.simulate(backlog=50, rate=0, grant="Accounts")
    site.configure(simulator, lake, start="snapshot", role="reader")
    assert any("FOR ALL" in warning for warning in site.check().wait().messages("warn"))


def test_a_grant_that_is_lost_during_the_snapshot_stops_it(site, lake):
    simulator = site.simulate(rows=900, backlog=4000, rate=0, throttle_rows=1000, watch="Accounts")
    worker = site.start(simulator, lake, start="snapshot", role="reader")
    worker.wait_for_records(lake, 1)
    worker.stop()
    simulator.restart(grant="Accounts(AccountId,Balance)")
    assert "all the columns of table Accounts" in site.run().failure()


def test_a_table_that_shows_no_key_but_has_two_rows_is_refused(site, lake):
    hidden_key = dict.fromkeys(["watch", "grant"], "Accounts(Balance)")
    simulator = site.simulate(backlog=200, rate=0, **hidden_key)
    assert "two rows" in site.start(simulator, lake, start="snapshot").failure()
    assert not lake.records()


def test_a_suspended_stream_has_no_tables_to_copy(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=200, rate=0, suspended=True)
    worker = site.start(simulator, lake, start="snapshot")
    worker.wait_until(lambda: len(simulator.partition_queries()) > 3, "the stream")
    assert any("watches no table" in warning for warning in worker.stop().messages("warn"))
    assert not simulator.calls("StreamingRead")


def test_a_snapshot_runs_only_a_little_ahead_of_a_stalled_sink(site, tmp_path):
    simulator = site.simulate(workload="uniform", backlog=60_000, rate=0, truth=False)
    (tmp_path / "stall").touch()
    sink = FaultySink(tmp_path, stall_while=tmp_path / "stall", interruptible=True)
    settings = {"threads": 1, "shutdown_timeout": "1s"}
    worker = site.start(simulator, sink, start="snapshot", silence_timeout="1s", worker=settings)
    worker.wait_for_log("is not keeping up")
    assert int(re.search(r"this run read (\d+)", worker.stop(status=1).log)[1]) < 20_000
