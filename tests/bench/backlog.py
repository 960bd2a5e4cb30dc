"""Contestants take turns to drain a backlog."""

import contextlib
import functools
from dataclasses import dataclass

from lineup import FLOOR, LIKE_DEBEZIUM
from processes import Cost, NoFigure
from report import Figure

TIME_LIMIT_SECONDS = 90
PEER_RUNS = 2


@dataclass
class Figures:
    """A contestant's runs. Their medians count, or else the figures of one `chosen` run."""

    count: int
    costs: list
    chosen: Cost = None

    def _figure(self, name):
        runs = (getattr(cost, name) for cost in self.costs)
        return Figure(runs, getattr(self.chosen, name, None))

    @property
    def cpu_seconds(self):
        return self._figure("cpu_seconds")

    @property
    def per_cpu_second(self):
        return self.count / self.cpu_seconds

    @property
    def cpu_micros(self):
        return 1e6 / self.per_cpu_second

    @property
    def cpu_spread(self):
        return f"{self.cpu_micros:,.2f}"

    @property
    def per_second(self):
        return self.count / self._figure("wall_seconds")

    @property
    def peak_mib(self):
        return self._figure("peak_mib")

    @property
    def threads(self):
        return self._figure("threads")


def drain(arena, contestant, source):
    with contestant.prepare(arena, source.dialect) as run:
        run.source = source
        with contestant.start(run) as reader:
            cost = reader.finish(TIME_LIMIT_SECONDS)
        contestant.check(run)
        return cost


def take_turns(arena, sources, runs):
    """`sources` has each contestant's. Gives by name its Figures, or a NoFigure that says why not.

    Taking turns spreads the machine's moods over everyone. Peers are slow and have fewer turns, of
    which the cheapest counts, since a JVM's first may meet code that it has not compiled.
    """
    outcomes = {each: Figures(each.count(source), []) for each, source in sources.items()}
    for turn in range(runs):
        for contestant, source in sources.items():
            if isinstance(outcomes[contestant], NoFigure) or (
                contestant.is_peer and turn >= PEER_RUNS
            ):
                continue
            try:
                outcomes[contestant].costs.append(drain(arena, contestant, source))
            except NoFigure as reason:
                outcomes[contestant] = arena.report.excuse(contestant, reason)

    results = {}
    for contestant, outcome in outcomes.items():
        if contestant.is_peer and isinstance(outcome, Figures):
            outcome.chosen = min(outcome.costs, key=lambda cost: cost.cpu_seconds)
        namesakes = results.get(contestant.name, outcome), outcome
        results[contestant.name] = max(namesakes, key=lambda o: getattr(o, "per_cpu_second", 0))
    return results


def print_results(report, title, results):
    report.table(
        *(title, "Contestant", "Changes", "Runs", "CPU µs per change", "Times the floor"),
        *("Changes a second", "Peak MiB", "Threads"),
    )
    floor = results.get(FLOOR.name)
    for name, figures in results.items():
        if isinstance(figures, NoFigure):
            report.row(name, "", "", f"No figure: {figures}")
            continue
        report.row(
            *(name, f"{figures.count:,}", len(figures.costs), figures.cpu_spread),
            f"{figures.cpu_micros / floor.cpu_micros:.2f}" if isinstance(floor, Figures) else "",
            *(f"{n:,.0f}" for n in (figures.per_second, figures.peak_mib, figures.threads)),
        )


def contest(
    arena, title, contestants, targets=(), *, count, peer_count=None, runs=None, tls=False, **flags
):
    """With `peer_count`, the peers get only that many of the history's first changes, and so
    does spanline where it is compared with Debezium."""
    unit = flags.get("rows_per_record", 1)
    count, peer_count = (arena.scaled(n // unit) * unit for n in (count, peer_count or count))
    with contextlib.ExitStack() as stack:

        @functools.cache
        def source_of(backlog, tls):
            return stack.enter_context(arena.source(backlog=backlog, tls=tls, **flags))

        sources = {
            each: source_of(
                peer_count if each.is_peer or each is LIKE_DEBEZIUM else count,
                tls and each.takes_tls,
            )
            for each in arena.admitted(contestants)
        }
        results = take_turns(arena, sources, runs or arena.few_runs)
    conclude(arena.report, title, results, targets)
    return results


def conclude(report, title, results, targets):
    print_results(report, title, results)
    report.judge(targets, results)
