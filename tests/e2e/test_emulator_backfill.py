"""Backfills on Google's emulator: live writes and kills, awkward keys, and schema changes."""

import itertools
import json
import random
import time

import pytest
import samples
from api import Api
from bank_writer import TABLES, BankWriter
from copies import (
    BACKFILL,
    ask,
    assert_unbroken,
    serve_bank,
    table_states,
    wait_for_copy,
)
from kafka_sink import KafkaSink
from selected import assert_folds_to_tables, assert_same_rows, fold
from sinks import FaultySink
from spanner_emulator import delete, insert, update
from test_backfill_automatic import starts
from test_emulator_snapshots import KEYS
from typed import TypedSink

pytestmark = pytest.mark.emulator


def finish(api, spanner, kind="backfill"):
    wait_for_copy(api, kind)
    api.wait_for_watermark(spanner.now())
    api.worker.stop()


def backfill_through_kills(site, spanner, *sinks):
    """A backfill here is quick, so it is asked for again whenever a kill has come too late."""
    writer, chance = BankWriter(spanner, pause_seconds=0.02), random.Random(1)
    writer.write(20)
    spanner.commit(*(insert("Accounts", Id=n) for n in range(-400, 400) if not 0 <= n < 12))
    spanner.create_stream()
    api = serve_bank(site, spanner, *sinks, start="now", snapshot_parallelism=1)
    with writer:
        for _ in range(5):
            api.call("POST", BACKFILL, {})
            time.sleep(chance.uniform(0, 0.8))
            api.worker.kill()
            api = Api(site.run())
            api.wait_for_state("RUNNING")
        wait_for_copy(api)
    finish(api, spanner)


def test_kills_under_live_writes_leave_files_with_each_keys_row(site, spanner, typed_lake):
    backfill_through_kills(site, spanner, typed_lake)
    assert_unbroken(typed_lake.records())
    assert_folds_to_tables(typed_lake.records(), spanner, TABLES)


@pytest.mark.slow
def test_kills_under_live_writes_leave_a_compacted_topic_with_each_keys_row(site, spanner, broker):
    bus = KafkaSink(broker, format="mutation", encoding="json", tombstones=True)
    bus.settings["tables"] = ["Accounts"]
    broker.create(bus.name, "cleanup.policy=compact", partitions=3)
    backfill_through_kills(site, spanner, bus)
    assert_unbroken(bus.records())
    last = {message["key"]: message["value"] for message in bus.messages()}
    rows = [json.loads(value)["after"] for value in last.values() if value is not None]
    assert_same_rows(
        [{name: row[name] for name in ("Id", "Owner", "Version")} for row in rows],
        spanner.select("SELECT `Id`, `Owner`, `Version` FROM `Accounts`"),
    )


def create_a_table_for_each_key_type(spanner):
    """Returns each table's keys. PostgreSQL's are never NULL, descending or numeric."""
    shapes = [(type_, "`K`, `N`", []) for type_ in KEYS if type_ != "NUMERIC"]
    if spanner.dialect == "googlesql":
        orders = itertools.cycle(["`K`, `N`", "`N`, `K` DESC"])
        shapes = [(type_, next(orders), [None]) for type_ in KEYS]
    rows = {}
    for type_, key, null in shapes:
        table, columns = samples.name_of(type_), f"`N` INT64, `K` {type_}, `V` INT64 NOT NULL"
        spanner.ddl(f"CREATE TABLE `{table}` ({columns}) PRIMARY KEY ({key})")
        rows[table] = list(itertools.product(KEYS[type_] + null, range(3)))
        spanner.commit(*(insert(table, K=k, N=n, V=0) for k, n in rows[table]))
    return rows


def test_a_repair_finds_keys_of_every_type_and_deletes_those_without_a_row(site, spanner):
    rows = create_a_table_for_each_key_type(spanner)
    spanner.create_stream()
    sink = TypedSink(site.directory)
    api = serve_bank(site, spanner, sink, start="now")
    ask(api)
    finish(api, spanner)
    assert_folds_to_tables(sink.records(), spanner, list(rows))

    # The sink misses these changes.
    api = serve_bank(site, spanner, sink, start="now")
    api.stop()
    for table, keys in rows.items():
        spanner.commit(*(update(table, K=k, N=n, V=1) for k, n in keys if n == 0))
        spanner.execute(f"DELETE FROM `{table}` WHERE `N` = 1")
    api.expect(200, "POST", "/spanline/connectors/bank/rewind", {"to": spanner.now(), "skip": True})
    api.resume()
    copied, keys = len(sink.records()), {}
    for record in sink.records():
        if record["after"]["N"] < 2:
            keys.setdefault(record["table"], []).append(json.loads(record["key"]))
    ask(api, keys=keys)
    finish(api, spanner, "repair")
    assert len(sink.records()) == copied + sum(map(len, keys.values()))
    assert_folds_to_tables(sink.records(), spanner, list(rows))


