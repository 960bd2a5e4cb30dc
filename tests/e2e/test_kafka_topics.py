"""A topic's retention, replicas and compaction cost no record, on real brokers."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from cluster import Cluster
from confluent_kafka.admin import AdminClient
from kafka_broker import KafkaBroker
from kafka_sink import KafkaSink
from truth import assert_exactly_once, utc
from worker import connector

from simulator import wait_until

slow, unsanitized = pytest.mark.slow, pytest.mark.unsanitized
DAY_MS = 24 * 3600 * 1000


def old_backlog(site, days, **flags):
    then = utc(datetime.now(UTC) - timedelta(days=days))
    return site.simulate(**{"backlog": 60, "now": then} | flags)


def has_commit_time(bus, message):
    commit = datetime.fromisoformat(bus.decode(message["value"])["commitTimestamp"])
    return message["timestamp"] == (commit - datetime.fromtimestamp(0, UTC)) // timedelta(
        milliseconds=1
    )


# Retention


@unsanitized
def test_a_backlog_older_than_retention_outlives_the_brokers_sweep(site, broker):
    # A transaction's marker has the broker's time, and would keep a small backlog's one segment.
    simulator, bus = old_backlog(site, days=10), KafkaSink(broker, delivery="at-least-once")
    site.drain(simulator, bus)

    # These keep their commit times, and expire once their topic has the same retention.
    for _ in range(2):  # A whole sweep lies between the two.
        doomed = KafkaSink(broker, delivery="at-least-once", topic_config=["retention.ms=-1"])
        site.drain(simulator, doomed, name=doomed.name)
        broker.ask("configure", doomed.name, "retention.ms", 7 * DAY_MS)
        wait_until(lambda sink=doomed: sink.count() == 0, "the broker's sweep")
    assert_exactly_once(bus.records(), simulator.truth())


@unsanitized
@pytest.mark.parametrize(
    ("days", "settings", "keeps_commit_time"),
    [
        (4, [], False),
        (3, [], True),
        (10, ["retention.ms=-1"], True),
        (10, ["cleanup.policy=compact"], True),
        (10, ["cleanup.policy=compact,delete"], False),
        (1, ["cleanup.policy=compact", f"min.compaction.lag.ms={DAY_MS}"], False),
        (1, ["message.timestamp.before.max.ms=3600000"], False),
        (10, ["message.timestamp.type=LogAppendTime"], False),
    ],
)
def test_a_record_has_its_commit_time_unless_that_is_too_old(
    site, broker, days, settings, keeps_commit_time
):
    simulator, bus = old_backlog(site, days), KafkaSink(broker, delivery="at-least-once")
    broker.create(bus.name, *settings)
    site.drain(simulator, bus)
    assert {has_commit_time(bus, message) for message in bus.messages()} == {keeps_commit_time}


@unsanitized
def test_an_account_that_cannot_read_retention_sends_old_records_as_new(site, broker):
    bus = KafkaSink(broker, tombstones=True)
    broker.create(bus.name, "retention.ms=3600000")
    bus.sign_in_with_fewest_rights()
    began_ms = datetime.now(UTC).timestamp() * 1000
    site.drain(old_backlog(site, days=1, backlog=200), bus)
    messages = bus.messages()
    assert any(message["value"] is None for message in messages)
    assert min(message["timestamp"] for message in messages) > began_ms


@unsanitized
def test_retention_that_is_shortened_under_a_running_sink_is_noticed(site, broker):
    bus = KafkaSink(broker, partitions=1, properties=["topic.metadata.refresh.interval.ms=200"])
    worker = site.start(old_backlog(site, days=1, rate=50), bus)
    bus.wait_for(worker, 60)
    assert has_commit_time(bus, bus.messages()[-1])
    broker.ask("configure", bus.name, "retention.ms", 3 * DAY_MS // 2)
    worker.wait_until(lambda: not has_commit_time(bus, bus.messages()[-1]), "a time of sending")


# Replicas


class SecondBroker(KafkaBroker):
    def __init__(self, directory, first):
        super().__init__(directory)
        self.first = first

    def extra_settings(self):
        return {
            "process.roles": "broker",
            "node.id": 2,
            "controller.quorum.voters": f"1@127.0.0.1:{self.first.controller_port}",
            "listeners": f"PLAINTEXT://{self.bootstrap}",
        }


@slow
@unsanitized
def test_created_topics_have_a_replica_on_each_broker_unless_told(site, tmp_path):
    first = site.enter_context(KafkaBroker(tmp_path / "first"))
    site.enter_context(SecondBroker(tmp_path / "second", first))
    admin = AdminClient({"bootstrap.servers": first.bootstrap})
    wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == 2, "both brokers")

    usual = KafkaSink(first, format="mutation")
    told = KafkaSink(first, format="mutation", replication_factor=1)
    site.drain(site.simulate(backlog=20, capture="NEW_ROW_AND_OLD_VALUES"), usual, told)
    topics = admin.list_topics(timeout=30).topics
    for bus, replicas in (usual, 2), (told, 1):
        for name in bus.name, bus.checkpoints, bus.settings["schema_topic"]:
            assert {len(p.replicas) for p in topics[name].partitions.values()} == {replicas}


@unsanitized
def test_an_account_that_cannot_read_the_brokers_default_still_creates_topics(site, broker):
    simulator, bus = site.simulate(backlog=20), KafkaSink(broker)
    bus.sign_in_with_fewest_rights()
    broker.ask("allow", "limited", "topic", bus.name, "create")
    site.drain(simulator, bus)
    assert_exactly_once(bus.records(), simulator.truth())


# A policy for new topics


def cloud_sink(broker, **settings):
    bus = KafkaSink(broker, **settings)
    bus.settings["topic"] += ".cloud"
    bus.settings["checkpoint_topic"] += "-cloud"
    bus.settings["schema_topic"] += "-cloud"
    return bus


@unsanitized
def test_our_own_topics_are_created_within_a_cloud_services_limits(site, broker):
    bus = cloud_sink(broker, format="mutation")
    simulator = site.simulate(backlog=20, capture="NEW_ROW_AND_OLD_VALUES")
    site.configure(simulator, bus)
    site.check().wait()
    site.drain(simulator, bus)
    assert bus.count("settled") == 20
    for option in "checkpoint_topic", "schema_topic":
        assert broker.describe(bus.settings[option])["cleanup.policy"] == "compact"


@slow
@unsanitized
def test_a_clusters_topics_are_created_within_a_cloud_services_limits(site, broker):
    simulator, bus = site.simulate(backlog=20), cloud_sink(broker)
    group = f"{bus.name}-cloud"
    cluster = Cluster(site, broker, [connector(simulator, bus)], {"group": group})
    bus.wait_for(cluster.add().worker, 20)
    cluster.stop_all()
    assert broker.describe(f"{group}-state")["max.message.bytes"] == str(8 << 20)
    assert broker.describe(f"{group}-status")["cleanup.policy"] == "compact,delete"


@unsanitized
@pytest.mark.parametrize("way_out", ["topic_config", "create the topic first"])
def test_a_topic_config_that_the_policy_refuses_is_not_replaced(site, broker, way_out):
    simulator = site.simulate(backlog=20)
    bus = cloud_sink(broker, topic_config=["segment.bytes=1048576"])
    message = site.start_bounded(simulator, bus).failure()
    assert "segment.bytes must be from 52428800" in message and way_out in message
    if way_out == "topic_config":
        bus.settings["topic_config"] = None
    else:
        broker.create(bus.settings["topic"])
    site.drain(simulator, bus)
    assert_exactly_once(bus.records(), simulator.truth())


# Replays


def replay(site, simulator, *flags):
    interval = "--from", simulator.first_commit, "--to", simulator.last_commit
    return site.spanline("replay", site.config, *interval, *flags)


@pytest.mark.parametrize("policy", ["compact", pytest.param("compact,delete", marks=unsanitized)])
def test_a_replay_into_a_compacted_topic_must_be_forced(site, broker, lake, policy):
    simulator, bus = site.simulate(backlog=100), KafkaSink(broker)
    bus.settings["topic"] += ".{table}"
    broker.create(f"{bus.name}.Transfers", f"cleanup.policy={policy}")
    site.configure(simulator, lake, bus)
    message = replay(site, simulator).failure()
    assert f"topic {bus.name}.Transfers has cleanup.policy={policy}," in message
    assert "--force" in message
    assert broker.topics(f"{bus.name}.*") == [f"{bus.name}.Transfers"]
    assert bus.count("uncommitted") == 0 and not lake.path.exists()

    replay(site, simulator, "--force").wait()
    assert_exactly_once(bus.records(), simulator.truth())
    replay(site, simulator, "--tables=Accounts").wait()


@unsanitized
def test_a_replay_into_a_topic_that_would_be_created_compacted_is_refused(site, broker):
    simulator = site.simulate(backlog=20)
    bus = KafkaSink(broker, topic_config=["cleanup.policy=compact"])
    site.configure(simulator, bus)
    assert f"topic {bus.name} has cleanup.policy=compact," in replay(site, simulator).failure()
    assert not broker.topics(f"{bus.name}.*")


@unsanitized
def test_a_replay_that_cannot_read_the_policy_is_refused(site, broker):
    simulator, bus = site.simulate(backlog=20), KafkaSink(broker, delivery="at-least-once")
    broker.create(bus.name)
    bus.sign_in_with_fewest_rights()
    site.configure(simulator, bus)
    message = replay(site, simulator).failure()
    assert f"topic {bus.name}" in message and "DescribeConfigs" in message
    broker.ask("allow", "limited", "topic", bus.name, "describe_configs")
    replay(site, simulator).wait()
    assert_exactly_once(bus.records(), simulator.truth())


@unsanitized
def test_a_replay_that_goes_on_is_held_to_the_same_rule(site, broker):
    simulator, bus = site.simulate(backlog=20), KafkaSink(broker)
    broker.create(bus.name, "max.message.bytes=200")
    site.configure(simulator, bus)
    assert "too large" in replay(site, simulator).wait(1).log
    broker.ask("configure", bus.name, "max.message.bytes", 1 << 20)
    broker.ask("configure", bus.name, "cleanup.policy", "compact")
    assert "--force" in replay(site, simulator).wait(1).log
    assert bus.count("uncommitted") == 0


@unsanitized
def test_dead_letters_go_into_a_compacted_topic_only_when_forced(site, broker):
    simulator = old_backlog(site, days=10)
    bus = KafkaSink(broker, on_error="dead-letter", delivery="at-least-once")
    bus.settings |= {"topic": bus.name + ".{table}", "topic_config": ["max.message.bytes=200"]}
    site.drain(simulator, bus)
    topics = broker.topics(bus.topics)
    for topic in topics:
        broker.ask("configure", topic, "max.message.bytes", 1 << 20)
    broker.ask("configure", topics[-1], "cleanup.policy", "compact,delete")

    refused = site.spanline("dead-letters", "replay", site.config)
    assert re.search(f"topic {topics[-1]} has cleanup.policy.*--force", refused.failure())
    assert bus.count() == 0
    site.spanline("dead-letters", "replay", site.config, "--force").wait()
    assert_exactly_once(bus.records(), simulator.truth())
    assert not any(has_commit_time(bus, message) for message in bus.messages())
