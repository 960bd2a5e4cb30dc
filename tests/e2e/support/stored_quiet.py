"""A checkpoint with quiet partitions, which a release left in its state and in Kafka."""

import shutil

from api import Api
from scripted import ORIGIN, at, data
from stored_release import Stored

TOKENS = [f"P{number}" for number in range(40)]
QUIET_TIME = 50
TRANSACTIONS = ["t10", "t55", "t60"]


def script(is_cut):
    """Stored positions lie in this history, so it never changes."""
    pause, cut = ([{"fault": f"kind={kind}"}] * is_cut for kind in ("delay,duration=1s", "silent"))
    beats = []
    for second in 20, 30, 40, QUIET_TIME:
        beats += [*pause, {"heartbeat_record": {"timestamp": at(second)}}]
    partitions = {token: [*beats, *cut] for token in TOKENS}
    partitions["P0"] = [data(10), *beats, *cut, data(60)]
    partitions["P1"] = [*beats, data(55), *cut]
    return {"now": at(200), "origin": ORIGIN, "partitions": partitions}


class StoredQuiet(Stored):
    def __init__(self, site, broker, release):
        super().__init__(site, broker, release, "quiet")
        shutil.copy(release / "quiet.conf", site.config)

    def record(self):
        self.site.simulate(script=script(is_cut=True))
        api = Api(self.site.run())
        api.wait_for_state("RUNNING")
        api.wait_for_watermark(at(QUIET_TIME - 1))
        api.worker.wait_until(
            lambda: all(sink["records"] == 2 for sink in api.detail()["sinks"]),
            "every sink to commit",
        )
        api.worker.kill()
        self.kept.mkdir()
        self.keep_state()
        shutil.copytree(self.lake.path, self.kept / "lake")
        self._record_topics()
