"""Debezium's low watermarks, in changes and stamps. test_debezium_peer.py compares the bytes."""

import base64
import json
import re
from collections import Counter

import pytest
from cluster import Cluster
from copies import ask, serve_bank, wait_for_copy
from debezium_sink import SPELLINGS, DebeziumSink, assert_envelope, by_identity, identity
from prometheus import Scrape
from sinks import FileSink
from spanner_emulator import insert
from stamps import (
    assert_has_every_change,
    assert_promises_kept,
    is_stamp,
    logs,
    millis,
    stamping,
    told,
    wait_for_stamps,
)
from test_cluster import shared
from test_from_debezium import PLAIN_JSON, Posting
from test_hidden import RENAME, skip_ahead
from test_migrate import OldConnect
from truth import utc
from verifying import total, verify

TABLES = ["Accounts", "Transfers"]
BANK = {"watch": ",".join(TABLES), "partitions": 6, "repartition_every": 100}
PROPERTIES = {
    "gcp.spanner.low-watermark.enabled": "true",
    "gcp.spanner.low-watermark.update-period.ms": "500",
    "gcp.spanner.low-watermark.stamp.interval": "100",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_changes_and_stamps_tell_a_low_watermark_that_moves_while_all_is_quiet(
    site, broker, registry, spelling
):
    simulator = site.simulate(backlog=300, repartition_every=100)
    sink, tables = stamping(broker, spelling, registry), [*TABLES, "Samples", "audit.Events"]
    api = serve_bank(site, simulator, sink)
    found = wait_for_stamps(api.worker, sink, tables, utc(simulator.started_at, seconds=0.5))
    assert_promises_kept(found)
    assert_has_every_change(found, simulator)

    changes = by_identity(simulator)
    for (topic, _), log in found.items():
        for envelope in log:
            source = envelope["source"] | {"low_watermark": None}
            assert topic == f"{sink.prefix}.{source['table']}"
            if is_stamp(envelope):
                present = {name for name, value in envelope.items() if value is not None}
                assert present == {"source", "op", "ts_ms"}
            else:
                assert_envelope(envelope | {"source": source}, changes[identity(source)], simulator)
    assert all(len(versions) == 1 for versions in registry.subjects.values())
    counted = Scrape(api.url).by("table", "spanline_records_total")
    assert counted == Counter(change["table"] for change in changes.values())


@pytest.mark.parametrize(
    "settings", [{}, {"order": "commit"}, {"delivery": "at-least-once"}], ids=str
)
def test_the_promise_holds_through_kills(site, broker, settings):
    simulator = site.simulate(backlog=500, rate=300, live_changes=300, throttle=600, **BANK)
    sink = stamping(broker, stamp_interval="20ms", commit_interval="20ms", **settings)
    site.configure(simulator, sink)
    for _ in range(2):
        worker = site.run()
        sink.wait_for(worker, sink.count() + 200)
        worker.kill()
    last = simulator.wait_for_truth(800)[-1]["commit_timestamp"]
    found = wait_for_stamps(site.run(), sink, TABLES, last)
    assert_promises_kept(found, may_repeat="delivery" in settings)
    assert_has_every_change(found, simulator, may_repeat="delivery" in settings)


@pytest.mark.slow
def test_tasks_send_one_set_of_stamps_that_waits_for_them_all(site, broker):
    simulator = site.simulate(backlog=600, rate=150, live_changes=600, **BANK)
    sink = stamping(broker, stamp_interval="500ms")
    cluster = Cluster(site, broker, [shared(simulator, sink, tasks=3)], {"session_timeout": "2s"})
    cluster.add(2)
    placement = cluster.settle(3)
    wait_for_stamps(placement["bank", 0].worker, sink, TABLES, simulator.origin)
    cluster.kill(placement["bank", 0])
    last = simulator.wait_for_truth(1200)[-1]["commit_timestamp"]
    found = wait_for_stamps(cluster.members[0].worker, sink, TABLES, last)
    assert_promises_kept(found, has_one_task=False)
    assert_has_every_change(found, simulator)

    # Each run begins with a round, and then keeps to the interval.
    times = [e["ts_ms"] for e in found[f"{sink.prefix}.Accounts", 0] if is_stamp(e)]
    runs = cluster.members[0].worker.log.count(": reading ")
    runs += placement["bank", 0].worker.log.count(": reading ")
    assert len(times) <= (times[-1] - times[0]) / 500 + runs + 1


def test_rows_of_a_snapshot_and_a_backfill_keep_the_promise(site, broker):
    simulator = site.simulate(rows=40, backlog=300, rate=50, throttle_rows=150, **BANK)
    sink = stamping(broker, stamp_interval="20ms", rows="lookup")
    api = serve_bank(site, simulator, sink, start="snapshot")
    wait_for_stamps(api.worker, sink, TABLES, wait_for_copy(api, "snapshot"))
    ask(api)
    found = wait_for_stamps(api.worker, sink, TABLES, wait_for_copy(api))
    assert_promises_kept(found)
    rows = [e["source"] for log in found.values() for e in log if e["op"] == "r"]
    assert {row["low_watermark"] is None for row in rows} == {True, False}
    assert total(verify(site)[sink.name], "rows") > 0


def test_stamps_go_on_while_the_position_stands(site, broker):
    """Their commits then have nothing else to commit."""
    simulator = site.simulate(backlog=50, watch="Accounts")
    sink = stamping(broker)
    worker = site.start(simulator, sink, heartbeat="2m")
    place = f"{sink.prefix}.Accounts", 0

    def repeats():
        return max(Counter(told(logs(sink)[place])).values(), default=0)

    worker.wait_until(lambda: repeats() >= 4, "four stamps of one time")


def test_a_quiet_table_gets_stamps_that_show_only_what_the_sink_may(site, broker):
    simulator = site.simulate(backlog=50)
    hiding = {"exclude_tables": ["Samples"], "exclude_columns": ["Accounts.Email"]}
    sink = stamping(broker, "json-with-schemas", mask_columns=["Accounts.Balance=null"], **hiding)
    plain = DebeziumSink(broker, "json")
    worker = site.start(simulator, sink, plain, start="now")
    found = wait_for_stamps(worker, sink, [*TABLES, "audit.Events"], simulator.last_commit)
    assert all(is_stamp(envelope) for log in found.values() for envelope in log)
    assert len(broker.topics(sink.topics)) == 3 and not broker.topics(plain.topics)
    message = broker.read(re.escape(f"{sink.prefix}.Accounts"))[0]
    assert message["headers"]["spannerDataChangeRecordUid"].startswith("watermark-")
    schema = json.dumps(json.loads(base64.b64decode(message["value"]))["schema"])
    assert '"Balance"' in schema and "Email" not in schema


def test_a_renamed_table_that_may_be_hidden_gets_no_stamp(site, broker):
    simulator = site.simulate(backlog=100, rate=1, live_changes=200, **RENAME)
    sink = stamping(broker, exclude_tables=["Accounts"])
    worker = site.start(simulator, sink)
    wait_for_stamps(worker, sink, ["Transfers"], simulator.origin)
    # The rename is then the last thing that happens, so no record shows the new name.
    simulator.restart(live_changes=50, now=utc(simulator.started_at, seconds=300))
    assert "table Accounts has gone and table Members has appeared" in worker.failure()
    assert not broker.topics(re.escape(f"{sink.prefix}.Members"))


def test_stamps_follow_the_schema_and_leave_the_newest_the_latest(site, broker, registry):
    simulator = site.simulate(backlog=100, rate=1, live_changes=250, schema_changes_every=100)
    sink = stamping(broker, "avro", registry, tables=["Accounts", "future:Cards"])
    worker = site.start(simulator, sink)
    wait_for_stamps(worker, sink, ["Accounts"], simulator.last_commit)
    skip_ahead(simulator, 300)
    last = simulator.wait_for_truth(350)[-1]["commit_timestamp"]
    assert_promises_kept(wait_for_stamps(worker, sink, ["Accounts", "Cards"], last))
    latest = registry.versions(f"{sink.prefix}.Accounts-value")[-1]
    assert '"Nickname"' in latest and '"Note"' not in latest


def test_a_refused_stamp_stops_nothing_and_is_no_dead_letter(site, broker, registry):
    simulator = site.simulate(backlog=10, watch="Accounts")
    sink = stamping(broker, "avro", registry, auto_register_schemas=False, on_error="dead-letter")
    worker = site.start(simulator, sink, start="now")
    worker.wait_for_log("gets no low watermark stamps.*not registered")
    assert "dead letter" not in worker.stop().log


def test_a_replay_tells_no_low_watermark(site, broker):
    simulator = site.simulate(backlog=100, throttle=200, watch="Accounts")
    sink = stamping(broker)
    site.configure(simulator, sink)
    interval = "--from", simulator.first_commit, "--to", simulator.last_commit
    site.spanline("replay", site.config, *interval).wait()
    found = logs(sink)
    assert_has_every_change(found, simulator)
    assert {e["source"]["low_watermark"] for log in found.values() for e in log} == {None}


def test_settings_that_cannot_work_are_refused(site, broker):
    simulator = site.simulate()
    lake = FileSink(site.directory, format="debezium", rows="debezium", low_watermarks=True)
    for sink, words in [
        (lake, "low_watermarks: a file sink takes no stamps"),
        (stamping(broker, unwrap=True), "low_watermarks: a stamp has no row"),
        (stamping(broker, low_watermarks=None), "stamp_interval: it has no effect without low_"),
    ]:
        site.configure(simulator, sink)
        assert words in site.check().failure(2)


def test_debeziums_properties_work_when_posted(site, broker):
    posting = Posting(site, broker, site.simulate(backlog=100, **BANK))
    config = posting.config(PLAIN_JSON | PROPERTIES | {"gcp.spanner.end.time": None})
    posting.api.create(config, posting.name)
    sink = DebeziumSink(broker, "json", prefix=posting.name)
    past = posting.simulator.last_commit
    assert_promises_kept(wait_for_stamps(posting.api.worker, sink, TABLES, past))


def test_migrate_carries_debeziums_properties_over(site, broker):
    old = OldConnect(site, site.simulate(backlog=10), broker, "old")
    old.config |= PROPERTIES
    output = old.migrate().wait().output
    assert re.search(r'low_watermarks = "?true', output) and 'stamp_interval = "100ms"' in output
    site.config.write_text(site.config.read_text() + output)
    site.check().wait()


@pytest.mark.emulator
def test_stamps_on_googles_emulator(site, spanner, broker):
    def create(table):
        spanner.ddl(f"CREATE TABLE `{table}` (`Id` INT64 NOT NULL, `A` INT64) PRIMARY KEY (`Id`)")

    create("Busy")
    spanner.create_stream()
    spanner.commit(insert("Busy", Id=1, A=1))
    sink = stamping(broker, "json-with-schemas")
    worker = site.start(spanner, sink)
    wait_for_stamps(worker, sink, ["Busy"], spanner.last_commit)
    create("Quiet")
    first = spanner.last_commit
    spanner.commit(insert("Busy", Id=2, A=2))
    found = wait_for_stamps(worker, sink, ["Busy", "Quiet"], spanner.last_commit)
    assert_promises_kept(found)
    changes = {e["after"]["Id"]: e for log in found.values() for e in log if not is_stamp(e)}
    assert sorted(changes) == [1, 2] and changes[2]["source"]["low_watermark"] > millis(first)
