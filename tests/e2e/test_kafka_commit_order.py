"""order = "commit" on a real broker: each Kafka transaction holds whole ones of Spanner's."""

import random
import re
from pathlib import Path

import ledger
import pytest
from kafka_relay import Relay
from kafka_sink import KafkaSink
from truth import assert_exactly_once
from typed import WHOLE

pytestmark = pytest.mark.slow

LEDGER = {"workload": "ledger", "rows": 40, "partitions": 6, "repartition_every": 60}
PLACE = ["transaction", "transaction_index", "transaction_count"]


def ordered(broker, **settings):
    return KafkaSink(broker, **{"order": "commit", "partitions": 1, "encoding": "json"} | settings)


def commits(bus):
    """The records of each Kafka transaction. Its marker leaves a gap in the offsets."""
    groups, previous = [], None
    for message in bus.messages():
        if message["offset"] - 1 != previous:
            groups.append([])
        groups[-1].append(bus.decode(message["value"]))
        previous = message["offset"]
    return groups


def places(messages):
    return [[message["headers"][name] for name in PLACE] for message in messages]


def places_in(truth):
    return [
        [changes[0]["server_transaction_id"], str(index), str(len(changes))]
        for changes in ledger.transactions(truth)
        for index in range(len(changes))
    ]


@pytest.mark.parametrize("mode", ["immutable", "mutable"])
def test_the_balances_add_up_to_zero_at_every_commit_through_kills(site, broker, mode):
    simulator = site.simulate(
        backlog=1000, rate=1500, live_changes=3000, partition_mode=mode, **LEDGER
    )
    bus = ordered(broker, commit_interval="5ms", exclude_tables=["Entries"])
    site.configure(simulator, bus)
    dice = random.Random(1)
    for step in range(3):
        worker = site.run()
        bus.wait_for(worker, 500 * step + dice.randrange(100, 500))
        worker.kill()
    truth = simulator.wait_for_truth(4000)
    site.drain(simulator, bus, end=truth[-1]["commit_timestamp"])

    assert set(ledger.running_totals(commits(bus))) == {0}
    assert_exactly_once(bus.records(), truth, lambda mod: mod["tableName"] != "Entries")
    assert places(bus.messages()) == places_in([c for c in truth if c["table"] != "Entries"])


def test_a_tombstone_has_its_deletes_place_and_a_row_from_a_table_has_none(site, broker):
    simulator = site.simulate(backlog=400, capture=WHOLE, **LEDGER)
    bus, rows = ordered(broker, tombstones=True), ordered(broker)
    site.drain(simulator, bus)
    messages = bus.messages()
    tombstones = [n for n, message in enumerate(messages) if message["value"] is None]
    assert tombstones
    assert places(messages[n] for n in tombstones) == places(messages[n - 1] for n in tombstones)

    worker = site.start(
        simulator, rows, start="snapshot", worker={"state_dir": site.directory / "s"}
    )
    rows.wait_for(worker, 1)
    worker.stop()
    assert {tuple(m["headers"]) for m in rows.messages()} == {("table", "op", "id")}


def slow_sink(site, broker, timeout_ms):
    """Its brokers take at most 25 records in 20 ms."""
    relay = site.enter_context(Relay(broker, 0.02))
    properties = ["queue.buffering.max.messages=25", "linger.ms=1"]
    properties.append(f"transaction.timeout.ms={timeout_ms}")
    return ordered(broker, bootstrap_servers=relay.address, properties=properties), relay


@pytest.mark.parametrize("remedy", ["timeout", pytest.param("order", marks=pytest.mark.heavy)])
def test_a_transaction_that_outlasts_the_timeout_is_named_and_not_split(site, broker, remedy):
    simulator = site.simulate(backlog=2600, large_transaction=2500, **LEDGER)
    large = max(ledger.transactions(simulator.truth()), key=len)[0]["server_transaction_id"]
    bus, _ = slow_sink(site, broker, 1000)
    message = site.start_bounded(simulator, bus).failure()
    assert re.search(f"transaction {re.escape(large)}, committed at .*, has 2500 changes", message)
    assert "Raise transaction.timeout.ms" in message
    assert large not in {m["headers"]["transaction"] for m in bus.messages()}

    if remedy == "timeout":
        bus.settings["properties"][-1] = "transaction.timeout.ms=600000"
    else:
        bus.settings["order"] = "row"
    site.drain(simulator, bus)
    assert_exactly_once(bus.records(), simulator.truth())


def test_one_that_fits_a_write_is_named_too(site, broker):
    simulator = site.simulate(backlog=110, large_transaction=100, **LEDGER)
    bus, _ = slow_sink(site, broker, 1000)
    bus.settings["properties"][0] = "queue.buffering.max.messages=1"
    assert "has 100 changes" in site.start_bounded(simulator, bus).failure()


@pytest.mark.heavy
def test_outages_within_a_large_transaction_are_waited_out(site, broker):
    simulator = site.simulate(backlog=5100, large_transaction=5000, **LEDGER)
    bus, relay = slow_sink(site, broker, 10000)
    worker = site.start_bounded(simulator, bus)
    for outage in range(1, 4):
        bus.wait_for(worker, bus.count("uncommitted") + 700, "uncommitted")
        relay.delay = 15
        worker.wait_until(lambda n=outage: worker.log.count("trying again") >= n, "a retry")
        relay.delay = 0.02 if outage < 3 else 0
    worker.wait()
    assert_exactly_once(bus.records(), simulator.truth())


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_a_transaction_of_80000_rows_takes_no_more_memory_than_the_budget_and_the_queue(
    site, broker
):
    shape = {"workload": "uniform", "record_size": "2KiB", "partitions": 4, "truth": False}
    simulator = site.simulate(backlog=80100, large_transaction=80000, **shape)
    bus = ordered(broker)
    worker = site.start(simulator, bus, worker={"memory": "16MiB"})
    bus.wait_for(worker, 80100)
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    peak_mib = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10
    print(f"peak: {peak_mib} MiB")
    assert not worker.stop().messages("warn")
    assert peak_mib < 120, "the transaction has over 160 MiB"
