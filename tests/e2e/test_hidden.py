"""What a sink hides stays hidden through typing errors, renames and new tables and columns."""

import json
import re
import shutil

import pytest
from cluster import Cluster
from kafka_sink import KafkaSink
from sinks import FileSink, JournalSink
from truth import assert_exactly_once, utc
from typed import WHOLE, TypedSink
from worker import connector

from simulator import wait_until

RENAME = {"rename": "Accounts=Members", "rename_after": 150}
HIDING = [
    {"mask_columns": ["Accounts.Email=null"]},
    {"exclude_columns": ["Accounts.Email"]},
    {"exclude_tables": ["Accounts"]},
]


def tables_of(sink):
    return {mod["tableName"].lower() for mod in sink.records()}


def shows_an_address(sink):
    accounts = [mod for mod in sink.records() if mod["tableName"].lower() != "audit.events"]
    return bool(re.search(r'(?i)"email\\": ?\\"', json.dumps(accounts)))


def skip_ahead(simulator, seconds):
    """With `rate=1`, that many more changes are committed at once, after all that was read."""
    simulator.restart(now=utc(simulator.started_at, seconds=seconds))


def extend_backlog(simulator, count):
    simulator.restart(backlog=count, now=utc(simulator.started_at, seconds=60))


def name_both(sink):
    for setting, entries in sink.settings.items():
        if isinstance(entries, list):
            sink.settings[setting] = entries + [e.replace("Accounts", "Members") for e in entries]


@pytest.mark.parametrize(
    ("setting", "entry", "meant"),
    [
        ("mask_columns", "Accounts.Emial=null", "Accounts.Email"),
        ("mask_columns", "Emial=null", "Email"),
        ("exclude_columns", "Acounts.Email", "Accounts.Email"),
        ("exclude_columns", "Acounts.*", "Accounts.*"),
        ("include_columns", "Accounts", "Accounts.*"),
        ("exclude_tables", "Acounts", "Accounts"),
        ("include_columns", "Accounts.Balanse", "Accounts.Balance"),
        ("update_columns", "Accounts.Balanse", "Accounts.Balance"),
    ],
)
def test_an_entry_that_has_never_matched_stops_check_and_run(site, lake, setting, entry, meant):
    simulator = site.simulate(backlog=50)
    lake.settings[setting] = [entry]
    message = site.start_bounded(simulator, lake).failure()
    assert f'sink "lake": {setting}: "{entry.removesuffix("=null")}" matches no' in message
    assert f'did you mean "{meant}"' in message and '"future:"' in message
    assert message.partition(": ")[2] in site.check().wait(1).output
    assert not lake.records()

    lake.settings[setting] = [f"future:{entry}"]
    worker = site.drain(simulator, lake)
    assert not worker.messages("warn")
    assert re.search(f'still for the future: .*did you mean "{re.escape(meant)}"', worker.log)


def test_an_entry_for_the_future_applies_once_it_matches(site, tmp_path):
    simulator = site.simulate(rate=400, live_changes=400, schema_changes_every=100, capture=WHOLE)
    future = {"exclude_columns": ["future:Accounts.Nickname"], "exclude_tables": ["future:/C.*s/"]}
    hiding, plain = FileSink(tmp_path, "hiding", **future), FileSink(tmp_path)
    worker = site.start(simulator, hiding, plain)
    worker.wait_for_records(plain, 400)
    worker.stop()
    assert "Nickname" in json.dumps(plain.records()) and "cards" in tables_of(plain)
    assert "Nickname" not in json.dumps(hiding.records()) and "cards" not in tables_of(hiding)


def test_a_column_that_is_dropped_later_stops_nothing(site, tmp_path, broker):
    """The second of the simulator's schema changes drops Accounts.Note."""
    simulator = site.simulate(backlog=100, live_changes=0, schema_changes_every=100)
    bus = KafkaSink(broker, exclude_columns=["Accounts.Note"])
    site.drain(simulator, bus)
    extend_backlog(simulator, 280)
    shutil.rmtree(site.state_dir)  # The sink's own checkpoint remembers the column.
    assert not site.drain(simulator, bus).messages("warn")
    assert len(bus.records()) == 280 and "Note" not in json.dumps(bus.records())
    site.check().wait()
    interval = ["--from", simulator.first_commit, "--to", simulator.last_commit]
    site.spanline("replay", site.config, *interval).wait()

    lake = FileSink(tmp_path, exclude_columns=["Accounts.Note"])
    assert "matches no column" in site.start(simulator, lake, name="another").failure()


@pytest.mark.parametrize("settings", HIDING, ids=str)
def test_a_rename_stops_a_running_connector_before_the_first_record(site, lake, settings, dialect):
    simulator = site.simulate(dialect=dialect, backlog=100, rate=1, live_changes=200, **RENAME)
    lake.settings |= settings
    worker = site.start(simulator, lake)
    worker.wait_until(simulator.partition_queries, "the stream")
    skip_ahead(simulator, 300)
    message = worker.failure().lower()
    assert "table accounts has gone and table members has appeared" in message
    assert f'{next(iter(settings))} has "accounts' in message and "unrelated_tables" in message
    assert "members" not in tables_of(lake) and not lake.files_in_progress()
    assert site.run().failure().lower() == message

    name_both(lake)
    truth = simulator.wait_for_truth(300)
    site.drain(simulator, lake, end=truth[-1]["commit_timestamp"])
    assert not shows_an_address(lake)
    kept = [c for c in truth if c["table"].lower() not in ("accounts", "members")]
    assert len(lake.records()) == len(kept if "exclude_tables" in settings else truth)


