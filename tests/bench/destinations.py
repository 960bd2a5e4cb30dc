"""spanline into Pub/Sub, a bucket and a plugin. Only the bucket keeps what it is sent."""

import re

import outputs
from contestants import Spanline
from gcs_fake import BUCKET
from processes import NoFigure
from worker import TEST_PLUGINS


def require_count(count, source):
    if count != source.count:
        raise NoFigure(f"wrong output: {count:,} records, not {source.count:,}")


class ToCounter(Spanline):
    """For a server that has an `env` and a `count()` of the records that it has taken."""

    def __init__(self, name, server, **sink):
        super().__init__(name, **sink)
        self._server, self.env = server, server.env

    def start(self, run):
        self._earlier = self._server.count()
        return super().start(run)

    def check(self, run):
        require_count(self._server.count() - self._earlier, run.source)


class ToPubSub(ToCounter):
    def destination(self, _run):
        return {"type": "pubsub", "topic": "projects/demo/topics/bench", "id_label": "id"}


class ToBucket(Spanline):
    def __init__(self, name, server):
        super().__init__(name)
        self._bucket, self.env = server.bucket, server.env

    def destination(self, run):
        return {"type": "file", "path": f"gs://{BUCKET}/{run.name}"}

    def output(self, run):
        paths = []
        for blob in self._bucket.list_blobs(prefix=f"{run.name}/"):
            if not blob.name.startswith(f"{run.name}/_"):
                paths.append(run.directory / blob.name.replace("/", "-"))
                blob.download_to_filename(paths[-1])
            blob.delete()
        return outputs.of_files(sorted(paths), self.form)


class ToPlugin(Spanline):
    """The tests' plugin "typed" reads every cell, and "faulty" drops its records unread."""

    def __init__(self, name, **sink):
        super().__init__(name, worker={"plugin_path": [TEST_PLUGINS], "log_level": "info"}, **sink)

    def check(self, run):
        verb = "took" if self.sink["type"] == "typed" else "this run read"
        found = re.search(rf"{verb} (\d+)", (run.directory / "stderr").read_text())
        require_count(int(found[1]) if found else 0, run.source)
