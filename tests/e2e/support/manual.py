"""Takes commands and configurations from the manual's pages, so that tests run what they say."""

import re

from simulator import REPOSITORY

GETTING_STARTED = REPOSITORY / "docs/guide/getting-started.md"


def section(page, heading):
    """The text under a heading of the second level."""
    return re.search(rf"^## {heading}\n(.*?)(^## |\Z)", page.read_text(), re.S | re.M)[1]


def code_blocks(text, language=""):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M)
    return [code for tag, code in blocks if tag == language]
