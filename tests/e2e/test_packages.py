"""The image, the .deb, the tarball and a build from git, each in a Debian of its own."""

import fcntl
import os
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest
from container import Container, Image, dockerfile, volume
from debian_root import HOUR, RELEASES, DebianRoot
from manifests import DEPLOY, assert_runs_a_lone_worker, read_base
from network import Network
from sinks import FileSink
from truth import assert_exactly_once
from worker import tool

from simulator import REPOSITORY

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(HOUR)]

CONFIG = "/etc/spanline/spanline.conf"
DATA = Path("/var/lib/spanline/data")
IMAGE_RELEASE = max(RELEASES)
on_the_images_release = pytest.mark.parametrize(
    "release", [IMAGE_RELEASE], ids="debian{}".format, indirect=True
)


def copy_build_context(target):
    """What .dockerignore lets through."""
    lines = (REPOSITORY / ".dockerignore").read_text().splitlines()
    everything, *exceptions = (line for line in lines if not line.startswith("#"))
    assert everything == "*" and all(line.startswith("!") for line in exceptions)
    target.mkdir()
    tool("cp", "--archive", "--parents", *(line[1:] for line in exceptions), target, cwd=REPOSITORY)
    return target


def follow_dockerfile(debian, directory):
    """Leaves each stage's root in the directory. The last is "image". `debian` stands in for the
    base image, so another release makes its own packages."""
    context = copy_build_context(directory / "context")
    for keyword, rest in dockerfile():
        match keyword, rest.split():
            case "FROM", [base, *alias] if base == f"debian:{IMAGE_RELEASE}-slim":
                root, cwd = debian.copy(directory / (alias[1] if alias else "image")), Path("/")
            case "WORKDIR", [path]:
                cwd /= path
                (root / cwd).mkdir(parents=True, exist_ok=True)
            case "COPY", [*options, pattern, target]:
                source = directory / options[0].removeprefix("--from=") if options else context
                found = [f"{source}/."] if pattern == "." else source.glob(pattern.lstrip("/"))
                (root / (cwd / target)).mkdir(parents=True, exist_ok=True)
                tool("cp", "--recursive", "--preserve=mode", *found, root / (cwd / target))
            case "RUN", _:
                root.run("sh", "-c", rest, cwd=cwd)
            case _:
                assert keyword in ("USER", "EXPOSE", "ENTRYPOINT", "CMD"), f"{keyword} {rest}"


