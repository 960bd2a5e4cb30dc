"""Snapshots on Google's emulator: awkward keys, what a stream watches, and what follows them."""

import itertools

import pytest
import samples
from bank_writer import TABLES, BankWriter
from samples import VALUES
from selected import (
    assert_folds_to_tables,
    assert_in_order,
    assert_snapshot_then_changes,
    fold,
)
from sinks import FaultySink
from spanner_emulator import delete, insert, update
from typed import TypedSink

pytestmark = pytest.mark.emulator

KEYS = {
    "BOOL": VALUES["BOOL"][:2],
    "INT64": VALUES["INT64"],
    "FLOAT64": [-1e300, 1e-300, 0.1, 2.0, 1e21],
    "STRING(MAX)": [*VALUES["STRING(MAX)"], "a", "B", "\uffff", "😀"],
    "BYTES(MAX)": [*VALUES["BYTES(MAX)"], b"\xff", b"\0\0"],
    "DATE": VALUES["DATE"],
    "TIMESTAMP": VALUES["TIMESTAMP"],
    "NUMERIC": VALUES["NUMERIC"],
}


def copy(site, spanner, sink, **source):
    """Runs a connector until its snapshot is complete."""
    worker = site.start(spanner, sink, start="snapshot", **source)
    worker.wait_for_log("snapshot: every table is read")
    return worker.stop()


def failing_sink(site, after):
    """A sink that stops the connector once, after it has taken this many records."""
    (flag := site.directory / "fail").touch()
    fault = {"fail_once": flag, "fail_with": "fatal", "fail_after": after}
    return FaultySink(site.directory, "failing", **fault)


