"""BigQuery's tables: the rules for their definitions, and how they take rows and changes."""

import re
from collections import Counter
from datetime import timedelta

from bigquery_values import CHANGE_TYPE, SEQUENCE_NUMBER, TYPES, filled

DELETES_REMEMBERED = timedelta(days=2)
_SPELLINGS = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_RESERVED = (
    *("_TABLE_", "_FILE_", "_PARTITION", "_ROW_TIMESTAMP", "__ROOT__", "_COLIDENTIFIER"),
    *(CHANGE_TYPE, SEQUENCE_NUMBER, "_CHANGE_TIMESTAMP"),
)
_KEY_TYPES = TYPES - {"FLOAT", "JSON", "RECORD", "GEOGRAPHY", "TIME"}
_CLUSTERING_TYPES = _KEY_TYPES - {"BYTES"} | {"GEOGRAPHY"}
_SETTABLE = {
    *("tableReference", "schema", "tableConstraints", "clustering", "timePartitioning"),
    *("maxStaleness", "labels", "description", "friendlyName"),
}
_OUTPUT_ONLY = {"kind", "id", "etag", "type", "location", "numRows"}


def _require(condition, message):
    if not condition:
        raise ValueError(message)


def _columns(fields):
    """The fields, checked, in the spelling of a reply."""
    columns = []
    for field in fields:
        name, type_ = field.get("name", ""), field.get("type", "").upper()
        column = field | {"type": _SPELLINGS.get(type_, type_)}
        column["mode"] = field.get("mode", "NULLABLE").upper()
        # Flexible names are left out: a descriptor cannot spell them.
        _require(re.fullmatch(r"[A-Za-z_]\w{0,299}", name, re.A), f'Invalid field name "{name}".')
        _require(
            not name.upper().startswith(_RESERVED),
            f'Invalid field name "{name}". Field names are not allowed to start with the '
            f"(case-insensitive) prefixes {', '.join(_RESERVED)}",
        )
        _require(column["type"] in TYPES, f"Invalid value for type: {type_} is not a valid value")
        _require(column["mode"] in ("NULLABLE", "REQUIRED", "REPEATED"), "Invalid value for mode")
        _require(
            (column["type"] == "RECORD") == bool(field.get("fields")),
            f"Field {name} must have a schema if, and only if, it is of type RECORD",
        )
        if column["type"] == "RECORD":
            column["fields"] = _columns(field["fields"])
        columns.append(column)
    for name, count in Counter(column["name"].lower() for column in columns).items():
        _require(count == 1, f"Field {name} already exists in schema")
    return columns


def _count(columns):
    return sum(1 + _count(column.get("fields", ())) for column in columns)


def _key_of(definition):
    return definition.get("tableConstraints", {}).get("primaryKey", {}).get("columns", [])


def _check_uses(columns, use, names, limit, types):
    by_name = {column["name"].lower(): column for column in columns}
    _require(0 < len(names) <= limit, f"{len(names)} {use} fields specified, of 1 to {limit}")
    _require(len(set(names)) == len(names), f"A {use} field is named twice")
    for name in names:
        column = by_name.get(name.lower())
        _require(column, f"The field {name} specified for {use} cannot be found in the schema")
        _require(
            column["type"] in types and column["mode"] != "REPEATED",
            f"Field {name} has type {column['type']}, which is not supported for {use}",
        )


def _checked(definition):
    definition = {k: v for k, v in definition.items() if v is not None and k not in _OUTPUT_ONLY}
    _require(set(definition) <= _SETTABLE, f"Unknown names {sorted(set(definition) - _SETTABLE)}")
    name = definition.get("tableReference", {}).get("tableId", "")
    _require(re.fullmatch(r"[\w\- ]+", name), f'Invalid table ID "{name}".')
    _require(len(name.encode()) <= 1024, f'Invalid table ID "{name}". It is too long.')
    columns = _columns(definition.get("schema", {}).get("fields", []))
    _require(_count(columns) <= 10000, "Too many total leaf fields, max allowed field count: 10000")
    if "primaryKey" in definition.get("tableConstraints", {}):
        _check_uses(columns, "primary key", _key_of(definition), 16, _KEY_TYPES)
    if "clustering" in definition:
        fields = definition["clustering"].get("fields", [])
        _check_uses(columns, "clustering", fields, 4, _CLUSTERING_TYPES)
    if partitioning := definition.get("timePartitioning"):
        _require(partitioning.get("type") in ("HOUR", "DAY", "MONTH", "YEAR"), "Invalid type")
        if field := partitioning.get("field"):
            _check_uses(columns, "partitioning", [field], 1, {"TIMESTAMP", "DATE", "DATETIME"})
    if staleness := definition.get("maxStaleness"):
        interval = r"\d+-\d+ \d+ \d+:[0-5]?\d:[0-5]?\d(\.\d{1,6})?"
        _require(re.fullmatch(interval, staleness), f"Invalid max_staleness: {staleness}")
    for key, value in definition.get("labels", {}).items():
        _require(re.fullmatch(r"[a-z][a-z0-9_-]{0,62}", key), f'Label key "{key}" is invalid')
        _require(re.fullmatch(r"[a-z0-9_-]{0,63}", value), f'Label value "{value}" is invalid')
    return definition | {"schema": {"fields": columns}}


