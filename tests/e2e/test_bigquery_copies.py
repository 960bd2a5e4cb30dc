"""However the rows come, a BigQuery mirror ends up right, and a changelog has each change once."""

import re
import shutil

import pytest
from api import serve
from bigquery_faults import Refusal
from bigquery_sink import BigQuerySink, assert_delivered
from cluster import Cluster
from copies import ask, serve_bank, wait_for_copy
from grpc import StatusCode
from test_api_offsets import REWIND
from test_backfill_engine import after_backlog
from test_bigquery import both_modes
from test_cluster import shared
from test_cluster_faults import HASTY
from test_dead_letters import letters, replay
from test_query import following, query, tickets
from truth import time_at, utc
from typed import WHOLE
from worker import connector

from simulator import wait_until

BANK = {"capture": WHOLE, "rows": 16, "backlog": 200, "repartition_every": 40}


def settle(api, simulator):
    """Waits until the sinks have all that is committed, and returns that."""
    truth = simulator.truth()
    api.wait_for_watermark(truth[-1]["commit_timestamp"])
    return truth


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ({"partition_mode": "mutable", "dialect": "postgresql"}, {}),
        ({"capture": "NEW_ROW"}, {"order": "commit"}),
        ({"capture": "OLD_AND_NEW_VALUES"}, {"rows": "lookup"}),
    ],
    ids=["mutable key ranges", "commit order", "look-ups"],
)
def test_each_kind_of_stream(site, bigquery, flags, settings):
    simulator, sinks = site.simulate(**BANK | flags), both_modes(bigquery, **settings)
    site.drain(simulator, *sinks)
    for sink in sinks:
        assert_delivered(sink, simulator.truth())


def test_a_changelog_names_the_columns_that_a_default_stream_lacks(site, bigquery):
    simulator = site.simulate(**BANK | {"capture": None})
    assert 'rows = "lookup"' in site.start(simulator, BigQuerySink(bigquery)).failure()
    sink = BigQuerySink(bigquery, mode="changelog", rows="captured", tables=["Accounts"])
    site.drain(simulator, sink)
    changes = [change for change in simulator.truth() if change["table"] == "Accounts"]
    lacking = [set(c["after"] or ()) - {*c["keys"], *c["new_values"]} for c in changes]
    assert any(lacking)
    assert sorted(sorted(row["missing"]) for row in sink.records()) == sorted(map(sorted, lacking))


@pytest.mark.parametrize("kind", ["snapshot", "backfill"])
def test_a_copy_under_live_writes(site, bigquery, kind):
    simulator = site.simulate(**BANK | {"rows": 60}, rate=100, throttle_rows=300)
    mirror, changelog = both_modes(bigquery)
    start = "snapshot" if kind == "snapshot" else after_backlog(simulator)
    api = serve_bank(site, simulator, mirror, changelog, start=start)
    if kind == "backfill":
        ask(api)
    api.wait_for_watermark(wait_for_copy(api, kind))
    api.worker.stop()
    end = simulator.wait_for_truth(len(simulator.truth()) + 20)[-1]["commit_timestamp"]
    site.drain(simulator, mirror, changelog, start=start, end=end)
    wait_until(lambda: simulator.truth()[-1]["commit_timestamp"] > end, "a later change")
    assert_delivered(mirror, [c for c in simulator.truth() if c["commit_timestamp"] <= end])
    for table in "Accounts", "Transfers":
        records = sorted(changelog.rows(table), key=lambda record: record["id"])
        assert len({record["id"] for record in records}) == len(records)
        assert any(record["snapshot"] for record in records)
        latest = {record["key"]: record for record in records}.values()
        rows = [record["row"] for record in latest if record["op"] != "DELETE"]
        mirrored = [{name: row[name] for name in rows[0]} for row in mirror.rows(table)]
        assert sorted(map(repr, rows)) == sorted(map(repr, mirrored))