def test_a_copied_row_has_the_key_and_the_values_of_a_streamed_one(site, spanner, typed_lake):
    """Each table has enough rows for several key ranges. PostgreSQL's keys are never NULL,
    descending or numeric."""
    is_googlesql, rows = spanner.dialect == "googlesql", {}
    for type_, values in KEYS.items():
        if type_ == "NUMERIC" and not is_googlesql:
            continue
        table = samples.name_of(type_)
        key = "`K` DESC, `N`" if is_googlesql and len(rows) % 2 else "`K`, `N`"
        spanner.ddl(
            f"CREATE TABLE `{table}` (`N` INT64, `K` {type_}, `V` INT64) PRIMARY KEY ({key})"
        )
        values = values + [None] * is_googlesql
        rows[table] = list(itertools.product(values, range(600 // len(values))))
        spanner.commit(*(insert(table, K=k, N=n, V=0) for k, n in rows[table]))
    spanner.create_stream()
    copy(site, spanner, typed_lake)
    for table, keys in rows.items():
        spanner.commit(*(update(table, K=k, N=n, V=1) for k, n in keys if n == 0))
        spanner.commit(*(delete(table, k, n) for k, n in keys if n == 1))
    site.drain(spanner, typed_lake, start="snapshot")
    assert_snapshot_then_changes(typed_lake.records(), spanner, list(rows))
    assert_folds_to_tables(typed_lake.records(), spanner, list(rows))


def test_a_snapshot_keeps_the_values_that_the_emulators_streams_do_not(site, spanner, typed_lake):
    spanner.ddl(
        "CREATE TABLE `T` (`Id` INT64 NOT NULL, `F` FLOAT64, `At` TIMESTAMP, `A` ARRAY<INT64>) "
        "PRIMARY KEY (`Id`)"
    )
    for row, number in enumerate(["NaN", "Infinity", "-Infinity"]):
        time = f"1969-12-31T23:59:59.00000{row}Z"
        spanner.commit(insert("T", Id=row, F=number, At=time, A=[None, row]))
    spanner.create_stream()
    copy(site, spanner, typed_lake)
    assert_folds_to_tables(typed_lake.records(), spanner, ["T"])


def test_a_snapshot_has_every_type(site, spanner, typed_lake):
    spanner.ddl(samples.TABLE)
    spanner.commit(*samples.INSERTS)
    spanner.create_stream()
    copy(site, spanner, typed_lake)
    assert_folds_to_tables(typed_lake.records(), spanner, ["Samples"])


def test_an_interrupted_snapshot_of_changing_tables_meets_the_stream_exactly(site, spanner):
    writer = BankWriter(spanner)
    writer.write(20)
    spanner.commit(*(insert("Accounts", Id=row) for row in range(100, 1500)))
    spanner.create_stream(None)
    sink = TypedSink(site.directory, rows="lookup", commit_interval="1ms")
    failing = failing_sink(site, after=700)
    with writer:
        site.start(spanner, sink, failing, start="snapshot", snapshot_parallelism=1).failure()
        writer.wait_for(3)
        worker = site.run()
        worker.wait_for_records(failing, 701)
        worker.kill()
        writer.wait_for(3)
    site.drain(spanner, sink, failing, start="snapshot")
    assert_snapshot_then_changes(sink.records(), spanner, TABLES)
    assert {mod["id"] for mod in failing.records()} == {record["id"] for record in sink.records()}


@pytest.mark.parametrize("role", [None, "reader"])
def test_a_snapshot_has_only_what_the_stream_watches(site, spanner, typed_lake, role):
    """The emulator ignores a role, but under one spanline tries a SELECT on each whole table."""
    tables = "Whole", "Part", "Keys", "Unwatched"
    for table in tables:
        spanner.ddl(f"CREATE TABLE `{table}` (`Id` INT64, `A` INT64, `B` INT64) PRIMARY KEY (`Id`)")
    spanner.ddl(
        "CREATE VIEW `Seen` SQL SECURITY INVOKER AS SELECT `Whole`.`Id` AS `Id` FROM `Whole`"
    )
    spanner.commit(*(insert(table, Id=1, A=1, B=1) for table in tables))
    spanner.ddl("CREATE CHANGE STREAM `Other` FOR `Part`(`A`), `Unwatched`")
    spanner.create_stream(watching="`Whole`, `Part`(`B`), `Keys`()")
    copy(site, spanner, typed_lake, role=role)
    spanner.commit(*(insert(table, Id=2, A=2, B=2) for table in tables))
    site.drain(spanner, typed_lake, start="snapshot", role=role)
    assert_in_order(typed_lake.records())
    assert fold(typed_lake.records()) == {
        table: spanner.select(f"SELECT {columns} FROM `{table}` ORDER BY `Id`")
        for table, columns in [("Whole", "*"), ("Part", "`Id`, `B`"), ("Keys", "`Id`")]
    }


def test_a_stream_for_all_covers_named_schemas_but_no_views_or_indexes(site, spanner):
    tables = ["Events", "audit.Events", "Order"]
    spanner.ddl(
        "CREATE SCHEMA `audit`",
        "CREATE TABLE `Events` (`Id` INT64, `A` INT64, `B` INT64) PRIMARY KEY (`Id`)",
        "CREATE TABLE `audit`.`Events` (`B` INT64, `Id` INT64, `A` INT64) PRIMARY KEY (`Id`)",
        "CREATE TABLE `Order` (`Id` INT64, `A` INT64, `B` INT64, `Select` BOOL) PRIMARY KEY (`Id`)",
        "CREATE INDEX `ByA` ON `Events` (`A`)",
        "CREATE VIEW `Seen` SQL SECURITY INVOKER AS SELECT `Events`.`Id` AS `Id` FROM `Events`",
    )
    spanner.commit(*(insert(table, Id=1, A=n, B=-n) for n, table in enumerate(tables)))
    spanner.create_stream(None)
    sink = TypedSink(site.directory, rows="lookup")
    copy(site, spanner, sink)
    spanner.commit(*(update(table, Id=1, A=9) for table in tables))
    site.drain(spanner, sink, start="snapshot")
    assert_snapshot_then_changes(sink.records(), spanner, tables)


def test_a_snapshot_and_look_ups_know_each_kind_of_column(site, spanner):
    special = {
        "googlesql": "`Text` STRING(9), `Vector` ARRAY<FLOAT32>(vector_length=>2), "
        "`Tokens` TOKENLIST AS (TOKENIZE_FULLTEXT(`Text`)) HIDDEN",
        "postgresql": "`Text` text, `Vector` real[], `Codes` character varying(3)[]",
    }
    spanner.ddl(
        f"CREATE TABLE `T` (`Id` INT64, `A` INT64, {special[spanner.dialect]}, "
        "`At` TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (`Id`)"
    )
    spanner.commit(insert("T", Id=1, Text="é", Vector=[1.0, 0.5], At="spanner.commit_timestamp()"))
    spanner.create_stream(None)
    sink = TypedSink(site.directory, rows="lookup")
    copy(site, spanner, sink)
    spanner.commit(update("T", Id=1, A=1))
    site.drain(spanner, sink, start="snapshot")
    assert_snapshot_then_changes(sink.records(), spanner, ["T"])


def test_a_stream_that_watches_nothing_has_an_empty_snapshot(site, spanner, lake):
    BankWriter(spanner).write(3)
    spanner.ddl("CREATE CHANGE STREAM `Everything`")
    worker = site.start(spanner, lake, start="snapshot")
    worker.wait_for_log("watches no table, so the snapshot is empty")
    worker.stop()
    assert not lake.records()
