"""The settings, types and SQL that the guide to a data lake prints, for a table's folder."""

import json
import re

from manual import code_blocks

from simulator import REPOSITORY

_PAGE = (REPOSITORY / "docs/guide/lake.md").read_text()
_ENGINES = ["Parquet", "DuckDB", "Spark"]

_PRINTED_SINK = dict(re.findall(r'(\w+) = "(.*?)"', code_blocks(_PAGE)[0]))
SINK = {name: value for name, value in _PRINTED_SINK.items() if name != "path"}
TOTAL = re.search(r"`(SELECT sum.*?)`", _PAGE)[1]
FILES_BY_TYPE = re.search(r"^SELECT DISTINCT duckdb_type.*", _PAGE, re.M)[0]
BACKFILL = re.search(r"^\$ spanline (connectors backfill.*)", _PAGE, re.M)[1].split()
SPARK_CALENDAR = re.search(r"`(SET spark.*?)`", _PAGE)[1]


def _sql_under(heading):
    return code_blocks(re.search(rf"^### {heading}\n(.*?)(^#|\Z)", _PAGE, re.S | re.M)[1], "sql")


def type_in(engine, type_):
    """What the table of types lists for one of Spanner's."""
    if type_["code"] == "ARRAY":
        element = type_in(engine, type_["array_element_type"])
        return f"array<{element}>" if engine == "Spark" else f"{element}[]"
    name = "PostgreSQL numeric" if type_.get("type_annotation") == "PG_NUMERIC" else type_["code"]
    cells = re.search(rf"^\| (?:\w+, )*{name}\b.*?\|(.*)", _PAGE, re.M)[1]
    return re.findall("`(.*?)`", cells)[_ENGINES.index(engine)]


def watermark_beside(folder):
    [path] = folder.parent.glob("_watermarks/*.json")
    return path


def _pointed_at(folder, sql, printed_path):
    sql = sql.replace(f"{printed_path}/Accounts", str(folder))
    return sql.replace(f"{printed_path}/_watermarks/bank.lake.json", str(watermark_beside(folder)))


def _replace(pattern, replacement, sql):
    sql, count = re.subn(pattern, lambda _: replacement.strip(), sql)
    assert count == 1, pattern
    return sql


def duckdb_sql(folder, json_types=None):
    """For Parquet, or for JSON files whose columns have these of Spanner's types."""
    [sql] = _sql_under("DuckDB")
    if json_types:
        reading, selecting = _sql_under("JSON in DuckDB")
        columns = {
            name: re.sub("BLOB|TIMESTAMP WITH TIME ZONE", "VARCHAR", type_in("DuckDB", type_))
            for name, type_ in json_types.items()
        }
        selecting = _replace(r"\{.*\}", json.dumps(columns), selecting)
        sql = _replace(r".*latest\.\*.*", selecting, _replace(".*read_parquet.*", reading, sql))
    return _pointed_at(folder, sql, "/data/bank")


def spark_sql(folder, avro_schema=None):
    """For Parquet, or for Avro files that are read with this schema."""
    [sql] = _sql_under("Spark")
    if avro_schema:
        (path := folder.with_suffix(".avsc")).write_text(avro_schema)
        [view] = _sql_under("Avro in Spark")
        view = view.replace("gs://acme-lake/Accounts.avsc", str(path))
        sql = _replace("CREATE .* VIEW changes [^;]*;", view, sql)
    sql = sql.replace("gs://acme-lake/my-job", str(folder.parent.parent / "job"))
    return _pointed_at(folder, sql, "gs://acme-lake/bank")
