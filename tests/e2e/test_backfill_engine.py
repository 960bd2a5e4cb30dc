"""A backfill sends a table's rows among its live changes, each in its place."""

import json
import random
import re
import time

import pytest
from api import Api
from copies import (
    BACKFILL,
    ask,
    assert_backfilled,
    finish,
    serve_bank,
    table_states,
    wait_for_copy,
    wait_for_rows,
)
from kafka_sink import KafkaSink
from sinks import FaultySink, FileSink, JournalSink
from truth import assert_exactly_once, committed, first_arrivals, utc

LIVE = {"rows": 300, "backlog": 1500, "rate": 150}


def after_backlog(simulator):
    return utc(simulator.last_commit, microseconds=1)


def assert_only_changes(sink, simulator, since, until):
    records = list(filter(committed(until=until), sink.records()))
    assert_exactly_once(records, simulator.truth(), committed(since, until))


def kill_until_done(site, api, seed):
    """Kills the worker at once, and then each time that it has got a little further."""
    chance, kills_half_way = random.Random(seed), 0
    while True:
        time.sleep(chance.uniform(0, 0.1))
        state = api.get(BACKFILL)["state"]
        api.worker.kill()
        api = Api(site.run())
        api.wait_for_state("RUNNING")
        if state == "done":
            assert kills_half_way >= 2
            return api
        kills_half_way += 1
        wait_for_rows(api, chance.randrange(1, 200))


@pytest.mark.parametrize(
    ("seed", "mode"),
    [
        (1, None),
        (2, "mutable"),
        pytest.param(3, "mutable", marks=pytest.mark.slow),
        pytest.param(4, None, marks=pytest.mark.slow),
    ],
)
def test_kills_during_a_backfill_lose_repeat_and_reorder_nothing(site, tmp_path, seed, mode):
    dialect = ["googlesql", "postgresql"][seed % 2]
    simulator = site.simulate(
        **LIVE,
        seed=seed,
        dialect=dialect,
        partition_mode=mode,
        repartition_every=60,
        throttle_rows=300,
    )
    tables = ["Accounts", "Transfers"] if dialect == "googlesql" else ["accounts", "transfers"]
    journal = JournalSink(tmp_path, "journal", commit_interval="10ms")
    lake = FileSink(tmp_path, commit_interval="150ms", roll_interval="400ms")
    plain = FaultySink(tmp_path, "plain", commit_interval="60ms")
    other = FileSink(tmp_path, "other")
    since = after_backlog(simulator)
    api = serve_bank(site, simulator, journal, lake, plain, other, start=since)
    ask(api, tables=tables, sinks=["journal", "lake", "plain"])
    until = finish(kill_until_done(site, api, seed), simulator)

    truth = simulator.truth()
    for sink in journal, lake:
        assert_backfilled(sink.records(), truth, until, since=since, tables=tables)
    arrivals = first_arrivals(plain.records())
    assert_backfilled(arrivals, truth, until, since=since, tables=tables, times=100)
    assert_only_changes(other, simulator, since, until)


@pytest.mark.slow
def test_a_compacted_topic_ends_with_each_keys_row_through_kills(site, broker):
    history = LIVE | {"rows": 700, "backlog": 3500}
    simulator = site.simulate(**history, repartition_every=60, throttle_rows=200)
    bus, since = KafkaSink(broker, tombstones=True), after_backlog(simulator)
    broker.create(bus.name, "cleanup.policy=compact", partitions=3)
    api = serve_bank(site, simulator, bus, start=since)
    ask(api, tables=["Accounts"])
    until = finish(kill_until_done(site, api, 1), simulator)
    assert_backfilled(bus.records(), simulator.truth(), until, since=since, tables=["Accounts"])
    keys = {}
    for message in bus.messages():
        if message["value"] is not None:
            mod = bus.decode(message["value"])
            place = message["key"], message["partition"]
            assert keys.setdefault((mod["tableName"], mod["keysJson"]), place) == place


def test_one_backfill_follows_another_of_other_tables(site, lake):
    simulator = site.simulate(**LIVE, repartition_every=100)
    since, tables = after_backlog(simulator), ["Accounts", "Samples", "Transfers"]
    api = serve_bank(site, simulator, lake, start=since)
    for table in *tables, "Accounts":
        ask(api, tables=[table])
        wait_for_copy(api)
    until = finish(api, simulator)
    assert_backfilled(lake.records(), simulator.truth(), until, since=since, tables=tables, times=2)


def test_a_read_that_hangs_holds_only_its_table_and_a_cancel_lets_that_go(site, lake):
    simulator = site.simulate(**LIVE, faults=["kind=silent,method=StreamingRead,times=0"])
    since = after_backlog(simulator)
    api = serve_bank(site, simulator, lake, start=since)
    ask(api, keys={"Accounts": [{"AccountId": "999999"}]})
    [read] = api.worker.wait_until(lambda: simulator.calls("StreamingRead"), "a read")

    def later_tables():
        time = utc(read["read_timestamp"])
        return [mod["tableName"] for mod in lake.records() if mod["commitTimestamp"] > time]

    api.worker.wait_until(lambda: len(later_tables()) > 50, "other tables' changes")
    assert "Accounts" not in later_tables()
    api.expect(202, "DELETE", BACKFILL)
    until = simulator.truth()[-1]["commit_timestamp"]
    api.wait_for_watermark(until)
    api.worker.stop()
    assert_only_changes(lake, simulator, since, until)


