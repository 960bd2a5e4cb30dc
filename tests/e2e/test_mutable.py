"""Streams with MUTABLE_KEY_RANGE partitions. test_crashes.py has their kill tests."""

import json
import re

import pytest
from google.api_core import exceptions
from google_reader import GoogleReader, change_order
from scripted import ORIGIN, at
from sinks import FaultySink, FileSink, json_lines
from test_faults import deliver_all
from truth import assert_exactly_once, committed, time_at, utc
from typed import WHOLE, TypedSink, assert_mutations

MOVING = {"partition_mode": "mutable", "rows": 16, "repartition_every": 15}
READING = {"metadata", "partitionToken", "partition_token", "read_at_timestamp"}
# These two differ by the mode in Debezium itself.
READING |= {"record_sequence_prefix", "mod_number"}


def test_googles_client_decodes_the_simulators_records(site, dialect):
    simulator = site.simulate(dialect=dialect, backlog=500, random_chunks=True, **MOVING)
    reader = GoogleReader(simulator)
    changes, moves_in, moves_out, ended = [], set(), set(), set()
    queue = [(None, simulator.origin)]
    for token, start in queue:
        for kind, record in reader.proto_records(token, start, simulator.last_commit):
            if kind == "data_change_record":
                changes += reader.proto_changes(record, token)
            elif kind == "partition_start_record":
                since = utc(record.start_timestamp.ToJsonString())
                queue += [(t, since) for t in record.partition_tokens if (t, since) not in queue]
            elif kind == "partition_event_record":
                time = record.commit_timestamp.ToNanoseconds()
                moves_in |= {(time, e.source_partition_token, token) for e in record.move_in_events}
                moves_out |= {
                    (time, token, e.destination_partition_token) for e in record.move_out_events
                }
            elif kind == "partition_end_record":
                ended.add(record.partition_token)
    assert sorted(changes, key=change_order) == sorted(simulator.recorded(), key=change_order)
    assert ended and moves_in == moves_out
    assert any((time, to, source) in moves_in for time, source, to in moves_in), "no swap"


def test_the_simulator_wants_an_end_within_half_an_hour(site):
    simulator = site.simulate(backlog=10, **MOVING)
    reader = GoogleReader(simulator)
    with pytest.raises(exceptions.InvalidArgument, match="end_timestamp must not be null"):
        list(reader.proto_records(None, simulator.origin))
    with pytest.raises(exceptions.OutOfRange, match="end_timestamp is too far in the future"):
        list(reader.proto_records(None, simulator.origin, utc(simulator.started_at, minutes=35)))


def output_of(site, directory, mode, dialect):
    """Each table's lines in each format, less what says how they were read."""
    simulator = site.simulate(
        **MOVING | {"partition_mode": mode},
        dialect=dialect,
        capture=WHOLE,
        backlog=500,
        schema_changes_every=120,
        origin=ORIGIN,
        now=at(100),
        random_chunks=True,
    )
    formats = ["mod", "mutation", "chronon", "record", "debezium"]
    sinks = [FileSink(directory / mode, name, format=name, encoding="json") for name in formats]
    site.drain(simulator, *sinks, worker={"state_dir": directory / f"{mode}-state"})

    def plain(value):
        if isinstance(value, dict):
            if "op" in value and "source" in value:
                # Debezium's envelope says when it was made.
                value = {k: v for k, v in value.items() if not k.startswith("ts_")}
            return {k: plain(v) for k, v in value.items() if k not in READING}
        if isinstance(value, list):
            return list(map(plain, value))
        if not isinstance(value, str):
            return value
        # Spanner's own JSON text has its own escapes, spacing and order of members.
        if value.startswith('{"'):
            value = json.dumps(json.loads(value), sort_keys=True)
        return re.sub(r"\b[0-9a-f]{16}-([0-9a-f]{8})\b", lambda m: f"{int(m[1], 16):08}", value)

    return {
        sink.name: sorted(
            json.dumps(plain(record))
            for path in sink.files()
            for record in json_lines(path.read_bytes())
        )
        for sink in sinks
    }


