"""Several workers with one configuration file, on a real broker."""

import itertools
import signal
from collections import Counter

from api import LOOPBACK, Api
from worker import config_text

from simulator import wait_until

WELL = {"flowing", "idle", "complete"}


class Cluster:
    """`members` are the clients of the workers that run and are not frozen."""

    _numbers = itertools.count(1)

    def __init__(self, site, broker, connectors=(), cluster=None, **worker):
        self.site = site
        self.group = f"group{next(self._numbers):03}"
        self.config = site.directory / f"{self.group}.conf"
        self.members = []
        self.worker = {
            "listen": LOOPBACK,
            "threads": 1,
            "allowed_paths": [site.directory],
            "cluster": {"bootstrap_servers": broker.bootstrap, "group": self.group}
            | (cluster or {}),
        } | worker
        self.configure(connectors)

    def configure(self, connectors):
        settings = {"worker": self.worker, "connectors": list(connectors) or None}
        self.config.write_text(config_text(settings))

    def launch(self):
        """A worker that may not be ready yet."""
        return Api(self.site.spanline("run", self.config))

    def add(self, count=1):
        added = [self.launch() for _ in range(count)]
        for api in added:
            api.worker.wait_until(lambda a=api: a.call("GET", "/health")[0] == 200, "health")
        self.members += added
        return added[-1]

    def stop(self, member):
        self.members.remove(member)
        member.worker.stop()

    def kill(self, member):
        self.members.remove(member)
        member.worker.kill()

    def freeze(self, member):
        self.members.remove(member)
        member.worker.process.send_signal(signal.SIGSTOP)

    def thaw(self, member):
        member.worker.process.send_signal(signal.SIGCONT)
        self.members.append(member)

    def stop_all(self):
        for member in self.members:
            member.worker.process.terminate()
        while self.members:
            self.members.pop().worker.wait()

    def await_owners(self, count, name="bank"):
        def owners():
            return {task["worker_id"] for task in self.members[0].detail(name)["tasks"]} - {None}

        wait_until(lambda: len(owners()) == count, f"{count} workers to have tasks of {name}")

    def _placement_by(self, member):
        by_id = {api.url.removeprefix("http://"): api for api in self.members}
        return {
            (connector["name"], task["id"]): task["activity"] in WELL
            and by_id.get(task["worker_id"])
            for connector in member.get("/spanline/status")["connectors"]
            for task in connector["tasks"]
        }

    def settle(self, count):
        """The member that has each of `count` tasks, once all agree that these run and are evenly
        shared."""

        def placement():
            first, *others = map(self._placement_by, self.members)
            loads = [Counter(first.values())[member] for member in self.members]
            is_even = sum(loads) == len(first) == count and max(loads) - min(loads) <= 1
            return is_even and all(other == first for other in others) and first

        return wait_until(placement, f"{count} tasks to be shared by {len(self.members)} workers")


def in_id_order(records):
    """Files that several tasks wrote have no order of their own."""
    return sorted(records, key=lambda record: record["id"].encode())
