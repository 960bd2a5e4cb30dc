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
from types import SimpleNamespace

import forms
from contestants import BACKLOG_HEARTBEAT, Spanline, ToFiles
from processes import NoFigure
from report import Figure
from worker import TEST_PLUGINS

HEARTBEAT_MS = 2000
QUIET_SECONDS = 2  # Of changes with no backfill, to compare with.
LIVE_RATE = 500
LIMIT_SECONDS = 300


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


class Snapshot(ToFiles):
    """A run that ends with its snapshot."""

    SOURCE = {"start": "snapshot", "end": "snapshot", "heartbeat": BACKLOG_HEARTBEAT}

    def __init__(self, name, **sink):
        super().__init__(name, source=self.SOURCE, **sink)

    @property
    def form(self):
        return forms.copied(super().form)

    def count(self, source):
        return source.expected.count(self.form, self.table(source))


class Followed(Snapshot):
    """A snapshot whose progress is followed through the API. `looks` has each run's."""

    SOURCE = Snapshot.SOURCE | {"end": None}

    def __init__(self, name, **source):
        super().__init__(name, commit_interval="50ms")
        self.source = self.source | source
        self.looks = []

    def begin(self, _backfills, _worker):
        pass

    @contextlib.contextmanager
    def start(self, run):
        backfills = Backfills(run.name)
        self.worker = {"listen": backfills.listen}

        def finish(_seconds):
            self.begin(backfills, worker)
            self.looks.append(backfills.follow(worker))
            return worker.stop()

        with super().start(run) as worker:
            yield SimpleNamespace(finish=finish)


class Backfill(Followed):
    SOURCE = Followed.SOURCE | {"start": "now"}

    def begin(self, backfills, worker):
        backfills.ask(worker)


def rows_per_second(looks):
    """From the first rows to the last."""
    first_time, first_rows = next(look for look in looks if look[1] > 0)
    last_time, last_rows = next(look for look in looks if look[1] == looks[-1][1])
    if first_rows == last_rows:
        raise NoFigure("was done too soon to be timed")
    return (last_rows - first_rows) / (last_time - first_time)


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


def waits_around_a_backfill(arena, source):
    """The sink is the tests' plainest, which appends records to a file at each commit."""
    source_settings = {"start": "now", "end": None, "heartbeat": f"{HEARTBEAT_MS}ms"}
    contestant = Spanline("backfill", source=source_settings, type="faulty", encoding="json")
    with contestant.prepare(arena) as run:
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

    return waits


def latency(arena):
    report, most = arena.report, {}
    history = {"rows": arena.scaled(1_000_000), "backlog": arena.scaled(1_500_000)}
    with arena.source(workload="bank", rate=LIVE_RATE, seconds=LIMIT_SECONDS, **history) as source:
        turns = [waits_around_a_backfill(arena, source) for _ in range(arena.few_runs)]
    report.table(
        f"{LIVE_RATE} changes a second, before and during a backfill",
        *("Changes", "Count", "Latency ms: median", "99th percentile", "Most"),
    )
    for kind in turns[0]:
        waits = [turn[kind] for turn in turns]
        most[kind] = Figure(statistics.quantiles(each, n=100)[-1] for each in waits)
        count, median, longest = (Figure(map(f, waits)) for f in (len, statistics.median, max))
        report.row(kind, *(f"{figure:,.0f}" for figure in (count, median, most[kind], longest)))
    added = {kind: ms - most["No backfill"] for kind, ms in most.items()}
    report.limits(
        ("Other tables' 99th percentile: ms more", added["Other tables"], 100),
        ("The table's 99th percentile: heartbeats more", added["The table"] / HEARTBEAT_MS, 2),
    )
