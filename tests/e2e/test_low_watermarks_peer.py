"""Debezium on Kafka Connect and spanline take one config with low watermarks, and must write the
same stamps and changes, but for the times that are the reader's own."""

import base64
import re
from collections import defaultdict

import pytest
from api import serve
from debezium_peer import PLAIN, READABLE_BY_DEBEZIUM, Connect, debezium_connector, transforms
from debezium_sink import SPELLINGS, DebeziumSink
from stamps import is_stamp, logs, millis, told
from test_debezium_peer import MERGE, peer_broker, peer_settings  # noqa: F401
from test_low_watermarks import PROPERTIES

pytestmark = [pytest.mark.heavy, pytest.mark.unsanitized]

_VERSION = re.compile(rb'(?<="source":\{"version":)"[^"]*"')
_CLOCKS = re.compile(rb'("(?:ts_ms|ts_us|ts_ns|low_watermark|read_at_timestamp)":)(\d+)')


def shape(value, sink):
    """With each time's digits as zeros, so that its unit still shows."""
    if sink.spelling == "avro":
        envelope = sink.decode(value)
        value = value[:5] + repr(envelope).replace("'", '"').replace(": ", ":").encode()
    return _CLOCKS.sub(lambda time: time[1] + b"0" * len(time[2]), _VERSION.sub(b"", value))


def shapes(broker, sink):
    """Those of each (topic, partition, key). A stamp has no key."""
    found = defaultdict(set)
    for message in broker.read(sink.topics):
        if message["value"] is not None:
            place = message["topic"], message["partition"], message["key_bytes"]
            found[place].add(shape(base64.b64decode(message["value"]), sink))
    return found


def is_past(broker, sink, time):
    found = logs(sink, broker).values()
    stamped = {
        (e["source"]["table"], number)
        for number, log in enumerate(found)
        for e in log
        if is_stamp(e) and told([e]) > [millis(time)]
    }
    return len(stamped) == 2 * 3


@pytest.mark.timeout(900)
def test_stamps_and_low_watermarks_are_debeziums(site, broker, peer_broker, registry):  # noqa: F811
    simulator = site.simulate(**READABLE_BY_DEBEZIUM, backlog=100, watch="Accounts,Transfers")
    registry.compatibility = "NONE"  # The merged tables are not alike.
    cases = [(spelling, {}) for spelling in SPELLINGS] + [("json-with-schemas", {"merge": MERGE})]
    api = serve(site, kafka={"bootstrap_servers": broker.bootstrap})
    sinks, peers = [], []
    for number, (spelling, chain) in enumerate(cases, 9000):
        name = f"bank{number}"
        settings = peer_settings(spelling, registry) | PROPERTIES
        settings["gcp.spanner.low-watermark.stamp.interval"] = "2000"
        own = settings | (transforms(**chain) if chain else {})
        api.create(debezium_connector(name, simulator, broker, **own), name)
        theirs = settings | transforms(**PLAIN | chain)
        peers.append(debezium_connector(name, simulator, peer_broker, **theirs))
        sinks.append(DebeziumSink(broker, spelling, registry, name))

    def all_past(each_broker):
        return all(is_past(each_broker, sink, simulator.last_commit) for sink in sinks)

    with Connect(site.directory / "connect", peer_broker, peers) as connect:
        connect.wait_until(lambda: all_past(peer_broker), "Debezium's stamps")
    api.worker.wait_until(lambda: all_past(broker), "stamps")
    for sink in sinks:
        ours, theirs = shapes(broker, sink), shapes(peer_broker, sink)
        assert ours.keys() == theirs.keys()
        for place in theirs:
            assert ours[place] == theirs[place], place
