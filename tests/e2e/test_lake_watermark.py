"""The file sink's watermark, as DuckDB sees it with the guide's SQL while the worker runs."""

import json
import random
import re
from collections import Counter

import lake_guide
import ledger
import pytest
from api import flat_config, serve
from cluster import Cluster
from gcs_fake import BucketSink
from lake_readers import duckdb_rows, new_duckdb
from sinks import FileSink
from spanner_emulator import insert, update
from test_api_offsets import OFFSETS, REWIND
from test_cluster import shared
from test_cluster_faults import HASTY
from truth import time_at, utc
from typed import WHOLE, TypedSink
from worker import connector

from simulator import wait_until

LEDGER = {"workload": "ledger", "rows": 40, "partitions": 6, "repartition_every": 60}
LIVE = LEDGER | {"capture": WHOLE, "backlog": 300, "rate": 200}
# Entries fill their files by size, while the other tables' roll by time.
SETTINGS = {
    "format": "mutation",
    "encoding": "parquet",
    "exclude_tables": ["Outbox"],
    "roll_size": "16KiB",
    "roll_interval": "300ms",
}
AMOUNTS = {"Accounts": "Balance", "Vaults": "Balance", "Entries": "Amount"}


class Reader:
    """Runs the recipe for the ledger's tables, and compares what it finds with the truth."""

    def __init__(self, sink, truth, tables=AMOUNTS):
        self.sink, self.truth, self.tables = sink, truth, tables
        self.watermark = ""
        self._database = new_duckdb()

    def _rows(self, query):
        return [tuple(row.values()) for row in duckdb_rows(self._database, query)]

    def _run_recipe(self):
        self.sink.watermark()  # This and `files` bring a bucket's mirror up to date.
        self._database.execute(lake_guide.duckdb_sql(self.sink.path / "Accounts").split(";")[0])
        self.sink.files()
        for table, column in self.tables.items():
            is_json = self.sink.settings["encoding"] == "json"
            types = {column: {"code": "INT64"}} if is_json else None
            views = lake_guide.duckdb_sql(self.sink.path / table, types).split(";", 1)[1]
            self._database.execute(
                re.sub(r"\b(changes|accounts)\b(?=[ )])", rf"\1_of_{table}", views)
            )
        [(watermark,)] = self._rows("SELECT getvariable('watermark')")
        return utc(watermark)

    def check(self):
        before, self.watermark = self.watermark, self._run_recipe()
        assert self.watermark >= before
        truth = [change for change in self.truth() if change["commit_timestamp"] <= self.watermark]
        sums = {}
        for table, column in self.tables.items():
            rows = self._rows(f"SELECT commit_timestamp, key FROM changes_of_{table}")
            found = Counter((utc(time), *json.loads(key).values()) for time, key in rows)
            assert found == Counter(
                (c["commit_timestamp"], *c["keys"].values()) for c in truth if c["table"] == table
            )
            [(sums[table],)] = self._rows(
                f"SELECT coalesce(sum({column}), 0) FROM accounts_of_{table}"
            )
        assert sums["Accounts"] + sums["Vaults"] == sums.get("Entries", 0) == 0
        balances = ledger.balances(truth).items()
        assert sums["Accounts"] == sum(value for (book, _), value in balances if book == "accounts")

    def follow(self, until=None):
        """Checks each watermark that it sees, until one has passed all that is committed now."""
        until = until or self.truth()[-1]["commit_timestamp"]

        def has_passed():
            is_new = self.sink.watermark() != self.watermark
            # DuckDB refuses a pattern that no file matches.
            if is_new and {path.parent.name for path in self.sink.files()} >= set(self.tables):
                self.check()
            return self.watermark >= until

        wait_until(has_passed, f"the lake's watermark to reach {until}")


def follow_through_kills(site, simulator, sink, kills):
    site.configure(simulator, sink)
    reader = Reader(sink, simulator.truth)
    for _ in range(kills):
        worker = site.run()
        reader.follow()
        worker.kill()
        reader.check()
    site.drain(simulator, sink, end=(end := simulator.truth()[-1]["commit_timestamp"]))
    reader.follow(end)


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode, encoding", [("immutable", "parquet"), ("mutable", "json")])
@pytest.mark.parametrize("order", ["row", "commit"])
def test_the_ledger_balances_at_every_watermark_through_kills(site, order, mode, encoding):
    sink = TypedSink(site.directory, order=order, **SETTINGS | {"encoding": encoding})
    follow_through_kills(site, site.simulate(**LIVE, partition_mode=mode), sink, 3)


