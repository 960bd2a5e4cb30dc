"""What spanline's other sinks, formats and ways of reading cost, against its own plainest."""

from backlog import conclude, contest, take_turns
from contestants import Spanline, ToFiles, ToKafka, lake_records
from lineup import FLOOR, FLOORS
from processes import NoFigure, Program
from pubsub_fake import PubSubFake
from report import Target
from worker import environment

COUNT = 150_000


def require_each_once(records, count):
    ids = [record["id"] for record in records]
    if not len(ids) == len(set(ids)) == count:
        raise NoFigure(
            f"wrong output: {len(ids):,} records with {len(set(ids)):,} of {count:,} ids"
        )


class Counted(ToFiles):
    """For records whose values the tests compare. Here they are only counted."""

    def check(self, run):
        records = lake_records(run.directory / "lake")
        if self.sink.get("format", "mod") in ("mod", "mutation"):
            require_each_once(records, run.source.count)
        elif (count := sum(1 for _ in records)) != run.source.count:
            raise NoFigure(f"wrong output: {count:,} records, not {run.source.count:,}")


class ToPubSub(Spanline):
    def __init__(self, name, server):
        super().__init__(name, type="pubsub", topic="projects/demo/topics/bench", id_label="id")
        self._server = server

    def start(self, run):
        self._earlier = self._server.count()
        env = environment(**run.source.env, **self._server.env)
        return Program(self.command(run), run.directory, env)

    def check(self, run):
        if (count := self._server.count() - self._earlier) != run.source.count:
            raise NoFigure(f"wrong output: {count:,} messages, not {run.source.count:,}")


def encodings(arena):
    contestants = [
        FLOOR,
        ToFiles("Avro, snappy: the defaults"),
        ToFiles("Avro, no codec", codec="null"),
        ToFiles("Avro, zstandard", codec="zstandard"),
        ToFiles("Avro, deflate", codec="deflate"),
        ToFiles("JSON lines", encoding="json"),
        ToKafka("Kafka, at least once", delivery="at-least-once"),
    ]
    contest(arena, "The backlog as `mod`, written in other ways", contestants, count=100_000)


def pubsub(arena):
    with PubSubFake(count_only=True) as server:
        ordered = ToPubSub("spanline, `mod` to Pub/Sub, ordered", server)
        target = Target("To Pub/Sub: CPU, times the floor's", "cpu_micros", ordered, FLOOR, 4)
        contest(arena, "The backlog to Pub/Sub", [*FLOORS, ordered], [target], count=COUNT)


def formats(arena):
    mod, mutation = Counted("`mod`"), Counted("`mutation`", format="mutation")
    contestants = [
        *(mod, mutation, Counted("`mutation`, JSON lines", format="mutation", encoding="json")),
        *(Counted(f"`{name}`", format=name) for name in ("chronon", "record", "debezium")),
    ]
    target = Target("`mutation`: CPU, times that of `mod`", "cpu_micros", mutation, mod, 1.5)
    title, capture = "Whole rows to files, in each format", "NEW_ROW_AND_OLD_VALUES"
    contest(arena, title, contestants, [target], count=100_000, capture=capture)


def mutable(arena):
    fixed, moving = Counted("Immutable key ranges"), Counted("Mutable key ranges")
    for every in 0, 10_000:
        flags = {"backlog": arena.scaled(COUNT), "repartition_every": every, "query_log": False}
        with arena.source(**flags) as one, arena.source(partition_mode="mutable", **flags) as other:
            results = take_turns(arena, {fixed: one, moving: other}, arena.few_runs)
        how = f"a repartition every {every:,} changes" if every else "no repartitions"
        target = Target(f"Mutable, {how}: times the CPU", "cpu_micros", moving, fixed, 1.5)
        conclude(arena.report, f"The backlog to files, with {how}", results, [target])
