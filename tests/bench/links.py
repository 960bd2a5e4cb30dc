"""How much of its rate spanline keeps when Spanner is far away."""

import contextlib
import os
import signal

from backlog import conclude, contest, take_turns
from contestants import ToFiles
from processes import Program
from report import Target
from worker import environment

from simulator import wait_until

BACKLOG = 1_000_000
SHARES = {"10ms": 0.8, "50ms": 0.5}
OTHER_CONNECTORS = 4


class UntilOneIsComplete(Program):
    def finish(self, seconds):
        wait_until(lambda: ": complete: " in self.log or self.has_exited(), "its backlog", seconds)
        os.kill(self._process.pid, signal.SIGTERM)
        return super().finish(seconds)


class AmongOthers(ToFiles):
    """Its worker's other connectors have nothing to read, but each has a share of the memory."""

    def connectors(self, run):
        own = self.connector(run)
        source = own["source"] | {"start": "now", "end": None}
        sink = own["sinks"][0] | {"path": run.directory / "others"}
        others = range(OTHER_CONNECTORS)
        return [own, *({"name": f"other{n}", "source": source, "sinks": [sink]} for n in others)]

    def start(self, run):
        return UntilOneIsComplete(self.command(run), run.directory, environment(**run.source.env))


def over_each_link(arena, partitions):
    count, sources = arena.scaled(BACKLOG), {}
    with contextlib.ExitStack() as stack:
        for round_trip in None, *SHARES:
            source = arena.source(backlog=count, partitions=partitions, round_trip=round_trip)
            contestant = ToFiles(f"A round trip of {round_trip}" if round_trip else "No delay")
            sources[contestant] = stack.enter_context(source)
        results = take_turns(arena, sources, arena.few_runs)
    near, *far = sources
    targets = [
        Target(f"{each.name}: share of the rate", "per_second", each, near, at_least=share)
        for each, share in zip(far, SHARES.values(), strict=True)
    ]
    title = f"A backlog in {partitions} partitions"
    conclude(arena.report, title, results, [target.on(title) for target in targets])


def round_trips(arena):
    for partitions in 100, 16:
        over_each_link(arena, partitions)


def neighbours(arena):
    alone = ToFiles("Alone")
    among = AmongOthers("One of five connectors", worker={"log_level": "info"})
    contest(
        *(arena, "One partition, at a round trip of 50 ms", [alone, among]),
        [Target("Among others: share of the rate alone", "per_second", among, alone, at_least=0.5)],
        count=300_000,
        partitions=1,
        round_trip="50ms",
    )