def create_tables(spanner, *tables, rows=3, text=""):
    for table in tables:
        spanner.ddl(
            f"CREATE TABLE `{table}` (`Id` INT64, `A` INT64, `Text` STRING(MAX)) PRIMARY KEY (`Id`)"
        )
        spanner.commit(*(insert(table, Id=n, A=0, Text=text) for n in range(rows)))


@pytest.mark.parametrize("is_quiet", [True, False])
def test_a_table_that_joins_the_stream_is_backfilled(site, spanner, typed_lake, is_quiet):
    create_tables(spanner, "Old", "Joins")
    spanner.create_stream(watching="`Old`")
    api = serve_bank(site, spanner, typed_lake, start="snapshot")
    wait_for_copy(api, "snapshot")
    spanner.ddl("ALTER CHANGE STREAM `Everything` SET FOR `Old`, `Joins`")
    if not is_quiet:
        spanner.commit(update("Joins", Id=0, A=1), delete("Joins", 1))
    wait_for_copy(api)
    assert table_states(api) == {("lake", "Joins"): "done"}
    finish(api, spanner)
    assert_unbroken(typed_lake.records())
    assert_folds_to_tables(typed_lake.records(), spanner, ["Old", "Joins"])
    assert starts(api) == 3


def test_a_table_that_is_created_under_for_all_needs_no_backfill(site, spanner, typed_lake):
    create_tables(spanner, "Old")
    spanner.create_stream()
    api = serve_bank(site, spanner, typed_lake, start="snapshot")
    wait_for_copy(api, "snapshot")
    create_tables(spanner, "Live")
    finish(api, spanner, "snapshot")
    create_tables(spanner, "Stopped")
    finish(serve_bank(site, spanner, typed_lake, start="snapshot"), spanner, "snapshot")
    assert {record["table"] for record in typed_lake.records() if record["snapshot"]} == {"Old"}
    assert_folds_to_tables(typed_lake.records(), spanner, ["Old", "Live", "Stopped"])


def change_half_way(site, spanner, sink, *statements):
    """A stalled sink lets the first range of Big fill the memory, so that the rest is unread."""
    create_tables(spanner, "Big", rows=600, text="x" * 3000)
    create_tables(spanner, "Small")
    spanner.create_stream()
    (stall := site.directory / "stall").touch()
    slow = FaultySink(site.directory, "slow", stall_while=stall)
    settings = {"start": "now", "snapshot_parallelism": 1, "worker": {"memory": "1MiB"}}
    api = serve_bank(site, spanner, sink, slow, **settings)
    ask(api)
    api.worker.wait_for_records(sink, 1)
    api.worker.kill()
    spanner.ddl(*statements)
    stall.unlink()
    api = serve_bank(site, spanner, sink, slow, **settings)
    wait_for_copy(api)
    return api


def test_a_table_that_is_dropped_half_way_is_reported(site, spanner, typed_lake):
    api = change_half_way(site, spanner, typed_lake, "DROP TABLE `Big`")
    states = table_states(api)
    assert (states["lake", "Big"], states["lake", "Small"]) == ("dropped", "done")
    spanner.commit(update("Small", Id=0, A=1))
    finish(api, spanner)
    assert any("Big has been dropped" in warning for warning in api.worker.messages("warn"))
    assert_same_rows(fold(typed_lake.records())["Small"], spanner.rows("Small"))


def test_rows_that_are_read_after_a_schema_change_have_its_columns(site, spanner, typed_lake):
    changes = (
        "ALTER TABLE `Big` ADD COLUMN `B` INT64 DEFAULT (7)",
        "ALTER TABLE `Big` DROP COLUMN `A`",
    )
    finish(change_half_way(site, spanner, typed_lake, *changes), spanner)
    rows = [record["after"] for record in typed_lake.records() if record["table"] == "Big"]
    assert sorted(row["Id"] for row in rows) == list(range(600))
    assert {(row.get("A"), row.get("B")) for row in rows} == {(0, None), (None, 7)}
