"""Debezium's Spanner connector, running on Kafka Connect."""

import re
import subprocess
import time

from worker import environment

from simulator import REPOSITORY, wait_until

SCRIPTS = REPOSITORY / "tests/services/debezium"
TIMEOUT_SECONDS = 180
REST_ANNOUNCEMENT = r"advertising URL (http://[\w.]+:\d+)"

# The simulator's flags: Debezium can take neither of these NULLs, nor a PROTO or an ENUM.
READABLE_BY_DEBEZIUM = {"null_parents": "off", "null_arrays": "off", "no_protos": True}

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
REGEX_ROUTER = "org.apache.kafka.connect.transforms.RegexRouter"
LOGICAL_ROUTER = "io.debezium.transforms.ByLogicalTableRouter"
UNWRAP = "io.debezium.transforms.ExtractNewRecordState"


def transforms(**chain):
    """The properties of these transforms, in order. In their settings, `a_b` stands for `a.b`."""
    return {"transforms": ",".join(chain)} | {
        f"transforms.{alias}.{name.replace('_', '.')}": value
        for alias, settings in chain.items()
        for name, value in settings.items()
    }


# Debezium itself needs this first in its chain. WithoutHeaders.java says why.
PLAIN = {"plain": {"type": "WithoutHeaders"}}
WITHOUT_HEADERS = transforms(**PLAIN)


def converters(name, **settings):
    """The same converter for keys and values. In its settings, `a_b` stands for `a.b`."""
    spelled = {"": name} | {"." + key.replace("_", "."): value for key, value in settings.items()}
    return {f"{part}.converter{k}": v for part in ("key", "value") for k, v in spelled.items()}


def debezium_connector(name, simulator, broker, **settings):
    """The properties of a connector that reads all of a simulator's stream."""
    _, project, _, instance, _, database = simulator.database.split("/")
    return {
        "name": name,
        "connector.class": "io.debezium.connector.spanner.SpannerConnector",
        "tasks.max": 1,
        "tasks.min": 1,
        "gcp.spanner.emulator.host": f"http://{simulator.address}",
        "gcp.spanner.project.id": project,
        "gcp.spanner.instance.id": instance,
        "gcp.spanner.database.id": database,
        "gcp.spanner.change.stream": simulator.stream,
        "gcp.spanner.start.time": simulator.origin,
        "connector.spanner.sync.kafka.bootstrap.servers": broker.bootstrap,
        "heartbeat.interval.ms": 2000,
        "topic.creation.default.partitions": 3,
        "topic.creation.default.replication.factor": 1,
    } | settings


class Connect:
    """A worker that runs within a `with` block: standalone with connectors, else distributed.

    `env` has variables for connect.sh.
    """

    def __init__(self, directory, broker, connectors, env=None):
        subprocess.run([SCRIPTS / "fetch.sh"], check=True)
        directory.mkdir(parents=True)
        self._log = directory / "connect.log"
        self._is_standalone = bool(connectors)
        files = [directory / f"{connector['name']}.properties" for connector in connectors]
        for file, connector in zip(files, connectors, strict=True):
            text = "".join(f"{name}={value}\n" for name, value in connector.items())
            file.write_text(text.replace("\\", "\\\\"))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [SCRIPTS / "connect.sh", directory, broker.bootstrap, *files],
                env=environment(**env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self._process.pid

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def wait_until(self, condition, what):
        """Gives up at once if the worker exits, or a standalone one's task fails."""

        def holds():
            assert self._process.poll() is None, f"Connect exited before {what}"
            failure = self._is_standalone and re.search("Task (failure|threw).*", self.log)
            assert not failure, f"before {what}: {failure[0]}"
            return condition()

        return wait_until(holds, what, TIMEOUT_SECONDS)

    def wait_for_log(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.log), f"/{pattern}/ in the log")

    def wait_for_messages(self, broker, topics, count):
        def has_them():
            time.sleep(0.5)  # Each look starts a consumer, which is dear.
            return broker.count(topics) >= count

        self.wait_until(has_them, f"{count} messages of Debezium's")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self._process:
            self._process.kill()
        print(f"--- Kafka Connect\n{self.log[-8000:]}")
