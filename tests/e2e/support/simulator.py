"""Starts spanline-sim for a test, and reads what it writes."""

import json
import os
import select
import subprocess
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
TIMEOUT_SECONDS = 60


def binary(name):
    """The path of one of the project's programs."""
    return Path(os.environ.get("SPANLINE_BUILD", REPOSITORY / "build" / "dev")) / "bin" / name


def wait_until(condition, what, timeout=TIMEOUT_SECONDS):
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def _read_lines(path):
    # The last line may be half written. Records can hold U+2028, so splitlines() would not do.
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


class Simulator:
    """A running simulator, which a `with` block stops.

    Keywords become flags: `repartition_every=50` is `--repartition-every 50`, True is a switch,
    a list repeats the flag, and None or False is left out. `script` is a path or the script itself.
    The truth, the query log and the script go in `directory`; a benchmark turns the first two off.
    """

    def __init__(self, directory, *, faults=(), script=None, truth=True, query_log=True, **flags):
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        self.truth_path = directory / "truth.jsonl"
        self.query_log_path = directory / "queries.jsonl"
        if isinstance(script, dict):
            (directory / "script.json").write_text(json.dumps(script))
            script = directory / "script.json"
        self._flags = {
            "listen": "127.0.0.1:0",
            "script": script,
            "truth": truth and not script and self.truth_path,
            "query_log": query_log and self.query_log_path,
            **flags,
        }
        self._faults = list(faults)
        self._start()

    def _command(self):
        command = [binary("spanline-sim"), *(f"--fault={fault}" for fault in self._faults)]
        for name, value in self._flags.items():
            flag = "--" + name.replace("_", "-")
            if isinstance(value, list):
                command += [f"{flag}={item}" for item in value]
            elif value is not None and value is not False:
                command.append(flag if value is True else f"{flag}={value}")
        return command

    def _start(self):
        self.process = subprocess.Popen(self._command(), stdout=subprocess.PIPE)
        with self.process.stdout as output:
            readable, _, _ = select.select([output], [], [], TIMEOUT_SECONDS)
            line = output.readline() if readable else b""
        if not line:
            self.process.kill()
            raise RuntimeError(f"spanline-sim did not start (exit status {self.process.wait()})")
        ready = json.loads(line)
        self.address = ready["address"]
        self.database = ready["database"]
        self.stream = ready["stream"]
        self.dialect = ready["dialect"]
        self.origin = ready["origin"]
        self.first_commit = ready["first_commit_timestamp"]
        self.last_commit = ready["last_commit_timestamp"]
        self.started_at = ready["now"]

    @property
    def env(self):
        """What a client's environment needs to find this simulator."""
        return {"SPANNER_EMULATOR_HOST": self.address}

    def truth(self):
        """Every change committed so far, in commit order."""
        return _read_lines(self.truth_path)

    def recorded(self):
        """The truth without its whole rows and their types: only what the stream's records say."""
        extras = ("before", "after", "column_types")
        return [{k: v for k, v in change.items() if k not in extras} for change in self.truth()]

    def wait_for_truth(self, count):
        """The truth, once it has at least `count` changes."""
        wait_until(lambda: self.truth_path.read_bytes().count(b"\n") >= count, f"{count} changes")
        return self.truth()

    def calls(self, method=None):
        """The query log, one entry for each call. Those that have ended have an `outcome`."""
        latest = {entry["call"]: entry for entry in _read_lines(self.query_log_path)}
        return [entry for entry in latest.values() if method in (None, entry["method"])]

    def partition_queries(self, token=None):
        """The calls that read a partition, or the given one."""
        queries = [call for call in self.calls() if call.get("token") is not None]
        return [query for query in queries if token in (None, query["token"])]

    def stop(self):
        """Stops the simulator, and fails if it did not exit cleanly."""
        self.process.terminate()
        try:
            status = self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()
        if status != 0:
            raise RuntimeError(f"spanline-sim exited with status {status}")

    def restart(self, *, faults=None, **flags):
        """Starts again at the same address with the same history, and an empty query log."""
        self.stop()
        self._flags |= {"listen": self.address, "origin": self.origin, **flags}
        if faults is not None:
            self._faults = list(faults)
        self._start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
