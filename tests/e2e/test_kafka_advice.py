"""What a message of the Kafka sink or of the cluster advises works when it is followed."""

import pytest
from cluster import Cluster
from kafka_sink import KafkaSink
from scripted import ORIGIN, at, data
from worker import connector

pytestmark = pytest.mark.unsanitized


def follow(site, simulator, bus, advice, mend, **source):
    """The sink stops with the advice, and delivers once `mend` has been called."""
    assert advice in site.start_bounded(simulator, bus, **source).failure()
    mend()
    site.drain(simulator, bus, **source)
    assert bus.count("settled") > 0


def changing(bus, **settings):
    return lambda: bus.settings.update(settings)


@pytest.mark.parametrize(
    ("settings", "advice", "changes"),
    [
        ({"create_topics": False}, "set create_topics = true", {"create_topics": True}),
        ({"replication_factor": 3}, "replication_factor", {"replication_factor": 1}),
        (
            {"properties": ["transaction.timeout.ms=1000000"]},
            "Lower transaction.timeout.ms in properties",
            {"properties": ["transaction.timeout.ms=900000"]},
        ),
        (
            {"properties": ["security.protocol=SSL", "ssl.certificate.location=/nonexistent"]},
            "Correct the sink's properties",
            {"properties": None},
        ),
    ],
)
def test_a_change_of_the_sinks_settings(site, broker, settings, advice, changes):
    bus = KafkaSink(broker, **settings)
    follow(site, site.simulate(backlog=20), bus, advice, changing(bus, **changes))


@pytest.mark.parametrize(
    ("option", "format_", "setting", "advice", "mended"),
    [
        ("checkpoint_topic", "mod", "cleanup.policy=delete", "Set it to compact", "compact"),
        ("topic", "record", "cleanup.policy=compact", "Set it to delete", "delete"),
        ("checkpoint_topic", "mod", "max.message.bytes=220", "Raise the limit", 1 << 20),
    ],
)
def test_a_change_of_a_topics_settings(site, broker, option, format_, setting, advice, mended):
    bus = KafkaSink(broker, format=format_)
    broker.create(topic := bus.settings[option], "cleanup.policy=compact", setting)
    name = setting.partition("=")[0]
    simulator = site.simulate(backlog=20)
    follow(site, simulator, bus, advice, lambda: broker.ask("configure", topic, name, mended))


def test_another_checkpoint_topic(site, broker):
    bus = KafkaSink(broker)
    broker.create(bus.checkpoints)
    mend = changing(bus, checkpoint_topic=f"{bus.checkpoints}-2")
    follow(site, site.simulate(backlog=20), bus, "choose another checkpoint_topic", mend)


def test_the_rights_that_are_asked_for(site, broker):
    bus = KafkaSink(broker, **broker.account("limited"))

    def allow():
        broker.ask("allow", "limited", "topic", bus.name, "write", "create")
        broker.ask("allow", "limited", "topic", bus.checkpoints, "read")
        assert "Write with this transactional id" in site.run().failure()
        broker.ask("allow", "limited", "transactional_id", f"spanline/bank/{bus.name}", "write")

    follow(site, site.simulate(backlog=20), bus, "to Create those that are missing", allow)


@pytest.mark.parametrize(
    ("tables", "advice", "changes"),
    [
        (["a.b", "a_b"], "Rename one with topic_routes", {"topic_routes": ["(.*)_b => $1-b"]}),
        (["aé", "aè"], "Put one in exclude_tables", {"exclude_tables": ["future:aè"]}),
    ],
)
def test_a_way_around_names_that_collide(site, broker, tables, advice, changes):
    steps = [data(n) | {"table_name": table} for n, table in enumerate(tables, 1)]
    simulator = site.simulate(script={"now": at(60), "origin": ORIGIN, "partitions": {"P": steps}})
    bus = KafkaSink(broker)
    bus.settings["topic"] += ".{table}"
    follow(site, simulator, bus, advice, changing(bus, **changes), start=ORIGIN, end=at(10))


def test_a_route_around_a_topic_that_kafka_takes_for_the_same(site, broker):
    bus = KafkaSink(broker)
    bus.settings["topic"] += ".a.b"
    broker.create(f"{bus.name}.a_b")
    mend = changing(bus, topic_routes=["(.*)b => $1c"])
    follow(site, site.simulate(backlog=20), bus, "with topic or topic_routes", mend)


def test_registering_by_itself(site, broker, registry):
    bus = KafkaSink(broker, schema_registry=registry.url, auto_register_schemas=False)
    mend = changing(bus, auto_register_schemas=True)
    follow(site, site.simulate(backlog=20), bus, "set auto_register_schemas = true", mend)


def test_another_subject_strategy(site, broker, registry):
    bus = KafkaSink(broker, schema_registry=registry.url)
    registry.register(f"{bus.name}-value", '"string"')
    mend = changing(bus, subject_strategy="topic-record")
    follow(site, site.simulate(backlog=20), bus, "another topic or subject_strategy", mend)


def delivers(cluster, bus):
    bus.wait_for(cluster.add().worker, 20)
    cluster.stop_all()


@pytest.mark.slow
@pytest.mark.parametrize("advice", ["Set that to compact", "choose another worker.cluster.group"])
def test_a_way_around_a_cluster_topic_that_would_forget(site, broker, advice):
    bus = KafkaSink(broker)
    connectors = [connector(site.simulate(backlog=20), bus)]
    cluster = Cluster(site, broker, connectors)
    broker.create(topic := f"{cluster.group}-state")
    assert advice in site.spanline("run", cluster.config).failure()
    if advice == "Set that to compact":
        broker.ask("configure", topic, "cleanup.policy", "compact")
    else:
        cluster = Cluster(site, broker, connectors)
    delivers(cluster, bus)


@pytest.mark.slow
def test_the_rights_that_a_cluster_asks_for(site, broker):
    bus = KafkaSink(broker)
    connectors = [connector(site.simulate(backlog=20), bus)]
    account = broker.account("limited")
    cluster = Cluster(site, broker, connectors, account)
    assert "Allow the account all operations" in site.spanline("run", cluster.config).failure()
    for kind in "topic", "group", "transactional_id":
        broker.ask("allow", "limited", kind, cluster.group, "all")
    delivers(cluster, bus)
