"""What partitions cost apart from their changes: their heartbeats, and their splits and merges."""

import contextlib
import time

from bounds import FOR_EVER, MANY_PARTITIONS, reading_every_partition
from contestants import ToFiles, ToKafka
from processes import Meter, rates_over
from scripted import ORIGIN, at, children, data

from simulator import Simulator

SETTLE_SECONDS = 7  # Each partition's entry is written for its first heartbeats.
IDLE_SECONDS = 6
IDLE_KIB_A_SECOND = 20
ROUND_TRIP_MS = 10


def bytes_to_disk(worker):
    counters = dict(map(str.split, (worker._proc / "io").read_text().splitlines()))
    return int(counters["write_bytes:"])


def idle_writes(arena):
    report, seconds, limits = arena.report, arena.scaled(IDLE_SECONDS, least=2), []
    report.table(
        f"{MANY_PARTITIONS:,} idle partitions, exactly once to Kafka",
        *("Order", "State directory, KiB a second", "Checkpoint topic"),
    )
    for order in "row", "commit":
        topic = f"idle-{order}"
        contestant = ToKafka("idle", source=FOR_EVER, order=order, checkpoint_topic=topic)
        logs = arena.broker.directory / "data" / f"{topic}-0"
        with reading_every_partition(arena, contestant, partitions=MANY_PARTITIONS) as worker:

            def written(worker=worker, logs=logs):
                return bytes_to_disk(worker), sum(log.stat().st_size for log in logs.glob("*.log"))

            time.sleep(SETTLE_SECONDS)
            rates = [rate / 1024 for rate in rates_over(seconds, written)]
            worker.stop()
        if not all(rates):
            raise RuntimeError("no commit was seen")
        report.row(order, *(f"{rate:.1f}" for rate in rates))
        limits += [
            (f"Idle, in {order} order: KiB a second to the {place}", rate, IDLE_KIB_A_SECOND)
            for place, rate in zip(("state directory", "checkpoint topic"), rates, strict=True)
        ]
    report.limits(*limits)


def drain(arena, source, is_checked):
    """Gives the worker's cost, and the simulator's CPU seconds."""
    contestant, simulator = ToFiles("chain"), Meter(source.process.pid)
    with contestant.prepare(arena) as run:
        run.source, before = source, simulator.cpu_seconds()
        with contestant.start(run) as worker:
            cost = worker.finish(60)
        served_seconds = simulator.cpu_seconds() - before
        if is_checked:
            contestant.check(run)
    return cost, served_seconds


@contextlib.contextmanager
def distant_chain(arena, hops):
    """One key range that splits and merges by turns, so that no hop can overlap another."""
    partitions = {}
    for hop in range(0, hops, 2):
        whole, halves, merged = f"W{hop}", [f"L{hop}", f"R{hop}"], f"W{hop + 2}"
        partitions[whole] = [data(hop), children(hop + 1, halves, [whole])]
        partitions |= {half: [children(hop + 2, [merged], halves)] for half in halves}
    partitions[merged] = [data(hops + 2)]
    script = {"now": at(hops + 60), "origin": ORIGIN, "partitions": partitions}
    with (
        arena.directory() as directory,
        Simulator(directory, script=script, round_trip=f"{ROUND_TRIP_MS}ms") as source,
    ):
        source.tls, source.end = None, at(hops + 1)
        yield source


def repartitions(arena):
    report, count, hops = arena.report, arena.scaled(20_000), 2 * arena.scaled(250)
    week = {"backlog_span": "167h", "version_retention": "7d", "query_log": False}
    with arena.source(partitions=4, backlog=count, repartition_every=1, **week) as source:
        near, served_seconds = drain(arena, source, is_checked=True)
    with distant_chain(arena, hops) as source:
        far, _ = drain(arena, source, is_checked=False)

    report.table("Splits and merges", "History", "Seconds", "ms for each", "CPU seconds")
    for name, cost, each in (
        (f"A week of 4 partitions, with about {count:,} repartitions", near, count),
        (f"A chain of {hops} hops, at a round trip of {ROUND_TRIP_MS} ms", far, hops),
    ):
        seconds = cost.wall_seconds
        report.row(
            name, f"{seconds:.1f}", f"{seconds / each * 1000:.2f}", f"{cost.cpu_seconds:.1f}"
        )
    busy_seconds = near.cpu_seconds + served_seconds
    report.limits(
        (
            "A week of repartitions: time, times the CPU of worker and simulator",
            near.wall_seconds / busy_seconds,
            2.5,
        ),
        ("A chain: round trips for each hop", far.wall_seconds * 1000 / ROUND_TRIP_MS / hops, 1.5),
    )
