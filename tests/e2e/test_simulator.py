"""spanline-sim, judged by Google's Python client and by gRPC's own."""

import itertools
import json
import subprocess
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from google.api_core import exceptions
from google.cloud import spanner_v1 as v1
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from google_reader import GoogleReader, change_order, changes_of, read_changes, utc

from simulator import Simulator, binary, wait_until

DIALECTS = ["googlesql", "postgresql"]
SERVICE = "/google.spanner.v1.Spanner/"
PartialResultSet = v1.PartialResultSet.pb()


def in_order(changes):
    return sorted(changes, key=change_order)


def by_row(changes):
    rows = defaultdict(list)
    for change in changes:
        rows[change["table"], json.dumps(change["keys"], sort_keys=True)].append(change)
    return rows


def shifted(timestamp, **delta):
    return utc(datetime.fromisoformat(timestamp) + timedelta(**delta))


def first_token(simulator):
    return simulator.truth()[0]["partition_token"]


class RawClient:
    """Plain gRPC, to see what Google's client would retry or hide."""

    def __init__(self, simulator, channel=None):
        self.simulator = simulator
        self.channel = channel or grpc.insecure_channel(simulator.address)
        request = v1.CreateSessionRequest(database=simulator.database)
        create = self.channel.unary_unary(
            SERVICE + "CreateSession", v1.CreateSessionRequest.serialize, v1.Session.deserialize
        )
        self.session = create(request, timeout=30).name

    def read(self, token, *, bounded=True, decode=PartialResultSet.FromString):
        """The messages of one GoogleSQL partition query, from the stream's creation."""
        end = f"'{self.simulator.last_commit}'" if bounded else "NULL"
        sql = f"SELECT * FROM READ_Everything('{self.simulator.origin}', {end}, '{token}', 100)"
        execute = self.channel.unary_stream(
            SERVICE + "ExecuteStreamingSql", v1.ExecuteSqlRequest.serialize, decode
        )
        return execute(v1.ExecuteSqlRequest(session=self.session, sql=sql), timeout=30)

    def read_until_error(self, token):
        messages = []
        with pytest.raises(grpc.RpcError) as failure:
            for message in self.read(token):
                messages.append(message)
        return messages, failure.value


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "flags",
    [
        {"seed": 1, "null_arrays": "off", "null_parents": "off", "json_spaces": "off"},
        {"seed": 2, "null_arrays": "on", "null_parents": "on", "json_spaces": "on"},
        {"seed": 3, "random_chunks": True},
        {"seed": 4, "random_chunks": True, "field_order": "shuffled", "partitions": 1},
        {"seed": 5, "chunk_size": 3, "backlog": 10, "repartition_every": 4},
        {"seed": 6, "large_value": "3MiB", "backlog": 10},
        {"seed": 7, "workload": "uniform"},
        {"workload": "uniform", "rows_per_record": 7, "columns": 128, "backlog": 60},
    ],
    ids=lambda flags: "-".join(flags),
)
def test_googles_client_reads_exactly_the_truth(tmp_path, dialect, flags):
    flags = {"backlog": 300, "repartition_every": 20, **flags}
    with Simulator(tmp_path, dialect=dialect, **flags) as simulator:
        changes, truth = read_changes(simulator), simulator.recorded()
    assert len(truth) == flags["backlog"]
    assert by_row(changes) == by_row(truth)


def test_a_read_from_the_middle_gets_exactly_that_interval(tmp_path):
    with Simulator(tmp_path, backlog=400, repartition_every=20) as simulator:
        truth = simulator.recorded()
        start, end = truth[150]["commit_timestamp"], truth[300]["commit_timestamp"]
        expected = [change for change in truth if start <= change["commit_timestamp"] <= end]
        assert in_order(read_changes(simulator, start, end)) == in_order(expected)


