"""This version finishes the snapshots and backfills that earlier ones left half done."""

import json

import pytest
from stored_copy import StoredCopy
from typed import key_of

from simulator import REPOSITORY

KEPT = REPOSITORY / "tests" / "compatibility"
HALF_DONE = [KEPT / "snapshot-of-1", *KEPT.glob("[0-9]*/snapshot"), *KEPT.glob("[0-9]*/backfill")]
every_copy = pytest.mark.parametrize("kept", HALF_DONE, ids=lambda p: str(p.relative_to(KEPT)))


def finish(site, kept, **later):
    """The keys of the rows that the files then hold, and those that the table has."""
    stored = StoredCopy(site, kept, kept.name.partition("-")[0])
    api = stored.resume(**later)
    api.worker.wait_for_log("every table is read")
    api.worker.wait_until(
        lambda: api.get("/spanline/connectors/bank/backfill")["state"] == "done", "the last rows"
    )
    api.worker.stop()
    table = {key_of(c): c["after"] for c in stored.simulator.truth() if c["table"] == "Transfers"}
    records = stored.lake.records()
    for record in records:
        row = json.loads(record["newValuesJson"]) | json.loads(record["keysJson"])
        assert row == table[record["keysJson"]]
    assert len({record["id"] for record in records}) == len(records)
    assert not stored.lake.files_in_progress()
    return sorted(r["keysJson"] for r in records), sorted(key for key in table if table[key])


@every_copy
def test_a_half_done_copy_is_finished_with_each_row_once(site, kept):
    sent, rows = finish(site, kept, minutes=5)
    assert sent == rows


@every_copy
def test_it_is_finished_after_version_retention_too(site, kept):
    sent, rows = finish(site, kept, hours=2)
    # The first format does not say at which keys its ranges end, so the table is sent again.
    assert (sorted(set(sent)) if kept.name == "snapshot-of-1" else sent) == rows
