"""The source spanner-query."""

import json
import random
import shutil
import time
from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from kafka_sink import KafkaSink
from sinks import FaultySink, FileSink, JournalSink, json_lines
from truth import first_arrivals, time_at, utc
from typed import WHOLE, TypedSink, exact, key_of, typed_row

from simulator import wait_until


def query(**settings):
    """The keywords for a connector that reads Tickets."""
    unset = dict.fromkeys(["stream", "start", "heartbeat"])
    return (
        unset
        | {
            "type": "spanner-query",
            "query": "SELECT * FROM Tickets",
            "table": "Tickets",
            "key": ["TicketId"],
        }
        | settings
    )


def following(column, initial_value=None, **settings):
    replication = {"type": "incremental", "column": column, "initial_value": initial_value}
    if column != "UpdatedAt":
        replication["accept_missed_rows"] = True
    return query(replication=replication, **settings)


def tickets(site, count, **flags):
    return site.simulate(
        **{"workload": "tickets", "rows": count, "backlog": count, "rate": 0} | flags
    )


def lowered(row):
    return {name.lower(): value for name, value in row.items()}


def rows_of(mods):
    return [lowered(json.loads(mod["keysJson"]) | json.loads(mod["newValuesJson"])) for mod in mods]


def ids_of(mods):
    return sorted(int(row["ticketid"]) for row in rows_of(mods))


def latest(changes):
    return {row["ticketid"]: row for row in (lowered(change["after"]) for change in changes)}


def row_queries(simulator):
    return [
        call
        for call in simulator.calls()
        if " AS q " in call.get("sql", "")
        and not call["sql"].endswith(" LIMIT 0")
        and "ORDER BY" in call["sql"]
    ]


def test_a_row_has_the_key_schema_and_values_that_the_stream_gives(site, tmp_path, dialect):
    simulator = site.simulate(
        dialect=dialect, capture=WHOLE, backlog=1200, rate=0, random_chunks=True
    )
    streamed = TypedSink(tmp_path, "streamed")
    site.drain(simulator, streamed)
    current = {(change["table"], key_of(change)): change for change in simulator.truth()}
    for table in {table for table, _ in current if table.lower() in ("samples", "transfers")}:
        rows = {
            key: change
            for (name, key), change in current.items()
            if name == table and change["after"]
        }
        sink = TypedSink(tmp_path, table)
        key = list(next(iter(rows.values()))["keys"])
        settings = query(query=f"SELECT * FROM {table}; -- all", table=table, key=key)
        site.start(simulator, sink, name=table, **settings).wait()
        assert sorted(record["key"] for record in sink.records()) == sorted(rows)
        for record in sink.records():
            assert exact(record["after"]) == exact(typed_row(rows[record["key"]], "after"))
            assert (record["op"], record["snapshot"]) == ("INSERT", False)
        assert sink.schemas(table) == streamed.schemas(table)


def test_each_run_of_a_full_read_is_one_pass(site, lake, dialect):
    simulator = tickets(site, 300, dialect=dialect)
    site.configure(simulator, lake, **query(shards=4, staleness="1ms"))
    assert "would make its first pass" in site.check().wait().output
    for passes in 1, 2:
        assert ("starting its first pass" in site.run().wait().log) == (passes == 1)
        assert ids_of(lake.records()) == sorted(list(range(1, 301)) * passes)
    assert len({mod["id"] for mod in lake.records()}) == 600
    assert [(call["rows"], call["staleness_us"]) for call in row_queries(simulator)] == [
        (75, 1000)
    ] * 8


def test_the_bounds_of_shards_get_the_silence_timeout(site, lake):
    simulator = tickets(site, 30, fault="kind=silent,method=ExecuteStreamingSql,sql=MIN(")
    site.start(simulator, lake, **query(shards=2, silence_timeout="300ms")).wait()
    assert ids_of(lake.records()) == list(range(1, 31))
    bounds = [call for call in simulator.calls() if "MIN(" in call.get("sql", "")]
    first, second = (datetime.fromisoformat(call["time"]) for call in bounds)
    assert second - first < timedelta(seconds=20)


