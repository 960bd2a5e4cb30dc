"""The manual's links lead somewhere, and its first steps work as they are written."""

import re

import pytest
from manual import GETTING_STARTED, code_blocks
from sinks import json_lines

from simulator import REPOSITORY

pytestmark = pytest.mark.unsanitized

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each as the file and the anchor that it names."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


def test_getting_started_gives_files_of_every_row(site):
    (config,) = code_blocks(GETTING_STARTED.read_text())
    database = re.search(r'database = "(.*)"', config)[1]
    simulator = site.simulate(database=database, backlog=200)
    site.config.write_text(config.replace("worker = {", 'worker = { listen = "";'))
    site.check().wait()
    worker = site.run()
    changes = simulator.truth()
    last = {(change["table"], str(change["keys"])): change["mod_type"] for change in changes}
    tables = {change["table"] for change in changes}
    worker.wait_until(
        lambda: len(list(site.directory.glob("lake/*/[!.]*"))) >= len(tables), "files"
    )
    worker.stop()
    rows = json_lines(site.spanline("cat", *site.directory.glob("lake/*/*.avro")).wait().output)
    assert len(rows) == sum(kind != "DELETE" for kind in last.values())
