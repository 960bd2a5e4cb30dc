"""How each kind of output spells a change, as DuckDB queries over its JSON lines.

A form's query reads the table `lines`, and gives a row for each change with these columns:

  committed, table_name, op, transaction
  cells       a hash of the key and of every value before and after the change
  partition   the message's, in Kafka
  is_right    false if the record contradicts itself, as by a key that is not its row's

The simulator's truth has forms too, one for each way in which outputs give values. They add `row`,
a hash of whatever must keep its order.
"""

import json
import re
from dataclasses import dataclass

from typed import field_name

SQL_TYPES = {
    "BOOL": "BOOLEAN",
    "INT64": "BIGINT",
    "ENUM": "BIGINT",
    "FLOAT32": "FLOAT",
    "FLOAT64": "DOUBLE",
    "NUMERIC": "DECIMAL(38, 9)",
}
NANOS = "MAP(VARCHAR, INTEGER)"
MACROS = """
CREATE MACRO texts(key, old, new) AS hash(
    json_normalize(key), json_normalize(coalesce(old, '{}')), json_normalize(coalesce(new, '{}')));
-- DuckDB keeps six digits of a second. The other three are in the text, or else beside it.
CREATE MACRO instant(text, nanos) AS hash(
    text::TIMESTAMP, coalesce(nanos, rpad(rtrim(text[27:], 'Z'), 3, '0')::INTEGER));
"""


def _sql_type(type_):
    if type_["code"] == "ARRAY":
        return _sql_type(type_["array_element_type"]) + "[]"
    return "VARCHAR" if "type_annotation" in type_ else SQL_TYPES.get(type_["code"], "VARCHAR")


def _comparable(field, type_):
    cell, code = f'r."{field}"', type_.get("array_element_type", type_)["code"]
    if code in ("FLOAT32", "FLOAT64"):
        return f"{cell}::VARCHAR"  # As numbers, both zeros have one hash.
    if code != "TIMESTAMP":
        return cell
    if type_["code"] == "ARRAY":
        return f"list_transform({cell}, lambda t, i: instant(t, nanos['{field}[' || i - 1 || ']']))"
    return f"instant({cell}, nanos['{field}'])"


def _chronon_field(column):
    is_reserved = re.fullmatch(r"(ts|ds|ts_ds|is_before|mutation_ts)_*", column, re.IGNORECASE)
    return field_name(column) + ("_" if is_reserved else "")


def row_definitions(types, keys):
    """The types and macros that typed forms need. One row type has the columns of all tables."""
    for prefix, field in ("any", str), ("avro", field_name), ("chronon", _chronon_field):
        members = ", ".join(f'"{field(name)}" {_sql_type(t)}' for name, t in types.items())
        cells = ", ".join(_comparable(field(name), t) for name, t in types.items())
        yield f"CREATE TYPE {prefix}_row AS STRUCT({members})"
        yield (
            f"CREATE MACRO {prefix}_hash(r, nanos := MAP {{}}::{NANOS}) AS "
            f"CASE WHEN r IS NOT NULL THEN hash({cells}) END"
        )
    yield "CREATE MACRO as_row(text) AS from_json(text, '\"any_row\"')"
    structure = json.dumps({name: _sql_type(types[name]) for name in keys})
    yield f"CREATE MACRO as_key(text) AS from_json(text, '{structure}')"
    # A key's timestamps may have more digits than an Avro row's.
    compared = [name for name in keys if types[name]["code"] != "TIMESTAMP"]
    same = " AND ".join(f'(k."{name}" IS NULL OR k."{name}" = r."{name}")' for name in compared)
    yield f"CREATE MACRO is_key_of(k, r) AS k IS NOT NULL AND {same}"


@dataclass(frozen=True, eq=False)
class Form:
    members: dict  # Those of a line that the query reads, with their types.
    query: str
    truth: "Form" = None
    is_typed: bool = True


