"""A broken query finishes no partition: it is made again from the partition's position."""

import re
import signal
from datetime import datetime

import pytest
from scripted import ORIGIN, at, children, data
from sinks import FaultySink, FileSink, json_lines
from test_replay import Interval, files_of
from truth import assert_exactly_once, committed, time_at, utc

BREAKS = [
    *["ok", "cancelled", "unavailable", "deadline-exceeded", "aborted", "resource-exhausted"],
    *["reset", "drop", "expire-sessions", "status,code=13", "status,code=2"],
]


def deliver_all(site, simulator, sink, **settings):
    """With no end, so that only a child record can finish a partition."""
    worker = site.start(simulator, sink, **settings)
    worker.wait_for_records(sink, len(simulator.truth()))
    worker.stop()
    assert_exactly_once(sink.records(), simulator.truth())
    return worker


def record_times(truth):
    """The commit time of each record of a history that has one partition."""
    return [change["commit_timestamp"] for change in truth if change["mod_index"] == 0]


def play(site, lake, **partitions):
    """Reads a script to second 100. Returns the simulator and the seconds that were delivered."""
    simulator = site.simulate(script={"now": at(200), "origin": ORIGIN, "partitions": partitions})
    site.drain(simulator, lake, start=ORIGIN, end=at(100))
    return simulator, [int(record["serverTransactionId"][1:]) for record in lake.records()]


def starts(simulator, token=None):
    return [utc(query["start"]) for query in simulator.partition_queries(token)]


@pytest.mark.parametrize("mid_value", ["false", "true"], ids=["between-records", "mid-value"])
@pytest.mark.parametrize("kind", BREAKS)
def test_a_partition_is_read_on_from_its_position(site, lake, kind, mid_value):
    fault = f"kind={kind},after=40,mid-value={mid_value}"
    simulator = site.simulate(backlog=150, partitions=1, throttle=2000, faults=[fault])
    worker = deliver_all(site, simulator, lake)
    times = record_times(simulator.truth())
    first, second = starts(simulator)
    assert first == simulator.origin
    # These two may overtake the records that were sent before them.
    assert second in ([first, *times[:40]] if kind in ("reset", "drop") else [times[39]])
    (warning,) = worker.messages("warn")
    assert "reading on from" in warning


def test_the_initial_query_is_made_again_until_it_names_partitions(site, lake):
    faults = ["kind=ok,token=initial,times=2", "kind=unavailable,token=initial,after=1,times=3"]
    deliver_all(site, site.simulate(backlog=100, faults=faults), lake)


def test_a_goaway_breaks_nothing(site, lake):
    simulator = site.simulate(backlog=400, repartition_every=30, faults=["kind=goaway,after=5"])
    deliver_all(site, simulator, lake)


def test_a_silent_query_is_made_again_on_a_new_connection(site, lake):
    simulator = site.simulate(backlog=100, partitions=1, faults=["kind=silent,after=20"])
    worker = deliver_all(site, simulator, lake, silence_timeout="1s")
    silent, again = simulator.partition_queries()[:2]
    assert silent["outcome"].startswith("client")
    assert again["connection"] != silent["connection"]
    assert utc(again["start"]) == record_times(simulator.truth())[19]
    assert "not even a heartbeat" in worker.messages("warn")[0]


def test_a_partition_that_stays_silent_is_named(site, lake):
    simulator = site.simulate(backlog=100, faults=["kind=silent,partition=2,times=0"])
    worker = site.start(simulator, lake, silence_timeout="500ms")
    worker.wait_for_log(r"the watermark has stood .* partition \S+0002 is at")
    worker.stop()


def test_a_lost_session_is_replaced_once_for_all_partitions(site, lake):
    fault = "kind=expire-sessions,partition=3,after=10"
    simulator = site.simulate(backlog=600, partitions=8, throttle=1000, faults=[fault])
    deliver_all(site, simulator, lake)
    assert sum(query.get("outcome") == "NOT_FOUND" for query in simulator.partition_queries()) > 1
    assert len(simulator.calls("CreateSession")) == 2


def test_the_servers_retry_delay_is_respected(site, lake):
    fault = "kind=resource-exhausted,after=10,duration=1s"
    simulator = site.simulate(backlog=50, partitions=1, faults=[fault])
    deliver_all(site, simulator, lake)
    refused, again = simulator.partition_queries()
    events = json_lines(simulator.query_log_path.read_bytes())
    began = next(event["time"] for event in events if event["call"] == again["call"])
    waited = datetime.fromisoformat(began) - datetime.fromisoformat(refused["time"])
    assert waited.total_seconds() >= 0.99


