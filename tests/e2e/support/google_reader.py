"""Reads a simulator's change stream with Google's Python client, as an outside judge."""

import base64
import json
import os
from collections import deque
from datetime import UTC, datetime
from unittest import mock

from google.auth.credentials import AnonymousCredentials
from google.cloud import spanner
from google.cloud.spanner_v1 import KeySet, TypeCode, _helpers, param_types
from google.cloud.spanner_v1.data_types import JsonObject
from google.cloud.spanner_v1.types import ChangeStreamRecord
from google.protobuf.json_format import MessageToDict

# To label its traces, the client asks Google Cloud's metadata server for the region, even with
# metrics off and NO_GCE_CHECK set. Filling its cache is the only way to keep it on loopback.
assert hasattr(_helpers, "_cloud_region"), "the client has moved its cache of the region"
_helpers._cloud_region = "global"
_ENVIRONMENT = {"NO_GCE_CHECK": "true", "SPANNER_DISABLE_BUILTIN_METRICS": "true"}

_TRANSACTION_FIELDS = (
    "server_transaction_id",
    "record_sequence",
    "mod_type",
    "value_capture_type",
    "transaction_tag",
    "is_system_transaction",
    "is_last_record_in_transaction_in_partition",
    "number_of_records_in_transaction",
    "number_of_partitions_in_transaction",
)


def utc(time):
    """A datetime or RFC 3339 text, as the truth spells it."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def change_order(change):
    """A sort key that identifies a change, and keeps each row's changes in commit order."""
    names = ("commit_timestamp", "server_transaction_id", "record_sequence", "mod_index")
    return tuple(change[name] for name in names)


def _with_names(value, value_type):
    """The client gives a STRUCT as a list; this makes it a dict, by the result's metadata."""
    if value is None:
        return None
    if value_type.code == TypeCode.ARRAY:
        return [_with_names(element, value_type.array_element_type) for element in value]
    if value_type.code == TypeCode.STRUCT:
        members = zip(value_type.struct_type.fields, value, strict=True)
        return {field.name: _with_names(member, field.type_) for field, member in members}
    if isinstance(value, JsonObject):
        return json.loads(value.serialize())
    return value


def _spelt(value):
    """A protobuf Value as the JSON that looks the same. MessageToDict would make -0.0 a 0."""
    kind = value.WhichOneof("kind")
    if kind == "list_value":
        return [_spelt(element) for element in value.list_value.values]
    return None if kind == "null_value" else getattr(value, kind)


def changes_of(record, token):
    """A data change record's rows, in the shape of the truth's recorded part."""
    return [
        {
            "commit_timestamp": utc(record["commit_timestamp"]),
            "table": record["table_name"],
            "mod_index": index,
            "partition_token": token,
            **mod,
            **{name: record[name] for name in _TRANSACTION_FIELDS if name in record},
        }
        for index, mod in enumerate(record["mods"])
    ]


class GoogleReader:
    def __init__(self, simulator, *, database=None, role=None):
        self.simulator = simulator
        _, project, _, instance, _, name = (database or simulator.database).split("/")
        with mock.patch.dict(os.environ, _ENVIRONMENT | simulator.env):
            client = spanner.Client(
                project, credentials=AnonymousCredentials(), disable_builtin_metrics=True
            )
            self.database = client.instance(instance).database(name, database_role=role)
            self.api = self.database.spanner_api

    def sql(self, statement, params=None, types=None, **bound):
        """The rows of a single-use query. `bound` can be a `read_timestamp`, for one."""
        with self.database.snapshot(**bound) as snapshot:
            return list(snapshot.execute_sql(statement, params, types))

    def spelt_rows(self, table, columns, keys=None, at=None):
        """Reads all rows, or those with these keys, at a datetime or else now.

        Returns the rows and the columns' types, spelt as the truth's `after` and `column_types`.
        """
        key_set = KeySet(all_=True) if keys is None else KeySet(keys=keys)
        with self.database.snapshot(read_timestamp=at) as snapshot:
            results = snapshot.read(table, columns, key_set, lazy_decode=True)
            rows = [dict(zip(columns, map(_spelt, row), strict=True)) for row in results]
        return rows, {
            field.name: MessageToDict(field.type_, preserving_proto_field_name=True)
            for field in results.fields
        }

    def stream_query(self, token, start, end=None, heartbeat_ms=1000, form="json"):
        """The SQL, parameters and parameter types that read a partition."""
        if self.simulator.dialect == "postgresql":
            statement = f"SELECT * FROM spanner.read_{form}_{self.simulator.stream}"
            statement += "($1, $2, $3, $4, null)"
        else:
            statement = f"SELECT ChangeRecord FROM READ_{self.simulator.stream}(@p1, @p2, @p3, @p4)"
        params = {"p1": start, "p2": end, "p3": token, "p4": heartbeat_ms}
        types = [param_types.TIMESTAMP] * 2 + [param_types.STRING, param_types.INT64]
        return statement, params, dict(zip(params, types, strict=True))

    def records(self, token, start, end=None, heartbeat_ms=1000):
        """Yields a partition's records as (kind, record). The token None lists the partitions."""
        with self.database.snapshot() as snapshot:
            results = snapshot.execute_sql(*self.stream_query(token, start, end, heartbeat_ms))
            for (value,) in results:
                row = _with_names(value, results.fields[0].type_)
                if self.simulator.dialect == "postgresql":
                    yield from row.items()
                    continue
                for element in row:
                    for kind, records in element.items():
                        yield from ((kind, record) for record in records or ())

    def proto_records(self, token, start, end=None):
        """The same for mutable key ranges, where a record is a protobuf message."""
        message = ChangeStreamRecord.pb()
        query = self.stream_query(token, start, end, form="proto_bytes")
        with self.database.snapshot() as snapshot:
            for (row,) in snapshot.execute_sql(*query, column_info={"ChangeRecord": message()}):
                if self.simulator.dialect == "postgresql":
                    row = message.FromString(base64.b64decode(row))
                kind = row.WhichOneof("record")
                yield kind, getattr(row, kind)

    @staticmethod
    def proto_changes(record, token):
        """`changes_of`, for such a record."""
        names = [column.name for column in record.column_metadata]
        fields = MessageToDict(
            record, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        fields["mods"] = [
            {
                image: {
                    names[v.column_metadata_index]: _spelt(v.value) for v in getattr(mod, image)
                }
                for image in ("keys", "old_values", "new_values")
            }
            for mod in record.mods
        ]
        return changes_of(fields | {"table_name": record.table}, token)

    def changes(self, start=None, end=None):
        """Every change from `start` to `end`, by default the backlog, parents before children."""
        end = end or self.simulator.last_commit
        ready = deque([(None, start or self.simulator.origin)])
        announced, finished, changes = {}, set(), []
        while ready:
            token, since = ready.popleft()
            for kind, record in self.records(token, since, end):
                if kind == "data_change_record":
                    changes += changes_of(record, token)
                elif kind == "child_partitions_record":
                    for child in record["child_partitions"]:
                        parents = set(child["parent_partition_tokens"]) - {None}
                        announced[child["token"]] = (parents, utc(record["start_timestamp"]))
            finished.add(token)
            for child, (parents, child_start) in list(announced.items()):
                if parents <= finished:
                    ready.append((child, child_start))
                    del announced[child]
        if announced:
            raise AssertionError(f"children whose parents never finished: {list(announced)}")
        return changes


def read_changes(simulator, start=None, end=None):
    """The whole stream, in the shape of `simulator.recorded()`."""
    return GoogleReader(simulator).changes(start, end)
