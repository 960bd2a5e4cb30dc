"""Typed rows for plugins: exact cells, their tables' columns, and all that any other sink has."""

import json
from pathlib import Path

import pytest
import samples
from cell_sink import CellSink
from copies import ask, assert_unbroken, finish, serve_bank
from scripted import ORIGIN, at, data
from selected import assert_changes
from sinks import FaultySink, json_lines
from test_backfill_engine import after_backlog
from test_dead_letters import letters, replay
from test_long_snapshot import assert_folds_to
from test_mutation import CHANGING
from test_query import query, tickets
from test_routing import KEY, hashed, of_accounts
from typed import WHOLE, TypedSink, assert_mutations, exact, paired, typed_row


def test_cells_are_exact(site, tmp_path, dialect):
    simulator = site.simulate(dialect=dialect, capture=WHOLE, backlog=700, **CHANGING)
    sink, ordered = CellSink(tmp_path), CellSink(tmp_path, "ordered", order="commit")
    site.drain(simulator, sink, ordered)
    records = sink.records()
    assert_mutations(sink, simulator.truth(), records)
    assert len({json.dumps(r["schema"]) for r in records}) > len({r["table"] for r in records})
    assert [r["id"] for r in ordered.records()] == sorted(r["id"] for r in records)


def test_null_and_not_captured_are_apart(site, tmp_path):
    simulator = site.simulate(backlog=400, **CHANGING)
    told = tmp_path / "told"
    part = CellSink(tmp_path, "part", rows="captured", columns_path=told)
    whole = CellSink(tmp_path, "whole", rows="lookup")
    site.drain(simulator, part, whole)
    assert_mutations(part, simulator.truth())
    assert_mutations(whole, simulator.truth())
    assert any(record["missing_after"] for record in part.records())
    assert json_lines(told.read_text())[0] == {"partial": True}


@pytest.mark.parametrize("capture, rows", [("NEW_ROW", None), ("NEW_ROW", "lookup"), (WHOLE, None)])
def test_new_rows_alone_need_no_old_values_and_no_look_up(site, tmp_path, capture, rows):
    simulator = site.simulate(capture=capture, backlog=300, rows=16)
    sink = CellSink(tmp_path, wants="new", rows=rows)
    site.drain(simulator, sink)
    for change, record in paired(sink.records(), simulator.truth()):
        assert exact(record["after"]) == exact(typed_row(change, "after"))
        assert not record["missing_after"]
        if record["op"] == "DELETE":
            assert set(record["missing_before"]) == set(change["before"]) - set(change["keys"])
        else:
            assert record["before"] is None
    assert not simulator.calls("StreamingRead")


@pytest.mark.parametrize("wants, capture", [("both", "NEW_ROW"), ("new", "OLD_AND_NEW_VALUES")])
def test_a_stream_of_partial_rows_is_refused_with_the_ways_out(site, tmp_path, wants, capture):
    simulator = site.simulate(capture=capture, backlog=10)
    message = site.start(simulator, CellSink(tmp_path, wants=wants)).failure()
    assert f"it takes whole rows, and capture type {capture}" in message
    assert 'rows = "lookup"' in message and 'rows = "captured"' in message


def test_check_gives_the_columns_that_the_changes_then_have(site, tmp_path):
    simulator, told = site.simulate(capture=WHOLE, backlog=200), tmp_path / "told"
    sink = CellSink(tmp_path, columns_path=told, exclude_tables=["Accounts"])
    site.configure(simulator, sink)
    site.check().wait()
    flags, *listed = json_lines(told.read_text())
    tables = {table["name"]: table for table in listed}
    assert flags == {"partial": False} and "Accounts" not in tables
    assert tables["Transfers"]["key"] == ["Region", "AccountId", "TransferId"]
    assert tables["Transfers"]["columns"][:8] == [
        ["TransferId", "INT64", False, 3],
        ["Region", "STRING", False, 1],
        ["AccountId", "INT64", False, 2],
        ["PayeeId", "INT64", False, 0],
        ["Amount", "NUMERIC", False, 0],
        ["Status", "STRING", False, 0],
        ["Memo", "STRING", True, 0],
        ["RequestedAt", "TIMESTAMP", True, 0],
    ]
    site.drain(simulator, sink)
    assert {record["table"] for record in sink.records()} >= {"Transfers", "Samples"}
    assert all(record["schema"] == tables[record["table"]] for record in sink.records())


