"""Parquet files, finished and staged, and dead letters of typed rows, that a release left."""

import shutil

from api import Api
from cell_sink import CellSink
from scripted import at
from sinks import ParquetSink
from stored_outbox import script
from stored_release import Stored


class StoredTyped(Stored):
    def __init__(self, site, broker, release):
        super().__init__(site, broker, release, "typed")
        shutil.copy(release / "typed.conf", site.config)
        self.build_plugin("typed")
        self.lake = ParquetSink(site.directory, "lake")
        self.staged = ParquetSink(site.directory, "staged")
        self.cells = CellSink(site.directory, "cells")
        site.env["REFUSED"] = "T"

    def record(self):
        self.site.simulate(script=script(is_cut=True))
        api = Api(self.site.run())
        api.wait_for_state("RUNNING")
        api.wait_for_watermark(at(39))
        api.worker.wait_until(
            lambda: all(s["records"] + s["dead_letters"] == 4 for s in api.detail()["sinks"]),
            "every sink to commit",
        )
        api.worker.wait_for_records(self.lake, 4)
        api.worker.kill()
        self.kept.mkdir()
        self.keep_state()
        for sink in self.lake, self.staged:
            shutil.copytree(sink.path, self.kept / sink.name)
        self._record_topics()
