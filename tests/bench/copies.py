"""Snapshots and backfills: how fast they read, and how long a backfill keeps changes waiting."""

import bisect
import contextlib
import json
import socket
import statistics
import threading
import time
import urllib.request
from datetime import datetime

from backlog import drain
from contestants import Spanline
from features import Counted
from lineup import FILES
from processes import NoFigure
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

    def run(self, worker, **body):
        """When it was accepted and when it was done, in seconds since the epoch."""
        self._repeat(worker, lambda: self._call(body))
        began = time.time()
        self._repeat(worker, lambda: (self._call() or {}).get("state") == "done")
        return began, time.time()


def take_snapshot(arena, source):
    return drain(
        arena, Counted("snapshot", source={"start": "snapshot", "end": "snapshot"}), source
    )


def take_backfill(arena, source):
    """The worker's cost, and the seconds from the request to the last row's commit."""
    contestant = Counted("backfill", source={"start": "now", "end": None}, commit_interval="100ms")
    with contestant.prepare(arena) as run:
        run.source, backfills = source, Backfills(run.name)
        contestant.worker = {"listen": backfills.listen}
        with contestant.start(run) as worker:
            began, ended = backfills.run(worker)
            cost = worker.stop()
        contestant.check(run)
    return cost, ended - began


def speed(arena):
    report, peaks = arena.report, []
    report.table(
        f"A table to files, median of {arena.few_runs}",
        *("Rows", "How", "Rows a second", "CPU µs per row", "Peak MiB"),
    )
    for count in arena.scaled(100_000), arena.scaled(1_000_000):
        turns = {"Streamed": [], "Snapshot": [], "Backfill": []}
        with arena.source(backlog=count, partitions=4) as source:
            for _ in range(arena.few_runs):
                streamed, copied = drain(arena, FILES, source), take_snapshot(arena, source)
                turns["Streamed"].append((streamed, streamed.wall_seconds))
                turns["Snapshot"].append((copied, copied.wall_seconds))
                turns["Backfill"].append(take_backfill(arena, source))
        rates, micros, peak = {}, {}, {}
        for how, costs in turns.items():
            each = [cost.cpu_seconds / count * 1e6 for cost, _ in costs]
            micros[how] = statistics.median(each)
            rates[how] = statistics.median(count / seconds for _, seconds in costs)
            peak[how] = statistics.median(cost.peak_mib for cost, _ in costs)
            report.row(f"{count:,}", how, f"{rates[how]:,.0f}", spread(each), f"{peak[how]:.0f}")
        peaks.append(peak)
    report.limits(
        ("A snapshot row's CPU, times a change's", micros["Snapshot"] / micros["Streamed"], 1),
        ("A backfill's time, times a snapshot's", rates["Snapshot"] / rates["Backfill"], 1 / 0.8),
        *(
            (
                f"{how}, ten times the rows: times the memory",
                peaks[1][how] / peaks[0][how],
                SAME_MEMORY,
            )
            for how in ("Snapshot", "Backfill")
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
    """The sink is the tests' plainest, which appends each record to a file at once."""
    source_settings = {"start": "now", "end": None, "heartbeat": f"{HEARTBEAT_MS}ms"}
    contestant = Spanline("backfill", source=source_settings, type="faulty", encoding="json")
    history = {"rows": arena.scaled(1_000_000), "backlog": arena.scaled(1_500_000)}
    with (
        contestant.prepare(arena) as run,
        arena.source(workload="bank", rate=LIVE_RATE, seconds=LIMIT_SECONDS, **history) as source,
    ):
        run.source, backfills = source, Backfills(run.name)
        contestant.sink["path"] = run.directory / "lines"
        contestant.worker = {"listen": backfills.listen, "plugin_path": [TEST_PLUGINS]}
        with Growth(run.directory / "lines") as growth, contestant.start(run) as worker:
            quiet_from = time.time() + 1
            time.sleep(1 + QUIET_SECONDS)
            began, ended = backfills.run(worker, tables=["Accounts"])
            time.sleep(1)
            worker.stop()
        waits = {"No backfill": [], "Other tables": [], "The table": []}
        for table, committed, arrived in growth.changes():
            if quiet_from <= committed < began - 1:
                waits["No backfill"].append((arrived - committed) * 1000)
            elif began - 1 <= committed < ended:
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
    report.limits(
        ("Other tables' 99th percentile: ms more", most["Other tables"] - most["No backfill"], 100),
        (
            "The table's 99th percentile: heartbeats more",
            (most["The table"] - most["No backfill"]) / HEARTBEAT_MS,
            2,
        ),
    )
