"""How long the Kafka sink takes to reach 1,000 tables' topics, against the broker's own time."""

import contextlib
import time

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewTopic, OffsetSpec
from contestants import Run, ToKafka
from processes import NoFigure
from registry_server import Registry
from scripted import ORIGIN, at, data
from topics import TIMEOUT_SECONDS, Broker

TABLES = 1000
MOST_TIMES = 2
SMALL_ROW, LARGE_ROW = 100, 40_000  # A batch holds hundreds of the one, and a few of the other.
REGISTRY_DELAY_SECONDS = 0.01


class ByTable(ToKafka):
    """Its broker is among its settings."""

    def destination(self, _run):
        return {"type": "kafka", "topic": self.name + ".{table}"}


class LenientRegistry(Registry):
    """Takes any schema, since the tests' checks of 1,000 would take longer than the sink."""

    def answer(self, method, _path, _headers, _body):
        time.sleep(REGISTRY_DELAY_SECONDS)
        return (200, {"id": 1}) if method == "POST" else (404, {"error_code": 40401})


def one_change_to_each(tables, cell_bytes):
    def change(number):
        step = data(1 + number / 1000) | {"table_name": f"T{number}"}
        step["mods"][0]["new_values"] = {"V": "x" * cell_bytes}
        return step

    return {"origin": ORIGIN, "now": at(60), "partitions": {"P": list(map(change, range(tables)))}}


def brokers_own_seconds(broker, names):
    """For one request to create them all, until each has stored a message."""
    producer, started = Producer(broker.client_settings), time.monotonic()
    for creation in broker.admin.create_topics([NewTopic(name, 1) for name in names]).values():
        creation.result()
    while not set(names) <= producer.list_topics(timeout=TIMEOUT_SECONDS).topics.keys():
        time.sleep(0.01)
    for name in names:
        producer.produce(name, b"first")
    if producer.flush(TIMEOUT_SECONDS):
        raise TimeoutError("the new topics took no message")
    return time.monotonic() - started


def topic_names(prefix, tables):
    return [f"{prefix}.T{number}" for number in range(tables)]


def sinks_seconds(arena, broker, source, prefix, **settings):
    """Of the whole process, from its start."""
    contestant = ByTable(prefix, bootstrap_servers=broker.bootstrap, **settings)
    with arena.directory() as directory:
        run = Run(arena, directory, None)
        run.source = source
        with contestant.start(run) as worker:
            seconds = worker.finish(TIMEOUT_SECONDS).wall_seconds
    partitions = [TopicPartition(name, 0) for name in topic_names(prefix, source.count)]
    ends = broker.admin.list_offsets(dict.fromkeys(partitions, OffsetSpec.latest()))
    if not all(end.result().offset > 1 for end in ends.values()):  # A record and a marker.
        raise NoFigure("wrong output: a topic has no committed record")
    return seconds


@contextlib.contextmanager
def source_of(arena, tables, cell_bytes):
    with arena.source(script=one_change_to_each(tables, cell_bytes)) as source:
        source.count, source.end = tables, at(10)
        yield source


def thousand_tables(arena):
    """The topics go to a broker of their own, since deleting them would slow the next part."""
    tables, report = arena.scaled(TABLES), arena.report
    with (
        arena.directory() as directory,
        Broker(directory) as broker,
        LenientRegistry() as registry,
        source_of(arena, tables, SMALL_ROW) as small,
        source_of(arena, tables, LARGE_ROW) as large,
    ):
        brokers_own_seconds(broker, topic_names("warm", tables // 4))
        own = brokers_own_seconds(broker, topic_names("own", tables))
        seconds = {
            "Topics to be created": sinks_seconds(arena, broker, small, "small"),
            "The same, a few in each batch": sinks_seconds(arena, broker, large, "large"),
            "Existing topics": sinks_seconds(arena, broker, small, "own"),
            "Existing topics, and a registry 10 ms away": sinks_seconds(
                arena, broker, small, "small", schema_registry=registry.url
            ),
        }
    report.table(f"One change to each of {tables:,} tables", "Case", "Seconds")
    report.row("The broker: one request for all topics, and a message to each", f"{own:.2f}")
    for name, figure in seconds.items():
        report.row(name, f"{figure:.2f}")
    report.limits(
        *(
            (f"{name}: times the broker's own time", figure / own, MOST_TIMES)
            for name, figure in seconds.items()
        )
    )