def test_every_format_gives_what_an_immutable_stream_does(site, tmp_path, dialect):
    immutable = output_of(site, tmp_path, "immutable", dialect)
    mutable = output_of(site, tmp_path, "mutable", dialect)
    for name, records in immutable.items():
        assert len(records) > 200
        for ours, theirs in zip(mutable[name], records, strict=True):
            assert ours == theirs


def test_rows_keep_their_order_while_ranges_move_live(site, lake, dialect):
    faults = ["kind=delay,duration=30ms,probability=0.02"]
    simulator = site.simulate(dialect=dialect, rate=1500, live_changes=900, faults=faults, **MOVING)
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 900)
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())
    assert not worker.messages("warn")


def test_look_ups_keep_their_place_among_the_moves(site, tmp_path, lake):
    faults = ["kind=delay,method=StreamingRead,duration=20ms,probability=0.2"]
    simulator = site.simulate(capture="NEW_VALUES", backlog=800, faults=faults, **MOVING)
    whole = TypedSink(tmp_path, "whole", rows="lookup")
    site.drain(simulator, whole, lake)
    assert simulator.calls("StreamingRead")
    assert_mutations(whole, simulator.truth())
    assert_exactly_once(lake.records(), simulator.truth())


def test_large_rows_pass_moves_within_a_small_budget(site, lake):
    simulator = site.simulate(backlog=300, large_value="600KiB", chunk_size="64KiB", **MOVING)
    site.drain(simulator, lake, worker={"memory": "1MiB"})
    assert_exactly_once(lake.records(), simulator.truth())


def test_sinks_go_on_from_different_points_of_the_history(site, lake, tmp_path):
    simulator = site.simulate(backlog=600, **MOVING)
    truth = simulator.truth()
    start, other = time_at(truth, 0.1), FileSink(tmp_path, "other")
    site.drain(simulator, lake, other, start=start, end=time_at(truth, 0.3))
    site.drain(simulator, lake, end=time_at(truth, 0.7))
    site.drain(simulator, other, lake)
    for sink in lake, other:
        assert_exactly_once(sink.records(), truth, committed(since=start))


@pytest.mark.parametrize("kind", ["ok", "unavailable", "reset"])
def test_a_broken_query_skips_no_part_of_its_window(site, lake, kind):
    fault = f"kind={kind},probability=0.03,mid-value={str(kind != 'ok').lower()}"
    simulator = site.simulate(backlog=300, faults=[fault], **MOVING)
    deliver_all(site, simulator, lake)


@pytest.mark.parametrize(
    "variant", ["json", "timestamp", "mod-type", "missing-field", "wrong-type"]
)
def test_a_malformed_record_stops_the_connector_and_nothing_is_skipped(site, lake, variant):
    fault = f"kind=malformed,variant={variant},after=20"
    simulator = site.simulate(backlog=100, partitions=1, partition_mode="mutable", faults=[fault])
    assert "malformed record" in site.start_bounded(simulator, lake).wait(1).log
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


# Scripts ------------------------------------------------------------------------------------------


def data(seconds, name):
    column = {"name": "K", "type": {"code": "INT64"}, "is_primary_key": True, "ordinal_position": 1}
    return {
        "commit_timestamp": at(seconds),
        "record_sequence": "963d1af435fb3e79-00000000",
        "server_transaction_id": name,
        "table_name": "T",
        "column_types": [column],
        "mods": [{"keys": {"K": "1"}}],
        "mod_type": "INSERT",
        "value_capture_type": "NEW_VALUES",
    }


def event(seconds, ins="", outs=""):
    """Each letter is a token."""
    moves = {"move_in_events": list(ins), "move_out_events": list(outs)}
    return {"partition_event_record": {"commit_timestamp": at(seconds), **moves}}


def announce(seconds, tokens):
    return {
        "partition_start_record": {"start_timestamp": at(seconds), "partition_tokens": list(tokens)}
    }


def end(seconds):
    return {"partition_end_record": {"end_timestamp": at(seconds)}}


SLOW = {"fault": "kind=delay,duration=200ms"}


def scripted(site, now=200, **partitions):
    script = {"now": at(now), "origin": ORIGIN, "partitions": partitions}
    return site.simulate(partition_mode="mutable", script=script)


