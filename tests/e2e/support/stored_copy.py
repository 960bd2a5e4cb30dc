"""A snapshot or backfill that a release left half done: see tests/compatibility."""

import contextlib
import shutil
import sqlite3

from api import Api
from sinks import FileSink
from truth import utc

ORIGIN = "2024-05-01T00:00:00Z"
RECORDED_AT = utc(ORIGIN, minutes=1)
# Stored positions lie in this history, so it never changes.
HISTORY = {"seed": 1, "rows": 2000, "backlog": 8000, "rate": 0, "origin": ORIGIN}
ROWS_SENT = 400  # The table has then been cut into ranges, and the last is half read.


class StoredCopy:
    """The `kind` is "snapshot" or "backfill". Either is of the table Transfers, to files."""

    def __init__(self, site, kept, kind):
        self.site, self.kept, self.kind = site, kept, kind
        self.lake = FileSink(site.directory, tables=["Transfers"], commit_interval="20ms")

    def start(self, **flags):
        self.simulator = self.site.simulate(**HISTORY, **flags)
        start = "snapshot" if self.kind == "snapshot" else "now"
        self.lake.settings["path"] = "lake"
        worker = {"listen": "127.0.0.1:0", "state_dir": "state", "name": "stored"}
        return Api(self.site.start(self.simulator, self.lake, start=start, worker=worker))

    def record(self):
        self.lake.settings["roll_interval"] = "1h"
        api = self.start(now=RECORDED_AT, throttle_rows=1000)
        api.wait_for_state("RUNNING")
        if self.kind == "backfill":
            api.wait_for_watermark(RECORDED_AT)
            api.expect(202, "POST", "/spanline/connectors/bank/backfill", {})
        api.worker.wait_until(lambda: api.detail()["sinks"][0]["records"] >= ROWS_SENT, "rows")
        api.worker.kill()
        with contextlib.closing(sqlite3.connect(self.site.state_dir / "state.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (self.site.state_dir / "lock").unlink()
        shutil.copytree(self.site.state_dir, self.kept / "state")
        shutil.copytree(self.lake.path, self.kept / "lake")

    def resume(self, **later):
        """Starts a worker on what was kept, so much later than it was recorded."""
        shutil.copytree(self.kept, self.site.directory, dirs_exist_ok=True)
        return self.start(now=utc(RECORDED_AT, **later))
