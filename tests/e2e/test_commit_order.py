"""order = "commit": whole transactions, in the order of their ids, as any plugin is given them."""

import random
from itertools import groupby

import ledger
import pytest
from bank_writer import BankWriter
from copies import ask, assert_backfilled, assert_snapshot, finish, serve_bank
from sinks import FileSink, JournalSink
from truth import assert_exactly_once, committed, time_at
from typed import WHOLE, TypedSink
from worker import connector

LEDGER = {"workload": "ledger", "rows": 40, "partitions": 6, "repartition_every": 60}
MODES = ["immutable", "mutable"]


def ordered(site, **settings):
    return JournalSink(site.directory, "journal", **{"order": "commit"} | settings)


def mutations(site, **settings):
    return ordered(site, format="mutation", **settings)


def assert_in_commit_order(sink):
    ids = [record["id"] for record in sink.records()]
    assert ids == sorted(set(ids))
    assert set(ledger.running_totals(sink.commits())) == {0}


def assert_numbered(records, truth):
    """The records are those of the truth's transactions, each with its place."""
    assert [
        (record["transaction"], record["transaction_index"], record["transaction_count"])
        for record in records
    ] == [
        (changes[0]["server_transaction_id"], index, len(changes))
        for changes in ledger.transactions(truth)
        for index in range(len(changes))
    ]


@pytest.mark.parametrize("mode", MODES)
def test_each_commit_holds_whole_transactions_through_kills(site, mode, dialect):
    live = {"backlog": 1500, "rate": 1500, "live_changes": 2500}
    simulator = site.simulate(partition_mode=mode, dialect=dialect, **live, **LEDGER)
    sink, lake = ordered(site, commit_interval="2ms"), FileSink(site.directory)
    site.configure(simulator, sink, lake)
    dice = random.Random(1)
    for _ in range(4):
        worker = site.run()
        worker.wait_for_records(sink, min(len(sink.records()) + dice.randrange(1, 700), 4000))
        worker.kill()
    truth = simulator.wait_for_truth(4000)
    site.drain(simulator, sink, lake, end=truth[-1]["commit_timestamp"])
    assert_in_commit_order(sink)
    assert_exactly_once(sink.records(), truth)
    assert_exactly_once(lake.records(), truth)


@pytest.mark.parametrize("encoding", ["avro", "json"])
def test_a_mutation_has_its_place_among_the_changes_that_pass_the_filters(site, encoding):
    simulator = site.simulate(backlog=1000, capture=WHOLE, **LEDGER)
    settings = {"encoding": encoding, "exclude_tables": ["Entries"]}
    sink = TypedSink(site.directory, order="commit", operations=["INSERT", "UPDATE"], **settings)
    by_row = TypedSink(site.directory, "rows", **settings)
    site.drain(simulator, sink, by_row)

    def read(sink):
        return sorted(sink.records(), key=lambda record: record["id"])

    kept = [c for c in simulator.truth() if c["table"] != "Entries" and c["mod_type"] != "DELETE"]
    assert_numbered(read(sink), kept)
    assert "transaction" not in read(by_row)[0]


@pytest.mark.parametrize(("first", "then"), [("row", "commit"), ("commit", "row")])
def test_a_sink_can_change_its_order(site, first, then):
    simulator = site.simulate(backlog=3000, throttle=2000, **LEDGER)
    worker = site.start(simulator, ordered(site, order=first, commit_interval="2ms"))
    sink = ordered(site, order=then)
    worker.wait_for_records(sink, 700)
    worker.kill()
    before = len(sink.records())
    site.drain(simulator, sink)
    assert_exactly_once(sink.records(), simulator.truth())
    ids = [record["id"] for record in sink.records()]
    in_commit_order = ids[:before] if first == "commit" else ids[before:]
    assert in_commit_order == sorted(in_commit_order)