def test_a_rewind_heals_a_mirror_that_has_forgotten_its_deletes(site, bigquery):
    simulator, (mirror, changelog) = site.simulate(**BANK), both_modes(bigquery)
    api = serve(site, [connector(simulator, mirror, changelog)])
    truth = settle(api, simulator)
    api.stop()
    bigquery.advance(days=3)
    since = time_at(truth, 0.3)
    api.expect(200, "POST", REWIND, {"to": since})
    api.resume()
    again = [c for c in truth if c["commit_timestamp"] >= since and c["table"] == "Accounts"]
    count = len(again) + sum(change["table"] == "Accounts" for change in truth)
    api.worker.wait_until(lambda: len(changelog.rows("Accounts")) == count, "the repeats")
    api.wait_for_watermark(utc(api.get("/spanline/status")["time"]))
    api.worker.stop()
    assert_delivered(mirror, truth)
    assert len({row["id"] for row in changelog.rows("Accounts")}) == count - len(again)


@pytest.mark.parametrize("source", [query(), following("UpdatedAt")], ids=["once", "incremental"])
def test_a_query_source(site, bigquery, source):
    simulator = tickets(site, 20, backlog=60)
    mirror, changelog = both_modes(bigquery)
    worker = site.start(simulator, mirror, changelog, **source)
    count = len({change["keys"]["TicketId"] for change in simulator.truth()})
    for sink in mirror, changelog:
        worker.wait_until(lambda sink=sink: len(sink.rows("Tickets")) == count, "every row")
    assert_delivered(mirror, simulator.truth())


def test_a_query_sources_later_rows_replace_the_earlier(site, warehouse):
    simulator = tickets(site, 20, rate=50, live_changes=60)
    worker = site.start(simulator, warehouse, **following("UpdatedAt", poll_interval="100ms"))
    truth = simulator.wait_for_truth(80)
    wanted = {int(c["after"]["TicketId"]): int(c["after"]["Revision"]) for c in truth}

    def revisions():
        return {row["TicketId"]: row["Revision"] for row in warehouse.rows("Tickets")}

    worker.wait_until(lambda: revisions() == wanted, "the last revisions")
    assert_delivered(warehouse, truth)


@pytest.mark.slow
def test_several_tasks_share_the_tables(site, broker, bigquery):
    simulator = site.simulate(**BANK, partitions=8, rate=100, live_changes=200)
    sinks = both_modes(bigquery)
    cluster = Cluster(site, broker, [shared(simulator, *sinks, tasks=3)])
    api = cluster.add(2)
    cluster.settle(3)
    simulator.wait_for_truth(400)
    truth = settle(api, simulator)
    cluster.stop_all()
    for sink in sinks:
        assert_delivered(sink, truth)


@pytest.mark.heavy
def test_a_frozen_worker_changes_nothing_when_it_thaws(site, broker, bigquery):
    simulator = site.simulate(**BANK, partitions=8, rate=60, live_changes=900)
    sinks = both_modes(bigquery, commit_interval="500ms")
    cluster = Cluster(site, broker, [shared(simulator, *sinks, tasks=2)], HASTY)
    frozen, successor = cluster.add(), cluster.add()
    cluster.settle(2)
    settle(frozen, simulator)
    cluster.freeze(frozen)
    cluster.settle(2)
    simulator.wait_for_truth(1100)
    truth = settle(successor, simulator)
    cluster.thaw(frozen)
    cluster.settle(2)
    cluster.stop_all()
    for sink in sinks:
        assert_delivered(sink, truth)


# Past changes


def replay_backlog(site, simulator, *flags):
    until = time_at(simulator.truth(), 0.6)
    interval = f"--from={simulator.first_commit}", f"--to={until}"
    return site.spanline("replay", site.config, *interval, *flags)


def test_a_recent_replay_changes_nothing_in_a_mirror(site, bigquery, warehouse):
    simulator = site.simulate(**BANK)
    site.drain(simulator, warehouse)
    count = len(bigquery.requests("AppendRows"))
    replay_backlog(site, simulator).wait()
    assert len(bigquery.requests("AppendRows")) > count
    assert_delivered(warehouse, simulator.truth())


def old_bank(site, **flags):
    """Its backlog began 60 hours ago."""
    return site.simulate(**BANK, retention="7d", backlog_span="60h", **flags)


