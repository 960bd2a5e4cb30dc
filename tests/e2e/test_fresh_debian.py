"""The README's two commands, on each release of Debian, with nothing installed."""

import pytest
from debian_root import HOUR, RELEASES, DebianRoot

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.timeout(HOUR),
]


@pytest.fixture(params=RELEASES, ids="debian{}".format)
def fresh_debian(request, tmp_path):
    """A function that runs a command in a copy of the repository, inside a new root."""
    with DebianRoot.bootstrap(tmp_path / "root", request.param) as root:
        root.add_repository("/spanline")
        yield lambda *command: root.run(*command, cwd="/spanline")


def test_the_demo_installs_what_it_needs_and_runs(fresh_debian):
    assert "The Avro files are in" in fresh_debian("deploy/demo.sh")
    assert "Kafka's Java consumer" in fresh_debian("deploy/demo.sh", "kafka")


def test_the_unit_tests_need_only_a_c_toolchain(fresh_debian):
    assert "All passed" in fresh_debian("tests/run.sh", "unit")
    assert not fresh_debian("sh", "-c", "command -v python3 java go clang || true")


def test_the_tests_install_what_they_need_and_pass(fresh_debian):
    assert "All passed" in fresh_debian("tests/run.sh")