def test_legacy_records_lack_the_last_two_fields(tmp_path):
    with Simulator(tmp_path, backlog=20, field_order="legacy") as simulator:
        change = read_changes(simulator)[0]
        assert simulator.recorded()[0].keys() - change.keys() == {
            "transaction_tag",
            "is_system_transaction",
        }


def test_each_rows_history_is_consistent_and_sorts_by_identity(tmp_path):
    with Simulator(tmp_path, backlog=5000, repartition_every=50) as simulator:
        truth = simulator.truth()
    for changes in by_row(truth).values():
        assert changes == in_order(changes)
        row = None
        for change in changes:
            assert (row is None) == (change["mod_type"] == "INSERT")
            assert change["old_values"].items() <= (row or {}).items()
            row = None if change["mod_type"] == "DELETE" else (row or {}) | change["new_values"]

    transactions = defaultdict(list)
    for change in truth:
        transactions[change["server_transaction_id"]].append(change)
    for changes in transactions.values():
        records = {change["record_sequence"] for change in changes}
        last = {change["partition_token"]: change["record_sequence"] for change in changes}
        for change in changes:
            assert change["number_of_records_in_transaction"] == len(records)
            assert change["number_of_partitions_in_transaction"] == len(last)
            is_last = last[change["partition_token"]] == change["record_sequence"]
            assert change["is_last_record_in_transaction_in_partition"] == is_last


def test_the_history_has_the_cases_that_readers_get_wrong(tmp_path):
    with Simulator(tmp_path, backlog=1000, repartition_every=20) as simulator:
        truth = simulator.truth()
        read_changes(simulator)
        starts = {query["token"]: utc(query["start"]) for query in simulator.partition_queries()}
        reader = GoogleReader(simulator)
        parents = {
            child["token"]: child["parent_partition_tokens"]
            for token, start in starts.items()
            for kind, record in reader.records(token, start, simulator.last_commit)
            for child in record.get("child_partitions", ())
        }

    child_counts = Counter(tokens[0] for tokens in parents.values() if len(tokens) == 1)
    assert set(child_counts.values()) == {1, 2}, "successions and splits"
    assert any(len(tokens) == 2 for tokens in parents.values()), "merges"
    assert any(starts[c["partition_token"]] == c["commit_timestamp"] for c in truth)
    assert any(change["mod_index"] > 0 for change in truth)
    assert any(change["is_system_transaction"] for change in truth)
    assert any(None in change["keys"].values() for change in truth)
    assert any("\0" in str(value) for change in truth for value in change["keys"].values())
    assert {c["table"] for c in truth} == {"Accounts", "Transfers", "Samples", "audit.Events"}

    successive = [pair for row in by_row(truth).values() for pair in itertools.pairwise(row)]
    assert any(a["commit_timestamp"] == b["commit_timestamp"] for a, b in successive), "REPLACE"
    assert any(a["partition_token"] != b["partition_token"] for a, b in successive)
    assert any(
        (a["commit_timestamp"], a["partition_token"])
        == (b["commit_timestamp"], b["partition_token"])
        and a["server_transaction_id"] > b["server_transaction_id"]
        for a, b in itertools.pairwise(truth)
    )


@pytest.mark.parametrize(
    ("capture", "whole_row", "old_values"),
    [
        ("OLD_AND_NEW_VALUES", False, True),
        ("NEW_VALUES", False, False),
        ("NEW_ROW", True, False),
        ("NEW_ROW_AND_OLD_VALUES", True, True),
    ],
)
def test_the_capture_type_decides_the_columns(tmp_path, capture, whole_row, old_values):
    columns = {"Owner", "Email", "Balance", "Currency", "IsActive", "OpenedOn", "Note", "UpdatedAt"}
    with Simulator(tmp_path, backlog=300, partitions=1, capture=capture) as simulator:
        stream = GoogleReader(simulator).records(
            first_token(simulator), simulator.origin, simulator.last_commit
        )
        records = [record for _, record in stream if record["table_name"] == "Accounts"]
    assert {record["mod_type"] for record in records} == {"INSERT", "UPDATE", "DELETE"}
    for record in records:
        new, old = (set(record["mods"][0][side]) for side in ("new_values", "old_values"))
        listed = {column["name"] for column in record["column_types"]} - {"AccountId"}
        assert record["value_capture_type"] == capture
        if record["mod_type"] == "UPDATE":
            assert listed == new and (new == columns) == whole_row
            assert bool(old) == old_values and old <= new and old != columns
        elif record["mod_type"] == "INSERT":
            assert (listed, new, old) == (columns, columns, set())
        else:
            assert (listed, new, old) == (columns, set(), columns if old_values else set())


