"""The BigQuery fake itself: Google's clients work with it, and it is as strict as it says."""

import json
import queue
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import bigquery_counter
import pytest
from bigquery_clients import Clients, default_stream, descriptor_of
from bigquery_faults import HOLD, LOSE, Refusal
from bigquery_sink import BigQuerySink
from bigquery_values import message_class
from google.api_core import exceptions
from google.cloud.bigquery import SchemaField, Table
from google.cloud.bigquery.table import PrimaryKey, TableConstraints
from google.cloud.bigquery_storage_v1 import types
from google.protobuf.descriptor_pb2 import DescriptorProto
from grpc import StatusCode
from typed import exact
from worker import environment

CDC = {"_CHANGE_TYPE": "string", "_CHANGE_SEQUENCE_NUMBER": "string"}


def describe(name="Row", **fields):
    """A field is a type's name, a list of one for a repeated field, or a dict of fields."""
    descriptor = DescriptorProto(name=name)
    for number, (field_name, type_) in enumerate(fields.items(), 1):
        field = descriptor.field.add(name=field_name, number=number, label="LABEL_OPTIONAL")
        if isinstance(type_, list):
            field.label, (type_,) = field.LABEL_REPEATED, type_
        if isinstance(type_, dict):
            descriptor.nested_type.append(describe(f"Of{field_name}", **type_))
            field.type_name, type_ = f"Of{field_name}", "message"
        field.type = field.Type.Value(f"TYPE_{type_.upper()}")
    return descriptor


def row_class(**fields):
    return message_class(describe(**fields).SerializeToString())


Plain = row_class(id="int64", note="string")
Change = row_class(id="int64", note="string", **CDC)


def change(id_, note, sequence):
    kind = "UPSERT" if note else "DELETE"
    return Change(id=id_, note=note, _CHANGE_TYPE=kind, _CHANGE_SEQUENCE_NUMBER=sequence)


class Call:
    """An AppendRows call that sends just what it is told to."""

    def __init__(self, google, routed_by):
        self._requests, self._google = queue.SimpleQueue(), google
        self._headers = [("x-goog-request-params", f"write_stream={routed_by}")]
        self._replies = None
        google.callback(self._requests.put, None)

    def send(self, stream, *messages, described=True, **members):
        data = {"rows": {"serialized_rows": [message.SerializeToString() for message in messages]}}
        if described:
            data["writer_schema"] = {"proto_descriptor": descriptor_of(messages[0])}
        self._requests.put(types.AppendRowsRequest(write_stream=stream, proto_rows=data, **members))
        self._replies = self._replies or self._google.write.append_rows(
            iter(self._requests.get, None), metadata=self._headers, retry=None
        )
        return next(self._replies)


def append(google, stream, *messages, **members):
    return Call(google, stream).send(stream, *messages, **members)


def storage_code(reply):
    return types.StorageError.deserialize(reply.error.details[0].value).code.name


@pytest.fixture
def google(bigquery):
    with Clients(bigquery.env) as clients:
        yield clients


@pytest.fixture
def notes(bigquery):
    """The default stream of a table with a key."""
    bigquery.create_table("Notes", {"Id": "INT64", "Note": "STRING"}, key=["Id"])
    return default_stream("Notes")


def notes_in(fake):
    return {row["Id"]: row["Note"] for row in fake.rows("Notes")}


