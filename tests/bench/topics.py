"""The broker that all contestants share, and the topic that each run has in it."""

import bisect
import contextlib
import subprocess
import time
from collections import defaultdict

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from kafka_broker import SCRIPTS, KafkaBroker

PARTITIONS = 6
LARGEST_MESSAGE = 16 << 20
TIMEOUT_SECONDS = 60


class Broker(KafkaBroker):
    def extra_settings(self):
        # A deleted topic's gigabytes must not be written back while the next contestant runs.
        return {"log.segment.delete.delay.ms": 0, "log.initial.task.delay.ms": 0}

    def __enter__(self):
        super().__enter__()
        self.client_settings = {"bootstrap.servers": self.bootstrap, "log_level": 0}
        self.admin = AdminClient(self.client_settings)
        # A new broker makes its log of transactions on demand, which must not delay a contestant.
        producer = Producer(self.client_settings | {"transactional.id": "first"})
        producer.init_transactions(TIMEOUT_SECONDS)
        return self


class Topic:
    """Exists within a `with` block, and is read as committed."""

    def __init__(self, broker, name):
        self.name, self._broker = name, broker

    def _partitions(self):
        """With offsets, since librdkafka takes half a second to look up the beginning."""
        return [TopicPartition(self.name, n, 0) for n in range(PARTITIONS)]

    def __enter__(self):
        topic = NewTopic(self.name, PARTITIONS, config={"max.message.bytes": LARGEST_MESSAGE})
        self._broker.admin.create_topics([topic])[self.name].result()
        list(self.messages())  # Returns once every partition is served.
        return self

    def __exit__(self, *exception):
        self._broker.admin.delete_topics([self.name])[self.name].result()

    def size(self):
        """The messages, and the markers of transactions."""
        latest = dict.fromkeys(self._partitions(), OffsetSpec.latest())
        ends = self._broker.admin.list_offsets(
            latest, isolation_level=IsolationLevel.READ_COMMITTED
        )
        return sum(end.result().offset for end in ends.values())

    def messages(self):
        settings = self._broker.client_settings | {
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 10,
        }
        with contextlib.closing(Consumer(settings)) as consumer:
            consumer.assign(self._partitions())
            unfinished, deadline = PARTITIONS, time.monotonic() + TIMEOUT_SECONDS
            while unfinished:
                for message in consumer.consume(1000, 0.02):
                    deadline = time.monotonic() + TIMEOUT_SECONDS
                    if not (error := message.error()):
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished -= 1
                    else:
                        raise RuntimeError(error.str())
                if time.monotonic() > deadline:
                    raise TimeoutError(f"gave up reading {self.name}")


class Arrivals:
    """Within a `with` block, Java's consumer notes when each message of a topic becomes visible."""

    def __init__(self, broker, topic, directory):
        self._path, self._topic = directory / "arrivals", topic
        command = [SCRIPTS / "java.sh", "Arrivals", broker.bootstrap, topic.name, self._path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        if self._process.stdout.readline() != b"ready\n":
            raise RuntimeError("the consumer did not start")
        return self

    def __exit__(self, *exception):
        with self._process:
            self._process.kill()

    def finish(self):
        """Lets the consumer read to the topic's end."""
        self._process.communicate(timeout=TIMEOUT_SECONDS)
        self._polls = defaultdict(list)
        for line in self._path.read_text().splitlines():
            partition, last_offset, micros = map(int, line.split())
            self._polls[partition].append((last_offset, micros / 1e6))

    def first(self):
        return min(polls[0][1] for polls in self._polls.values())

    def of(self, message):
        """In seconds since the epoch."""
        polls = self._polls[message.partition()]
        return polls[bisect.bisect_left(polls, (message.offset(), 0))][1]
