"""Schema changes on Google's emulator, and the statements that messages and the manual advise."""

import re

import pytest
from bank_writer import TABLES, BankWriter
from selected import assert_changes, fold
from spanner_emulator import delete, insert, update
from typed import WHOLE, TypedSink

from simulator import REPOSITORY

pytestmark = pytest.mark.emulator

TABLE = "CREATE TABLE `T` (`Id` INT64 NOT NULL, `A` INT64, `B` STRING(MAX)) PRIMARY KEY (`Id`)"

# Each statement, with the writes that follow it.
MIGRATIONS = [
    ("ALTER TABLE `T` ADD COLUMN `C` DATE", [update("T", Id=1, C="2026-01-02")]),
    ("ALTER TABLE `T` ADD COLUMN `D` INT64 DEFAULT (5)", [update("T", Id=2, A=20)]),
    ("ALTER TABLE `T` DROP COLUMN `B`", [update("T", Id=1, A=10)]),
    ("ALTER TABLE `T` ADD COLUMN `B` BOOL", [update("T", Id=2, A=21), insert("T", Id=3, B=True)]),
    ("CREATE INDEX `ByA` ON `T` (`A`)", [update("T", Id=3, A=30), delete("T", 1)]),
]


@pytest.mark.parametrize("is_live", [True, False], ids=["live", "backlog"])
@pytest.mark.parametrize("capture", [WHOLE, None])
def test_each_change_has_the_columns_of_its_time(site, spanner, capture, is_live):
    spanner.ddl(TABLE)
    spanner.create_stream(capture)
    sink = TypedSink(site.directory, rows="lookup")
    spanner.commit(insert("T", Id=1, A=1, B="one"), insert("T", Id=2, A=2, B="two"))
    worker, count = is_live and site.start(spanner, sink), 2
    for statement, writes in MIGRATIONS:
        if worker:
            worker.wait_for_records(sink, count)
        spanner.ddl(statement)
        spanner.commit(*writes)
        count += len(writes)
    if worker:
        worker.wait_for_records(sink, count)
        worker.stop()
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["T"])


def test_a_column_may_change_its_type(site, spanner):
    spanner.ddl(TABLE)
    spanner.create_stream(None)
    spanner.commit(insert("T", Id=1, A=1, B="é"))
    spanner.commit(update("T", Id=1, A=2))
    retype = "TYPE bytea" if spanner.dialect == "postgresql" else "BYTES(MAX)"
    spanner.ddl(f"ALTER TABLE `T` ALTER COLUMN `B` {retype}")
    spanner.commit(update("T", Id=1, A=3))
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["T"])
    assert sink.records()[-1]["after"]["B"] == "é".encode()


def test_a_table_may_be_created_again_with_other_types(site, spanner):
    spanner.ddl(TABLE)
    spanner.create_stream(None)
    spanner.commit(insert("T", Id=1, A=1))
    spanner.commit(update("T", Id=1, A=2))
    spanner.ddl(
        "DROP TABLE `T`", "CREATE TABLE `T` (`Id` DATE, `A` BOOL, `C` JSON) PRIMARY KEY (`Id`)"
    )
    spanner.commit(insert("T", Id="2026-01-02", A=True))
    spanner.commit(update("T", Id="2026-01-02", A=False))
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["T"])


def test_a_stream_that_is_dropped_and_created_again_is_never_passed_over(site, spanner, typed_lake):
    writer = BankWriter(spanner)
    spanner.create_stream()
    writer.write(1)
    worker = site.start(spanner, typed_lake)
    worker.wait_for_records(typed_lake, 1)
    spanner.ddl("DROP CHANGE STREAM `Everything`")
    assert "check the database and stream settings" in worker.failure()
    spanner.create_stream()
    writer.write(3)
    assert 'a new name and start = "earliest"' in site.run().failure()
    anew = TypedSink(site.directory, "anew")
    site.drain(spanner, anew, name="anew")
    assert_changes(anew.records(), spanner, TABLES, spanner.commits[1:])


def test_a_table_may_come_and_go_while_the_connector_runs(site, spanner):
    writer, sink = BankWriter(spanner), TypedSink(site.directory, rows="lookup")
    spanner.create_stream(None)
    writer.write(1)
    worker = site.start(spanner, sink)
    worker.wait_for_records(sink, 1)
    spanner.ddl(TABLE)
    commits = [spanner.commit(insert("T", Id=1, B="b")), spanner.commit(update("T", Id=1, A=1))]
    spanner.ddl("DROP TABLE `T`")
    writer.write(1)
    worker.wait_until(lambda: len(of_table(sink, "T")) == 2, "the new table's changes")
    worker.stop()
    site.drain(spanner, sink)
    assert_changes(of_table(sink, "T"), spanner, ["T"], commits)
    assert_changes(of_table(sink, *TABLES), spanner, TABLES)


