"""The repository's own promises: its layers, its settings page, its install and its demo."""

import graphlib
import re
import runpy
from collections import Counter

import pytest
from sinks import FileSink, Sink
from truth import assert_exactly_once
from worker import BUILD, tool

from simulator import REPOSITORY

pytestmark = pytest.mark.unsanitized


def folders(parent, names):
    return [f"{parent}/{name}".removesuffix("/.") for name in names.split()]


# A folder includes only itself and those before it.
LIBRARIES = [
    "core/include/spanline",
    *folders("core/base", ". text json os options"),
    *folders("core", "model compression avro parquet"),
    *folders("core/rpc", "grpc http auth gcs kafka"),
]
SOURCES = folders("sources/spanner", "client flow rows scan copy query stream")
WORKER = [
    *folders("core", "checkpoint state"),
    *folders("core/encode", ". debezium formats avro_reader"),
    *folders("core/config", ". debezium"),
    *folders("core/engine", "queue status tables reader sink recovery task connectors"),
    *folders("core", "conformance cluster"),
    *folders("core/admin", ". routes server"),
]
CLI = folders("core/cli", "app migrate replay parser terminal admin_client verify commands .")
STACKS = [
    LIBRARIES + SOURCES,
    LIBRARIES + WORKER,
    LIBRARIES + SOURCES + WORKER + CLI,
    ["core/include/spanline", "sinks/example"],
    ["core/include/spanline", "sinks/example-sqlite"],
    *(LIBRARIES + folders(f"sinks/{name}", "rules .") for name in ("bigquery", "file", "kafka")),
    [*LIBRARIES, "sinks/pubsub"],
]

PLUGIN_PROJECT = """\
cmake_minimum_required(VERSION 3.25)
project(minimal C)
find_package(spanline 0.1 REQUIRED)
add_library(minimal MODULE "{source}")
target_link_libraries(minimal PRIVATE spanline::sink)
set_target_properties(minimal PROPERTIES PREFIX "")
"""


def includes():
    """Each C file of the product, with the product's headers that it includes."""
    for top in "core", "sources", "sinks":
        for path in REPOSITORY.glob(f"{top}/**/*.[ch]"):
            roots = path.parent, *(REPOSITORY / r for r in ("core", "core/include", "sources"))
            names = re.findall(r'#include ["<](.+\.h)[">]', path.read_text())
            found = [next((r / n for r in roots if (r / n).exists()), None) for n in names]
            yield (
                path.relative_to(REPOSITORY),
                [header.resolve().relative_to(REPOSITORY) for header in found if header],
            )


def test_includes_point_one_way():
    for path, headers in includes():
        folder = str(path.parent)
        stack = next((stack for stack in STACKS if folder in stack), None)
        assert stack, f"{folder} has no place among the layers"
        allowed = stack[: stack.index(folder) + 1]
        assert not [str(h) for h in headers if str(h.parent) not in allowed], path


def test_no_modules_include_each_other_in_a_circle():
    """A module is a .c file with its header."""
    modules = graphlib.TopologicalSorter()
    for path, headers in includes():
        modules.add(
            path.with_suffix(""), *{h.with_suffix("") for h in headers} - {path.with_suffix("")}
        )
    modules.prepare()


def test_no_folder_has_more_than_about_20_modules():
    modules = {path.with_suffix("") for path, _ in includes()}
    sizes = Counter(str(module.parent) for module in modules)
    assert not {folder: size for folder, size in sizes.items() if size > 21}


def test_every_breakage_still_fits_the_code():
    for breakage in runpy.run_path(REPOSITORY / "tests/breakages/breakages.py")["BREAKAGES"]:
        assert (REPOSITORY / breakage.path).read_text().count(breakage.sound) == 1, breakage.name


def test_the_files_that_the_manual_and_the_comments_name_exist():
    in_pages = r"`((?:core|sinks|sources|proto|tests)/[\w./-]+)`"
    searches = [("docs/**/*.md", in_pages), ("README.md", in_pages)] + [
        (f"{top}/**/*.{suffix}", r"\b(docs/[\w/-]+\.md)")
        for top in ("core", "sinks", "sources", "proto", "tests/simulator")
        for suffix in ("[ch]", "proto")
    ]
    assert not [
        (path.name, name)
        for files, pattern in searches
        for path in REPOSITORY.glob(files)
        for name in re.findall(pattern, path.read_text())
        if not (REPOSITORY / name).exists()
    ]


def test_the_settings_page_is_current(site):
    page = (REPOSITORY / "docs/reference/settings.md").read_text()
    assert page == site.spanline("settings").wait().output, (
        "spanline settings >docs/reference/settings.md"
    )


@pytest.fixture
def prefix(site, tmp_path):
    """An installed tree that has been moved since. The site runs its program."""
    tool("cmake", "--install", BUILD, "--prefix", tmp_path / "installed")
    moved = (tmp_path / "installed").rename(tmp_path / "moved")
    site.program = moved / "bin/spanline"
    return moved


def test_an_installed_tree_runs_after_a_move(site, lake, prefix):
    plugins = sorted(path.stem for path in prefix.rglob("*.so"))
    assert plugins == ["bigquery", "file", "kafka", "pubsub"]
    assert tool(prefix / "bin/spanline-sim", "--help")
    simulator = site.simulate(backlog=50)
    worker = site.start(simulator, lake, worker={"plugin_path": None})
    worker.wait_for_records(lake, 50)
    assert f"{prefix}/lib/spanline/file.so" in tool("cat", f"/proc/{worker.process.pid}/maps")
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())


def build_with_pkg_config(prefix, source, directory):
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = tool("pkg-config", "--cflags", "--libs", "spanline", env=env).split()
    tool("cc", "-shared", "-fPIC", *flags, source, "-o", directory / "minimal.so")


def build_with_cmake(prefix, source, directory):
    (directory / "CMakeLists.txt").write_text(PLUGIN_PROJECT.format(source=source))
    tool("cmake", "-S", directory, "-B", directory, f"-DCMAKE_PREFIX_PATH={prefix}")
    tool("cmake", "--build", directory)


@pytest.mark.parametrize("build", [build_with_pkg_config, build_with_cmake])
def test_an_outsider_builds_a_plugin_against_the_installed_tree(site, lake, prefix, build):
    directory = site.directory / "outsider"
    directory.mkdir()
    build(prefix, REPOSITORY / "tests/plugins/minimal.c", directory)
    minimal = Sink(directory, "minimal", type="minimal", path=None)
    worker = site.drain(
        site.simulate(backlog=50), minimal, lake, worker={"plugin_path": [directory]}
    )
    assert sorted(worker.output.split()) == sorted(record["id"] for record in lake.records())


@pytest.mark.slow
def test_the_demo_shows_changes_and_says_where_the_files_are(tmp_path):
    env = {"SPANLINE_BUILD": BUILD, "DEMO_DIR": tmp_path}
    output = tool(REPOSITORY / "deploy/demo.sh", env=env, timeout=200)
    assert re.search(r"Z UPDATE Accounts \{", output)
    assert f"The Avro files are in {tmp_path}/lake" in output
    made = int(re.search(r"The simulator made (\d+) changes", output)[1])
    ids = [record["id"] for record in FileSink(tmp_path).records()]
    assert len(ids) == len(set(ids)) == made
