"""The second example: a SQLite replica, kept by a sink that takes typed rows."""

import base64
import contextlib
import hashlib
import hmac
import json
import shutil
import sqlite3
from collections import Counter, defaultdict
from decimal import Context, Decimal

import copies
import manual
import pytest
import samples
import scripted
from api import serve
from sinks import Sink
from spanner_emulator import delete, insert, update
from truth import time_at
from typed import WHOLE, key_of, typed_value
from worker import BUILD, TEST_PLUGINS, connector, tool

from simulator import REPOSITORY, wait_until

WITH_PLUGIN = {"plugin_path": [BUILD / "example"]}
GUIDE = manual.section(REPOSITORY / "docs/guide/plugins.md", "A SQLite replica")


class Replica(Sink):
    defaults = {"type": "sqlite"}

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, timeout=60, isolation_level=None))

    def select(self, sql):
        with self.connect() as database:
            cursor = database.execute(sql)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def tables(self):
        listed = self.select("SELECT name FROM sqlite_schema WHERE type = 'table'")
        return {row["name"] for row in listed} - {"spanline_writer", "spanline_checkpoint"}

    def rows(self, table):
        return self.select('SELECT * FROM "{}"'.format(table.replace('"', '""')))

    def wait_for_rows(self, worker, table, count):
        def has_them():
            return self.path.exists() and table in self.tables() and len(self.rows(table)) >= count

        worker.wait_until(has_them, f"{count} rows in {table}")


@pytest.fixture
def replica(tmp_path):
    return Replica(tmp_path, "replica")


def stored(type_, value):
    """A value in Spanner's spelling, as the guide says that SQLite has it. An array is a list."""
    code = type_["code"]
    if value is None:
        return None
    if code == "ARRAY":
        return [stored(type_["array_element_type"], element) for element in value]
    if code == "NUMERIC" and type_.get("type_annotation") != "PG_NUMERIC":
        return f"{Decimal(value).normalize(Context(prec=38)):f}"
    if code == "TIMESTAMP":
        seconds, _, fraction = value.removesuffix("Z").partition(".")
        return f"{seconds}.{fraction:0<9}Z"
    if code == "BOOL":
        return int(value)
    return value if code in ("DATE", "UUID") or value == "NaN" else typed_value(type_, value)


def comparable(row):
    """Text, since to Python 1.0 is 1 and -0.0 is 0. A column that a row lacks counts as NULL."""
    return repr(sorted((name, value) for name, value in row.items() if value is not None))


def assert_rows(replica, table, rows):
    """`rows` have a type and a value in Spanner's spelling for each column."""
    types = {name: type_ for row in rows for name, (type_, _) in row.items()}
    arrays = {name: type_ for name, type_ in types.items() if type_["code"] == "ARRAY"}

    def parsed(name, value):
        if name not in arrays or value is None:
            return value
        is_float = arrays[name]["array_element_type"]["code"].startswith("FLOAT")
        return stored(arrays[name], json.loads(value, parse_int=float if is_float else int))

    got = Counter(
        comparable({name: parsed(name, value) for name, value in row.items()})
        for row in replica.rows(table)
    )
    wanted = Counter(comparable({name: stored(*cell) for name, cell in r.items()}) for r in rows)
    assert got == wanted, table


def last_rows(truth):
    """Each table's rows, as their last changes left them."""
    tables = defaultdict(dict)
    for change in truth:
        types, row = change["column_types"], change["after"] or {}
        tables[change["table"]][key_of(change)] = {n: (types[n], v) for n, v in row.items()}
    return {table: list(filter(None, rows.values())) for table, rows in tables.items()}


def assert_equals_truth(replica, simulator):
    tables = last_rows(simulator.truth())
    assert any(tables.values()) and replica.tables() >= set(tables)
    for table, rows in tables.items():
        assert_rows(replica, table, rows)


def wait_for_truth(worker, replica, simulator):
    def has_caught_up():
        with contextlib.suppress(AssertionError):
            assert_equals_truth(replica, simulator)
            return True

    worker.wait_until(has_caught_up, "the tables to equal the truth")


def simulate(site, capture="NEW_ROW", **flags):
    return site.simulate(capture=capture, **flags)


def drain(site, database, *sinks, **source):
    return site.drain(database, *sinks, worker=WITH_PLUGIN, **source)


