"""A change record of many rows, which sinks' threads encode a piece at a time."""

import itertools
import re
from pathlib import Path

import pytest
from cell_sink import CellSink
from copies import serve_bank
from crash_points import Striker
from sinks import FaultySink, FileSink, JournalSink
from truth import assert_exactly_once
from typed import WHOLE, TypedSink, assert_mutations

ROWS = 3000
SMALL_BUDGET = {"memory": "1MiB"}  # A reader then encodes 512 KiB of a record.


def simulate_large_record(site, rows=ROWS, **flags):
    shape = {"backlog": rows + 20, "large_transaction": rows, "max_record_rows": rows}
    return site.simulate(workload="uniform", partitions=1, capture=WHOLE, **shape | flags)


@pytest.mark.parametrize(
    "flags", [{}, {"dialect": "postgresql"}, {"partition_mode": "mutable"}], ids=str
)
def test_every_sink_gets_the_rows_once_in_order_and_in_one_commit(site, flags):
    simulator = simulate_large_record(site, **flags)
    journals = [
        JournalSink(site.directory, order, order=order, commit_interval="1ms")
        for order in ("row", "commit")
    ]
    typed = [TypedSink(site.directory), CellSink(site.directory, "cells")]
    site.drain(simulator, *journals, *typed, worker=SMALL_BUDGET)
    for journal in journals:
        assert_exactly_once(journal.records(), simulator.truth())
        large = [[r["modIndex"] for r in records if r["modIndex"]] for records in journal.commits()]
        assert list(filter(None, large)) == [list(range(1, ROWS))]
    for sink in typed:
        assert_mutations(sink, simulator.truth())


def test_a_mask_hides_a_column_in_every_piece(site):
    rows = 14_000  # Enough for the decoder's list of rows to be shared too.
    simulator = simulate_large_record(site, rows, truth=False)
    sink = TypedSink(site.directory, mask_columns=["Orders.Note=constant:x"])
    site.drain(simulator, sink, worker=SMALL_BUDGET)
    after = [record["after"] for record in sink.records()]
    assert len({row["OrderId"] for row in after}) == len(after) == rows + 20
    assert {row["Note"] for row in after} == {"x"}


def test_a_kill_in_the_middle_of_a_record_loses_and_repeats_nothing(site):
    striker, simulator = Striker(site), simulate_large_record(site)
    lake = FileSink(striker.root, encoding="json", commit_interval="1ms")
    journal = JournalSink(site.directory, "journal", commit_interval="1ms")
    site.configure(simulator, lake, journal, worker=SMALL_BUDGET, end=simulator.last_commit)
    written = []
    for point in itertools.count(6, 6):
        if striker.run(point, "after")[1] is None:
            break
        written += [path.read_bytes().count(b"\n") for path in lake.files_in_progress()]
    assert any(ROWS / 4 < count < ROWS for count in written), written
    for sink in lake, journal:
        assert_exactly_once(sink.records(), simulator.truth())


@pytest.mark.unsanitized
@pytest.mark.parametrize("order", ["row", "commit"])
def test_memory_does_not_grow_with_the_encoded_record(site, order):
    """The rows take 7 MiB as they are received, and 80 MiB with Debezium's schemas."""
    simulator = simulate_large_record(site, 20_000, truth=False)
    settings = {"format": "debezium", "json_schemas": True, "order": order, "path": None}
    sink = FaultySink(site.directory, **settings)
    api = serve_bank(site, simulator, sink, worker={"memory": "8MiB"})
    api.wait_for_watermark(simulator.last_commit)
    status = Path(f"/proc/{api.worker.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10 < 70