def test_googles_clients_create_write_and_read_every_type(bigquery, google):
    last = datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)
    cases = {
        "Id": ("INT64", "int64", -(2**63), -(2**63)),
        "Flag": ("BOOL", "bool", False, False),
        "Ratio": ("FLOAT64", "double", float("nan"), float("nan")),
        "Price": ("NUMERIC", "string", "-100.000000001", Decimal("-100.000000001")),
        "Scaled": ("NUMERIC", "bytes", (10**10).to_bytes(5, "little"), Decimal(10)),
        "Text": ("STRING", "string", "", ""),
        "Data": ("BYTES", "bytes", b"\0\xff", b"\0\xff"),
        "Day": ("DATE", "int32", -719162, date(1, 1, 1)),
        "At": ("TIMESTAMP", "int64", 253402300799999999, last),
        "Doc": ("JSON", "string", '{"a": [1]}', {"a": [1]}),
        "Absent": ("STRING", "string", None, None),
    }
    schema = [SchemaField(name, case[0]) for name, case in cases.items()]
    schema.append(SchemaField("Inner", "STRUCT", fields=[SchemaField("Tags", "INT64", "REPEATED")]))
    table = Table("demo.bank.All", schema)
    table.table_constraints = TableConstraints(PrimaryKey(["Id"]), None)
    table.clustering_fields, table.max_staleness, table.labels = ["Id"], "0-0 0 0:15:0", {"a": "b"}
    table = google.rest.create_table(table)
    assert [field.field_type for field in table.schema[:3]] == ["INTEGER", "BOOLEAN", "FLOAT"]
    assert google.rest.get_dataset("bank").location == bigquery.location

    row = row_class(**{n: case[1] for n, case in cases.items()}, Inner={"Tags": ["int64"]}, **CDC)
    values = {name: case[2] for name, case in cases.items()}
    message = row(**values, Inner={"Tags": [0, 1]}, _CHANGE_TYPE="UPSERT")
    google.send(default_stream("All"), [message, message])
    expected = {name: case[3] for name, case in cases.items()} | {"Inner": {"Tags": [0, 1]}}
    assert [exact(dict(row)) for row in google.rest.list_rows(table)] == [exact(expected)]


def test_a_buffered_stream_shows_rows_up_to_the_flush(bigquery, google, notes):
    def flush(offset):
        google.write.flush_rows({"write_stream": stream, "offset": offset})

    stream, bigquery.page_rows = google.create_stream("Notes"), 2
    google.send(stream, [Plain(id=number) for number in range(5)], offset=0)
    assert storage_code(append(google, stream, Plain(), offset=4)) == "OFFSET_ALREADY_EXISTS"
    assert storage_code(append(google, stream, Plain(), offset=6)) == "OFFSET_OUT_OF_RANGE"
    assert not bigquery.rows("Notes")
    flush(2)
    assert [row["Id"] for row in google.rest.list_rows("bank.Notes")] == [0, 1, 2]
    assert len(bigquery.requests("tabledata.list")) == 2
    pytest.raises(exceptions.AlreadyExists, flush, 2)
    pytest.raises(exceptions.OutOfRange, flush, 5)
    pytest.raises(exceptions.InvalidArgument, append, google, stream, change(1, "a", "1"))

    described = google.write.get_write_stream({"name": stream, "view": "FULL"})
    assert [field.name for field in described.table_schema.fields] == ["Id", "Note"]
    assert google.write.finalize_write_stream(name=stream).row_count == 5
    assert storage_code(append(google, stream, Plain())) == "STREAM_FINALIZED"
    bigquery.advance(days=7, seconds=1)
    pytest.raises(exceptions.NotFound, flush, 4)


def test_the_largest_sequence_number_wins_and_deletes_last_two_days(bigquery, google, notes):
    changes = [change(1, "new", "10/0"), change(1, "old", "F/FF"), change(2, None, "5")]
    google.send(notes, [*changes, change(3, "first", "1"), change(3, "tied", "01")])
    bigquery.advance(days=2)
    google.send(notes, [change(2, "revived", "4")])
    assert notes_in(bigquery) == {1: "new", 3: "tied"}
    bigquery.advance(seconds=1)
    google.send(notes, [change(2, "revived", "4"), change(1, "old", "1")])
    assert notes_in(bigquery) == {1: "new", 2: "revived", 3: "tied"}


def test_one_bad_row_fails_the_request_and_not_the_call(bigquery, google, notes):
    bigquery.row_error = lambda table, row: row["Note"] == "chosen" and "not this one"
    call, good = Call(google, notes), change(1, "a", "1")
    bad = [change(2, "a", "1/2/3/4/5"), change(2, "a", "F" * 17), change(None, "a", "1")]
    reply = call.send(notes, good, *bad, Change(id=2), change(2, "chosen", "1"))
    assert [error.index for error in reply.row_errors] == [1, 2, 3, 4, 5]
    assert reply.error.code and not bigquery.rows("Notes")
    assert call.send(notes, good, offset=0).error.code
    assert not call.send("", good, described=False).error.code
    assert call.send(notes, change(2, "a", None)).row_errors
    assert notes_in(bigquery) == {1: "a"}


