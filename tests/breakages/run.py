"""Breaks a copy of the tree in each way in turn. Exits with 1 unless tests notice every one.

Usage: run.py [WORDS OF A BREAKAGE'S NAME]
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from breakages import BREAKAGES

REPOSITORY = Path(__file__).resolve().parents[2]
COPY = REPOSITORY / "build/breakages"
TESTS_FAILED = 1


def make_copy():
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(REPOSITORY, COPY, ignore=shutil.ignore_patterns("build*", ".git"))
    subprocess.run(["cmake", "--preset", "dev"], cwd=COPY, check=True, stdout=subprocess.DEVNULL)


def failing_unit_test(program, pattern):
    done = subprocess.run(
        [COPY / "build/dev/tests/unit" / program, pattern], capture_output=True, text=True
    )
    started = re.findall(r"^\[ RUN +\] (\w+)", done.stdout, re.MULTILINE)
    assert len(started) == 1, f"{pattern} must name one test of {program}"
    return started[0] if done.returncode else None


def failing_test(tests):
    """Builds the copy, and gives the first of these tests that fails on it, or None."""
    build = ["cmake", "--build", "--preset", "dev"]
    subprocess.run(build, cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    file, expression = tests.split(" ", 1)
    if file.endswith(".c"):
        return failing_unit_test(file.removesuffix(".c"), expression)
    pytest = [sys.executable, "-m", "pytest", "-qx", "-m", "not heavy", "-k", expression]
    done = subprocess.run(
        [*pytest, REPOSITORY / "tests/e2e" / file],
        env=os.environ | {"SPANLINE_BUILD": str(COPY / "build/dev")},
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, TESTS_FAILED), done.stdout
    return (
        re.search(r"^FAILED \S*::(\S+)", done.stdout, re.MULTILINE)[1] if done.returncode else None
    )


def is_noticed(breakage):
    assert failing_test(breakage.tests) is None, f"{breakage.tests} fails on the sound tree"
    path = COPY / breakage.path
    text = path.read_text()
    assert text.count(breakage.sound) == 1, f"{breakage.path} has changed"
    path.write_text(text.replace(breakage.sound, breakage.broken))
    witness = failing_test(breakage.tests)
    path.write_text(text)
    print(f"{breakage.name}: {witness or 'NOT NOTICED'}", flush=True)
    return witness is not None


make_copy()
chosen = [breakage for breakage in BREAKAGES if " ".join(sys.argv[1:]) in breakage.name]
noticed = list(map(is_noticed, chosen))
sys.exit(0 if noticed and all(noticed) else 1)
