"""What a worker reads: dialects, wire shapes, intervals, and several connectors."""

import re
import signal

import pytest
from sinks import FileSink, JournalSink
from truth import assert_exactly_once, committed, time_at, utc
from worker import connector

CAPTURE_TYPES = ["OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW", "NEW_ROW_AND_OLD_VALUES"]


@pytest.mark.parametrize("capture", CAPTURE_TYPES)
def test_every_change_arrives_through_splits_and_merges(site, lake, dialect, capture):
    seed = CAPTURE_TYPES.index(capture) + 1
    simulator = site.simulate(
        dialect=dialect, capture=capture, seed=seed, backlog=800, rows=20, repartition_every=40
    )
    worker = site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())
    assert not worker.messages("warn")


@pytest.mark.parametrize("switch", ["on", "off"])
def test_either_spelling_of_nothing_is_read(site, lake, dialect, switch):
    spellings = dict.fromkeys(["null_arrays", "null_parents", "json_spaces"], switch)
    simulator = site.simulate(dialect=dialect, backlog=200, repartition_every=40, **spellings)
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


def test_struct_fields_are_found_by_name(site, lake):
    simulator = site.simulate(backlog=300, repartition_every=40, field_order="shuffled")
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


def test_records_from_before_transaction_tags_get_defaults(site, lake):
    simulator = site.simulate(backlog=300, field_order="legacy")
    site.drain(simulator, lake)
    absent = {"transaction_tag": "", "is_system_transaction": False}
    assert_exactly_once(lake.records(), [change | absent for change in simulator.truth()])


@pytest.mark.parametrize(
    "chunking", [{"chunk_size": 64}, {"random_chunks": True}], ids=["small", "random"]
)
def test_chunked_values_are_put_together(site, lake, dialect, chunking):
    simulator = site.simulate(dialect=dialect, backlog=300, repartition_every=50, **chunking)
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


def test_rows_larger_than_the_memory_budget_get_through(site, lake, dialect):
    simulator = site.simulate(
        dialect=dialect, backlog=200, partitions=8, large_value="2MiB", chunk_size="128KiB"
    )
    site.drain(simulator, lake, worker={"memory": "1MiB"})
    records = lake.records()
    assert sum(len(record["newValuesJson"] or "") > 1 << 20 for record in records) > 1
    assert_exactly_once(records, simulator.truth())


def test_a_stream_is_found_in_any_letter_case(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, stream="MyStream", backlog=50)
    site.drain(simulator, lake, stream="MyStream", end=time_at(simulator.truth(), 0.5))
    site.drain(simulator, lake, stream="MYSTREAM")
    assert_exactly_once(lake.records(), simulator.truth())
    assert len({record["id"].rpartition(":")[2] for record in lake.records()}) == 1


def test_connectors_share_a_worker_and_keep_their_own_positions(site, tmp_path):
    simulator = site.simulate(backlog=600, repartition_every=60)
    truth = simulator.truth()
    middle = time_at(truth, 0.5)
    early, late = FileSink(tmp_path, "early"), FileSink(tmp_path, "late")
    for end in middle, simulator.last_commit:
        site.configure_all(
            [
                connector(simulator, early, name="early", end=end),
                connector(simulator, late, name="late", start=middle, end=simulator.last_commit),
            ]
        )
        site.run().wait()
        assert_exactly_once(early.records(), truth, committed(until=end))
        assert_exactly_once(late.records(), truth, committed(since=middle))
    assert {r["id"] for r in late.records()} < {r["id"] for r in early.records()}


def test_a_failed_connector_leaves_the_others_running(site, lake, tmp_path):
    simulator = site.simulate(rate=500)
    broken = connector(simulator, FileSink(tmp_path, "other"), name="broken", stream="Missing")
    site.configure_all([broken, connector(simulator, lake)])
    worker = site.run()
    worker.wait_for_log('error connector "broken"')
    worker.wait_for_records(lake, len(simulator.truth()) + 50)
    worker.stop(status=1)


def test_start_now_leaves_the_past_out(site, lake):
    simulator = site.simulate(backlog=200, rate=300, repartition_every=50)
    worker = site.start(simulator, lake, start="now")
    start = utc(worker.wait_for_log(r"starting at (\S+)\n")[1])
    worker.wait_for_records(lake, 50)
    worker.kill()
    end = utc(start, seconds=1)
    end = max(end, simulator.truth()[-1]["commit_timestamp"])
    site.drain(simulator, lake, start="now", end=end)
    assert start > simulator.last_commit
    assert_exactly_once(lake.records(), simulator.truth(), committed(start, end))