def test_a_restart_repeats_the_history_and_another_seed_does_not(tmp_path):
    flags = {"backlog": 300, "rate": 5000, "live_changes": 200, "repartition_every": 30}
    with Simulator(tmp_path, **flags) as simulator:

        def history():
            simulator.wait_for_truth(500)
            return simulator.truth_path.read_bytes()

        original = history()
        simulator.restart()
        assert history() == original
        simulator.restart(seed=2)
        assert history() != original


def test_live_changes_arrive_and_then_heartbeats(tmp_path):
    with Simulator(tmp_path, rate=200, live_changes=60, partitions=1) as simulator:
        token = simulator.wait_for_truth(1)[0]["partition_token"]
        changes, heartbeat = [], ""
        for kind, record in GoogleReader(simulator).records(token, simulator.origin, None, 100):
            if kind == "data_change_record":
                assert heartbeat < utc(record["commit_timestamp"]) <= utc(datetime.now(UTC))
                changes += changes_of(record, token)
            else:
                heartbeat = utc(record["timestamp"])
                if len(changes) == 60:
                    break
        assert changes == simulator.recorded()


@pytest.mark.parametrize("final_heartbeat", [False, True])
def test_a_bounded_query_ends_once_its_end_has_passed(tmp_path, final_heartbeat):
    with Simulator(tmp_path, backlog=1, final_heartbeat=final_heartbeat) as simulator:
        reader = GoogleReader(simulator)
        end = utc(datetime.now(UTC) + timedelta(milliseconds=200))
        records = list(reader.records(first_token(simulator), simulator.origin, end, 10000))
        assert utc(datetime.now(UTC)) >= end
    assert [utc(record["timestamp"]) for _, record in records[1:]] == [end] * final_heartbeat


def test_the_throttle_stretches_a_backlog(tmp_path):
    with Simulator(tmp_path, workload="uniform", backlog=200, throttle=500) as simulator:
        started = time.monotonic()
        assert len(read_changes(simulator)) == 200
        assert time.monotonic() - started > 0.35


@pytest.mark.parametrize(("rows", "wanted"), [(1, 2000), (10, 20_000)])
def test_uniform_messages_have_the_size_asked_for(tmp_path, rows, wanted):
    flags = {"backlog": 200, "rows_per_record": rows, "record_size": wanted}
    with Simulator(tmp_path, workload="uniform", **flags) as simulator:
        sizes = list(RawClient(simulator).read(first_token(simulator), decode=len))[1:]
    assert sizes and sizes == pytest.approx([wanted] * len(sizes), rel=0.025)


def test_a_uniform_record_holds_the_rows_asked_for(tmp_path):
    with Simulator(tmp_path, workload="uniform", backlog=2500, rows_per_record=1000) as simulator:
        changes, truth = read_changes(simulator), simulator.recorded()
    assert by_row(changes) == by_row(truth)
    records = Counter((row["server_transaction_id"], row["record_sequence"]) for row in changes)
    assert sorted(records.values()) == [500, 1000, 1000]


def test_a_uniform_row_has_the_columns_asked_for(tmp_path):
    with Simulator(tmp_path, workload="uniform", backlog=1, columns=100) as simulator:
        [change], [truth] = read_changes(simulator), simulator.truth()
    assert len(change["keys"] | change["new_values"]) == 100
    assert len({type_["code"] for type_ in truth["column_types"].values()}) == 7


