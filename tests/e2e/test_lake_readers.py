"""pyarrow, DuckDB and Spark read Parquet files back exactly, and their filters lose no row."""

import itertools
import math
import operator
import re
from collections import defaultdict
from decimal import Context, Decimal

import lake_guide
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
import pytest
from extremes import ROW_COUNT, Extremes
from lake_readers import (
    SPARK_SECONDS,
    duckdb_rows,
    from_spark,
    in_parquet,
    new_duckdb,
    read_with_duckdb,
    read_with_pyarrow,
    run_in_spark,
)
from test_mutation import scripted
from truth import utc
from typed import (
    WHOLE,
    TypedSink,
    assert_mutations,
    exact,
    field_name,
    millis,
    nanos_in,
    paired,
    typed_value,
)

pytestmark = pytest.mark.unsanitized

SIDES = "before", "after"
CODECS = {"snappy": "SNAPPY", "zstandard": "ZSTD"}
LAYOUTS = {
    "mutation": {"format": "mutation"},
    "envelope": {"format": "chronon"},
    "flat": {"format": "chronon", "chronon_layout": "flat"},
}
RESERVED_BY_CHRONON = "ts", "is_before"  # Those that the simulator's tables have.
START, END = "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"


def drain_script(site, script, dialect, *sinks):
    simulator = site.simulate(script=script | {"now": END}, capture=WHOLE, dialect=dialect)
    site.drain(simulator, *sinks, start=START, end=utc(END, minutes=-1))


def write_extremes(site, dialect, sinks):
    """Updates each row from one row's values to the next's. Returns that as the truth would."""
    table = Extremes(dialect)
    pairs = list(zip(table.rows[1:] + table.rows[:1], table.rows, strict=True))
    script = scripted(table.types, *pairs, mod_type="UPDATE")
    drain_script(site, script, dialect, *sinks)
    record = script["partitions"]["P"][0]["data_change_record"]
    return [
        {
            "table": "T",
            "mod_type": "UPDATE",
            "commit_timestamp": record["commit_timestamp"],
            "column_types": {column["name"]: column["type"] for column in record["column_types"]},
            "keys": mod["keys"],
            "before": mod["keys"] | mod["old_values"],
            "after": mod["keys"] | mod["new_values"],
        }
        for mod in record["mods"]
    ]


def write_bank(site, dialect, sinks):
    simulator = site.simulate(backlog=300, capture=WHOLE, dialect=dialect)
    site.drain(simulator, *sinks)
    return simulator.truth()


def chronon_value(type_, value):
    """From Spanner's spelling."""
    if value is None:
        return None
    if type_["code"] == "ARRAY":
        return [chronon_value(type_["array_element_type"], element) for element in value]
    if type_ == {"code": "NUMERIC"}:
        return f"{Decimal(value).normalize(Context(38)):f}"
    return value if type_["code"] == "DATE" else typed_value(type_, value)


def chronon_row(change, side):
    """The row, and its map of nanoseconds."""
    if change[side] is None:
        return None, {}
    row, times = {}, {}
    for column, value in change[side].items():
        name = field_name(column) + "_" * (column in RESERVED_BY_CHRONON)
        row[name] = chronon_value(change["column_types"][column], value)
        if "TIMESTAMP" in str(change["column_types"][column]):
            times[name] = value
    time = millis(change["commit_timestamp"])
    return row | {"ts": time, "mutation_ts": time, "is_before": side == "before"}, nanos_in(times)


def assert_chronon(envelopes, flat_rows, truth):
    expected = {}
    for (change, envelope), side in itertools.product(paired(envelopes, truth), SIDES):
        row, nanos = chronon_row(change, side)
        assert (exact(envelope[side]), envelope[f"nanos_{side}"]) == (exact(row), nanos)
        if row:
            suffix = f"-{SIDES.index(side) + 1}" if change["mod_type"] == "UPDATE" else ""
            added = {"ds": change["commit_timestamp"][:10], "change_id": envelope["id"] + suffix}
            added |= {"is_snapshot": False, "change_nanos": nanos}
            expected[added["change_id"]] = exact(row | added)
    assert len(flat_rows) == len(expected)
    assert {row["change_id"]: exact(row) for row in flat_rows} == expected


