"""Parquet files of a database on Google's emulator, as pyarrow and DuckDB read them."""

import lake_guide
import pytest
import samples
from extremes import Extremes
from lake_readers import duckdb_rows, new_duckdb, read_with_duckdb, read_with_pyarrow
from selected import assert_changes, assert_same_rows
from spanner_emulator import delete, insert, update
from test_emulator_snapshots import copy
from typed import TypedSink, exact, nanos_in

pytestmark = pytest.mark.emulator

READERS = read_with_pyarrow, read_with_duckdb
ABSENT_FROM_THE_EMULATOR = "UUID", "PROTO", "ENUM"


def in_the_guides_view(folder, query):
    return duckdb_rows(new_duckdb().execute(lake_guide.duckdb_sql(folder)), query)


@pytest.mark.parametrize("codec", ["snappy", "zstandard"])
def test_the_changes_of_every_type_are_as_select_gives_them(site, spanner, codec):
    spanner.ddl(samples.TABLE)
    spanner.create_stream()
    spanner.commit(*samples.INSERTS)
    for name, values in samples.COLUMNS.items():
        spanner.commit(*(update("Samples", Id=n, **{name: values[n - 1]}) for n in samples.IDS))
    spanner.commit(delete("Samples", 0))
    sink = TypedSink(site.directory, **lake_guide.SINK, codec=codec)
    site.drain(spanner, sink)
    for read in READERS:
        assert_changes(read(sink.files()), spanner, ["Samples"])
    rows = in_the_guides_view(sink.path / "Samples", "SELECT * EXCLUDE nanos_after FROM accounts")
    assert_same_rows(rows, spanner.rows("Samples"))


def writable(value):
    """The emulator takes the largest FLOAT32 only with all its digits."""
    if isinstance(value, list):
        return list(map(writable, value))
    return 3.4028234663852886e38 if value == 3.4028235e38 else value


def test_a_snapshot_has_the_extremes_that_the_emulators_change_records_lack(site, spanner):
    """NaN, the infinities, nanoseconds and NULL elements are written before there is a stream."""
    table, columns = Extremes(spanner.dialect), {}
    for name, type_ in table.scalars.items():
        if (code := type_["code"]) not in ABSENT_FROM_THE_EMULATOR:
            spelled = f"{code}(MAX)" if code in ("STRING", "BYTES") else code
            columns |= {name: spelled, f"{name}s": f"ARRAY<{spelled}>"}
    definitions = ", ".join(f"`{name}` {spelled}" for name, spelled in columns.items())
    spanner.ddl(f"CREATE TABLE `T` (`Id` INT64, {definitions}) PRIMARY KEY (`Id`)")
    for key, row in enumerate(table.rows):
        spanner.commit(insert("T", Id=key, **{name: writable(row[name]) for name in columns}))
    spanner.create_stream()
    sink = TypedSink(site.directory, **lake_guide.SINK)
    copy(site, spanner, sink)

    query = "SELECT * FROM `T` ORDER BY `Id`"
    spelled = spanner.select(query, convert=lambda _, value: value)
    nanos = [nanos_in({"At": row["At"], "Ats": row["Ats"]}) for row in spelled]
    assert any(nanos)
    for read in READERS:
        records = sorted(read(sink.files()), key=lambda record: record["after"]["Id"])
        assert exact([record["after"] for record in records]) == exact(spanner.select(query))
        assert [record["nanos_after"] for record in records] == nanos


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_the_guides_view_equals_the_table_after_columns_are_added_and_dropped(site, spanner):
    spanner.ddl(
        "CREATE TABLE Accounts (Id INT64, Note STRING(9), Balance NUMERIC) PRIMARY KEY (Id)"
    )
    spanner.create_stream()
    large = "1" + "0" * 27 + ".000000001"
    spanner.commit(*(insert("Accounts", Id=key, Note=b"old", Balance=large) for key in range(3)))
    spanner.ddl("ALTER TABLE Accounts ADD COLUMN Opened DATE")
    spanner.commit(update("Accounts", Id=0, Opened="2026-01-02", Balance="-0.1"))
    spanner.ddl("ALTER TABLE Accounts DROP COLUMN Note")
    spanner.commit(insert("Accounts", Id=3, Balance="0.25"), delete("Accounts", 1))
    sink = TypedSink(site.directory, **lake_guide.SINK)
    site.drain(spanner, sink)
    for query in "SELECT Id, Balance, Opened FROM accounts", "SELECT sum(Balance) t FROM accounts":
        assert_same_rows(in_the_guides_view(sink.path / "Accounts", query), spanner.select(query))
