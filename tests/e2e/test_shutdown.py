"""A stop keeps to shutdown_timeout, whatever hangs."""

import contextlib
import os
import signal
import subprocess

import pytest
from sinks import FileSink
from truth import utc
from worker import environment

from simulator import wait_until


@pytest.mark.parametrize("command", ["run", "replay"])
def test_a_log_that_nobody_reads_cannot_hold_up_a_stop(site, command):
    simulator, lake = site.simulate(backlog=300, throttle=30), FileSink(site.directory)
    site.configure(simulator, lake, worker={"shutdown_timeout": "200ms"})
    interval = [f"--from={utc(simulator.origin)}", f"--to={simulator.last_commit}"]
    arguments = [site.program, command, *(interval if command == "replay" else []), site.config]
    unread, log = os.pipe()
    with subprocess.Popen(arguments, env=environment(**site.env), stderr=log) as process:
        try:
            wait_until(lambda: any(lake.path.rglob("bank.*")), "a finished file")
            # Through a descriptor of its own, so that the worker's still blocks.
            filler = os.open(f"/proc/self/fd/{log}", os.O_WRONLY | os.O_NONBLOCK)
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(filler, b"x")
            # A worker's main thread logs the reload, and then takes no more signals.
            process.send_signal(signal.SIGHUP)
            process.terminate()
            assert process.wait(10) == 1
        finally:
            process.kill()
    for descriptor in unread, log, filler:
        os.close(descriptor)