def kill_on_the_way(site, sink, kills, seed, has_all=lambda: False):
    chance = random.Random(seed)
    for _ in range(kills):
        shown = len(sink.records())
        worker = site.run()
        worker.wait_until(lambda n=shown: len(sink.records()) > n or has_all(), "a new record")
        time.sleep(chance.uniform(0, 0.1))
        worker.kill()


def three_sinks(directory):
    return [
        JournalSink(directory, "journal", commit_interval="10ms"),
        FileSink(directory, commit_interval="120ms", roll_interval="1h"),
        FaultySink(directory, "plain", commit_interval="1h"),
    ]


@pytest.mark.parametrize(
    "settings",
    [query(shards=3), following("Batch"), following("UpdatedAt")],
    ids=["full", "ties", "times"],
)
def test_a_pass_that_was_cut_off_is_finished_and_repeats_at_most_a_page(
    site, tmp_path, dialect, settings
):
    faults = ["kind=unavailable,table=*,probability=0.001,mid-value=true"]
    simulator = tickets(site, 3000, dialect=dialect, throttle_rows=3000, faults=faults)
    journal, lake, plain = sinks = three_sinks(tmp_path)
    site.configure(simulator, *sinks, page_size=40, **settings)
    kill_on_the_way(site, journal, 3, dialect)
    assert 0 < len(journal.records()) < 3000
    simulator.restart(throttle_rows=None, faults=[])
    site.run().wait()
    everything = list(range(1, 3001))
    assert ids_of(journal.records()) == ids_of(lake.records()) == everything
    assert ids_of({mod["id"]: mod for mod in plain.records()}.values()) == everything
    assert len(plain.records()) <= 3000 + 3 * 40 * settings.get("shards", 1)


def test_polling_follows_inserts_and_updates_through_kills(site, tmp_path, dialect):
    simulator = tickets(site, 100, dialect=dialect, rate=600, live_changes=900)
    journal, lake, _ = three_sinks(tmp_path)
    site.configure(simulator, journal, lake, **following("UpdatedAt", poll_interval="20ms"))

    def has_all():
        rows = {row["ticketid"]: row for row in rows_of(journal.records())}
        return len(truth := simulator.truth()) == 1000 and rows == latest(truth)

    kill_on_the_way(site, journal, 3, 1, has_all)
    worker = site.run()
    worker.wait_for_log("reading")
    worker.wait_until(has_all, "the last rows")
    truth = simulator.truth()
    assert not worker.stop().messages("warn")
    versions = [lowered(change["after"]) for change in truth]
    for sink in journal, lake:
        rows = rows_of(sink.records())
        assert {row["ticketid"]: row for row in rows} == latest(truth)
        assert all(row in versions for row in rows)
        assert max(Counter((row["ticketid"], row["revision"]) for row in rows).values()) == 1
    ids = [mod["id"].split("-:")[0] for mod in journal.records()]
    assert ids == sorted(ids)


def test_rows_that_join_the_bookmarks_value_later_are_read_and_no_other(site, lake):
    simulator = tickets(site, 1000, backlog=400)
    site.start(simulator, lake, **following("Batch", "0")).wait()
    simulator.restart(rate=100000, live_changes=600)
    simulator.wait_for_truth(1000)
    site.run().wait()
    assert ids_of(lake.records()) == list(range(1, 1001))


def test_a_column_that_is_no_commit_timestamp_is_followed_only_on_request(site, lake, dialect):
    simulator = tickets(site, 20, dialect=dialect)
    replication = {"type": "incremental", "column": "TicketId"}
    message = site.start(simulator, lake, **query(replication=replication)).failure()
    assert "accept_missed_rows = true" in message and not lake.records()
    site.start(
        simulator, lake, **query(replication=replication | {"accept_missed_rows": True})
    ).wait()
    assert len(lake.records()) == 20


