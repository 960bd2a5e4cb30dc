"""Snapshots and backfills: how fast they read, and how long a backfill keeps changes waiting."""

import bisect
import contextlib
import json
import socket
import statistics
import threading
import time
import urllib.request
from dataclasses import dataclass
from datetime import datetime

from backlog import drain
from contestants import Spanline
from features import Counted
from lineup import FILES
from processes import Cost, NoFigure
from report import spread
from worker import TEST_PLUGINS

HEARTBEAT_MS = 2000
QUIET_SECONDS = 4  # Of changes with no backfill, to compare with.
LIVE_RATE = 500
LIMIT_SECONDS = 300
SAME_MEMORY = 1.25


class Backfills:
    """A worker's routes for its one connector's backfill."""

    def __init__(self, name):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.listen = f"127.0.0.1:{probe.getsockname()[1]}"
        self._url = f"http://{self.listen}/spanline/connectors/{name}/backfill"

    def _call(self, body=None):
        """None while the worker is not ready for that."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._url, data, {"Content-Type": "application/json"})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), opener.open(request) as reply:
            return json.load(reply)
        return None

    def _repeat(self, worker, step):
        deadline = time.monotonic() + LIMIT_SECONDS
        while not step():
            if worker.sample().has_exited(0.02) or time.monotonic() > deadline:
                raise NoFigure(f"did not finish its backfill: {worker.log[-200:]}")

    def ask(self, worker, **body):
        self._repeat(worker, lambda: self._call(body))

    def follow(self, worker):
        """Waits until the copy is done. Gives the time and the rows sent at each look."""
        looks = []

        def is_done():
            report = self._call() or {"sinks": [], "state": None}
            rows = sum(table["rows"] for sink in report["sinks"] for table in sink["tables"])
            looks.append((time.time(), rows))
            return report["state"] == "done"

        self._repeat(worker, is_done)
        return looks


@dataclass
class Copying:
    cost: Cost
    first_rows_seconds: float
    rate: float  # From the first rows to the last.


def copy_table(arena, source, how):
    start = "snapshot" if how == "Snapshot" else "now"
    contestant = Counted(how, source={"start": start, "end": None}, commit_interval="50ms")
    with contestant.prepare(arena) as run:
        run.source, backfills = source, Backfills(run.name)
        contestant.worker = {"listen": backfills.listen}
        with contestant.start(run) as worker:
            if how == "Backfill":
                backfills.ask(worker)
            began, looks = time.time(), backfills.follow(worker)
            cost = worker.stop()
        contestant.check(run)
    first_time, first_rows = next(look for look in looks if look[1] > 0)
    last_time = next(moment for moment, rows in looks if rows == source.count)
    if first_rows == source.count:
        raise NoFigure("was done too soon to be timed")
    rate = (source.count - first_rows) / (last_time - first_time)
    return Copying(cost, first_time - began, rate)


def speed(arena):
    report, peaks = arena.report, {"Snapshot": [], "Backfill": []}
    report.table(
        f"A table to files, median of {arena.few_runs}",
        *("Rows", "How", "Seconds to the first rows", "Then rows a second"),
        *("CPU µs per row", "Peak MiB"),
    )
    for count in arena.scaled(250_000, least=200_000), arena.scaled(2_500_000, least=200_000):
        turns, rates, micros = {how: [] for how in peaks}, {}, {}
        with arena.source(backlog=count, partitions=4) as source:
            for _ in range(arena.few_runs):
                for how, each in turns.items():
                    each.append(copy_table(arena, source, how))
            streamed_micros = drain(arena, FILES, source).cpu_seconds / count * 1e6
        for how, each in turns.items():
            rates[how] = statistics.median(turn.rate for turn in each)
            micros[how] = [turn.cost.cpu_seconds / count * 1e6 for turn in each]
            peaks[how].append(statistics.median(turn.cost.peak_mib for turn in each))
            wait = statistics.median(turn.first_rows_seconds for turn in each)
            report.row(
                *(f"{count:,}", how, f"{wait:.2f}", f"{rates[how]:,.0f}"),
                *(spread(micros[how]), f"{peaks[how][-1]:.0f}"),
            )
    row_micros = statistics.median(micros["Snapshot"])
    report.limits(
        ("A snapshot row's CPU, times a change's", row_micros / streamed_micros, 1),
        ("A snapshot's rate, times a backfill's", rates["Snapshot"] / rates["Backfill"], 1 / 0.8),
        *(
            (f"{how}, ten times the rows: times the memory", large / small, SAME_MEMORY)
            for how, (small, large) in peaks.items()
        ),
    )


class Growth(threading.Thread):
    """Within a `with` block, notes when each byte of a file came."""

    def __init__(self, path):
        super().__init__()
        self._path, self._sizes, self._times = path, [0], [0]
        self._is_over = threading.Event()

    def run(self):
        while not self._is_over.wait(0.002):
            if self._path.exists() and (size := self._path.stat().st_size) > self._sizes[-1]:
                self._sizes.append(size)
                self._times.append(time.time())

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self._is_over.set()
        self.join()

    def changes(self):
        """Each change's table, and its commit and arrival in seconds since the epoch."""
        end = 0
        with self._path.open("rb") as lines:
            for line in lines:
                end += len(line)
                if b'"snapshot":false' in line and end <= self._sizes[-1]:
                    mod = json.loads(line)
                    committed = datetime.fromisoformat(mod["commitTimestamp"]).timestamp()
                    arrived = self._times[bisect.bisect_left(self._sizes, end)]
                    yield mod["tableName"], committed, arrived


