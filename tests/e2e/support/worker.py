"""Writes configuration files, and runs spanline with its output captured."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import threading
import tty
from pathlib import Path

from simulator import TIMEOUT_SECONDS, binary, wait_until

BUILD = binary("spanline").parents[1]
TEST_PLUGINS = BUILD / "test-plugins"
CLOSED_PORT = "127.0.0.1:1"

# Closes each way to this machine's own Google credentials.
_NO_GOOGLE = {
    "SPANNER_EMULATOR_HOST": CLOSED_PORT,
    "PUBSUB_EMULATOR_HOST": CLOSED_PORT,
    "STORAGE_EMULATOR_HOST": CLOSED_PORT,
    "BIGQUERY_EMULATOR_HOST": CLOSED_PORT,
    "BIGQUERY_STORAGE_EMULATOR_HOST": CLOSED_PORT,
    "GOOGLE_APPLICATION_CREDENTIALS": None,
    "GOOGLE_CLOUD_QUOTA_PROJECT": None,
    "CLOUDSDK_CONFIG": "/nonexistent/gcloud",
    "HOME": "/nonexistent",
    "GCE_METADATA_HOST": CLOSED_PORT,
    "GCE_METADATA_ROOT": CLOSED_PORT,
    "GCE_METADATA_IP": CLOSED_PORT,
    "NO_GCE_CHECK": None,
}

_SANITIZER_REPORT = re.compile(r"\w+Sanitizer|runtime error: ")
_LOG_LINE = re.compile(r"\S+Z (error|warn|info|debug) +(.*)")


def environment(**overrides):
    """An environment in which no default leads off this machine. None removes a variable."""
    inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    merged = inherited | _NO_GOOGLE | overrides
    env = {k: str(v) for k, v in merged.items() if v is not None}
    metadata = env.get("GCE_METADATA_HOST") or env.get("GCE_METADATA_ROOT", "")
    assert metadata.startswith("127.0.0.1:"), "the real metadata server is within reach"
    assert env.get("HOME"), "the user's own gcloud login is within reach"
    return env


def tool(*command, env=None, timeout=TIMEOUT_SECONDS, **options):
    """Runs a program other than spanline, which must succeed, and returns its output."""
    env = environment(**env or {})
    done = subprocess.run(command, env=env, capture_output=True, timeout=timeout, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-8000:]
    return done.stdout.decode()


def config_text(settings, indent=""):
    """A dict in libconfig's syntax, a setting to a line. None leaves a setting out."""
    return "".join(
        f"{indent}{name} = {_config_value(value, indent)};\n"
        for name, value in settings.items()
        if value is not None
    )


def _config_value(value, indent):
    if isinstance(value, dict):
        return "{\n" + config_text(value, indent + "  ") + indent + "}"
    if isinstance(value, list):
        opener, closer = "()" if value and isinstance(value[0], dict) else "[]"
        return opener + ", ".join(_config_value(item, indent) for item in value) + closer
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def connector(simulator, *sinks, name="bank", **source):
    """The settings of a connector that reads all of a simulator's stream."""
    defaults = {
        "type": "spanner-change-stream",
        "database": simulator.database,
        "stream": simulator.stream,
        "start": "earliest",
        "heartbeat": "100ms",
    }
    return {"name": name, "source": defaults | source, "sinks": [sink.settings for sink in sinks]}


class Worker:
    """A spanline process. A crash or a sanitizer's report fails whatever waits for it.

    Its output goes to files in `directory`, through a pseudo-terminal for the streams named in
    `terminal`. `stdout` takes the place of the file.
    """

    def __init__(self, directory, command, env, *, cwd=None, terminal=(), stdout=None):
        directory.mkdir(parents=True)
        self._directory = directory
        self._copiers = []
        self._killed = False
        streams = {name: self._capture(name, name in terminal) for name in ("stdout", "stderr")}
        self.process = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout or streams["stdout"],
            stderr=streams["stderr"],
        )
        for descriptor in streams.values():
            os.close(descriptor)

    def _capture(self, name, on_terminal):
        file = os.open(self._directory / name, os.O_WRONLY | os.O_CREAT)
        if not on_terminal:
            return file
        screen, terminal = pty.openpty()
        tty.setraw(terminal)

        def copy():
            # Reading fails with EIO once the process has gone.
            with (
                open(screen, "rb", 0) as source,
                open(file, "wb", 0) as target,
                contextlib.suppress(OSError),
            ):
                shutil.copyfileobj(source, target)

        self._copiers.append(threading.Thread(target=copy))
        self._copiers[-1].start()
        return terminal

    @property
    def output(self):
        return (self._directory / "stdout").read_bytes().decode()

    @property
    def log(self):
        return (self._directory / "stderr").read_bytes().decode(errors="replace")

    @property
    def is_running(self):
        return self.process.poll() is None

    def messages(self, level):
        """The text log's messages of one level."""
        lines = filter(None, map(_LOG_LINE.fullmatch, self.log.split("\n")))
        return [line[2] for line in lines if line[1] == level]

    def wait_until(self, condition, what):
        """The first true value of `condition`. Gives up at once if the process exits."""

        def holds():
            was_running = self.is_running
            result = condition()
            assert result or was_running, f"exit status {self.process.returncode} before {what}"
            return result

        return wait_until(holds, what)

    def wait_for_log(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.log), f"/{pattern}/ in the log")

    def wait_for_records(self, sink, count):
        self.wait_until(lambda: len(sink.records()) >= count, f"{count} records in {sink.name}")

    def wait(self, status=0):
        """Waits for the exit, which must have this status."""
        self._reap()
        assert self.process.returncode == status, self.log
        return self

    def failure(self, status=1):
        """Waits for a failure, and returns its message, of which there must be exactly one."""
        self.wait(status)
        messages = self.messages("error") + re.findall(r"^spanline: (.*)", self.log, re.MULTILINE)
        assert len(messages) == 1, self.log
        return messages[0]

    def stop(self, how=signal.SIGTERM, status=0):
        assert self.is_running, self.log
        self.process.send_signal(how)
        return self.wait(status)

    def kill(self):
        self._killed = True
        return self.stop(signal.SIGKILL, -signal.SIGKILL)

    def expect_kill(self):
        """For a SIGKILL that the test has arranged otherwise."""
        self._killed = True

    def close(self):
        """Ends the process if the test has not, and prints its log for pytest's report."""
        if self.is_running:
            self._killed = True
            self.process.kill()
        print(f"--- {' '.join(map(str, self.process.args))}\n{self.log[-6000:]}")
        self._reap()

    def _reap(self):
        status = self.process.wait(TIMEOUT_SECONDS)
        for copier in self._copiers:
            copier.join()
        assert not _SANITIZER_REPORT.search(self.log), self.log
        assert status >= 0 or (self._killed and status == -signal.SIGKILL), f"signal {-status}"
