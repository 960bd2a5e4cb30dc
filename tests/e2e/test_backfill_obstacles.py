"""What keeps a table from being copied stops no stream and cuts no row short, and can be mended."""

import pytest
from cluster import Cluster
from copies import (
    BACKFILL,
    ask,
    assert_backfilled,
    finish,
    serve_bank,
    table_states,
    wait_for_copy,
    wait_for_rows,
)
from test_backfill_engine import after_backlog
from test_cluster import shared
from test_snapshot import rows_at
from truth import utc

BOTH = "Accounts,Transfers"
NO_TRANSFERS = "kind=unavailable,table=Transfers,times=0"


def wait_for_obstacle(api, words):
    def is_shown():
        return words in ((api.detail()["backfill"] or {}).get("waits_for") or "")

    api.worker.wait_until(is_shown, f"the status to say {words}")


def test_the_stream_goes_on_while_spanner_refuses_a_backfill(site, lake):
    denial = "kind=permission-denied,method=StreamingRead,times=0"
    simulator = site.simulate(backlog=300, rate=60, faults=[denial])
    since = after_backlog(simulator)
    api = serve_bank(site, simulator, lake, start=since)
    ask(api, tables=["Accounts"])
    wait_for_obstacle(api, "grant roles/spanner.databaseReader")
    api.wait_for_watermark(simulator.truth()[-1]["commit_timestamp"])
    simulator.restart(faults=[])
    until = finish(api, simulator)
    assert_backfilled(lake.records(), simulator.truth(), until, since=since, tables=["Accounts"])


@pytest.mark.parametrize("left", ["Accounts(AccountId,Balance),Transfers", "Transfers"])
def test_a_backfill_waits_for_a_grant_that_is_lost_half_way(site, lake, left):
    simulator = site.simulate(rows=400, backlog=2000, watch=BOTH, throttle_rows=50)
    since = after_backlog(simulator)
    api = serve_bank(site, simulator, lake, start=since, role="reader")
    ask(api, tables=["Accounts"])
    wait_for_rows(api)
    simulator.restart(grant=left)
    wait_for_obstacle(api, "grant SELECT")
    simulator.restart(grant=None, throttle_rows=None)
    until = finish(api, simulator)
    assert_backfilled(lake.records(), simulator.truth(), until, since=since, tables=["Accounts"])


@pytest.mark.parametrize(
    ("asked", "loss"),
    [
        ({"tables": ["Accounts"]}, {"grant": "Transfers"}),
        ({"tables": ["Accounts", "Transfers"]}, {"watch": "Samples"}),
        ({"keys": {"Accounts": [{"AccountId": "1"}]}}, {"watch": "Transfers"}),
    ],
)
def test_tables_that_go_before_a_request_is_taken_up_are_reported(site, lake, asked, loss):
    simulator = site.simulate(backlog=50, watch=BOTH)
    api = serve_bank(site, simulator, lake, start="now", role="reader")
    api.pause()
    ask(api, **asked)
    simulator.restart(**loss)
    api.resume()
    (tables,) = asked.values()
    expected = {("lake", table): "dropped" for table in tables}
    api.worker.wait_until(lambda: table_states(api) == expected, "the tables to be reported")


def test_a_snapshot_goes_on_without_a_table_that_is_excluded_as_advised(site, lake):
    simulator = site.simulate(backlog=300, watch=BOTH, faults=[NO_TRANSFERS])
    api = serve_bank(site, simulator, lake, start="snapshot", role="reader")
    wait_for_rows(api)
    api.worker.stop()
    simulator.restart(faults=[], grant="Accounts")
    assert (
        "exclude_tables" in site.start(simulator, lake, start="snapshot", role="reader").failure()
    )
    lake.settings["exclude_tables"] = ["Transfers"]
    api = serve_bank(site, simulator, lake, start="snapshot", role="reader")
    until = finish(api, simulator, "snapshot")
    rows = [row for row in rows_at(simulator.truth(), until) if row[0] == "Accounts"]
    assert sorted((mod["tableName"], mod["keysJson"]) for mod in lake.records()) == sorted(rows)


@pytest.mark.slow
def test_tasks_give_up_the_backfill_of_a_table_that_is_excluded(site, broker, lake):
    simulator = site.simulate(backlog=300, watch=BOTH, faults=[NO_TRANSFERS])
    cluster = Cluster(site, broker, [shared(simulator, lake, tasks=2, start="now")])
    api = cluster.add()
    api.wait_for_activity("idle")
    ask(api)
    wait_for_rows(api)
    cluster.stop_all()
    lake.settings["exclude_tables"] = ["Transfers"]
    cluster.configure([shared(simulator, lake, tasks=2, start="now")])
    api = cluster.add()
    wait_for_copy(api)
    assert table_states(api) == {("lake", "Accounts"): "done"}


def test_a_snapshot_whose_time_is_its_end_reads_on_in_one_run(site, lake):
    """Half of version retention has passed, but there is no later time to move to."""
    simulator = site.simulate(rows=150, backlog=600, watch="Accounts", throttle_rows=20)
    end = utc(simulator.started_at, minutes=5)
    api = serve_bank(site, simulator, lake, start="snapshot", end=end)
    wait_for_rows(api)
    api.worker.stop()
    simulator.restart(now=utc(end, minutes=40), throttle_rows=300)
    worker = site.start(simulator, lake, start="snapshot", end=end).wait()
    assert worker.log.count("going on with the snapshot") == 1
    sent = sorted((mod["tableName"], mod["keysJson"]) for mod in lake.records())
    assert sent == sorted(row for row in rows_at(simulator.truth(), end) if row[0] == "Accounts")


def test_a_slow_catalogue_does_not_use_up_each_round(site, lake):
    slow = "kind=delay,duration=400ms,method=ExecuteStreamingSql,times=0,sql=index_columns"
    simulator = site.simulate(workload="uniform", backlog=100, faults=[slow])
    api = serve_bank(site, simulator, lake, start="now", heartbeat="200ms", snapshot_parallelism=1)
    ask(api, keys={"Orders": [change["keys"] for change in simulator.truth()[:20]]})
    wait_for_copy(api, "repair")
    api.worker.stop()
    assert len(lake.records()) == 20
    assert len({mod["commitTimestamp"] for mod in lake.records()}) < 10


def test_a_skip_takes_back_the_time_from_which_a_copy_is_consistent(site, lake):
    api = serve_bank(site, site.simulate(backlog=100), lake, start="snapshot")
    wait_for_copy(api, "snapshot")
    api.stop()
    api.expect(200, "POST", "/spanline/connectors/bank/rewind", {"to": "now", "skip": True})
    assert api.get(BACKFILL)["consistent_at"] is None