def refusal(site, database, *sinks, status=1, **source):
    return site.start_bounded(database, *sinks, worker=WITH_PLUGIN, **source).failure(status)


@pytest.fixture
def prefix(site, tmp_path):
    tool("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    site.program = tmp_path / "prefix/bin/spanline"
    return tmp_path / "prefix"


@pytest.mark.unsanitized
def test_the_guide_builds_tests_and_runs_it(site, tmp_path, prefix):
    [commands], [sinks] = manual.code_blocks(GUIDE, "sh"), manual.code_blocks(GUIDE)
    env = {"PREFIX": prefix, "PATH": f"{prefix}/bin:/usr/bin:/bin", "TMPDIR": tmp_path}
    assert " 0 failed" in tool("sh", "-ec", commands, env=env, cwd=tmp_path, timeout=240)

    simulator = simulate(site, backlog=300)
    site.configure(simulator, start="snapshot", end="snapshot", worker={"plugin_path": None})
    site.config.write_text(site.config.read_text().replace("sinks = [];", sinks))
    site.run().wait()
    assert_equals_truth(Replica(tmp_path, "bank.db"), simulator)


@pytest.mark.unsanitized
def test_its_own_project_builds_and_installs_it(site, tmp_path, prefix):
    source = shutil.copytree(prefix / "share/spanline/example-sqlite", tmp_path / "mine")
    tool("cmake", "-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    tool("cmake", "--build", source / "build")
    tool("cmake", "--install", source / "build", "--prefix", prefix)
    assert "A copy of the tables in a SQLite file" in site.spanline("plugins").wait().output


@pytest.mark.parametrize(
    ("dialect", "capture", "order"),
    [("googlesql", "NEW_ROW", "row"), ("postgresql", WHOLE, "commit")],
)
def test_the_tables_equal_the_truth_through_kills_splits_and_schema_changes(
    site, tmp_path, dialect, capture, order
):
    replica = Replica(tmp_path, order=order)
    changes = {"repartition_every": 100, "schema_changes_every": 120}
    simulator = simulate(
        site, dialect=dialect, capture=capture, backlog=1600, rows=100, throttle=2500, **changes
    )
    site.configure(simulator, replica, worker=WITH_PLUGIN)
    truth = simulator.truth()
    tables = last_rows(truth)
    transfers = next(table for table in tables if table.lower() == "transfers")
    tokens = [change["partition_token"] for change in truth]
    for sixths in range(1, 5):
        # Partitions that begin well after the awaited rows send nothing, so work is always left.
        late = set(tokens) - set(tokens[: len(tokens) * (sixths + 1) // 6])
        simulator.restart(faults=[f"kind=silent,times=0,token={token}" for token in late])
        worker = site.run()
        replica.wait_for_rows(worker, transfers, len(tables[transfers]) * sixths // 6)
        worker.kill()
        assert len(replica.rows(transfers)) < len(tables[transfers])
    simulator.restart(faults=[])
    drain(site, simulator, replica)
    assert_equals_truth(replica, simulator)


def test_a_backfill_adds_rows_over_those_that_are_there_and_a_rewind_writes_them_again(
    site, replica
):
    simulator = simulate(site, backlog=600)
    start = time_at(simulator.truth(), 0.9)
    api = copies.serve_bank(site, simulator, replica, worker=WITH_PLUGIN, start=start)
    api.wait_for_watermark(simulator.last_commit)
    assert 0 < len(replica.rows("Accounts")) < len(last_rows(simulator.truth())["Accounts"])
    copies.ask(api)
    api.wait_for_watermark(copies.wait_for_copy(api))
    assert_equals_truth(replica, simulator)

    api.stop()
    with replica.connect() as database:
        database.execute("UPDATE Accounts SET Owner = 'until the rewind'")
    site.env["SPANLINE_URL"] = api.url
    site.spanline("connectors", "rewind", "bank", "--to", "earliest").wait()
    api.resume()
    wait_for_truth(api.worker, replica, simulator)


def test_masks_and_filters_apply(site, tmp_path):
    masks = ["Accounts.AccountId=hash", "Accounts.Owner=constant:someone", "Accounts.Note=null"]
    settings = {"mask_columns": masks, "mask_key": "k" * 32, "exclude_columns": ["Balance"]}
    replica = Replica(tmp_path, tables=["Accounts"], **settings)
    simulator = simulate(site, backlog=300)
    drain(site, simulator, replica)
    rows, truth = replica.rows("Accounts"), last_rows(simulator.truth())["Accounts"]
    assert replica.tables() == {"Accounts"} and "Balance" not in rows[0]
    assert {(row["Owner"], row["Note"]) for row in rows} - {(None, None)} == {("someone", None)}
    hashes = [hmac.new(b"k" * 32, r["AccountId"][1].encode(), hashlib.sha256) for r in truth]
    assert sorted(row["AccountId"] for row in rows) == sorted(h.hexdigest() for h in hashes)


def test_with_commit_order_a_reader_never_sees_half_a_transaction(site, tmp_path):
    replica = Replica(tmp_path, order="commit")
    simulator = simulate(site, workload="ledger", backlog=50, rate=500, partitions=4)
    sql = """SELECT sum(Balance) AS total, (SELECT count(*) FROM Entries) AS entries
             FROM (SELECT Balance FROM Accounts UNION ALL SELECT Balance FROM Vaults)"""
    states = set()

    def has_seen(count):
        [row] = replica.select(sql)
        assert row["total"] == 0
        states.add(row["entries"])
        return len(states) >= count

    for count in 4, 8:
        worker = site.start(simulator, replica, worker=WITH_PLUGIN)
        replica.wait_for_rows(worker, "Entries", 1)
        worker.wait_until(lambda count=count: has_seen(count), "more commits")
        worker.kill()


def test_the_file_has_the_position_when_state_dir_is_lost(site, replica):
    simulator = simulate(site, backlog=300)
    drain(site, simulator, replica, end=time_at(simulator.truth(), 0.5))
    shutil.rmtree(site.state_dir)
    site.configure(simulator, replica, worker=WITH_PLUGIN, start="snapshot")
    before = replica.path.read_bytes()
    assert "snapshot" not in site.spanline("check", site.config).wait().output
    assert replica.path.read_bytes() == before
    assert list(replica.path.parent.glob(f"{replica.path.name}*")) == [replica.path]
    drain(site, simulator, replica, start=simulator.last_commit)
    assert_equals_truth(replica, simulator)


def test_check_refuses_a_path_that_open_would(site, tmp_path):
    simulator = simulate(site, backlog=10)
    (tmp_path / "text").write_text("This is no database.")
    for path, words in ("absent/s.db", "No such file"), ("text", "not a database"):
        replica = Replica(tmp_path, path=tmp_path / path)
        assert words in refusal(site, simulator, replica)
        check = site.spanline("check", site.config)
        assert words in check.failure() + check.output


def test_a_lost_file_is_made_again_under_a_new_name(site, replica, tmp_path):
    simulator = simulate(site, backlog=100)
    drain(site, simulator, replica, end=time_at(simulator.truth(), 0.5))
    replica.path.unlink()
    assert "a new name" in refusal(site, simulator, replica)
    renamed = Replica(tmp_path, "renamed", path=replica.path)
    drain(site, simulator, renamed)
    assert replica.rows("Accounts")


def test_dead_letters_are_refused_even_with_force(site, replica, tmp_path):
    simulator = simulate(site, backlog=30)
    refusing = {"type": "typed", "refuse_table": "Accounts", "on_error": "dead-letter"}
    earlier = Replica(tmp_path, "replica", wants="new", **refusing)
    site.drain(simulator, earlier, worker={"plugin_path": [TEST_PLUGINS]})
    replica.path.unlink()
    site.configure(simulator, replica, worker=WITH_PLUGIN)
    for flags in [], ["--force"]:
        resend = site.spanline("dead-letters", "replay", site.config, *flags)
        assert "even --force cannot" in resend.failure()
    assert not replica.path.exists()


def test_of_two_writers_the_one_that_opened_last_goes_on(site, replica, tmp_path):
    simulator = simulate(site, backlog=300)
    earlier = site.start(simulator, replica, worker=WITH_PLUGIN)
    replica.wait_for_rows(earlier, "Accounts", 1)
    later = site.start(simulator, replica, worker=WITH_PLUGIN | {"state_dir": tmp_path / "other"})
    wait_until(lambda: not (earlier.is_running and later.is_running), "a writer to be fenced")
    # The earlier one opens the file again if it has found it busy for too long.
    fenced, other = (earlier, later) if later.is_running else (later, earlier)
    assert "another worker or sink has taken it over" in fenced.failure()
    wait_for_truth(other, replica, simulator)


def test_a_busy_database_is_waited_for(site, replica):
    simulator = simulate(site, backlog=100)
    with replica.connect() as database:
        database.execute("BEGIN EXCLUSIVE")
        worker = site.start_bounded(simulator, replica, worker=WITH_PLUGIN)
        worker.wait_for_log("database is locked")
    worker.wait()
    assert_equals_truth(replica, simulator)


@pytest.mark.unsanitized
def test_a_full_disk_is_waited_for(site, replica, tmp_path):
    simulator = simulate(site, backlog=300)
    drain(site, simulator, replica, end=time_at(simulator.truth(), 0.5))
    flag = tmp_path / "full"
    flag.touch()
    site.env |= {
        "LD_PRELOAD": TEST_PLUGINS / "preload/full_disk.so",
        "FULL_DISK_WHILE": flag,
        "FULL_DISK_UNDER": f"{replica.path}-wal",
    }
    worker = site.start_bounded(simulator, replica, worker=WITH_PLUGIN)
    worker.wait_for_log("disk is full")
    flag.unlink()
    worker.wait()
    assert_equals_truth(replica, simulator)


def test_what_would_spoil_the_copy_is_refused(site, replica, tmp_path):
    simulator = simulate(site, backlog=100)
    drain(site, simulator, replica)
    interval = "--from", simulator.first_commit, "--to", time_at(simulator.truth(), 0.5)
    for flags in [], ["--force"]:
        replay = site.spanline("replay", site.config, *interval, *flags)
        assert "would replace newer rows" in replay.failure()
        assert "goes on" not in replay.output
    second = Replica(tmp_path, "second", path=replica.path)
    assert "is another sink's" in refusal(site, simulator, replica, second)
    assert_equals_truth(replica, simulator)

    cluster = {"state_dir": None, "cluster": {"bootstrap_servers": "127.0.0.1:1", "group": "g"}}
    site.configure(simulator, replica, worker=WITH_PLUGIN | cluster)
    assert "needs a lone worker" in site.run().failure(2)


@pytest.mark.parametrize("rows", ["lookup", "captured"])
def test_another_capture_type_gives_the_same_tables(site, tmp_path, rows):
    replica = Replica(tmp_path, rows=rows)
    simulator = simulate(site, backlog=200, capture="OLD_AND_NEW_VALUES")
    drain(site, simulator, replica)
    assert_equals_truth(replica, simulator)


def serve_inserts(site, *inserts, updates=()):
    """Each is a table, its key columns and its others, as {name: (type, value)}. A value of ...
    is left out. Those whose numbers, from 1, are in `updates` are sent as UPDATEs."""
    changes = []
    for second, (table, keys, values) in enumerate(inserts, 1):
        columns = [
            {"name": n, "type": {"code": t}, "is_primary_key": n in keys, "ordinal_position": i}
            for i, (n, (t, _)) in enumerate((keys | values).items(), 1)
        ]
        sides = {"keys": keys, "new_values": values, "old_values": {}}
        mod = {
            side: {n: v for n, (_, v) in cells.items() if v is not ...}
            for side, cells in sides.items()
        }
        own = {"table_name": table, "column_types": columns, "mods": [mod]}
        kind = {
            "mod_type": "UPDATE" if second in updates else "INSERT",
            "value_capture_type": WHOLE,
        }
        changes.append(scripted.data(second) | own | kind)
    script = {"origin": scripted.ORIGIN, "now": scripted.at(60), "partitions": {"P": changes}}
    return simulate(site, WHOLE, script=script)


ONE, TWO = {"K": ("INT64", "1")}, {"K": ("INT64", "2")}
END = scripted.at(30)


def test_a_cell_that_is_not_captured_is_kept_by_an_update_but_not_by_an_insert(site, replica):
    whole = {"V": ("INT64", "1"), "W": ("STRING", "kept")}
    part = {"V": ("INT64", "2"), "W": ("STRING", ...)}
    changes = [("T", key, values) for key in (ONE, TWO) for values in (whole, part)]
    simulator = serve_inserts(site, *changes, ("T", {"K": ("INT64", "3")}, part), updates={2, 5})
    drain(site, simulator, replica, end=END)
    rows = replica.select("SELECT V, W FROM T ORDER BY K")
    assert rows == [{"V": 2, "W": w} for w in ("kept", None, None)]


def test_odd_names_keys_and_values_are_kept_apart_and_unchanged(site, replica):
    odd, null = 'a "b"; --%s', {"K": ("INT64", None)}
    values = {
        "zero": ("FLOAT64", -0.0),
        "nan": ("FLOAT64", "NaN"),
        "digits": ("STRING", "007"),
        "nul": ("STRING", "a\0b"),
        "empty": ("BYTES", ""),
        "exact": ("NUMERIC", "12345678901234567890.123456789"),
    }
    simulator = serve_inserts(
        site,
        (odd, null, {odd: ("STRING", "replaced")}),
        (odd, ONE, values),
        (odd, null, {odd: ("STRING", "kept")}),
        (odd, TWO, {odd: ("BYTES", base64.b64encode(b"\xff").decode())}),
        ("Keyless", {}, {"V": ("INT64", "1")}),
        ("Keyless", {}, {"V": ("INT64", "2")}),
    )
    drain(site, simulator, replica, end=END)
    kept = {name: value for name, (_, value) in values.items()} | {"empty": b"", "K": 1}
    expected = [{odd: "kept"}, kept, {"K": 2, odd: b"\xff"}]
    assert sorted(map(comparable, replica.rows(odd))) == sorted(map(comparable, expected))
    assert replica.rows("Keyless") == [{"V": 2}]


@pytest.mark.parametrize(
    ("table", "keys", "values", "words"),
    [
        ("t", ONE, {}, 'table "t" already exists'),
        ("sqlite_x", ONE, {}, "reserved for internal use: sqlite_x"),
        ("spanline_writer", {"id": ("INT64", "1")}, {}, "table spanline_writer, id differs"),
        ("T", ONE, {"v": ("INT64", "1")}, "table T, v differs"),
        ("T", ONE, {"V": ("STRING", "007")}, "table T, V differs"),
        ("T", {"K": ("STRING", "1")}, {}, "table T, K differs"),
        ("T", {"L": ("INT64", "1")}, {}, "table T, L differs"),
        ("T", ONE | {"L": ("INT64", "1")}, {}, "table T, the key differs"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_until_it_is_excluded(
    site, replica, table, keys, values, words
):
    first, last = ("T", ONE, {"V": ("INT64", "1")}), ("Other", ONE, {})
    simulator = serve_inserts(site, first, (table, keys, values), last)
    assert words in refusal(site, simulator, replica, end=END)
    replica.settings["exclude_tables"] = [f"future:{table}"]  # The catalogue lacks it.
    drain(site, simulator, replica, end=END)
    assert replica.rows("Other") == [{"K": 1}]


@pytest.mark.emulator
def test_on_the_emulator_it_equals_select_and_a_backfill_follows_schema_changes(
    site, spanner, replica
):
    def assert_equals_select():
        for table in "Samples", "Notes":
            rows = spanner.rows(table, convert=lambda type_, value: (type_, value))
            assert rows
            assert_rows(replica, table, rows)

    notes = "CREATE TABLE `Notes` (`Id` INT64, `Old` INT64, `Text` STRING(MAX)) PRIMARY KEY (`Id`)"
    spanner.ddl(samples.TABLE, notes)
    spanner.create_stream("NEW_ROW")
    spanner.commit(*samples.INSERTS[:2], *(insert("Notes", Id=n, Old=n, Text="é") for n in (1, 2)))
    api = serve(site, [connector(spanner, replica, start="snapshot")], **WITH_PLUGIN)
    copies.wait_for_copy(api, "snapshot")
    spanner.commit(*samples.INSERTS[2:], update("Notes", Id=1, Text=None))
    api.wait_for_watermark(spanner.commit(delete("Notes", 2), insert("Notes", Id=3, Old=3)))
    assert_equals_select()

    spanner.ddl("ALTER TABLE `Notes` DROP COLUMN `Old`", "ALTER TABLE `Notes` ADD `New` BOOL")
    spanner.commit(update("Notes", Id=1, New=True))
    copies.ask(api)
    api.wait_for_watermark(copies.wait_for_copy(api))
    assert_equals_select()
