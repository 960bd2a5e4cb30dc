"""Change streams on Google's emulator: types, capture types, look-ups, repartitions and replays."""

import json
import re

import pytest
import samples
from api import serve
from bank_writer import TABLES, BankWriter
from selected import assert_changes, assert_folds_to_tables, assert_same_rows
from sinks import FileSink, json_lines
from spanner_emulator import delete, insert, update
from truth import utc
from typed import PARTIAL, WHOLE, TypedSink
from worker import connector

pytestmark = pytest.mark.emulator


@pytest.mark.parametrize("capture", [WHOLE, *PARTIAL])
def test_every_type_comes_as_select_gives_it(site, spanner, capture):
    spanner.ddl(samples.TABLE)
    spanner.create_stream(capture)
    samples.write_every_value(spanner)
    sink = TypedSink(site.directory, rows=None if capture == WHOLE else "lookup")
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["Samples"])


@pytest.mark.parametrize("capture", [None, "NEW_VALUES", "NEW_ROW"])
def test_look_ups_give_whole_rows_while_the_tables_change(site, spanner, capture):
    writer, sink = BankWriter(spanner), TypedSink(site.directory, rows="lookup")
    spanner.create_stream(capture)
    writer.write(30)
    with writer:
        worker = site.start(spanner, sink)
        worker.wait_for_records(sink, 1)
        writer.wait_for(10)
    worker.stop()
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, TABLES)


@pytest.mark.parametrize(
    "capture, updated_old, updated_new, deleted_old",
    [
        ("OLD_AND_NEW_VALUES", "A", "A", "AB"),
        ("NEW_VALUES", "", "A", ""),
        ("NEW_ROW", "", "AB", ""),
        (WHOLE, "A", "AB", "AB"),
    ],
)
def test_a_capture_type_decides_which_columns_a_change_has(
    site, spanner, capture, updated_old, updated_new, deleted_old
):
    spanner.ddl("CREATE TABLE `T` (`Id` INT64 NOT NULL, `A` INT64, `B` BOOL) PRIMARY KEY (`Id`)")
    spanner.create_stream(capture)
    writes = insert("T", Id=7, A=1, B=True), update("T", Id=7, A=2), delete("T", 7)
    commits = [spanner.commit(write) for write in writes]
    mods = FileSink(site.directory, "mods")
    captured = TypedSink(site.directory, "captured", rows="captured")
    site.drain(spanner, mods, captured)

    def values(at, names):
        (row,) = spanner.rows("T", at, convert=lambda _, value: value)
        return {name: row[name] for name in names}

    def sides(mod):
        return [json.loads(mod[side] or "null") for side in ("oldValuesJson", "newValuesJson")]

    first, second, _ = commits
    assert [sides(mod) for mod in mods.records()] == [
        [None, values(first, "AB")],
        [values(first, updated_old), values(second, updated_new)],
        [values(second, deleted_old), None],
    ]
    assert [
        (m["keysJson"], m["valueCaptureType"], m["commitTimestamp"]) for m in mods.records()
    ] == [('{"Id":"7"}', capture, commit) for commit in commits]
    updated = captured.records()[1]
    assert set(updated["missing_after"]) == set("AB") - set(updated_new)
    (row,) = spanner.rows("T", second)
    assert updated["after"] == row | dict.fromkeys(updated["missing_after"])


def test_statements_and_cascades_give_a_change_for_each_row(site, spanner):
    writer, sink = BankWriter(spanner), TypedSink(site.directory, rows="lookup")
    spanner.create_stream(None)
    writer.write(20)
    spanner.execute("INSERT INTO `Accounts` (`Id`, `Version`) VALUES (100, 1), (101, 1)")
    spanner.execute("UPDATE `Accounts` SET `Version` = -`Version` WHERE `Id` > 3")
    spanner.execute("DELETE FROM `Accounts` WHERE `Id` < 101")
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, TABLES)
    assert ("Transfers", "DELETE") in {(r["table"], r["op"]) for r in sink.records()}


def test_a_large_transaction_and_a_large_value_come_whole(site, spanner):
    spanner.ddl(
        "CREATE TABLE `T` (`Id` INT64 NOT NULL, `A` STRING(MAX), `B` INT64) PRIMARY KEY (`Id`)"
    )
    spanner.create_stream(None)
    spanner.commit(*(insert("T", Id=row, A=f"row {row}") for row in range(1200)))
    spanner.commit(update("T", Id=0, A="é" * 700_000))
    spanner.commit(*(update("T", Id=row, B=row) for row in range(1200)))
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["T"])