def test_masks_and_filters_change_the_columns_and_the_cells(site, tmp_path):
    simulator = site.simulate(capture=WHOLE, backlog=200)
    masks = ["Accounts.AccountId=hash", "Accounts.Owner=null", "Accounts.Balance=constant:n/a"]
    sink = CellSink(
        tmp_path, tables=["Accounts"], mask_columns=masks, mask_key=KEY, exclude_columns=["Email"]
    )
    site.drain(simulator, sink)
    records = sink.records()
    assert records[0]["schema"]["columns"][:3] == [
        ["AccountId", "STRING", False, 1],
        ["Owner", "STRING", True, 0],
        ["Balance", "STRING", False, 0],
    ]
    rows = [record["after"] or record["before"] for record in records]
    assert sorted(row["AccountId"] for row in rows) == sorted(
        hashed(change["keys"]["AccountId"]) for change in of_accounts(simulator)
    )
    assert {(row["Owner"], row["Balance"]) for row in rows} == {(None, "n/a")}
    assert not any("Email" in row for row in rows)


def test_a_backfill_gives_typed_rows_that_say_so(site, tmp_path):
    simulator = site.simulate(rows=40, backlog=300, rate=60, capture=WHOLE)
    sink = CellSink(tmp_path)
    api = serve_bank(site, simulator, sink, start=after_backlog(simulator))
    ask(api)
    until = finish(api, simulator)
    records = sink.records()
    assert {record["op"] for record in records if record["snapshot"]} == {"INSERT"}
    assert_unbroken(records)
    assert_folds_to(records, simulator.truth(), until)
    assert len({json.dumps(r["schema"]) for r in records}) == len({r["table"] for r in records})


def test_a_querys_struct_is_a_json_object(site, tmp_path):
    simulator = tickets(site, 20)
    sink, lines = CellSink(tmp_path), TypedSink(tmp_path, "lines", encoding="json")
    sql = "SELECT TicketId, SAMPLE_STRUCTS(3) Parts FROM Tickets"
    site.start(simulator, sink, lines, **query(query=sql)).wait()
    records = sink.records()
    assert records[0]["schema"]["columns"][1][:2] == ["Parts", "ARRAY<STRUCT>"]
    assert records[0]["schema"]["key"] == ["TicketId"]
    assert [r["after"] for r in records] == [r["after"] for r in lines.records()]


