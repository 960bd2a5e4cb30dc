"""Debezium on Kafka Connect and spanline read one history, and must write the same messages."""

import itertools
import re

import event_routers
import pytest
from api import serve
from debezium_peer import (
    JSON_CONVERTER,
    LOGICAL_ROUTER,
    PLAIN,
    READABLE_BY_DEBEZIUM,
    REGEX_ROUTER,
    UNWRAP,
    WITHOUT_HEADERS,
    Connect,
    converters,
    debezium_connector,
    transforms,
)
from debezium_sink import SPELLINGS, DebeziumSink, decode_avro, histories
from kafka_broker import KafkaBroker
from worker import connector

pytestmark = [pytest.mark.heavy, pytest.mark.unsanitized]

CAPTURES = ["OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW", "NEW_ROW_AND_OLD_VALUES"]

_numbers = itertools.count(1)
# A quote in a string is escaped, so none of these can match within one.
_OWN_TO_THE_READER = re.compile(
    rb'(?<="source":\{"version":)"[^"]*"|(?<="read_at_timestamp":)\d+'
    rb'|(?<="op":".",)"ts_ms":\d+,"ts_us":\d+,"ts_ns":\d+'
)


@pytest.fixture(scope="module")
def peer_broker(tmp_path_factory):
    """Debezium has a broker of its own, so that both can use the same topics."""
    with KafkaBroker(tmp_path_factory.mktemp("peer-kafka")) as running:
        yield running


def peer_settings(spelling, registry):
    if spelling == "avro":
        adjusted = {"schema.name.adjustment.mode": "avro"}
        return converters("AvroConverter", schema_registry_url=registry.url) | adjusted
    return converters(JSON_CONVERTER, schemas_enable=str(spelling != "json").lower())


def less_version_and_clock(value, spelling, registry):
    if value is None:
        return None
    if spelling != "avro":
        rest, count = _OWN_TO_THE_READER.subn(b"", value)
        assert count == 3
        return rest
    envelope = decode_avro(registry, value)
    del envelope["ts_ms"], envelope["ts_us"], envelope["ts_ns"]
    del envelope["source"]["version"], envelope["source"]["read_at_timestamp"]
    return value[:5], repr(envelope)  # As text, so that NaN is NaN and -0.0 is not 0.0.


def assert_same_messages(site, broker, peer_broker, registry, spellings, **flags):
    simulator = site.simulate(**READABLE_BY_DEBEZIUM | flags)
    changes = simulator.truth()
    count = len(changes) + sum(change["mod_type"] == "DELETE" for change in changes)
    names = {spelling: f"bank-{next(_numbers)}" for spelling in spellings}

    peers = [
        debezium_connector(
            name, simulator, peer_broker, **peer_settings(spelling, registry) | WITHOUT_HEADERS
        )
        for spelling, name in names.items()
    ]
    topics = rf"({'|'.join(names.values())})\..*"
    with Connect(site.directory / "connect", peer_broker, peers) as connect:
        connect.wait_for_messages(peer_broker, topics, count * len(names))

    # With nothing to register, spanline must have the very schemas that Debezium has.
    only_look_up = {"avro": {"auto_register_schemas": False}}
    sinks = {
        name: DebeziumSink(broker, spelling, registry, name, **only_look_up.get(spelling, {}))
        for spelling, name in names.items()
    }
    site.configure_all(
        [connector(simulator, s, name=name, end=simulator.last_commit) for name, s in sinks.items()]
    )
    site.run().wait()

    for sink in sinks.values():
        ours, theirs = histories(broker, sink.topics), histories(peer_broker, sink.topics)
        assert sorted(ours) == sorted(theirs)
        assert sum(map(len, ours.values())) == count
        for row in theirs:
            for pair in zip(ours[row], theirs[row], strict=True):
                our, their = (less_version_and_clock(v, sink.spelling, registry) for v in pair)
                assert our == their, f"{row}\n{our}\n{their}"


@pytest.mark.parametrize("capture", CAPTURES)
def test_keys_partitions_values_and_tombstones_are_debeziums(
    site, broker, peer_broker, registry, dialect, capture
):
    assert_same_messages(
        *(site, broker, peer_broker, registry, SPELLINGS),
        dialect=dialect,
        capture=capture,
        seed=1 + CAPTURES.index(capture),
        backlog=1500,
        repartition_every=500,
        watch="Accounts,Transfers,Samples",
    )


def test_only_watched_columns_decide_the_order_of_a_key(
    site, broker, peer_broker, registry, dialect
):
    watch = "Transfers(Amount),Samples(StringValue,Float64Array)"
    assert_same_messages(
        site, broker, peer_broker, registry, SPELLINGS, dialect=dialect, backlog=400, watch=watch
    )