def _check_growth(old, new, prefix=""):
    remaining = {column["name"].lower(): column for column in new}
    for was in old:
        path, now = prefix + was["name"], remaining.pop(was["name"].lower(), None)
        _require(now and now["name"] == was["name"], f"Field {path} is missing in new schema")
        _require(
            now["type"] == was["type"],
            f"Field {path} has changed type from {was['type']} to {now['type']}",
        )
        _require(
            now["mode"] == was["mode"] or (was["mode"], now["mode"]) == ("REQUIRED", "NULLABLE"),
            f"Field {path} has changed mode from {was['mode']} to {now['mode']}",
        )
        _check_growth(was.get("fields", ()), now.get("fields", ()), f"{path}.")
    for column in remaining.values():
        _require(column["mode"] != "REQUIRED", "Cannot add required fields to an existing schema.")


def _sequence(text):
    _require(
        re.fullmatch(r"[0-9A-Fa-f]{1,16}(/[0-9A-Fa-f]{1,16}){0,3}", text),
        f"The given value is not a valid CHANGE_SEQUENCE_NUMBER: {text}",
    )
    return tuple(int(section, 16) for section in text.split("/"))


class Table:
    """Methods raise ValueError for what BigQuery refuses. `now` is the fake's clock."""

    def __init__(self, definition, now):
        self.definition = _checked(definition)
        self.name = self.definition["tableReference"]["tableId"]
        self.created = now
        self.version = 1
        self._schemas = [(now, self.columns)]
        self._appended = []
        self._latest = {}  # By key: the sequence number, the row or None, and when it came.
        self._is_sequenced = False

    @property
    def columns(self):
        return self.definition["schema"]["fields"]

    @property
    def key(self):
        spellings = {column["name"].lower(): column["name"] for column in self.columns}
        return [spellings[name.lower()] for name in _key_of(self.definition)]

    def columns_at(self, time):
        """The columns that it had then, or else its first."""
        return next((c for at, c in reversed(self._schemas) if at <= time), self._schemas[0][1])

    def patch(self, members, now):
        labels = self.definition.get("labels", {}) | (members.get("labels") or {})
        labels = {key: value for key, value in labels.items() if value is not None}
        new = _checked(self.definition | members | {"labels": labels or None})
        _check_growth(self.columns, new["schema"]["fields"])
        for fixed in "tableReference", "timePartitioning":
            _require(new.get(fixed) == self.definition.get(fixed), f"Cannot change {fixed}")
        _require(not self._latest or _key_of(new) == _key_of(self.definition), "The key is in use")
        self.definition = new
        self.version += 1
        self._schemas.append((now, self.columns))

    def check_row(self, row, has_change_type):
        if has_change_type:
            _require(
                row.get(CHANGE_TYPE) in ("UPSERT", "DELETE"),
                "The given value is not a valid CHANGE_TYPE",
            )
            if SEQUENCE_NUMBER in row or self._is_sequenced:
                _sequence(row.get(SEQUENCE_NUMBER, ""))
            # What BigQuery does with a NULL in a key is not documented.
            for name in self.key:
                _require(name in row, f"The primary key column {name} cannot be NULL")
        else:
            _require(CHANGE_TYPE not in row, "The given value is not a valid CHANGE_TYPE")
        for column in self.columns:
            if column["mode"] == "REQUIRED":
                _require(column["name"] in row, f"Missing required field: {column['name']}")

    def write(self, rows, now):
        """Takes rows that have passed `check_row`."""
        names = self.key
        for row in rows:
            if CHANGE_TYPE not in row:
                self._appended.append(row)
                continue
            key = tuple(row[name] for name in names)
            sequence = _sequence(row[SEQUENCE_NUMBER]) if SEQUENCE_NUMBER in row else ()
            self._is_sequenced |= bool(sequence)
            newest, stored, at = self._latest.get(key, ((), None, now))
            if sequence >= newest or (stored is None and now - at > DELETES_REMEMBERED):
                self._latest[key] = (sequence, row if row[CHANGE_TYPE] == "UPSERT" else None, now)

    def rows(self):
        upserted = [row for _, row, _ in self._latest.values() if row is not None]
        return [filled(row, self.columns) for row in self._appended + upserted]