@pytest.mark.unsanitized
@pytest.mark.parametrize("encoding", ["parquet", "json"])
def test_the_ledger_balances_at_every_watermark_of_a_bucket(site, gcs, encoding):
    settings = SETTINGS | {"encoding": encoding, "commit_interval": "200ms"}
    sink = BucketSink(gcs, site.directory, **settings)
    follow_through_kills(site, site.simulate(**LIVE | {"rate": 50}), sink, 2)


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.parametrize("place", ["disk", pytest.param("bucket", marks=pytest.mark.heavy)])
def test_the_ledger_balances_while_workers_die_and_tasks_change(site, broker, request, place):
    simulator = site.simulate(**LIVE | {"rate": 50}, partition_mode="mutable")
    settings = SETTINGS | {"commit_interval": "100ms"}
    if place == "disk":
        sink = TypedSink(site.directory, **settings)
    else:
        sink = BucketSink(request.getfixturevalue("gcs"), site.directory, **settings)
    cluster = Cluster(site, broker, cluster=HASTY, allowed_paths=[sink.settings["path"]])
    cluster.add(3).create(flat_config(simulator, sink) | {"tasks.max": "3"})
    reader = Reader(sink, simulator.truth)
    owners = cluster.settle(3)
    reader.follow()
    cluster.kill(owners["bank", 0])
    reader.follow(utc(simulator.truth()[-1]["commit_timestamp"], seconds=0.5))
    for tasks in 1, 2:
        cluster.members[0].expect(200, "PATCH", "/connectors/bank/config", {"tasks.max": tasks})
        cluster.settle(tasks)
        reader.follow()


@pytest.mark.slow
def test_tasks_without_partitions_let_the_watermark_reach_the_end(site, broker, lake):
    simulator = site.simulate(backlog=50, partitions=1)
    Cluster(site, broker, [shared(simulator, lake, tasks=4, end=simulator.last_commit)]).add()
    wait_until(lambda: lake.watermark() == simulator.last_commit, "the last watermark")
    assert len(lake.records()) == 50


def test_it_moves_in_a_quiet_database_and_goes_back_at_a_rewind_or_a_reset(site, lake):
    simulator = site.simulate(backlog=40, partitions=1)
    api = serve(site, [connector(simulator, lake)])
    later = utc(simulator.started_at, seconds=0.3)
    api.worker.wait_until(lambda: lake.watermark() > later, "the watermark to move")

    simulator.restart(faults=["kind=silent,times=0"])
    api.stop()
    middle = time_at(simulator.truth(), 0.5)
    api.expect(200, "POST", REWIND, {"to": middle})
    api.resume()
    api.worker.wait_until(lambda: lake.watermark() < middle, "the watermark to go back")
    api.stop()
    api.expect(200, "DELETE", OFFSETS)
    api.resume()
    api.worker.wait_until(lambda: lake.watermark() < simulator.first_commit, "a second step back")


def test_it_reaches_a_snapshots_time_only_with_all_the_rows(site):
    simulator = site.simulate(backlog=300, throttle_rows=150, capture=WHOLE, **LEDGER)
    sink = FileSink(site.directory)
    worker = site.start(simulator, sink, start="snapshot")
    worker.wait_for_records(sink, 1)
    read_at = sink.records()[0]["commitTimestamp"]
    worker.wait_until(lambda: sink.watermark() >= read_at, "the watermark")
    rows = sink.records()
    assert ledger.is_balanced(rows) and ledger.booked(rows) == ledger.booked(simulator.truth())


def test_it_stands_while_the_snapshot_goes_on_for_a_new_sink(site, lake):
    simulator = site.simulate(backlog=100, **LEDGER)
    copy = {"start": "snapshot", "end": "snapshot"}
    site.start(simulator, lake, **copy).wait()
    first, added = lake.watermark(), FileSink(site.directory, "added")

    simulator.restart(faults=["kind=silent,table=*,times=0"])
    worker = site.start(simulator, lake, added, **copy)
    worker.wait_until(lambda: simulator.calls("StreamingRead"), "the snapshot to go on")
    worker.stop()
    assert lake.watermark() == first > simulator.last_commit


@pytest.mark.unsanitized
@pytest.mark.parametrize("dialect", ["googlesql"])
def test_the_ledger_balances_at_every_watermark_on_the_emulator(site, spanner):
    keys = {"Accounts": "AccountId", "Vaults": "VaultId"}
    for table, key in keys.items():
        spanner.ddl(f"CREATE TABLE {table} ({key} INT64, Balance INT64) PRIMARY KEY ({key})")
    spanner.create_stream()
    truth, balances, dice = [], Counter(), random.Random(1)

    def transfer():
        amount, changes, writes = dice.randrange(1, 1000), [], []
        for (table, key), sign in zip(keys.items(), (1, -1), strict=True):
            holder = table, dice.randrange(5)
            write = update if holder in balances else insert
            balances[holder] += sign * amount
            row = {key: holder[1], "Balance": balances[holder]}
            writes.append(write(table, **row))
            changes.append({"table": table, "keys": {key: str(holder[1])}, "after": row})
        time = spanner.commit(*writes)
        truth.extend(change | {"commit_timestamp": time} for change in changes)

    transfer()
    sink = TypedSink(site.directory, **SETTINGS | {"exclude_tables": None, "roll_size": "1KiB"})
    reader = Reader(sink, lambda: truth, dict.fromkeys(keys, "Balance"))
    site.configure(spanner, sink, start=spanner.last_commit)
    for _ in range(2):
        worker = site.run()
        reader.follow()
        for _ in range(15):
            transfer()
            reader.check()
        worker.kill()
    site.drain(spanner, sink)
    reader.follow()
