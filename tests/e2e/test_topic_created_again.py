"""Topics that are deleted and created again under a running worker, which some versions of
librdkafka do not survive by themselves."""

import signal

import pytest
from api import LOOPBACK, Api, flat_config
from cluster import Cluster
from kafka_sink import KafkaSink

from simulator import wait_until

pytestmark = pytest.mark.unsanitized


@pytest.fixture(autouse=True)
def freed_memory_is_overwritten(site):
    site.env["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"


def replace_unseen(broker, worker, topic, *settings):
    worker.process.send_signal(signal.SIGSTOP)
    broker.ask("delete", topic)
    wait_until(lambda: not broker.topics(topic), "the topic to go")
    broker.create(topic, *settings)
    wait_until(lambda: broker.topics(topic), "the topic to be back")
    worker.process.send_signal(signal.SIGCONT)


def test_a_topic_of_a_sink(site, broker):
    often = ["topic.metadata.refresh.interval.ms=500"]
    bus = KafkaSink(broker, delivery="at-least-once", partitions=1, properties=often)
    worker = site.start(site.simulate(rate=50), bus, worker={"listen": LOOPBACK})
    for _ in range(3):
        bus.wait_for(worker, 30)
        replace_unseen(broker, worker, bus.name)
    bus.wait_for(worker, 30)
    assert Api(worker).get("/connectors") == ["bank"]


def test_the_state_topic_of_a_cluster(site, broker, lake):
    simulator, cluster = site.simulate(backlog=30), Cluster(site, broker)
    member = cluster.add()
    member.create(flat_config(simulator, lake))
    member.wait_for_watermark(simulator.last_commit)
    replace_unseen(broker, member.worker, f"{cluster.group}-state", "cleanup.policy=compact")
    member.worker.wait(1)
    assert f"error cluster: topic {cluster.group}-state" in member.worker.log


def test_the_task_topic_of_a_connector_that_comes_back(site, broker, lake):
    simulator, cluster = site.simulate(rate=50), Cluster(site, broker)
    member = cluster.add()
    for turn in range(1, 4):
        member.create(flat_config(simulator, lake))
        cluster.settle(1)
        member.expect(204, "DELETE", "/connectors/bank")
        member.worker.wait_until(lambda n=turn: member.worker.log.count("gave up") >= n, "the loss")
    cluster.stop_all()
