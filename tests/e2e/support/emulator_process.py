"""Finds Google's emulators, and runs them with their output in a file."""

import contextlib
import functools
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import grpc
import pytest
from worker import environment

from simulator import REPOSITORY, wait_until

LOCATE = REPOSITORY / "tests/services/emulators/locate.sh"


@functools.cache
def locate(name):
    """The path of the emulator of "spanner" or "pubsub". Without it the test is skipped."""
    found = subprocess.run([LOCATE, name], capture_output=True, text=True)
    if found.returncode != 0:
        pytest.skip(found.stderr.strip())
    return Path(found.stdout.strip())


def free_ports(count):
    """For an emulator that cannot choose its own."""
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def local_channel(address):
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    return grpc.insecure_channel(address, options)


def client_on(channel, kind):
    """One of Google's clients. Given a channel, it looks for no credentials or metadata server."""
    return kind(transport=kind.get_transport_class("grpc")(channel=channel))


class EmulatorProcess:
    """A server and its children, which a `with` block stops. It must not have ended by then."""

    def __init__(self, log_path, command):
        self._log_path = log_path
        with log_path.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    def _assert_running(self):
        assert self._process.poll() is None, f"the emulator has ended:\n{self.log[-4000:]}"

    def wait_for_log(self, pattern):
        def found():
            self._assert_running()
            return re.search(pattern, self.log)

        return wait_until(found, f"/{pattern}/ in the emulator's log")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            self._assert_running()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
