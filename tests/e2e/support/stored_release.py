"""What a release stored when it was killed half way through a script: see tests/compatibility."""

import base64
import contextlib
import itertools
import json
import shutil
import sqlite3

from api import Api, flat_config
from scripted import ORIGIN, at, children, data
from sinks import FileSink
from worker import tool

from simulator import REPOSITORY

RELEASES = sorted(REPOSITORY.glob("tests/compatibility/[0-9]*"), key=lambda path: int(path.name))
RECORDED_PREFIX = "stored"
TRANSACTIONS = ["t10", "t30", "large", "t40", "twin", "t60", "t70"]

_numbers = itertools.count(1)


def script(is_cut):
    """Stored positions lie in this history, so it never changes."""
    large = data(35) | {"server_transaction_id": "large"}
    large["mods"] = [{"keys": {"K": "2"}, "new_values": {"V": "x" * 3000}, "old_values": {}}]
    twin = data(40) | {"server_transaction_id": "twin"}
    cut = [{"fault": "kind=silent"}] * is_cut
    partitions = {
        "P": [data(10), children(20, "AB", "P")],
        "A": [data(30), data(40), *cut, twin, data(60)],
        "B": [large, *cut, data(70)],
    }
    return {"now": at(200), "origin": ORIGIN, "partitions": partitions}


class Stored:
    """A release's "lone" worker, that one's "export", or its "cluster", in a site's directory."""

    def __init__(self, site, broker, release, kind):
        self.site, self.broker, self.kind = site, broker, kind
        self.kept = release / kind
        self.prefix = f"{RECORDED_PREFIX}{next(_numbers):03}"
        self.lake = FileSink(site.directory)
        site.env |= {"BROKER": broker.bootstrap, "PREFIX": self.prefix}
        shutil.copy(release / ("cluster.conf" if kind == "cluster" else "lone.conf"), site.config)
        self.build_plugin("example")

    def build_plugin(self, name):
        """Against the release's own header."""
        source, built = self.kept.parent / "plugin", self.site.directory / f"plugin/{name}.so"
        built.parent.mkdir(exist_ok=True)
        tool("cc", "-shared", "-fPIC", "-I", source, source / f"{name}.c", "-o", built)

    def record(self):
        simulator = self.site.simulate(script=script(is_cut=True))
        api = Api(self.site.run())
        api.worker.wait_until(lambda: api.states()[:1] == ["RUNNING"], "the connector")
        parked = flat_config(simulator, start=ORIGIN)
        parked |= {"sinks.lake.type": "file", "sinks.lake.path": "parked"}
        api.create(parked, "parked", initial_state="PAUSED")
        api.wait_for_watermark(at(34))
        api.worker.wait_until(
            lambda: all(s["records"] + s["dead_letters"] == 4 for s in api.detail()["sinks"]),
            "every sink to commit",
        )
        api.worker.kill()

        self.kept.mkdir()
        if self.kind == "export":
            export = self.site.spanline("state", "export", self.site.config, "bank")
            (self.kept / "export.json").write_text(export.wait().output)
        elif self.kind == "lone":
            self.keep_state()
            shutil.copy(self.site.directory / "lines.jsonl", self.kept)
        shutil.copytree(self.lake.path, self.kept / "lake")
        self._record_topics()

    def keep_state(self):
        with self.database() as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (self.site.state_dir / "lock").unlink()
        shutil.copytree(self.site.state_dir, self.kept / "state")

    def _record_topics(self):
        def neutral(text):
            return text.replace(self.prefix, RECORDED_PREFIX)

        own = "config|state|checkpoints|schemas|watermarks"
        messages = self.broker.read(rf"{self.prefix}(\..*|-({own}))")
        lines = [[neutral(m["topic"]), neutral(m["key"]), m["value"]] for m in messages]
        (self.kept / "topics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    def restore(self, edit=lambda key, value: value):
        """`edit` may change each value of the topics."""
        shutil.copytree(self.kept, self.site.directory, dirs_exist_ok=True)
        for line in (self.kept / "topics.jsonl").read_text().splitlines():
            topic, key, value = json.loads(line)
            topic, key = (text.replace(RECORDED_PREFIX, self.prefix) for text in (topic, key))
            self.send(topic, key, None if value is None else edit(key, base64.b64decode(value)))

    def send(self, topic, key, value):
        if not self.broker.topics(topic):
            policy = "delete" if "." in topic else "compact"
            self.broker.create(topic, f"cleanup.policy={policy}", "max.message.bytes=17825792")
        spelled = "null" if value is None else "=" + base64.b64encode(value).decode()
        self.broker.ask("send", topic, key, spelled)

    def database(self):
        return contextlib.closing(sqlite3.connect(self.site.state_dir / "state.db"))