def test_the_largest_uniform_cell_comes_in_chunks(tmp_path):
    with Simulator(tmp_path, workload="uniform", backlog=1, record_size="10MiB") as simulator:
        messages = list(RawClient(simulator).read(first_token(simulator)))
        [change], [truth] = read_changes(simulator), simulator.recorded()
    assert change == truth
    assert len(change["new_values"]["Note"]) == pytest.approx(10 * 2**20, abs=1024)
    assert sum(message.chunked_value for message in messages) >= 9


def test_only_the_busy_partitions_get_changes(tmp_path):
    flags = {"workload": "uniform", "backlog": 500, "partitions": 40, "busy_partitions": 4}
    with Simulator(tmp_path, **flags) as simulator:
        changes = read_changes(simulator)
        assert len(simulator.partition_queries()) == 40
    assert len(changes) == 500
    busy = {int(change["partition_token"][-10:]) for change in changes}
    assert sorted(number // 10 for number in busy) == [0, 1, 2, 3]


def test_a_stalled_stream_is_not_buffered_and_does_not_block_others(tmp_path):
    flags = {"workload": "uniform", "backlog": 200_000, "partitions": 1, "truth": False}
    with Simulator(tmp_path, **flags) as simulator:
        [(_, record)] = GoogleReader(simulator).records(None, simulator.origin)
        token = record["child_partitions"][0]["token"]
        client = RawClient(simulator)
        stalled, running = client.read(token, decode=len), client.read(token, decode=len)
        next(stalled)
        assert len(list(itertools.islice(running, 3000))) == 3000
        stalled.cancel()
        running.cancel()
        ended = wait_until(lambda: simulator.partition_queries()[0].get("records"), "the cancel")
        assert ended < 100_000


def test_a_round_trip_delays_each_request_and_each_window_update(tmp_path):
    round_trip_seconds, window_bytes = 0.05, 64 * 1024
    flags = {"workload": "uniform", "backlog": 1000, "partitions": 1, "round_trip": "50ms"}
    with Simulator(tmp_path, **flags) as simulator:
        fixed_window = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", window_bytes)]
        client = RawClient(simulator, grpc.insecure_channel(simulator.address, fixed_window))
        token, started = first_token(simulator), time.monotonic()
        arrivals = [time.monotonic() - started for _ in client.read(token, decode=len)]
    assert len(arrivals) == 1000
    assert arrivals[0] >= round_trip_seconds
    assert arrivals[-1] >= 10 * round_trip_seconds  # The backlog fills about 15 windows.


def test_calls_beyond_a_connections_limit_wait(tmp_path):
    with Simulator(tmp_path, backlog=1, max_streams=2) as simulator:
        client, token = RawClient(simulator), first_token(simulator)
        first, second, third = (client.read(token, bounded=False) for _ in range(3))
        assert len(list(itertools.islice(second, 3))) == 3
        assert len(simulator.partition_queries()) == 2
        first.cancel()
        assert next(third).values


@pytest.mark.parametrize("dialect", DIALECTS)
def test_information_schema_describes_the_tables_and_the_stream(tmp_path, dialect):
    postgresql = dialect == "postgresql"
    spell = str.lower if postgresql else str
    parameter, schema = ("$1", "public") if postgresql else ("@P1", "")
    with Simulator(tmp_path, dialect=dialect, capture="NEW_ROW", retention="36h") as simulator:
        reader = GoogleReader(simulator)

        def select(columns, view, rest="", value=None):
            sql = f"SELECT {columns} FROM information_schema.{view} {rest}".replace("?", parameter)
            return reader.sql(sql, value and {"p1": spell(value)})

        assert reader.sql("SELECT 1") == [[1]]
        assert select(
            "option_value", "database_options", "WHERE option_name='database_dialect'"
        ) == [["POSTGRESQL" if postgresql else "GOOGLE_STANDARD_SQL"]]
        tables = select("table_schema, table_name", "TABLES")
        assert [schema, spell("Accounts")] in tables and ["audit", spell("Events")] in tables
        ordered = "WHERE table_name = ? ORDER BY ordinal_position"
        assert select("column_name", "index_columns", ordered, "Transfers") == [
            [spell(name)] for name in ("Region", "AccountId", "TransferId")
        ]
        columns = select(
            "ordinal_position, spanner_type, is_nullable", "columns", ordered, "Samples"
        )
        assert columns[17] == [18, "bigint[]" if postgresql else "ARRAY<INT64>", "YES"]
        named = "WHERE change_stream_name = ?"
        assert select("cs.all", "change_streams cs", named, "Everything") == [
            ["YES" if postgresql else True]
        ]
        assert select("*", "change_stream_tables") == select("*", "change_stream_columns") == []
        options = select("option_name, option_value", "change_stream_options", named, "Everything")
        assert dict(options) == {"value_capture_type": "NEW_ROW", "retention_period": "36h"}
        with pytest.raises(exceptions.InvalidArgument, match="not authorized"):
            reader.sql("DELETE FROM information_schema.tables")


def test_sessions_transactions_and_the_query_log(tmp_path):
    with Simulator(tmp_path, now="2030-01-01T00:00:00Z") as simulator:
        reader = GoogleReader(simulator, role="auditor")
        sessions = reader.api.batch_create_sessions(database=simulator.database, session_count=3)
        name = sessions.session[2].name
        assert reader.api.get_session(name=name).name == name
        options = {"read_only": {"strong": True, "return_read_timestamp": True}}
        transaction = reader.api.begin_transaction(session=name, options=options)
        assert utc(transaction.read_timestamp).startswith("2030-01-01T00:0")
        request = {"session": name, "sql": "SELECT 1, 'a'", "transaction": {"id": transaction.id}}
        assert [list(row) for row in reader.api.execute_sql(request).rows] == [["1", "a"]]
        reader.api.delete_session(name=name)
        with pytest.raises(exceptions.NotFound, match="Session not found"):
            reader.api.get_session(name=name)

        list(reader.records(None, simulator.origin, heartbeat_ms=2500))
        wait_until(lambda: "outcome" in simulator.calls()[-1], "the query's end")
        query = simulator.calls()[-1]
    assert (query["role"], query["token"], query["heartbeat_ms"]) == ("auditor", None, 2500)
    assert (utc(query["start"]), query["end"], query["outcome"]) == (simulator.origin, None, "OK")
    assert query["headers"]["google-cloud-resource-prefix"] == simulator.database


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("googlesql", "select changerecord from read_everything('{}', null, null, 1000, null);"),
        (
            "googlesql",
            'SELECT * FROM READ_Everything( start_timestamp => TIMESTAMP "{}", -- now\n'
            "partition_token => NULL, end_timestamp => NULL, read_options => null,"
            " heartbeat_milliseconds => 1000)",
        ),
        (
            "postgresql",
            """SELECT * FROM "spanner"."read_json_everything"('{}'::timestamptz, NULL, NULL,"""
            " 1000, NULL::text[])",
        ),
        ("postgresql", "SELECT * FROM spanner.read_json_Everything('{}', NULL, NULL, 1000, NULL)"),
    ],
)
def test_other_spellings_of_the_query(tmp_path, dialect, sql):
    with Simulator(tmp_path, dialect=dialect, partitions=1, backlog=1) as simulator:
        [row] = GoogleReader(simulator).sql(sql.format(simulator.origin))
        assert first_token(simulator) in str(row)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_bad_queries_get_spanners_errors(tmp_path, dialect):
    with Simulator(tmp_path, dialect=dialect, backlog=200, repartition_every=10) as simulator:
        reader, origin = GoogleReader(simulator), simulator.origin
        invalid, out_of_range = exceptions.InvalidArgument, exceptions.OutOfRange
        late_token = simulator.truth()[-1]["partition_token"]
        for error, message, arguments in [
            (out_of_range, f"past.*timestamp: {origin[:19]}", (None, shifted(origin, seconds=-1))),
            (out_of_range, "too far in the future", (None, shifted(origin, hours=1))),
            (out_of_range, "invalid for the partition", (late_token, origin)),
            (out_of_range, "min 100 and max 300000", (None, origin, None, 99)),
            (invalid, "partition_token is invalid", ("nonsense", origin)),
            (invalid, "must be <= end_timestamp", (None, origin, shifted(origin, seconds=-1))),
            (invalid, "start_timestamp must not be null", (None, None)),
        ]:
            with pytest.raises(error, match=message):
                list(reader.records(*arguments))

        sql, *bindings = reader.stream_query(None, origin)
        with pytest.raises(exceptions.MethodNotImplemented, match="must not be combined"):
            reader.sql(sql + " LIMIT 1", *bindings)
        error, message = {
            "googlesql": (invalid, "Table-valued function not found: READ_other"),
            "postgresql": (exceptions.NotFound, "No function matches"),
        }[dialect]
        with pytest.raises(error, match=message):
            reader.sql(sql.replace(simulator.stream, "other"), *bindings)
        with (
            reader.database.snapshot(multi_use=True) as snapshot,
            pytest.raises(invalid, match="not supported for multi use"),
        ):
            list(snapshot.execute_sql(sql, *bindings))
        with pytest.raises(exceptions.NotFound, match="Database not found") as failure:
            reader.api.create_session(database=simulator.database + "2")
        [detail] = status_details(failure.value.errors[0])
        resource = error_details_pb2.ResourceInfo.FromString(detail.value)
        assert resource.resource_type.endswith("admin.database.v1.Database")


