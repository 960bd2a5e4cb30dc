"""The simulator's histories for commit order: the ledger, skewed backlogs, a large transaction."""

import subprocess
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import chain, pairwise

import ledger
import pytest
from google_reader import GoogleReader
from truth import assert_exactly_once, time_at
from typed import PARTIAL, WHOLE, TypedSink, assert_mutations

from simulator import Simulator, binary

LEDGER = {"workload": "ledger", "rows": 16, "repartition_every": 80}


def truth_of(directory, **flags):
    with Simulator(directory, **flags) as simulator:
        return simulator.wait_for_truth(flags["backlog"] + flags.get("live_changes", 0))


def distinct(changes, name):
    return {change[name] for change in changes}


def grouped(changes, name):
    groups = defaultdict(list)
    for change in changes:
        groups[change[name]].append(change)
    return list(groups.values())


def time_of(change):
    return datetime.fromisoformat(change["commit_timestamp"])


def test_the_sum_is_zero_after_each_transaction_and_never_within_one(tmp_path, dialect):
    truth = truth_of(tmp_path, dialect=dialect, backlog=2000, rate=5000, live_changes=500, **LEDGER)
    transactions = ledger.transactions(truth)
    assert len(truth) == 2500
    assert set(ledger.running_totals(transactions)) == {0}
    assert ledger.is_balanced(truth)
    assert len(distinct(truth, "commit_timestamp")) < len(transactions)

    legs = [[change for change in t if ledger.balances([change])] for t in transactions]
    totals = ledger.running_totals([change] for change in chain(*legs))
    assert totals.count(0) == sum(map(bool, legs))
    for name in ("table", "partition_token"):
        assert sum(len(distinct(changes, name)) > 1 for changes in legs) > len(legs) / 3
    entry = next(change for change in truth if any(ledger.booked([change]).values()))
    assert not ledger.is_balanced([change for change in truth if change is not entry])


@pytest.mark.parametrize("watch", [None, "Accounts,Vaults"])
def test_a_backlog_of_any_length_ends_with_a_whole_transaction(tmp_path, watch):
    for backlog in range(1, 10):
        truth = truth_of(tmp_path, backlog=backlog, seed=backlog, watch=watch, **LEDGER)
        assert (len(truth), ledger.total(truth)) == (backlog, 0)


def test_an_aggregates_events_are_numbered_in_id_order_across_partitions(tmp_path):
    truth = truth_of(tmp_path, workload="ledger", backlog=3000)
    transactions = ledger.transactions(truth)
    events = ledger.outbox_events(chain(*transactions))
    assert distinct(events, "aggregatetype") == {"customer", "merchant", "branch"}
    for numbers in ledger.sequences(events).values():
        assert numbers == list(range(1, len(numbers) + 1))
    for changes in transactions:
        if changes[0]["transaction_tag"]:
            assert len(ledger.outbox_events(changes)) == 1

    rows = grouped([c | c["keys"] for c in truth if c["table"] == "Outbox"], "id")
    kinds = {tuple(change["mod_type"] for change in row) for row in rows}
    assert kinds == {("INSERT",), ("INSERT", "DELETE")}
    assert all(len(distinct(row, "commit_timestamp")) == len(row) for row in rows)
    for inserts in grouped([row[0] | row[0]["after"] for row in rows], "aggregateid"):
        assert len(distinct(inserts, "partition_token")) > 1


def test_a_read_in_the_past_has_the_balances_of_its_time(tmp_path):
    with Simulator(tmp_path, backlog=600, **LEDGER) as simulator:
        truth, reader = simulator.truth(), GoogleReader(simulator)
        at = time_at(truth, 0.5)
        bound = {"read_timestamp": datetime.fromisoformat(at)}
        read = {
            (table, key): balance
            for table, column in ledger.BALANCE_KEYS.items()
            for key, balance in reader.sql(f"SELECT {column}, Balance FROM {table}", **bound)
        }
    assert read == ledger.balances(c for c in truth if c["commit_timestamp"] <= at)


@pytest.mark.parametrize(
    ("capture", "mode"), list(zip([WHOLE, *PARTIAL], ["immutable", "mutable"] * 2, strict=True))
)
def test_spanline_delivers_the_ledger(site, tmp_path, lake, dialect, capture, mode):
    simulator = site.simulate(
        dialect=dialect, capture=capture, partition_mode=mode, backlog=500, **LEDGER
    )
    typed = TypedSink(tmp_path, "typed", rows="lookup")
    site.drain(simulator, lake, typed)
    truth = simulator.truth()
    assert_exactly_once(lake.records(), truth)
    assert_mutations(typed, truth)
    for records in (lake.records(), typed.records()):
        assert ledger.balances(records) == ledger.balances(truth)
        assert ledger.is_balanced(records)
    by_id = sorted(lake.records(), key=lambda mod: mod["id"])
    assert [(mod["serverTransactionId"], mod["recordSequence"]) for mod in by_id] == [
        (c["server_transaction_id"], c["record_sequence"])
        for c in chain(*ledger.transactions(truth))
    ]