@pytest.mark.parametrize("settings", [query(), following("UpdatedAt")], ids=["full", "incremental"])
def test_a_pass_that_ends_early_with_ok_is_read_on(site, lake, dialect, settings):
    faults = ["kind=ok,table=*,after=30", "kind=ok,table=*,after=25,times=2"]
    simulator = tickets(site, 200, dialect=dialect, faults=faults)
    site.start(simulator, lake, **settings).wait()
    assert ids_of(lake.records()) == list(range(1, 201))


@pytest.mark.slow
@pytest.mark.unsanitized
def test_100000_rows_with_one_value_reach_kafka_once(site, broker):
    stall = "kind=silent,table=Tickets,after=30000,times=0"
    simulator = tickets(site, 100_000, truth=False, faults=[stall])
    bus = KafkaSink(broker, encoding="json")
    settings = following("Batch", query="SELECT TicketId, Batch FROM Tickets")
    worker = site.start(simulator, bus, **settings)
    bus.wait_for(worker, 20_000)
    worker.kill()
    assert bus.count() < 100_000
    simulator.restart(faults=[])
    site.run().wait()
    shutil.rmtree(site.state_dir)
    assert "read 0 rows" in site.run().wait().log
    assert ids_of(bus.records()) == list(range(1, 100_001))


def test_a_struct_is_a_record(site, tmp_path):
    simulator = tickets(site, 20)
    avro, lines = TypedSink(tmp_path, "avro"), TypedSink(tmp_path, "lines", encoding="json")
    sql = "SELECT TicketId, SAMPLE_STRUCTS(3) Parts, CAST('P1D' AS INTERVAL) Span FROM Tickets"
    assert not site.start(simulator, avro, lines, **query(query=sql)).wait().messages("warn")
    row = avro.records()[0]["after"]
    assert len(row["Parts"]) == 3 and isinstance(row["Span"], str)
    assert any(name.startswith("_") for name in row["Parts"][0])
    assert json_lines(site.spanline("cat", *avro.files()).wait().output) == lines.records()


def test_a_pass_past_version_retention_is_finished_as_it_is_now(site, lake):
    simulator = tickets(site, 2000, throttle_rows=2000)
    site.configure(simulator, lake, **query())
    kill_on_the_way(site, lake, 1, 1)
    simulator.restart(now=utc(simulator.started_at, hours=2), throttle_rows=None)
    assert "read as they are now" in site.run().wait().messages("warn")[0]
    assert ids_of(lake.records()) == list(range(1, 2001))


def test_the_initial_value_is_inclusive_and_null_is_never_read(site, lake, dialect):
    simulator = tickets(site, 300, dialect=dialect)
    rows = latest(simulator.truth()).values()
    times = sorted(utc(row["closedat"]) for row in rows if row["closedat"])
    site.start(simulator, lake, **following("ClosedAt", times[50])).wait()
    assert ids_of(lake.records()) == sorted(
        int(r["ticketid"]) for r in rows if r["closedat"] and utc(r["closedat"]) >= times[50]
    )
    assert (
        row_queries(simulator)[0]["sql"]
        == "SELECT * FROM (SELECT * FROM Tickets) AS q WHERE "
        + {
            "googlesql": "q.`ClosedAt` >= CAST(@bookmark AS TIMESTAMP) ORDER BY q.`ClosedAt`",
            "postgresql": 'q."closedat" >= CAST($1 AS timestamptz) ORDER BY q."closedat"',
        }[dialect]
    )

    unbounded = FileSink(site.directory, "unbounded")
    site.start(simulator, unbounded, name="other", **following("ClosedAt")).wait()
    assert len(unbounded.records()) == len(times) < 300


@pytest.mark.parametrize("column", ["Cost", "Reporter", "DueOn", "TicketId"])
def test_other_types_of_column_can_be_followed(site, lake, dialect, column):
    simulator = tickets(site, 200, dialect=dialect)
    site.configure(simulator, lake, **following(column))
    site.run().wait()
    site.run().wait()
    rows = latest(simulator.truth()).values()
    assert ids_of(lake.records()) == sorted(
        int(r["ticketid"]) for r in rows if r[column.lower()] is not None
    )