def test_a_server_that_is_not_ready_at_the_start_is_waited_for(site, lake):
    simulator = site.simulate(backlog=50, faults=["kind=unavailable,method=CreateSession,times=2"])
    assert len(deliver_all(site, simulator, lake).messages("warn")) == 2


def test_a_worker_outlives_a_restart_of_the_server(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=1500, repartition_every=50, throttle=200)
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 20)
    simulator.restart(throttle=0)
    worker.wait_for_records(lake, 1500)
    assert "replaced a Spanner session that was lost" in worker.stop().log
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_worker_that_was_frozen_past_its_watchdog_loses_nothing(site, lake):
    simulator = site.simulate(rate=300, live_changes=600, repartition_every=50)
    worker = site.start(simulator, lake, silence_timeout="300ms")
    worker.wait_for_records(lake, 1)
    worker.process.send_signal(signal.SIGSTOP)
    truth = simulator.wait_for_truth(600)
    worker.process.send_signal(signal.SIGCONT)
    worker.wait_for_records(lake, len(truth))
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_backlog_is_caught_up_though_every_query_is_cut(site, lake):
    faults = ["kind=deadline-exceeded,after=30,times=0", "kind=reorder"]
    deliver_all(site, site.simulate(backlog=800, repartition_every=200, faults=faults), lake)


def test_a_bounded_query_is_asked_again_until_something_later_than_its_end_comes(site, lake):
    cut = {"fault": "kind=ok"}
    answers = [[data(10), cut], [data(10), data(40), cut], [data(40), data(60)]]
    simulator, delivered = play(site, lake, P={"answers": answers})
    assert delivered == [10, 40, 60]
    assert starts(simulator) == [at(0), at(10), at(40)]


@pytest.mark.parametrize("mode", ["immutable", "mutable"])
def test_a_bounded_query_that_leaves_out_its_last_record_loses_nothing(site, lake, mode):
    faults = ["kind=no-children,times=0"]
    simulator = site.simulate(partition_mode=mode, backlog=400, repartition_every=30, faults=faults)
    end = time_at(simulator.truth(), 0.7)
    site.drain(simulator, lake, end=end)
    assert any(query.get("fault") == "no-children" for query in simulator.partition_queries())
    assert_exactly_once(lake.records(), simulator.truth(), committed(until=end))
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


def test_no_number_of_empty_answers_completes_a_bounded_read(site, lake):
    answers = [[{"fault": "kind=ok"}]] * 3 + [[data(10), data(100), data(100.000001)]]
    assert play(site, lake, P={"answers": answers})[1] == [10, 100]


def test_the_query_that_confirms_an_end_does_not_wait_for_a_long_heartbeat(site, lake):
    simulator = site.simulate(backlog=10, partitions=1)
    site.drain(simulator, lake, heartbeat="5m")
    assert [query["heartbeat_ms"] for query in simulator.partition_queries()] == [300000, 1000]


def test_a_replay_is_not_complete_without_the_children(site, lake):
    simulator = site.simulate(
        backlog=300, repartition_every=30, faults=["kind=no-children,times=0"]
    )
    interval = Interval(site, simulator)
    site.configure(simulator, lake)
    interval.replay("--name=again").wait()
    interval.assert_is(files_of(lake, "again").records())


@pytest.mark.parametrize("kind", ["unavailable", "ok"])
def test_children_count_only_once_all_have_been_named(site, lake, kind):
    first, second = children(20, "A", "P"), children(20, "B", "P", "00000002")
    answers = [[data(10), first, {"fault": f"kind={kind}"}], [data(10), first, second]]
    _, delivered = play(site, lake, P={"answers": answers}, A=[data(30)], B=[data(40)])
    assert sorted(delivered) == [10, 30, 40]


def test_children_start_before_an_end_is_confirmed_and_a_missed_one_is_still_read(site, lake):
    first, second = children(20, "A", "P"), children(20, "B", "P", "00000002")
    merge, silence = children(50, "C", "AQ"), {"fault": "kind=silent"}
    partitions = {
        "P": {"answers": [[data(10), first], [silence], [first, second]]},
        "Q": {"answers": [[data(15), merge], [silence], [merge]]},
        "A": [data(30), merge],
        "B": [data(40)],
        "C": [data(60)],
    }
    simulator = site.simulate(script={"now": at(200), "origin": ORIGIN, "partitions": partitions})
    worker = site.start(simulator, lake, start=ORIGIN)
    worker.wait_for_records(lake, 4)
    worker.wait_until(lambda: all(starts(simulator, each)[1:] for each in "PQ"), "confirmations")
    worker.kill()
    assert utc(site.stored_position()) < at(20)
    site.drain(simulator, lake, end=at(100))
    delivered = [int(record["serverTransactionId"][1:]) for record in lake.records()]
    assert sorted(delivered) == [10, 15, 30, 40, 60]


