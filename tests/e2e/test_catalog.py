"""What spanline asks of INFORMATION_SCHEMA, and how far it trusts the answers."""

import re

import pytest
from sinks import FaultySink
from truth import time_at, utc


def looking_up(directory):
    return FaultySink(directory, format="mutation", rows="lookup")


@pytest.mark.parametrize("capture", ["OLD_AND_NEW_VALUES", "NEW_ROW"])
def test_a_look_up_leaves_out_a_column_that_is_being_backfilled(site, tmp_path, dialect, capture):
    simulator = site.simulate(
        dialect=dialect, backlog=300, watch="Accounts", write_only="Note", capture=capture
    )
    sink = looking_up(tmp_path)
    assert not site.drain(simulator, sink).messages("warn")
    records = sink.records()
    assert len(records) == len(simulator.truth())
    missing = {name.lower() for r in records for name in r["missing_before"] + r["missing_after"]}
    assert missing == {"note"}


def test_a_snapshot_waits_for_such_a_column(site, lake):
    simulator = site.simulate(backlog=100, watch="Accounts", write_only="Note")
    worker = site.start(simulator, lake, start="snapshot")
    worker.wait_for_log("waits until Spanner has filled in the new column Accounts.Note")
    simulator.restart(write_only=None)
    worker.wait_for_records(lake, 1)
    assert '"Note"' in lake.records()[0]["newValuesJson"]


def test_look_ups_start_where_old_versions_do_whatever_the_option_says(site, tmp_path):
    simulator = site.simulate(backlog=300, version_retention="7d")
    truth = simulator.truth()
    edge = utc(time_at(truth, 0.5), microseconds=-1)
    simulator.restart(versions_since=edge)
    sink = looking_up(tmp_path)
    failure = site.start_bounded(simulator, sink, start=truth[0]["commit_timestamp"]).failure()
    advised = utc(re.search(r"use a time after (\S+),", failure)[1])
    assert advised == time_at(truth, 0.5)
    site.drain(simulator, sink, start=advised)
    assert len(sink.records()) == sum(c["commit_timestamp"] >= advised for c in truth)


def test_check_says_how_far_look_ups_reach(site, tmp_path, lake):
    simulator = site.simulate(backlog=10)
    site.configure(simulator, looking_up(tmp_path))
    assert "retention 7d, but only 1h for look-ups" in site.check().wait().output
    site.configure(simulator, lake)
    assert "retention 7d)" in site.check().wait().output


@pytest.mark.parametrize(("priority", "used"), [("high", "MEDIUM"), ("low", "LOW")])
def test_only_watched_columns_are_asked_for_and_not_urgently(
    site, tmp_path, dialect, priority, used
):
    simulator = site.simulate(dialect=dialect, backlog=50, watch="Accounts")
    site.drain(simulator, looking_up(tmp_path), priority=priority)
    asked = [c for c in simulator.calls() if "information_schema.columns" in c.get("sql", "")]
    assert {call["rows"] for call in asked} == {len(simulator.truth()[0]["column_types"])}
    assert all(used in call["priority"].upper() for call in asked)