def latency(arena):
    """The sink is the tests' plainest, which appends records to a file at each commit."""
    source_settings = {"start": "now", "end": None, "heartbeat": f"{HEARTBEAT_MS}ms"}
    contestant = Spanline("backfill", source=source_settings, type="faulty", encoding="json")
    history = {"rows": arena.scaled(1_000_000), "backlog": arena.scaled(1_500_000)}
    with (
        contestant.prepare(arena) as run,
        arena.source(workload="bank", rate=LIVE_RATE, seconds=LIMIT_SECONDS, **history) as source,
    ):
        run.source, backfills = source, Backfills(run.name)
        contestant.sink |= {"path": run.directory / "lines", "commit_interval": "10ms"}
        contestant.worker = {"listen": backfills.listen, "plugin_path": [TEST_PLUGINS]}
        with Growth(run.directory / "lines") as growth, contestant.start(run) as worker:
            quiet_from = time.time() + 1
            time.sleep(1 + QUIET_SECONDS)
            began = time.time()
            backfills.ask(worker, tables=["Accounts"])
            ended = backfills.follow(worker)[-1][0]
            time.sleep(1)
            worker.stop()
        waits = {"No backfill": [], "Other tables": [], "The table": []}
        for table, committed, arrived in growth.changes():
            if quiet_from <= committed < began - 0.1:
                waits["No backfill"].append((arrived - committed) * 1000)
            elif began - 0.1 <= committed < ended:
                kind = "The table" if table == "Accounts" else "Other tables"
                waits[kind].append((arrived - committed) * 1000)

    report, most = arena.report, {}
    report.table(
        f"{LIVE_RATE} changes a second, during a backfill of {ended - began:.1f} s",
        *("Changes", "Count", "Latency ms: median", "99th percentile", "Most"),
    )
    for kind, each in waits.items():
        most[kind] = statistics.quantiles(each, n=100)[-1]
        figures = statistics.median(each), most[kind], max(each)
        report.row(kind, f"{len(each):,}", *(f"{ms:,.0f}" for ms in figures))
    added = {kind: max(ms - most["No backfill"], 0) for kind, ms in most.items()}
    report.limits(
        ("Other tables' 99th percentile: ms more", added["Other tables"], 100),
        ("The table's 99th percentile: heartbeats more", added["The table"] / HEARTBEAT_MS, 2),
    )
