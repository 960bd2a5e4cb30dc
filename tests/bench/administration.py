"""What the admin API, `/metrics` and `check` cost with many connectors, and with many tables."""

import re
import time
from types import SimpleNamespace

from api import LOOPBACK, Api
from backlog import TIME_LIMIT_SECONDS
from commands import spanline
from contestants import ToFiles
from many_tables import source_of_tables
from processes import NoFigure
from report import MOST_GROWTH, Figure

from simulator import wait_until

CONNECTORS, TABLES = (26, 256), (500, 5000)
REQUESTS = 9
IDLE_SECONDS = 1  # The worker surveys its connectors this often.
STATUS = "/spanline/status"
ROUTES = "/metrics", STATUS, "/connectors?expand=status&expand=info", "/connectors/c0/status"


class Connectors(ToFiles):
    """A worker with so many that follow one stream."""

    def __init__(self, count):
        worker = {"listen": LOOPBACK, "log_level": "info"}
        super().__init__(f"{count} connectors", worker=worker, source={"end": None})
        self._count = count

    def connectors(self, run):
        connector = self.connector(run)
        (sink,) = connector["sinks"]
        return [
            connector | {"name": f"c{n}", "sinks": [sink | {"path": sink["path"] / f"c{n}"}]}
            for n in range(self._count)
        ]


def _connect(worker):
    def wait_for_log(pattern):
        return wait_until(lambda: re.search(pattern, worker.log), "the admin API")

    return Api(SimpleNamespace(wait_for_log=wait_for_log))


def _wait_for_records(api, count):
    """Seldom, since the answers are among what is measured."""

    def has_them():
        time.sleep(0.25)
        sinks = (sink for each in api.get(STATUS)["connectors"] for sink in each["sinks"])
        return sum(sink["records"] for sink in sinks) == count

    wait_until(has_them, f"{count:,} records")


def _reply_ms(api, route):
    started = time.perf_counter()
    if (status := api.send("GET", route).status) != 200:
        raise NoFigure(f"{route} answered with {status}")
    return (time.perf_counter() - started) * 1000


def _idle_ms(worker):
    before = worker.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (worker.cpu_seconds() - before) / IDLE_SECONDS * 1000


def _command_ms(run, *arguments):
    with spanline(run, *arguments) as program:
        return program.finish(TIME_LIMIT_SECONDS).cpu_seconds * 1000


def _turn(arena, source, connectors):
    """One worker's figures, by their names."""
    contestant = Connectors(connectors)
    with contestant.prepare(arena) as run, contestant.prepare(arena) as beside:
        run.source = beside.source = source
        with contestant.start(run) as worker:
            api = _connect(worker)
            _wait_for_records(api, connectors * source.count)
            figures = {"Starting and delivering: CPU ms": worker.cpu_seconds() * 1000}
            figures["Idle: CPU ms a second"] = _idle_ms(worker)
            for route in ROUTES:
                replies = Figure(_reply_ms(api, route) for _ in range(REQUESTS))
                figures[f"`GET {route}`: ms"] = float(replies)
            figures["`top`: CPU ms"] = _command_ms(beside, "top", "--url", api.url)
            figures["`check`: CPU ms"] = _command_ms(beside, "check", run.directory / "worker.conf")
            figures["Peak MiB"] = worker.sample().peak_mib
    return figures


def _compare(arena, what, sizes, turns):
    """`turns` has the figures of each size's workers."""
    report, growths = arena.report, {}
    report.table(f"Many {what}", "Figure", *(f"{size:,} {what}" for size in sizes), "Growth")
    for name in turns[0][0]:
        few, many = (Figure(turn[name] for turn in each) for each in turns)
        growths[name] = many / few * (10 * sizes[0] / sizes[1])
        report.row(name, *(f"{figure:,.1f}" for figure in (few, many, growths[name])))
    worst = max(growths, key=growths.get)
    report.limits((f"Many {what}: the most growth, {worst}", growths[worst], MOST_GROWTH))


def many_connectors(arena):
    runs = range(arena.few_runs)
    with arena.source(backlog=10, partitions=1, query_log=False) as source:
        turns = [[_turn(arena, source, count) for _ in runs] for count in CONNECTORS]
    _compare(arena, "connectors", CONNECTORS, turns)


def many_tables(arena):
    turns = []
    for count in TABLES:
        with source_of_tables(arena, count, rounds=1, rows=1) as source:
            turns.append([_turn(arena, source, 1) for _ in range(arena.few_runs)])
    _compare(arena, "tables", TABLES, turns)
