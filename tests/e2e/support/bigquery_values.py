"""How BigQuery turns protocol buffer rows into values, with its limits and its silent changes."""

import decimal
import functools
import json
import math
import re
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, unknown_fields
from google.protobuf.descriptor import FieldDescriptor as Field

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CHANGE_TYPE, SEQUENCE_NUMBER = "_CHANGE_TYPE", "_CHANGE_SEQUENCE_NUMBER"
_WIDE = decimal.Context(prec=200, rounding=decimal.ROUND_HALF_UP)


class SchemaMismatch(Exception):
    """The descriptor does not suit the table, so the whole request fails."""


class ExtraFields(SchemaMismatch):
    pass


def _same(value):
    return value


def _text(value):
    # The runtime gives bytes for a proto2 string that is not UTF-8.
    if isinstance(value, bytes):
        raise ValueError("Invalid UTF-8")
    return value


def _date(days):
    if not -719162 <= days <= 2932896:
        raise ValueError(f"Invalid date value: {days}")
    return EPOCH.date() + timedelta(days=days)


def _timestamp(micros):
    if not -62135596800000000 <= micros <= 253402300799999999:
        raise ValueError(f"Timestamp field value is out of range: {micros}")
    return EPOCH + timedelta(microseconds=micros)


def _decimal(scale, limit, value):
    if isinstance(value, str) and not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value):
        raise ValueError(f"Invalid NUMERIC value: {value}")
    number = decimal.Decimal(value)
    if number.copy_abs() < limit:
        number = _WIDE.quantize(number, decimal.Decimal(1).scaleb(-scale))
    if number.copy_abs() >= limit:
        raise ValueError(f"Invalid NUMERIC value: {value}")
    return number


def _decimal_readers(scale, limit):
    read = functools.partial(_decimal, scale, limit)
    return {
        Field.TYPE_STRING: lambda text: read(_text(text)),
        Field.TYPE_INT64: read,
        Field.TYPE_BYTES: lambda data: read(
            _WIDE.scaleb(int.from_bytes(data, "little", signed=True), -scale)
        ),
    }


def _json_double(text):
    if not math.isfinite(number := float(text)):
        raise ValueError(f"number overflow parsing '{text}'")
    return number


def _json_integer(text):
    is_exact = len(text) <= 20 and -(2**63) <= int(text) < 2**64
    return int(text) if is_exact else _json_double(text)


def _json(text):
    """Members are sorted, the first of two alike wins, and other numbers become doubles."""
    brackets = re.findall(r"[][{}]", re.sub(r'"(?:[^"\\]|\\.)*"', "", _text(text)))
    if max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0) > 500:
        raise ValueError("Max nesting of 500 has been exceeded while parsing JSON document")
    value = json.loads(
        text,
        parse_int=_json_integer,
        parse_float=_json_double,
        parse_constant=_json_double,
        object_pairs_hook=lambda pairs: dict(reversed(pairs)),
    )
    stored = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return stored.encode().decode()  # Half of a surrogate pair fails here.


# By the column's type, and then by the field's.
_READERS = {
    "BOOLEAN": {Field.TYPE_BOOL: _same},
    "INTEGER": dict.fromkeys((Field.TYPE_INT64, Field.TYPE_INT32, Field.TYPE_UINT32), _same),
    "FLOAT": {Field.TYPE_DOUBLE: _same, Field.TYPE_FLOAT: _same},
    "NUMERIC": _decimal_readers(9, 10**29),
    "BIGNUMERIC": _decimal_readers(38, _WIDE.scaleb(2**255, -38)),
    "STRING": {Field.TYPE_STRING: _text},
    "BYTES": {Field.TYPE_BYTES: _same},
    "JSON": {Field.TYPE_STRING: _json},
    "DATE": {
        Field.TYPE_INT32: _date,
        Field.TYPE_INT64: _date,
        Field.TYPE_STRING: lambda text: date.fromisoformat(_text(text)),
    },
    "TIMESTAMP": {Field.TYPE_INT64: _timestamp},
    "DATETIME": {},
    "TIME": {},
    "GEOGRAPHY": {},
    "RECORD": {},
}
TYPES = set(_READERS)


@functools.cache
def message_class(descriptor):
    """The proto2 class for a serialized DescriptorProto, which must be self-contained."""
    file = descriptor_pb2.FileDescriptorProto(name="row.proto", syntax="proto2")
    file.message_type.add().ParseFromString(descriptor)
    pool = descriptor_pool.DescriptorPool()
    try:
        pool.Add(file)
    except TypeError as error:
        raise SchemaMismatch(f"Invalid proto schema: {error}") from None
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(file.message_type[0].name))


def row_reader(descriptor, columns, prefix=""):
    """A function from a message to a dict by column name, which raises ValueError for a bad row."""
    by_name = {column["name"].lower(): column for column in columns}
    extra = [
        prefix + field.name for field in descriptor.fields if field.name.lower() not in by_name
    ]
    if extra:
        raise ExtraFields(
            f"Input schema has more fields than BigQuery schema, extra fields: '{','.join(extra)}'"
        )
    if len({field.name.lower() for field in descriptor.fields}) < len(descriptor.fields):
        raise SchemaMismatch("Invalid proto schema: two fields differ only in case")
    readers = {
        field.number: _field_reader(field, by_name[field.name.lower()], prefix)
        for field in descriptor.fields
    }

    def read(message):
        if len(unknown_fields.UnknownFieldSet(message)) or not message.IsInitialized():
            raise ValueError("The row does not match the writer schema")
        return dict(readers[field.number](value) for field, value in message.ListFields())

    return read


def _field_reader(field, column, prefix):
    path, is_repeated = prefix + column["name"], column["mode"] == "REPEATED"
    if column["type"] == "RECORD" and field.type == Field.TYPE_MESSAGE:
        convert = row_reader(field.message_type, column["fields"], f"{path}.")
    else:
        convert = _READERS[column["type"]].get(field.type)
    if not convert or field.is_repeated != is_repeated:
        raise SchemaMismatch(
            f"The proto field mismatched with BigQuery field at {path}, the proto field type "
            f"{field.type}, BigQuery field type {column['type']}, mode {column['mode']}"
        )

    def read(value):
        try:
            return column["name"], list(map(convert, value)) if is_repeated else convert(value)
        except ValueError as error:
            raise ValueError(f"Field {path}: {error}") from None

    return read


def filled(row, columns):
    """A row as a query gives it: an absent value is NULL, and an absent array is empty."""

    def value(column):
        stored = row.get(column["name"])
        if column["mode"] == "REPEATED":
            is_record = column["type"] == "RECORD"
            return [filled(each, column["fields"]) if is_record else each for each in stored or ()]
        is_record = column["type"] == "RECORD" and stored is not None
        return filled(stored, column["fields"]) if is_record else stored

    return {column["name"]: value(column) for column in columns}