class Lakes:
    """One history, in every layout and with each codec."""

    def __init__(self, site, write, dialect):
        directory = site.directory / f"{write.__name__}-{dialect}"
        site.state_dir = directory / "state"
        common = {"encoding": "parquet", "roll_interval": "1h"}
        self.sinks = {
            (layout, codec): TypedSink(directory, f"{layout}-{codec}", codec=codec, **common | own)
            for (layout, own), codec in itertools.product(LAYOUTS.items(), CODECS)
        }
        self.truth = write(site, dialect, self.sinks.values())
        for change in self.truth:
            change["column_types"] = {k: in_parquet(v) for k, v in change["column_types"].items()}

    def files(self):
        return [path for sink in self.sinks.values() for path in sink.files()]

    def assert_exact(self, read):
        """`read` gives the rows of a list of files."""
        for codec in CODECS:
            mutations, envelopes, flat_rows = (self.sinks[layout, codec] for layout in LAYOUTS)
            assert_mutations(mutations, self.truth, read(mutations.files()))
            assert_chronon(read(envelopes.files()), read(flat_rows.files()), self.truth)


@pytest.mark.parametrize("write", [write_extremes, write_bank])
def test_pyarrow_and_duckdb_read_every_value_exactly(site, write, dialect):
    lakes = Lakes(site, write, dialect)
    lakes.assert_exact(read_with_pyarrow)
    lakes.assert_exact(read_with_duckdb)
    for (_, codec), sink in lakes.sinks.items():
        metadata = pyarrow.parquet.read_metadata(sink.files()[0])
        assert metadata.row_group(0).column(0).compression == CODECS[codec]


def spark_view(path):
    """The guide's view of the changes, with its options."""
    view = re.search("CREATE .* VIEW changes [^;]*;", lake_guide.spark_sql(path.parent))[0]
    return view.replace(str(path.parent), str(path))


@pytest.mark.heavy
@pytest.mark.timeout(SPARK_SECONDS)
@pytest.mark.parametrize("version", ["3", "4"])
def test_spark_reads_every_value_exactly(site, version):
    histories = itertools.product([write_extremes, write_bank], ["googlesql", "postgresql"])
    all_lakes = [Lakes(site, write, dialect) for write, dialect in histories]
    files = [path for lakes in all_lakes for path in lakes.files()]
    scripts = {path: f"{spark_view(path)} SELECT * FROM changes" for path in files}
    found = run_in_spark(version, site.directory, scripts)
    assert not [error for error in found.values() if isinstance(error, str)]

    def read(files):
        types = {path: pyarrow.struct(pyarrow.parquet.read_schema(path)) for path in files}
        return [from_spark(types[path], row) for path in files for row in found[path]]

    for lakes in all_lakes:
        lakes.assert_exact(read)


COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt}
# The rows of each file. A bound can be wrong for one value alone, or only beside certain others.
GROUPS = [
    *([row] for row in range(ROW_COUNT)),
    *([row, row + 1] for row in range(ROW_COUNT - 1)),
    [*range(ROW_COUNT)],
    [*reversed(range(ROW_COUNT))],
]