def test_values_are_refused_or_changed_as_documented(bigquery, google):
    refused = ValueError
    cases = [
        ("DATE", "int32", 2932897, refused),
        ("TIMESTAMP", "int64", -62135596800000001, refused),
        ("NUMERIC", "string", "1e29", refused),
        ("NUMERIC", "string", "NaN", refused),
        ("NUMERIC", "string", "0.0000000015", Decimal("2e-9")),
        ("BIGNUMERIC", "string", "1e-39", Decimal(0)),
        ("JSON", "string", "{", refused),
        ("JSON", "string", "1e999", refused),
        ("JSON", "string", "[" * 501 + "]" * 501, refused),
        ("JSON", "string", "[" * 500 + "]" * 500, "[" * 500 + "]" * 500),
        ("JSON", "string", '{"b": 1, "a": 2, "b": 3}', '{"a":2,"b":1}'),
        ("JSON", "string", f"[{2**64 - 1},{2**64}]", f"[{2**64 - 1},1.8446744073709552e+19]"),
    ]
    for column, field, value, expected in cases:
        bigquery.create_table("T", {"V": column})
        reply = append(google, default_stream("T"), row_class(v=field)(v=value))
        assert (refused if reply.row_errors else bigquery.rows("T")[0]["V"]) == expected, value


def test_calls_that_break_the_protocol_are_closed(bigquery, google, notes):
    def assert_closed(words, call, *request, **members):
        with pytest.raises(exceptions.InvalidArgument, match=words):
            call.send(*request, **members)

    bigquery.create_table("Others", {"Id": "INT64", "Note": "STRING"})
    others, row, bigquery.request_limit = default_stream("Others"), Plain(id=1), 1000
    assert_closed("route", Call(google, others), notes, row)
    assert_closed("too large", Call(google, notes), notes, Plain(note="x" * 1000))
    assert_closed("mismatched", Call(google, notes), notes, row_class(id="sint64")(id=1))
    assert_closed("mismatched", Call(google, notes), notes, row_class(id=["int64"])(id=[1]))
    assert_closed("_CHANGE_TYPE", Call(google, others), others, change(1, "a", "1"))
    for words, stream, described in [
        ("writer schema", notes, False),
        ("name its stream", "", True),
        ("Only default", google.create_stream("Notes"), True),
    ]:
        call = Call(google, notes)
        assert not call.send(notes, row).error.code and not call.send(others, row).error.code
        assert_closed(words, call, stream, row, described=described)


def test_the_write_api_learns_of_tables_and_columns_late(bigquery, google, notes):
    bigquery.schema_delay = bigquery.creation_delay = timedelta(minutes=5)
    pytest.raises(exceptions.NotFound, append, google, notes, Plain(id=1))
    bigquery.advance(minutes=5)
    old_call, wider = Call(google, notes), row_class(id="int64", more="bool")(id=2, more=True)
    old_call.send(notes, Plain(id=1))
    table = google.rest.get_table("bank.Notes")
    table.schema += [SchemaField("More", "BOOL")]
    google.rest.update_table(table, ["schema"])
    pytest.raises(exceptions.InvalidArgument, append, google, notes, wider).match("extra fields")
    bigquery.advance(minutes=5)
    assert len(old_call.send(notes, Plain(id=1)).updated_schema.fields) == 3
    pytest.raises(exceptions.InvalidArgument, old_call.send, notes, wider)
    append(google, notes, wider)
    assert [row["More"] for row in bigquery.rows("Notes")] == [None, None, True]