@pytest.mark.parametrize(
    "settings, setting, reason",
    [
        ({"format": "mutation"}, "format", "a typed sink takes typed rows"),
        ({"encoding": "json"}, "encoding", "a typed sink takes typed rows"),
        ({"timestamps": "text"}, "timestamps", "no effect on a sink that takes typed rows"),
        ({"unwrap": True}, "unwrap", "no effect on a sink that takes typed rows"),
        ({"wants": "unknown"}, "type", "rows that this spanline does not know"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(site, tmp_path, settings, setting, reason):
    log = site.start(site.simulate(), CellSink(tmp_path, **settings)).wait(2).log
    assert f"{setting}: " in log and reason in log


def test_verify_refuses_a_typed_sink_by_name(site, tmp_path):
    site.configure(site.simulate(capture=WHOLE), CellSink(tmp_path))
    assert 'sink "lake" cannot be verified' in site.spanline("verify", site.config).wait(2).log


def refuse_samples(site):
    """Gives the simulator, and the sink, which would now take them."""
    simulator = site.simulate(capture=WHOLE, backlog=200, **CHANGING)
    sink = CellSink(site.directory, on_error="dead-letter", refuse_table="Samples")
    site.drain(simulator, sink)
    del sink.settings["refuse_table"]
    site.configure(simulator, sink)
    return simulator, sink


def test_dead_letters_come_back_as_the_same_cells(site):
    simulator, sink = refuse_samples(site)
    count = sum(change["table"] == "Samples" for change in simulator.truth())
    assert f"{count} sent, 0 refused" in replay(site).wait().output
    assert_mutations(sink, simulator.truth())
    assert count > 0 and letters(site) == []


@pytest.mark.parametrize(
    "old, new, reason",
    [
        ('"STRING"', '"BOOL"', "its value does not fit its schema"),
        ('"STRING"', '"LATER"', "is damaged, or is from a newer spanline"),
        ('"key":1', '"key":2', "is damaged, or is from a newer spanline"),
    ],
)
def test_a_letter_whose_columns_were_edited_is_refused_by_name(site, old, new, reason):
    refuse_samples(site)
    kept = letters(site)
    path = Path(kept[0]["path"])
    line, value = path.read_bytes().split(b"\n", 1)
    header = json.loads(line)
    assert header["oldest_reader"] == 2
    header["schema"] = header["schema"].replace(old, new)
    path.write_bytes(json.dumps(header).encode() + b"\n" + value)
    message = replay(site).failure()
    assert str(path) in message and reason in message
    assert letters(site) == kept


@pytest.mark.parametrize(
    "capture, kept_with", [(WHOLE, {"wants": "new"}), ("NEW_VALUES", {"rows": "captured"})]
)
def test_a_letter_with_less_of_its_rows_than_the_sink_takes_is_refused(site, capture, kept_with):
    simulator = site.simulate(capture=capture, backlog=200, rows=16)
    settings = {"on_error": "dead-letter", "refuse_table": "Accounts"}
    site.drain(simulator, CellSink(site.directory, **settings | kept_with))
    site.configure(simulator, CellSink(site.directory, rows="lookup"))
    assert "has less of its rows than the sink takes now" in replay(site).failure()
    site.configure(simulator, CellSink(site.directory, **kept_with))
    assert " 0 refused" in replay(site).wait().output


def test_typed_letters_and_others_go_only_to_their_kind_of_sink(site):
    simulator, sink = refuse_samples(site)
    site.configure(simulator, FaultySink(site.directory, encoding="avro"))
    assert "for a sink that takes typed rows, and a faulty sink" in replay(site).failure()

    refusing = FaultySink(
        site.directory, "other", encoding="avro", on_error="dead-letter", refuse_table="Samples"
    )
    refusing.settings["format"] = "mutation"
    site.drain(simulator, refusing, name="second")
    site.configure(simulator, CellSink(site.directory, "other"), name="second")
    assert "for a sink that takes a format, and a typed sink" in replay(site).failure()


def test_a_value_that_is_not_of_its_type_follows_on_error_and_one_left_out_is_not_captured(
    site, tmp_path
):
    column = {"name": "V", "type": {"code": "DATE"}, "is_primary_key": False, "ordinal_position": 2}

    def insert(second, **values):
        mod = {"keys": {"K": str(second)}, "new_values": values, "old_values": {}}
        record = data(second) | {"mod_type": "INSERT", "mods": [mod]}
        record["column_types"].append(column)
        return record

    records = [insert(10, V="soon"), insert(20, V="2026-01-02"), insert(30)]
    script = {"now": at(200), "origin": ORIGIN, "partitions": {"P": records}}
    sink = CellSink(tmp_path, on_error="dead-letter", rows="captured")
    site.drain(site.simulate(script=script), sink, start=ORIGIN, end=at(100))
    dated, unset = sink.records()
    assert (str(dated["after"]["V"]), unset["missing_after"]) == ("2026-01-02", ["V"])
    (letter,) = letters(site)
    assert "column V is not of its type" in letter["reason"]


@pytest.mark.emulator
def test_cells_are_what_select_gives_on_the_emulator(site, spanner):
    spanner.ddl(samples.TABLE)
    spanner.create_stream(WHOLE)
    samples.write_every_value(spanner)
    sink = CellSink(site.directory)
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["Samples"])
    assert sink.records()[0]["schema"]["key"] == ["Id"]
