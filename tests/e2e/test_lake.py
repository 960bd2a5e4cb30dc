"""Folders by day and hour, their _SUCCESS, and the guide's SQL in engines that read them."""

import json
from datetime import date
from decimal import Context, Decimal, localcontext

import duckdb
import fastavro
import lake_guide
import pyarrow.parquet
import pytest
from cluster import Cluster, in_id_order
from extremes import Extremes
from lake_readers import SPARK_SECONDS, duckdb_rows, in_parquet, new_duckdb, run_in_spark
from sinks import read_file
from test_cluster import shared
from test_mutation import scripted, start_script
from truth import assert_exactly_once, committed
from typed import WHOLE, TypedSink, exact, nanos_in, typed_value

from simulator import wait_until

OLD_HOUR, NEW_HOUR = "ds=2026-01-02/hour=23", "ds=2026-01-03/hour=00"
HOURS = [{"ds": "2026-01-02", "hour": 23}, {"ds": "2026-01-03", "hour": 0}]
MIDNIGHT = "2026-01-03T00:00:00.000000Z"
BEFORE_MIDNIGHT = committed(until="2026-01-02T23:59:59.999999Z")
OVER_MIDNIGHT = {"origin": "2026-01-02T23:59:58.5Z", "now": "2026-01-03T00:05:00Z", "backlog": 1500}
TABLES = {"Accounts", "Transfers", "Samples", "audit.Events"}


@pytest.fixture(params=["lake", "bucket"])
def sink(request):
    return request.getfixturevalue(request.param)


def marked(sink):
    sink.files()
    return {str(path.parent.relative_to(sink.path)) for path in sink.path.rglob("_SUCCESS")}


@pytest.mark.parametrize("by", ["hour", "day"])
def test_each_change_is_in_the_folder_of_its_commit_time(site, sink, by):
    simulator = site.simulate(**OVER_MIDNIGHT, repartition_every=100, schema_changes_every=700)
    sink.settings["partition_by"] = by
    site.drain(simulator, sink)
    assert_exactly_once(sink.records(), simulator.truth())
    old, new = (hour if by == "hour" else hour[:13] for hour in (OLD_HOUR, NEW_HOUR))
    for path in sink.files():
        for mod in read_file(path):
            period = old if mod["commitTimestamp"] < MIDNIGHT else new
            assert path.parent == sink.path / mod["tableName"] / period
    assert marked(sink) == {f"{table}/{old}" for table in TABLES}


def assert_complete_once_marked(sink, simulator, order=list):
    """Each folder, from the moment at which it is seen to be marked."""
    seen = set()

    def look():
        for folder in marked(sink) - seen:
            assert folder.endswith(OLD_HOUR)
            files = [path for path in sink.files() if path.parent == sink.path / folder]
            assert_exactly_once(
                order([mod for path in files for mod in read_file(path)]),
                simulator.truth(),
                lambda mod, f=folder: BEFORE_MIDNIGHT(mod) and f.startswith(mod["tableName"]),
            )
            seen.add(folder)
        return len(seen) == len(TABLES)

    wait_until(look, "every folder's _SUCCESS")


LAGGING = ["kind=delay,partition=1,after=10,duration=1500ms"]


def test_success_waits_for_the_slowest_partition_and_survives_a_kill(site, sink):
    simulator = site.simulate(**OVER_MIDNIGHT, faults=["kind=silent,partition=1,after=10"])
    sink.settings["partition_by"] = "hour"
    worker = site.start(simulator, sink)
    worker.wait_until(lambda: any(NEW_HOUR in str(path) for path in sink.files()), "the new hour")
    worker.kill()
    assert not marked(sink)
    sink.settings["roll_interval"] = "1h"
    site.start(simulator, sink)
    assert_complete_once_marked(sink, simulator)


@pytest.mark.slow
def test_success_waits_for_every_task(site, broker, sink):
    simulator = site.simulate(**OVER_MIDNIGHT, partitions=8, faults=LAGGING)
    sink.settings |= {"partition_by": "hour", "roll_interval": "1h", "commit_interval": "300ms"}
    Cluster(site, broker, [shared(simulator, sink, tasks=3)]).add()
    assert_complete_once_marked(sink, simulator, in_id_order)


def test_a_snapshot_keeps_its_hour_open_until_it_is_done(site, lake):
    simulator = site.simulate(
        origin="2026-01-02T23:59:00Z", now="2026-01-02T23:59:59Z", backlog=600, throttle_rows=100
    )
    lake.settings["partition_by"] = "hour"
    worker = site.start(simulator, lake, start="snapshot")
    worker.wait_until(lambda: marked(lake), "a _SUCCESS")
    assert len(lake.records()) == sum(len(rows) for rows in current_rows(simulator).values())


