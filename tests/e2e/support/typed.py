"""Typed records: a sink that reads them back, and what the simulator's changes must become."""

import base64
import json
import re
import struct
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import fastavro
from sinks import FileSink, json_lines
from truth import utc

WHOLE = "NEW_ROW_AND_OLD_VALUES"
PARTIAL = ["OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW"]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TypedSink(FileSink):
    defaults = FileSink.defaults | {"format": "mutation"}

    @property
    def is_json(self):
        return self.settings.get("encoding") == "json"

    def _records_of(self, path):
        if path not in self._seen:
            with path.open("rb") as file:
                self._seen[path] = (
                    json_lines(file.read()) if self.is_json else list(fastavro.reader(file))
                )
        return self._seen[path]

    def schemas(self, table):
        """The distinct schemas of a table's files, in the order of their first files."""
        schemas = []
        for path in sorted((self.path / table).glob("*.avro")):
            with path.open("rb") as file:
                schema = json.loads(fastavro.reader(file).metadata["avro.schema"])
            schemas += [schema] if schema not in schemas else []
        return schemas


def field_name(column):
    def escape(match):
        return "".join(f"_x{byte:02X}" for byte in match[0].encode())

    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", column):
        return column
    return re.sub(r"[^A-Za-z0-9_]|^[0-9]|_(?=x[0-9A-F]{2})", escape, column)


def millis(text):
    return (datetime.fromisoformat(text) - EPOCH) // timedelta(milliseconds=1)


def _single(number):
    return struct.unpack("f", struct.pack("f", float(number)))[0]


def typed_value(type_, value):
    """A value in Spanner's spelling, as fastavro must give it."""
    if value is None:
        return None
    if type_["code"] == "ARRAY":
        return [typed_value(type_["array_element_type"], element) for element in value]
    if type_.get("type_annotation") == "PG_NUMERIC":
        return value
    return {
        "INT64": int,
        "ENUM": int,
        "FLOAT64": float,
        "FLOAT32": _single,
        "NUMERIC": Decimal,
        "BYTES": base64.b64decode,
        "PROTO": base64.b64decode,
        "DATE": date.fromisoformat,
        "TIMESTAMP": datetime.fromisoformat,
        "UUID": UUID,
    }.get(type_["code"], lambda same: same)(value)


def _from_json(type_, value):
    """A value of the JSON encoding, whose spelling it checks, as fastavro would give it."""
    code = type_["code"]
    if value is not None and code == "ARRAY":
        return [_from_json(type_["array_element_type"], element) for element in value]
    if value is not None and code in ("INT64", "ENUM"):
        assert type(value) is int
    elif isinstance(value, str) and code in ("FLOAT32", "FLOAT64"):
        assert value in ("NaN", "Infinity", "-Infinity")
    elif value is not None and code not in ("FLOAT32", "FLOAT64", "BOOL"):
        assert isinstance(value, str)
    return typed_value(type_, value)


def exact(value):
    """Comparable, with NaN equal to itself, and -0.0, 0 and False all different."""
    if isinstance(value, dict):
        return {name: exact(member) for name, member in value.items()}
    if isinstance(value, list):
        return [exact(element) for element in value]
    return (
        value
        if value is None
        else (type(value), repr(value) if isinstance(value, float) else value)
    )


def typed_row(change, side):
    row, types = change[side], change["column_types"]
    return row and {
        field_name(name): typed_value(types[name], value) for name, value in row.items()
    }


def nanos_in(row):
    """The last three digits of a row's TIMESTAMPs by path, where they are not 0."""
    found = {}
    for name, value in row.items():
        is_array = isinstance(value, list)
        for path, text in (
            [(f"{name}[{i}]", v) for i, v in enumerate(value)] if is_array else [(name, value)]
        ):
            digits = re.search(r"\.\d{6}(\d+)Z", text or "")
            found[path] = int(digits[1].ljust(3, "0")) if digits else 0
    return {path: nanos for path, nanos in found.items() if nanos}


def _captured(change, side):
    """The columns whose values on that side the record alone tells."""
    if side == "after":
        return {*change["keys"], *change["new_values"]}
    unchanged = change["new_values"] if change["value_capture_type"] == WHOLE else {}
    return {*change["keys"], *change["old_values"], *unchanged}


def key_of(change):
    return json.dumps(change["keys"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def paired(records, changes):
    """Each change with its record. Every row's must be all there, once and in order."""
    assert changes, "the test expects no changes, so it proves nothing"
    rows = defaultdict(list)
    for record in records:
        rows[record["table"], record["key"]].append(record)
    pairs = []
    for change in changes:
        assert rows[change["table"], key_of(change)], f"lost: {change}"
        record = rows[change["table"], key_of(change)].pop(0)
        assert (record["op"], utc(record["commit_timestamp"])) == (
            change["mod_type"],
            change["commit_timestamp"],
        )
        pairs.append((change, record))
    assert not any(rows.values()), "records are repeated or unexpected"
    assert len({record["id"] for record in records}) == len(records)
    return pairs


def assert_mutations(sink, changes, records=None):
    """The sink's Mutations, or these of them, are the changes, value for value."""
    for change, record in paired(records or sink.records(), changes):
        assert record["mutation_ts"] == record["ts"] == millis(change["commit_timestamp"])
        assert record["snapshot"] is False
        types = {field_name(name): type_ for name, type_ in change["column_types"].items()}
        for side in "before", "after":
            expected, missing, got = typed_row(change, side), set(), record[side]
            if expected and sink.settings.get("rows") == "captured":
                missing = set(change[side]) - _captured(change, side)
                expected |= dict.fromkeys(map(field_name, missing))
            times = [field_name(n) for n in change[side] or () if n not in missing]
            times = [name for name in times if "TIMESTAMP" in json.dumps(types[name])]
            sent = {field_name(name): value for name, value in (change[side] or {}).items()}
            nanos = nanos_in({name: sent[name] for name in times})
            assert record[f"nanos_{side}"] == nanos, (side, record["id"])
            if got and sink.is_json:
                assert nanos_in({name: got[name] for name in times}) == nanos
                got = {name: _from_json(types[name], value) for name, value in got.items()}
            assert exact(got) == exact(expected), (side, record["id"])
            assert sorted(record[f"missing_{side}"]) == sorted(missing), (side, record["id"])
