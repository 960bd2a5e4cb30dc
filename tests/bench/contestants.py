"""The programs that are compared, but for Debezium: how each is started, and its output read."""

import contextlib

import forms
import outputs
from processes import NoFigure, Program
from topics import Topic
from worker import BUILD, config_text, environment

from simulator import REPOSITORY, binary

GO_READERS = REPOSITORY / "build" / "go-readers"
GO_CLIENT_CONNECTIONS = 4  # Its default.
# A bounded run waits for a heartbeat after its end, which must not decide a backlog's rate.
BACKLOG_HEARTBEAT = "100ms"


class Run:
    """One contestant's turn on one source. The topic is there for those who write to Kafka."""

    def __init__(self, arena, directory, topic):
        self.arena, self.directory, self.topic = arena, directory, topic
        self.name = directory.name
        self.source = None
        self.queries = None  # The floor's, by token.


class Contestant:
    is_peer = False
    may_repeat = False
    in_commit_order = False
    uses_kafka = False
    takes_tls = True
    env = {}  # Beyond the source's.

    def __init__(self, name):
        self.name = name

    @contextlib.contextmanager
    def prepare(self, arena, dialect="googlesql"):
        """A Run that lacks only its source, so that a live one can start last."""
        with contextlib.ExitStack() as stack:
            directory, topic = stack.enter_context(arena.directory()), None
            if self.uses_kafka:
                table = "orders" if dialect == "postgresql" else "Orders"
                topic = stack.enter_context(Topic(arena.broker, f"{directory.name}.{table}"))
            yield Run(arena, directory, topic)

    def rehearse(self, run, flags):
        """What must be done before a live source with these flags starts."""

    def start(self, run):
        """A context manager for a Meter whose `finish` waits until the source's end is written."""
        env = environment(**run.source.env | self.env)
        return Program(self.command(run), run.directory, env)

    def table(self, _source):
        """The only one that it reads, or None."""

    def count(self, source):
        """The changes or rows that it must deliver."""
        return source.count

    def output(self, run):
        """A context manager for an Output."""
        return outputs.of_files([run.directory / "stdout"], self.form)

    def check(self, run, output=None):
        source = run.source
        rules = {"may_repeat": self.may_repeat, "in_commit_order": self.in_commit_order}
        with output or self.output(run) as lines:
            source.expected.check(lines, source.origin, table=self.table(source), **rules)


class Spanline(Contestant):
    """Keywords are the sink's settings."""

    def __init__(self, name, *, worker=None, source=None, **sink):
        super().__init__(name)
        self.worker, self.source, self.sink = worker or {}, source or {}, sink

    @property
    def form(self):
        return forms.of_sink(self.sink)

    @property
    def in_commit_order(self):
        return self.sink.get("order") == "commit"

    def destination(self, _run):
        return {}

    def connector(self, run):
        stream = run.source
        source = {"type": "spanner-change-stream", "database": stream.database}
        source |= {"stream": stream.stream, "start": stream.origin, "end": stream.end}
        if stream.end == stream.last_commit and "end" not in self.source:
            source["heartbeat"] = BACKLOG_HEARTBEAT
        if stream.tls:
            source |= {"endpoint": stream.address, "ca_file": stream.tls.authority}
        sink = {"name": "out"} | self.destination(run) | self.sink
        return {"name": run.name, "source": source | self.source, "sinks": [sink]}

    def connectors(self, run):
        return [self.connector(run)]

    def configure(self, run):
        """Writes the worker's file, and gives its path."""
        worker = {"name": run.name, "state_dir": run.directory / "state"}
        worker |= {"listen": "", "log_level": "error"} | self.worker
        path = run.directory / "worker.conf"
        path.write_text(config_text({"worker": worker, "connectors": self.connectors(run)}))
        return path

    def command(self, run):
        return [binary("spanline"), "run", self.configure(run)]


def lake_files(lake):
    """Each table's, in order."""
    return sorted(lake.glob("[!_]*/*"))


class ToFiles(Spanline):
    def destination(self, run):
        return {"type": "file", "path": run.directory / "lake"}

    def output(self, run):
        return outputs.of_files(lake_files(run.directory / "lake"), self.form)