@pytest.mark.parametrize("mode", MODES)
def test_a_bounded_run_delivers_its_last_commit_time_and_the_next_goes_on(site, mode):
    simulator = site.simulate(backlog=900, partition_mode=mode, **LEDGER)
    sink, truth = ordered(site), simulator.truth()
    for fraction in 0.3, 0.6, 0.999:
        end = time_at(truth, fraction)
        site.drain(simulator, sink, end=end)
        assert_exactly_once(sink.records(), truth, committed(until=end))
    assert_in_commit_order(sink)


@pytest.mark.parametrize("skew", ["stretches", "rates"])
def test_partitions_that_are_ahead_wait_and_do_not_stop_the_slowest(site, skew):
    shape = {"partitions": 100, "backlog": 9000, "backlog_span": "12h", "skew": skew}
    simulator = site.simulate(workload="uniform", **shape)
    sink = ordered(site)
    # With nowhere to spill to, only waiting can keep 11 MB of changes within a quarter of this.
    site.env["TMPDIR"] = site.directory / "missing"
    site.drain(simulator, sink, worker={"memory": "24MiB"}, heartbeat="500ms")
    ids = [record["id"] for record in sink.records()]
    assert (len(ids), ids) == (9000, sorted(set(ids)))


def simulate_large_transaction(site, **flags):
    return site.simulate(backlog=4200, large_transaction=4000, capture=WHOLE, **LEDGER | flags)


@pytest.mark.parametrize("rows", [1, 4000])
def test_a_transaction_that_does_not_fit_in_memory_goes_to_disk(site, rows):
    simulator = simulate_large_transaction(site, max_record_rows=rows)
    sink = mutations(site, commit_interval="1ms")
    site.drain(simulator, sink, worker={"memory": "1MiB"})
    assert_in_commit_order(sink)
    assert_numbered(sink.records(), simulator.truth())
    for records in sink.commits():
        assert records[-1]["transaction_index"] + 1 == records[-1]["transaction_count"]
    assert not list(site.state_dir.glob(".spanline-*"))


def test_a_transaction_that_does_not_fit_on_disk_is_named_and_not_split(site):
    simulator = simulate_large_transaction(site)
    large = max(ledger.transactions(simulator.truth()), key=len)[0]
    sink, spill = mutations(site), site.directory / "spill"
    site.env["TMPDIR"] = spill
    message = site.start_bounded(simulator, sink, worker={"memory": "4MiB"}).failure()
    for part in (large["server_transaction_id"], str(spill), "set TMPDIR", "raise worker.memory"):
        assert part in message
    assert large["server_transaction_id"] not in {r["transaction"] for r in sink.records()}

    check = site.check().wait(1)
    assert "set TMPDIR" in check.output + check.log

    spill.mkdir()
    site.drain(simulator, sink, worker={"memory": "1MiB"})
    assert_numbered(sink.records(), simulator.truth())


def test_several_tasks_are_refused_with_the_reason(site):
    simulator = site.simulate(backlog=1, **LEDGER)
    site.configure_all([connector(simulator, ordered(site)) | {"tasks": 2}])
    message = site.check().failure(2)
    assert 'order: "commit" needs one task to read every partition' in message
    assert 'Set tasks = 1, or order = "row"' in message


@pytest.mark.parametrize("mode", MODES)
def test_a_sink_that_is_added_beside_one_in_row_order_begins_with_a_whole_transaction(site, mode):
    faults = ["kind=silent,partition=0,after=2,times=0"]
    simulator = site.simulate(backlog=2000, partition_mode=mode, faults=faults, **LEDGER)
    first, added = JournalSink(site.directory, "first"), mutations(site, rows="captured")
    worker = site.start(simulator, first)
    worker.wait_for_records(first, 100)
    worker.stop()
    simulator.restart(faults=[])
    site.drain(simulator, first, added)
    since = added.records()[0]["commit_timestamp"]
    assert since < max(record["commitTimestamp"] for record in first.records()[:100])
    assert_numbered(
        added.records(), [c for c in simulator.truth() if c["commit_timestamp"] >= since]
    )
    assert_exactly_once(first.records(), simulator.truth())