def play(site, tmp_path, simulator, start=0, end=100):
    sink = FaultySink(tmp_path)
    site.drain(simulator, sink, start=at(start), end=at(end))
    return [record["serverTransactionId"] for record in sink.records()]


def test_two_partitions_trade_ranges_at_one_timestamp(site, tmp_path):
    simulator = scripted(
        site,
        a=[data(10, "a1"), SLOW, data(10, "a2"), event(10, "b", "b"), data(10, "a3")],
        b=[data(10, "b1"), event(10, "a", "a"), data(10, "b2")],
    )
    order = play(site, tmp_path, simulator)
    assert (sorted(order[:3]), sorted(order[3:])) == (["a1", "a2", "b1"], ["a3", "b2"])


def test_a_move_in_waits_for_a_source_that_is_not_announced_yet(site, tmp_path):
    simulator = scripted(
        site,
        a=[SLOW, data(5, "first"), announce(10, "c"), event(10, outs="c")],
        b=[event(20, ins="c"), data(21, "third")],
        c=[event(10, ins="a"), data(15, "second"), event(20, outs="b"), end(20)],
    )
    assert play(site, tmp_path, simulator) == ["first", "second", "third"]


def test_a_start_at_a_move_does_not_wait_for_a_source_that_ended_then(site, tmp_path):
    first = {"": [announce(10, "ab")]}
    simulator = scripted(site, **first, a=[event(10, "x"), data(11, "a")], b=[event(10, "x")])
    assert play(site, tmp_path, simulator, start=10) == ["a"]


def test_an_opening_move_in_that_comes_again_is_ignored(site, tmp_path):
    opening = event(10, ins="a")
    simulator = scripted(
        site,
        a=[data(5, "first"), announce(10, "b"), event(10, outs="b"), end(10)],
        b=[opening, data(11, "second"), opening, data(12, "third"), opening],
    )
    assert play(site, tmp_path, simulator) == ["first", "second", "third"]


def test_windows_leave_no_gap_and_no_repeat(site, tmp_path):
    seconds = [0, 1200, 1200.000001, 2400.000001, 9000, 10200, 20000]
    simulator = scripted(site, now=30000, a=[data(s, str(s)) for s in seconds])
    assert play(site, tmp_path, simulator, end=20000) == list(map(str, seconds))
    # Only a window in which nothing came is followed by a query that reaches the present.
    queries = simulator.partition_queries()
    assert [utc(query["end"]) for query in queries[:2]] == [at(1200), at(2400)]
    assert utc(queries[-1]["end"]) > at(30000)


def test_a_window_is_not_passed_on_empty_answers(site, tmp_path):
    answers = [[{"fault": "kind=ok"}]] * 3 + [[data(600, "early"), data(5000, "late")]]
    simulator = scripted(site, now=30000, a={"answers": answers})
    assert play(site, tmp_path, simulator, end=20000) == ["early", "late"]


def test_a_window_does_not_slide_past_an_end_record_that_was_left_out(site, lake):
    simulator = site.simulate(backlog=200, **MOVING)
    simulator.restart(now=utc(simulator.origin, hours=2), faults=["kind=no-children,times=0"])
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 1)  # Until then, `check` could meet a half-made state.
    worker.wait_until(lambda: utc(site.stored_position() or ORIGIN) > simulator.started_at, "now")
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())


def test_events_alone_move_the_position(site, lake):
    events = [event(n / 100, outs="x") for n in range(3000)]
    simulator = scripted(site, a=[*events, {"fault": "kind=silent"}])
    worker = site.start(simulator, lake, start=ORIGIN, silence_timeout="500ms")
    worker.wait_for_log(r"the watermark has stood at \S+T00:00:29\.989")
    worker.stop()


def test_a_parked_partition_holds_no_query_and_is_named_with_its_source(site, lake):
    simulator = scripted(site, a=[{"fault": "kind=silent"}], b=[event(10, ins="a"), data(11, "b")])
    worker = site.start(simulator, lake, start=ORIGIN, silence_timeout="500ms")
    worker.wait_for_log(r"partition b is at \S+ and waits for a key range from partition a")
    (query,) = simulator.partition_queries("b")
    assert "outcome" in query
    worker.stop()
    assert not lake.records()
