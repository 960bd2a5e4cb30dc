"""What Parquet costs: its size against pyarrow's files, and memory with many tables."""

import io

import pyarrow.parquet
from backlog import conclude, drain, take_turns
from contestants import ToFiles, lake_files
from lake_readers import pyarrow_table
from lineup import MUTATIONS, PARQUET, WORKLOADS
from many_tables import source_of_tables
from report import Figure, Target
from typed import WHOLE

COUNT = 50_000
PYARROW_CODECS = {"snappy": "snappy", "zstandard": "zstd"}
MOST_SIZE = 1.2
TABLES, ROWS_PER_TABLE, ROUNDS = 1000, 200, 4
# Allows for a row group of 16 MiB, and for growing and encoding its columns.
CONVERSION_MIB = 64


class Weighed(ToFiles):
    """Has pyarrow write each file's rows again."""

    def __init__(self, codec):
        super().__init__(codec, codec=codec, **PARQUET.sink)
        self.our_bytes, self.their_bytes = [], []

    def check(self, run):
        super().check(run)
        files = lake_files(run.directory / "lake")
        self.our_bytes.append(sum(path.stat().st_size for path in files))
        self.their_bytes.append(sum(map(self._size_from_pyarrow, files)))

    def _size_from_pyarrow(self, path):
        """With its defaults, but without the copy of the schema that it keeps for itself."""
        file, codec = io.BytesIO(), PYARROW_CODECS[self.sink["codec"]]
        pyarrow.parquet.write_table(
            pyarrow_table(path), file, compression=codec, store_schema=False
        )
        return len(file.getvalue())


def size(arena):
    report, count, limits = arena.report, arena.scaled(COUNT), []
    columns = "Workload", "Codec", "spanline, KiB", "pyarrow, KiB"
    report.table(f"The files of {count:,} changes", *columns)
    for workload, flags in WORKLOADS.items():
        with arena.source(backlog=count, capture=WHOLE, **flags) as source:
            for codec in PYARROW_CODECS:
                contestant = Weighed(codec)
                for _ in range(arena.few_runs):
                    drain(arena, contestant, source)
                ours, theirs = Figure(contestant.our_bytes), Figure(contestant.their_bytes)
                report.row(workload, codec, f"{ours / 1024:,.0f}", f"{theirs / 1024:,.0f}")
                name = f"`{workload}`, {codec}: size, times pyarrow's"
                limits.append((name, ours / theirs, MOST_SIZE))
    report.limits(*limits)


def memory(arena):
    """The tables take turns, so all have a file open."""
    with source_of_tables(arena, TABLES, ROUNDS, arena.scaled(ROWS_PER_TABLE // ROUNDS)) as source:
        results = take_turns(arena, dict.fromkeys([MUTATIONS, PARQUET], source), arena.few_runs)
    bound = getattr(results[MUTATIONS.name], "peak_mib", 0) + CONVERSION_MIB
    name = f"{TABLES:,} tables: peak MiB, within {CONVERSION_MIB} of Avro's"
    target = Target(name, "peak_mib", PARQUET, at_most=round(bound))
    conclude(arena.report, f"{TABLES:,} busy tables", results, [target])


def costs(arena):
    size(arena)
    memory(arena)
