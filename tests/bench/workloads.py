"""The backlogs on which spanline meets its peers and the floor, and the targets on each."""

import chart
from backlog import conclude, contest, take_turns
from contestants import Floor, ToFiles
from lineup import (
    DEBEZIUM,
    EXACTLY_ONCE,
    FILES,
    FLOOR,
    FLOORS,
    LIKE_DEBEZIUM,
    PEERS,
    PLAIN_READER,
    TAIL,
)
from report import Target

BACKLOG = 300_000
SHORT = 50_000
EVERYONE = [*FLOORS, FILES, LIKE_DEBEZIUM, *PEERS]
ON_ONE_CONNECTION = [FLOOR, FILES, LIKE_DEBEZIUM, *PEERS]
SAME_MEMORY = 1.1  # The peak differs by this much from one run to the next.


def files_within(times):
    return Target("To files: CPU, times the floor's", "cpu_micros", FILES, FLOOR, at_most=times)


def times_as_frugal(name, contestant, peer, times=10):
    name = f"Changes per CPU-second, times {name}"
    return Target(name, "per_cpu_second", contestant, peer, at_least=times)


def ahead_of_debezium(times=10):
    return times_as_frugal("Debezium's, in its format", LIKE_DEBEZIUM, DEBEZIUM, times)


def main_backlog(arena, title, times_debezium, **flags):
    targets = [
        files_within(1.7),
        Target("Exactly once: CPU, times the floor's", "cpu_micros", EXACTLY_ONCE, FLOOR, 2.5),
        ahead_of_debezium(times_debezium),
        Target("Memory, as a share of Debezium's", "peak_mib", LIKE_DEBEZIUM, DEBEZIUM, 0.05),
        times_as_frugal("spanner-change-streams-tail's", FILES, TAIL),
        times_as_frugal("the plain Go reader's", FILES, PLAIN_READER),
    ]
    contestants = [*FLOORS, FILES, EXACTLY_ONCE, LIKE_DEBEZIUM, *PEERS]
    sizes = {"count": BACKLOG, "peer_count": 170_000, "runs": arena.runs}
    return contest(arena, title, contestants, targets, **sizes, **flags)


def backlog(arena):
    main_backlog(arena, "A backlog of 1 KB records over 100 partitions, on loopback", 20)


def network(arena):
    title = "A backlog of 1 KB records over 100 partitions, with TLS and a round trip of 2 ms"
    results = main_backlog(arena, title, 10, tls=True, round_trip="2ms")
    if arena.chart:
        arena.chart.write_text(chart.draw(title, results))


def postgresql(arena):
    title, sizes = "The backlog in PostgreSQL's dialect", {"count": 200_000, "peer_count": SHORT}
    targets = [files_within(2), ahead_of_debezium()]
    contest(arena, title, EVERYONE, targets, **sizes, dialect="postgresql")


def hot(arena):
    title, sizes = "One hot partition", {"count": 100_000, "peer_count": SHORT}
    contest(arena, title, ON_ONE_CONNECTION, [ahead_of_debezium()], **sizes, partitions=1)


def distant(arena):
    adaptive = Floor("The floor, with gRPC's default flow control", "--default-flow-control")
    name = "Changes a second, times the floor's with default flow control"
    contest(
        *(arena, "One hot partition, at a round trip of 10 ms", [adaptive, FILES, *PEERS]),
        [Target(name, "per_second", FILES, adaptive, at_least=0.5)],
        count=500_000,
        peer_count=SHORT,
        partitions=1,
        round_trip="10ms",
    )


def batches(arena):
    title, sizes = "1,000 rows to a record", {"count": 500_000}
    contest(arena, title, EVERYONE, [ahead_of_debezium()], **sizes, rows_per_record=1000)


def wide(arena):
    title, sizes = "Rows of 100 columns", {"count": SHORT}
    contest(arena, title, EVERYONE, [ahead_of_debezium()], **sizes, columns=100)


def large(arena):
    title, flags = "Cells of 10 MiB", {"partitions": 4, "record_size": "10MiB"}
    contest(arena, title, ON_ONE_CONNECTION, [ahead_of_debezium()], count=12, **flags)


def mutable(arena):
    fixed, moving = ToFiles("Immutable key ranges"), ToFiles("Mutable key ranges")
    for every in 0, 10_000:
        flags = {"backlog": arena.scaled(150_000), "repartition_every": every, "query_log": False}
        with arena.source(**flags) as one, arena.source(partition_mode="mutable", **flags) as other:
            results = take_turns(arena, {fixed: one, moving: other}, arena.few_runs)
        how = f"a repartition every {every:,} changes" if every else "no repartitions"
        target = Target(f"Mutable, {how}: times the CPU", "cpu_micros", moving, fixed, 1.5)
        conclude(arena.report, f"The backlog to files, with {how}", results, [target])


def threads(arena):
    one, two = (ToFiles(f"{n} reader thread(s)", worker={"threads": n}) for n in (1, 2))
    target = Target("A second reader thread: CPU, times one's", "cpu_micros", two, one, 1.15)
    contest(arena, "The backlog to files", [one, two], [target], count=200_000, runs=arena.runs)


def tenfold(arena):
    short, long = ToFiles("The backlog"), ToFiles("Ten times the records")
    count = arena.scaled(150_000)
    with arena.source(backlog=count) as few, arena.source(backlog=10 * count) as many:
        results = take_turns(arena, {short: few, long: many}, arena.few_runs)
    targets = [
        Target("Ten times the records: times the CPU", "cpu_seconds", long, short, 10.5),
        Target("Ten times the records: times the memory", "peak_mib", long, short, SAME_MEMORY),
    ]
    conclude(arena.report, "Backlogs of two lengths, to files", results, targets)