def assert_rows_stand_between_transactions(records):
    """A table's row comes after every change up to its time, and before any later one."""
    times = [(record["commitTimestamp"], record["snapshot"]) for record in records]
    assert times == sorted(times)


def test_a_snapshots_rows_come_before_the_transactions(site):
    simulator = site.simulate(backlog=600, rate=300, **LEDGER)
    sink = ordered(site)
    api = serve_bank(site, simulator, sink, start="snapshot")
    api.worker.wait_until(lambda: sum(not r["snapshot"] for r in sink.records()) > 100, "changes")
    until = finish(api, simulator, "snapshot")
    assert_snapshot(sink.records(), simulator.truth(), until)
    assert_rows_stand_between_transactions(sink.records())
    totals = zip(ledger.running_totals(sink.commits()), sink.commits(), strict=True)
    assert {total for total, records in totals if not records[-1]["snapshot"]} == {0}


def test_a_backfills_rows_split_no_transaction(site):
    simulator = site.simulate(backlog=600, rate=300, throttle_rows=200, **LEDGER)
    sink = ordered(site)
    api = serve_bank(site, simulator, sink)
    ask(api, tables=["Accounts", "Entries"])
    until = finish(api, simulator)
    truth = simulator.truth()
    assert_backfilled(sink.records(), truth, until, since="", tables=["Accounts", "Entries"])
    assert_rows_stand_between_transactions(sink.records())
    assert set(ledger.running_totals(sink.commits())) == {0}


def test_a_row_that_is_read_from_its_table_has_no_transaction(site):
    simulator = site.simulate(backlog=100, capture=WHOLE, **LEDGER)
    sink = mutations(site)
    site.start(simulator, sink, start="snapshot", end="snapshot").wait()
    fields = "transaction", "transaction_index", "transaction_count"
    assert {tuple(record[name] for name in fields) for record in sink.records()} == {(None,) * 3}


def test_a_query_has_no_commit_order(site):
    simulator = site.simulate(workload="tickets", backlog=1)
    query = {"query": "SELECT * FROM Tickets", "table": "Tickets", "key": ["TicketId"]}
    not_a_stream = {"type": "spanner-query", "stream": None, "start": None, "heartbeat": None}
    site.configure(simulator, ordered(site), **query, **not_a_stream)
    assert "reads rows, which have no transactions" in site.check().failure(2)


@pytest.mark.emulator
def test_transactions_on_googles_emulator_arrive_whole_through_kills(site, spanner):
    writer, sink = BankWriter(spanner, pause_seconds=0.01), mutations(site, rows="captured")
    spanner.create_stream()
    site.configure(spanner, sink, start=spanner.now())
    with writer:
        for _ in range(3):
            worker = site.run()
            worker.wait_for_records(sink, len(sink.records()) + 30)
            worker.kill()
    site.start(spanner, sink, end=spanner.now()).wait()

    ids = [record["id"] for record in sink.records()]
    assert ids == sorted(set(ids))
    for records in sink.commits():
        for _, changes in groupby(records, lambda record: record["transaction"]):
            places = [(c["transaction_index"], c["transaction_count"]) for c in changes]
            assert places == [(index, len(places)) for index in range(len(places))]
    assert len({record["transaction"] for record in sink.records()}) == len(spanner.commits)


def test_the_temporary_file_has_a_bound(site):
    simulator, sink = simulate_large_transaction(site), mutations(site)
    worker = site.start_bounded(simulator, sink, worker={"memory": "1MiB", "max_spill": "1MiB"})
    assert "raise worker.max_spill" in worker.failure()
    site.drain(simulator, sink, worker={"memory": "1MiB", "max_spill": "16MiB"})
    assert_numbered(sink.records(), simulator.truth())
