"""A cluster whose topics are deleted."""

import re

import pytest
from cluster import Cluster
from confluent_kafka.admin import AdminClient, NewTopic
from kafka_sink import KafkaSink
from sinks import FaultySink
from truth import assert_at_least_once, assert_exactly_once
from worker import TEST_PLUGINS, connector

from simulator import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow


class Trial:
    """A worker that has delivered a part of the backlog, by default to a sink with no position."""

    def __init__(self, site, broker, sink=None):
        self.site, self.broker = site, broker
        self.simulator = site.simulate(backlog=2000, throttle=20)
        self.sink = sink or FaultySink(site.directory)
        self.admin = AdminClient({"bootstrap.servers": broker.bootstrap})
        self.cluster = Cluster(
            site,
            broker,
            [connector(self.simulator, self.sink)],
            {"session_timeout": "2s"},
            plugin_path=[TEST_PLUGINS],
            shutdown_timeout="2s",
        )
        member = self.cluster.add()
        member.wait_for_watermark(self.simulator.truth()[5]["commit_timestamp"])
        self.worker = self.cluster.members.pop().worker

    def delete(self, *suffixes):
        topics = [f"{self.cluster.group}-{suffix}" for suffix in suffixes]
        for deletion in self.admin.delete_topics(topics).values():
            deletion.result(TIMEOUT_SECONDS)
        # A worker that notices the loss creates the config topic again, for its evidence.
        wait_until(lambda: not self.broker.topics(topics[-1]), "the topics to go")

    def create(self, suffix):
        topic = NewTopic(f"{self.cluster.group}-{suffix}", 1, config={"cleanup.policy": "compact"})
        self.admin.create_topics([topic])[topic.topic].result(TIMEOUT_SECONDS)

    def spanline(self, *command):
        return self.site.spanline(*command, self.cluster.config)

    def finish_from(self, start):
        self.simulator.restart(throttle=0)
        self.cluster.configure([connector(self.simulator, self.sink, start=start)])
        self.cluster.add().wait_for_watermark(self.simulator.last_commit)
        self.cluster.stop_all()
        assert_at_least_once(self.sink.records(), self.simulator.truth())


@pytest.mark.parametrize("loss", ["state", "state-created-again", "all", "state-then-sigterm"])
def test_lost_positions_are_refused_with_the_last_one(site, broker, loss):
    trial = Trial(site, broker)
    trial.delete(*["config", "state", "status"] if loss == "all" else ["state"])
    if loss == "state-created-again":
        trial.create("state")
    if loss == "state-then-sigterm":
        trial.worker.process.terminate()
    trial.worker.wait_for_log(f"error cluster: topic {trial.cluster.group}-.*was deleted")
    assert trial.worker.process.wait(10) == 1

    for _ in range(2):
        message = trial.spanline("run").failure()
        assert f"topic {trial.cluster.group}-state was deleted" in message
    assert "accept-loss" in trial.spanline("check").wait(1).output
    if trial.spanline("state", "accept-loss").process.wait(TIMEOUT_SECONDS) != 0:
        assert loss == "state-created-again"
        trial.delete("state")
        trial.spanline("state", "accept-loss").wait()
    trial.finish_from(re.search(r'"bank" had reached (\S+)\.', message)[1])


def test_a_lost_config_topic_is_refused_and_the_positions_are_kept(site, broker):
    trial = Trial(site, broker)
    trial.worker.stop()
    trial.delete("config")
    assert "-config was deleted" in trial.spanline("run").failure()
    trial.spanline("state", "accept-loss").wait()
    trial.finish_from("now")


def test_a_kafka_sink_goes_on_from_its_own_checkpoint_once_the_loss_is_accepted(site, broker):
    trial = Trial(site, broker, KafkaSink(broker))
    trial.worker.stop()
    trial.delete("state")
    trial.spanline("state", "accept-loss").wait()
    trial.finish_from("now")
    assert_exactly_once(trial.sink.records(), trial.simulator.truth())


def test_a_lost_status_topic_is_named_and_costs_nothing(site, broker):
    trial = Trial(site, broker)
    trial.delete("status")
    assert "-status was deleted" in trial.worker.failure()
    trial.finish_from("now")


def test_the_task_topics_alone_show_an_earlier_run(site, broker):
    trial = Trial(site, broker)
    trial.worker.stop()
    trial.delete("config", "state", "status")
    assert "-state was deleted" in trial.spanline("run").failure()


def test_groups_whose_topics_kafka_takes_for_the_same_are_refused(site, broker):
    cluster = Cluster(site, broker)
    broker.create(f"{cluster.group}.a-config")
    cluster.worker["cluster"]["group"] += "_a"
    cluster.configure([])
    assert "choose another worker.cluster.group" in site.spanline("run", cluster.config).failure()
