"""Over a long link, partitions that are behind get wider windows or more connections."""

import pytest
from sinks import FaultySink, FileSink
from truth import assert_exactly_once
from worker import connector

# A usual window then carries about 80 records a second, which even a loaded machine can take.
FAR = {"workload": "uniform", "record_size": "8KiB", "round_trip": "100ms"}
WIDENED = "gets a wide window"


def connections_of(simulator):
    return len({query["connection"] for query in simulator.partition_queries()})


def test_partitions_take_turns_at_a_wide_window(site, lake):
    simulator = site.simulate(partitions=3, backlog=2400, **FAR)
    log = site.drain(simulator, lake, worker={"memory": "64MiB", "log_level": "debug"}).log
    assert log.count(WIDENED) >= 2
    assert log.count("raise worker.memory") == 1
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_wide_window_may_be_larger_than_its_connectors_share(site, lake, tmp_path):
    busy = site.simulate(partitions=1, backlog=600, **FAR)
    others = [
        connector(busy, FileSink(tmp_path, f"idle{n}"), start="now") | {"name": f"idle{n}"}
        for n in range(2)
    ]
    site.configure_all([connector(busy, lake), *others], memory="66MiB", log_level="debug")
    worker = site.run()
    worker.wait_for_log(WIDENED)
    worker.wait_for_records(lake, 600)
    worker.stop()
    assert_exactly_once(lake.records(), busy.truth())


def test_with_no_room_for_a_wide_window_queries_move_to_more_connections(site, lake):
    simulator = site.simulate(partitions=32, backlog=2400, **FAR)
    worker = {"memory": "63MiB", "threads": 1, "log_level": "debug"}
    assert WIDENED not in site.drain(simulator, lake, worker=worker).log
    assert 8 < connections_of(simulator) <= 64
    assert_exactly_once(lake.records(), simulator.truth())


@pytest.mark.slow
def test_a_stalled_sink_gives_its_wide_window_back_and_loses_nothing(site, lake, tmp_path):
    simulator = site.simulate(partitions=1, backlog=1500, **FAR)
    stall = tmp_path / "stall"
    stall.touch()
    stalled = FaultySink(tmp_path, "stalled", path=None, stall_while=stall)
    worker = site.start_bounded(simulator, lake, stalled, worker={"log_level": "debug"})
    worker.wait_for_log("gets the usual window")
    stall.unlink()
    worker.wait()
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_wide_window_is_given_back_while_the_database_is_away(site, lake):
    simulator = site.simulate(partitions=1, backlog=100_000, throttle=500, truth=False, **FAR)
    worker = site.start(simulator, lake, worker={"log_level": "debug"})
    worker.wait_for_log(WIDENED)
    simulator.stop()
    worker.wait_for_log("gets the usual window")


def test_a_snapshot_gets_wide_windows_too(site, lake):
    simulator = site.simulate(partitions=1, backlog=1500, **FAR)
    settings = {"start": "snapshot", "end": "snapshot", "worker": {"log_level": "debug"}}
    assert f"table Orders {WIDENED}" in site.drain(simulator, lake, **settings).log
    keys = [record["keysJson"] for record in lake.records()]
    assert len(keys) == len(set(keys)) == 1500