def test_json_keeps_the_names_that_avro_forbids(site, broker, peer_broker, registry):
    assert_same_messages(
        *(site, broker, peer_broker, registry, ["json-with-schemas", "json"]),
        dialect="postgresql",
        backlog=100,
        watch="price-list",
    )


MERGE = {"type": LOGICAL_ROUTER, "topic_regex": r"(bank\d+)\.(.*)", "topic_replacement": "$1.all"}
FIELDS = {"add_fields": "op,table,source.ts_ms,source.sequence:n,lsn"}
CHAINS = [
    {"route": {"type": REGEX_ROUTER, "regex": r"(.*)\.(A.*)s", "replacement": "$1.cdc_$2"}},
    {"merge": MERGE},
    {"merge": MERGE | {"key_enforce_uniqueness": "false"}},
    {
        "merge": MERGE
        | {"key_field_name": "shard", "key_field_regex": r".*\.(.*)", "key_field_replacement": "$1"}
    },
    {"unwrap": {"type": UNWRAP}},
    *(
        {"unwrap": {"type": UNWRAP, "delete_tombstone_handling_mode": mode} | FIELDS}
        for mode in ("drop", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone")
    ),
    {"merge": MERGE, "unwrap": {"type": UNWRAP, "add_fields": "op", "add_fields_prefix": "_"}},
    {"unwrap": {"type": UNWRAP, "delete_tombstone_handling_mode": "rewrite"}, "merge": MERGE},
]


def transformed(broker, name, spelling, registry):
    """Each key's messages, less what is the reader's own."""

    def comparable(value):
        if value is None or spelling != "avro":
            return value and _OWN_TO_THE_READER.sub(b"", value)
        if "source" in decode_avro(registry, value):
            return less_version_and_clock(value, spelling, registry)
        return value

    found = histories(broker, rf"{name}\..*")
    return {row: list(map(comparable, values)) for row, values in found.items()}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_config_with_transforms_gives_both_the_same_messages(
    site, broker, peer_broker, registry, spelling
):
    simulator = site.simulate(**READABLE_BY_DEBEZIUM, backlog=200, watch="Accounts,Transfers")
    settings = peer_settings(spelling, registry)
    registry.compatibility = "NONE"  # The merged tables are not alike.
    chains = {f"bank{next(_numbers)}": chain for chain in CHAINS}

    api = serve(site, kafka={"bootstrap_servers": broker.bootstrap})
    for name, chain in chains.items():
        own = transforms(**chain) | {"gcp.spanner.end.time": simulator.last_commit}
        api.create(debezium_connector(name, simulator, broker, **settings | own), name)
    for name in chains:
        api.wait_for_activity("complete", name)

    topics = rf"({'|'.join(chains)})\..*"
    count = broker.count(topics)
    peers = [
        debezium_connector(name, simulator, peer_broker, **settings | transforms(**PLAIN | chain))
        for name, chain in chains.items()
    ]
    with Connect(site.directory / "connect", peer_broker, peers) as connect:
        connect.wait_for_messages(peer_broker, topics, count)
    for name, chain in chains.items():
        ours, theirs = (transformed(b, name, spelling, registry) for b in (broker, peer_broker))
        assert ours and sorted(ours) == sorted(theirs), chain
        for row in theirs:
            assert ours[row] == theirs[row], chain


@pytest.mark.timeout(900)
def test_an_event_router_gives_both_the_same_events(site, broker, peer_broker, spanner):
    event_routers.fill(spanner)
    prefix = f"routed{next(_numbers)}"
    configs = event_routers.router_configs(prefix)
    count = len(configs) * len(event_routers.PAYLOADS)

    peers = [
        debezium_connector(name, spanner, peer_broker, **converting | transforms(**PLAIN | chain))
        for name, (converting, chain) in configs.items()
    ]
    with Connect(site.directory / "connect", peer_broker, peers) as connect:
        connect.wait_for_messages(peer_broker, f"{prefix}-.*", count)

    api = serve(site, kafka={"bootstrap_servers": broker.bootstrap})
    for name, (converting, chain) in configs.items():
        own = converting | transforms(**chain) | {"gcp.spanner.end.time": spanner.last_commit}
        api.create(debezium_connector(name, spanner, broker, **own), name)
    for name in configs:
        api.wait_for_activity("complete", name)

    ours, theirs = (event_routers.events(b, f"{prefix}-.*") for b in (broker, peer_broker))
    assert sorted(ours) == sorted(theirs) == sorted(configs)
    for name in configs:
        assert ours[name] == theirs[name], name