def current_rows(simulator):
    tables = {}
    for change in simulator.truth():
        rows = tables.setdefault(change["table"], {})
        key = json.dumps(change["keys"], sort_keys=True)
        rows.pop(key, None)
        if change["mod_type"] != "DELETE":
            rows[key] = change["after"]
    return {table: list(rows.values()) for table, rows in tables.items()}


COMPARED = {
    "Accounts": {"AccountId": "INT64", "Owner": "STRING", "Balance": "NUMERIC"},
    "Transfers": {
        "Region": "STRING",
        "AccountId": "INT64",
        "TransferId": "STRING",
        "Amount": "NUMERIC",
    },
}


def assert_rebuilt(rows, simulator, table):
    def comparable(row):
        return [
            str(
                Decimal(row[name]).normalize(Context(38))
                if code == "NUMERIC" and row[name] is not None
                else row[name]
            )
            for name, code in COMPARED[table].items()
        ]

    expected = current_rows(simulator)[table]
    assert expected and sorted(map(comparable, rows)) == sorted(map(comparable, expected))


def typed_lake(site, encoding):
    """A history with deletes, replaces and schema changes, and files in progress left beside it."""
    history = {"repartition_every": 100, "schema_changes_every": 700, "capture": WHOLE}
    simulator = site.simulate(**OVER_MIDNIGHT, **history)
    sink = TypedSink(site.directory, **lake_guide.SINK | {"encoding": encoding})
    site.drain(simulator, sink)
    for path in sink.files():
        path.with_name(f".{path.name}").write_text("not whole")
    return simulator, sink


def total_balance(simulator):
    with localcontext(prec=60):
        return sum(Decimal(row["Balance"] or 0) for row in current_rows(simulator)["Accounts"])


def scripted_lake(site, name, script, encoding, **settings):
    """The folder of the script's one table."""
    site.state_dir = site.directory / f"{name}-{encoding}-state"
    sink = TypedSink(site.directory, f"{name}-{encoding}", encoding=encoding, **settings)
    start_script(site, script, sink).wait()
    return sink.path / "T"


EXTREMES = Extremes()


def extreme_lake(site, encoding):
    script = scripted(EXTREMES.types, *((row, {}) for row in EXTREMES.rows))
    return scripted_lake(site, "extreme", script, encoding)


def inserts(*rows):
    """A script that writes each row, a tenth of a second after the last: a key, types, values."""
    steps = []
    for number, (key, codes, values) in enumerate(rows):
        script = scripted({name: {"code": code} for name, code in codes.items()})
        [step] = script["partitions"]["P"]
        step["data_change_record"] |= {
            "commit_timestamp": f"2026-01-01T00:00:01.{number}Z",
            "mods": [{"keys": {"Id": str(key)}, "new_values": values, "old_values": {}}],
        }
        steps.append(step)
    return script | {"partitions": {"P": steps}}


def captured_lake(site, encoding, name, *rows):
    """One row's changes, each with only these of the columns A and B."""
    script = inserts(*((0, dict.fromkeys("AB", "STRING"), row) for row in rows))
    return scripted_lake(site, name, script, encoding, rows="captured")


def cut_lake(site, encoding):
    """A whole row at the watermark, and a part of it just after."""
    folder = captured_lake(site, encoding, "cut", WHOLE_ROW, PART_OF_ROW)
    lake_guide.watermark_beside(folder).write_text('{"watermark": "2026-01-01T00:00:01.000000Z"}')
    return folder


def altered_lake(site):
    """Row 0 is written before B is dropped and C is added, and row 1 also after."""
    old, new = {"A": "STRING", "B": "STRING"}, {"A": "STRING", "C": "INT64"}
    script = inserts((0, old, WHOLE_ROW), (1, old, WHOLE_ROW), (1, new, {"A": "a", "C": "7"}))
    return scripted_lake(site, "altered", script, "parquet")


def retyped_lake(site, name, *, without_old_files):
    """A becomes BYTES, and the row is written again, as by a backfill."""
    script = inserts((0, {"A": "STRING"}, {"A": "é"}), (0, {"A": "BYTES"}, {"A": "w6k="}))
    folder = scripted_lake(site, name, script, "parquet")
    old, _ = sorted(folder.glob("*.parquet"))
    if without_old_files:
        old.unlink()
    return folder


WHOLE_ROW, PART_OF_ROW = {"A": "a", "B": "b"}, {"A": "a"}
LACKS_COLUMNS = '{"Id":"0"} lacks columns'
ALTERED_ROWS = [{"A": "a", "B": "b", "C": None}, {"A": "a", "B": None, "C": 7}]
ALTERED_QUERY = "SELECT A, B, C FROM accounts ORDER BY Id"
TYPES_QUERY = "SELECT {} FROM accounts LIMIT 1".format(
    ", ".join(f"typeof(accounts.{name}) AS {name}Type" for name in EXTREMES.types)
)