_HEADING = {
    "commit_timestamp": "TIMESTAMPTZ",  # The Go readers keep PostgreSQL's offset.
    "mod_type": "VARCHAR",
    "server_transaction_id": "VARCHAR",
}
_IMAGES = dict.fromkeys(("keys", "old_values", "new_values"), "JSON")
_TRUTH_MEMBERS = _HEADING | {"table": "VARCHAR"} | _IMAGES
_TRUTH_COLUMNS = """make_timestamp(epoch_us(commit_timestamp)) AS committed, "table" AS table_name,
    mod_type AS op, server_transaction_id AS transaction, hash("table", keys) AS row"""


def _captured(changes):
    """The rows as far as a record tells them. `changes` has the truth's members."""
    return f"""
        SELECT {_TRUTH_COLUMNS}, hash(any_hash(before), any_hash(after)) AS cells,
            0 AS partition, true AS is_right
        FROM (SELECT *,
            as_row(if(mod_type = 'INSERT', NULL, json_merge_patch(keys, old_values))) AS before,
            as_row(if(mod_type = 'DELETE', NULL, json_merge_patch(keys, new_values))) AS after
            FROM {changes})"""


TRUE_TEXTS = Form(
    _TRUTH_MEMBERS,
    f"SELECT {_TRUTH_COLUMNS}, texts(keys, old_values, new_values) AS cells FROM lines",
    is_typed=False,
)
TRUE_CAPTURED_ROWS = Form(_TRUTH_MEMBERS, _captured("lines"))
_WHOLE_MEMBERS = _HEADING | {"table": "VARCHAR", "keys": "JSON"}
_WHOLE_MEMBERS |= {"before": "any_row", "after": "any_row"}
TRUE_WHOLE_ROWS = Form(
    _WHOLE_MEMBERS,
    f"SELECT {_TRUTH_COLUMNS}, hash(any_hash(before), any_hash(after)) AS cells FROM lines",
)
_UNCOMMITTED = "NULL::TIMESTAMP AS committed, NULL AS transaction"
TRUE_LAST_ROWS = Form(
    _WHOLE_MEMBERS,
    f"""SELECT {_UNCOMMITTED}, 'INSERT' AS op, table_name, row, hash(NULL, image) AS cells FROM (
            SELECT "table" AS table_name, hash("table", keys) AS row, any_hash(after) AS image,
                row_number() OVER () AS number
            FROM lines)
        QUALIFY number = max(number) OVER (PARTITION BY row) AND image IS NOT NULL""",
)

_MOD_IMAGES = dict.fromkeys(("keysJson", "oldValuesJson", "newValuesJson"), "VARCHAR")
_MOD_HEADING = dict.fromkeys(("tableName", "modType", "serverTransactionId"), "VARCHAR")
_MOD_COLUMNS = """tableName AS table_name, modType AS op, serverTransactionId AS transaction,
    texts(keysJson, oldValuesJson, newValuesJson) AS cells, partition"""
MOD = Form(
    _MOD_HEADING | _MOD_IMAGES | {"commitTimestamp": "TIMESTAMP"},
    f"""SELECT commitTimestamp AS committed, {_MOD_COLUMNS},
            coalesce(message_key = keysJson, true) AS is_right
        FROM lines""",
    TRUE_TEXTS,
    is_typed=False,
)
RECORD = Form(
    _MOD_HEADING
    | {"commitTimestamp": "STRUCT(seconds BIGINT, nanos BIGINT)"}
    | {"mods": "STRUCT(keysJson VARCHAR, oldValuesJson VARCHAR, newValuesJson VARCHAR)[]"},
    f"""SELECT make_timestamp(commitTimestamp.seconds * 1000000 + commitTimestamp.nanos // 1000)
            AS committed, {_MOD_COLUMNS},
            coalesce((message_key ->> 'table') = tableName, true) AS is_right
        FROM (SELECT * EXCLUDE (mods), unnest(mods, max_depth := 2) FROM lines)""",
    TRUE_TEXTS,
    is_typed=False,
)


_HAS_ITS_KEY = "if(after IS NULL, is_key_of(typed_key, before), is_key_of(typed_key, after))"