def test_a_snapshot_amid_live_transfers_is_balanced(site, lake):
    simulator = site.simulate(backlog=300, rate=200, **LEDGER)
    worker = site.start(simulator, lake, start="snapshot")
    worker.wait_until(lambda: any(not mod["snapshot"] for mod in lake.records()), "a change")
    worker.stop()
    snapshot = [mod for mod in lake.records() if mod["snapshot"]]
    assert ledger.balances(snapshot) and ledger.is_balanced(snapshot)


SKEWED = {"workload": "uniform", "record_size": 1, "backlog_span": "12h"}


def test_each_partition_can_have_a_stretch_of_the_backlog_to_itself(site, lake):
    simulator = site.simulate(skew="stretches", partitions=50, backlog=500, **SKEWED)
    truth = simulator.truth()
    partitions = grouped(truth, "partition_token")
    assert list(map(len, partitions)) == [10] * 50
    assert all(time_of(a[-1]) < time_of(b[0]) for a, b in pairwise(partitions))
    assert timedelta(hours=11.9) < time_of(truth[-1]) - time_of(truth[0]) < timedelta(hours=12)
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), truth)


def test_equal_numbers_of_records_can_take_partitions_hours_apart(tmp_path):
    truth = truth_of(tmp_path, skew="rates", partitions=100, backlog=4000, **SKEWED)
    partitions = sorted(grouped(truth, "partition_token"), key=len)
    assert len(partitions) > 90 and len(partitions[-1]) > 50 * len(partitions[0])
    thirds = [time_of(changes[2]) for changes in partitions if len(changes) > 2]
    assert max(thirds) - min(thirds) > timedelta(hours=6)


@pytest.mark.parametrize(
    ("workload", "size", "most_rows", "mode"),
    [
        ("ledger", 700, 1, "immutable"),
        ("ledger", 701, 20, "mutable"),
        ("uniform", 700, 1, "mutable"),
        ("uniform", 700, 700, "immutable"),
    ],
)
def test_a_large_transaction_is_cut_into_records(site, lake, workload, size, most_rows, mode):
    flags = {"large_transaction": size, "max_record_rows": most_rows, "partition_mode": mode}
    simulator = site.simulate(workload=workload, backlog=size + 100, **flags)
    truth = simulator.truth()
    large = max(ledger.transactions(truth), key=len)
    assert (len(truth), large) == (size + 100, truth[50:-50])

    records, partitions = grouped(large, "record_sequence"), grouped(large, "partition_token")
    kinds = Counter((c["table"], c["mod_type"], c["partition_token"]) for c in large)
    assert len(records) == sum(-(-count // most_rows) for count in kinds.values())
    assert distinct(large, "number_of_records_in_transaction") == {len(records)}
    assert distinct(large, "number_of_partitions_in_transaction") == {len(partitions)} == {4}
    lasts = [c for c in large if c["is_last_record_in_transaction_in_partition"]]
    assert distinct(lasts, "record_sequence") == {p[-1]["record_sequence"] for p in partitions}
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), truth)
    assert ledger.is_balanced(lake.records())


def test_live_changes_go_on_at_once_after_a_large_transaction(tmp_path):
    flags = {"large_transaction": 2000, "large_transaction_after": 15, "live_changes": 2010}
    truth = truth_of(tmp_path, workload="uniform", backlog=10, rate=100, **flags)
    assert max(ledger.transactions(truth), key=len) == truth[15:-5]
    assert timedelta() < time_of(truth[-5]) - time_of(truth[15]) < timedelta(milliseconds=20)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--skew rates", "needs the uniform workload"),
        ("--backlog-span 1h", "needs a --backlog"),
        ("--backlog 10 --large-transaction 10", "needs the uniform or the ledger"),
        ("--large-transaction-after 10", "needs --large-transaction"),
        ("--workload ledger --backlog 9 --large-transaction 10", "must lie wholly in"),
        ("--workload ledger --backlog 9 --large-transaction 9 --capture-after 4=NEW_ROW", "fall"),
    ],
)
def test_bad_usage_is_explained(arguments, complaint):
    command = [binary("spanline-sim"), "--listen=127.0.0.1:0", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == 2 and complaint in done.stderr
