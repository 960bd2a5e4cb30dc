"""What Parquet costs: CPU against Avro, size against pyarrow's files, memory with many tables."""

import io

import pyarrow.parquet
from backlog import conclude, contest, drain, take_turns
from changes import parse
from contestants import ToFiles
from features import Counted, require_each_once
from lake_readers import in_parquet, pyarrow_table, read_with_pyarrow
from processes import NoFigure
from report import Target
from truth import utc
from typed import WHOLE, TypedSink, assert_mutations

SMALL = 50_000
WORKLOADS = {"uniform": {}, "bank": {"workload": "bank", "partitions": 16}}
PYARROW_CODECS = {"snappy": "snappy", "zstandard": "zstd"}
MOST_CPU, MOST_SIZE = 1.5, 1.2
TABLES, ROWS_PER_TABLE, ROUNDS = 1000, 200, 4
# Allows for a row group of 16 MiB, and for growing and encoding its columns.
CONVERSION_MIB = 64


def files_of(run):
    return sorted((run.directory / "lake").glob("[!_]*/*"))


class ToParquet(ToFiles):
    def __init__(self, name="`mutation` to Parquet", **sink):
        super().__init__(name, format="mutation", encoding="parquet", **sink)

    def check(self, run):
        ids = (pyarrow_table(path).select(["id"]).to_pylist() for path in files_of(run))
        require_each_once((record for records in ids for record in records), run.source.count)


class Weighed(ToParquet):
    """Compares every value with the truth, and has pyarrow write each file's rows again."""

    def check(self, run):
        files, truth = files_of(run), list(map(parse, run.source.truth_lines()))
        for change in truth:
            change["column_types"] = {k: in_parquet(v) for k, v in change["column_types"].items()}
        try:
            assert_mutations(TypedSink(run.directory), truth, read_with_pyarrow(files))
        except AssertionError as error:
            raise NoFigure(f"wrong output: {error}") from error
        self.our_bytes = sum(path.stat().st_size for path in files)
        self.their_bytes = sum(map(self._size_from_pyarrow, files))

    def _size_from_pyarrow(self, path):
        """With its defaults, but without the copy of the schema that it keeps for itself."""
        file, codec = io.BytesIO(), PYARROW_CODECS[self.sink["codec"]]
        pyarrow.parquet.write_table(
            pyarrow_table(path), file, compression=codec, store_schema=False
        )
        return len(file.getvalue())


def against_avro():
    return Counted("`mutation` to Avro", format="mutation"), ToParquet()


def cpu(arena):
    for workload, flags in WORKLOADS.items():
        for count in SMALL, 10 * SMALL:
            avro, ours = contestants = against_avro()
            title = f"{arena.scaled(count):,} changes of `{workload}`"
            target = Target(f"{title}: CPU, times Avro's", "cpu_micros", ours, avro, MOST_CPU)
            contest(arena, title, contestants, [target], count=count, capture=WHOLE, **flags)


def size(arena):
    report, count, limits = arena.report, arena.scaled(SMALL), []
    columns = "Workload", "Codec", "spanline, KiB", "pyarrow, KiB"
    report.table(f"The files of {count:,} changes", *columns)
    for workload, flags in WORKLOADS.items():
        with arena.source(backlog=count, capture=WHOLE, **flags) as source:
            for codec in PYARROW_CODECS:
                drain(arena, contestant := Weighed(codec=codec), source)
                ours, theirs = contestant.our_bytes, contestant.their_bytes
                report.row(workload, codec, f"{ours // 1024:,}", f"{theirs // 1024:,}")
                name = f"`{workload}`, {codec}: size, times pyarrow's"
                limits.append((name, ours / theirs, MOST_SIZE))
    report.limits(*limits)


def many_tables(origin, rows):
    """A script in which the tables take turns to get so many rows, so all have a file open."""
    codes = {"Id": "INT64", "Owner": "STRING", "Balance": "NUMERIC", "Note": "STRING"}
    columns = [
        {"name": name, "type": {"code": code}, "is_primary_key": n == 1, "ordinal_position": n}
        for n, (name, code) in enumerate(codes.items(), 1)
    ]

    def insert(key):
        values = {"Owner": f"owner {key % 97}", "Balance": f"{key}.25", "Note": f"{key:x} " * 40}
        return {"keys": {"Id": str(key)}, "new_values": values, "old_values": {}}

    def record(number):
        return {
            "commit_timestamp": utc(origin, milliseconds=number + 1),
            "record_sequence": "00000000",
            "server_transaction_id": f"t{number}",
            "is_last_record_in_transaction_in_partition": True,
            "table_name": f"Table{number % TABLES}",
            "column_types": columns,
            "mods": [insert(number * rows + row) for row in range(rows)],
            "mod_type": "INSERT",
            "value_capture_type": WHOLE,
            "number_of_records_in_transaction": 1,
            "number_of_partitions_in_transaction": 1,
        }

    records = list(map(record, range(TABLES * ROUNDS)))
    return {"origin": origin, "now": utc(origin, minutes=2), "partitions": {"P": records}}


def memory(arena):
    origin, rows = "2026-01-01T00:00:00Z", arena.scaled(ROWS_PER_TABLE // ROUNDS)
    avro, ours = contestants = against_avro()
    with arena.source(script=many_tables(origin, rows), capture=WHOLE) as source:
        source.count, source.end = TABLES * ROUNDS * rows, utc(origin, minutes=1)
        results = take_turns(arena, dict.fromkeys(contestants, source), arena.few_runs)
    bound = getattr(results[avro.name], "peak_mib", 0) + CONVERSION_MIB
    name = f"{TABLES:,} tables: peak MiB, within {CONVERSION_MIB} of Avro's"
    target = Target(name, "peak_mib", ours, at_most=round(bound))
    conclude(arena.report, f"{TABLES:,} busy tables", results, [target])


def costs(arena):
    cpu(arena)
    size(arena)
    memory(arena)
