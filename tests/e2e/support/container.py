"""Stands in for a container engine: runs a program as process 1, as a given user with no
capabilities, on a read-only root with volumes, in a network of its own."""

import contextlib
import http.client
import json
import os
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path

from api import Api
from network import IS_ROOT
from worker import BUILD, CLOSED_PORT, Worker, environment, tool

from simulator import REPOSITORY, TIMEOUT_SECONDS

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Like a pod's address, it is not answered by a server that listens on 127.0.0.1 alone.
OWN_ADDRESS = "127.0.0.2"
SERVICE_NAMES = "localhost", "kafka"


def dockerfile():
    """Its instructions, each as a keyword and the rest."""
    lines = (REPOSITORY / "deploy/Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [tuple(line.split(maxsplit=1)) for line in lines if line and not line.startswith("#")]


@dataclass
class Image:
    """`files` maps paths in the container to those here. The rest is what the Dockerfile says."""

    files: dict

    def __post_init__(self):
        last = dict(dockerfile())
        self.entrypoint, self.command = json.loads(last["ENTRYPOINT"]), json.loads(last["CMD"])
        self.user = tuple(map(int, last["USER"].split(":")))

    @classmethod
    def of_root(cls, root):
        """A whole Debian, as it is now."""
        paths = (path for path in root.iterdir() if path.name not in ("dev", "proc"))
        return cls({f"/{path.name}": path for path in paths})

    @classmethod
    def of_build(cls, prefix):
        """The build under test, with this machine's libraries."""
        tool("cmake", "--install", BUILD, "--prefix", prefix)
        system = {name: name for name in ("/usr", "/bin", "/lib", "/lib64") if Path(name).exists()}
        return cls(system | {"/usr/local": prefix})


def hosts_file(directory, *names):
    path = directory / "hosts"
    path.write_text(f"127.0.0.1 {' '.join(SERVICE_NAMES + names)}\n")
    return path


def volume(path, mode, user=0, group=0):
    """A new directory. Without root, everything in a container is its user's anyway."""
    path.mkdir(parents=True)
    if IS_ROOT:
        os.chown(path, user, group)
    path.chmod(mode)
    return path


def _become(uid, gid):
    if not IS_ROOT:
        return ["--unshare-user", "--uid", str(uid), "--gid", str(gid)]
    identity = [f"--reuid={uid}", f"--regid={gid}", "--clear-groups"]
    return ["setpriv", *identity, "--bounding-set=-all", "--no-new-privs", "--pdeathsig=keep"]


class Container(Worker):
    """`read_only` and `writable` map paths in the container to those here."""

    def __init__(
        self, site, network, image, command, *, user=None, env=(), read_only=(), writable=()
    ):
        self.network = network
        directory = Path(tempfile.mkdtemp(prefix="container-", dir=site.directory))
        mounts = image.files | {"/etc/hosts": hosts_file(directory)} | dict(read_only)
        sandbox = ["bwrap", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--chdir", "/"]
        for kind, paths in ("--ro-bind", mounts), ("--bind", dict(writable)):
            for target, source in paths.items():
                # Left to itself, bwrap makes parents that only root can enter.
                sandbox += ["--dir", Path(target).parent, kind, source, target]
        sandbox += ["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/"]
        sandbox += _become(*user or image.user)

        no_google = {name: value for name, value in environment().items() if value == CLOSED_PORT}
        variables = {"PATH": PATH, "HOME": "/nonexistent"} | no_google | dict(env)
        super().__init__(directory / "output", [*network.enter, *sandbox, *command], variables)
        site.callback(self.close)

    @property
    def pid(self):
        """The program's, as this machine numbers it."""
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    @property
    def uid(self):
        """The user that the program is to itself."""
        process = Path(f"/proc/{self.pid}")
        if IS_ROOT:
            return process.stat().st_uid
        return int((process / "uid_map").read_text().split()[0])

    def terminate(self, grace_seconds):
        """Sends SIGTERM, after which the program must exit with 0 before it would be killed."""
        os.kill(self.pid, signal.SIGTERM)
        self.process.wait(grace_seconds)
        return self.wait()

    def api(self, token=None, port=8083, address=OWN_ADDRESS):
        return _ContainerApi(self, token, (address, port))


class _ContainerApi(Api):
    def __init__(self, container, token, address):
        super().__init__(container, token and {"Authorization": f"Bearer {token}"})
        self._address = address

    def connect(self):
        connection = http.client.HTTPConnection(*self._address)
        connection.sock = self.worker.network.connect(self._address, TIMEOUT_SECONDS)
        return connection


def accepts(network, port):
    """Whether a server listens inside yet."""
    with contextlib.suppress(ConnectionRefusedError), network.connect(("127.0.0.1", port), 1):
        return True
    return False
