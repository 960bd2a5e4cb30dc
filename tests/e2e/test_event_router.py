"""Configs with Debezium's EventRouter, posted and migrated. The expected bytes are among those that
test_debezium_peer.py has Debezium itself write."""

import re

import event_routers
import ledger
import pytest
from cluster import Cluster
from debezium_peer import (
    LOGICAL_ROUTER,
    REGEX_ROUTER,
    UNWRAP,
    converters,
    debezium_connector,
    transforms,
)
from event_routers import BARE_JSON, BINARY, EVENT_ROUTER, JSON, PAYLOADS, STRINGS
from kafka_sink import KafkaSink
from test_from_debezium import AVRO_CONVERTER, VALIDATE, Posting
from test_migrate import OldConnect

pytestmark = pytest.mark.slow

LEDGER = {"workload": "ledger", "backlog": 200, "rate": 0}
STRING_SCHEMA = b'{"schema":{"type":"string","optional":true},"payload":'

# The key and the value of some events, by the connector and the event's id.
EXPECTED = {
    ("strings", "e1"): (None, PAYLOADS[1].encode()),
    ("strings", "e19"): ("é4".encode(), b""),
    ("json", "e20"): (STRING_SCHEMA + '"é0"}'.encode(), STRING_SCHEMA + b"null}"),
    ("bare-json", "e17"): ('"é2"'.encode(), b'"plain text"'),
    ("bare-json", "e18"): ('"é3"'.encode(), None),
    ("binary", "e0"): (b"\0\xff{", b"\0\xff{"),
    ("numbers", "e0"): (b"-9223372036854775808", b"1.0E21"),
    ("typed", "e0"): (
        b'{"schema":{"type":"string","optional":false},"payload":"e0"}',
        b'{"schema":{"type":"array","items":{"type":"int64","optional":true},"optional":true},'
        b'"payload":[1,2]}',
    ),
    ("document", "e0"): (b"2026-01-02", b'{"a":{},"b":[1,2]}'),
    ("document", "e1"): (None, b"null"),
}


def router(**settings):
    return transforms(o={"type": EVENT_ROUTER} | settings)


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_posted_routers_give_debeziums_topics_and_bytes(site, broker, spanner):
    event_routers.fill(spanner)
    posting = Posting(site, broker, spanner)
    configs = event_routers.router_configs(posting.name)
    for name, (converting, chain) in configs.items():
        own = converting | transforms(**chain) | {"tasks.max": 4}
        posting.api.create(posting.config(own) | {"name": name}, name)
    for name in configs:
        posting.api.wait_for_activity("complete", name)

    found = event_routers.events(broker, f"{posting.name}-.*")
    events = {name.removeprefix(f"{posting.name}-"): found[name] for name in configs}
    assert {len(of_connector) for of_connector in events.values()} == {len(PAYLOADS)}
    assert {(name, id_): events[name][id_][2:4] for name, id_ in EXPECTED} == EXPECTED
    topics = [events[name]["e1"][0].split(".", 1)[1] for name in ("strings", "renamed", "regex")]
    assert topics == ["customer.v2.v1", "customer.v2", "e"]
    headers = events["strings"]["e0"][4]
    assert (headers["data"], headers["ratio"], headers["t"]) == ("AP97", "1.0E21", 'é "😀"')
    assert events["envelope"]["e13"][3].startswith(b'{"payload":{},"type":null,"document":null,')


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_an_update_stops_a_router_only_if_that_is_fatal(site, broker, spanner):
    event_routers.fill(spanner)
    posting = Posting(site, broker, spanner)
    fatal = router(table_op_invalid_behavior="fatal", route_topic_replacement=posting.name)
    posting.api.create(posting.config(STRINGS | fatal), posting.name)
    posting.api.worker.wait_for_log("it is an UPDATE.*table.op.invalid.behavior to warn")
    warn = STRINGS | fatal | {"transforms.o.table.op.invalid.behavior": "warn"}
    posting.api.expect(200, "PUT", f"/connectors/{posting.name}/config", posting.config(warn))
    posting.api.wait_for_activity("complete", posting.name)
    assert broker.count(posting.name) == len(PAYLOADS)


