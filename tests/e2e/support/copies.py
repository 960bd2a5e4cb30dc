"""Asks for backfills, and compares a sink's copy of the simulator's tables with their history."""

import json
from collections import defaultdict

from api import serve
from truth import assert_exactly_once, committed, utc
from typed import key_of
from worker import connector

BACKFILL = "/spanline/connectors/bank/backfill"


def serve_bank(site, database, *sinks, worker=None, **source):
    """Starts a worker with one connector, and returns a client of its API once that runs."""
    api = serve(site, [connector(database, *sinks, **source)], **worker or {})
    api.worker.wait_for_log('"bank": reading ')
    return api


def ask(api, **request):
    api.expect(202, "POST", BACKFILL, request)


def rows_sent(api):
    return sum(table["rows"] for sink in api.get(BACKFILL)["sinks"] for table in sink["tables"])


def table_states(api):
    sinks = api.get(BACKFILL)["sinks"]
    return {(s["name"], table["name"]): table["state"] for s in sinks for table in s["tables"]}


def wait_for_rows(api, count=1):
    """Until the running snapshot or backfill has sent so many more, or is done."""
    goal = rows_sent(api) + count
    api.worker.wait_until(
        lambda: rows_sent(api) >= goal or api.get(BACKFILL)["state"] == "done", "more rows"
    )


def wait_for_copy(api, kind="backfill"):
    """Returns the time from which the copy is consistent."""

    def report_if_done():
        report = api.get(BACKFILL)
        return (report["state"], report["kind"]) == ("done", kind) and report

    return utc(api.worker.wait_until(report_if_done, f"the {kind} to be done")["consistent_at"])


def finish(api, simulator, kind="backfill"):
    """Lets the stream pass the end of the copy, stops the worker, and returns the time up to which
    its sinks are complete."""
    until = max(wait_for_copy(api, kind), simulator.truth()[-1]["commit_timestamp"])
    api.wait_for_watermark(until)
    api.worker.stop()
    return until


def _histories(truth, until, tables):
    rows = defaultdict(list)
    for change in truth:
        if change["commit_timestamp"] <= until and (tables is None or change["table"] in tables):
            rows[change["table"], key_of(change)].append(change)
    return rows


def _row_at(history, time):
    return next((c["after"] for c in reversed(history) if c["commit_timestamp"] <= time), None)


def _mods_by_row(mods, until):
    """Checks that no id repeats, and that each row's records rise by id and by time."""
    assert len({mod["id"] for mod in mods}) == len(mods), "an id is repeated"
    rows = defaultdict(list)
    for mod in filter(committed(until=until), mods):
        rows[mod["tableName"], mod["keysJson"]].append(mod)
    for row, own in rows.items():
        order = [(mod["commitTimestamp"], mod["id"].encode()) for mod in own]
        assert order == sorted(order) == sorted(order, key=lambda pair: pair[1]), f"order of {row}"
    return rows


def _assert_is_row_then(mod, history):
    row = _row_at(history, mod["commitTimestamp"])
    assert json.loads(mod["newValuesJson"]) | json.loads(mod["keysJson"]) == row, mod["id"]


def assert_backfilled(mods, truth, until, *, since, tables=None, times=1):
    """The Mods are every change from `since` to `until`, once. Among them, each in its place, are
    up to `times` copies of each row of `tables`, so that a row's last record is its last state."""
    changes = [mod for mod in filter(committed(until=until), mods) if not mod["snapshot"]]
    if changes or any(since <= change["commit_timestamp"] <= until for change in truth):
        assert_exactly_once(changes, truth, committed(since, until))
    rows, histories = _mods_by_row(mods, until), _histories(truth, until, tables)
    assert any(mod["snapshot"] for mod in mods), "no row was copied, so the test proves nothing"
    for row, own in rows.items():
        copies = [mod for mod in own if mod["snapshot"]]
        assert len(copies) <= times, f"{row} was copied again"
        for mod in copies:
            _assert_is_row_then(mod, histories[row])
    for row, history in histories.items():
        has_whole_row = any(mod["modType"] == "INSERT" for mod in rows[row])
        assert has_whole_row or not history[-1]["after"], f"{row} is missing"


def assert_snapshot(mods, truth, until, *, is_exactly_once=True):
    """Each row's Mods are its copy and then every later change. One that did not exist when its
    range was read has only the changes from a later INSERT on.

    An at-least-once sink may have had earlier copies of the row, or a DELETE, before all that."""
    rows, histories = _mods_by_row(mods, until), _histories(truth, until, None)
    assert set(rows) <= set(histories)
    for row, history in histories.items():
        own = rows[row]
        last_copy = max((i for i, mod in enumerate(own) if mod["snapshot"]), default=None)
        got = [(m["commitTimestamp"], m["modType"]) for m in own if not m["snapshot"]]
        wanted = [(change["commit_timestamp"], change["mod_type"]) for change in history]
        for mod in own:
            if mod["snapshot"]:
                _assert_is_row_then(mod, history)
        if not is_exactly_once:
            assert set(got) <= set(wanted)
            has_row = bool(own) and own[-1]["modType"] != "DELETE"
            assert has_row == bool(history[-1]["after"]), f"the last state of {row}"
            if not has_row:
                continue
            whole = max(i for i, mod in enumerate(own) if mod["modType"] == "INSERT")
            later = [(m["commitTimestamp"], m["modType"]) for m in own[whole + 1 :]]
            assert later == [c for c in wanted if c[0] > own[whole]["commitTimestamp"]], row
        elif last_copy is not None:
            assert last_copy == 0, f"{row} has a record before its copy"
            assert got == [change for change in wanted if change[0] > own[0]["commitTimestamp"]]
        elif got:
            assert got[0][1] == "INSERT" and got == wanted[-len(got) :], f"the changes of {row}"
        else:
            assert not history[-1]["after"], f"{row} is missing"


def assert_unbroken(records):
    """For Mutations with whole rows: each begins with the row that the one before it left."""
    assert len({record["id"] for record in records}) == len(records), "an id is repeated"
    latest = {}
    for record in records:
        row = record["table"], record["key"]
        if row in latest:
            assert latest[row]["id"] < record["id"], f"the order of {row}"
            found = record["after" if record["snapshot"] else "before"]
            assert repr(found) == repr(latest[row]["after"]), f"{row} at {record['id']}"
        latest[row] = record