class Filtered:
    """A table whose files have the GROUPS of extreme rows, and so bounds that differ."""

    def __init__(self, site):
        table, steps, self.rows = Extremes(), [], []
        self.types = {
            name: in_parquet(type_)
            for name, type_ in table.scalars.items()
            if not name.startswith("Like")
        }
        for hour, group in enumerate(GROUPS):
            rows = [{name: table.rows[row][name] for name in self.types} for row in group]
            script = scripted({n: table.types[n] for n in self.types}, *((r, {}) for r in rows))
            [step] = script["partitions"]["P"]
            step["data_change_record"]["commit_timestamp"] = utc(START, hours=hour, seconds=1)
            for mod, row in zip(step["data_change_record"]["mods"], rows, strict=True):
                mod["keys"]["Id"] = str(len(self.rows))
                self.rows.append({n: typed_value(self.types[n], v) for n, v in row.items()})
            steps.append(step)
        sink = TypedSink(site.directory, **lake_guide.SINK | {"roll_interval": "1h"})
        drain_script(site, {"partitions": {"P": steps}}, "googlesql", sink)
        self.folder, self.files = sink.path / "T", sink.files()
        assert len(self.files) == len(GROUPS)

    def filters(self):
        """Each is a column, an operator and a value, which is None for a test of NULL."""
        for name in self.types:
            yield from ((name, test, None) for test in ("IS NULL", "IS NOT NULL"))
            values = [row[name] for row in self.rows[:ROW_COUNT] if row[name] is not None]
            values += [0.0] if name in ("Single", "Double") else []
            yield from itertools.product([name], COMPARISONS, values)

    def matching(self, name, test, value, order=lambda value: value):
        """The keys of the rows that a filter must give."""

        def matches(cell):
            if value is None:
                return (cell is None) == (test == "IS NULL")
            return cell is not None and COMPARISONS[test](order(cell), order(value))

        return [key for key, row in enumerate(self.rows) if matches(row[name])]

    def condition(self, engine, name, test, value):
        if value is None:
            return f"after.{name} {test}"
        type_ = lake_guide.type_in(engine, self.types[name])
        if isinstance(value, bytes):
            literal = f"unhex('{value.hex()}')"
        elif isinstance(value, str):
            data = f"unhex('{value.encode().hex()}')"
            literal = f"decode({data})" if engine == "DuckDB" else f"CAST({data} AS string)"
        else:
            literal = f"CAST('{value:{'f' if isinstance(value, Decimal) else ''}}' AS {type_})"
        return f"after.{name} {test} {literal}"

    def assert_sql_filters(self, engine, run):
        """`run` gives the rows of each of a list of queries over the view `changes`."""
        filters, by_column = list(self.filters()), defaultdict(list)
        for number, each in enumerate(filters):
            condition = self.condition(engine, *each)
            by_column[each[0]].append(f"SELECT {number} n, after.Id FROM changes WHERE {condition}")
        found = defaultdict(list)
        for rows in run([" UNION ALL ".join(queries) for queries in by_column.values()]):
            assert isinstance(rows, list), rows
            for row in rows:
                found[row["n"]].append(row["Id"])
        for number, each in enumerate(filters):
            assert sorted(found[number]) == self.matching(*each, order=sql_order), each


def sql_order(value):
    """In DuckDB and Spark, NaN equals itself and is greater than all else."""
    return (True, 0) if isinstance(value, float) and math.isnan(value) else (False, value)


def test_pyarrows_filters_skip_files_and_lose_no_row(site):
    table = Filtered(site)
    dataset, skipping = pyarrow.dataset.dataset(table.files), set()
    *_, every_row = dataset.get_fragments()
    for name, test, value in table.filters():
        field = pyarrow.dataset.field("after", name)
        if value is None:
            condition = field.is_null() if test == "IS NULL" else field.is_valid()
        else:
            type_ = dataset.schema.field("after").type[name].type
            condition = COMPARISONS[test](field, pyarrow.scalar(value, type_))
        found = dataset.to_table({"Id": pyarrow.dataset.field("after", "Id")}, filter=condition)
        assert sorted(found["Id"].to_pylist()) == table.matching(name, test, value), condition
        # This file has values and NULLs in every column, so only its bounds can rule it out.
        if value is not None and not every_row.split_by_row_group(condition):
            skipping.add(name)
    assert skipping >= set(table.types) - {"Single", "Double"}


def test_duckdbs_filters_lose_no_row(site):
    table = Filtered(site)
    database = new_duckdb().execute("SET parquet_metadata_cache = true")
    database.execute(lake_guide.duckdb_sql(table.folder))
    table.assert_sql_filters("DuckDB", lambda queries: [duckdb_rows(database, q) for q in queries])


@pytest.mark.heavy
@pytest.mark.timeout(SPARK_SECONDS)
@pytest.mark.parametrize("version", ["3", "4"])
def test_sparks_filters_lose_no_row(site, version):
    table = Filtered(site)

    def run(queries):
        views = lake_guide.spark_sql(table.folder) + lake_guide.SPARK_CALENDAR
        scripts = dict(enumerate([views, *queries]))
        _, *results = run_in_spark(version, site.directory, scripts).values()
        return results

    table.assert_sql_filters("Spark", run)
