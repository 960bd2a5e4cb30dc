"""Contestants follow changes as they are committed, each in turn on the same history."""

import contextlib
import statistics
import time
from dataclasses import dataclass, field
from datetime import datetime

from debezium import ColdDebezium
from lineup import (
    DEBEZIUM,
    EXACTLY_ONCE,
    FILES,
    FLOOR,
    LIKE_DEBEZIUM,
    PLAIN_READER,
    TAIL,
)
from processes import SLICES, NoFigure, rates_over
from report import Figure, Target
from topics import Arrivals

WINDOW_SECONDS = 6
SETTLE_SECONDS = 2
DEBEZIUM_SETTLE_SECONDS = 10  # Its connector takes seconds to start, and must then catch up.
AFTER_SECONDS = 1  # So that the window's last commit is an ordinary one.
CATCH_UP_SECONDS = 120
ON_TIME_SECONDS = 2  # After the history's end.
CONFIRMED_ENDS_PER_SECOND = 4000  # spanline queries each partition again before it believes that.
COMMIT_INTERVAL_MS = 1000


@dataclass
class Figures:
    cores: float
    cpu_micros: float
    peak_mib: float
    threads: int
    has_kept_up: bool
    latencies_ms: list = field(default_factory=list)

    def latency_ms(self, statistic):
        """Of the whole window, with the range of its slices. The latencies are in commit order."""
        every, size = self.latencies_ms, len(self.latencies_ms) // SLICES
        slices = (every[n * size : (n + 1) * size] for n in range(SLICES))
        return Figure(map(statistic, slices), statistic(every))

    @property
    def p99_ms(self):
        return self.latency_ms(lambda each: statistics.quantiles(each, n=100)[-1])


def check_and_time(contestant, run, arrivals):
    """Each change's commit, and its arrival at the consumer, in seconds since the epoch."""
    arrivals.finish()
    messages = list(run.topic.messages())
    commits = contestant.commit_times(run, messages)
    return sorted(zip(commits, map(arrivals.of, messages), strict=True))


def require_every_partition_queried(source, seconds):
    queried, wanted = source.queried_partitions(), source.flags["partitions"]
    if queried < wanted:
        raise NoFigure(f"had queried {queried:,} of the {wanted:,} partitions after {seconds} s")


def follow(arena, contestant, *, rate, settle=SETTLE_SECONDS, **flags):
    """CPU and latency are those of a window that opens once the contestant has settled."""
    settle = max(settle, DEBEZIUM_SETTLE_SECONDS) if contestant is DEBEZIUM else settle
    window = arena.scaled(WINDOW_SECONDS, least=2)
    seconds = settle + window + AFTER_SECONDS
    with contextlib.ExitStack() as stack:
        run = stack.enter_context(contestant.prepare(arena))
        if run.topic:
            arrivals = stack.enter_context(Arrivals(arena.broker, run.topic, run.directory))
        contestant.rehearse(run, flags)
        source = run.source = stack.enter_context(arena.source(rate=rate, seconds=seconds, **flags))
        opens, ends = time.time() + settle, datetime.fromisoformat(source.end).timestamp()
        with contestant.start(run) as reader:
            time.sleep(max(opens - time.time(), 0))
            opens = time.time()
            (cores,) = rates_over(window, lambda: [reader.sample().cpu_seconds()])
            closes = time.time()
            if closes > ends:
                raise NoFigure("started too late to be watched")
            require_every_partition_queried(source, settle + window)
            cost = reader.finish(CATCH_UP_SECONDS)
            confirming = source.flags["partitions"] / CONFIRMED_ENDS_PER_SECOND
            has_kept_up = time.time() < ends + ON_TIME_SECONDS + confirming

        latencies_ms = []
        # One that is behind does fewer changes in the window than are committed in it.
        cpu_per_change = cores / rate if has_kept_up else cost.cpu_seconds / source.count
        if run.topic:
            times = check_and_time(contestant, run, arrivals)
            latencies_ms = [(end - start) * 1000 for start, end in times if opens <= start < closes]
            arrived = sum(opens <= end < closes for _, end in times)
            if contestant.may_repeat and arrived:  # Transactions arrive too unevenly for this.
                cpu_per_change = cores * (closes - opens) / arrived
        else:
            contestant.check(run)
    if not has_kept_up and not contestant.is_peer:
        arena.report.fail(f"Keeps up: {contestant.name}", "No")
    cpu_micros = cpu_per_change * 1e6
    return Figures(cores, cpu_micros, cost.peak_mib, cost.threads, has_kept_up, latencies_ms)