def _mutation(rows, truth):
    members = dict.fromkeys(("table", "op", "id", "key"), "VARCHAR")
    members |= {"commit_timestamp": "TIMESTAMP", "before": f"{rows}_row", "after": f"{rows}_row"}
    query = f"""
        SELECT commit_timestamp AS committed, "table" AS table_name, op,
            split_part(id, ':', 2) AS transaction, partition,
            hash({rows}_hash(before, nanos_before), {rows}_hash(after, nanos_after)) AS cells,
            coalesce(message_key = key, true) AND {_HAS_ITS_KEY} AS is_right
        FROM (SELECT *, as_key(key) AS typed_key FROM lines)"""
    return Form(members | {"nanos_before": NANOS, "nanos_after": NANOS}, query, truth)


def _debezium(truth, *, has_schema):
    source = 'STRUCT(ts_us BIGINT, "table" VARCHAR, server_transaction_id VARCHAR)'
    members = {"before": "any_row", "after": "any_row", "op": "VARCHAR", "source": source}
    envelopes = "SELECT *, as_key(message_key) AS typed_key FROM lines"
    if has_schema:
        members = {"payload": f"STRUCT({', '.join(map(' '.join, members.items()))})"}
        envelopes = """SELECT unnest(payload), message_key, partition,
            as_key(message_key -> 'payload') AS typed_key FROM lines"""
    query = f"""
        SELECT make_timestamp(source.ts_us) AS committed, source."table" AS table_name,
            CASE op WHEN 'c' THEN 'INSERT' WHEN 'u' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' END AS op,
            source.server_transaction_id AS transaction, partition,
            hash(any_hash(before), any_hash(after)) AS cells,
            message_key IS NULL OR {_HAS_ITS_KEY} AS is_right
        FROM ({envelopes})"""
    return Form(members, query, truth)


PLAIN_READER = Form(_TRUTH_MEMBERS, _captured("lines"), TRUE_CAPTURED_ROWS)
TAIL = Form(
    _HEADING
    | {"table_name": "VARCHAR", "mods": "STRUCT(keys JSON, old_values JSON, new_values JSON)[]"},
    _captured(
        """(SELECT * EXCLUDE (mods, table_name), table_name AS "table",
            unnest(mods, max_depth := 2) FROM lines)"""
    ),
    TRUE_CAPTURED_ROWS,
)


def _outbox(columns):
    """For the `uniform` workload. An event has no time of its own, and its key keeps the order."""
    heading = f"{_UNCOMMITTED}, NULL AS table_name, NULL AS op"
    truth = Form(
        {"after": "JSON"},
        f"""SELECT {heading}, hash(cell[2]) AS row, hash(cell[1], cell[2], cell[3]) AS cells
            FROM (SELECT after ->> {[columns[part] for part in ("id", "key", "payload")]} AS cell
                FROM lines)""",
        is_typed=False,
    )
    query = f"""
        SELECT {heading}, hash(id, message_key, payload) AS cells, partition, true AS is_right
        FROM lines"""
    return Form({"id": "VARCHAR", "payload": "VARCHAR"}, query, truth, is_typed=False)


def of_sink(sink):
    """The form of what a sink with these settings writes."""
    is_partial = sink.get("rows") in ("debezium", "captured")
    truth = TRUE_CAPTURED_ROWS if is_partial else TRUE_WHOLE_ROWS
    match sink.get("format", "mod"):
        case "mod":
            return MOD
        case "record":
            return RECORD
        case "mutation":
            return _mutation("avro", truth)
        case "chronon":
            return _mutation("chronon", truth)
        case "debezium":
            has_schema = sink.get("encoding") == "json" and sink.get("json_schemas", True)
            return _debezium(truth, has_schema=has_schema)
        case "outbox":
            return _outbox(sink["outbox"])
    raise ValueError(f"no form reads {sink['format']}")


def copied(form):
    """For the rows of a snapshot, a backfill or a query, as `mod` or `mutation`."""
    changes = form.query
    if form is MOD:  # A read and a change record may spell one value differently.
        changes = """
            SELECT tableName AS table_name, modType AS op, hash(NULL, any_hash(after)) AS cells,
                partition, oldValuesJson IS NULL AS is_right
            FROM (SELECT *, as_row(json_merge_patch(keysJson, newValuesJson)) AS after
                FROM lines)"""
    query = f"SELECT {_UNCOMMITTED}, op, table_name, cells, partition, is_right FROM ({changes})"
    return Form(form.members, query, TRUE_LAST_ROWS)
