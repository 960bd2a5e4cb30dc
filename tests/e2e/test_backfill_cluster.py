"""Backfills and long snapshots of a connector whose tasks are spread over workers."""

from datetime import UTC, datetime

import pytest
from api import flat_config
from cluster import Cluster, in_id_order
from copies import BACKFILL, ask, assert_backfilled, assert_snapshot, wait_for_copy, wait_for_rows
from kafka_sink import KafkaSink
from sinks import FileSink
from test_backfill_automatic import assert_whole
from test_backfill_engine import after_backlog
from test_cluster import shared
from test_long_snapshot import copy_times
from truth import utc

pytestmark = pytest.mark.slow

LIVE = {"rows": 200, "backlog": 1000, "rate": 60, "partitions": 8, "repartition_every": 60}


def finish_all(cluster, simulator, kind="backfill"):
    api = cluster.members[0]
    until = max(wait_for_copy(api, kind), simulator.truth()[-1]["commit_timestamp"])
    api.wait_for_watermark(until)
    cluster.stop_all()
    return until


@pytest.mark.parametrize(
    ("killed", "mode"), [(0, None), pytest.param(1, "mutable", marks=pytest.mark.heavy)]
)
def test_tasks_keep_each_row_in_order_when_a_worker_is_killed(site, broker, lake, killed, mode):
    simulator = site.simulate(**LIVE, partition_mode=mode, throttle_rows=150)
    bus, since, tables = KafkaSink(broker), after_backlog(simulator), ["Accounts", "Transfers"]
    cluster = Cluster(site, broker, [shared(simulator, lake, bus, tasks=3, start=since)])
    cluster.add(2)
    placement = cluster.settle(3)
    ask(placement["bank", 1], tables=tables)
    wait_for_rows(cluster.members[0])
    assert cluster.members[0].get(BACKFILL)["state"] == "running"
    cluster.kill(placement["bank", killed])
    until = finish_all(cluster, simulator)
    for records in bus.records(), in_id_order(lake.records()):
        assert_backfilled(records, simulator.truth(), until, since=since, tables=tables)


def test_tasks_follow_a_snapshot_whose_time_moves(site, broker, lake):
    earlier = utc(datetime.now(UTC), hours=-2)
    simulator = site.simulate(**LIVE, live_changes=1000, throttle_rows=60, now=earlier)
    bus = KafkaSink(broker)
    cluster = Cluster(site, broker, [shared(simulator, lake, bus, tasks=3, start="snapshot")])
    wait_for_rows(cluster.add(2))
    simulator.restart(now=None, throttle_rows=None)
    until = finish_all(cluster, simulator, "snapshot")
    assert len(copy_times(lake.records())) > 1
    for records in bus.records(), in_id_order(lake.records()):
        assert_snapshot(records, simulator.truth(), until)


def test_tasks_end_with_their_snapshot(site, broker, lake):
    simulator = site.simulate(**LIVE)
    settings = shared(simulator, lake, tasks=2, start="snapshot", end="snapshot")
    cluster = Cluster(site, broker, [settings])
    api = cluster.add()
    api.wait_for_activity("complete")
    until = wait_for_copy(api, "snapshot")
    assert max(mod["commitTimestamp"] for mod in lake.records()) == until
    assert_snapshot(in_id_order(lake.records()), simulator.truth(), until)


@pytest.mark.parametrize("change", ["sink", "filter"])
def test_tasks_backfill_what_a_new_configuration_lacks(site, broker, change):
    simulator = site.simulate(**LIVE)
    old, bus = FileSink(site.directory, "old"), KafkaSink(broker, tables=["Transfers"])
    cluster = Cluster(site, broker)
    api = cluster.add(2)

    def config(*sinks):
        return flat_config(simulator, *sinks, start="snapshot") | {"tasks.max": "3"}

    api.create(config(old) if change == "sink" else config(old, bus))
    wait_for_copy(api, "snapshot")
    cluster.settle(3)
    bus.settings["tables"] = ["Transfers", "Accounts"]
    api.expect(200, "PUT", "/connectors/bank/config", config(old, bus))
    until = finish_all(cluster, simulator)
    assert_whole(bus, simulator, until, "Accounts")
    assert_snapshot(in_id_order(old.records()), simulator.truth(), until)
