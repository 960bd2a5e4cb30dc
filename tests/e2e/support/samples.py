"""A table for a SpannerEmulator with a column of each type, and one of arrays of that type."""

from datetime import UTC, date, datetime
from decimal import Decimal

from spanner_emulator import delete, insert, update

# The extremes, and a value between them, as far as the emulator's change records keep them.
VALUES = {
    "BOOL": [False, True, False],
    "INT64": [-(2**63), 2**63 - 1, 0],
    "FLOAT32": [-(2.0**127), 2.0**-126, 0.10000000149011612],
    "FLOAT64": [-1.7976931348623157e308, 5e-324, 0.1],
    "NUMERIC": [Decimal(f"-{'9' * 29}.{'9' * 9}"), Decimal("0.000000001"), Decimal(1500)],
    "STRING(MAX)": ["", 'é "\\ \n\t\u2028 😀', "null"],
    "BYTES(MAX)": [b"", bytes(range(256)), b"\0"],
    "DATE": [date(1000, 1, 1), date(9999, 12, 31), date(1969, 12, 31)],
    "TIMESTAMP": [datetime(y, 12, 31, 23, 59, 59, tzinfo=UTC) for y in (1000, 9999, 1969)],
    "JSON": ['{"a":[1,"é",null],"b":{}}', "null", '"text"'],
}


def name_of(type_):
    return type_.removesuffix("(MAX)").title() + "Value"


IDS = range(4)
# Each column's value in each row.
COLUMNS = {name_of(type_): [*values, None] for type_, values in VALUES.items()} | {
    name_of(type_) + "s": [values, [], values[:1], None] for type_, values in VALUES.items()
}
_DEFINITIONS = [f"`{name_of(t)}` {t}, `{name_of(t)}s` ARRAY<{t}>" for t in VALUES]
TABLE = f"CREATE TABLE `Samples` (`Id` INT64, {', '.join(_DEFINITIONS)}) PRIMARY KEY (`Id`)"
INSERTS = [
    insert("Samples", Id=n, **{name: values[n] for name, values in COLUMNS.items()}) for n in IDS
]


def write_every_value(spanner):
    """Inserts the rows, changes each column in a commit of its own, and deletes them."""
    spanner.commit(*INSERTS)
    for name, values in COLUMNS.items():
        spanner.commit(*(update("Samples", Id=n, **{name: values[n - 1]}) for n in IDS))
    spanner.commit(*(delete("Samples", n) for n in IDS))
