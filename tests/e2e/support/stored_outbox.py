"""An outbox with commit order and watermarks that a release left half done."""

import shutil

from api import Api
from scripted import ORIGIN, at, children, data
from stored_release import Stored

# By commit time. The configuration allows one route, so the second event is a dead letter.
ROUTES = {10: "first", 30: "second", 40: "first", 60: "first"}
ROUTE_COLUMN = {
    "name": "V",
    "type": {"code": "STRING"},
    "is_primary_key": False,
    "ordinal_position": 2,
}


def script(is_cut):
    """Stored positions lie in this history, so it never changes."""

    def event(second):
        mod = {"keys": {"K": str(second)}, "new_values": {"V": ROUTES[second]}, "old_values": {}}
        record = data(second) | {"mod_type": "INSERT", "mods": [mod]}
        record["column_types"].append(ROUTE_COLUMN)
        return record

    cut = [{"fault": "kind=silent"}] * is_cut
    partitions = {
        "P": [event(10), children(20, "AB", "P")],
        "A": [event(30), event(40), *cut],
        "B": [event(60), *cut],
    }
    return {"now": at(200), "origin": ORIGIN, "partitions": partitions}


class StoredOutbox(Stored):
    def __init__(self, site, broker, release):
        super().__init__(site, broker, release, "outbox")
        shutil.copy(release / "outbox.conf", site.config)
        site.env["ROUTES"] = "1"

    def record(self):
        self.site.simulate(script=script(is_cut=True))
        api = Api(self.site.run())
        api.wait_for_state("RUNNING")
        api.wait_for_watermark(at(39))
        api.worker.wait_until(lambda: self.lake.watermark() >= at(39), "the lake's watermark")
        api.worker.kill()
        self.kept.mkdir()
        self.keep_state()
        shutil.copytree(self.lake.path, self.kept / "lake")
        self._record_topics()
