"""Runs Google's Pub/Sub fake (tests/services/pubsub), and reads from it with Google's client."""

import io
import json
import subprocess
import warnings
from collections import defaultdict

import fastavro
import grpc
from google import pubsub_v1
from google.pubsub_v1.services.publisher.transports import PublisherGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport
from truth import utc

from simulator import REPOSITORY, TIMEOUT_SECONDS

MOD_SCHEMA = fastavro.parse_schema(json.loads((REPOSITORY / "schemas/mod.avsc").read_text()))
PROJECT = "projects/demo"


class PubSubFake:
    """A running fake, which a `with` block stops. It is built first if need be.

    `count_only` acknowledges and counts messages, and neither checks nor keeps them. `tls` is the
    paths of a certificate and its key. Publishers go to `address`, the gate in front of the fake.
    """

    def __init__(self, *, count_only=False, tls=None):
        subprocess.run([REPOSITORY / "tests/services/pubsub/build.sh"], check=True)
        command = [REPOSITORY / "build/pubsub/pubsub-fake", f"-count-only={count_only}"]
        if tls:
            command += [f"-tls-cert={tls[0]}", f"-tls-key={tls[1]}"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        addresses = json.loads(self.process.stdout.readline())
        self.address = addresses["gate"]
        # Clients that are given a channel look for no credentials, and so for no metadata server.
        self._channel = grpc.insecure_channel(
            addresses["pstest"].replace("localhost", "127.0.0.1"),
            [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)],
        )
        self._publisher = pubsub_v1.PublisherClient(
            transport=PublisherGrpcTransport(channel=self._channel)
        )
        self._subscriber = pubsub_v1.SubscriberClient(
            transport=SubscriberGrpcTransport(channel=self._channel)
        )
        self._subscriptions = {}
        self._received = defaultdict(dict)

    @property
    def env(self):
        """What a client's environment needs to find this fake."""
        return {"PUBSUB_EMULATOR_HOST": self.address}

    def create_topic(self, name="bank", *, ordered=False, **fields):
        """Makes a topic and its subscription, and returns the topic's full name."""
        topic = f"{PROJECT}/topics/{name}"
        self._publisher.create_topic(request={"name": topic, **fields})
        subscription = self._subscriptions[name] = f"{PROJECT}/subscriptions/{name}"
        self._subscriber.create_subscription(
            request={
                "name": subscription,
                "topic": topic,
                "ack_deadline_seconds": 600,
                "enable_message_ordering": ordered,
            }
        )
        return topic

    def _control(self, rules):
        print(json.dumps(rules), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def set_rules(self, **rules):
        """Replaces the gate's rules: see the types `rules` and `fault` in gate.go."""
        self._control(rules)

    def counts(self):
        """What the gate has seen: see the type `counts` in gate.go."""
        return self._control(None)

    def count(self):
        """The messages published so far, repeats included."""
        return self.counts()["messages"]

    def pull(self, name="bank"):
        """Takes and acknowledges what the topic's subscription delivers now."""
        request = {"subscription": self._subscriptions[name]}
        # The flag is deprecated since the real service may then hold messages back. The fake won't.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pulled = self._subscriber.pull(
                request=request | {"max_messages": 1000, "return_immediately": True}
            )
        pulled = pubsub_v1.PullResponse.pb(pulled).received_messages
        if pulled:
            self._subscriber.acknowledge(request=request | {"ack_ids": [m.ack_id for m in pulled]})
        return [received.message for received in pulled]

    def messages(self, name="bank"):
        """All of a topic's messages in their order of arrival, in which the fake numbers them."""
        received = self._received[name]
        while pulled := self.pull(name):
            received |= {int(message.message_id.removeprefix("m")): message for message in pulled}
        return [received[number] for number in sorted(received)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._channel.close()
        try:
            self.process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            self.process.kill()
        if self.process.returncode != 0:
            raise RuntimeError(f"the Pub/Sub fake exited with status {self.process.returncode}")


class PubSubSink:
    """A sink as in sinks.py. Its records are those of the topics that `reads` names."""

    def __init__(self, fake, name="feed", reads=("bank",), **settings):
        self.name = name
        self.settings = {
            "name": name,
            "type": "pubsub",
            "topic": f"{PROJECT}/topics/bank",
            "commit_interval": "50ms",
        } | settings
        self._fake = fake
        self._reads = reads
        self._decoded = {}

    def messages(self):
        return [message for topic in self._reads for message in self._fake.messages(topic)]

    def decode(self, message):
        if self.settings.get("encoding") == "json":
            return json.loads(message.data)
        data = io.BytesIO(message.data)
        mod = fastavro.schemaless_reader(data, MOD_SCHEMA)
        assert not data.read(), "the data is more than one bare datum"
        return mod | {"commitTimestamp": utc(mod["commitTimestamp"])}

    def records(self):
        messages = self.messages()
        for message in messages:
            if message.message_id not in self._decoded:
                self._decoded[message.message_id] = self.decode(message)
        return [self._decoded[message.message_id] for message in messages]