def made_once(tmp_path_factory, name, make):
    """A directory that `make` fills, in whichever of pytest's processes asks first."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            directory.mkdir()
            make(directory)
            directory.with_suffix(".made").touch()
    assert directory.with_suffix(".made").exists(), f"an earlier test failed to make {name}"
    return directory


@pytest.fixture(scope="session", params=RELEASES, ids="debian{}".format)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def debian(tmp_path_factory, release):
    make = partial(DebianRoot.bootstrap, release=release)
    return DebianRoot(made_once(tmp_path_factory, f"debian{release}", make))


@pytest.fixture(scope="session")
def stages(tmp_path_factory, release, debian):
    return made_once(tmp_path_factory, f"stages{release}", partial(follow_dockerfile, debian))


@pytest.fixture
def root(debian, tmp_path):
    with debian.copy(tmp_path / "root") as clean:
        yield clean


@pytest.fixture
def network(site):
    return site.enter_context(Network())


def start_simulator(site, network):
    """With the database that the packaged configuration names."""
    simulator = site.simulate(
        database="projects/acme/instances/main/databases/bank", backlog=2000, repartition_every=200
    )
    network.admit(simulator.address)
    return simulator


def assert_loads_every_plugin(root, program):
    listing = root.run(program, "plugins")
    bundled = "bigquery", "file", "kafka", "pubsub"
    assert all(re.search(rf"\b{name}\b", listing) for name in bundled), listing


@on_the_images_release
def test_the_image_runs_the_lone_workers_pod(site, stages):
    image = DebianRoot(stages / "image")
    assert not (image / "usr/bin/gcc").exists()
    assert (image / "etc/ssl/certs/ca-certificates.crt").stat().st_size > 0
    assert_loads_every_plugin(image, "spanline")
    assert_runs_a_lone_worker(
        site, Image.of_root(image.path), read_base(DEPLOY / "kubernetes/lone")
    )


@on_the_images_release
def test_the_image_runs_with_nothing_but_a_new_volume(site, stages, network):
    image = Image.of_root(stages / "image")
    # An engine fills a new volume from the image, its owner included.
    tool("cp", "--archive", stages / "image/var/lib/spanline", site.directory / "volume")
    writable = {"/var/lib/spanline": site.directory / "volume"}
    container = Container(site, network, image, image.entrypoint + image.command, writable=writable)
    assert container.api(address="127.0.0.1").get("/connectors") == []
    container.terminate(10)


def install_deb(root, stages, *options):
    [package] = (stages / "build/packages").glob("*.deb")
    shutil.copy(package, root / "tmp")
    root.run("apt-get", "update")
    install = ["apt-get", "install", "--yes", "--no-install-recommends", *options]
    root.run("env", "DEBIAN_FRONTEND=noninteractive", *install, f"/tmp/{package.name}")


def test_the_deb_runs_the_main_job_as_its_unit_says(site, release, root, stages, network):
    install_deb(root, stages)
    assert root.run("dpkg-query", "--show", "spanline").endswith(f"+debian{release}\n")
    assert_loads_every_plugin(root, "spanline")
    unit_text = (root / "usr/lib/systemd/system/spanline.service").read_text()
    unit = dict(re.findall(r"^(\w+)=(.*)", unit_text, re.MULTILINE))
    user = [int(root.run("id", flag, unit["User"])) for flag in ("--user", "--group")]
    state = f"/var/lib/{unit['StateDirectory']}"
    simulator = start_simulator(site, network)
    service = Container(
        site,
        network,
        Image.of_root(root.path),
        shlex.split(unit["ExecStart"]),
        user=user,
        env=simulator.env,
        writable={state: root / state},
    )
    api = service.api(address="127.0.0.1")
    assert api.get("/connectors") == [] and service.uid != 0

    worker, start, example = (root / CONFIG).read_text().partition("# connectors")
    example = re.sub(r"^# ", "", start + example, flags=re.MULTILINE)
    (root / CONFIG).write_text(worker + example.replace('"now"', '"earliest"'))
    tool(*shlex.split(unit["ExecReload"]), env={"MAINPID": service.pid})
    api.wait_for_state("RUNNING")
    api.wait_for_watermark(simulator.truth()[-1]["commit_timestamp"])
    service.terminate(int(unit["TimeoutStopSec"]))
    assert_exactly_once(FileSink(root / DATA, "bank").records(), simulator.truth())


def test_the_deb_keeps_what_is_the_users(root, stages):
    install_deb(root, stages)
    (root / CONFIG).write_text("# mine\n")
    (root / "var/lib/spanline/position").touch()
    install_deb(root, stages, "--reinstall")
    root.run("dpkg", "--remove", "spanline")
    assert (root / CONFIG).read_text() == "# mine\n" and not (root / "usr/bin/spanline").exists()
    root.run("dpkg", "--purge", "spanline")
    assert not (root / CONFIG).exists() and (root / "var/lib/spanline/position").exists()


def test_debians_tools_find_the_unit_the_manual_and_the_completions(root, stages):
    install_deb(root, stages, "systemd", "man-db", "zsh")
    assert root.run("sh", "-c", "systemd-analyze verify spanline.service 2>&1") == ""
    root.run("systemctl", "enable", "spanline")
    assert root.run("man", "--where", "spanline") == "/usr/share/man/man1/spanline.1.gz\n"
    root.run("zsh", "-c", "autoload +X _spanline")
    assert (root / "usr/share/bash-completion/completions/spanline").exists()
    root.run("dpkg", "--purge", "spanline")
    assert not list((root / "etc/systemd").rglob("spanline*"))


def assert_runs_the_main_job(site, root, network, prefix):
    assert_loads_every_plugin(root, f"{prefix}/bin/spanline")
    simulator = start_simulator(site, network)
    image = Image.of_root(root.path)
    work = volume(site.directory / "work", 0o700, *image.user)
    worker = {"state_dir": "/srv/state", "plugin_path": None}
    site.configure(simulator, FileSink(Path("/srv")), end=simulator.last_commit, worker=worker)
    shutil.copy(site.config, work)
    command = [f"{prefix}/bin/spanline", "run", "/srv/spanline.conf"]
    Container(site, network, image, command, env=simulator.env, writable={"/srv": work}).wait()
    assert_exactly_once(FileSink(work).records(), simulator.truth())


def test_the_tarball_runs_wherever_it_is_unpacked(site, root, stages, network):
    DebianRoot(stages / "build").run("cpack", "-G", "TGZ", cwd="/build")
    [tarball] = (stages / "build/build").glob("*.tar.gz")
    tool("tar", "--extract", "--file", tarball, "--directory", root / "opt")
    install_deb(root, stages)  # For the libraries, which outlast it.
    root.run("dpkg", "--purge", "spanline")
    assert_runs_the_main_job(site, root, network, f"/opt/{tarball.name.removesuffix('.tar.gz')}")


def test_a_build_from_a_git_url_runs_with_the_checkout_gone(site, root, network):
    root.add_repository("/origin")
    root.run("/origin/deploy/install-packages.sh", "git")
    author = "-c user.name=Test -c user.email=test@example.com"
    root.run("sh", "-c", f"git init && git add . && git {author} commit -m All", cwd="/origin")
    root.run("git", "clone", "file:///origin", "/checkout")
    build = "cmake -S . -B build && cmake --build build -j 2"
    root.run(
        "sh", "-c", f"{build} && cmake --install build --prefix /opt/spanline", cwd="/checkout"
    )
    root.run("rm", "-rf", "/origin", "/checkout")
    assert_runs_the_main_job(site, root, network, "/opt/spanline")