def test_kills_among_splits_and_merges_lose_and_repeat_nothing(site, emulate):
    spanner = emulate(partition_seconds=1)
    writer, sink = BankWriter(spanner), TypedSink(site.directory, rows="lookup")
    spanner.create_stream(None)
    spanner_records = TypedSink(site.directory, "records", format="record")
    sinks = sink, spanner_records

    def partitions():
        return {record["partitionToken"] for record in spanner_records.records()}

    with writer:
        for generations in range(2, 5):
            worker = site.start(spanner, *sinks)
            worker.wait_until(lambda n=generations: len(partitions()) >= n, "another partition")
            worker.kill()
            writer.wait_for(3)
    site.drain(spanner, *sinks)
    # The emulator moves rows between unrelated partitions, so only the ids give their order.
    records = sorted(sink.records(), key=lambda record: record["id"])
    assert_changes(records, spanner, TABLES)
    assert_folds_to_tables(records, spanner, TABLES)


def test_start_and_end_are_inclusive_and_a_replay_gives_the_same_records(site, spanner):
    writer, sink = BankWriter(spanner), TypedSink(site.directory)
    spanner.create_stream()
    writer.write(20)
    commits = spanner.commits[3:17]
    site.drain(spanner, sink, start=commits[0], end=commits[-1])
    assert_changes(sink.records(), spanner, TABLES, commits)

    interval = "--from", commits[2], "--to", commits[-3]
    site.spanline("replay", site.config, "--name", "again", *interval).wait()
    replayed = TypedSink(sink.path / "_replays", "again").records()
    assert_changes(replayed, spanner, TABLES, commits[2:-2])
    assert all(record in sink.records() for record in replayed)


def test_a_rewind_sends_the_later_changes_again(site, spanner):
    writer, sink = BankWriter(spanner), TypedSink(site.directory)
    spanner.create_stream()
    writer.write(10)
    api = serve(site, [connector(spanner, sink)])
    api.wait_for_watermark(spanner.last_commit)
    site.env["SPANLINE_URL"] = api.url
    site.spanline("connectors", "stop", "bank").wait()
    earlier = set(sink.files())
    site.spanline("connectors", "rewind", "bank", "--to", spanner.commits[5]).wait()
    site.spanline("connectors", "resume", "bank").wait()
    api.wait_for_watermark(spanner.now())
    api.worker.stop()
    for path in earlier:
        path.unlink()
    assert_changes(sink.records(), spanner, TABLES, spanner.commits[5:])


def test_a_start_before_the_stream_is_refused_with_a_time_that_works(site, spanner, typed_lake):
    writer, too_early = BankWriter(spanner), spanner.now()
    spanner.create_stream()
    writer.write(5)
    message = site.start_bounded(spanner, typed_lake, start=too_early).failure()
    earliest = re.search(r'use "earliest" or a time after (\S+)', message)[1]
    site.drain(spanner, typed_lake, start=utc(earliest, microseconds=1))
    assert_changes(typed_lake.records(), spanner, TABLES)


def test_unwrapped_debezium_rows_and_tail_agree_with_select(site, spanner):
    writer = BankWriter(spanner)
    spanner.create_stream(None)
    writer.write(20)
    settings = {"format": "debezium", "rows": "lookup", "unwrap": True, "tables": ["Accounts"]}
    sink = TypedSink(site.directory, **settings)
    site.drain(spanner, sink)
    interval = "--start", "earliest", "--end", spanner.last_commit
    tail = site.spanline("tail", spanner.database, spanner.stream, *interval).wait()

    columns = "Id", "Owner", "Version"
    expected = spanner.select("SELECT `Id`, `Owner`, `Version` FROM `Accounts`")
    latest = {row["Id"]: row for row in sink.records()}.values()
    kept = [row for row in latest if row["__deleted"] == "false"]
    assert_same_rows([{name: row[name] for name in columns} for row in kept], expected)
    printed = [mod for mod in json_lines(tail.output) if mod["tableName"] == "Accounts"]
    assert len(printed) == len(sink.records())
    last_kinds = {json.loads(mod["keysJson"])["Id"]: mod["modType"] for mod in printed}
    assert {int(key) for key, kind in last_kinds.items() if kind != "DELETE"} == {
        row["Id"] for row in expected
    }
