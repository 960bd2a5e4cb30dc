"""A real Kafka broker on loopback, and Kafka's Java clients as a witness. Needs no pytest."""

import contextlib
import json
import os
import select
import socket
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "services" / "kafka"
TIMEOUT_SECONDS = 120


def _free_ports(count):
    """Ports below those that the system hands out, so that none is taken during a restart."""
    ports = []
    for port in range(20000 + os.getpid() % 1000 * 10, 32000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError("no free ports")


class KafkaBroker:
    """One KRaft node, which runs within a `with` block. Topics are chosen by regular expressions.

    A view is "committed" (what a read_committed consumer sees now), "settled" (the same, once every
    open transaction has ended) or "uncommitted".
    """

    def __init__(self, directory):
        self.directory = Path(directory)
        self.port, self.controller_port, *self.spare_ports = _free_ports(5)
        self.bootstrap = f"127.0.0.1:{self.port}"
        self.process = self._judge = None

    def extra_settings(self):
        """What a subclass adds to those of broker.sh."""
        return {}

    def __enter__(self):
        subprocess.run([SCRIPTS / "fetch.sh"], check=True)
        self.directory.mkdir(parents=True, exist_ok=True)
        lines = (f"{name}={value}\n" for name, value in self.extra_settings().items())
        (self.directory / "extra.properties").write_text("".join(lines))
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def _spawn(self, log, *command):
        with (self.directory / log).open("ab") as errors:
            pipe = subprocess.PIPE
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors)

    def start(self):
        ports = str(self.port), str(self.controller_port)
        self.process = self._spawn("broker.log", SCRIPTS / "broker.sh", self.directory, *ports)
        readable, _, _ = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)
        if not readable or self.process.stdout.readline() != b"ready\n":
            self.kill()
            log = (self.directory / "broker.log").read_text()
            raise RuntimeError(f"the broker did not start:\n{log[-4000:]}")

    def kill(self):
        """As kill -9. The data stays, for `start`."""
        for process in filter(None, [self._judge, self.process]):
            with process:
                process.kill()
        self.process = self._judge = None

    def ask(self, *words):
        """The answer to one of the commands in Judge.java."""
        if self._judge is None:
            self._judge = self._spawn("judge.log", SCRIPTS / "java.sh", "Judge", self.bootstrap)
        self._judge.stdin.write("\t".join(map(str, words)).encode() + b"\n")
        self._judge.stdin.flush()
        answer = []
        while (line := self._judge.stdout.readline()) != b"\n":
            if not line:
                raise RuntimeError((self.directory / "judge.log").read_text()[-4000:])
            answer.append(json.loads(line))
        if answer and isinstance(answer[-1], dict) and "error" in answer[-1]:
            raise RuntimeError(answer[-1]["error"])
        return answer

    def count(self, topics, view="committed"):
        return self.ask("count", topics, view)[0]

    def read(self, topics, view="committed"):
        """Each partition's messages in order, with their values in base64."""
        return self.ask("read", topics, view)

    def topics(self, topics):
        return self.ask("topics", topics)[0]

    def describe(self, topic):
        """The topic's settings, and its number of `partitions`."""
        return self.ask("describe", topic)[0]

    def create(self, topic, *settings, partitions=1):
        self.ask("create", topic, partitions, *settings)
