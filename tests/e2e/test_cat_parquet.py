"""`cat` on Parquet files."""

import json
import random
import re

import duckdb
import fastavro
import pyarrow.parquet as pq
import pytest
from test_parquet_writer import LEAVES, Shapes, read, record, write
from worker import BUILD, tool

from simulator import REPOSITORY

NUMBERS = record("R", [("n", "long")])


def numbers(folder):
    """Three row groups of 10,000 rows."""
    rows = [{"n": n} for n in range(30_000)]
    return write(folder, NUMBERS, rows, "none", limits=[90_000, 20_000, 0]), rows


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_it_is_printed_as_avro_is_whatever_its_name(site, tmp_path):
    shapes = Shapes(random.Random(1))
    schema, _, make = shapes.record([*map(shapes.leaf, LEAVES), *map(shapes.any, [3] * 5)])
    rows = [make() for _ in range(200)]
    with (tmp_path / "avro").open("wb") as avro:
        fastavro.writer(avro, schema, rows)
    write(tmp_path, schema, rows, "zstd").rename(tmp_path / "parquet.avro")
    printed = site.spanline("cat", "avro").wait().output
    assert printed.count("\n") == len(rows)
    assert site.spanline("cat", "parquet.avro").wait().output == printed


@pytest.mark.parametrize(
    "command",
    [
        '"$0" cat - <file.parquet',
        'cat file.parquet | "$0" cat -',
        '"$0" cat <(cat file.parquet)',
        '(echo; cat file.parquet) >longer; { read -r; "$0" cat -; } <longer',
    ],
)
def test_it_may_come_from_standard_input_or_a_pipe(tmp_path, command):
    _, rows = numbers(tmp_path)
    spare = tmp_path / "spare"
    spare.mkdir()
    output = tool(
        "bash", "-c", command, BUILD / "bin/spanline", cwd=tmp_path, env={"TMPDIR": spare}
    )
    assert lines(output) == rows
    assert not list(spare.iterdir())


def test_damage_is_named_after_the_row_groups_before_it(site, tmp_path):
    path, rows = numbers(tmp_path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    worker = site.spanline("cat", path.name)
    assert "file.parquet: row group 2: column n: a page's checksum" in worker.failure()
    assert lines(worker.output) == rows[:10_000]
    with pytest.raises(OSError, match="CRC"):
        read(path)

    path.write_bytes(data[:-1])
    assert "may be cut off" in site.spanline("cat", path.name).failure()


def test_a_file_that_another_program_rewrote_is_left_to_duckdb(site, tmp_path):
    path, rows = numbers(tmp_path)
    pq.write_table(read(path), path)
    assert b"spanline.avro.schema" in pq.read_metadata(path).metadata
    advice = re.search(r"DuckDB: (.*)", site.spanline("cat", path).failure())[1]
    assert len(duckdb.sql(advice.replace("FILE", str(path))).fetchall()) == len(rows)


def test_a_full_output_is_not_blamed_on_the_file(site, tmp_path):
    path, _ = numbers(tmp_path)
    with open("/dev/full", "wb") as full:
        failure = site.spanline("cat", path, stdout=full).failure()
    assert "No space left on device" in failure
    assert path.name not in failure


def test_a_file_from_the_first_version_of_the_writer_is_still_printed(site):
    """It has every type. The reader compares a file's schema with the one that it would write."""
    sample = REPOSITORY / "tests/parquet/sample.parquet"
    assert site.spanline("cat", sample).wait().output == sample.with_suffix(".jsonl").read_text()