def test_definitions_that_bigquery_refuses(bigquery):
    numbers = {f"C{number}": "INT64" for number in range(17)}
    for words, name, columns, members in [
        ("table ID", "a.b", numbers, {}),
        ("field name", "T", {"a$": "INT64"}, {}),
        ("prefixes", "T", {"_partition_of": "INT64"}, {}),
        ("already exists", "T", {"a": "INT64", "A": "INT64"}, {}),
        ("valid value", "T", {"a": "FLOAT32"}, {}),
        ("17 primary key", "T", numbers, {"key": numbers}),
        ("for primary key", "T", {"a": "FLOAT64"}, {"key": ["a"]}),
        ("5 clustering", "T", numbers, {"clustering": {"fields": list(numbers)[:5]}}),
        ("for clustering", "T", {"a": "BYTES"}, {"clustering": {"fields": ["a"]}}),
        ("for partitioning", "T", numbers, {"timePartitioning": {"type": "DAY", "field": "C0"}}),
        ("max_staleness", "T", numbers, {"maxStaleness": "15m"}),
        ("Label", "T", numbers, {"labels": {"a": "B"}}),
    ]:
        with pytest.raises(ValueError, match=words):
            bigquery.create_table(name, columns, **members)


def test_a_schema_only_grows_and_only_from_its_latest_version(google, notes):
    def update(*schema):
        table.schema = schema
        google.rest.update_table(table, ["schema"])

    table = google.rest.get_table("bank.Notes")
    key, note = table.schema
    pytest.raises(exceptions.Conflict, google.rest.create_table, table)
    pytest.raises(exceptions.BadRequest, update, key).match("missing")
    pytest.raises(exceptions.BadRequest, update, key, SchemaField("Note", "JSON")).match("type")
    pytest.raises(exceptions.BadRequest, update, key, note, SchemaField("A", "BOOL", "REQUIRED"))
    update(key, note, SchemaField("A", "BOOL", "REPEATED"))
    pytest.raises(exceptions.PreconditionFailed, update, *table.schema)


def test_permissions_and_tokens(bigquery, google, notes):
    asked = ["bigquery.tables.get", "bigquery.tables.updateData"]
    bigquery.denied = {asked[1], "bigquery.tables.create"}
    assert google.rest.test_iam_permissions("bank.Notes", asked) == {"permissions": asked[:1]}
    pytest.raises(exceptions.Forbidden, google.rest.create_table, "bank.New")
    pytest.raises(exceptions.PermissionDenied, append, google, notes, Plain())
    pytest.raises(exceptions.NotFound, google.rest.get_dataset, "other")
    bigquery.accepts = lambda token: True
    pytest.raises(exceptions.Unauthorized, google.rest.get_dataset, "bank")
    pytest.raises(exceptions.Unauthenticated, append, google, notes, Plain())


def test_faults(bigquery, google, notes):
    bigquery.fault = lambda request: Refusal(StatusCode.INTERNAL, "x", "KMS_SERVICE_ERROR")
    assert storage_code(append(google, notes, Plain(id=0))) == "KMS_SERVICE_ERROR"
    faults = [HOLD, HOLD, LOSE]
    bigquery.fault = lambda request: faults.pop(0)
    for number in 1, 2, 3:
        pytest.raises(exceptions.ServiceUnavailable, append, google, notes, Plain(id=number))
    assert list(notes_in(bigquery)) == [3]
    bigquery.release_held()
    assert list(notes_in(bigquery)) == [3, 2, 1]


@pytest.mark.parametrize("mode, limits", [("upsert", ()), ("changelog", (0.02, 2e6))])
def test_the_counter_counts_every_change(site, mode, limits):
    counter = site.enter_context(bigquery_counter.BigQueryCounter(*limits))
    site.env |= counter.env
    simulator = site.simulate(workload="uniform", capture="NEW_ROW", backlog=1000, truth=False)
    site.drain(simulator, BigQuerySink(counter, mode=mode))
    assert counter.counts()["rows"] == 1000


def test_the_counter_runs_in_a_process_of_its_own():
    command = [sys.executable, bigquery_counter.__file__, "--round-trip=0.001"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as counter:
        with Clients(json.loads(counter.stdout.readline())) as google:
            google.send(default_stream("Any"), [Plain(id=1), Plain(id=2)])
        assert json.loads(counter.communicate("\n")[0])["rows"] == 2
    assert counter.returncode == 0
