"""What `spanline verify` costs, against making the copy and printing it."""

import statistics

from contestants import ToFiles
from copies import SAME_MEMORY
from processes import NoFigure, Program
from report import spread
from worker import environment

from simulator import binary

ROWS = 1_000_000
SECONDS = 600


def _finish(run, *arguments):
    command = [binary("spanline"), *arguments]
    with Program(command, run.directory, environment(**run.source.env)) as program:
        return program.finish(SECONDS)


def _costs(arena, source, format_):
    """Those of a snapshot, of `cat` on its files, and of `verify`, which must find them equal."""
    copier = ToFiles("snapshot", format=format_, source={"start": "snapshot", "end": "snapshot"})
    with copier.prepare(arena) as run:
        run.source = source
        with copier.start(run) as worker:
            copied = worker.finish(SECONDS)
        printed = _finish(run, "cat", *run.directory.glob("lake/[!_]*/*"))
        verified = _finish(run, "verify", run.directory / "worker.conf", "--json")
        if f'"rows":{source.count},' not in (run.directory / "stdout").read_text():
            raise NoFigure(f"wrong output: verify did not count {source.count:,} rows")
    return copied, printed, verified


def verify(arena):
    report, ratios, peaks = arena.report, {}, {}
    report.table(
        f"Verifying Avro files, in CPU µs per row, median of {arena.few_runs}",
        *("Format", "Rows", "Snapshot", "`cat`", "`verify`", "Its peak MiB"),
    )
    few, many = arena.scaled(ROWS // 10), arena.scaled(ROWS)
    for format_, count in ("mod", few), ("mod", many), ("mutation", many):
        with arena.source(backlog=count, partitions=4, capture="NEW_ROW_AND_OLD_VALUES") as source:
            runs = [_costs(arena, source, format_) for _ in range(arena.few_runs)]
        micros = [[run[step].cpu_seconds / count * 1e6 for run in runs] for step in range(3)]
        copied, printed, verified = map(statistics.median, micros)
        ratios[format_] = verified / (copied + printed)
        peaks[format_, count] = statistics.median(run[-1].peak_mib for run in runs)
        report.row(
            f"`{format_}`", f"{count:,}", *map(spread, micros), f"{peaks[format_, count]:.0f}"
        )
    report.limits(
        *((f"`{f}`: times the CPU of a snapshot and `cat`", r, 1) for f, r in ratios.items()),
        (
            "Ten times the rows: times the memory",
            peaks["mod", many] / peaks["mod", few],
            SAME_MEMORY,
        ),
    )
