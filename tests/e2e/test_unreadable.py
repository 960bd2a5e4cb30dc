"""Records with values that are odd or cannot be read: they never stop more than they must."""

import json

import pytest
from scripted import ORIGIN, at
from sinks import FaultySink

KEY = {"name": "K", "type": {"code": "INT64"}, "is_primary_key": True, "ordinal_position": 1}
WHEN = {"name": "At", "type": {"code": "TIMESTAMP"}, "is_primary_key": False, "ordinal_position": 2}
SECRET = WHEN | {"name": "Secret", "type": {"code": "STRING"}, "ordinal_position": 3}
GOOD = {"keys": {"K": "1"}, "new_values": {"At": "2024-01-01T00:00:00Z"}}


def insert(seconds, table, *mods, columns=(KEY, WHEN)):
    return {
        "commit_timestamp": at(seconds),
        "record_sequence": "00000000",
        "server_transaction_id": f"t{seconds}",
        "is_last_record_in_transaction_in_partition": True,
        "table_name": table,
        "column_types": list(columns),
        "mods": list(mods),
        "mod_type": "INSERT",
        "value_capture_type": "NEW_ROW_AND_OLD_VALUES",
        "number_of_records_in_transaction": 1,
        "number_of_partitions_in_transaction": 1,
    }


def play(site, sink, *records, **flags):
    script = {"now": at(200), "origin": ORIGIN, "partitions": {"p": list(records)}}
    simulator = site.simulate(script=script, capture="NEW_ROW_AND_OLD_VALUES", **flags)
    return site.start_bounded(simulator, sink, start=ORIGIN, end=at(100))


@pytest.mark.parametrize("keys", [None, "null", {}])
def test_a_table_without_a_key_has_one_row(site, tmp_path, dialect, keys):
    sink = FaultySink(tmp_path)
    play(
        site, sink, insert(1, "One", GOOD | {"keys": keys}, columns=[WHEN]), dialect=dialect
    ).wait()
    assert [record["keysJson"] for record in sink.records()] == ["{}"]


def test_a_year_needs_no_leading_zeros(site, tmp_path):
    sink = FaultySink(tmp_path, format="mutation")
    play(site, sink, insert(1, "T", GOOD | {"new_values": {"At": "1-01-01T00:00:00Z"}})).wait()
    assert sink.records()[0]["after"]["At"] == "0001-01-01T00:00:00.000000Z"


@pytest.mark.parametrize(
    "damage",
    [
        {"mods": [GOOD | {"keys": None}]},
        {"mods": [GOOD | {"new_values": "[]"}]},
        {"column_types": [KEY | {"type": "7"}]},
        {"mod_type": "UPSERT"},
    ],
)
def test_a_damaged_record_stops_only_a_connector_that_takes_its_table(
    site, tmp_path, dialect, damage
):
    table = "Accounts" if dialect == "googlesql" else "accounts"
    records = insert(1, table, GOOD) | damage, insert(2, "T", GOOD)
    failure = play(site, FaultySink(tmp_path), *records, dialect=dialect).failure()
    assert f"table {table}: " in failure and "is missing or not valid" in failure
    sink = FaultySink(tmp_path, exclude_tables=[table])
    play(site, sink, *records, dialect=dialect).wait()
    assert [record["tableName"] for record in sink.records()] == ["T"]


@pytest.mark.parametrize(
    ("format", "bad", "reason"),
    [
        ("mutation", {"new_values": {"At": "soon"}}, "column At is not of its type"),
        ("chronon", {"new_values": {"At": "soon"}}, "column At is not of its type"),
        ("mod", {"keys": {"K": "one"}}, "is not of its column's type"),
        ("record", {"keys": {"K": "one"}}, "is not of its column's type"),
    ],
)
def test_a_value_that_cannot_be_read_follows_on_error(site, tmp_path, format, bad, reason):
    records = insert(1, "T", GOOD | bad), insert(2, "T", GOOD)
    failure = play(site, FaultySink(tmp_path, format=format), *records).failure()
    assert reason in failure and 'on_error = "dead-letter"' in failure

    sink = FaultySink(tmp_path, format=format, on_error="dead-letter")
    play(site, sink, *records).wait()
    assert len(sink.records()) == 1
    (letter,) = site.state_dir.glob("dead-letters/**/*.letter")
    header, mod = map(json.loads, letter.read_text().split("\n"))
    assert reason in header["reason"]
    kept = {"keys": json.loads(mod["keysJson"]), "new_values": json.loads(mod["newValuesJson"])}
    assert kept == GOOD | bad

    resent = site.spanline("dead-letters", "replay", site.config).wait(0 if format == "mod" else 1)
    assert letter.exists() == (format != "mod") == ("so it is kept" in resent.log)


def test_such_a_letter_hides_what_the_sink_hides(site, tmp_path):
    sink = FaultySink(
        tmp_path, format="mutation", on_error="dead-letter", exclude_columns=["future:T.Secret"]
    )
    bad = GOOD | {"new_values": {"At": "soon", "Secret": "swordfish"}}
    play(site, sink, insert(1, "T", bad, GOOD, columns=[KEY, WHEN, SECRET])).wait()
    (letter,) = site.state_dir.glob("dead-letters/**/*.letter")
    assert "soon" in letter.read_text() and "swordfish" not in letter.read_text()
    assert len(sink.records()) == 1


@pytest.mark.parametrize("format", ["mod", "mutation", "record"])
def test_under_a_filter_an_unlisted_column_follows_on_error_unseen(site, tmp_path, format):
    settings = {"format": format, "exclude_columns": ["future:T.Secret"]}
    bad = {"keys": {"K": "2"}, "new_values": {"Secret": "swordfish"} | GOOD["new_values"]}
    records = insert(1, "T", GOOD, bad), insert(2, "T", GOOD, columns=[KEY, WHEN, SECRET])
    failure = play(site, FaultySink(tmp_path, **settings), *records).failure()
    assert "do not list" in failure and 'on_error = "dead-letter"' in failure

    sink = FaultySink(tmp_path, on_error="dead-letter", **settings)
    worker = play(site, sink, *records).wait()
    letters = [path.read_text() for path in site.state_dir.glob("dead-letters/**/*.letter")]
    assert len(letters) == (2 if format == "record" else 1)
    assert all("do not list" in letter and "2024-01-01" in letter for letter in letters)
    assert "swordfish" not in f"{failure}{worker.log}{letters}{sink.records()}"
