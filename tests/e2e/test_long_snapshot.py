"""A snapshot that outlasts version retention, and a connector that ends with its snapshot."""

import random
import time
from datetime import datetime

import pytest
from api import Api
from copies import (
    assert_snapshot,
    assert_unbroken,
    finish,
    serve_bank,
    wait_for_rows,
)
from sinks import FaultySink, FileSink, JournalSink
from test_snapshot import rows_at
from truth import first_arrivals, utc
from typed import TypedSink, exact, typed_row


def copy_times(mods):
    return sorted({datetime.fromisoformat(m["commitTimestamp"]) for m in mods if m["snapshot"]})


@pytest.mark.slow
@pytest.mark.parametrize("mode", [None, pytest.param("mutable", marks=pytest.mark.heavy)])
def test_five_times_the_version_retention_with_an_outage_gives_an_exact_copy(site, tmp_path, mode):
    simulator = site.simulate(
        rows=500,
        backlog=2500,
        rate=60,
        partition_mode=mode,
        repartition_every=100,
        version_retention="2s",
        throttle_rows=200,
    )
    journal, lake = JournalSink(tmp_path, "journal"), FileSink(tmp_path, commit_interval="300ms")
    plain = FaultySink(tmp_path, "plain", commit_interval="200ms")
    api = serve_bank(site, simulator, journal, lake, plain, start="snapshot")
    chance = random.Random(1)
    for outage_seconds in 0, 2.5, 0:
        wait_for_rows(api, 300)
        time.sleep(chance.uniform(0, 0.3))
        api.worker.kill()
        time.sleep(outage_seconds)
        api = Api(site.run())
        api.wait_for_state("RUNNING")
    until = finish(api, simulator, "snapshot")
    times = copy_times(journal.records())
    assert (times[-1] - times[0]).total_seconds() >= 10
    for sink in journal, lake:
        assert_snapshot(sink.records(), simulator.truth(), until)
    assert_snapshot(
        first_arrivals(plain.records()), simulator.truth(), until, is_exactly_once=False
    )


def test_a_snapshot_moves_on_if_the_stream_reaches_its_time_too_late(site, lake):
    late = "kind=delay,partition=1,after=0,duration=1500ms,times=1"
    simulator = site.simulate(
        backlog=400, rate=30, version_retention="1s", throttle_rows=300, faults=[late]
    )
    api = serve_bank(site, simulator, lake, start="snapshot")
    until = finish(api, simulator, "snapshot")
    assert api.worker.log.count("the rest is read as of") >= 2
    assert_snapshot(lake.records(), simulator.truth(), until)


def assert_folds_to(records, truth, time):
    latest = {(r["table"], r["key"]): r for r in records if utc(r["commit_timestamp"]) <= time}
    got = {row: exact(record["after"]) for row, record in latest.items() if record["after"]}
    assert got == {row: exact(typed_row(c, "after")) for row, c in rows_at(truth, time).items()}


@pytest.mark.slow
def test_look_ups_keep_up_with_a_snapshot_that_outlasts_version_retention(site):
    simulator = site.simulate(
        rows=500, backlog=2500, rate=60, version_retention="5s", throttle_rows=200
    )
    sink = TypedSink(site.directory, rows="lookup")
    until = finish(serve_bank(site, simulator, sink, start="snapshot"), simulator, "snapshot")
    times = sorted(record["commit_timestamp"] for record in sink.records() if record["snapshot"])
    assert (times[-1] - times[0]).total_seconds() > 5
    assert_unbroken(sink.records())
    assert_folds_to(sink.records(), simulator.truth(), until)


@pytest.mark.parametrize("retention", ["1h", "2s"])
def test_a_connector_can_end_with_its_snapshot_and_then_has_nothing_to_add(site, lake, retention):
    simulator = site.simulate(
        rows=200, backlog=800, rate=60, version_retention=retention, throttle_rows=400
    )
    site.start(simulator, lake, start="snapshot", end="snapshot").wait()
    mods = lake.records()
    until = utc(copy_times(mods)[-1])
    assert (len(copy_times(mods)) > 1) == (retention == "2s")
    assert max(mod["commitTimestamp"] for mod in mods) == until
    assert_snapshot(mods, simulator.truth(), until)
    site.run().wait()
    assert lake.records() == mods

    api = serve_bank(site, simulator, lake, start="snapshot")
    until = finish(api, simulator, "snapshot")
    assert_snapshot(lake.records(), simulator.truth(), until)


def test_a_one_off_copy_is_completed_for_a_new_sink_and_a_wider_filter(site):
    simulator = site.simulate(rows=60, backlog=300, rate=60)
    old, new = FileSink(site.directory, "old", tables=["Accounts"]), FileSink(site.directory, "new")
    site.start(simulator, old, start="snapshot", end="snapshot").wait()
    old.settings["tables"] = None
    site.start(simulator, old, new, start="snapshot", end="snapshot").wait()
    assert new.records()
    for sink in old, new:
        assert_snapshot(sink.records(), simulator.truth(), utc(copy_times(new.records())[-1]))


def test_after_too_long_an_outage_for_look_ups_the_advice_finishes_the_snapshot(site, lake):
    simulator = site.simulate(
        rows=300, backlog=1000, rate=100, live_changes=1000, throttle_rows=600
    )
    sink = TypedSink(site.directory, "typed", rows="lookup")
    api = serve_bank(site, simulator, sink, lake, start="snapshot")
    wait_for_rows(api, 60)
    api.worker.kill()
    simulator.restart(now=utc(simulator.started_at, hours=2), throttle_rows=None)
    assert 'rows = "captured"' in site.start(simulator, sink, lake, start="snapshot").failure()
    sink.settings["rows"] = "captured"
    until = finish(serve_bank(site, simulator, sink, lake, start="snapshot"), simulator, "snapshot")
    assert_snapshot(lake.records(), simulator.truth(), until)
    assert {(r["table"], r["key"]) for r in sink.records()} >= set(
        rows_at(simulator.truth(), until)
    )