def of_table(sink, *tables):
    return [record for record in sink.records() if record["table"] in tables]


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_a_renamed_table_goes_on_under_its_new_name_unless_a_mask_names_the_old(site, spanner):
    """The emulator's PostgreSQL cannot keep a synonym, without which the table's records end."""
    spanner.ddl(TABLE)
    spanner.create_stream()
    plain = TypedSink(site.directory, "plain")
    masked = TypedSink(site.directory, "masked", mask_columns=["T.B=null"])
    before = spanner.commit(insert("T", Id=1, B="secret"))
    site.drain(spanner, plain, masked)
    spanner.ddl("ALTER TABLE `T` RENAME TO `U`, ADD SYNONYM `T`")
    after = spanner.commit(update("U", Id=1, A=1))
    assert re.search(
        r"\bT\b.*\bU\b|\bU\b.*\bT\b", site.start_bounded(spanner, plain, masked).failure()
    )
    masked.settings["mask_columns"].append("U.B=null")
    site.drain(spanner, plain, masked)
    assert_changes(of_table(plain, "T"), spanner, ["T"], [before])
    assert_changes(of_table(plain, "U"), spanner, ["U"], [after])
    assert [record["after"]["B"] for record in masked.records()] == [None, None]


def test_a_stream_may_change_what_it_watches(site, spanner):
    spanner.ddl(TABLE)
    spanner.create_stream(None, watching="`T`(`A`)")
    spanner.commit(insert("T", Id=1, A=1, B="one"))
    narrow = spanner.commit(update("T", Id=1, A=2))
    spanner.ddl("ALTER CHANGE STREAM `Everything` SET FOR ALL")
    spanner.commit(update("T", Id=1, A=3))
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(spanner, sink)
    assert fold(sink.records()[:2])["T"] == spanner.select("SELECT `Id`, `A` FROM `T`", narrow)
    assert_changes(sink.records()[2:], spanner, ["T"], [spanner.last_commit])


def test_generated_columns_are_left_out_unless_they_are_keys(site, spanner):
    spanner.ddl(
        "CREATE TABLE `T` (`Id` INT64 NOT NULL, `Shard` INT64 NOT NULL AS (`Id` + 1) STORED, "
        "`A` INT64, `B` INT64, `Twice` INT64 AS (`A` * 2) STORED) PRIMARY KEY (`Shard`, `Id`)"
    )
    spanner.create_stream(None)
    spanner.execute("INSERT INTO `T` (`Id`, `A`, `B`) VALUES (1, 1, 1)")
    spanner.execute("UPDATE `T` SET `A` = 2 WHERE `Id` = 1")
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(spanner, sink)
    assert [record["after"] for record in sink.records()] == [
        spanner.select("SELECT `Id`, `Shard`, `A`, `B` FROM `T`", commit)[0]
        for commit in spanner.commits
    ]


def test_the_advised_statement_creates_the_stream(site, spanner, lake):
    writer = BankWriter(spanner)
    message = site.start(spanner, lake).failure()
    spanner.ddl_as_written(re.search(r"create one with (CREATE .* FOR ALL)", message)[1])
    writer.write(1)
    site.drain(spanner, lake)
    assert {mod["commitTimestamp"] for mod in lake.records()} == {spanner.last_commit}


def test_the_advised_statement_makes_the_stream_capture_whole_rows(site, spanner, typed_lake):
    writer = BankWriter(spanner)
    spanner.create_stream(None)
    message = site.start(spanner, typed_lake).failure()
    spanner.ddl_as_written(re.search(r"`(ALTER .*?)`", message)[1])
    writer.write(20)
    site.drain(spanner, typed_lake)
    assert_changes(typed_lake.records(), spanner, TABLES)


def test_the_advised_statement_ends_a_streams_exclusions(site, spanner, typed_lake):
    """The emulator's catalogue lists no exclusions, so the message comes from the simulator."""
    simulator = site.simulate(dialect=spanner.dialect, exclusion=["exclude_delete"])
    message = site.start(simulator, typed_lake, start="snapshot").failure()
    site.env |= spanner.env
    spanner.stream = simulator.stream
    spanner.ddl(TABLE)
    spanner.create_stream()
    spanner.ddl(f"ALTER CHANGE STREAM `{spanner.stream}` SET OPTIONS (exclude_delete = true)")
    spanner.ddl_as_written(re.search(r"`(ALTER .*?)`", message)[1])
    spanner.commit(insert("T", Id=1))
    spanner.commit(delete("T", 1))
    site.drain(spanner, typed_lake)
    assert_changes(typed_lake.records(), spanner, ["T"])


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_the_manuals_statements_raise_retention(site, spanner, lake):
    """The emulator allows a stream no more than 7d, and does not list the version retention."""

    def statement(page, pattern):
        return re.search(pattern, (REPOSITORY / "docs/guide" / page).read_text())[0]

    BankWriter(spanner)
    spanner.ddl("CREATE CHANGE STREAM `Everything` FOR ALL OPTIONS (retention_period = '1d')")
    worker = site.start(spanner, lake)
    worker.wait_for_log("retention 1d")
    versions = statement("snapshots-and-backfills.md", r"ALTER DATABASE \w+ SET OPTIONS \(.*?\)")
    changes = statement("monitoring.md", r"ALTER CHANGE STREAM \w+ SET OPTIONS \(.*?\)")
    spanner.ddl_as_written(versions, changes.replace("30d", "7d"))
    worker.wait_for_log("retention_period is now 7d")
    worker.stop()