def test_an_old_replay_is_refused_for_a_mirror_unless_it_is_forced(site, bigquery):
    simulator, (mirror, changelog) = old_bank(site), both_modes(bigquery)
    site.drain(simulator, mirror)
    bigquery.advance(days=3)
    message = replay_backlog(site, simulator).failure()
    assert "could bring back a deleted row" in message and "--force" in message
    assert_delivered(mirror, simulator.truth())
    replay_backlog(site, simulator, "--force").wait()

    site.configure(simulator, changelog)
    replay_backlog(site, simulator, "--name=log").wait()
    until = time_at(simulator.truth(), 0.6)
    assert_delivered(changelog, [c for c in simulator.truth() if c["commit_timestamp"] <= until])


def test_old_letters_are_kept_and_do_not_hold_up_recent_ones(site, bigquery):
    simulator, sink = old_bank(site), BigQuerySink(bigquery, on_error="dead-letter")
    bigquery.row_error = lambda *_: "not now"
    site.drain(simulator, sink)
    bigquery.row_error = None
    assert "dead letters are left" in replay(site).failure()
    kept = letters(site)
    assert all("could bring back a deleted row" in letter["reason"] for letter in kept)
    times = [letter["commit_time"] for letter in kept]
    old, recent = (utc(simulator.started_at, hours=-hours) for hours in (48, 46))
    assert max(times) < recent
    assert sum(t < old for t in times) == sum(
        c["commit_timestamp"] < old and c["mod_type"] != "DELETE" for c in simulator.truth()
    )
    site.spanline("dead-letters", "replay", site.config, "--force").wait()
    assert_delivered(sink, simulator.truth())


# A changelog's state


def test_a_changelog_refuses_lost_state_and_a_mirror_does_not(site, bigquery):
    simulator, (mirror, changelog) = site.simulate(**BANK), both_modes(bigquery)
    site.drain(simulator, mirror, changelog)
    site.check().wait()
    shutil.rmtree(site.state_dir)
    message = site.run().failure()
    assert "Restore state_dir; or use another connector name" in message
    assert_delivered(changelog, simulator.truth())
    site.drain(simulator, mirror)
    assert_delivered(mirror, simulator.truth())

    # The guard passes to the new name, though that did not make the tables.
    site.drain(simulator, changelog, name="anew")
    shutil.rmtree(site.state_dir)
    assert "Restore state_dir" in site.run().failure()


def test_a_kill_just_after_a_changelog_is_made_is_not_taken_for_lost_state(site, bigquery):
    simulator = site.simulate(**BANK)
    sink = BigQuerySink(bigquery, mode="changelog", commit_interval="1h")
    bigquery.fault = lambda r: r.method == "CreateWriteStream" and Refusal(StatusCode.UNAVAILABLE)
    worker = site.start_bounded(simulator, sink)
    wait_until(lambda: bigquery.tables, "a table")
    worker.kill()
    bigquery.fault = None
    site.run().wait()
    assert_delivered(sink, simulator.truth())


def test_an_expired_stream_stops_a_changelog_until_it_is_skipped(site, bigquery):
    simulator, sink = site.simulate(**BANK), BigQuerySink(bigquery, mode="changelog")
    sink.settings |= {"tables": ["Accounts"], "commit_interval": "1h"}
    bigquery.fault = lambda r: r.method == "FlushRows" and Refusal(StatusCode.PERMISSION_DENIED)
    site.start_bounded(simulator, sink).wait(1)
    bigquery.fault = None
    bigquery.advance(days=8)
    message = site.run().failure()
    assert "skip_lost_streams = true" in message and "`spanline replay`" in message

    sink.settings["skip_lost_streams"] = True
    since = min(re.findall(r"may lack changes from (\S+) on", site.drain(simulator, sink).log))
    del sink.settings["skip_lost_streams"]
    site.drain(simulator, sink)
    site.spanline("replay", site.config, f"--from={since}", f"--to={simulator.last_commit}").wait()
    count = sum(change["table"] == "Accounts" for change in simulator.truth())
    assert len({record["id"] for record in sink.records()}) == count
