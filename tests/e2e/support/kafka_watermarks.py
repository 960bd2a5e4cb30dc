"""A Kafka sink with a watermark topic, and what a Java consumer makes of its records."""

import base64
import json
import time

from kafka_sink import KafkaSink
from truth import assert_at_least_once, assert_exactly_once, committed, utc


class WatermarkSink(KafkaSink):
    """It has a topic for each table."""

    def __init__(self, broker, **settings):
        super().__init__(broker, encoding="json", partitions=2)
        self.marks_topic = f"{self.name}-marks"
        self.settings |= {"topic": self.name + ".{table}", "watermark_topic": self.marks_topic}
        self.settings |= settings

    def marks(self):
        """The values of the committed watermark records, in order."""
        return [
            json.loads(base64.b64decode(m["value"])) for m in self.broker.read(self.marks_topic)
        ]

    def times(self):
        return [mark["watermark"] for mark in self.marks()]

    def wait_for_mark(self, worker, least):
        def latest():
            time.sleep(0.1)  # Each look starts a consumer, which is dear.
            return [mark for mark in self.marks()[-1:] if mark["watermark"] >= least]

        return worker.wait_until(latest, f"a watermark of {least}")[0]

    def wait_for_next_mark(self, worker, passed):
        return self.wait_for_mark(worker, utc(passed, microseconds=1))

    def reach(self, mark):
        """The messages that a read_committed consumer has once it is at the mark's offsets."""
        return self.broker.ask("reach", json.dumps(mark["offsets"]))

    def assert_marks_hold(self, truth):
        """Watermarks never go back, and the offsets of each give the truth up to its time."""
        marks = self.marks()
        assert [m["watermark"] for m in marks] == sorted(m["watermark"] for m in marks)
        messages = [(m, self.decode(base64.b64decode(m["value"]))) for m in self.reach(marks[-1])]
        is_exact = self.settings.get("delivery") != "at-least-once"
        for mark in marks:
            if mark["watermark"] < truth[0]["commit_timestamp"]:
                continue
            covered = committed(until=mark["watermark"])
            records = [
                record
                for m, record in messages
                if m["offset"] < mark["offsets"].get(m["topic"], {}).get(str(m["partition"]), 0)
                and covered(record)
            ]
            (assert_exactly_once if is_exact else assert_at_least_once)(records, truth, covered)
