"""spanline's bounds on memory and threads: with idle partitions, and behind a stalled sink."""

import contextlib
import time

from contestants import Spanline, ToFiles
from processes import rates_over
from report import Figure
from worker import TEST_PLUGINS

from simulator import wait_until

MANY_PARTITIONS = 2000
IDLE_SECONDS = 6
STALL_BUDGET_MIB = 64
PARTITION_ALLOWANCE_MIB = 128 / 1024
IDLE_WORKER_MIB = 24
STALL_COLUMNS = "MiB after 5 s", "Later", "Peak"
FOR_EVER = {"end": None}


@contextlib.contextmanager
def reading_every_partition(arena, contestant, **flags):
    with arena.source(**flags) as source, contestant.prepare(arena) as run:
        run.source = source
        with contestant.start(run) as worker:
            wait_until(lambda: source.queried_partitions() >= flags["partitions"], "every query")
            yield worker


def idle(arena):
    report, seconds, threads = arena.report, arena.scaled(IDLE_SECONDS, least=2), []
    columns = "Partitions", "Peak MiB", "Own threads", "gRPC's threads", "CPU, of a core"
    report.table("Idle partitions", *columns)
    contestant = ToFiles("idle", source=FOR_EVER)
    for partitions in 20, MANY_PARTITIONS:
        with reading_every_partition(arena, contestant, partitions=partitions) as worker:
            (cores,) = rates_over(seconds, lambda: [worker.cpu_seconds()])
            peak, names = worker.sample().peak_mib, worker.thread_names()
            worker.stop()
        own = sum(name.startswith(("sl-", "spanline")) for name in names)
        threads.append(len(names))
        report.row(f"{partitions:,}", f"{peak:.0f}", own, len(names) - own, f"{cores:.1%}")
    report.limits(
        (f"{MANY_PARTITIONS:,} idle partitions: peak MiB", peak, 64),
        ("Threads, times those for 20", threads[1] / threads[0], 1),
    )


def stall_once(arena, budget_mib, wide_windows, flags):
    """The MiB after 5 s, later, and at the peak. The sink stalls in its first write, or else once
    the wide windows have had time to open."""
    with arena.directory() as directory:
        stall = directory / "stall"
        if not wide_windows:
            stall.touch()
        settings = {"memory": f"{budget_mib}MiB", "plugin_path": [TEST_PLUGINS]}
        settings["log_level"] = "debug" if wide_windows else "error"
        sink = {"type": "faulty", "stall_while": stall}
        contestant = Spanline("stalled", worker=settings, source=FOR_EVER, **sink)
        with reading_every_partition(arena, contestant, **flags) as worker:
            wait_until(lambda: worker.log.count("a wide window") == wide_windows, "wide windows")
            time.sleep(1)
            stall.touch()
            time.sleep(5)
            early = worker.sample().resident_mib
            time.sleep(arena.scaled(6, least=2))
            late, peak = worker.sample().resident_mib, worker.peak_mib
            if wide_windows and "stalling" not in worker.log:
                raise RuntimeError("the backlog ran out before the stall")
            stall.unlink()
            worker.stop()
    return early, late, peak


def behind_a_stall(arena, name, budget_mib, wide_windows=0, **flags):
    """Prints a row, and gives the peak MiB and the growth."""
    runs = [stall_once(arena, budget_mib, wide_windows, flags) for _ in range(min(arena.runs, 2))]
    early, late, peak = map(Figure, zip(*runs, strict=True))
    arena.report.row(name, *(f"{mib:.0f}" for mib in (early, late, peak)))
    return peak, late / early


def stalled(arena):
    arena.report.table(
        f"A stalled sink, {MANY_PARTITIONS:,} partitions with 1 MB each waiting, "
        f"a budget of {STALL_BUDGET_MIB} MiB",
        *("Round trip", *STALL_COLUMNS),
    )
    bound, limits = STALL_BUDGET_MIB + MANY_PARTITIONS * PARTITION_ALLOWANCE_MIB, []
    flags = {"partitions": MANY_PARTITIONS, "backlog": 1000 * MANY_PARTITIONS}
    for name, round_trip in ("None", None), ("10 ms", "10ms"):
        peak, growth = behind_a_stall(arena, name, STALL_BUDGET_MIB, round_trip=round_trip, **flags)
        where = f"Stalled, at a round trip of {name}" if round_trip else "Stalled"
        limits += [(f"{where}: peak MiB", peak, bound), (f"{where}: growth", growth, 1.02)]
    arena.report.limits(*limits)


def stalled_hot(arena):
    title = "A stalled sink behind wide windows, at a round trip of 10 ms, with 4 GB waiting"
    arena.report.table(title, "Partitions and budget", *STALL_COLUMNS)
    flags, limits = {"round_trip": "10ms", "backlog": 500_000, "record_size": "8KiB"}, []
    for partitions, budget_mib in (1, 64), (4, 256):
        name = f"{partitions} hot, {budget_mib} MiB"
        peak, growth = behind_a_stall(
            arena, name, budget_mib, partitions, partitions=partitions, **flags
        )
        bound = budget_mib + IDLE_WORKER_MIB
        limits += [(f"{name}: peak MiB", peak, bound), (f"{name}: growth", growth, 1.02)]
    arena.report.limits(*limits)
