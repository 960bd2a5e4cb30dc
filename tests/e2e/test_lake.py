"""Folders by day and hour, their _SUCCESS, and the manual's SQL in engines that read them."""

import json
import re
from datetime import date
from decimal import Context, Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import fastavro
import pytest
from cluster import Cluster, in_id_order
from sinks import read_file
from test_cluster import shared
from test_mutation import scripted, start_script
from truth import assert_exactly_once, committed
from typed import WHOLE, TypedSink, exact, nanos_in, typed_value
from worker import tool

from simulator import REPOSITORY, wait_until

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


def manual_sql(heading):
    page = (REPOSITORY / "docs/reference/file-sink.md").read_text()
    return re.search(rf"^### {heading}\n.*?```sql\n(.*?)```", page, re.DOTALL | re.MULTILINE)[1]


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
    sink = TypedSink(site.directory, partition_by="hour", encoding=encoding)
    site.drain(simulator, sink)
    for path in sink.files():
        path.with_name(f".{path.name}").write_text("not whole")
    return simulator, sink


# By column: its type, and its values.
EXTREMES = {
    "Bool": ("BOOL", [True, False]),
    "Int": ("INT64", [str(-(2**63)), str(2**63 - 1), str(2**53 + 1)]),
    "Single": ("FLOAT32", [3.4028235e38, 1e-45, 0.1, -0.0, "NaN", "-Infinity"]),
    "Double": ("FLOAT64", [1.7976931348623157e308, 5e-324, 1e19, -0.0, "NaN", "Infinity"]),
    "Numeric": ("NUMERIC", ["9" * 29 + "." + "9" * 9, "-" + "9" * 29, "-0.000000001", "0"]),
    "Day": ("DATE", ["0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31"]),
    "At": (
        "TIMESTAMP",
        [
            "0001-01-01T00:00:00Z",
            "1582-10-10T00:00:00.5Z",
            "1969-12-31T23:59:59.999999001Z",
            "9999-12-31T23:59:59.999999999Z",
        ],
    ),
    "Bytes": ("BYTES", ["", "AP8=", "1234"]),
    "Uuid": ("UUID", ["00000000-0000-0000-0000-000000000000", "f" * 8 + "-ffff" * 4 + "f" * 8]),
    "Json": ("JSON", ["null", '{"a":1.0}', '"text"']),
    "Text": ("STRING", ["", "null", "007", "1e3", "NaN", '\0"\n東🏦']),
    "LikeDate": ("STRING", ["20-11-05"]),
    "LikeTime": ("STRING", ["12:00:00"]),
    "LikeTimestamp": ("STRING", ["2020-11-05T01:02:03+04:00"]),
    "LikeUuid": ("STRING", ["ABCDEF00-0000-0000-0000-000000000000"]),
}
EXTREME_TYPES = {name: {"code": code} for name, (code, _) in EXTREMES.items()} | {
    f"{name}s": {"code": "ARRAY", "array_element_type": {"code": code}}
    for name, (code, _) in EXTREMES.items()
}
EXTREME_ROWS = [
    {name: (values + [None] * 7)[i] for name, (_, values) in EXTREMES.items()}
    | {f"{name}s": [[*values, None], [], None][i % 3] for name, (_, values) in EXTREMES.items()}
    for i in range(7)
]


def scripted_lake(site, name, script, **settings):
    """The folder of the script's one table."""
    site.state_dir = site.directory / f"{name}-state"
    sink = TypedSink(site.directory, name, **settings)
    start_script(site, script, sink).wait()
    return sink.path / "T"


def extreme_lake(site, encoding):
    script = scripted(EXTREME_TYPES, *((row, {}) for row in EXTREME_ROWS))
    return scripted_lake(site, "extreme", script, encoding=encoding)


def captured_lake(site, encoding, name, *rows):
    """One row's changes, each with only these of the columns A and B."""
    types = dict.fromkeys("AB", {"code": "STRING"})
    script = scripted(types, ({}, {}))
    [step] = script["partitions"]["P"]
    script["partitions"]["P"] = [
        {
            "data_change_record": step["data_change_record"]
            | {
                "commit_timestamp": f"2026-01-01T00:00:01.{i}Z",
                "mods": [{"keys": {"Id": "0"}, "new_values": row, "old_values": {}}],
            }
        }
        for i, row in enumerate(rows)
    ]
    return scripted_lake(site, name, script, encoding=encoding, rows="captured")


WHOLE_ROW, PART_OF_ROW = {"A": "a", "B": "b"}, {"A": "a"}
LACKS_COLUMNS = '{"Id":"0"} lacks columns'


def assert_extremes(rows, nanos):
    def values(row):
        return exact({name: typed_value(type_, row[name]) for name, type_ in EXTREME_TYPES.items()})

    assert list(map(values, rows)) == list(map(values, EXTREME_ROWS))
    assert nanos == [nanos_in({"At": row["At"], "Ats": row["Ats"]}) for row in EXTREME_ROWS]


def watermark_beside(folder):
    [path] = folder.parent.glob("_watermarks/*.json")
    return str(path)


