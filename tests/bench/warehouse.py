"""The BigQuery sink as a contestant, and how fast it is over slow connections."""

import contextlib
import json
import subprocess
import sys

import bigquery_counter
import slow_link
from backlog import contest
from bigquery_fake import DATASET
from destinations import ToCounter
from report import Target
from typed import WHOLE
from worker import environment

STORAGE_HOST = "BIGQUERY_STORAGE_EMULATOR_HOST"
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

    def count(self):
        print(file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())["rows"]


class ToBigQuery(ToCounter):
    """`relay` is an address that takes the place of the server's Storage Write API."""

    def __init__(self, name, server, relay=None, **sink):
        super().__init__(name, server, **sink)
        self.env = server.env | ({STORAGE_HOST: relay} if relay else {})

    def destination(self, run):
        return {"type": "bigquery", "dataset": DATASET, "table": run.name + "_{table}"}


@contextlib.contextmanager
def relayed_mirror(name, server, *limits):
    with serve(slow_link, server.env[STORAGE_HOST], *limits) as relay:
        yield ToBigQuery(name, server, relay.stdout.readline().strip())


def rate(arena):
    """Both runs have a relay, since it takes CPU that the worker could use."""
    with (
        serve(bigquery_counter) as process,
        relayed_mirror("No limits", server := CountingServer(process)) as free,
        relayed_mirror("20 ms, and 2 MB/s for each connection", server, *LIMITS) as slow,
    ):
        name = "Over slow connections: rate, as a share of that with no limits"
        target = Target(name, "per_second", slow, free, at_least=LEAST_RATE)
        title = "A mirror of `uniform`, through a relay"
        contest(arena, title, [free, slow], [target], count=RATE_COUNT, capture=WHOLE)