def test_retention_limits_the_start(tmp_path):
    flags = {"origin": "2024-01-01T00:00:00Z", "now": "2024-01-09T00:00:00Z"}
    with Simulator(tmp_path, **flags) as simulator:
        reader = GoogleReader(simulator)
        with pytest.raises(exceptions.OutOfRange, match="read timestamp: 2024-01-02T00:0"):
            list(reader.records(None, simulator.origin))
        assert list(reader.records(None, "2024-01-03T00:00:00Z"))


def status_details(error):
    trailers = dict(error.trailing_metadata())
    return status_pb2.Status.FromString(trailers["grpc-status-details-bin"]).details


@pytest.mark.parametrize(
    ("fault", "code", "outcome"),
    [
        ("cancelled", "CANCELLED", "CANCELLED"),
        ("unavailable", "UNAVAILABLE", "UNAVAILABLE"),
        ("deadline-exceeded", "DEADLINE_EXCEEDED", "DEADLINE_EXCEEDED"),
        ("aborted", "ABORTED", "ABORTED"),
        ("permission-denied", "PERMISSION_DENIED", "PERMISSION_DENIED"),
        ("status,code=11", "OUT_OF_RANGE", "OUT_OF_RANGE"),
        ("reset", "INTERNAL", "stream reset"),
        ("drop", "UNAVAILABLE", "connection dropped"),
    ],
)
def test_a_fault_ends_one_query_after_its_records(tmp_path, fault, code, outcome):
    flags = {"workload": "uniform", "backlog": 20, "partitions": 1}
    with Simulator(tmp_path, faults=[f"kind={fault},after=5"], **flags) as simulator:
        client, token = RawClient(simulator), first_token(simulator)
        _, error = client.read_until_error(token)
        assert error.code().name == code
        if fault == "drop":  # gRPC may start another call on the closed connection.
            unshared = [("grpc.use_local_subchannel_pool", 1)]
            client.channel = grpc.insecure_channel(simulator.address, unshared)
        assert len(list(client.read(token))) == 20
        query = simulator.partition_queries()[0]
    assert (query["records"], query["outcome"]) == (5, outcome)


