"""Reads Debezium's low watermarks as a consumer would, and checks what they promise."""

import base64
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from debezium_sink import DebeziumSink, by_identity, identity


def stamping(broker, spelling="json", registry=None, **settings):
    own = {"low_watermarks": True, "stamp_interval": "100ms"}
    return DebeziumSink(broker, spelling, registry, **own | settings)


def millis(text):
    since_epoch = datetime.fromisoformat(text) - datetime.fromtimestamp(0, UTC)
    return since_epoch // timedelta(milliseconds=1)


def logs(sink, broker=None):
    """The committed envelopes of each (topic, partition), in order and without tombstones."""
    found = defaultdict(list)
    for message in (broker or sink.broker).read(sink.topics):
        if message["value"] is not None:
            envelope = sink.decode(base64.b64decode(message["value"]))
            assert (message["key"] is None) == is_stamp(envelope)
            found[message["topic"], message["partition"]].append(envelope)
    return found


def is_stamp(envelope):
    return envelope["op"] == "m"


def told(log):
    """The low watermarks of a partition's stamps."""
    return [envelope["source"]["low_watermark"] for envelope in log if is_stamp(envelope)]


def wait_for_stamps(worker, sink, tables, past):
    """Until all three partitions of each table's topic have a stamp after that time. Gives the
    logs."""
    places = [(f"{sink.prefix}.{table}", partition) for table in tables for partition in range(3)]

    def logs_then():
        time.sleep(0.1)  # Each look starts a consumer, which is dear.
        found = logs(sink)
        return all(max(told(found[place]), default=0) > millis(past) for place in places) and found

    return worker.wait_until(logs_then, f"stamps past {past}")


def assert_promises_kept(found, *, may_repeat=False, has_one_task=True):
    """No change comes after a low watermark that is past it, and stamps never go back. With one
    task, neither do the low watermarks in changes."""
    for place, log in found.items():
        highest, seen = 0, set()
        for envelope in log:
            source = envelope["source"]
            low_watermark = source["low_watermark"]
            if low_watermark is None:
                assert envelope["op"] == "r" and highest == 0, (place, envelope)
                continue
            assert low_watermark >= highest or not has_one_task, (place, envelope)
            highest = max(highest, low_watermark)
            if not is_stamp(envelope) and not (may_repeat and identity(source) in seen):
                assert source["ts_ms"] >= highest, (place, envelope)
                seen.add(identity(source))
        assert told(log) == sorted(told(log)), place


def assert_has_every_change(found, simulator, *, may_repeat=False):
    changes = [identity(e["source"]) for log in found.values() for e in log if not is_stamp(e)]
    assert sorted(set(changes) if may_repeat else changes) == sorted(by_identity(simulator))
