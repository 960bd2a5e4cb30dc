"""A broker takes any sequence number from a producer that is new to a partition. So when it refuses
the first batch and stores the second, librdkafka reports both as delivered."""

import pytest
from api import flat_config
from cluster import Cluster
from kafka_relay import Relay
from kafka_sink import KafkaSink
from truth import assert_at_least_once, assert_exactly_once

pytestmark = pytest.mark.unsanitized

ONE_BY_ONE = ["batch.num.messages=1"]


@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_a_sinks_first_batch_is_not_lost(site, broker, delivery):
    simulator, relay = site.simulate(backlog=20), site.enter_context(Relay(broker, 0.02))
    bus = KafkaSink(broker, partitions=1, delivery=delivery, properties=ONE_BY_ONE)
    bus.settings["bootstrap_servers"], relay.refused_topic = relay.address, bus.name
    site.drain(simulator, bus)
    assert relay.refused_topic is None
    judge = assert_exactly_once if delivery == "exactly-once" else assert_at_least_once
    judge(bus.records(), simulator.truth())


def test_a_clusters_commit_does_not_go_on_without_its_first_batch(site, broker, lake):
    simulator, relay = site.simulate(backlog=20), site.enter_context(Relay(broker, 0.02))
    settings = {"bootstrap_servers": relay.address, "properties": ONE_BY_ONE}
    cluster = Cluster(site, broker, cluster=settings)
    member = cluster.add()
    relay.refused_topic, relay.refuses_only_transactions = f"{cluster.group}-state", True
    member.create(flat_config(simulator, lake))
    member.wait_for_watermark(simulator.last_commit)
    assert relay.refused_topic is None
    keys = [message["key"] for message in broker.read(f"{cluster.group}-state")]
    assert next(key for key in keys if key.startswith("tasks/")).endswith("/epoch")
