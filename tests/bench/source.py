"""A simulated change stream that contestants read, and the truth about it."""

import contextlib
import functools
import json
import math
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from changes import Truth
from truth import utc

from simulator import Simulator

DEFAULTS = {
    "workload": "uniform",
    "partitions": 100,
    "version_retention": "1d",
    # Debezium can take neither of these NULLs.
    "null_parents": "off",
    "null_arrays": "off",
}
STREAMS_PER_CONNECTION = 100
LEAD_IN_SECONDS = 1  # From the simulator's start to its first live change, at the most.
SAMPLE_CHANGES = 2000
# These decide how a history is served, and not what its changes are.
SERVING_FLAGS = {"round_trip", "throttle", "throttle_rows", "query_log", "faults", "max_streams"}

_truths = {}  # By their histories' flags.


@contextlib.contextmanager
def _pipe_from_twin(flags):
    """The path of a pipe with the truth. It comes from a simulator of its own, so that the one
    that is read has nothing to write."""
    reading, writing = os.pipe()

    def write(directory):
        with open(writing):
            Path(directory, "truth.jsonl").symlink_to(f"/proc/{os.getpid()}/fd/{writing}")
            Simulator(directory, **flags).stop()

    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(1) as thread:
        written = thread.submit(write, directory)
        with open(reading):
            yield f"/dev/fd/{reading}"
        written.result()


def _lines_from_twin(flags):
    with _pipe_from_twin(flags) as path, open(path) as lines:
        yield from lines


def simulated_truth(flags):
    sample = flags | {"rate": 0, "live_changes": 0, "large_transaction": None}
    sample["backlog"] = min(flags["backlog"] + flags.get("live_changes", 0), SAMPLE_CHANGES)
    return Truth(
        flags["origin"],
        lambda: _pipe_from_twin(flags),
        lambda: map(json.loads, _lines_from_twin(sample)),
    )


class Source(Simulator):
    """A `backlog`, or live changes at a `rate` for some `seconds`. Keywords are the simulator's.

    With `tls`, which is a Tls, it is reached as Spanner is and not as an emulator.
    """

    def __init__(self, directory, *, backlog=0, rate=0, seconds=0, tls=None, **flags):
        self.directory, self.tls = directory, tls
        self.count = backlog + rate * seconds
        self.flags = DEFAULTS | flags
        self.flags |= {"backlog": backlog, "rate": rate, "live_changes": rate * seconds}
        super().__init__(directory, truth=False, **self.flags, **(tls.flags if tls else {}))
        self.is_live = seconds > 0
        self.end = (
            utc(self.started_at, seconds=LEAD_IN_SECONDS + seconds)
            if self.is_live
            else self.last_commit
        )
        self.connections = math.ceil(self.flags["partitions"] / STREAMS_PER_CONNECTION)
        self.worker_queries = {}

    @property
    def env(self):
        return self.tls.env if self.tls else super().env

    @property
    def _history(self):
        return {name: value for name, value in self.flags.items() if name not in SERVING_FLAGS}

    def truth_lines(self):
        return _lines_from_twin(self._history | {"origin": self.origin})

    @functools.cached_property
    def expected(self):
        """A Truth. Ask a live source only after its end."""
        history = repr(sorted(self._history.items()))
        if history not in _truths:
            _truths[history] = simulated_truth(self._history | {"origin": self.origin})
        return _truths[history]

    def queried_partitions(self):
        return len({query["token"] for query in self.partition_queries()})