class KafkaOutput:
    """For a contestant that writes to Kafka."""

    uses_kafka = True

    def output(self, run):
        return outputs.of_messages(run.topic.messages(), self.form, run.directory)

    def commit_times(self, run, messages):
        """Checks messages of one change each. Gives their commits, in seconds since the epoch."""
        self.check(run, outputs.of_messages(messages, self.form, run.directory))
        return run.source.expected.commit_times()


class ToKafka(KafkaOutput, Spanline):
    @property
    def may_repeat(self):
        return self.sink.get("delivery") == "at-least-once"

    def destination(self, run):
        return {"type": "kafka", "bootstrap_servers": run.arena.broker.bootstrap}


class ToOneTopic(ToKafka):
    """For other tables than that of `uniform`, and for events."""

    def destination(self, run):
        return super().destination(run) | {"topic": run.topic.name}

    def output(self, run):
        if self.sink.get("format") == "outbox":
            return outputs.of_events(run.topic.messages(), self.form, run.directory)
        return super().output(run)


class Floor(Contestant):
    """Makes the queries that spanline makes. Of floors that share a name, the cheapest counts."""

    def __init__(self, name, *options, connections=1):
        super().__init__(name)
        self.options, self.connections = options, connections

    @staticmethod
    def _queries(run):
        """By token. Until someone has made them, spanline is asked to read an empty stretch."""
        source = run.source
        if not source.worker_queries:
            probe = ToFiles("probe", source={"end": source.origin, "heartbeat": BACKLOG_HEARTBEAT})
            with probe.start(run) as worker:
                worker.finish(60)
            source.worker_queries = {query["token"]: query for query in source.partition_queries()}
        return source.worker_queries

    def rehearse(self, run, flags):
        with run.arena.source(backlog=1, **flags) as run.source:
            run.queries = self._queries(run)

    def start(self, run):
        source, queries = run.source, run.queries or self._queries(run)
        command = [BUILD / "tests/bench/floor", *self.options]
        command += ["--ca-file", source.tls.authority] if source.tls else []
        command += [source.address, source.database, next(iter(queries.values()))["sql"]]
        command += [source.origin, source.end, str(max(self.connections, source.connections))]
        return Program(command, run.directory, environment(), stdin="\n".join(queries))

    def check(self, run):
        """It drops the messages unread, so only their number and the statuses are checked."""
        messages = int((run.directory / "stdout").read_text().split()[0])
        # A record of `bank` can have several rows, but has under two on average.
        flags = run.source.flags
        rows_each = flags.get("rows_per_record", 1 if flags["workload"] == "uniform" else 2)
        if messages < run.source.count // rows_each:
            raise NoFigure(f"got only {messages:,} messages")


class GoReader(Contestant):
    """Prints JSON lines, which go to a file."""

    is_peer = True
    may_repeat = True

    def start(self, run):
        if not (GO_READERS / self.program).exists():
            raise NoFigure("is not installed: see tests/bench/go/build.sh")
        return super().start(run)

    def command(self, run):
        return [GO_READERS / self.program, *self.arguments(run.source)]


class Tail(GoReader):
    program = "spanner-change-streams-tail"
    form = forms.TAIL
    takes_tls = False  # It has no option for an endpoint or an authority.

    def arguments(self, source):
        _, project, _, instance, _, database = source.database.split("/")
        where = ["-p", project, "-i", instance, "-d", database, "-s", source.stream]
        return [*where, "-f", "json", "--start", source.origin, "--end", source.end]


class PlainReader(GoReader):
    program = "plain-reader"
    form = forms.PLAIN_READER

    def arguments(self, source):
        arguments = ["-database", source.database, "-stream", source.stream]
        arguments += ["-start", source.origin, "-end", source.end]
        # The client deals calls out in turn, so each connection needs some room to spare.
        arguments += [
            "-connections",
            str(max(GO_CLIENT_CONNECTIONS, source.connections * 11 // 10)),
        ]
        if source.tls:
            arguments += ["-endpoint", source.address, "-ca-file", source.tls.authority]
        return arguments
