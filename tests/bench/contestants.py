"""The programs that are compared, but for Debezium: how each is started, and its output read."""

import contextlib
import io
import json

import changes
import fastavro
from kafka_sink import MOD
from processes import NoFigure, Program
from topics import Topic
from worker import BUILD, config_text, environment

from simulator import REPOSITORY, binary

GO_READERS = REPOSITORY / "build" / "go-readers"
GO_CLIENT_CONNECTIONS = 4  # Its default.
SINGLE_OBJECT_HEADER_BYTES = 10
_MOD = fastavro.parse_schema(MOD)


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
    uses_kafka = False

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
        return Program(self.command(run), run.directory, environment(**run.source.env))

    def check(self, run):
        changes.check(self.changes(run), run.source.expected, self.may_repeat)


class Spanline(Contestant):
    """Keywords are the sink's settings."""

    def __init__(self, name, *, worker=None, source=None, **sink):
        super().__init__(name)
        self.worker, self.source, self.sink = worker or {}, source or {}, sink

    def destination(self, _run):
        return {}

    def command(self, run):
        stream = run.source
        worker = {"name": run.name, "state_dir": run.directory / "state"}
        worker |= {"listen": "", "log_level": "error"}
        source = {"type": "spanner-change-stream", "database": stream.database}
        source |= {"stream": stream.stream, "start": stream.origin, "end": stream.end}
        if stream.tls:
            source |= {"endpoint": stream.address, "ca_file": stream.tls.authority}
        sink = {"name": "out"} | self.destination(run) | self.sink
        connector = {"name": run.name, "source": source | self.source, "sinks": [sink]}
        path = run.directory / "worker.conf"
        path.write_text(config_text({"worker": worker | self.worker, "connectors": [connector]}))
        return [binary("spanline"), "run", path]


def lake_records(lake):
    for path in lake.glob("[!_]*/*"):
        with path.open("rb") as file:
            yield from fastavro.reader(file) if path.suffix == ".avro" else map(json.loads, file)


class ToFiles(Spanline):
    def destination(self, run):
        return {"type": "file", "path": run.directory / "lake"}

    def changes(self, run):
        return map(changes.from_mod, lake_records(run.directory / "lake"))


class KafkaOutput:
    """For a contestant that writes to Kafka: in Debezium's format, unless it says otherwise."""

    uses_kafka = True

    def change(self, run, message):
        key, envelope = (changes.parse(part.decode()) for part in (message.key(), message.value()))
        return changes.from_envelope(key, envelope, run.source.expected.integer_columns)

    def changes(self, run):
        return (self.change(run, message) for message in run.topic.messages())


class ToKafka(KafkaOutput, Spanline):
    @property
    def may_repeat(self):
        return self.sink.get("delivery") == "at-least-once"

    def destination(self, run):
        return {"type": "kafka", "bootstrap_servers": run.arena.broker.bootstrap}

    def change(self, run, message):
        if self.sink.get("format") == "debezium":
            return super().change(run, message)
        datum = io.BytesIO(message.value()[SINGLE_OBJECT_HEADER_BYTES:])
        mod = fastavro.schemaless_reader(datum, _MOD)
        if message.key().decode() != mod["keysJson"]:
            raise NoFigure(f"wrong output: the key {message.key()} is not its row's")
        return changes.from_mod(mod)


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
            probe = ToFiles("probe", source={"end": source.origin})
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
        if messages < run.source.count // run.source.flags.get("rows_per_record", 1):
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

    def lines(self, run):
        with (run.directory / "stdout").open() as lines:
            yield from map(changes.parse, lines)


class Tail(GoReader):
    program = "spanner-change-streams-tail"

    def arguments(self, source):
        if source.tls:
            raise NoFigure("has no option for an endpoint or an authority")
        _, project, _, instance, _, database = source.database.split("/")
        where = ["-p", project, "-i", instance, "-d", database, "-s", source.stream]
        return [*where, "-f", "json", "--start", source.origin, "--end", source.end]

    def changes(self, run):
        return (change for record in self.lines(run) for change in changes.from_record(record))


class PlainReader(GoReader):
    program = "plain-reader"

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

    def changes(self, run):
        return map(changes.from_row, self.lines(run))
