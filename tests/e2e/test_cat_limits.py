"""`cat` on Avro files that are small and describe a great deal, under a cap on memory and time."""

import base64
import json
import zlib

import pytest
from backports import zstd
from test_limits import MIB, cap

pytestmark = pytest.mark.unsanitized

SYNC = b"0123456789abcdef"
TOO_MANY = "more values than the limit"


def long(number):
    number, data = number << 1, b""
    while number > 0x7F:
        number, data = number >> 7, data + bytes([number & 0x7F | 0x80])
    return data + bytes([number])


def sized(data):
    return long(len(data)) + data


def container(schema, *blocks, codec="null"):
    """Each block is a count, and its bytes as they are stored."""
    metadata = b"avro.schema", json.dumps(schema).encode(), b"avro.codec", codec.encode()
    header = b"Obj\x01" + long(2) + b"".join(map(sized, metadata)) + long(0) + SYNC
    return header + b"".join(long(count) + sized(data) + SYNC for count, data in blocks)


def packed(schema, count, data):
    return container(schema, (count, zstd.compress(data)), codec="zstandard")


def array(items):
    return {"type": "array", "items": items}


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": field, "type": type_} for field, type_ in fields.items()],
    }


def doubling(levels):
    if levels == 0:
        return record("R0")
    return record(f"R{levels}", a=doubling(levels - 1), b=f"R{levels - 1}")


def many(item, count):
    return long(count) + item * count + long(0)


DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 1200}
NOTHING = {"type": "fixed", "name": "F", "size": 0}
SYMBOL = {"type": "enum", "name": "E", "symbols": ["s" * 4000]}
MILLIONS = long(MIB) * 1000 + long(0)

SMALL_FILES = {
    "nulls": lambda: container(array("null"), (1, MILLIONS)),
    "empty-fixed": lambda: container(array(NOTHING), (1, MILLIONS)),
    "nested-arrays": lambda: container(array(array("null")), (1, many(many(b"", MIB), 500))),
    "doubling": lambda: container(doubling(40), (1, b"")),
    "empty-records": lambda: container(record("R"), *[(MIB, b"")] * 200),
    "long-names": lambda: container(array(record("R", **{"n" * 4000: "null"})), (1, MILLIONS)),
    "long-symbols": lambda: packed(array(SYMBOL), 1, many(b"\0", MIB)),
    "packed-items": lambda: packed(array(["null", "int"]), 1, many(b"\0", 100 * MIB)),
    "packed-records": lambda: packed("int", 100 * MIB, bytes(100 * MIB)),
    "packed-decimals": lambda: packed(array(DECIMAL), 1, many(sized(b"\x7f" * 512), 50_000)),
}


def cat(site, data, cpu_seconds=3):
    cap(site, 1024, cpu_seconds)
    (site.directory / "file.avro").write_bytes(data)
    return site.spanline("cat", "file.avro")


@pytest.mark.parametrize("kind", SMALL_FILES)
def test_a_small_file_that_expands_without_bound_is_refused(site, kind):
    data = SMALL_FILES[kind]()
    assert len(data) < 10_000
    assert TOO_MANY in cat(site, data).failure()


def test_a_block_that_decompresses_past_the_limit_is_refused(site):
    data = container("int", (1, zstd.compress(bytes(8 * MIB)) * 200), codec="zstandard")
    assert "limit of 512 MiB" in cat(site, data, cpu_seconds=10).failure()


def test_a_schema_of_too_many_values_is_refused(site):
    assert "JSON values" in cat(site, container([{}] * 4_000_000)).failure()


def test_a_long_line_is_printed_whole_or_not_at_all(site):
    text, binary = 'é\0"東🏦x' * (MIB // 2), bytes(range(256)) * 20_001
    schema = record("R", text="string", binary="bytes", flag="boolean")
    datum = sized(text.encode()) + sized(binary)
    stored = zlib.compress(datum + b"\x01" + datum + b"\x02", 1, wbits=-15)
    worker = cat(site, container(schema, (2, stored), codec="deflate"))
    assert "record 2 of 2" in worker.failure()
    expected = {"text": text, "binary": base64.b64encode(binary).decode(), "flag": True}
    is_exact = json.loads(worker.output) == expected
    assert is_exact