def test_faults_that_carry_details(tmp_path):
    faults = ["kind=resource-exhausted,duration=2s", "kind=expire-sessions,after=1,mid-value=true"]
    with Simulator(tmp_path, faults=faults, backlog=20, partitions=1) as simulator:
        client, token = RawClient(simulator), first_token(simulator)
        [detail] = status_details(client.read_until_error(token)[1])
        assert error_details_pb2.RetryInfo.FromString(detail.value).retry_delay.seconds == 2

        messages, error = client.read_until_error(token)
        assert [message.chunked_value for message in messages] == [False, True]
        resource = error_details_pb2.ResourceInfo.FromString(status_details(error)[0].value)
        assert resource.resource_name == client.session
        assert client.read_until_error(token)[1].code() == grpc.StatusCode.NOT_FOUND
        assert list(RawClient(simulator).read(token))


def test_faults_that_give_no_error(tmp_path):
    faults = ["kind=ok,after=3", "kind=goaway,after=4", "kind=delay,after=5,duration=300ms"]
    flags = {"workload": "uniform", "backlog": 20, "partitions": 1}
    with Simulator(tmp_path, faults=faults, **flags) as simulator:
        client, token = RawClient(simulator), first_token(simulator)
        assert len(list(client.read(token, bounded=False))) == 3
        started = time.monotonic()
        assert len(list(client.read(token))) == 20
        assert time.monotonic() - started >= 0.3
        assert len(list(client.read(token))) == 20
        first, second, third = (query["connection"] for query in simulator.partition_queries())
    assert first == second != third


