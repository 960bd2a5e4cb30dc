"""Compares an output with the truth: which changes it has, all their values, and their order.

DuckDB reads both as JSON lines, and reduces each change to a fingerprint. Commit times count from
the history's origin, so the truth serves every source with the same history.
"""

from typing import NamedTuple

import duckdb
import forms
from processes import NoFigure

LONGEST_LINE = 48 << 20

# `first` has each change's first arrival, since a repeat may come at any time.
FAULTS = """
WITH first AS (
    SELECT fingerprint, min(rowid) AS arrival, count(*) AS copies, min(partition) AS partition
    FROM output GROUP BY fingerprint),
paired AS MATERIALIZED (FROM expected FULL JOIN first USING (fingerprint)),
overtaking AS (
    SELECT 1 FROM paired WHERE shares_its_row
    WINDOW earlier AS (PARTITION BY row ORDER BY number)
    QUALIFY arrival < lag(arrival) OVER earlier OR partition <> lag(partition) OVER earlier)
SELECT count(number), count(*) - count(arrival), count(*) - count(number),
    coalesce(sum(copies - 1), 0), (SELECT count(*) FROM overtaking)
FROM paired
"""
LATE_COMMITS = """
SELECT count(*) FROM (
    SELECT 1 FROM output
    QUALIFY committed < lag(committed) OVER (PARTITION BY table_name, partition ORDER BY rowid))
"""


class Output(NamedTuple):
    """Files or pipes of JSON lines, in a consumer's order."""

    paths: list
    form: forms.Form
    messages: object = None  # From Kafka, an Arrow table of each line's message_key and partition.


def _fingerprint(origin):
    return f"hash(epoch_us(committed - TIMESTAMP '{origin}'), table_name, op, transaction, cells)"


class Truth:
    """What a history's changes must become. It is read when a form first needs it.

    `open_lines()` is a context manager for the path of the simulator's truth. `read_sample()` gives
    enough of its changes to show every column.
    """

    def __init__(self, origin, open_lines, read_sample):
        self._origin, self._open_lines, self._read_sample = origin, open_lines, read_sample
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET enable_progress_bar = false;" + forms.MACROS)
        self._has_row_types = False
        self._tables = {}  # By their form's query.

    def _define_row_types(self):
        types, keys = {}, {}
        for change in self._read_sample():
            types |= change["column_types"]
            keys |= change["keys"]
        for statement in forms.row_definitions(types, keys):
            self._database.execute(statement)
        self._has_row_types = True

    def _load(self, table, columns, output):
        form, paths = output.form, list(map(str, output.paths))
        lines = (
            f"read_json({paths}, format = 'newline_delimited', columns = {form.members}, "
            f"maximum_object_size = {LONGEST_LINE}, hive_partitioning = false)"
        )
        if output.messages is None:
            lines = f"SELECT *, NULL::VARCHAR AS message_key, 0 AS partition FROM {lines}"
        else:
            self._database.register("messages", output.messages)
            lines = f"FROM {lines} POSITIONAL JOIN messages"
        self._database.execute(
            f"CREATE OR REPLACE TABLE {table} AS WITH lines AS ({lines}) "
            f"SELECT {columns} FROM ({form.query})"
        )

    def prepare(self, form):
        """The name of the table of what outputs in this form must have."""
        if form.is_typed and not self._has_row_types:
            self._define_row_types()
        if form.truth.query not in self._tables:
            columns = f"{_fingerprint(self._origin)} AS fingerprint, table_name, row"
            with self._open_lines() as path:
                self._load("truth", columns, Output([path], form.truth))
            table = f"truth{len(self._tables)}"
            self._database.execute(
                f"CREATE TABLE {table} AS SELECT *, rowid AS number, "
                "count(*) OVER (PARTITION BY row) > 1 AS shares_its_row FROM truth; "
                "DROP TABLE truth"
            )
            self._tables[form.truth.query] = table
        return self._tables[form.truth.query]

    def _expected(self, form, table):
        where = f" WHERE table_name = '{table}'" if table else ""
        return f"FROM {self.prepare(form)}{where}"

    def count(self, form, table=None):
        return self._ask(f"SELECT count(*) {self._expected(form, table)}")[0]

    def _ask(self, query):
        return self._database.execute(query).fetchone()

    def check(self, output, origin, *, may_repeat=False, in_commit_order=False, table=None):
        """Raises NoFigure unless the output has the truth's changes, or those of one `table`."""
        self._database.execute(
            f"CREATE OR REPLACE VIEW expected AS {self._expected(output.form, table)}"
        )
        columns = f"if(is_right, {_fingerprint(origin)}, 0) AS fingerprint"
        try:
            self._load("output", f"{columns}, committed, table_name, partition", output)
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            raise NoFigure(f"wrong output: {' '.join(str(error).split())[:200]}") from error
        count, missing, unknown, repeated, disordered = self._ask(FAULTS)
        if in_commit_order:
            disordered += self._ask(LATE_COMMITS)[0]
        if missing or unknown or disordered or (repeated and not may_repeat):
            raise NoFigure(
                f"wrong output: of {count:,} changes, {missing:,} are missing, {repeated:,} "
                f"repeated and {disordered:,} out of order; {unknown:,} are not in the truth"
            )

    def commit_times(self):
        """Of each change in the output that was last checked, in seconds since the epoch."""
        times = self._database.execute("SELECT epoch(committed) FROM output ORDER BY rowid")
        return [seconds for (seconds,) in times.fetchall()]
