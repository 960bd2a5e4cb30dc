"""Compares Avro records of the format `mutation` with what SELECT gives on a SpannerEmulator."""

from collections import Counter, defaultdict
from decimal import Context, Decimal

from truth import utc


def _bag(rows):
    """Rows in no order. They are compared as text, since to Python True is 1 and -0.0 is 0."""
    return Counter(repr(sorted((name, _plain(v)) for name, v in row.items())) for row in rows)


def _plain(value):
    """A decimal has one spelling, whatever its scale."""
    if isinstance(value, list):
        return [_plain(element) for element in value]
    return value.normalize(Context(prec=38)) if isinstance(value, Decimal) else value


def assert_same_rows(got, expected, what=""):
    got, expected = _bag(got), _bag(expected)
    lost, extra = list(expected - got), list(got - expected)
    assert not lost and not extra, f"{what}: lost {lost[:3]}; repeated or unexpected {extra[:3]}"


def assert_in_order(records):
    """No record is repeated, and each row's have rising ids."""
    assert len({record["id"] for record in records}) == len(records), "records are repeated"
    latest = {}
    for record in records:
        row = record["table"], record["key"]
        assert latest.get(row, "") < record["id"], f"the order of {row}"
        latest[row] = record["id"]


def fold(records):
    """Each table's rows, as a consumer has them that applies the records in turn."""
    tables = defaultdict(dict)
    for record in records:
        if record["after"] is None:
            tables[record["table"]].pop(record["key"], None)
        else:
            tables[record["table"]][record["key"]] = record["after"]
    return defaultdict(list, {table: list(rows.values()) for table, rows in tables.items()})


def assert_folds_to_tables(records, spanner, tables, at=None):
    """Applying the records gives these tables, as they are now or were at a time, and no others."""
    assert records, "there are no records, so the test proves nothing"
    folded = fold(records)
    assert set(folded) <= set(tables)
    for table in tables:
        assert_same_rows(folded[table], spanner.rows(table, at), table)


def assert_changes(records, spanner, tables, commits=None):
    """The records are, once and in order, what each commit did to these tables: they take away the
    rows that SELECT gives only just before it, and add those that it gives only from then on.

    `commits` is by default all that the test has made. Each write must have changed its row.
    """
    assert records, "there are no records, so the test proves nothing"
    assert_in_order(records)
    groups = defaultdict(list)
    for record in records:
        sides = record["before"] is not None, record["after"] is not None
        assert sides == (record["op"] != "INSERT", record["op"] != "DELETE"), record
        assert not (record["snapshot"] or record["missing_before"] or record["missing_after"])
        groups[utc(record["commit_timestamp"]), record["table"]].append(record)
    for commit in spanner.commits if commits is None else commits:
        for table in tables:
            old = _bag(spanner.rows(table, utc(commit, microseconds=-1)))
            new = _bag(spanner.rows(table, commit))
            group = groups.pop((commit, table), [])
            for side, expected in ("before", old - new), ("after", new - old):
                got = _bag(record[side] for record in group if record[side] is not None)
                assert got == expected, f"{table}, {side} {commit}"
    assert not groups, "records of other commits or tables"


def assert_snapshot_then_changes(records, spanner, tables):
    """The records are the tables at one time, and then every later change. Returns that time."""
    assert_in_order(records)
    copied = [record for record in records if record["snapshot"]]
    (time,) = {utc(record["commit_timestamp"]) for record in copied}
    assert_folds_to_tables(copied, spanner, tables, time)
    later = [commit for commit in spanner.commits if commit > time]
    assert_changes([record for record in records if not record["snapshot"]], spanner, tables, later)
    return time
