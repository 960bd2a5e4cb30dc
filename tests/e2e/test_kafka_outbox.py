"""format = "outbox" on a real broker: events as they are, and what a route may reach."""

import json
import random

import ledger
import pytest
from api import flat_config, serve
from kafka_sink import KafkaSink
from scripted import ORIGIN, at, data
from spanner_emulator import delete, insert
from worker import connector

pytestmark = pytest.mark.slow

BOUNDS = {"start": ORIGIN, "end": at(50)}
COLUMNS = ["id", "aggregatetype", "aggregateid", "payload", "type"]


def outbox_sink(broker, **settings):
    bus = KafkaSink(broker, format="outbox", tables=["Outbox"], partitions=1)
    bus.settings |= {"topic": bus.name + ".{route}"} | settings
    return bus


def event(number, route, key="k", payload="p", kind="n"):
    values = dict(zip(COLUMNS[1:], [route, key, payload, kind], strict=True))
    return data(number) | {
        "table_name": "Outbox",
        "column_types": [
            {"name": name, "type": {"code": "STRING"}, "is_primary_key": n == 1}
            | {"ordinal_position": n}
            for n, name in enumerate(COLUMNS, 1)
        ],
        "mods": [{"keys": {"id": f"e{number}"}, "new_values": values, "old_values": {}}],
        "mod_type": "INSERT",
    }


def simulate(site, *events):
    script = {"now": at(60), "origin": ORIGIN, "partitions": {"P": events}}
    return site.simulate(script=script, workload="ledger")


def simulate_routes(site, *routes):
    return simulate(site, *(event(n, route) for n, route in enumerate(routes, 1)))


def reasons(site):
    """Why each dead letter was refused, by its event's id."""
    listing = site.spanline("dead-letters", "list", "--json", site.config).wait().output
    letters = map(json.loads, listing.splitlines())
    return {json.loads(letter["key"])["id"]: letter["reason"] for letter in letters}


def test_an_event_is_sent_as_it_is_and_null_is_not_empty(site, broker):
    simulator = simulate(site, event(1, "a"), event(2, "a", "", "", ""), event(3, "a", *[None] * 3))
    bus = outbox_sink(broker, topic=None, outbox={"headers": ["type"]})
    bus.settings["topic_routes"] = [rf"outbox\.event\.(.*) => {bus.name}.$1"]
    site.configure(simulator, bus, **BOUNDS)
    site.check().wait()
    assert not broker.topics(bus.name + ".*")

    site.run().wait()
    messages = bus.messages()
    assert [(m["topic"], m["key"], m["value"], m["headers"]["type"]) for m in messages] == [
        (f"{bus.name}.a", *parts) for parts in [("k", b"p", "n"), ("", "", ""), (None,) * 3]
    ]
    place = {"transaction": "t1", "transaction_index": "0", "transaction_count": "1"}
    assert messages[0]["headers"] == {"id": "e1", "type": "n"} | place


def test_a_route_reaches_no_topic_that_is_not_for_events(site, broker):
    bus = outbox_sink(broker, topic="{route}", on_error="dead-letter")
    name = bus.name
    bus.settings["watermark_topic"] = f"{name}_marks"
    bus.settings["allowed_topics"] = [f"{name}.ours", f"{name}_ours", f"{name}_theirs"]
    broker.create(f"{name}.theirs")
    refused = {
        bus.checkpoints: "the checkpoint topic",
        "spanline-checkpoints": "the checkpoint topic",
        f"{name}-schemas": "the schema topic",
        f"{name}.marks": "the watermark topic",
        f"{name}.theirs": "which allowed_topics does not list",
        "__consumer_offsets": "an internal topic",
        "._transaction.state": "an internal topic",
        f"{name}_ours": f"cannot have that beside {name}.ours",
        f"{name}_theirs": f"cannot have that beside {name}.theirs",
    } | dict.fromkeys(["", "a b", "größe", "a\0b", "{table}", "x" * 250], "cannot be part of")
    site.drain(simulate_routes(site, f"{name}.ours", *refused, f"{name}.ours"), bus, **BOUNDS)
    found = reasons(site)
    assert len(found) == len(refused)
    for number, expected in enumerate(refused.values(), 2):
        assert expected in found[f"e{number}"]
    assert [m["topic"] for m in bus.messages()] == [f"{name}.ours"] * 2


@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_max_routes_holds_across_restarts(site, broker, delivery):
    simulator = simulate_routes(site, "a", "b", "a", "c", "d")
    bus = outbox_sink(broker, max_routes=2, delivery=delivery)
    site.drain(simulator, bus, start=ORIGIN, end=at(2))
    message = site.start(simulator, bus, **BOUNDS).failure()
    assert f"would add the topic {bus.name}.c, and max_routes allows only 2" in message
    assert len(broker.topics(bus.topics)) == 2

    bus.settings["max_routes"] = 3
    assert f"would add the topic {bus.name}.d" in site.start(simulator, bus, **BOUNDS).failure()
    broker.ask("delete", rf"{bus.name}\.b")
    site.drain(simulator, bus, **BOUNDS)
    assert {m["headers"]["id"] for m in bus.messages()} == {"e1", "e3", "e4", "e5"}


