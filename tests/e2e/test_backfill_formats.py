"""Backfilled rows and repairs in every format, under masks, and in the lake's folders and views."""

import json
import re

import pytest
from copies import (
    ask,
    assert_backfilled,
    assert_unbroken,
    finish,
    serve_bank,
    wait_for_copy,
    wait_for_rows,
)
from kafka_sink import KafkaSink
from sinks import FileSink, JournalSink
from test_backfill_engine import LIVE, after_backlog
from test_lake import COMPARED, OLD_HOUR, assert_rebuilt, in_duckdb, marked
from test_long_snapshot import assert_folds_to
from test_routing import KEY, hashed
from test_sealed_keys import exported, stored
from test_snapshot import rows_at
from typed import WHOLE, TypedSink

SMALL = {"rows": 40, "backlog": 300}
FORMATS = {
    "mutation": {},
    "chronon": {"format": "chronon"},
    "flat": {"format": "chronon", "chronon_layout": "flat"},
    "record": {"format": "record"},
    "debezium": {"format": "debezium"},
    "unwrapped": {"format": "debezium", "unwrap": True},
}
NO_ROW = {"AccountId": "999999"}


def every_format(site, rows=None, **settings):
    return {
        name: TypedSink(
            site.directory,
            name,
            roll_interval="1h",
            rows=None if name == "record" else rows,
            **own | settings,
        )
        for name, own in FORMATS.items()
    }


@pytest.mark.parametrize("rows", [None, "lookup"])
def test_every_format_gets_the_same_rows_among_its_changes(site, lake, rows):
    simulator = site.simulate(**SMALL, rate=60, capture=None if rows else WHOLE, throttle_rows=600)
    sinks, since = every_format(site, rows), after_backlog(simulator)
    api = serve_bank(site, simulator, lake, *sinks.values(), start=since)
    ask(api)
    until = finish(api, simulator)
    assert_backfilled(lake.records(), simulator.truth(), until, since=since)
    records = {name: sink.records() for name, sink in sinks.items()}
    assert_unbroken(records["mutation"])
    assert_folds_to(records["mutation"], simulator.truth(), until)

    ids = sorted(mod["id"] for mod in lake.records() if mod["snapshot"])
    assert sorted(r["id"] for r in records["mutation"] if r["snapshot"]) == ids
    assert sorted(r["id"] for r in records["chronon"] if r["snapshot"]) == ids
    assert sorted(r["change_id"] for r in records["flat"] if r["is_snapshot"]) == ids
    assert sum(r["metadata"] is None for r in records["record"]) == len(ids)
    assert sum(r["op"] == "r" for r in records["debezium"]) == len(ids)


@pytest.mark.parametrize(
    ("rows", "encoding"), [(None, "avro"), (None, "json"), ("lookup", "avro"), ("lookup", "json")]
)
def test_a_repair_sends_a_row_or_else_a_delete_in_every_format(site, lake, rows, encoding):
    """Accounts has NOT NULL columns, of which the DELETE knows nothing."""
    simulator = site.simulate(**SMALL, capture=None if rows else WHOLE)
    sinks = every_format(site, rows, encoding=encoding)
    for name in "debezium", "unwrapped":
        sinks[name].settings["json_schemas"] = False if encoding == "json" else None
    row = next(c for c in rows_at(simulator.truth(), "9").values() if c["table"] == "Accounts")
    api = serve_bank(site, simulator, lake, *sinks.values(), start="now")
    ask(api, keys={"Accounts": [NO_ROW, row["keys"]]})
    finish(api, simulator, "repair")

    def account(record):
        return record["AccountId"]

    def both(name, is_delete):
        copy, deletion = sorted(sinks[name].records(), key=is_delete)
        assert is_delete(deletion) and not is_delete(copy)
        return copy, deletion

    copy, deletion = sorted(lake.records(), key=lambda mod: mod["modType"], reverse=True)
    assert json.loads(copy["newValuesJson"]) | row["keys"] == row["after"]
    assert (deletion["modType"], json.loads(deletion["keysJson"])) == ("DELETE", NO_ROW)
    wanted = int(row["keys"]["AccountId"]), 999999
    for name in "mutation", "chronon", "debezium":
        copy, deletion = both(name, lambda r: r["op"] in ("DELETE", "d"))
        assert (account(copy["after"]), account(deletion["before"])) == wanted
        assert deletion["after"] is None and copy["after"]["Owner"] == row["after"]["Owner"]
        assert name != "mutation" or "Owner" in deletion["missing_before"]
    assert tuple(map(account, both("flat", lambda r: r["is_before"]))) == wanted
    assert tuple(map(account, both("unwrapped", lambda r: r["__deleted"] == "true"))) == wanted
    _, deletion = both("record", lambda r: r["modType"] == "DELETE")
    assert json.loads(deletion["mods"][0]["keysJson"]) == NO_ROW


