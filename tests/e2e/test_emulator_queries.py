"""The query source on Google's emulator, whose analyser judges each form of statement."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import samples
from bank_writer import BankWriter
from selected import assert_same_rows
from spanner_emulator import insert, update
from test_emulator_snapshots import failing_sink

pytestmark = pytest.mark.emulator

ACCOUNTS = "SELECT * FROM `Accounts`"
NOW = "spanner.commit_timestamp()"


def configure(site, spanner, sink, query, key=("Id",), **settings):
    source = {"type": "spanner-query", "stream": None, "start": None, "heartbeat": None}
    source |= {"query": spanner.spell(query), "table": "Result", "key": list(key)}
    site.configure(spanner, sink, **source | settings)


def one_pass(site, sink):
    """The rows that a check and a run add to the sink."""
    count = len(sink.records())
    site.check().wait()
    site.run().wait()
    return [record["after"] for record in sink.records()[count:]]


def test_a_full_pass_has_every_type(site, spanner, typed_lake):
    spanner.ddl(samples.TABLE)
    spanner.commit(*samples.INSERTS)
    configure(site, spanner, typed_lake, "SELECT * FROM `Samples`")
    assert_same_rows(one_pass(site, typed_lake), spanner.rows("Samples"))


@pytest.mark.parametrize("shards", [1, 3])
def test_a_full_pass_has_each_row_once_whatever_its_key(site, spanner, typed_lake, shards):
    BankWriter(spanner).write(40)
    query = "SELECT NULLIF(`Id`, 3) AS `Order`, `Number`, `Amount` FROM `Transfers`"
    configure(site, spanner, typed_lake, query, ["Order", "Number"], shards=shards, page_size=7)
    expected = spanner.select(query)
    assert None in {row["Order"] for row in expected}
    assert_same_rows(one_pass(site, typed_lake), expected)


@pytest.mark.parametrize("type_", ["BOOL", "FLOAT64", "STRING(MAX)", "BYTES(MAX)", "TIMESTAMP"])
def test_an_interrupted_pass_goes_on_from_its_key_and_at_its_time(site, spanner, type_):
    spanner.ddl(f"CREATE TABLE `T` (`Id` INT64, `K` {type_}) PRIMARY KEY (`Id`)")
    # The emulator crashes on sorting floats with a NULL.
    values = samples.VALUES[type_] + [None] * (type_ != "FLOAT64")
    spanner.commit(*(insert("T", Id=row, K=values[row % len(values)]) for row in range(20)))
    sink = failing_sink(site, after=13)
    sink.settings["commit_interval"] = "1h"
    configure(site, spanner, sink, "SELECT * FROM `T`", ["K", "Id"], page_size=4)
    site.run().failure()
    assert len(sink.records()) == 12
    spanner.execute("DELETE FROM `T` WHERE true")
    site.run().wait()
    assert sorted(int(json.loads(mod["keysJson"])["Id"]) for mod in sink.records()) == [*range(20)]


@pytest.mark.parametrize(
    "query",
    [
        f"{ACCOUNTS} ORDER BY `Version` DESC LIMIT 3; -- the latest",
        f"/* @no 'parameter */ {ACCOUNTS} WHERE `Owner` != '@nor; -- this'",
        "WITH q AS (SELECT `Id` FROM `Accounts`), r AS (SELECT * FROM q) SELECT * FROM r",
        "SELECT `Id`, COUNT(*) AS n FROM `Accounts` JOIN `Transfers` USING (`Id`) GROUP BY `Id`",
        "(SELECT `Id` FROM `Accounts`) UNION ALL (SELECT -1)",
        {
            "googlesql": f"@{{USE_ADDITIONAL_PARALLELISM=TRUE}} {ACCOUNTS}",
            "postgresql": f"/*@ USE_ADDITIONAL_PARALLELISM=TRUE */ {ACCOUNTS}",
        },
    ],
    ids=["ending", "quotes", "with", "join", "union", "hint"],
)
def test_a_wrapped_query_gives_what_it_gives_alone(site, spanner, typed_lake, query):
    query = query[spanner.dialect] if isinstance(query, dict) else query
    BankWriter(spanner).write(20)
    configure(site, spanner, typed_lake, query, shards=2)
    expected = spanner.select(query)
    assert expected
    assert_same_rows(one_pass(site, typed_lake), expected)


def test_parameters_have_the_types_of_their_json(site, spanner, typed_lake):
    params = {"i": 5, "f": 1.5, "b": True, "s": "it's", "digits": '"5"'}
    query = "SELECT @i AS `Id`, @f AS f, @b AS b, @s AS s, @digits AS digits, @i + 1 AS again"
    configure(site, spanner, typed_lake, query, params=params, staleness="1ms")
    literals = {"Id": 5, "f": 1.5, "b": True, "s": "it's", "digits": "5", "again": 6}
    assert_same_rows(one_pass(site, typed_lake), [literals])


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_a_struct_becomes_a_record(site, spanner, typed_lake):
    query = "SELECT 1 AS Id, ARRAY(SELECT AS STRUCT 2 AS n, 'x', [DATE '2026-01-02'] AS d) AS s"
    configure(site, spanner, typed_lake, query)
    struct = {"n": 2, "_2": "x", "d": [date(2026, 1, 2)]}
    assert one_pass(site, typed_lake) == [{"Id": 1, "s": [struct]}]


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_an_unnamed_field_of_a_struct_gets_a_name_of_its_own(site, spanner, typed_lake):
    configure(site, spanner, typed_lake, "SELECT 1 AS Id, ARRAY(SELECT AS STRUCT 1 AS _2, 2) AS s")
    assert one_pass(site, typed_lake) == [{"Id": 1, "s": [{"_2": 1, "_2_": 2}]}]


BOOKMARKS = {
    "INT64": ([-1, 2**53 + 1, 2**53 + 2], "@bookmark"),
    "FLOAT32": ([-1.5, 0.10000000149011612, 0.5], "@bookmark"),
    "FLOAT64": ([-1.5, 0.1, 1e300], "@bookmark"),
    "NUMERIC": ([Decimal(-1), Decimal("0.000000001"), Decimal(10**28)], "@bookmark"),
    "STRING(MAX)": (["a", "it's", "é"], "@bookmark"),
    "DATE": ([date(year, 1, 2) for year in (1969, 2026, 9999)], "CAST(@bookmark AS DATE)"),
    "TIMESTAMP": (
        [datetime(2026, 1, 2, 3, 4, 5, micros, UTC) for micros in (0, 1, 2)],
        "CAST(@bookmark AS TIMESTAMP)",
    ),
}


# The emulator crashes on sorting PostgreSQL's numerics.
@pytest.mark.parametrize(
    "dialect, type_",
    [("googlesql", type_) for type_ in BOOKMARKS]
    + [("postgresql", type_) for type_ in BOOKMARKS if type_ != "NUMERIC"],
)
def test_a_bookmark_of_each_type_skips_and_repeats_no_row(site, spanner, typed_lake, type_):
    (low, middle, high), bookmark = BOOKMARKS[type_]
    spanner.ddl(f"CREATE TABLE `T` (`Id` INT64 NOT NULL, `Mark` {type_}) PRIMARY KEY (`Id`)")
    spanner.commit(insert("T", Id=1, Mark=low), insert("T", Id=2, Mark=middle))
    (first,) = spanner.select("SELECT `Mark` FROM `T` WHERE `Id` = 1", convert=lambda _, v: str(v))
    replication = {"type": "incremental", "column": "Mark", "accept_missed_rows": True}
    replication["initial_value"] = first["Mark"]
    query = f"SELECT * FROM `T` WHERE `Mark` >= {bookmark}"
    configure(site, spanner, typed_lake, query, replication=replication)
    assert_same_rows(one_pass(site, typed_lake), spanner.rows("T"))
    spanner.commit(insert("T", Id=0, Mark=middle), insert("T", Id=-1, Mark=high))
    assert_same_rows(one_pass(site, typed_lake), spanner.select("SELECT * FROM `T` WHERE `Id` < 1"))


def test_only_a_commit_timestamp_is_followed_without_consent(site, spanner, typed_lake):
    spanner.ddl(
        "CREATE TABLE `T` (`Id` INT64 NOT NULL, `Plain` TIMESTAMP, "
        "`At` TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (`Id`)"
    )
    query, incremental = "SELECT * FROM `T`", {"type": "incremental"}
    configure(site, spanner, typed_lake, query, replication=incremental | {"column": "Plain"})
    assert "accept_missed_rows" in site.run().failure()

    replication = incremental | {"column": "At"}
    configure(site, spanner, typed_lake, query, replication=replication, poll_interval="50ms")
    spanner.commit(insert("T", Id=0), insert("T", Id=1, At=NOW), insert("T", Id=2, At=NOW))
    expected = spanner.select(f"{query} WHERE `Id` > 0")
    worker = site.run()
    for row in 1, 0, 1:
        worker.wait_for_records(typed_lake, len(expected))
        spanner.commit(update("T", Id=row, At=NOW))
        expected += spanner.select(f"{query} WHERE `Id` = {row}")
    worker.wait_for_records(typed_lake, len(expected))
    worker.stop()
    assert_same_rows([record["after"] for record in typed_lake.records()], expected)


def test_check_gives_spanners_own_words_for_a_bad_query(site, spanner, typed_lake):
    BankWriter(spanner)
    configure(site, spanner, typed_lake, "SELECT `Id`, `Nonesuch` FROM `Accounts`")
    check = site.check().wait(1)
    assert "Nonesuch" in check.output + check.log


@pytest.mark.parametrize("dialect", ["postgresql"])
@pytest.mark.parametrize("comment", ["/* /* inner */ @name */", "/* /* inner */ it's */"])
def test_postgresqls_comments_nest(site, spanner, typed_lake, comment):
    configure(site, spanner, typed_lake, f"SELECT {comment} @id AS `Id`", params={"id": 5})
    assert spanner.select(f"SELECT {comment} 5 AS `Id`") == [{"Id": 5}]
    assert one_pass(site, typed_lake) == [{"Id": 5}]
