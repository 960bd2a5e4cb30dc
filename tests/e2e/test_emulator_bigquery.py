"""A BigQuery mirror of a database on Google's emulator has what SELECT gives."""

import pytest
import samples
from bigquery_sink import BigQuerySink, assert_mirror
from spanner_emulator import delete, insert, update
from test_emulator_snapshots import copy

pytestmark = pytest.mark.emulator


def as_inserts(spanner, table):
    """The table's rows as the simulator's truth would have them."""
    rows = spanner.rows(table, convert=lambda type_, value: (type_, value))
    return [
        {
            "table": table,
            "keys": {"Id": row["Id"][1]},
            "column_types": {name: type_ for name, (type_, _) in row.items()},
            "after": {name: value for name, (_, value) in row.items()},
        }
        for row in rows
    ]


def test_a_snapshot_and_later_changes_give_what_select_gives(site, spanner, bigquery):
    spanner.ddl(samples.TABLE)
    spanner.commit(*samples.INSERTS)
    spanner.create_stream()
    sink = BigQuerySink(bigquery)
    copy(site, spanner, sink)
    assert_mirror(sink, as_inserts(spanner, "Samples"))

    spanner.commit(update("Samples", Id=1, **{n: v[0] for n, v in samples.COLUMNS.items()}))
    spanner.ddl("ALTER TABLE `Samples` ADD COLUMN `Added` DATE")
    spanner.commit(delete("Samples", 0), insert("Samples", Id=9, Added="2026-01-02"))
    spanner.commit(delete("Samples", 2), insert("Samples", Id=2, Added="0001-01-01"))
    site.drain(spanner, sink, start="snapshot", end=spanner.now())
    assert_mirror(sink, as_inserts(spanner, "Samples"))