def in_duckdb(folder, types, query="SELECT * FROM accounts"):
    """Runs the manual's SQL, with the types that its table gives for these of Spanner's."""
    page = (REPOSITORY / "docs/reference/file-sink.md").read_text()

    def type_to_give(type_):
        if type_["code"] == "ARRAY":
            return type_to_give(type_["array_element_type"]) + "[]"
        return re.search(rf"^\| (?:\w+, )*{type_['code']}\b.*?\| `(.+?)`", page, re.MULTILINE)[1]

    columns = json.dumps({name: type_to_give(type_) for name, type_ in types.items()})
    sql = manual_sql("DuckDB").replace("/data/bank/Accounts", str(folder))
    sql = sql.replace("/data/bank/_watermarks/bank.lake.json", watermark_beside(folder))
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute(re.sub(r'\{"AccountId".*?\}', columns, sql))
    result = database.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


@pytest.mark.unsanitized
def test_duckdb_rebuilds_the_tables_with_the_manuals_sql(site):
    simulator, sink = typed_lake(site, "json")
    for table, codes in COMPARED.items():
        types = {name: {"code": code} for name, code in codes.items()}
        assert_rebuilt(in_duckdb(sink.path / table, types), simulator, table)
        query = "SELECT DISTINCT ds::text ds, hour::int AS hour FROM changes ORDER BY 1"
        assert in_duckdb(sink.path / table, types, query) == HOURS


@pytest.mark.unsanitized
def test_duckdb_gives_extreme_values_and_strings_that_look_like_other_types(site):
    def spelled(value):
        if isinstance(value, list):
            return list(map(spelled, value))
        return str(value) if isinstance(value, date | UUID) else value

    types = EXTREME_TYPES | {"Id": {"code": "INT64"}}
    rows = in_duckdb(extreme_lake(site, "json"), types, "SELECT * FROM accounts ORDER BY Id")
    rows = [{name: spelled(value) for name, value in row.items()} for row in rows]
    assert_extremes(rows, [nanos_in({"At": row["At"], "Ats": row["Ats"]}) for row in rows])


@pytest.mark.unsanitized
def test_duckdb_fails_where_it_would_give_a_false_null(site):
    types = dict.fromkeys("AB", {"code": "STRING"})
    partial = captured_lake(site, "json", "partial", WHOLE_ROW, PART_OF_ROW)
    mended = captured_lake(site, "json", "mended", PART_OF_ROW, WHOLE_ROW)
    for query in "SELECT * FROM accounts", "SELECT * FROM accounts WHERE B = 'b'":
        assert in_duckdb(mended, types, query) == [WHOLE_ROW]
        with pytest.raises(duckdb.Error, match=LACKS_COLUMNS):
            in_duckdb(partial, types, query)
    with pytest.raises(duckdb.Error, match="Mistyped"):
        in_duckdb(mended, {"Mistyped": {"code": "STRING"}})


def spark_sql(folder, schema, query):
    path = folder.with_suffix(".avsc")
    path.write_text(schema)
    sql = manual_sql("Spark").replace("gs://acme-lake/bank/Accounts", str(folder))
    sql = sql.replace("gs://acme-lake/bank/_watermarks/bank.lake.json", watermark_beside(folder))
    sql = sql.replace("gs://acme-lake/my-job", str(folder.parent.parent / "job"))
    return sql.replace("gs://acme-lake/Accounts.avsc", str(path)) + query


def schema_in(folder):
    with next(folder.glob("*.avro")).open("rb") as file:
        return fastavro.reader(file).metadata["avro.schema"]


@pytest.mark.heavy
@pytest.mark.parametrize("version", ["3", "4"])
def test_spark_gives_the_tables_values_or_fails_with_the_manuals_sql(site, version):
    """One test for all of it, since Spark is slow to start."""
    simulator, sink = typed_lake(site, "avro")
    scripts = {}
    for table in COMPARED:
        schema = site.spanline("schema", site.config, table).wait().output
        scripts[table] = spark_sql(sink.path / table, schema, "SELECT * FROM accounts")
    scripts["hours"] = "SELECT DISTINCT ds, hour FROM changes ORDER BY ds"
    partial = captured_lake(site, "avro", "partial", WHOLE_ROW, PART_OF_ROW)
    mended = captured_lake(site, "avro", "mended", PART_OF_ROW, WHOLE_ROW)
    cut = captured_lake(site, "avro", "cut", WHOLE_ROW, PART_OF_ROW)
    Path(watermark_beside(cut)).write_text('{"watermark": "2026-01-01T00:00:01.000000Z"}\n')
    for name, folder, query in [
        ("cut", cut, "SELECT A, B FROM accounts"),
        ("extreme", extreme_lake(site, "avro"), "SELECT * FROM accounts ORDER BY Id"),
        ("partial", partial, "SELECT * FROM accounts"),
        ("filtered", partial, "SELECT A FROM accounts WHERE B = 'b'"),
        ("mended", mended, "SELECT A, B FROM accounts WHERE B = 'b'"),
    ]:
        scripts[name] = spark_sql(folder, schema_in(folder), query)

    run = (
        REPOSITORY / f"build/spark/{version}/bin/python",
        REPOSITORY / "tests/services/spark/query.py",
    )
    listed = json.dumps(list(scripts.values())).encode()
    output = tool(*run, input=listed, cwd=site.directory, timeout=240)
    found = dict(zip(scripts, json.loads(output.splitlines()[-1]), strict=True))
    assert LACKS_COLUMNS in found.pop("partial") and LACKS_COLUMNS in found.pop("filtered")
    assert not [error for error in found.values() if isinstance(error, str)]
    for table in COMPARED:
        assert_rebuilt(found[table], simulator, table)
    assert found["hours"] == HOURS and found["mended"] == found["cut"] == [WHOLE_ROW]
    assert_extremes(found["extreme"], [row["nanos_after"] for row in found["extreme"]])