@pytest.mark.parametrize("direction", ["back", "forward"])
def test_a_backfill_goes_on_after_a_rewind(site, tmp_path, direction):
    simulator = site.simulate(**LIVE, throttle_rows=300)
    journal, since = JournalSink(tmp_path), after_backlog(simulator)
    api = serve_bank(site, simulator, journal, start=since)
    ask(api, tables=["Accounts"])
    wait_for_rows(api)
    api.stop()
    assert api.get(BACKFILL)["state"] == "running"
    before = journal.records()
    truth = simulator.wait_for_truth(len(simulator.truth()) + 30)
    to = since if direction == "back" else truth[-1]["commit_timestamp"]
    api.expect(200, "POST", "/spanline/connectors/bank/rewind", {"to": to, "skip": True})
    api.resume()
    until = finish(api, simulator)
    mods = [mod for mod in before if mod["snapshot"]] + journal.records()[len(before) :]
    mods.sort(key=lambda mod: mod["id"].encode())
    assert_backfilled(mods, simulator.truth(), until, since=to, tables=["Accounts"])


def memory_used(api):
    return float(re.search(r"^spanline_memory_used_bytes\S* (\S+)", api.get("/metrics"), re.M)[1])


def test_a_hot_table_and_a_stalled_sink_stay_within_a_tiny_memory(site, tmp_path):
    simulator = site.simulate(
        workload="uniform", backlog=600, rate=400, live_changes=1000, record_size="8KiB"
    )
    stall, since = tmp_path / "stall", after_backlog(simulator)
    slow, journal = FaultySink(tmp_path, "slow", stall_while=stall), JournalSink(tmp_path)
    api = serve_bank(site, simulator, slow, journal, start=since, worker={"memory": "1MiB"})
    ask(api)
    wait_for_rows(api)
    stall.touch()
    api.wait_for_activity("stuck")
    most = memory_used(api)
    stall.unlink()
    while api.get(BACKFILL)["state"] != "done":
        most = max(most, memory_used(api))
        wait_for_rows(api)
    until = finish(api, simulator)
    assert 0 < most < 3 << 20
    for sink in slow, journal:
        assert_backfilled(sink.records(), simulator.truth(), until, since=since)


@pytest.mark.slow
def test_a_backfill_ends_although_each_row_is_more_than_the_gate_may_hold(site, tmp_path):
    large = {"record_size": "600KiB", "chunk_size": "256KiB", "partitions": 16}
    simulator = site.simulate(
        workload="uniform", backlog=10, rate=30, live_changes=60, truth=False, **large
    )
    stall = tmp_path / "stall"
    sink = FaultySink(tmp_path, path=None, stall_while=stall)
    api = serve_bank(site, simulator, sink, start="now", worker={"memory": "1MiB"})
    api.stop()
    ask(api)
    stall.touch()
    api.resume()
    api.wait_for_activity("stuck")
    stall.unlink()
    wait_for_copy(api)


def test_a_backfill_waits_for_a_stream_that_is_far_behind(site, lake):
    simulator = site.simulate(rows=200, backlog=3000, rate=50, throttle=1000)
    api = serve_bank(site, simulator, lake, worker={"memory": "1MiB"})
    ask(api)
    until = finish(api, simulator)
    assert_backfilled(lake.records(), simulator.truth(), until, since="")


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_each_row_has_the_columns_of_its_time_as_the_schema_changes(site, lake, seed):
    simulator = site.simulate(**LIVE, seed=seed, schema_changes_every=40, throttle_rows=120)
    since, tables = after_backlog(simulator), ["Accounts", "Transfers"]
    api = serve_bank(site, simulator, lake, start=since)
    ask(api, tables=tables)
    until = finish(api, simulator)
    mods = list(filter(committed(until=until), lake.records()))
    changes = [mod for mod in mods if not mod["snapshot"]]
    assert_exactly_once(changes, simulator.truth(), committed(since, until))
    shapes = {tuple(json.loads(mod["newValuesJson"])) for mod in mods if mod["snapshot"]}
    assert len(shapes) > len(tables)


@pytest.mark.slow
def test_a_table_that_is_dropped_during_its_backfill_loses_no_change(site, lake):
    """The third schema change creates Cards, and the seventh drops it."""
    simulator = site.simulate(backlog=900, rate=80, schema_changes_every=200, throttle_rows=2)
    since = after_backlog(simulator)
    api = serve_bank(site, simulator, lake, start=since)
    ask(api, tables=["Cards"])
    wait_for_copy(api)
    assert table_states(api) == {("lake", "Cards"): "dropped"}
    until = finish(api, simulator)
    changes = [mod for mod in filter(committed(until=until), lake.records()) if not mod["snapshot"]]
    assert_exactly_once(changes, simulator.truth(), committed(since, until))