ROUTE = {"type": REGEX_ROUTER, "regex": "(.*)", "replacement": "$1"}
PLAIN_ROUTER = {"type": EVENT_ROUTER}
REFUSED = [
    (STRINGS | router(table_expand_json_payload="true"), r"expand.json.payload: .*Struct\{"),
    (JSON | router(table_fields_additional_placement="type:envelope"), "placement: an envelope"),
    (JSON | router(table_fields_additional_placement="n:partition"), "placement: write each"),
    (JSON | router(table_fields_additional_placement="type"), "placement: write each"),
    (JSON | router(table_fields_additional_placement="id:header"), "the name id is taken"),
    (JSON | router(table_field_event_timestamp="made"), "event.timestamp: .*commit time"),
    (JSON | router(table_field_event_schema_version="v"), "schema.version: schemas have no"),
    (JSON | router(table_field_additional_missing="ignore"), "additional.missing: this value"),
    (JSON | router(table_op_invalid_behavior="retry"), "invalid.behavior: this value"),
    (JSON | router(predicate="p"), "o.predicate: .*table.include.list"),
    (JSON | router(route_topic_regex="(a"), "route.topic.regex: "),
    (JSON | router(colour="red"), "o.colour: this property is not"),
    (JSON | router() | {"skipped.operations": "c"}, "skipped.operations: only inserts"),
    (JSON | transforms(r=ROUTE, o=PLAIN_ROUTER), "o.type: an EventRouter must come first"),
    (JSON | transforms(o=PLAIN_ROUTER, u={"type": UNWRAP}), "u.type: only a RegexRouter"),
    (JSON | transforms(o=PLAIN_ROUTER, m={"type": LOGICAL_ROUTER}), "m.type: only a RegexRouter"),
    (converters(AVRO_CONVERTER) | router(), "converter: with EventRouter, only"),
    (STRINGS | {"key.converter.converter.encoding": "UTF-16"} | router(), "encoding: this value"),
    (JSON | router(route_topic_replacement="${routedByValue}"), "kafka.allowed_topics: missing"),
    (router(), "converter: missing"),
]


def test_what_cannot_be_matched_is_refused_by_name(site, broker):
    posting = Posting(site, broker, site.simulate(**LEDGER))
    for properties, pattern in REFUSED:
        message = posting.refusal(properties)
        assert re.search(pattern, message), (properties, message)
    valid = posting.config(BARE_JSON | router(route_by_field="type") | {"tasks.max": "10"})
    for most, errors in [("500", 0), ("0", 1)]:
        report = posting.api.expect(200, "PUT", VALIDATE, valid | {"sinks.kafka.max_routes": most})
        assert report["error_count"] == errors

    outbox = {"table.include.list": "Outbox"}
    posting.api.create(posting.config(BINARY | router() | outbox), posting.name)
    posting.api.worker.wait_for_log("outbox.key: column Outbox.aggregateid is not BYTES")


def test_in_a_cluster_a_router_has_one_task_whatever_tasks_max_says(site, broker):
    simulator, name = site.simulate(**LEDGER), KafkaSink(broker).name
    api = Cluster(site, broker, kafka={"bootstrap_servers": broker.bootstrap}).add()
    own = STRINGS | router(route_topic_replacement=name) | {"table.include.list": "Outbox"}
    own |= {"tasks.max": 4, "gcp.spanner.end.time": simulator.last_commit}
    api.create(debezium_connector(name, simulator, broker, **own), name)
    api.wait_for_activity("complete", name)
    assert len(api.detail(name)["tasks"]) == 1
    assert broker.count(name) == len(ledger.outbox_events(simulator.truth()))


def test_a_bare_route_reaches_the_existing_topics_that_are_allowed(site, broker):
    simulator = site.simulate(**LEDGER)
    posting, routes = Posting(site, broker, simulator), ["branch", "customer", "merchant"]
    for route in routes:
        broker.create(route)
    own = STRINGS | router(route_topic_replacement="${routedByValue}")
    own |= {"table.include.list": "Outbox", "gcp.spanner.end.time": simulator.last_commit}
    own["sinks.kafka.allowed_topics"] = ",".join(routes)
    posting.api.create(posting.config(own), posting.name)
    posting.api.wait_for_activity("complete", posting.name)
    assert broker.count("|".join(routes), "settled") == len(ledger.outbox_events(simulator.truth()))


def test_migrate_prints_a_connector_that_sends_the_events(site, broker):
    simulator, name = site.simulate(**LEDGER), KafkaSink(broker).name
    old = OldConnect(site, simulator, broker, name)
    old.config |= {"tasks.max": "10", "table.include.list": "Outbox"} | router(
        route_topic_replacement=name + ".${routedByValue}",
        table_expand_json_payload="true",
        table_fields_additional_placement="type:header:kind",
    )
    printed = old.migrate(f"gcp.spanner.end.time={simulator.last_commit}").wait().output
    assert f'topic = "{name}.{{route}}"' in printed and "# No effect here: tasks.max" in printed
    site.config.write_text(site.config.read_text() + printed)
    site.run().wait()
    sent = event_routers.events(broker, rf"{name}\..*")[name]
    assert {
        id_: (topic, key, headers["kind"]) for id_, (topic, _, key, _, headers) in sent.items()
    } == {
        row["id"]: (
            f"{name}.{row['aggregatetype']}",
            f'"{row["aggregateid"]}"'.encode(),
            row["type"],
        )
        for row in ledger.outbox_events(simulator.truth())
    }