def test_a_silent_query_sends_no_heartbeats(tmp_path):
    with Simulator(tmp_path, faults=["kind=silent,after=1"], backlog=1) as simulator:
        client, token = RawClient(simulator), first_token(simulator)
        silent = client.read(token, bounded=False)
        next(silent)
        assert len(list(itertools.islice(client.read(token, bounded=False), 4))) == 4
        silent.cancel()
        assert wait_until(lambda: simulator.partition_queries()[0].get("records"), "its end") == 1


def test_googles_client_resumes_through_random_faults(tmp_path):
    faults = ["kind=unavailable,probability=0.05,mid-value=true", "kind=reset,probability=0.02"]
    flags = {"backlog": 300, "repartition_every": 40, "random_chunks": True}
    with Simulator(tmp_path, faults=faults, **flags) as simulator:
        assert by_row(read_changes(simulator)) == by_row(simulator.recorded())
        assert any(query["resumed"] for query in simulator.partition_queries())


def test_a_second_query_reorders_only_unrelated_transactions(tmp_path):
    with Simulator(tmp_path, faults=["kind=reorder"], backlog=200, partitions=1) as simulator:
        first, second = read_changes(simulator), read_changes(simulator)
    assert first != second and by_row(first) == by_row(second)
    assert [c["commit_timestamp"] for c in first] == [c["commit_timestamp"] for c in second]


@pytest.mark.parametrize(
    ("variant", "error"),
    [("json", ValueError), ("timestamp", ValueError), ("protobuf", DecodeError)],
)
def test_a_malformed_record_is_malformed(tmp_path, variant, error):
    faults = [f"kind=malformed,variant={variant},after=1"]
    with Simulator(tmp_path, faults=faults, backlog=5, partitions=1) as simulator:
        with pytest.raises(error):
            if variant == "protobuf":
                messages = list(RawClient(simulator).read(first_token(simulator), decode=bytes))
                v1.PartialResultSet.deserialize(messages[1])
            else:
                read_changes(simulator)
        assert read_changes(simulator) == simulator.recorded()


