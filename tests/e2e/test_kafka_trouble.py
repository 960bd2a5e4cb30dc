"""The status names what holds the sink up, long before its timeout, until that has passed."""

import re
import signal

import pytest
from api import LOOPBACK, Api
from kafka_relay import Relay
from kafka_sink import KafkaSink

pytestmark = pytest.mark.unsanitized


class Watched:
    """A worker whose sink would not give up by itself."""

    def __init__(self, site, bus, **flags):
        bus.settings["timeout"] = "1h"
        simulator = site.simulate(backlog=20, **flags)
        self.worker = site.start(simulator, bus, worker={"listen": LOOPBACK})
        self.api = Api(self.worker)

    def cause(self):
        connectors = self.api.get("/spanline/status")["connectors"]
        return "".join(task["cause"] or "" for each in connectors for task in each["tasks"])

    def wait_for_cause(self, words):
        self.worker.wait_until(lambda: words in self.cause(), words)
        self.words = words

    def wait_until_well(self):
        self.worker.wait_until(lambda: self.words not in self.cause(), "the trouble to pass")


@pytest.mark.parametrize(
    "settings",
    [{}, pytest.param({"delivery": "at-least-once", "commit_interval": "1h"}, id="idle")],
)
def test_brokers_that_are_down_at_the_start_and_later(site, broker, settings):
    address = f"127.0.0.1:{broker.relay_port}"
    refused = f"connection refused (broker {address})"
    bus = KafkaSink(broker, bootstrap_servers=address, **settings)
    watched = Watched(site, bus)
    for _ in range(2):
        watched.wait_for_cause(refused)
        with Relay(broker):
            bus.wait_for(watched.worker, 20)
            watched.wait_until_well()


def test_brokers_that_stop_answering(site, broker):
    bus = KafkaSink(broker)
    watched = Watched(site, bus, rate=20)
    bus.wait_for(watched.worker, 20)
    broker.process.send_signal(signal.SIGSTOP)
    try:
        watched.wait_for_cause(f"no answer from the brokers at {broker.bootstrap}")
    finally:
        broker.process.send_signal(signal.SIGCONT)
    watched.wait_until_well()


@pytest.mark.parametrize("option", ["topic", "checkpoint_topic"])
def test_a_topic_that_is_deleted(site, broker, option):
    """Older versions of librdkafka hold the records. With newer ones the write fails at once, and
    the next attempt finds the topic missing."""
    bus = KafkaSink(broker, create_topics=False)
    broker.create(bus.name)
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    watched = Watched(site, bus, rate=20)
    bus.wait_for(watched.worker, 20)
    broker.ask("delete", topic := bus.settings[option])
    gone = re.compile(f'sink "{bus.name}": topic {topic}( no longer exists|: it does not exist)')
    watched.worker.wait_until(lambda: gone.match(watched.cause()), "the topic to be named")
    assert all(gone.search(warning) for warning in watched.worker.messages("warn"))
    assert not broker.topics(topic)


def test_brokers_that_refuse_the_sign_in(site, broker):
    bus = KafkaSink(broker, **broker.account("admin", "marker-wrong"))
    watched = Watched(site, bus)
    watched.wait_for_cause("Invalid username or password")
    assert "marker" not in watched.cause()