@pytest.mark.slow
@pytest.mark.parametrize("format_", ["mod", "debezium"])
def test_a_repair_of_a_key_without_a_row_ends_in_a_tombstone(site, broker, format_):
    simulator = site.simulate(**SMALL, capture=WHOLE)
    bus = KafkaSink(broker, format=format_, encoding="json", tombstones=True, tables=["Accounts"])
    api = serve_bank(site, simulator, bus)
    api.wait_for_watermark(simulator.last_commit)
    ask(api, keys={"Accounts": [NO_ROW]})
    finish(api, simulator, "repair")
    messages = bus.messages()
    deletion, tombstone = (m for m in messages if "999999" in m["key"])
    assert deletion["value"] and tombstone["value"] is None
    shapes = {re.sub(r"-?\d+", "0", message["key"]) for message in messages}
    assert len(shapes) == 1


def test_a_backfill_keeps_to_masks_and_stores_no_hashed_key(site, tmp_path):
    simulator = site.simulate(**LIVE, throttle_rows=300)
    masks = {"mask_columns": ["Region=hash", "Status=null"], "exclude_columns": ["Memo"]}
    masked = JournalSink(tmp_path, "masked", mask_key=KEY, **masks)
    clear, since = JournalSink(tmp_path, "clear"), after_backlog(simulator)
    api = serve_bank(site, simulator, masked, clear, start=since)
    ask(api, tables=["Transfers"])
    wait_for_rows(api)
    api.worker.kill()
    for place in stored(site), exported(site):
        assert b"copy/Transfers" in place and not re.search(b"americas|apac|emea", place)
    until = finish(serve_bank(site, simulator, masked, clear, start=since), simulator)
    assert_backfilled(clear.records(), simulator.truth(), until, since=since, tables=["Transfers"])

    regions = {hashed(region): region for region in ("americas", "apac", "emea")}
    copies = [mod for mod in masked.records() if mod["snapshot"]]
    keys = [json.loads(mod["keysJson"]) for mod in masked.records() if "Region" in mod["keysJson"]]
    assert len({mod["keysJson"] for mod in copies}) == len(copies) > 0
    for values in (json.loads(mod["newValuesJson"]) for mod in copies):
        assert values["Status"] is None and "Memo" not in values
    found = {(regions[key["Region"]], key["TransferId"]) for key in keys}
    rows = [c["keys"] for c in rows_at(simulator.truth(), until).values() if "Region" in c["keys"]]
    assert found >= {(key["Region"], key["TransferId"]) for key in rows}


@pytest.mark.unsanitized
def test_the_manuals_view_gives_the_tables_after_a_backfill_and_a_repair(site):
    simulator = site.simulate(**LIVE, live_changes=300, capture=WHOLE, throttle_rows=400)
    sink = TypedSink(site.directory, partition_by="hour", encoding="json")
    api = serve_bank(site, simulator, sink, start=after_backlog(simulator))
    ask(api, tables=list(COMPARED))
    wait_for_copy(api)
    ask(api, keys={"Accounts": [NO_ROW, *({"AccountId": n} for n in range(12))]})
    simulator.wait_for_truth(1800)
    finish(api, simulator, "repair")
    for table, codes in COMPARED.items():
        types = {name: {"code": code} for name, code in codes.items()}
        assert_rebuilt(in_duckdb(sink.path / table, types), simulator, table)


@pytest.mark.slow
def test_a_folder_gets_nothing_after_its_success_during_a_backfill(site):
    midnight = {"origin": "2026-01-02T23:59:00Z", "now": "2026-01-02T23:59:56Z"}
    simulator = site.simulate(**LIVE | {"rate": 60}, **midnight, throttle_rows=200)
    lake = FileSink(site.directory, partition_by="hour", roll_interval="1h")
    api = serve_bank(site, simulator, lake, start=after_backlog(simulator))
    ask(api)
    seen = {}

    def files_in(folder):
        return [path for path in lake.files() if path.parent == lake.path / folder]

    def look():
        for folder in marked(lake) - seen.keys():
            seen[folder] = files_in(folder)
        return f"Accounts/{OLD_HOUR}" in seen

    api.worker.wait_until(look, "a _SUCCESS")
    until = finish(api, simulator)
    assert all(files_in(folder) == files for folder, files in seen.items())
    assert_backfilled(lake.records(), simulator.truth(), until, since=after_backlog(simulator))
