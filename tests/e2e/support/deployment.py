"""One test's worker directory, with the simulators and processes that use it."""

import contextlib
import itertools
import os
import re
from unittest import mock

from worker import BUILD, TEST_PLUGINS, Worker, config_text, connector, environment

from simulator import Simulator, binary

_HAS_TSAN = "SPANLINE_SANITIZE:STRING=thread" in (BUILD / "CMakeCache.txt").read_text()


class Deployment(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.config = directory / "spanline.conf"
        self.state_dir = directory / "state"
        self.program = binary("spanline")
        self.env = {"LD_PRELOAD": TEST_PLUGINS / "preload/c11_threads.so"} if _HAS_TSAN else {}
        self._numbers = itertools.count(1)

    def simulate(self, **flags):
        """Starts a Simulator, which later workers will read."""
        with mock.patch.dict(os.environ, environment(), clear=True):
            simulator = Simulator(self.directory / f"simulator-{next(self._numbers)}", **flags)
        self.env |= simulator.env
        return self.enter_context(simulator)

    def configure_all(self, connectors, **worker):
        defaults = {"state_dir": self.state_dir, "plugin_path": [TEST_PLUGINS], "threads": 2}
        defaults["listen"] = ""
        self.config.write_text(config_text({"worker": defaults | worker, "connectors": connectors}))

    def configure(self, simulator, *sinks, worker=None, **source):
        """Writes a configuration with one connector. The keywords are as for `connector`."""
        self.configure_all([connector(simulator, *sinks, **source)], **worker or {})

    def spanline(self, *arguments, **options):
        """Starts any command. The options are the Worker's."""
        env = environment(**self.env)
        if "SPANNER_EMULATOR_HOST" not in env:
            assert 'endpoint = "127.0.0.1:' in self.config.read_text()
        directory = self.directory / f"process-{next(self._numbers)}"
        worker = Worker(directory, [self.program, *arguments], env, cwd=self.directory, **options)
        self.callback(worker.close)
        return worker

    def run(self, *flags, **options):
        """Starts a worker on the configuration as it stands."""
        return self.spanline("run", *flags, self.config, **options)

    def check(self):
        return self.spanline("check", self.config)

    def start(self, simulator, *sinks, **settings):
        """Configures a worker and starts it."""
        self.configure(simulator, *sinks, **settings)
        return self.run()

    def start_bounded(self, simulator, *sinks, **settings):
        """The same, for a worker that ends with the backlog unless given another `end`."""
        return self.start(simulator, *sinks, **{"end": simulator.last_commit} | settings)

    def drain(self, simulator, *sinks, **settings):
        """Runs a bounded worker to its end."""
        return self.start_bounded(simulator, *sinks, **settings).wait()

    def stored_position(self):
        """The time that the one connector would go on from; None if it has stored none."""
        found = re.search(r"would go on from (\S+),", self.check().wait().output)
        return found and found[1]
