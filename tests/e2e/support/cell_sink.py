"""The sink of tests/plugins/typed.c, whose changes it gives as fastavro would give Mutations."""

import base64
import json
import struct
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

from sinks import Sink, json_lines
from typed import EPOCH, field_name, nanos_in

OPERATIONS = "INSERT", "UPDATE", "DELETE"
NOT_CAPTURED = "not captured"


def _scalar(code, raw):
    """A cell's value, and the text that the host must give for it. None for a float's text."""
    if code == "TIMESTAMP":
        time = EPOCH + timedelta(seconds=raw[0], microseconds=raw[1] // 1000)
        return time, f"{time.isoformat()[:19]}.{raw[1]:09}Z"
    if code == "DATE":
        day = date(1970, 1, 1) + timedelta(days=raw)
        return day, day.isoformat()
    if code in ("BOOL", "INT64", "ENUM"):
        return raw, json.dumps(raw)
    if code.startswith("FLOAT"):
        return float.fromhex(raw), None
    data = bytes.fromhex(raw)
    if code in ("BYTES", "PROTO"):
        return data, base64.b64encode(data).decode()
    text = data.decode()
    return {"NUMERIC": Decimal, "UUID": UUID, "STRUCT": json.loads}.get(code, str)(text), text


def _assert_spelled(code, raw, text):
    value, expected = _scalar(code, raw)
    if expected is None:
        packing = "f" if code == "FLOAT32" else "d"
        (number,) = struct.unpack(packing, struct.pack(packing, float(text)))
        assert repr(number) == repr(value)
    else:
        assert text == expected


def _value(type_name, cell):
    """A cell's value and its text, or its elements' texts, once the two are found to agree."""
    raw, text = cell[0], bytes.fromhex(cell[1]).decode()
    code = type_name.removeprefix("ARRAY<").removesuffix(">")
    if code == type_name:
        _assert_spelled(code, raw, text)
        return _scalar(code, raw)[0], text
    if code == "STRUCT":
        values = [element and _scalar(code, element)[0] for element in raw]
        assert json.loads(text) == values
        return values, text
    texts = json.loads(text, parse_float=str, parse_int=str)
    for element, spelled in zip(raw, texts, strict=True):
        assert (element is None) == (spelled is None)
        if element is not None:
            _assert_spelled(code, element, json.dumps(spelled) if code == "BOOL" else spelled)
    return [None if element is None else _scalar(code, element)[0] for element in raw], texts


def _side(side, columns, cells):
    row, missing, times = {}, [], {}
    for (name, type_name, *_), cell in zip(columns, cells, strict=True) if cells else ():
        missing += [name] * (cell == NOT_CAPTURED)
        value, text = (None, None) if cell in (None, NOT_CAPTURED) else _value(type_name, cell)
        row[field_name(name)] = value
        if "TIMESTAMP" in type_name:
            times[field_name(name)] = text
    return {side: cells and row, f"missing_{side}": missing, f"nanos_{side}": nanos_in(times)}


def _mutation(line):
    table = line["table"]
    return {
        "table": table["name"],
        "schema": table,
        "op": OPERATIONS[line["op"]],
        "id": line["id"],
        "key": bytes.fromhex(line["key"]).decode(),
        "snapshot": line["snapshot"],
        "commit_timestamp": EPOCH + timedelta(microseconds=line["micros"]),
        **dict.fromkeys(["ts", "mutation_ts"], line["micros"] // 1000),
        **_side("before", table["columns"], line["before"]),
        **_side("after", table["columns"], line["after"]),
    }


class CellSink(Sink):
    defaults = {"type": "typed"}
    is_json = False

    def records(self):
        lines = json_lines(self.path.read_bytes()) if self.path.exists() else []
        return [_mutation(line) for line in lines]
