"""Measures processes from outside."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from report import Figure

SAMPLE_SECONDS = 0.02
SLICES = 3


class NoFigure(Exception):
    """Why a contestant has no figure on a workload. The benchmark goes on."""


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float
    threads: int


def rates_over(seconds, read_counters):
    """Each counter's growth a second over the whole time, with the range of its slices."""
    marks = [(time.monotonic(), *read_counters())]
    for _ in range(SLICES):
        time.sleep(seconds / SLICES)
        marks.append((time.monotonic(), *read_counters()))

    def rate(first, last, counter):
        return (last[counter] - first[counter]) / (last[0] - first[0])

    return [
        Figure((rate(*ends, n) for ends in pairwise(marks)), rate(marks[0], marks[-1], n))
        for n in range(1, len(marks[0]))
    ]


class Meter:
    """Watches a process. Its peaks are those up to the last `sample`."""

    def __init__(self, pid):
        self._proc = Path(f"/proc/{pid}")
        self.resident_mib = self.peak_mib = self.threads = 0
        # Unlike the ticks in /proc, this clock is fine enough for a process that is nearly idle.
        self._clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(self._clock)):
            raise OSError(error, os.strerror(error))

    def cpu_seconds(self):
        return time.clock_gettime(self._clock.value)

    def sample(self):
        lines = (self._proc / "status").read_text().splitlines()
        status = {words[0]: words[1] for words in map(str.split, lines) if words[1:]}
        if "VmRSS:" in status:  # A process that is exiting has none.
            self.resident_mib = int(status["VmRSS:"]) / 1024
            self.peak_mib = int(status["VmHWM:"]) / 1024
            self.threads = max(self.threads, int(status["Threads:"]))
        return self

    def forget_peak(self):
        (self._proc / "clear_refs").write_text("5")

    def _threads(self):
        """The name and the CPU seconds of each."""
        for task in self._proc.glob("task/*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
                nanoseconds = int((task / "schedstat").read_text().split()[0])
                yield (task / "comm").read_text(), nanoseconds / 1e9

    def thread_names(self):
        return [name for name, _ in self._threads()]

    def thread_seconds(self, prefixes):
        return sum(seconds for name, seconds in self._threads() if name.startswith(prefixes))


class Program(Meter):
    """Runs within a `with` block, with its output in the files stdout and stderr in `directory`."""

    def __init__(self, command, directory, env, stdin=""):
        self._errors = directory / "stderr"
        (directory / "stdin").write_text(stdin)
        with (
            (directory / "stdin").open() as given,
            (directory / "stdout").open("w") as output,
            self._errors.open("w") as errors,
        ):
            self._started = time.monotonic()
            self._process = subprocess.Popen(
                command, env=env, stdin=given, stdout=output, stderr=errors
            )
        self._exit = os.pidfd_open(self._process.pid)
        super().__init__(self._process.pid)

    @property
    def log(self):
        return self._errors.read_text(errors="replace")

    def has_exited(self, within=0):
        return bool(select.select([self._exit], [], [], within)[0])

    def finish(self, seconds):
        """What the whole process took, its start-up and every thread included."""
        deadline = time.monotonic() + seconds
        # The peak memory that wait4 gives would count this process's own, from before the exec.
        # The first samples are closer, for the sake of a command that is soon done.
        pause = SAMPLE_SECONDS / 20
        while not self.sample().has_exited(pause):
            pause = min(pause * 1.1, SAMPLE_SECONDS)
            if time.monotonic() > deadline:
                raise NoFigure(f"did not finish within {seconds} s")
        wall_seconds, cpu_seconds = time.monotonic() - self._started, self.cpu_seconds()
        if status := self._process.wait():
            last_line = self.log.strip().rpartition("\n")[2]
            raise NoFigure(f"exited with {status}: {last_line[:200]}")
        return Cost(cpu_seconds, wall_seconds, self.peak_mib, self.threads)

    def stop(self):
        os.kill(self._process.pid, signal.SIGTERM)  # Popen's own would reap it, and lose its CPU.
        return self.finish(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        os.close(self._exit)
