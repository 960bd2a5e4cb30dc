"""A connector that began with a snapshot backfills whatever a sink comes to lack."""

import pytest
from api import serve
from copies import BACKFILL, assert_backfilled, finish, serve_bank, table_states, wait_for_copy
from sinks import FileSink
from truth import committed
from worker import connector

SMALL = {"rows": 60, "backlog": 400, "rate": 60}


def take_snapshot(site, simulator, *sinks, **source):
    api = serve_bank(site, simulator, *sinks, start="snapshot", **source)
    finish(api, simulator, "snapshot")


def assert_whole(sink, simulator, until, table):
    """Before the first row is read, partitions begin to give the table at different times."""
    mods = [mod for mod in sink.records() if mod["tableName"] == table]
    since = min(mod["commitTimestamp"] for mod in mods if mod["snapshot"])
    truth = [change for change in simulator.truth() if change["table"] == table]
    assert_backfilled(list(filter(committed(since), mods)), truth, until, since=since)


def starts(api):
    return api.worker.log.count('"bank": reading ')


def test_a_new_sink_gets_every_table_and_the_old_one_nothing_again(site, lake):
    simulator, new = site.simulate(**SMALL), FileSink(site.directory, "new")
    take_snapshot(site, simulator, lake)
    copied = sum(mod["snapshot"] for mod in lake.records())
    api = serve_bank(site, simulator, lake, new, start="snapshot")
    until = finish(api, simulator)
    for table in {change["table"] for change in simulator.truth()}:
        assert_whole(new, simulator, until, table)
    assert sum(mod["snapshot"] for mod in lake.records()) == copied
    assert starts(api) == 1


@pytest.mark.parametrize("widened", ["filter", "stream", "grant"])
def test_a_table_that_is_taken_from_now_on_is_backfilled_once(site, lake, widened):
    flags = {"stream": {"watch": "Accounts"}, "grant": {"grant": "Accounts"}}.get(widened, {})
    source = {"role": "reader"} if widened == "grant" else {}
    simulator = site.simulate(**SMALL | {"rate": 0}, **flags)
    lake.settings["tables"] = ["Accounts"] if widened == "filter" else None
    take_snapshot(site, simulator, lake, **source)
    simulator.restart(**dict.fromkeys(flags, "Accounts,Transfers"))
    lake.settings["tables"] = ["Accounts", "Transfers"]
    api = serve_bank(site, simulator, lake, start="snapshot", **source)
    wait_for_copy(api)
    assert table_states(api) == {("lake", "Transfers"): "done"}
    until = finish(api, simulator)
    finish(serve_bank(site, simulator, lake, start="snapshot", **source), simulator)
    assert_whole(lake, simulator, until, "Transfers")


def test_a_grant_is_noticed_while_the_connector_runs(site, lake):
    simulator = site.simulate(**SMALL | {"rate": 0}, grant="Accounts")
    api = serve_bank(site, simulator, lake, start="snapshot", role="reader")
    wait_for_copy(api, "snapshot")
    simulator.restart(grant="Accounts,Transfers")
    assert_whole(lake, simulator, finish(api, simulator), "Transfers")


def test_without_auto_backfill_the_log_gives_the_command(site, lake):
    simulator, new = site.simulate(**SMALL), FileSink(site.directory, "new")
    take_snapshot(site, simulator, lake)
    api = serve_bank(site, simulator, lake, new, start="snapshot", auto_backfill=False)
    api.worker.wait_for_log("spanline connectors backfill bank --sinks new")
    api.worker.wait_for_records(new, 20)
    assert api.get(BACKFILL)["kind"] == "snapshot"
    api.worker.stop()
    assert not any(mod["snapshot"] for mod in new.records()) and starts(api) == 1


def test_a_sink_that_is_added_just_before_a_rewind_is_backfilled(site, lake):
    simulator, new = site.simulate(**SMALL | {"rate": 0}), FileSink(site.directory, "new")
    take_snapshot(site, simulator, lake)
    api = serve_bank(site, simulator, lake, start="snapshot")
    api.stop()
    api.worker.stop()
    api = serve(site, [connector(simulator, lake, new, start="snapshot")])
    api.expect(200, "POST", "/spanline/connectors/bank/rewind", {"to": "now", "skip": True})
    api.resume()
    wait_for_copy(api)
    assert_whole(new, simulator, finish(api, simulator), "Accounts")
