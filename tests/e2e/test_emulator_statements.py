"""Google's emulator gets each SELECT that is written in the sources, and refuses none.

Some refusals would not stop a connector, so the emulator's own log of requests is the judge. The
query source builds its statements piece by piece; test_emulator_queries.py has each form of them.
"""

import re

import pytest
from bank_writer import BankWriter
from spanner_emulator import SpannerEmulator
from test_emulator_queries import configure
from typed import TypedSink

from simulator import REPOSITORY

pytestmark = pytest.mark.emulator

LITERAL = r'"((?:[^"\\\n]|\\.)*)"'


def statements_in_sources():
    """Each run of string literals that starts with SELECT, as a pattern. Advice says SELECT on."""
    for path in REPOSITORY.glob("sources/spanner/**/*.c"):
        for run in re.finditer(rf'(?="SELECT (?!on ))(?:{LITERAL}[\s\\]*)+', path.read_text()):
            text = "".join(re.findall(LITERAL, run[0]))
            yield ".*".join(map(re.escape, re.split(r"%[.*]*[a-z]+", text.replace("\\", ""))))


def exercise(site, spanner):
    """A snapshot under a role, a change of options, verify, and an incremental query's check."""
    BankWriter(spanner).write(5)
    spanner.create_stream(None)
    sink = TypedSink(site.directory, spanner.dialect, rows="lookup")
    site.configure(spanner, sink, name=spanner.dialect, start="snapshot", role="reader")
    site.check().wait()
    worker = site.run()
    worker.wait_for_log("snapshot: every table is read")
    spanner.ddl("ALTER CHANGE STREAM `Everything` SET OPTIONS (retention_period = '2d')")
    worker.wait_for_log("retention_period is now 2d")
    worker.stop()
    site.spanline("verify", site.config).wait()

    spanner.ddl(
        "ALTER TABLE `Accounts` ADD COLUMN `At` TIMESTAMP OPTIONS (allow_commit_timestamp = true)"
    )
    replication = {"type": "incremental", "column": "At"}
    query, sink = "SELECT `Id`, `At` FROM `Accounts`", TypedSink(site.directory, "query")
    configure(site, spanner, sink, query, replication=replication)
    site.check().wait()


def test_every_statement_is_sent_and_none_is_refused(site):
    log = ""
    for dialect in "googlesql", "postgresql":
        with SpannerEmulator(site.directory, dialect, log_requests=True) as spanner:
            site.env |= spanner.env
            exercise(site, spanner)
            log += spanner.process.log
    assert not re.findall(r"^Error: (?:INVALID_ARGUMENT|UNIMPLEMENTED|NOT_FOUND).*", log, re.M)
    sent = {sql.replace("\\", "") for sql in re.findall(rf"^sql: {LITERAL}", log, re.M)}
    # The emulator has no placements, and no view of their functions.
    patterns = [p for p in statements_in_sources() if "routines" not in p]
    assert len(patterns) >= 10
    assert not [p for p in patterns if not any(re.match(p, sql) for sql in sent)]
