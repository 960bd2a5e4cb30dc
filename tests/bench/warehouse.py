"""What the BigQuery sink costs against Avro files, and how fast it is over slow connections."""

import contextlib
import json
import subprocess
import sys

import bigquery_counter
import slow_link
from backlog import contest
from bigquery_fake import DATASET
from contestants import Spanline
from features import Counted
from processes import NoFigure, Program
from report import Target
from typed import WHOLE
from worker import environment

from parquet import WORKLOADS

STORAGE_HOST = "BIGQUERY_STORAGE_EMULATOR_HOST"
CPU_COUNT, MOST_CPU = 500_000, 2
# Lasts for several commits, so that neither the start nor the last commit decides the rate.
RATE_COUNT, LEAST_RATE = 3_000_000, 0.8
LIMITS = "--round-trip=0.02", "--bytes-per-second=2e6"


def serve(module, *arguments):
    """For a `with` block. It has a process of its own, so that servers share no interpreter."""
    command = [sys.executable, module.__file__, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment(), text=True, **pipes)


class CountingServer:
    def __init__(self, process):
        self._process = process
        self.env = json.loads(process.stdout.readline())

    def rows(self):
        print(file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())["rows"]


class ToBigQuery(Spanline):
    """`relay` is an address that takes the place of the server's Storage Write API."""

    def __init__(self, name, server, relay=None, **sink):
        super().__init__(name, **sink)
        self._server = server
        self._env = server.env | ({STORAGE_HOST: relay} if relay else {})

    def destination(self, run):
        return {"type": "bigquery", "dataset": DATASET, "table": run.name + "_{table}"}

    def start(self, run):
        self._earlier = self._server.rows()
        return Program(self.command(run), run.directory, environment(**run.source.env, **self._env))

    def check(self, run):
        if (count := self._server.rows() - self._earlier) != run.source.count:
            raise NoFigure(f"wrong output: {count:,} rows, not {run.source.count:,}")


def cpu(arena, server):
    avro = Counted("`mutation` to Avro", format="mutation")
    mirror = ToBigQuery("A mirror", server)
    contestants = avro, mirror, ToBigQuery("A changelog", server, mode="changelog")
    for workload, flags in WORKLOADS.items():
        name = f"A mirror of `{workload}`: CPU, times Avro's"
        target = Target(name, "cpu_micros", mirror, avro, MOST_CPU)
        title = f"Whole rows of `{workload}` to BigQuery"
        contest(arena, title, contestants, [target], count=CPU_COUNT, capture=WHOLE, **flags)


@contextlib.contextmanager
def relayed_mirror(name, server, *limits):
    with serve(slow_link, server.env[STORAGE_HOST], *limits) as relay:
        yield ToBigQuery(name, server, relay.stdout.readline().strip())


def rate(arena, server):
    """Both runs have a relay, since it takes CPU that the worker could use."""
    with (
        relayed_mirror("No limits", server) as free,
        relayed_mirror("20 ms, and 2 MB/s for each connection", server, *LIMITS) as slow,
    ):
        name = "Over slow connections: rate, as a share of that with no limits"
        target = Target(name, "per_second", slow, free, at_least=LEAST_RATE)
        title = "A mirror of `uniform`, through a relay"
        contest(arena, title, [free, slow], [target], count=RATE_COUNT, capture=WHOLE)


def costs(arena):
    with serve(bigquery_counter) as process:
        server = CountingServer(process)
        cpu(arena, server)
        rate(arena, server)
