"""The state of a mirror and a changelog that a release left, and their tables' definitions."""

import json
import shutil

from bigquery_fake import BigQueryFake
from scripted import at
from stored_outbox import script
from stored_release import Stored

HALF_WAY = 35


class StoredBigQuery(Stored):
    def __init__(self, site, broker, release):
        super().__init__(site, broker, release, "bigquery")
        shutil.copy(release / "bigquery.conf", site.config)
        self.fake = site.enter_context(BigQueryFake())
        site.env |= self.fake.env | {"END": at(HALF_WAY), "SKIP": "false"}
        site.simulate(script=script(is_cut=False))

    def record(self):
        self.site.run().wait()
        self.kept.mkdir()
        self.keep_state()
        definitions = [table.definition for table in self.fake.tables.values()]
        (self.kept / "tables.json").write_text(json.dumps(definitions, indent=2) + "\n")

    def restore(self):
        """The tables come back without their rows and streams."""
        shutil.copytree(self.kept / "state", self.site.state_dir)
        for definition in json.loads((self.kept / "tables.json").read_text()):
            self.fake.add_table(definition)
        self.site.env["END"] = at(100)
