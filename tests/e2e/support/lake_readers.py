"""pyarrow, DuckDB and Spark, as readers of a lake. Their values are as fastavro would give them."""

import json
from datetime import UTC, datetime

import duckdb
import pyarrow
import pyarrow.parquet
from typed import typed_value
from worker import tool

from simulator import REPOSITORY

# For a test that runs Spark, which takes minutes on a busy machine.
SPARK_SECONDS = 1200


def in_parquet(type_):
    """Spanner's type, or STRING where Parquet has text and fastavro would not."""
    if type_["code"] == "ARRAY":
        return type_ | {"array_element_type": in_parquet(type_["array_element_type"])}
    return {"code": "STRING"} if type_["code"] == "UUID" else type_


def _with_pythons_utc(value):
    if isinstance(value, dict):
        return {name: _with_pythons_utc(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_pythons_utc, value))
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def _rows(table):
    return _with_pythons_utc(table.to_pylist(maps_as_pydicts="strict"))


def pyarrow_table(path):
    """Fails on a page whose checksum is wrong."""
    return pyarrow.parquet.ParquetFile(path, page_checksum_verification=True).read()


def read_with_pyarrow(files):
    return [row for path in files for row in _rows(pyarrow_table(path))]


def new_duckdb():
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    return database.execute("SET TimeZone = 'UTC'")


def duckdb_rows(database, query):
    return _rows(database.sql(query).to_arrow_table())


def read_with_duckdb(files):
    database = new_duckdb()
    queries = (f"FROM read_parquet('{path}', hive_partitioning = false)" for path in files)
    return [row for query in queries for row in duckdb_rows(database, query)]


def run_in_spark(version, directory, scripts):
    """By each script's name, the rows of its last statement as JSON, or the text of its error."""
    python = REPOSITORY / f"build/spark/{version}/bin/python"
    listed = json.dumps(list(scripts.values())).encode()
    program = REPOSITORY / "tests/services/spark/query.py"
    output = tool(python, program, input=listed, cwd=directory, timeout=SPARK_SECONDS)
    return dict(zip(scripts, json.loads(output.splitlines()[-1]), strict=True))


# The types that Spark's JSON spells as Spanner does.
_SPELLED = {
    pyarrow.float32(): "FLOAT32",
    pyarrow.float64(): "FLOAT64",
    pyarrow.decimal128(38, 9): "NUMERIC",
    pyarrow.binary(): "BYTES",
    pyarrow.date32(): "DATE",
    pyarrow.timestamp("us", "UTC"): "TIMESTAMP",
}


def from_spark(arrow_type, value):
    """A value of `run_in_spark`, whose column has this type."""
    if value is None:
        return None
    if pyarrow.types.is_struct(arrow_type):
        return {name: from_spark(arrow_type[name].type, each) for name, each in value.items()}
    if pyarrow.types.is_list(arrow_type):
        return [from_spark(arrow_type.value_type, element) for element in value]
    return typed_value({"code": _SPELLED.get(arrow_type)}, value)
