"""A stream's options: those that leave changes out, and those that are altered under a worker.

A restart of the simulator with other flags stands for ALTER CHANGE STREAM.
"""

import re

import pytest
from kafka_sink import KafkaSink
from scripted import ORIGIN, at, data
from test_metrics import Watched
from truth import assert_exactly_once, utc
from typed import WHOLE, TypedSink

LEAVES_OUT = {
    "exclude_insert": lambda change: change["mod_type"] == "INSERT",
    "exclude_update": lambda change: change["mod_type"] == "UPDATE",
    "exclude_delete": lambda change: change["mod_type"] == "DELETE",
    "exclude_ttl_deletes": lambda change: change["is_system_transaction"],
    "allow_txn_exclusion": lambda change: "close-day" in change["transaction_tag"],
}


@pytest.mark.parametrize("option", LEAVES_OUT)
def test_an_exclusion_is_shown_and_does_not_stop_a_log_of_changes(site, lake, option):
    assert any(map(LEAVES_OUT[option], site.simulate(backlog=300).truth()))
    simulator = site.simulate(backlog=300, exclusion=[option])
    assert not any(map(LEAVES_OUT[option], simulator.truth()))
    assert option in site.drain(simulator, lake).messages("info")[0]
    assert option in site.check().wait().output
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_snapshot_needs_each_exclusion_to_be_accepted(site, lake, dialect):
    both = ["exclude_delete", "allow_txn_exclusion"]
    simulator = site.simulate(dialect=dialect, backlog=50, exclusion=both)
    site.configure(simulator, lake, start="snapshot")
    assert "(exclude_delete = false, allow_txn_exclusion = false)" in site.check().wait(1).output

    message = site.start(simulator, lake, start="snapshot", accept_exclusions=both[:1]).failure()
    assert "(allow_txn_exclusion = false)" in message
    assert 'accept_exclusions = ["exclude_delete", "allow_txn_exclusion"]' in message
    assert not lake.records()

    worker = site.start(simulator, lake, start="snapshot", accept_exclusions=both)
    worker.wait_for_records(lake, 1)
    worker.stop()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"format": "chronon"}, 'has the format "chronon"'),
        ({"tombstones": True}, "sends tombstones"),
        ({"format": "debezium"}, "sends tombstones"),
    ],
)
def test_so_does_a_sink_that_mirrors_the_tables(site, broker, settings, cause):
    simulator = site.simulate(backlog=20, capture=WHOLE, exclusion=["exclude_delete"])
    bus = KafkaSink(broker, **settings)
    message = site.start_bounded(simulator, bus).failure()
    assert f'sink "{bus.name}" {cause}' in message and "accept_exclusions" in message
    site.drain(simulator, bus, accept_exclusions=["exclude_delete"])
    assert bus.count() == 20


def test_an_exclusion_that_is_set_later_stops_a_copy_until_it_is_taken_off(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=50)
    worker = site.start(simulator, lake, start="snapshot")
    worker.wait_until(simulator.partition_queries, "the stream")
    simulator.restart(exclusion=["exclude_delete"])
    message = worker.failure()
    assert "exclude_delete" in message and "was set after" in message
    simulator.restart(exclusion=None)
    site.check().wait()


def test_an_exclusion_that_is_set_later_is_logged(site, lake):
    simulator = site.simulate()
    worker = site.start(simulator, lake)
    worker.wait_until(simulator.partition_queries, "the stream")
    simulator.restart(exclusion=["exclude_ttl_deletes"])
    worker.wait_for_log("warn .*now leaves changes out by exclude_ttl_deletes")
    worker.stop()


@pytest.mark.parametrize("flag", ["retention", "version_retention"])
def test_the_metric_follows_a_shortened_retention(site, tmp_path, flag):
    simulator = site.simulate(backlog=10, version_retention="7d")
    watched = Watched(site, simulator, TypedSink(tmp_path, rows="lookup"))

    def days_left(metrics):
        return round(metrics.value("spanline_retention_remaining_seconds") / 86400)

    assert days_left(watched.metrics_after(simulator.last_commit)) == 7
    simulator.restart(**{flag: "1d"})
    watched.wait_for_metrics(lambda metrics: days_left(metrics) == 1, "the new retention")


def test_options_that_do_not_come_hold_nothing_up(site, lake):
    """Only the connector's thread starts a partition, and this stream keeps splitting."""
    simulator = site.simulate(rate=100, repartition_every=10)
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 1)
    simulator.restart(
        faults=["kind=silent,method=ExecuteStreamingSql,sql=database_options,times=0"]
    )

    def options_queries():
        return [call for call in simulator.calls() if "fault" in call]

    worker.wait_until(options_queries, "the options to be asked for")
    worker.wait_for_records(lake, len(simulator.truth()) + 50)
    assert "outcome" not in options_queries()[0]
    worker.stop()


def test_the_lost_interval_starts_at_the_oldest_partition(site, lake):
    silent = {"fault": "kind=silent"}
    partitions = {"oldest": [data(10), silent], "newest": [data(5000), silent]}
    script = {"now": at(3 * 86400), "origin": ORIGIN, "partitions": partitions}
    simulator = site.simulate(script=script)
    worker = site.start(simulator, lake, start=ORIGIN, heartbeat="1m")
    worker.wait_for_records(lake, 2)
    unanswered = "kind=silent,method=ExecuteStreamingSql,sql=oldest,times=0"
    simulator.restart(retention="1d", faults=[unanswered])
    message = worker.failure()
    assert utc(re.search(r"changes from (\S+) to", message)[1]) == at(10)
    assert "retention of 1d" in message