@pytest.mark.parametrize(
    "params", [{"most": 150, "text": "a' OR 1=1 --"}, ["most=150", 'text="7"']]
)
def test_parameters_and_the_bookmark_are_bound_by_their_json_types(site, lake, dialect, params):
    simulator = tickets(site, 200, dialect=dialect)
    sql = "SELECT * FROM Tickets WHERE TicketId >= @bookmark AND TicketId <= @most "
    sql += "AND Status != @text AND Status != '@no'"
    site.start(simulator, lake, **following("TicketId", "101", query=sql, params=params)).wait()
    assert ids_of(lake.records()) == list(range(101, 151))
    types = [json.dumps(type_) for type_ in row_queries(simulator)[0]["param_types"].values()]
    assert sorted("INT64" in type_ for type_ in types) == [False, True, True]


def test_a_query_may_start_with_a_hint_and_a_with_list(site, lake, dialect):
    simulator = tickets(site, 60, dialect=dialect)
    hint = "/*@ OPTIMIZER_VERSION=6 */" if dialect == "postgresql" else "@{OPTIMIZER_VERSION=6}"
    sql = f"""{hint} WITH few AS (SELECT * FROM Tickets WHERE (TicketId <= @most)), -- (
        fewer AS (SELECT * FROM few WHERE TicketId > 10) SELECT * FROM fewer"""
    site.start(simulator, lake, **query(query=sql, params={"most": 40}, shards=2)).wait()
    assert ids_of(lake.records()) == list(range(11, 41))
    assert all(call["sql"].startswith(hint) for call in row_queries(simulator))


def test_a_bookmark_keeps_its_nanoseconds(site, lake, dialect):
    simulator = tickets(site, 60, dialect=dialect)
    truth = simulator.truth()
    middle = truth[30]["commit_timestamp"]
    inner = "CAST(@bookmark AS timestamptz)" if dialect == "postgresql" else "TIMESTAMP(@bookmark)"
    sql = f"SELECT * FROM Tickets WHERE UpdatedAt >= {inner}"
    initial_value = middle.replace("Z", "001+00:00")
    site.start(simulator, lake, **following("UpdatedAt", initial_value, query=sql)).wait()
    assert 0 < len(lake.records()) == sum(c["commit_timestamp"] > middle for c in truth)


@pytest.mark.parametrize("column", ["TimestampValue", None], ids=["incremental", "full"])
def test_a_read_goes_on_from_a_value_with_nanoseconds(site, lake, dialect, column):
    faults = ["kind=unavailable,table=*,after=3"]
    simulator = site.simulate(dialect=dialect, backlog=3000, rate=0, faults=faults)
    sql = "SELECT * FROM Samples WHERE TimestampValue > '2023-01-01T00:00:00Z'"
    settings = {"query": sql, "key": ["TimestampValue", "Label", "Digest", "TakenAt"]}
    settings = following(column, **settings) if column else query(**settings)
    site.start(simulator, lake, **settings).wait()
    first, second = row_queries(simulator)
    assert first["rows"] < second["rows"] == len(lake.records())
    assert list(second["param_types"].values()) == ["TIMESTAMP"]


@pytest.mark.parametrize("least", ["10", "10.5", "-100000000000000000000"])
def test_a_numeric_bookmark_is_a_numeric_in_the_query_too(site, lake, dialect, least):
    simulator = tickets(site, 60, dialect=dialect)
    sql = "SELECT * FROM Tickets WHERE Cost >= @bookmark"
    site.start(simulator, lake, **following("Cost", least, query=sql)).wait()
    costs = [Decimal(row["cost"]) for row in latest(simulator.truth()).values()]
    assert 0 < len(lake.records()) == sum(cost >= Decimal(least) for cost in costs)


def test_check_tries_the_statement_that_a_run_makes(site, lake):
    sql = "SELECT TicketId, CAST(Batch AS STRING) AS Label FROM Tickets WHERE Batch >= @bookmark"
    site.configure(tickets(site, 20), lake, **following("Label", "0", query=sql))
    assert "INT64, STRING" in site.check().wait(1).output