def test_an_event_that_its_topic_cannot_take_follows_on_error(site, broker):
    simulator = simulate(site, event(1, "a", None), event(2, "b"), event(3, "a"))
    bus = outbox_sink(broker, create_topics=False, on_error="dead-letter")
    for topic in bus.checkpoints, f"{bus.name}.a":
        broker.create(topic, "cleanup.policy=compact")
    site.drain(simulator, bus, **BOUNDS)
    found = reasons(site)
    assert f"its key is NULL, and topic {bus.name}.a is compacted" in found["e1"]
    assert f"its topic {bus.name}.b does not exist" in found["e2"]
    assert [m["headers"]["id"] for m in bus.messages()] == ["e3"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"format": "mod"}, "topic: {route} stands for an event's route"),
        ({"topic": "_{route}"}, "topic: with {route}, it cannot start with _"),
        ({"topic": "{route}"}, "allowed_topics: missing"),
        ({"tombstones": True}, "tombstones: the outbox format sends no deletes"),
        ({"topic": None, "watermark_topic": "outbox_event_w"}, "records could go to"),
    ],
)
def test_settings_that_do_not_suit_events_are_refused(site, broker, settings, expected):
    site.configure(simulate_routes(site, "a"), outbox_sink(broker, **settings))
    assert expected in site.check().failure(2)


@pytest.mark.parametrize(
    ("option", "routing"),
    [
        ("watermark_topic", {"topic": "{connector}.{route}"}),
        ("checkpoint_topic", {"topic": "{route}_own"}),
        ("schema_topic", {"topic_routes": [r".*\.(?<kind>.*) => bank.$${kind}"]}),
    ],
)
def test_a_pattern_that_fits_another_sinks_own_topic_is_refused(site, broker, option, routing):
    simulator = simulate_routes(site, "a")
    bus, other = outbox_sink(broker, **routing), KafkaSink(broker, **{option: "bank.own"})
    apart = [connector(simulator, bus), connector(simulator, other) | {"name": "shop"}]
    for connectors in [connector(simulator, bus, other)], apart, apart[::-1]:
        site.configure_all(connectors)
        assert f"could reach bank.own, which is the {option}" in site.check().failure(2)
    bus.settings["allowed_topics"] = ["bank.a"]
    site.configure(simulator, bus, other)
    site.check().wait()


def test_the_api_refuses_a_topic_that_another_connectors_route_could_reach(site, broker):
    simulator, bus = simulate_routes(site, "a"), outbox_sink(broker)
    api = serve(site, [connector(simulator, bus, start=ORIGIN)])
    config = flat_config(simulator, KafkaSink(broker, watermark_topic=f"{bus.name}.marks"))
    message = api.refusal(400, "POST", "/connectors", {"name": "shop", "config": config})
    assert f"could reach {bus.name}.marks" in message


def test_the_workers_topic_is_for_tables_and_not_for_events(site, broker):
    bus = outbox_sink(broker, topic=None, bootstrap_servers=None)
    defaults = {"bootstrap_servers": broker.bootstrap, "topic": "cdc.{table}", "tombstones": True}
    simulator = simulate_routes(site, bus.name)
    site.configure_all([connector(simulator, bus, **BOUNDS)], kafka=defaults)
    site.run().wait()
    assert broker.count(f"outbox.event.{bus.name}", "settled") == 1


def test_each_aggregates_events_arrive_in_sequence_through_kills(site, broker):
    shape = {"workload": "ledger", "rows": 40, "partitions": 6, "repartition_every": 60}
    simulator = site.simulate(backlog=1000, rate=1000, live_changes=2000, **shape)
    bus = outbox_sink(broker, partitions=3)
    site.configure(simulator, bus)
    dice = random.Random(1)
    for least in 30, 120:
        worker = site.run()
        bus.wait_for(worker, least + dice.randrange(50), "uncommitted")
        worker.kill()
    truth = simulator.wait_for_truth(3000)
    site.drain(simulator, bus, end=truth[-1]["commit_timestamp"])

    found = ledger.sequences(
        {"aggregateid": m["key"], "payload": m["value"]} for m in bus.messages()
    )
    expected = ledger.sequences(ledger.outbox_events(truth))
    assert found == {key: sorted(numbers) for key, numbers in expected.items()}
    assert len(broker.topics(bus.topics)) == 3


@pytest.mark.emulator
def test_events_from_googles_emulator_arrive_in_commit_order(site, spanner, broker):
    columns = ", ".join(f"`{name}` STRING(MAX)" for name in COLUMNS[1:4])
    spanner.ddl(f"CREATE TABLE `Outbox` (`id` STRING(MAX) NOT NULL, {columns}) PRIMARY KEY (`id`)")
    spanner.create_stream()
    # The keys fall as the commits go on.
    for n in range(20):
        row = {"aggregatetype": "order", "aggregateid": "o1", "payload": str(n)}
        spanner.commit(insert("Outbox", id=f"e{99 - n}", **row))
    spanner.commit(delete("Outbox", "e99"))
    bus = outbox_sink(broker, partitions=3)
    site.drain(spanner, bus)
    assert [int(m["value"]) for m in bus.messages()] == list(range(20))
