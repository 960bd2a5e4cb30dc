"""The BigQuery sink's settings, and what the simulator's changes must become in its tables."""

import json
from collections import defaultdict
from datetime import datetime
from decimal import Decimal

from bigquery_fake import DATASET
from typed import exact, field_name, key_of, nanos_in, typed_value

KEY, NANOS = "_spanline_key", "_spanline_nanos"
_TYPES = {
    "BOOL": "BOOLEAN",
    "INT64": "INTEGER",
    "ENUM": "INTEGER",
    "FLOAT32": "FLOAT",
    "FLOAT64": "FLOAT",
    "PROTO": "BYTES",
    "UUID": "STRING",
}


class BigQuerySink:
    """A sink as in sinks.py. Only a changelog has records."""

    def __init__(self, fake, name="warehouse", **settings):
        self.fake, self.name = fake, name
        common = {"name": name, "type": "bigquery", "dataset": DATASET, "commit_interval": "50ms"}
        self.settings = common | settings

    def table_for(self, source_table):
        name = field_name(source_table.replace(".", "_"))
        return self.settings.get("table", "{table}").replace("{table}", name)

    def rows(self, source_table):
        return self.fake.rows(self.table_for(source_table))

    def records(self):
        return [row for table in list(self.fake.tables) for row in self.fake.rows(table)]

    def column_for(self, type_):
        """The type and the mode of the column for one of Spanner's types."""
        if type_["code"] == "ARRAY" and self.settings.get("arrays") == "repeated":
            return self.column_for(type_["array_element_type"])[0], "REPEATED"
        is_text = (
            type_["code"] == "ARRAY"
            or type_.get("type_annotation") == "PG_NUMERIC"
            or (type_["code"] == "JSON" and self.settings.get("json") == "text")
        )
        return "STRING" if is_text else _TYPES.get(type_["code"], type_["code"]), "NULLABLE"


def _json(text):
    """Comparable whatever the spelling, with every digit of its numbers."""
    return {"json": json.loads(text, parse_int=Decimal, parse_float=Decimal)}


def _element(type_, value):
    """An array's element in Spanner's spelling or in the sink's, with all its digits."""
    if value is not None and type_["code"] == "TIMESTAMP":
        return [typed_value(type_, value), nanos_in({"": value})]
    return typed_value(type_, value)


def _comparable(column_type, type_, value, is_stored):
    """A value from the truth, or from a table, in a form in which the two must be equal."""
    element_type = type_.get("array_element_type")
    if column_type[1] == "REPEATED":
        return [_comparable((column_type[0], ""), element_type, v, is_stored) for v in value or ()]
    if value is None:
        return None
    if element_type:
        elements = json.loads(value, parse_int=str, parse_float=str) if is_stored else value
        return [_element(element_type, element) for element in elements]
    if column_type[0] == "JSON":
        return _json(value)
    return value if is_stored or column_type[0] == "STRING" else typed_value(type_, value)


def _assert_row(sink, columns, stored, nanos, values, types):
    """`values` is a row of the truth. Other columns must be empty."""
    layout = {column["name"]: (column["type"], column["mode"]) for column in columns}
    rest, times = dict(stored), {}
    for source_name, value in values.items():
        name, type_ = field_name(source_name), types[source_name]
        assert layout.get(name) == sink.column_for(type_), name
        got = _comparable(layout[name], type_, rest.pop(name), True)
        assert exact(got) == exact(_comparable(layout[name], type_, value, False)), (name, values)
        if layout[name][0] == "TIMESTAMP":
            times[name] = value
    assert not {name: value for name, value in rest.items() if value not in (None, [])}
    assert (nanos and json.loads(nanos)) == (nanos_in(times) or None)


def _by_table(changes):
    assert changes, "the test expects no changes, so it proves nothing"
    tables = defaultdict(list)
    for change in changes:
        tables[change["table"]].append(change)
    return tables.items()


def _stored_key(table, change):
    if table.key == [KEY]:
        return (key_of(change),)
    types = change["column_types"]
    values = {
        field_name(name): value
        if types[name]["code"] == "UUID"
        else typed_value(types[name], value)
        for name, value in change["keys"].items()
    }
    assert sorted(table.key) == sorted(values)
    return tuple(values[name] for name in table.key)


def assert_mirror(sink, changes):
    """Each table has the rows that these changes leave, value for value, and no others."""
    for source_table, history in _by_table(changes):
        table, rows = sink.fake.tables[sink.table_for(source_table)], sink.rows(source_table)
        latest = {key_of(change): change for change in history}.values()
        expected = {_stored_key(table, change): change for change in latest if change["after"]}
        stored = {tuple(row[name] for name in table.key): row for row in rows}
        assert stored.keys() == expected.keys(), source_table
        assert len(rows) == sum(bool(change["after"]) for change in latest), source_table
        for key, change in expected.items():
            row = {name: value for name, value in stored[key].items() if name not in (KEY, NANOS)}
            nanos = stored[key].get(NANOS)
            _assert_row(sink, table.columns, row, nanos, change["after"], change["column_types"])


def assert_changelog(sink, changes):
    """Each table has each of its changes once, value for value, with ids in each row's order."""
    for source_table, history in _by_table(changes):
        table, records = sink.fake.tables[sink.table_for(source_table)], sink.rows(source_table)
        (columns,) = (column["fields"] for column in table.columns if column["name"] == "row")
        assert len({record["id"] for record in records}) == len(records), "changes are repeated"
        assert len(records) == len(history), source_table
        by_key = defaultdict(list)
        for record in sorted(records, key=lambda record: record["id"], reverse=True):
            by_key[record["key"]].append(record)
        for change in history:
            assert by_key[key_of(change)], f"lost: {change}"
            record = by_key[key_of(change)].pop()
            assert record["op"] == change["mod_type"]
            assert record["commit_timestamp"] == datetime.fromisoformat(change["commit_timestamp"])
            assert (record["snapshot"], record["missing"]) == (False, [])
            values, types = change["after"] or change["keys"], change["column_types"]
            _assert_row(sink, columns, record["row"], record["nanos"], values, types)


def assert_delivered(sink, changes):
    """Whichever of the two the sink's mode asks for."""
    is_changelog = sink.settings.get("mode") == "changelog"
    (assert_changelog if is_changelog else assert_mirror)(sink, changes)