def nanos_of(row):
    return nanos_in({"At": row["At"], "Ats": row["Ats"]})


def typed_extremes(rows):
    """From Spanner's spelling."""
    return [
        exact({name: typed_value(type_, row[name]) for name, type_ in EXTREMES.types.items()})
        for row in rows
    ]


def assert_extremes(rows, nanos):
    assert typed_extremes(rows) == typed_extremes(EXTREMES.rows)
    assert nanos == list(map(nanos_of, EXTREMES.rows))


def assert_types_as_listed(rows, engine):
    listed = {f"{name}Type": lake_guide.type_in(engine, t) for name, t in EXTREMES.types.items()}
    assert rows == [listed]


def in_duckdb(folder, types=None, query="SELECT * FROM accounts"):
    """Runs the guide's SQL: for Parquet, or given the columns' types for JSON."""
    database = new_duckdb()
    database.execute(lake_guide.duckdb_sql(folder, types))
    return duckdb_rows(database, query)


def listed_for(encoding, codes):
    """The types that `in_duckdb` needs."""
    return {name: {"code": code} for name, code in codes.items()} if encoding == "json" else None


@pytest.mark.unsanitized
@pytest.mark.parametrize("encoding", ["parquet", "json"])
def test_duckdb_rebuilds_the_tables_with_the_guides_sql(site, encoding):
    simulator, sink = typed_lake(site, encoding)
    for table, codes in COMPARED.items():
        types = listed_for(encoding, codes)
        assert_rebuilt(in_duckdb(sink.path / table, types), simulator, table)
        query = "SELECT DISTINCT ds::text ds, hour::int AS hour FROM changes ORDER BY 1"
        assert in_duckdb(sink.path / table, types, query) == HOURS
    types = listed_for(encoding, COMPARED["Accounts"])
    [total] = in_duckdb(sink.path / "Accounts", types, lake_guide.TOTAL)
    assert list(total.values()) == [total_balance(simulator)]


@pytest.mark.unsanitized
def test_duckdbs_view_of_parquet_has_the_listed_types_and_the_extreme_values(site):
    folder = extreme_lake(site, "parquet")
    assert_types_as_listed(in_duckdb(folder, query=TYPES_QUERY), "DuckDB")
    rows = in_duckdb(folder, query="SELECT * EXCLUDE Id FROM accounts ORDER BY Id")
    assert [row.pop("nanos_after") for row in rows] == list(map(nanos_of, EXTREMES.rows))
    types = {name: in_parquet(type_) for name, type_ in EXTREMES.types.items()}
    expected = [{name: typed_value(types[name], r[name]) for name in r} for r in EXTREMES.rows]
    assert exact(rows) == exact(expected)


@pytest.mark.unsanitized
def test_the_files_have_the_listed_types(site):
    path = next(extreme_lake(site, "parquet").glob("*.parquet"))
    leaves = {column.path: column for column in pyarrow.parquet.ParquetFile(path).schema}
    for name, type_ in EXTREMES.scalars.items():
        for leaf in leaves[f"after.{name}"], leaves[f"after.{name}s.list.element"]:
            logical = leaf.logical_type.type
            found = leaf.physical_type if logical == "NONE" else logical
            assert found == lake_guide.type_in("Parquet", type_), name


@pytest.mark.unsanitized
def test_duckdbs_view_of_json_has_extreme_values_and_strings_that_look_like_other_types(site):
    def spelled(value):
        if isinstance(value, list):
            return list(map(spelled, value))
        return str(value) if isinstance(value, date) else value

    types = EXTREMES.types | {"Id": {"code": "INT64"}}
    rows = in_duckdb(extreme_lake(site, "json"), types, "SELECT * FROM accounts ORDER BY Id")
    rows = [{name: spelled(value) for name, value in row.items()} for row in rows]
    assert_extremes(rows, list(map(nanos_of, rows)))


@pytest.mark.unsanitized
@pytest.mark.parametrize("encoding", ["parquet", "json"])
def test_duckdb_fails_where_it_would_give_a_false_null(site, encoding):
    types = listed_for(encoding, dict.fromkeys("AB", "STRING"))
    partial = captured_lake(site, encoding, "partial", WHOLE_ROW, PART_OF_ROW)
    mended = captured_lake(site, encoding, "mended", PART_OF_ROW, WHOLE_ROW)
    for query in "SELECT A, B FROM accounts", "SELECT A, B FROM accounts WHERE B = 'b'":
        assert in_duckdb(mended, types, query) == [WHOLE_ROW]
        with pytest.raises(duckdb.Error, match=LACKS_COLUMNS):
            in_duckdb(partial, types, query)
    if types:
        with pytest.raises(duckdb.Error, match="Mistyped"):
            in_duckdb(mended, {"Mistyped": {"code": "STRING"}})