def scripted_insert(second, key):
    return {
        "commit_timestamp": f"2022-05-19T06:00:{second}.500000Z",
        "record_sequence": "00000000",
        "server_transaction_id": f"transaction-{second}",
        "is_last_record_in_transaction_in_partition": True,
        "table_name": "Players",
        "column_types": [
            {"name": "Id", "type": {"code": "INT64"}, "is_primary_key": True, "ordinal_position": 1}
        ],
        "mods": [{"keys": {"Id": key}, "new_values": {"Score": 1.1}, "old_values": {}}],
        "mod_type": "INSERT",
        "value_capture_type": "NEW_VALUES",
        "number_of_records_in_transaction": 1,
        "number_of_partitions_in_transaction": 1,
        "transaction_tag": "",
        "is_system_transaction": False,
    }


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_script_gives_each_query_its_answer(tmp_path, dialect):
    first, second, third = (scripted_insert(second, "7") for second in (10, 15, 25))
    child = {
        "start_timestamp": "2022-05-18T22:00:20-08:00",
        "record_sequence": "00000001",
        "child_partitions": [{"token": "A", "parent_partition_tokens": ["P"]}],
    }
    answers = [[first, {"fault": "kind=ok"}], [first, second, {"child_partitions_record": child}]]
    script = {
        "now": "2022-05-20T00:00:00Z",
        "partitions": {
            "P": {"answers": answers},
            "A": [{"change_record": [{"data_change_record": [third], "heartbeat_record": []}]}],
        },
    }
    with Simulator(tmp_path, dialect=dialect, script=script) as simulator:
        end = "2022-05-19T07:00:00Z"
        assert read_changes(simulator, "2022-05-19T06:00:00Z", end) == changes_of(first, "P")
        assert read_changes(simulator, "2022-05-19T06:00:11Z", end) == [
            *changes_of(second, "P"),
            *changes_of(third, "A"),
        ]


def test_a_script_can_send_raw_rows_and_messages(tmp_path):
    steps = [{"row": [1, "a"]}, {"values": ["ab"], "chunked_value": True}, {"message": "ff00"}]
    script = {"origin": utc(datetime.now(UTC)), "partitions": {"P": [*steps, {"fault": "kind=ok"}]}}
    with Simulator(tmp_path, script=script) as simulator:
        row, chunk, raw = RawClient(simulator).read("P", bounded=False, decode=bytes)
    assert list(PartialResultSet.FromString(row).values[0].list_value) == [1, "a"]
    assert v1.PartialResultSet.deserialize(chunk).chunked_value
    assert raw == b"\xff\x00"


@pytest.mark.parametrize("round_trip", [None, "2ms"])
def test_tls(tmp_path, round_trip):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sim"
    outputs = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(request.split() + outputs, check=True, capture_output=True)
    flags = {"workload": "uniform", "backlog": 3000, "partitions": 1, "round_trip": round_trip}
    with Simulator(tmp_path, tls_cert=certificate, tls_key=key, **flags) as simulator:
        trusted = grpc.ssl_channel_credentials(certificate.read_bytes())
        client = RawClient(simulator, grpc.secure_channel(simulator.address, trusted))
        assert len(list(client.read(first_token(simulator), decode=len))) == 3000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backlogg 5", 'unknown flag "--backlogg"'),
        ("--dialect mysql", "not one of googlesql, postgresql"),
        ("--partitions 0", "--partitions: expected a whole number from 1"),
        ("--listen 127.0.0.1", "expected 127.0.0.1:PORT"),
        ("--fault kind=reset,after=soon", '"after=soon" is not a valid setting'),
        ("--watch Accounts,Cards", 'starts with no table "Cards"'),
        ("--watch Accounts(AccountId)", 'no column "AccountId" outside its key'),
        ("--watch Accounts(Owner", 'expected ")"'),
        ("--capture-after 5=NEW_ROW --capture-after 5=NEW_VALUES", "an N of at least 6"),
        ("--workload uniform --schema-changes-every 5", "needs the bank"),
        ("--columns 100", "need the uniform workload"),
        ("--partitions 4 --busy-partitions 5", "cannot be more than --partitions"),
        ("--script missing.json", "missing.json"),
        ("--origin 2999-01-01T00:00:00Z", "--origin is too late"),
    ],
)
def test_bad_usage_exits_2_and_says_why(tmp_path, arguments, message):
    command = [binary("spanline-sim"), "--listen", "127.0.0.1:0", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr
