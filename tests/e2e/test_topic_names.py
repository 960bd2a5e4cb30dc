"""Names that differ in Spanner or in the configuration never meet in a topic by accident."""

import awkward
import pytest
from api import LOOPBACK, Api, flat_config
from kafka_sink import KafkaSink
from pubsub_fake import PROJECT, PubSubFake, PubSubSink
from worker import connector

pytestmark = pytest.mark.unsanitized


def changes_to(site, *tables):
    """A simulator with one change to each table, in that order, and a time after the last."""
    script = awkward.script()
    [change] = script["partitions"][awkward.TOKEN]
    script["partitions"][awkward.TOKEN] = [
        change | {"table_name": table, "record_sequence": f"{i:08}"}
        for i, table in enumerate(tables)
    ]
    return site.simulate(script=script), change["commit_timestamp"]


def by_table(broker, **settings):
    bus = KafkaSink(broker, delivery="at-least-once", **settings)
    bus.settings["topic"] += ".{table}"
    return bus


def tables_in(bus):
    return {(m["topic"].removeprefix(bus.name), m["headers"]["table"]) for m in bus.messages()}


@pytest.mark.parametrize("tables", [("a b", "a_b"), ("audit.Events", "audit_Events")])
def test_a_run_stops_before_two_tables_meet_in_kafka(site, broker, tables):
    (simulator, end), bus = changes_to(site, *tables), by_table(broker)
    message = site.start(simulator, bus, end=end).failure()
    assert f"tables {tables[0]} and {tables[1]}" in message and "exclude_tables" in message
    assert tables[1] not in {table for _, table in tables_in(bus)}

    other = KafkaSink(broker, tables=[tables[1]])
    bus.settings["exclude_tables"] = [f"future:{tables[1]}"]  # It is not in the catalogue.
    site.drain(simulator, bus, other, end=end)
    assert {table for _, table in tables_in(bus)} == {tables[0]}
    assert tables_in(other) == {("", tables[1])}


def test_a_route_parts_two_tables_or_joins_them_on_purpose(site, broker):
    simulator, end = changes_to(site, "audit.Events", "audit_Events", "a b", "a_b")
    bus = by_table(broker, topic_routes=["(.*)audit_Events => $1other", r"(.*)\.a.b => $1.both"])
    site.drain(simulator, bus, end=end)
    assert tables_in(bus) == {
        (".audit.Events", "audit.Events"),
        (".other", "audit_Events"),
        (".both", "a b"),
        (".both", "a_b"),
    }


def clashing(broker):
    return by_table(broker, topic_routes=["(.*)Accounts => $1audit_Events"])


def test_check_refuses_topics_that_kafka_takes_for_one(site, broker):
    site.configure(site.simulate(), clashing(broker))
    assert "tables Accounts and audit.Events" in site.check().wait(1).output


def test_a_start_refuses_them_before_either_has_a_change(site, broker):
    simulator, bus = site.simulate(backlog=20), clashing(broker)
    worker = site.start(simulator, bus, start=simulator.last_commit, end=simulator.last_commit)
    assert "tables Accounts and audit.Events" in worker.failure()


def test_check_refuses_a_topic_that_kafka_takes_for_the_checkpoint_topic(site, broker):
    bus = by_table(broker)
    bus.settings["checkpoint_topic"] = f"{bus.name}_Accounts"
    site.configure(site.simulate(), bus)
    assert "table Accounts would go to" in site.check().wait(1).output


@pytest.mark.parametrize("names", [("my bank", "my_bank"), ("my.bank", "my_bank")])
def test_two_connectors_whose_names_give_the_same_topics_are_refused(site, broker, names):
    simulator = site.simulate()
    sinks = [KafkaSink(broker, topic=None) for _ in names]

    def check():
        pairs = zip(sinks, names, strict=True)
        site.configure_all([connector(simulator, sink, name=name) for sink, name in pairs])
        return site.check()

    message = check().failure(2)
    assert all(f'"{name}"' in message for name in names) and "topic" in message
    sinks[1].settings["topic"] = "other.{table}"
    check().wait()


def test_the_api_refuses_such_a_connector_too(site, broker):
    simulator = site.simulate()
    config = flat_config(simulator, KafkaSink(broker, topic="{connector}.{table}"))
    site.configure_all(None, listen=LOOPBACK)
    api = Api(site.run())
    api.create(config, "my.bank", initial_state="STOPPED")
    message = api.refusal(400, "PUT", "/connectors/my_bank/config", config)
    assert '"my_bank" and "my.bank" count as the same' in message
    api.create(config, "my-bank", initial_state="STOPPED")


def test_a_run_stops_before_two_tables_meet_in_pubsub(site):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    fake.create_topic("cdc.a_b")
    simulator, end = changes_to(site, "a b", "a_b")
    feed = PubSubSink(fake, reads=["cdc.a_b"], topic=PROJECT + "/topics/cdc.{table}")
    assert "tables a b and a_b" in site.start(simulator, feed, end=end).failure()
    assert "a_b" not in {message.attributes["table"] for message in feed.messages()}

    feed.settings["topic"] = f"{PROJECT}/topics/cdc.a_b"
    site.drain(simulator, feed, end=end)
    assert {message.attributes["table"] for message in feed.messages()} == {"a b", "a_b"}
