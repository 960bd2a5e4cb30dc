"""One project's topics by their ids, alike on the fake and on Google's emulator."""

import json

from pubsub_fake import PROJECT


class Project:
    """A subclass has `name`, `create(*ids)` and `messages(id)`."""

    def topic(self, topic_id):
        return f"{self.name}/topics/{topic_id}"

    def watermarks(self):
        """The times that the topic `marks` has had so far, from the sink `feed`."""
        key, times = '{"connector":"bank","sink":"feed"}', []
        for message in self.messages("marks"):
            times.append(json.loads(message.data)["watermark"])
            assert message.data.decode() == f'{key[:-1]},"watermark":"{times[-1]}"}}'
            assert (message.ordering_key, dict(message.attributes)) == (key, {})
        return times


class FakeProject(Project):
    """Messages come in their order of arrival."""

    def __init__(self, fake):
        self.name, self.fake = PROJECT, fake

    def create(self, *topic_ids):
        for topic_id in topic_ids:
            self.fake.create_topic(topic_id)

    def messages(self, topic_id):
        return self.fake.messages(topic_id)


class EmulatorProject(Project):
    """Messages come as an ordered subscription delivers them."""

    def __init__(self, emulator):
        self.name, self._emulator = emulator.new_project(), emulator

    def create(self, *topic_ids):
        for topic_id in topic_ids:
            self._emulator.add_topic({"name": self.topic(topic_id)})

    def messages(self, topic_id):
        return list(self._emulator.messages(self.topic(topic_id)))


class Feed:
    """The settings of a sink named `feed`."""

    name = "feed"

    def __init__(self, **settings):
        self.settings = {"name": self.name, "type": "pubsub", "commit_interval": "50ms"} | settings
