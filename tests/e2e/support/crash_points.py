"""Strikes a worker at a chosen call, and cuts the power of its disk. See crash_points.c."""

import os
import shutil
import signal

from worker import TEST_PLUGINS

from simulator import TIMEOUT_SECONDS


class Striker:
    """Workers of the site count their calls under `root`, and their sends to `port`."""

    def __init__(self, site, port=0):
        self.site = site
        self.root, self._ledger = site.directory / "disk", site.directory / "ledger"
        self.wipe()
        site.env |= {
            "LD_PRELOAD": TEST_PLUGINS / "preload/crash_points.so",
            "CRASH_UNDER": self.root,
            "CRASH_PORT": port,
            "CRASH_LEDGER": self._ledger,
        }

    def run(self, point=0, fate=""):
        """Runs a bounded worker to its end. Gives it, and the call that was struck or None."""
        struck = self._ledger / "struck"
        struck.unlink(missing_ok=True)
        self.site.env |= {"CRASH_AT": point, "CRASH_FATE": fate}
        worker = self.site.run()
        if worker.process.wait(TIMEOUT_SECONDS) == -signal.SIGKILL:
            worker.expect_kill()
        return worker, struck.read_text() if struck.exists() else None

    def finish(self):
        self.run()[0].wait()

    def wipe(self):
        self.restore({})

    def restore(self, tree):
        """Makes the disk hold this, all of it synced. A tree maps names to bytes or to trees."""
        for directory in self.root, self._ledger:
            shutil.rmtree(directory, ignore_errors=True)
        self._ledger.mkdir()
        self._write(self.root, tree)

    def _write(self, path, content):
        if isinstance(content, dict):
            path.mkdir()
            for name, member in content.items():
                self._write(path / name, member)
            content = "".join(f"{i} {kind} {name}\n" for i, kind, name in _listing(path)).encode()
        else:
            path.write_bytes(content)
        (self._ledger / str(path.stat().st_ino)).write_bytes(content)

    def tree(self, survives=lambda: True):
        """What the disk holds. Each file or directory for which `survives` says no is as it was
        when last synced."""
        paths = {p.stat().st_ino: p for p in [self.root, *self.root.rglob("*")]}

        def read(inode, kind):
            entry = self._ledger / str(inode)
            path = paths.get(inode) if survives() else None
            synced = entry.read_bytes() if entry.exists() else b""
            if kind == "f":
                return path.read_bytes() if path else synced
            members = [line.split(" ", 2) for line in synced.decode().splitlines()]
            return {name: read(int(i), k) for i, k, name in (_listing(path) if path else members)}

        return read(self.root.stat().st_ino, "d")

    def cut_power(self, survives=lambda: False):
        self.restore(self.tree(survives))


def _listing(directory):
    entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    return [(e.inode(), "d" if e.is_dir() else "f", e.name) for e in entries]
