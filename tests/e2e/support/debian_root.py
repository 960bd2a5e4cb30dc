"""A Debian with nothing installed, in which commands run as root."""

import os
import shutil
import ssl
from pathlib import Path

from worker import CLOSED_PORT, tool

from simulator import REPOSITORY

HOUR = 3600
RELEASES = {12: "bookworm", 13: "trixie"}
# The mounts live in a namespace of their own, so they end with the command. In a mere chroot, the
# kernel would refuse the namespaces that some tests make.
_ENTER = """set -e
mount --bind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount --rbind /dev dev
mount --rbind /sys sys
pivot_root . mnt
umount --lazy /mnt
exec "$@"
"""


def _host_mirror():
    query = ["Label: Debian", "Identifier: Packages"]
    mirrors = tool("apt-get", "indextargets", "--format", "$(REPO_URI)", *query).split()
    assert mirrors, "this machine's apt has no Debian mirror"
    return mirrors[0]


def _share_package_settings(root):
    """Lets apt, pip, Maven and Go reach what they reach here."""
    (root / "etc/apt/apt.conf.d/99host").write_text(tool("apt-config", "dump", "Acquire"))
    for name in "etc/hosts", "etc/pip.conf":
        if Path("/", name).exists():
            shutil.copy(Path("/", name), root / name)
    local_authorities = "usr/local/share/ca-certificates"
    if Path("/", local_authorities).exists():
        shutil.copytree(Path("/", local_authorities), root / local_authorities, dirs_exist_ok=True)
    authorities = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    shutil.copy(authorities, root / "etc/host-authorities.pem")


class DebianRoot:
    """It is deleted at the end of a `with` block."""

    def __init__(self, path):
        self.path = path

    @classmethod
    def bootstrap(cls, path, release):
        assert os.geteuid() == 0, "debootstrap and mounts need root"
        suite = RELEASES[release]
        tool("debootstrap", "--variant=minbase", suite, path, _host_mirror(), timeout=HOUR)
        _share_package_settings(path)
        return cls(path)

    def copy(self, path):
        tool("cp", "--archive", self.path, path, timeout=HOUR)
        return DebianRoot(path)

    def __truediv__(self, inside):
        """Where this machine has a path of the root's."""
        return self.path / str(inside).lstrip("/")

    def add_repository(self, inside):
        shutil.copytree(
            REPOSITORY, self / inside, ignore=shutil.ignore_patterns("build", "build-*", ".git")
        )

    def run(self, *command, cwd="/"):
        variables = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
        variables |= {
            "PIP_CERT": "/etc/host-authorities.pem",
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/root",
            "SPANNER_EMULATOR_HOST": CLOSED_PORT,
            "GCE_METADATA_HOST": CLOSED_PORT,
        }
        prefix = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            _ENTER,
            self.path,
            "env",
            "-i",
            f"--chdir={cwd}",
        ]
        prefix += [f"{name}={value}" for name, value in variables.items()]
        return tool(*prefix, *command, timeout=HOUR)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        shutil.rmtree(self.path)
