"""Each transaction fits its timeout, on a broker that is distant or holds the sink to a quota."""

import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from kafka_relay import Relay
from kafka_sink import GuardedBroker, KafkaSink
from scripted import ORIGIN, at, data
from truth import assert_exactly_once

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]


def one_change_to_each(site, table_count):
    steps = [data(1 + n / 1000) | {"table_name": f"T{n}"} for n in range(table_count)]
    return site.simulate(script={"now": at(60), "origin": ORIGIN, "partitions": {"P": steps}})


def sink_by_table(broker, **settings):
    bus = KafkaSink(broker, partitions=1, commit_interval=None, **settings)
    bus.settings["topic"] += ".{table}"
    return bus


def test_a_thousand_existing_topics_on_a_broker_that_is_40_ms_away(site, tmp_path):
    broker = site.enter_context(GuardedBroker(tmp_path / "kafka"))
    bus = sink_by_table(broker, bootstrap_servers=site.enter_context(Relay(broker, 0.04)).address)
    admin = AdminClient({"bootstrap.servers": broker.bootstrap})
    topics = [NewTopic(f"{bus.name}.T{n}", 1) for n in range(1000)]
    for creation in admin.create_topics(topics).values():
        creation.result()

    worker = site.drain(one_change_to_each(site, 1000), bus, start=ORIGIN, end=at(10))
    assert not worker.messages("warn")
    assert sorted(m["topic"] for m in bus.messages()) == sorted(topic.topic for topic in topics)


def test_many_missing_topics_are_created_together_or_named(site, broker):
    simulator, bus = one_change_to_each(site, 20), sink_by_table(broker, create_topics=False)
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    bounds = {"start": ORIGIN, "end": at(10)}
    assert (
        f"topic {bus.name}.T0: it does not exist" in site.start(simulator, bus, **bounds).failure()
    )
    bus.settings |= {"create_topics": True, "topic_config": ["retention.ms=wrong"]}
    assert f"topic {bus.name}.T0: " in site.start(simulator, bus, **bounds).failure()

    bus.settings["topic_config"] = ["retention.ms=-1"]
    worker = site.drain(simulator, bus, **bounds)
    assert worker.log.count("created topic") == bus.count("settled") == 20
    assert broker.describe(f"{bus.name}.T19")["retention.ms"] == "-1"


def test_registering_may_take_longer_than_a_transaction(site, broker, registry):
    registry.delay = 0.25
    short = ["transaction.timeout.ms=3000"]
    bus = sink_by_table(broker, schema_registry=registry.url, properties=short)
    site.drain(one_change_to_each(site, 20), bus, start=ORIGIN, end=at(10))
    assert bus.count("settled") == len(registry.subjects) == 20


def test_commits_go_on_under_a_quota_of_100_kib_a_second(site, broker):
    simulator = site.simulate(backlog=4000, workload="uniform", record_size="5KiB")
    bus = KafkaSink(broker, commit_interval=None)
    bus.settings["properties"] = [f"client.id={bus.name}"]
    broker.ask("quota", bus.name, 100 << 10)
    worker = site.start_bounded(simulator, bus, worker={"log_level": "debug"})
    worker.wait_for_log("trouble: the brokers' producer quota is used up")
    bus.wait_for(worker, bus.count() + 1)
    assert bus.count("uncommitted") < 2000

    broker.ask("quota", bus.name, "none")
    assert not worker.wait().messages("warn")
    assert_exactly_once(bus.records(), simulator.truth())
