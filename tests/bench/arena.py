"""What the parts of one run share. Servers start when a part first needs them."""

import contextlib
import functools
import itertools
import shutil

from debezium import WarmConnect
from report import Report
from source import Source
from tls import Tls
from topics import Broker


class Arena(contextlib.ExitStack):
    def __init__(self, scratch, arguments):
        super().__init__()
        self.report = Report()
        self.runs = arguments.runs
        self.few_runs = min(arguments.runs, 3)
        self.has_peers = not arguments.no_peers
        self.chart = arguments.chart
        self._scale = arguments.scale
        self._scratch = scratch
        self._numbers = itertools.count()

    def scaled(self, size, least=1):
        return max(round(size * self._scale), least)

    def admitted(self, contestants):
        return [each for each in contestants if self.has_peers or not each.is_peer]

    @contextlib.contextmanager
    def directory(self):
        """Its name is new, and so can name a connector and its topic too."""
        path = self._scratch / f"run{next(self._numbers)}"
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path)

    @contextlib.contextmanager
    def source(self, *, tls=False, **flags):
        with (
            self.directory() as directory,
            Source(directory, tls=self.tls if tls else None, **flags) as source,
        ):
            yield source

    def _serve(self, server_type):
        return self.enter_context(server_type(self.enter_context(self.directory())))

    @functools.cached_property
    def broker(self):
        return self._serve(Broker)

    @functools.cached_property
    def tls(self):
        return self._serve(Tls)

    @functools.cached_property
    def connect(self):
        return self.enter_context(WarmConnect(self))
