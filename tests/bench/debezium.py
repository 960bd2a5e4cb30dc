"""Debezium's Spanner connector as a contestant: its tuning, its JVM, and what is measured of it."""

import contextlib
import io
import json
import operator
import re
import time
from typing import NamedTuple

import forms
from api import Api
from contestants import Contestant, KafkaOutput
from debezium_peer import (
    JSON_CONVERTER,
    REST_ANNOUNCEMENT,
    WITHOUT_HEADERS,
    Connect,
    converters,
    debezium_connector,
)
from processes import Cost, Meter, NoFigure
from topics import LARGEST_MESSAGE

# Those of Kafka's connect-standalone.sh and kafka-run-class.sh.
JVM_OPTIONS = [
    *("-Xms256M", "-Xmx2G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
    *("-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent"),
    "-XX:MaxInlineLevel=15",
]
# Enough compiler threads to warm up on two cores. They stay, so that their CPU can be told apart.
JVM_OPTIONS += ["-XX:CICompilerCount=6", "-XX:-UseDynamicNumberOfCompilerThreads"]
TUNING = {
    **converters(JSON_CONVERTER, schemas_enable="false"),
    **WITHOUT_HEADERS,
    "max.batch.size": 8192,
    "max.queue.size": 32768,
    # A poll waits this long for a full batch. The default of 500 would be most of its latency.
    "poll.interval.ms": 20,
    # A full queue holds heartbeats back, which the default takes for a stuck partition.
    "connector.spanner.max.missed.heartbeats": 600,
    # As in spanline's Kafka sink. Neither compresses, and both wait for every replica.
    "producer.override.batch.size": 512 << 10,
    "producer.override.linger.ms": 20,
    "producer.override.max.request.size": LARGEST_MESSAGE,
}
OFFSET_FLUSH_MS = 1000  # spanline's commit_interval.
WARM_UP_RATE = 3000
WARM_UP_LIMIT_SECONDS = 120
RESTING_JIT_CORES = 0.1
START_SECONDS = 120
LONG_BACKLOG = 50_000
POLL_SECONDS = 0.05


def connector_settings(run):
    source = run.source
    settings = debezium_connector(run.name, source, run.arena.broker, **TUNING)
    if source.tls:
        del settings["gcp.spanner.emulator.host"]
        settings["gcp.spanner.host"] = f"https://{source.address}"
        account = source.tls.service_account(client_id="1")
        settings["gcp.spanner.credentials.json"] = json.dumps(account)
    return {name: str(value) for name, value in settings.items()}


class TunedConnect(Connect):
    """A standalone worker that starts with a run's connector."""

    def __init__(self, run, directory):
        options = " ".join(JVM_OPTIONS + run.arena.tls.java_options())
        env = {"CONNECT_JVM_OPTIONS": options, "CONNECT_OFFSET_FLUSH_MS": OFFSET_FLUSH_MS}
        super().__init__(directory / "connect", run.arena.broker, [connector_settings(run)], env)

    def __exit__(self, *exception):
        with contextlib.redirect_stdout(io.StringIO()):  # Its log.
            super().__exit__(*exception)


class Mark(NamedTuple):
    written: int
    wall_seconds: float
    cpu_seconds: float


class Connector(Meter):
    """A connector in a worker, which never exits: it has finished when its topic is full."""

    def __init__(self, connect, run):
        super().__init__(connect.pid)
        self.forget_peak()
        self._connect, self._source, self._topic = connect, run.source, run.topic
        self._log_start = len(connect.log)
        self._earlier_queries = len(run.source.partition_queries())
        self._created = self._mark()

    def jit_seconds(self):
        return self.thread_seconds(("C1 Compiler", "C2 Compiler"))

    def cpu_seconds(self):
        """Less the JIT's, which a worker that runs for weeks would not notice."""
        return super().cpu_seconds() - self.jit_seconds()

    def _mark(self):
        return Mark(self._topic.size(), time.monotonic(), self.cpu_seconds())

    def _wait_until(self, condition, deadline):
        while not condition():
            log = self._connect.log[self._log_start :]
            if failure := re.search(r"OutOfMemoryError.*|Task (failure|threw).*(\n.*)?", log):
                raise NoFigure(f"failed: {' '.join(failure[0].split())[:200]}")
            if time.monotonic() > deadline:
                written, count = self._topic.size(), self._source.count
                raise NoFigure(f"had written {written:,} of {count:,} changes at the time limit")
            self.sample()
            time.sleep(POLL_SECONDS)
        return self._mark()

    def _has_queried(self):
        return len(self._source.partition_queries()) > self._earlier_queries

    def wait_for(self, written, deadline):
        return self._wait_until(lambda: self._topic.size() >= written, deadline)

    def finish(self, seconds):
        """On a backlog, the connector's start is left out. A long one is measured in its middle
        half, where the queues are as full at the end as at the beginning, and that is scaled up."""
        count, deadline = self._source.count, time.monotonic() + seconds
        if self._source.is_live:
            first, last = self._created, self.wait_for(count, deadline)
        elif count < LONG_BACKLOG:
            first = self._wait_until(self._has_queried, deadline)._replace(written=0)
            last = self.wait_for(count, deadline)
        else:
            first, last = (self.wait_for(count * share, deadline) for share in (0.25, 0.75))
            self.wait_for(count, deadline)
        written, wall_seconds, cpu_seconds = map(operator.sub, last, first)
        scale = count / written
        return Cost(cpu_seconds * scale, wall_seconds * scale, self.sample().peak_mib, self.threads)


def jit_cores(connector, seconds=5):
    before = connector.jit_seconds()
    time.sleep(seconds)
    return (connector.jit_seconds() - before) / seconds


class WarmConnect(contextlib.ExitStack):
    """One JVM for every run, so that it is warmed up once. After a failure it is replaced."""

    def __init__(self, arena):
        super().__init__()
        self._arena, self._connect = arena, None

    def warm_up(self):
        """On a backlog that comes slowly enough to leave the JIT its share of the cores."""
        if self._connect:
            return
        arena, seconds = self._arena, self._arena.scaled(WARM_UP_LIMIT_SECONDS)
        with (
            arena.source(backlog=2 * WARM_UP_RATE * seconds, throttle=WARM_UP_RATE) as source,
            ColdDebezium("warm-up").prepare(arena) as run,
            self._replaced_on_failure(),
        ):
            run.source = source
            directory = self.enter_context(arena.directory())
            self._connect = self.enter_context(TunedConnect(run, directory))
            connector = Connector(self._connect, run)
            started = connector.wait_for(1, time.monotonic() + START_SECONDS).wall_seconds
            while (cores := jit_cores(connector)) > RESTING_JIT_CORES:
                if time.monotonic() > started + seconds:
                    break
            print(
                f"\nDebezium warmed up for {time.monotonic() - started:.0f} s, on "
                f"{run.topic.size():,} changes. Its JIT then took {cores:.2f} of a core."
            )
            self._api = Api(self._connect, announcement=REST_ANNOUNCEMENT)
            self._delete(run)

    @contextlib.contextmanager
    def _replaced_on_failure(self):
        try:
            yield
        except OSError as error:
            last_lines = " ".join(self._connect.log.split())[-300:] if self._connect else ""
            self.close()
            raise NoFigure(f"its worker is gone: {error}. {last_lines}") from error
        except BaseException:
            self.close()
            raise

    def close(self):
        self._connect = None
        super().close()

    def _delete(self, run):
        self._api.expect(204, "DELETE", f"/connectors/{run.name}")

    @contextlib.contextmanager
    def running(self, run):
        with self._replaced_on_failure():
            connector = Connector(self._connect, run)
            self._api.create(connector_settings(run), run.name)
            yield connector
            self._delete(run)


class ColdDebezium(KafkaOutput, Contestant):
    """In a JVM of its own."""

    is_peer = True
    may_repeat = True
    form = forms.of_sink(
        {"format": "debezium", "rows": "debezium", "encoding": "json", "json_schemas": False}
    )

    @contextlib.contextmanager
    def start(self, run):
        with TunedConnect(run, run.directory) as connect:
            yield Connector(connect, run)


class Debezium(ColdDebezium):
    def prepare(self, arena, dialect="googlesql"):
        arena.connect.warm_up()
        return super().prepare(arena, dialect)

    def start(self, run):
        return run.arena.connect.running(run)
