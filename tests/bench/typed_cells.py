"""What typed cells cost a plugin, against Avro records. Both plugins drop what they have read."""

import re

from backlog import contest
from contestants import Spanline
from processes import NoFigure
from report import Target
from worker import TEST_PLUGINS


class ToPlugin(Spanline):
    def __init__(self, name, **sink):
        super().__init__(name, worker={"plugin_path": [TEST_PLUGINS], "log_level": "info"}, **sink)

    def start(self, run):
        self._program = super().start(run)
        return self._program

    def check(self, run):
        verb = "took" if self.sink["type"] == "typed" else "this run read"
        found = re.search(rf"{verb} (\d+)", self._program.log)
        if not found or int(found[1]) != run.source.count:
            raise NoFigure(f"wrong output: {found and found[1]} changes, not {run.source.count}")


def cost(arena):
    avro = ToPlugin("`mutation` in Avro", type="faulty", format="mutation")
    both = ToPlugin("Typed cells, before and after", type="typed")
    new = ToPlugin("Typed cells, new rows only", type="typed", wants="new")
    for workload, flags in ("uniform", {}), ("bank", {"workload": "bank", "partitions": 4}):
        target = Target(f"Typed cells, {workload}: CPU, times Avro's", "cpu_micros", both, avro, 1)
        title, capture = f"Whole rows to a plugin: {workload}", "NEW_ROW_AND_OLD_VALUES"
        contest(arena, title, [avro, both, new], [target], count=200_000, capture=capture, **flags)
