"""The BigQuery sink's requests are those that Google's Python client sends for the same rows."""

import json
from datetime import timedelta
from urllib.parse import unquote

import pytest
from bigquery_clients import Clients
from bigquery_sink import KEY, NANOS, BigQuerySink, assert_delivered
from bigquery_values import EPOCH, message_class
from google.protobuf.descriptor_pb2 import DescriptorProto
from typed import field_name, key_of, nanos_in, typed_value


def micros(text):
    return (typed_value({"code": "TIMESTAMP"}, text) - EPOCH) // timedelta(microseconds=1)


def wire_value(type_, value):
    """A scalar in Spanner's spelling, as a protocol buffer field takes it."""
    match type_["code"]:
        case "TIMESTAMP":
            return micros(value)
        case "DATE":
            return (typed_value(type_, value) - EPOCH.date()).days
        case "NUMERIC" | "UUID":
            return value
    return typed_value(type_, value)


def cells_of(change, sent):
    """Its fields, and its nanoseconds. An array's text has no one spelling, so it is `sent`'s."""
    cells, times = {}, {}
    for column, value in (change["after"] or change["keys"]).items():
        name, type_ = field_name(column), change["column_types"][column]
        if value is not None:
            is_array = type_["code"] == "ARRAY"
            cells[name] = getattr(sent, name) if is_array else wire_value(type_, value)
        if type_["code"] == "TIMESTAMP":
            times[name] = value
    nanos = nanos_in(times)
    return cells, json.dumps(nanos, separators=(",", ":")) if nanos else None


def sequence_number(change):
    transaction = change["server_transaction_id"].encode()[:8].ljust(8, b"\0").hex().upper()
    place = f"{change['record_sequence']:0>10}{change['mod_index']:06}"
    return f"{micros(change['commit_timestamp']) * 1000:016X}/{transaction}/{0:016}/{place}"


def mirror_row(row_class, sent, changes):
    change = changes.pop(sent._CHANGE_SEQUENCE_NUMBER)
    cells, nanos = cells_of(change, sent)
    own = {KEY: key_of(change), NANOS: nanos}
    return row_class(
        _CHANGE_TYPE="UPSERT" if change["after"] else "DELETE",
        _CHANGE_SEQUENCE_NUMBER=sequence_number(change),
        **{name: own[name] for name in own.keys() & row_class.DESCRIPTOR.fields_by_name.keys()},
        **cells,
    )


def changelog_row(row_class, sent, changes):
    *_, transaction, sequence, index, _ = sent.id.split(":")
    place = {"record_sequence": sequence, "mod_index": int(index)}
    time = (EPOCH + timedelta(microseconds=sent.commit_timestamp)).isoformat()
    change = changes.pop(
        sequence_number(place | {"server_transaction_id": transaction, "commit_timestamp": time})
    )
    cells, nanos = cells_of(change, sent.row)
    return row_class(
        op=change["mod_type"],
        id=sent.id,
        commit_timestamp=micros(change["commit_timestamp"]),
        snapshot=False,
        key=key_of(change),
        nanos=nanos,
        row=cells,
    )


@pytest.mark.parametrize("mode", ["upsert", "changelog"])
def test_requests_equal_those_of_googles_client(site, bigquery, dialect, mode):
    sink = BigQuerySink(bigquery, mode=mode, commit_interval="1h", json="text")
    simulator = site.simulate(dialect=dialect, capture="NEW_ROW", backlog=200)
    site.drain(simulator, sink)
    assert_delivered(sink, simulator.truth())
    changes = {sequence_number(change): change for change in simulator.truth()}
    build = mirror_row if mode == "upsert" else changelog_row
    google = site.enter_context(Clients(bigquery.env))
    # So that Google's client can append at the same offsets.
    for stream in bigquery.streams.values():
        stream.rows.clear()

    for ours in bigquery.requests("AppendRows"):
        row_class = message_class(ours.descriptor)
        sent = [row_class.FromString(data) for data in ours.rows]
        members = {"default_missing_value_interpretation": "NULL_VALUE"}
        members |= {"offset": len(bigquery.streams[ours.stream].rows)} if bigquery.streams else {}
        built = [build(row_class, row, changes) for row in sent]
        google.send(ours.stream, built, DescriptorProto.FromString(ours.descriptor), **members)
        theirs = bigquery.requests("AppendRows")[-1]

        # A row's fields may come in any order, and only Google's client names itself.
        assert list(map(len, ours.rows)) == list(map(len, theirs.rows))
        ours.body.proto_rows.rows.serialized_rows[:] = [row.SerializeToString() for row in sent]
        theirs.body.ClearField("trace_id")
        assert ours.body == theirs.body
        if ours is ours.call.requests[0]:
            routes = {unquote(each.headers["x-goog-request-params"]) for each in (ours, theirs)}
            assert len(routes) == 1
    assert not changes