@pytest.mark.unsanitized
@pytest.mark.parametrize("encoding", ["parquet", "json"])
def test_duckdb_cuts_at_the_watermark_in_any_time_zone(site, encoding):
    types = listed_for(encoding, dict.fromkeys("AB", "STRING"))
    sql = lake_guide.duckdb_sql(cut_lake(site, encoding), types)
    for zone in "America/Los_Angeles", "Asia/Tokyo":
        database = new_duckdb().execute(f"SET TimeZone = '{zone}'; {sql}")
        assert duckdb_rows(database, "SELECT A, B FROM accounts") == [WHOLE_ROW]


@pytest.mark.unsanitized
def test_duckdb_follows_schema_changes_as_the_guide_says(site):
    assert in_duckdb(altered_lake(site), query=ALTERED_QUERY) == ALTERED_ROWS
    retyped = retyped_lake(site, "retyped", without_old_files=True)
    assert in_duckdb(retyped, query="SELECT A FROM accounts") == [{"A": "é".encode()}]


def avro_schema_in(folder):
    with next(folder.glob("*.avro")).open("rb") as file:
        return fastavro.reader(file).metadata["avro.schema"]


def spark_scripts(site, sink):
    """What the guide's SQL is tried on in either encoding."""
    encoding, scripts = sink.settings["encoding"], {}
    is_avro = encoding == "avro"
    for table in COMPARED:
        schema = is_avro and site.spanline("schema", site.config, table).wait().output
        scripts[table] = lake_guide.spark_sql(sink.path / table, schema) + "SELECT * FROM accounts"
        if table == "Accounts":
            scripts["total"] = lake_guide.TOTAL
    scripts["hours"] = "SELECT DISTINCT ds, hour FROM changes ORDER BY ds"
    partial = captured_lake(site, encoding, "partial", WHOLE_ROW, PART_OF_ROW)
    mended = captured_lake(site, encoding, "mended", PART_OF_ROW, WHOLE_ROW)
    for name, folder, query in [
        ("cut", cut_lake(site, encoding), "SELECT A, B FROM accounts"),
        ("partial", partial, "SELECT * FROM accounts"),
        ("filtered", partial, "SELECT A FROM accounts WHERE B = 'b'"),
        ("mended", mended, "SELECT A, B FROM accounts WHERE B = 'b'"),
        ("extreme", extreme_lake(site, encoding), "SELECT * FROM accounts ORDER BY Id"),
    ]:
        scripts[name] = lake_guide.spark_sql(folder, is_avro and avro_schema_in(folder)) + query
    return scripts


@pytest.mark.heavy
@pytest.mark.timeout(SPARK_SECONDS)
@pytest.mark.parametrize("encoding", ["parquet", "avro"])
@pytest.mark.parametrize("version", ["3", "4"])
def test_spark_gives_the_tables_values_or_fails_with_the_guides_sql(site, version, encoding):
    """One test for all of it, since Spark is slow to start."""
    simulator, sink = typed_lake(site, encoding)
    scripts = spark_scripts(site, sink)
    if encoding == "parquet":
        scripts["types"] = TYPES_QUERY
        scripts["default"] = scripts["extreme"].replace(", datetimeRebaseMode 'CORRECTED'", "")
        scripts["altered"] = lake_guide.spark_sql(altered_lake(site)) + ALTERED_QUERY
        for name, without_old_files in ("mixed", False), ("retyped", True):
            folder = retyped_lake(site, name, without_old_files=without_old_files)
            scripts[name] = lake_guide.spark_sql(folder) + "SELECT A FROM accounts"

    found = run_in_spark(version, site.directory, scripts)
    assert LACKS_COLUMNS in found.pop("partial") and LACKS_COLUMNS in found.pop("filtered")
    if encoding == "parquet":
        assert "CANNOT_MERGE_SCHEMAS" in found.pop("mixed")
        by_default = found.pop("default")
        assert "ANCIENT" in by_default if version == "3" else by_default == found["extreme"]
        assert found["altered"] == ALTERED_ROWS and found["retyped"] == [{"A": "w6k="}]
        assert_types_as_listed(found["types"], "Spark")
    assert not [error for error in found.values() if isinstance(error, str)]
    for table in COMPARED:
        assert_rebuilt(found[table], simulator, table)
    assert list(map(Decimal, found["total"][0].values())) == [total_balance(simulator)]
    assert found["hours"] == HOURS and found["mended"] == found["cut"] == [WHOLE_ROW]
    assert_extremes(found["extreme"], [row["nanos_after"] for row in found["extreme"]])