def contest(arena, title, contestants, targets, **workload):
    report, results = arena.report, {}
    report.table(
        *(title, "Contestant", "Cores", "CPU µs per change", "Latency ms: median"),
        *("99th percentile", "Most", "Peak MiB", "Threads", "Kept up"),
    )
    for contestant in arena.admitted(contestants):
        try:
            figures = results[contestant.name] = follow(arena, contestant, **workload)
        except NoFigure as reason:
            results[contestant.name] = report.excuse(contestant, reason)
            report.row(contestant.name, f"No figure: {reason}")
            continue
        latencies = ["", "", ""]
        if figures.latencies_ms:
            median, most = map(figures.latency_ms, (statistics.median, max))
            latencies = [f"{ms:,.0f}" for ms in (median, figures.p99_ms, most)]
        report.row(
            *(contestant.name, f"{figures.cores:.3f}", f"{figures.cpu_micros:,.1f}", *latencies),
            *(
                f"{figures.peak_mib:,.0f}",
                f"{figures.threads:,}",
                "Yes" if figures.has_kept_up else "No",
            ),
        )
    report.judge(targets, results)


def within_the_interval(rate):
    name = f"Exactly once at {rate:,} a second: 99th percentile, ms"
    return Target(name, "p99_ms", EXACTLY_ONCE, at_most=COMMIT_INTERVAL_MS + 50)


TO_KAFKA = [EXACTLY_ONCE, LIKE_DEBEZIUM, DEBEZIUM]


def slow(arena):
    title = "Live, 2,000 changes a second over 100 partitions"
    contestants = [FLOOR, FILES, *TO_KAFKA, TAIL, PLAIN_READER]
    contest(arena, title, contestants, [within_the_interval(2000)], rate=2000)


def fast(arena):
    targets = [
        Target(
            "CPU per change, as a share of Debezium's", "cpu_micros", LIKE_DEBEZIUM, DEBEZIUM, 0.2
        ),
        Target("99th percentile, times Debezium's", "p99_ms", LIKE_DEBEZIUM, DEBEZIUM, 1),
        within_the_interval(20_000),
    ]
    title = "Live, 20,000 changes a second over 100 partitions"
    contestants = [FLOOR, FILES, *TO_KAFKA, TAIL, PLAIN_READER]
    contest(arena, title, contestants, targets, rate=20_000)


def splits(arena):
    for rate, contestants in (2000, TO_KAFKA), (20_000, [EXACTLY_ONCE, LIKE_DEBEZIUM]):
        title = f"Live, {rate:,} changes and about two splits, merges or moves a second"
        targets = [within_the_interval(rate)]
        contest(arena, title, contestants, targets, rate=rate, repartition_every=rate // 2)


def many_partitions(arena):
    partitions = arena.scaled(10_000, least=1000)
    targets = [
        Target("Peak MiB", "peak_mib", FILES, at_most=256),
        Target("CPU, times the floor's", "cores", FILES, FLOOR, at_most=2),
    ]
    contest(
        arena,
        f"{partitions:,} partitions with a heartbeat every 2 s; 10 share 100 changes a second",
        [FLOOR, FILES, DEBEZIUM, TAIL, PLAIN_READER],
        targets,
        rate=100,
        settle=6,
        partitions=partitions,
        busy_partitions=10,
    )


def seconds_to_first_record(arena, contestant):
    with contextlib.ExitStack() as stack:
        run = stack.enter_context(contestant.prepare(arena))
        if run.topic:
            arrivals = stack.enter_context(Arrivals(arena.broker, run.topic, run.directory))
        run.source = stack.enter_context(arena.source(backlog=1000, rate=2000, seconds=1))
        started = time.time()
        with contestant.start(run) as reader:
            while not (
                run.topic or (run.directory / "stdout").stat().st_size or reader.has_exited(0.001)
            ):
                if time.time() > started + CATCH_UP_SECONDS:
                    raise NoFigure(f"printed nothing within {CATCH_UP_SECONDS} s")
            printed = time.time()
            reader.finish(CATCH_UP_SECONDS)
        contestant.check(run)
        if not run.topic:
            return printed - started
        arrivals.finish()
        return arrivals.first() - started


def first_record(arena):
    report = arena.report
    report.table(
        "From the start of the process to the first visible record", "Contestant", "Seconds"
    )
    contestants = [EXACTLY_ONCE, LIKE_DEBEZIUM, ColdDebezium(DEBEZIUM.name), TAIL, PLAIN_READER]
    for contestant in arena.admitted(contestants):
        try:
            runs = range(min(arena.runs, 2) if contestant.is_peer else arena.few_runs)
            seconds = Figure(seconds_to_first_record(arena, contestant) for _ in runs)
            report.row(contestant.name, f"{seconds:.2f}")
        except NoFigure as reason:
            report.row(contestant.name, f"No figure: {report.excuse(contestant, reason)}")