def test_a_merge_waits_for_its_slower_parent_and_is_read_once(site, lake):
    merge = children(50, "C", "AB")
    simulator, delivered = play(
        site,
        lake,
        P=[data(10), children(20, "AB", "P")],
        A=[merge],
        B=[{"fault": "kind=delay,duration=500ms"}, data(40), merge],
        C=[data(60), children(70, "D", "C")],
        D=[],
    )
    assert delivered == [10, 40, 60]
    # The second query only confirms its children.
    assert starts(simulator, "C") == [at(50), at(69.999999)]


def test_a_merge_waits_again_for_a_parent_that_only_one_sink_has_finished(site, lake, tmp_path):
    merge = children(50, "C", "AB")
    rest_of_b = [data(40), merge]
    late = {"fault": "kind=delay,duration=500ms"}
    partitions = {
        "A": [data(30), merge],
        "B": {"answers": [[{"fault": "kind=silent"}], rest_of_b, [late, *rest_of_b]]},
        "C": [data(60)],
    }
    simulator = site.simulate(script={"now": at(200), "origin": ORIGIN, "partitions": partitions})
    behind = FileSink(tmp_path, "behind")
    worker = site.start(simulator, lake, behind, start=ORIGIN)
    worker.wait_for_records(behind, 1)
    worker.wait_until(lambda: simulator.partition_queries("B"), "the first query of B")
    worker.stop()
    site.drain(simulator, lake, end=at(70))
    site.drain(simulator, lake, behind, end=at(100))
    assert [record["serverTransactionId"] for record in behind.records()] == ["t30", "t40", "t60"]


def test_an_early_end_does_not_vouch_for_a_later_one(site, lake):
    ok, cut = {"fault": "kind=ok"}, {"fault": "kind=unavailable"}
    everything = [data(10), data(20), data(30)]
    answers = [[data(10), ok], [data(10), data(20), cut], [ok], everything]
    assert play(site, lake, P={"answers": answers})[1] == [10, 20, 30]


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_message_over_the_limit_stops_the_connector_and_is_not_skipped(site, lake):
    huge = data(20) | {"mods": [{"keys": {"K": "1"}, "new_values": {"V": "x" * (256 << 20)}}]}
    script = {"now": at(200), "origin": ORIGIN, "partitions": {"P": [huge, data(30)]}}
    simulator = site.simulate(script=script, chunk_size="512MiB")
    (simulator.truth_path.parent / "script.json").unlink()
    worker = site.start(simulator, lake, start=ORIGIN, end=at(100))
    assert "larger than the limit of 256 MiB" in worker.failure()
    assert not lake.records()


def test_messages_wait_undecoded_while_a_sink_is_stalled(site, tmp_path):
    """A bulk delete is small on the wire, and far larger than the budget once encoded."""
    rows = 5000
    bulk = data(10) | {"mod_type": "DELETE", "mods": [{"keys": {"K": str(k)}} for k in range(rows)]}
    partitions = {f"P{n}": [bulk | {"server_transaction_id": f"t{n}"}] for n in range(16)}
    simulator = site.simulate(script={"now": at(200), "origin": ORIGIN, "partitions": partitions})
    (tmp_path / "stall").touch()
    sink = FaultySink(tmp_path, stall_while=tmp_path / "stall", interruptible=True)
    settings = {"memory": "1MiB", "threads": 1, "shutdown_timeout": "3s"}
    worker = site.start(simulator, sink, start=ORIGIN, silence_timeout="500ms", worker=settings)
    worker.wait_for_log("is not keeping up")
    assert re.search(r"this run read (\d+)", worker.stop(status=1).log)[1] == str(rows)


def test_a_stalled_sink_does_not_hold_up_a_connector_that_has_failed(site, tmp_path):
    simulator = site.simulate(backlog=200, faults=["kind=permission-denied,after=20"])
    (tmp_path / "stall").touch()
    sink = FaultySink(tmp_path, stall_while=tmp_path / "stall", interruptible=True)
    worker = site.start(simulator, sink, worker={"shutdown_timeout": "500ms"})
    assert "PERMISSION_DENIED" in worker.failure()