def test_a_sink_that_had_none_of_a_pass_does_not_give_it_a_second_timestamp(site, tmp_path):
    simulator = tickets(site, 600, throttle_rows=600)
    ahead = JournalSink(tmp_path, "ahead", commit_interval="10ms")
    behind = JournalSink(tmp_path, "behind", commit_interval="1h")
    site.configure(simulator, ahead, behind, **query())
    kill_on_the_way(site, ahead, 1, 1)
    assert len(behind.records()) == 0 < len(ahead.records()) < 600
    simulator.restart(throttle_rows=None)
    site.run().wait()
    assert ids_of(ahead.records()) == ids_of(behind.records()) == list(range(1, 601))
    assert len({mod["commitTimestamp"] for mod in ahead.records() + behind.records()}) == 1


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        (following("UpdatedAd"), 1, 'no column "UpdatedAd"; did you mean "UpdatedAt"'),
        (
            following("UpdatedAt", "yesterday"),
            1,
            "initial_value: it is not a value of column UpdatedAt",
        ),
        (following("UpdatedAt", "2026-01-02 03:04:05"), 1, "the time has no zone"),
        (
            following(
                "Tags", query="SELECT AccountId, TRUE AS Tags FROM Accounts", key=["AccountId"]
            ),
            1,
            "no order to follow",
        ),
        (
            following(
                "Batch", "0", query="SELECT * FROM Tickets WHERE Batch > CAST(@bookmark AS INT64)"
            ),
            2,
            "would skip rows",
        ),
        (
            following("Batch", query="SELECT * FROM Tickets WHERE Batch >= @bookmark"),
            2,
            "needs a first value",
        ),
        (following("UpdatedAt", query="SELECT * FROM Tickets LIMIT 5"), 2, "remove its LIMIT"),
        (following(None), 2, "needs the column"),
        (query(key=["Nope"]), 1, 'key: the query\'s result has no column "Nope"'),
        (query(key=["Batch"]), 1, "two rows have the same one"),
        (query(key=["Status"], shards=2), 1, "Status is not an INT64"),
        (query(query="SELECT * FROM Tickets WHERE Batch = @batch"), 1, "@batch has no value"),
        (query(query="SELECT * FROM Nowhere"), 1, "INVALID_ARGUMENT"),
    ],
)
def test_a_query_that_cannot_work_gets_a_clear_error(site, lake, settings, status, words):
    simulator = site.simulate(backlog=20) if "Accounts" in settings["query"] else tickets(site, 20)
    assert words in site.start(simulator, lake, **settings).failure(status)


def test_a_role_without_select_is_told_what_to_grant(site, lake):
    simulator = tickets(site, 20, grant="Tickets(TicketId)")
    message = site.start(simulator, lake, **query(role="reader")).failure()
    assert "grant the role SELECT on that table" in message


def test_a_changed_query_does_not_take_over_a_bookmark(site, lake):
    simulator = tickets(site, 50)
    start = time_at(simulator.truth(), 0)
    site.start(simulator, lake, **following("UpdatedAt", start)).wait()
    site.start(simulator, lake, **following("UpdatedAt", query=" SELECT *\n  FROM Tickets ")).wait()
    changed = following("UpdatedAt", query="SELECT * FROM Tickets WHERE Batch = 0")
    message = site.start(simulator, lake, **changed).failure()
    assert "query, params, key and replication back" in message and "a new name" in message
    assert ids_of(first_arrivals(lake.records())) == ids_of(lake.records()) == list(range(1, 51))


def test_stalls_that_rows_came_between_do_not_lengthen_the_silence_timeout(site, tmp_path):
    stalls = 8
    simulator = tickets(site, 200, faults=[f"kind=silent,table=Tickets,after=10,times={stalls}"])
    lake = FileSink(tmp_path)
    worker = site.start(simulator, lake, **following("TicketId", silence_timeout="200ms"))
    # A timeout that doubled with each stall would make these take 38 seconds.
    wait_until(lambda: len(row_queries(simulator)) > stalls, "a query after the stalls", timeout=15)
    worker.wait()
    assert ids_of(lake.records()) == list(range(1, 201))