@pytest.mark.parametrize(
    "settings",
    [
        *HIDING,
        {"mask_columns": ["future:Accounts.Nickname=null"]},
        {"tables": ["Accounts"]},
        {"include_columns": ["Accounts.Balance"]},
        {"update_columns": ["Accounts.Balance"]},
    ],
    ids=str,
)
def test_a_rename_between_two_runs_stops_the_second(site, lake, settings):
    simulator = site.simulate(backlog=100, live_changes=0, **RENAME)
    lake.settings |= settings
    site.drain(simulator, lake)
    extend_backlog(simulator, 300)
    message = site.start_bounded(simulator, lake).failure()
    assert "table Accounts has gone and table Members has appeared" in message
    assert "Members has appeared" in site.check().wait(1).output
    assert "members" not in tables_of(lake)

    name_both(lake)
    site.drain(simulator, lake)
    assert ("members" in tables_of(lake)) == ("exclude_tables" not in settings)


def test_a_table_can_be_declared_unrelated(site, lake):
    simulator = site.simulate(backlog=100, live_changes=0, **RENAME)
    lake.settings["exclude_tables"] = ["Accounts"]
    site.drain(simulator, lake)
    extend_backlog(simulator, 300)
    lake.settings["unrelated_tables"] = ["Members"]
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth(), lambda m: m["tableName"] != "Accounts")


@pytest.mark.parametrize("settings", HIDING, ids=str)
def test_older_changes_under_a_former_name_are_not_sent_in_the_clear(site, lake, settings):
    simulator = site.simulate(backlog=300, **RENAME)
    [(setting, [entry])] = settings.items()
    lake.settings[setting] = [entry.replace("Accounts", "Members")]
    message = site.start_bounded(simulator, lake).failure()
    assert "changes to table Accounts, which may be another name of table Members" in message
    assert "accounts" not in tables_of(lake)

    lake.settings[setting].append(entry)
    site.drain(simulator, lake)
    assert lake.records() and not shows_an_address(lake)


def test_a_rename_that_no_entry_depends_on_stops_nothing(site, lake):
    simulator = site.simulate(backlog=100, rate=1, live_changes=200, **RENAME)
    lake.settings |= {"exclude_columns": ["Email", "Transfers.Memo"]}
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 100)
    skip_ahead(simulator, 300)
    worker.wait_for_records(lake, 300)
    worker.stop()
    assert {"accounts", "members"} <= tables_of(lake) and not shows_an_address(lake)


@pytest.mark.slow
def test_a_rename_stops_every_task_of_a_cluster(site, broker, lake):
    simulator = site.simulate(backlog=100, rate=1, partitions=8, **RENAME)
    lake.settings |= HIDING[0]
    cluster = Cluster(site, broker, [connector(simulator, lake) | {"tasks": 2}])
    api = cluster.add()
    api.worker.wait_for_records(lake, 100)
    skip_ahead(simulator, 1000)
    wait_until(lambda: api.worker.log.count("Members has appeared") >= 2, "both tasks to stop")
    assert "members" not in tables_of(lake)


@pytest.mark.parametrize("capture", [WHOLE, "NEW_VALUES"])
@pytest.mark.parametrize("entry", ["Accounts.Balance", "Balance"])
def test_an_allow_list_withholds_all_else_and_what_is_new(site, tmp_path, entry, capture):
    simulator = site.simulate(rate=600, live_changes=400, schema_changes_every=100, capture=capture)
    mods = FileSink(tmp_path, include_columns=[entry])
    typed = TypedSink(tmp_path, "typed", include_columns=[entry], rows="lookup")
    plain = FileSink(tmp_path, "plain")
    worker = site.start(simulator, mods, typed, plain)
    worker.wait_for_records(plain, 400)
    worker.stop()
    accounts = [change for change in simulator.truth() if change["table"] == "Accounts"]
    assert len(mods.records()) == len(typed.records()) == len(accounts)
    assert {c["mod_type"] for c in accounts} == {"INSERT", "UPDATE", "DELETE"}
    rows = [record["after"] or record["before"] for record in typed.records()]
    assert {name for row in rows for name in row} == {"AccountId", "Balance"}
    values = [mod[side] for mod in mods.records() for side in ("oldValuesJson", "newValuesJson")]
    assert {name for row in filter(None, values) for name in json.loads(row)} == {"Balance"}
    assert re.search('new table Cards, with CardId, .*; sink "lake" withholds it', worker.log)


def test_a_snapshot_does_not_read_what_an_allow_list_withholds(site, lake):
    simulator = site.simulate(backlog=200, rate=0)
    lake.settings["include_columns"] = ["Balance"]
    site.start(simulator, lake, start="snapshot").wait_for_log("stream follows")
    assert {read["table"] for read in simulator.calls("StreamingRead")} == {"Accounts"}


def test_each_new_table_and_column_is_logged_once(site, tmp_path):
    simulator = site.simulate(backlog=50, rate=1, schema_changes_every=100)
    sink = JournalSink(tmp_path)

    def news(worker):
        return sorted(re.findall(r"new (?:table|column) ([\w.]+)", worker.log))

    worker = site.start(simulator, sink)
    worker.wait_for_records(sink, 50)
    skip_ahead(simulator, 310)
    worker.wait_for_records(sink, 355)
    assert news(worker.stop()) == ["Accounts.Nickname", "Cards"]
    skip_ahead(simulator, 200)
    end = simulator.wait_for_truth(555)[-1]["commit_timestamp"]
    assert news(site.drain(simulator, sink, end=end)) == ["Transfers.Fee"]
