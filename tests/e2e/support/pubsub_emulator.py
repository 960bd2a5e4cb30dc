"""Topics, schemas and subscriptions on Google's Pub/Sub emulator, by Google's client."""

import contextlib
import io
import itertools
import json
import warnings
from collections import defaultdict

import fastavro
from emulator_process import EmulatorProcess, client_on, free_ports, local_channel, locate
from google import pubsub_v1


class PubSubEmulator(contextlib.ExitStack):
    """It takes seconds to start, so tests may share one. Each topic gets a name of its own."""

    def __init__(self, directory):
        super().__init__()
        (port,) = free_ports(1)
        self.address = f"127.0.0.1:{port}"
        java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", locate("pubsub")]
        command = [*java, "--host=127.0.0.1", f"--port={port}"]
        with contextlib.ExitStack() as stack:
            process = stack.enter_context(EmulatorProcess(directory / "pubsub.log", command))
            process.wait_for_log("Server started")
            channel = stack.enter_context(local_channel(self.address))
            self.push(stack.pop_all())
        self._publisher = client_on(channel, pubsub_v1.PublisherClient)
        self._subscriber = client_on(channel, pubsub_v1.SubscriberClient)
        self._schemas = client_on(channel, pubsub_v1.SchemaServiceClient)
        self._numbers = itertools.count(1)
        self._received = defaultdict(list)

    @property
    def env(self):
        """What a client's environment needs to find this emulator."""
        return {"PUBSUB_EMULATOR_HOST": self.address}

    def new_project(self):
        return f"projects/demo-{next(self._numbers)}"

    def create_topic(self, schema=None, encoding="BINARY"):
        """Makes a topic with an ordered subscription, and returns its full name. The emulator
        refuses messages that do not fit `schema`, an Avro schema's text."""
        project = self.new_project()
        topic = {"name": f"{project}/topics/bank"}
        if schema:
            created = self._schemas.create_schema(
                parent=project, schema_id="bank", schema={"type_": "AVRO", "definition": schema}
            )
            topic["schema_settings"] = {"schema": created.name, "encoding": encoding}
        return self.add_topic(topic)

    def add_topic(self, topic):
        """The same, from a Topic's fields."""
        self._publisher.create_topic(request=topic)
        self._subscriber.create_subscription(
            request={
                "name": _subscription_of(topic["name"]),
                "topic": topic["name"],
                "ack_deadline_seconds": 600,
                "enable_message_ordering": True,
            }
        )
        return topic["name"]

    def messages(self, topic):
        """All that the topic's subscription has delivered, in that order."""
        request = {"subscription": _subscription_of(topic)}
        while pulled := self._pull(request):
            self._received[topic] += [received.message for received in pulled]
            self._subscriber.acknowledge(request=request | {"ack_ids": [m.ack_id for m in pulled]})
        return self._received[topic]

    def _pull(self, request):
        # The flag is deprecated for the real service's sake. Without it an empty pull would wait.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            at_once = {"max_messages": 1000, "return_immediately": True}
            return self._subscriber.pull(request=request | at_once).received_messages


def _subscription_of(topic):
    return topic.replace("/topics/", "/subscriptions/")


class TopicSink:
    """A sink as in sinks.py, by default of the format `mutation`. It decodes each message as the
    manual tells a subscriber to, with the schema that the worker kept under its fingerprint."""

    def __init__(self, site, emulator, topic, name="feed", **settings):
        self.name = name
        common = {"name": name, "type": "pubsub", "topic": topic, "commit_interval": "50ms"}
        self.settings = common | {"format": "mutation"} | settings
        self._emulator = emulator
        self._schemas = site.state_dir / "schemas"

    def messages(self):
        return self._emulator.messages(self.settings["topic"])

    def _decode(self, message):
        path = self._schemas / f"{message.attributes['schema_fingerprint']}.avsc"
        return fastavro.schemaless_reader(io.BytesIO(message.data), json.loads(path.read_text()))

    def records(self):
        return list(map(self._decode, self.messages()))