def test_start_earliest_stays_within_retention(site, lake):
    simulator = site.simulate(backlog=100)
    simulator.restart(now=utc(simulator.origin, days=30), rate=0)
    worker = site.start(simulator, lake)
    start = utc(worker.wait_for_log(r"starting at (\S+)\n")[1])
    worker.wait_until(simulator.partition_queries, "a partition query")
    worker.stop()
    assert utc(simulator.origin, days=23) < start < utc(simulator.origin, days=23, minutes=3)


def test_start_and_end_are_both_inclusive(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=600, repartition_every=50)
    truth = simulator.truth()
    start, end = time_at(truth, 0.3), time_at(truth, 0.7)
    site.drain(simulator, lake, start=start, end=end)
    assert_exactly_once(lake.records(), truth, committed(start, end))
    # Those with no end confirm the others.
    assert {q["end"] and utc(q["end"]) for q in simulator.partition_queries()} == {end, None}


def test_an_interval_may_be_one_instant(site, lake):
    simulator = site.simulate(backlog=100)
    instant = time_at(simulator.truth(), 0.5)
    site.drain(simulator, lake, start=instant, end=instant)
    assert_exactly_once(lake.records(), simulator.truth(), committed(instant, instant))


def test_an_end_in_the_future_is_waited_for(site, lake):
    simulator = site.simulate(rate=300, repartition_every=50)
    end = utc(simulator.started_at, seconds=1.5)
    worker = site.drain(simulator, lake, end=end)
    assert_exactly_once(lake.records(), simulator.truth(), committed(until=end))
    assert "complete" in worker.messages("info")[-1]


@pytest.mark.parametrize("final_heartbeat", [False, True])
def test_an_end_can_be_extended_and_then_removed(site, lake, final_heartbeat):
    simulator = site.simulate(backlog=600, repartition_every=15, final_heartbeat=final_heartbeat)
    truth = simulator.truth()
    for fraction in 0.2, 0.2, 0.5, 0.8:
        site.drain(simulator, lake, end=time_at(truth, fraction))
        assert_exactly_once(lake.records(), truth, committed(until=time_at(truth, fraction)))
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, len(truth))
    worker.stop()
    assert_exactly_once(lake.records(), truth)


@pytest.mark.parametrize("start", ["earliest", "now", "2001-01-01T00:00:00Z"])
def test_a_stored_position_wins_over_start(site, lake, start):
    simulator = site.simulate(backlog=400, repartition_every=30)
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.5))
    simulator.restart()
    worker = site.drain(simulator, lake, start=start)
    assert_exactly_once(lake.records(), simulator.truth())
    assert "going on from the stored position" in worker.log
    assert all(call["token"] is not None for call in simulator.calls() if "token" in call)


def test_heartbeats_move_the_watermark_and_it_is_saved(site, lake):
    simulator = site.simulate(backlog=20)
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 20)
    goal = utc(simulator.calls()[-1]["time"], milliseconds=300)
    worker.wait_until(lambda: utc(site.stored_position()) > goal, "the watermark to move")
    worker.kill()

    simulator.restart()
    worker = site.run()
    worker.wait_until(lambda: len(simulator.partition_queries()) == 4, "the partition queries")
    assert all(utc(query["start"]) > goal for query in simulator.partition_queries())
    assert utc(re.search(r"watermark at (\S+);", worker.stop().log)[1], microseconds=1) > goal


def test_state_follows_the_live_partitions_and_not_the_history(site, tmp_path):
    simulator = site.simulate(backlog=1500, repartition_every=10)
    journal = JournalSink(tmp_path)
    worker = site.start(simulator, journal)
    worker.wait_for_records(journal, 1500)

    def keeps_only_live_partitions():
        queries = simulator.partition_queries()
        live = {f"partition/{query['token']}" for query in queries if "outcome" not in query}
        tables = {f"table/{change['table']}" for change in simulator.truth()}
        fixed = {"header", "copies", "copies/names"}
        return len(queries) > 100 and journal.checkpoint_keys() == live | tables | fixed

    worker.wait_until(keeps_only_live_partitions, "finished partitions to be forgotten")
    worker.stop()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_signal_commits_and_finishes_the_files(site, tmp_path, how):
    simulator = site.simulate(workload="uniform", backlog=5000, throttle=2000)
    lake = FileSink(tmp_path, roll_interval="1h", commit_interval="1h")
    worker = site.start(simulator, lake)
    worker.wait_until(lake.files_in_progress, "a file in progress")
    worker.stop(how)
    assert lake.records()
    assert not lake.files_in_progress()
    assert not worker.messages("warn")

    simulator.restart(throttle=0)
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())
