"""core/parquet on random schemas and rows, with pyarrow and DuckDB as its judges."""

import io
import json
import math
import os
import random
import subprocess
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from worker import BUILD, environment

FIRST_SEED = int(os.environ.get("SPANLINE_TEST_SEED", "1"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SPANLINE_TEST_COUNT", "12")))
CODECS = ["none", "snappy", "zstd"]
LONGEST_BOUND = 256
FIRST_TIME, LAST_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def integer(rng, limit):
    """From -limit to limit - 1, of any magnitude."""
    near = max(limit >> rng.randrange(limit.bit_length()), 1)
    return rng.choice([-limit, limit - 1, -1, 0, *[rng.randrange(-near, near)] * 12])


def fraction(rng):
    return rng.choice([math.nan, math.inf, -math.inf, 0.0, -0.0, *[integer(rng, 1 << 20) / 8] * 9])


def length(rng):
    return rng.choice([0, 1, 1, 2, 3, 8, 20]) if rng.randrange(100) else rng.randrange(250, 262)


def decimal(rng):
    return Decimal(f"{max(integer(rng, 10**38), 1 - 10**38)}e-9")


def moment(rng):
    micros = rng.randrange((LAST_TIME - FIRST_TIME) // timedelta(microseconds=1))
    return rng.choice([FIRST_TIME, LAST_TIME, *[FIRST_TIME + timedelta(microseconds=micros)] * 12])


def text(rng):
    return "".join(rng.choices("\0az\x7f\xe9\uffff\U0010ffff", k=length(rng)))


def logical(base, name, **details):
    return {"type": base, "logicalType": name, **details}


# An Avro type, what pyarrow must take it for, and a maker of values.
LEAVES = [
    ("boolean", pa.bool_(), lambda rng: rng.random() < 0.5),
    ("int", pa.int32(), lambda rng: integer(rng, 1 << 31)),
    ("long", pa.int64(), lambda rng: integer(rng, 1 << 63)),
    ("float", pa.float32(), fraction),
    ("double", pa.float64(), fraction),
    ("bytes", pa.binary(), lambda rng: rng.randbytes(length(rng))),
    ("string", pa.string(), text),
    (logical("int", "date"), pa.date32(), lambda rng: moment(rng).date()),
    (logical("long", "timestamp-micros"), pa.timestamp("us", "UTC"), moment),
    (logical("bytes", "decimal", precision=38, scale=9), pa.decimal128(38, 9), decimal),
]


def record(name, fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields]}


class Shapes:
    """Each method gives an Avro type, its Arrow type or field, and a function that makes values."""

    def __init__(self, rng):
        self.rng, self.records = rng, 0

    def leaf(self, leaf):
        rng, (avro, arrow, make) = self.rng, leaf
        pool = [make(rng) for _ in range(rng.choice([1, 2, 5, 300]))]
        last = pool[0]

        def in_runs():
            nonlocal last
            last = make(rng) if rng.random() < 0.03 else last
            return last

        return avro, arrow, rng.choice([lambda: make(rng), lambda: rng.choice(pool), in_runs])

    def record(self, parts):
        self.records += 1
        fields = [self.field(f"f{i}", part) for i, part in enumerate(parts)]
        return (
            record(f"R{self.records}", [(arrow.name, avro) for avro, arrow, _ in fields]),
            pa.struct(arrow for _, arrow, _ in fields),
            lambda: {arrow.name: make() for _, arrow, make in fields},
        )

    def field(self, name, part):
        rng, (avro, arrow, make) = self.rng, part
        if rng.random() < 0.3:
            return avro, pa.field(name, arrow, nullable=False), make
        nulls = rng.choice([0, 0.02, 0.02, 0.3, 0.3, 0.95, 1])
        return (
            ["null", avro],
            pa.field(name, arrow),
            lambda: None if rng.random() < nulls else make(),
        )

    def any(self, depth):
        rng = self.rng
        kind = rng.choice(["leaf", "record", "array", "map"]) if depth > 0 else "leaf"
        if kind == "leaf":
            return self.leaf(rng.choice(LEAVES))
        if kind == "record":
            return self.record([self.any(depth - 1) for _ in range(rng.randint(1, 3))])
        name = "element" if kind == "array" else "value"
        avro, arrow, make = self.field(name, self.any(depth - 1))

        def items():
            return [make() for _ in range(rng.choice([0, 0, 1, 1, 2, 5]))]

        if kind == "array":
            return {"type": "array", "items": avro}, pa.list_(arrow), items
        return (
            {"type": "map", "values": avro},
            pa.map_(pa.string(), arrow),
            lambda: {f"k{i}": item for i, item in enumerate(items())},
        )


def comparable(value):
    """Tells -0.0 from 0.0, equates NaNs, and equates the ways that readers spell a map."""
    if isinstance(value, dict):
        return [[key, comparable(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    return repr(value) if isinstance(value, float) else value


def drive(*arguments, given):
    command = [BUILD / "tests/parquet/parquet_driver", *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, env=environment(), check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def encode(schema, rows):
    out, parsed = io.BytesIO(), fastavro.parse_schema(schema)
    for row in rows:
        fastavro.schemaless_writer(out, parsed, row)
    return out.getvalue()


def write(folder, schema, rows, codec="snappy", limits=()):
    """Gives the file, once spanline has read the same rows back from it."""
    (folder / "schema.avsc").write_text(json.dumps(schema))
    datums, path = encode(schema, rows), folder / "file.parquet"
    file = drive("write", folder / "schema.avsc", CODECS.index(codec), *limits, given=datums)
    path.write_bytes(file)
    assert drive("read", given=file) == datums
    return path


def read(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def leaves(array):
    """For each column below the array, its values, with a NULL wherever its path ends early."""
    if pa.types.is_struct(array.type):
        return [leaf for part in array.flatten() for leaf in leaves(part)]
    if pa.types.is_map(array.type):
        pair = pa.struct([array.type.key_field, array.type.item_field])
        return leaves(pa.array(array.to_pylist(), pa.list_(pair)))
    if pa.types.is_list(array.type):
        ends = [None] * sum(not items for items in array.to_pylist())
        return [leaf + ends for leaf in leaves(array.flatten())]
    return [array.to_pylist()]


def assert_true_statistics(file):
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        columns = leaves(file.read_row_group(number).to_struct_array().combine_chunks())
        assert len(columns) == group.num_columns
        for index, column in enumerate(columns):
            chunk, values = group.column(index), [value for value in column if value is not None]
            said = chunk.statistics
            assert (chunk.num_values, said.null_count) == (len(column), len(column) - len(values))
            bounds = [min(values), max(values)] if values else []
            stored = [b.encode() if isinstance(b, str) else b for b in bounds]
            is_long = any(isinstance(b, bytes) and len(b) > LONGEST_BOUND for b in stored)
            expected = [] if is_long or chunk.physical_type in ("FLOAT", "DOUBLE") else bounds
            assert ([said.min, said.max] if said.has_min_max else []) == expected


def assert_filters_lose_nothing(path, table, rng):
    """Each reader must find in the file what it finds in the table, which has no statistics."""
    database = duckdb.connect(config={"threads": 1})
    database.register("arrow", table)
    database.execute("CREATE TABLE whole AS FROM arrow")
    flat = table.flatten()
    for name in [field.name for field in flat.schema if not pa.types.is_nested(field.type)]:
        value = flat[name][rng.randrange(len(table))]
        column = pc.field(*name.split("."))
        tests = {"IS NULL": column.is_null(), "IS NOT NULL": column.is_valid()}
        if value.is_valid:
            tests |= {"=": column == value, "<=": column <= value, ">=": column >= value}
            database.register("operand", pa.table({"v": pa.array([value])}))
            database.execute("SET VARIABLE v = (FROM operand)")
        for sql, test in tests.items():
            found = pq.read_table(path, columns=["f0"], filters=test, use_threads=False)
            assert len(found) == len(table.filter(test)), (name, sql, value)
            where = f"{name} {sql}" + ("" if "NULL" in sql else " getvariable('v')")
            counts = [f"(SELECT count(*) FROM {f} WHERE {where})" for f in (f"'{path}'", "whole")]
            [(in_file, in_table)] = database.execute(f"SELECT {', '.join(counts)}").fetchall()
            assert in_file == in_table, (name, sql, value)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_rows_are_read_back_with_true_statistics(tmp_path, seed):
    rng = random.Random(seed)
    shapes = Shapes(rng)
    parts = [shapes.leaf(leaf) for leaf in rng.sample(LEAVES, 4)]
    parts[2:] = [shapes.record(parts[2:])]
    schema, arrow, make = shapes.record(parts + [shapes.any(depth=4) for _ in range(3)])
    rows = [make() for _ in range(rng.choice([1, 9, 300, 300, 700]))]
    limits = [rng.choice(sizes) for sizes in ([6000, 30_000, 1 << 20], [1, 200, 5000], [40, 9999])]
    path = write(tmp_path, schema, rows, CODECS[seed % 3], limits)

    table = read(path)
    assert table.schema == pa.schema(arrow)
    assert comparable(table.to_pylist()) == comparable(rows)
    in_duckdb = duckdb.connect().read_parquet(str(path)).to_arrow_table()
    assert comparable(in_duckdb.to_pylist()) == comparable(rows)
    assert_true_statistics(pq.ParquetFile(path))
    assert_filters_lose_nothing(path, table, rng)


def dictionaries(path):
    """For each row group, whether the first column has a dictionary."""
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(0).has_dictionary_page for group in groups]


def test_a_column_has_a_dictionary_only_where_its_values_repeat_and_fit(tmp_path):
    """Each row takes 9 bytes, so each of the three kinds of values fills one row group."""
    numbers = [i % 3 for i in range(2000)] + [*range(2000)] + [i // 4 for i in range(2000)]
    rows = [{"n": n} for n in numbers]
    schema = record("R", [("n", "long")])
    for dictionary_bytes, expected in (1 << 20, [True, False, True]), (3999, [True, False, False]):
        path = write(tmp_path, schema, rows, limits=[18_000, 1000, dictionary_bytes])
        assert dictionaries(path) == expected
        assert read(path).to_pylist() == rows


def test_a_record_with_no_fields_keeps_whether_it_is_there(tmp_path):
    empty = ["null", record("Empty", [])]
    schema = record("R", [("row", empty), ("rows", {"type": "array", "items": ["null", "Empty"]})])
    path = write(tmp_path, schema, [{"row": {}, "rows": [None, {}]}, {"row": None, "rows": []}])
    there = {"_empty": None}
    assert duckdb.read_parquet(str(path)).fetchall() == [(there, [None, there]), (None, [])]
    assert read(path)["row"].to_pylist() == [there, None]


def test_a_file_with_no_rows_has_its_schema(tmp_path):
    path = write(tmp_path, record("R", [("n", "long")]), [])
    assert (read(path).column_names, len(read(path))) == (["n"], 0)
    assert duckdb.read_parquet(str(path)).fetchall() == []


def test_a_row_of_several_large_cells_is_a_row_group_of_its_own(tmp_path):
    large = random.Random(1).randbytes(10 << 20)
    schema = record("R", [("one", "bytes"), ("many", {"type": "array", "items": "bytes"})])
    rows = [{"one": large, "many": [large, b"", large]}, {"one": b"", "many": []}]
    path = write(tmp_path, schema, rows, "zstd")
    is_exact = read(path).to_pylist() == rows
    assert is_exact
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups == 2
    assert metadata.serialized_size < 2000


def test_the_widest_table_has_an_id_for_each_field_that_outlasts_other_columns(tmp_path):
    def ids(names):
        row = record("Row", [(name, ["null", "long"]) for name in names])
        schema = record("R", [("before", ["null", row]), ("after", ["null", "Row"])])
        values = {name: n if n % 7 else None for n, name in enumerate(names)}
        rows = [{"before": None, "after": values}, {"before": values, "after": values}]
        table = read(write(tmp_path, schema, rows))
        assert table.to_pylist() == rows
        return {
            (side.name, field.name): int(field.metadata[b"PARQUET:field_id"])
            for side in table.schema
            for field in [side, *side.type]
        }

    names = [f"c{n}" for n in range(1024)]
    widest, changed = ids(names), ids(["added", *names[1::2]])
    assert len(set(widest.values())) == 2 * 1025
    assert {name for _, name in dict(changed.items() - widest.items())} == {"added"}
