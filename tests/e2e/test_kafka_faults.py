"""Nothing is lost, repeated or reordered in Kafka when workers and the broker fail."""

import random
import re
import shutil
import signal
import time

import pytest
from kafka_relay import Relay
from kafka_sink import KafkaSink
from pubsub_fake import PubSubFake, PubSubSink
from sinks import FileSink
from truth import assert_at_least_once, assert_exactly_once
from worker import CLOSED_PORT

from simulator import wait_until

slow, unsanitized = pytest.mark.slow, pytest.mark.unsanitized

CHANGES = 3000
SHORT_TRANSACTIONS = ["transaction.timeout.ms=1500"]


def history(site, seed, throttle=300):
    return site.simulate(
        seed=seed, backlog=CHANGES, rows=16, repartition_every=100, throttle=throttle
    )


def finish(site, simulator, *sinks, **settings):
    simulator.restart(throttle=0)
    site.drain(simulator, *sinks, **settings)
    return simulator.truth()


def wait_for_open_transaction(worker, bus):
    """Freezes the worker at a moment when the broker holds records that are not committed."""

    def frozen_within_one():
        worker.process.send_signal(signal.SIGSTOP)
        if bus.count("uncommitted") > bus.count() > 0:
            return True
        worker.process.send_signal(signal.SIGCONT)
        time.sleep(0.05)
        return False

    worker.wait_until(frozen_within_one, "an open transaction")


@slow
@unsanitized
@pytest.mark.parametrize(("delivery", "seed"), [("exactly-once", 1), ("at-least-once", 2)])
def test_kill_9(site, broker, tmp_path, delivery, seed):
    chance = random.Random(seed)
    simulator = history(site, seed)
    bus = KafkaSink(broker, delivery=delivery, commit_interval="150ms")
    lake = FileSink(tmp_path)
    site.configure(simulator, bus, lake)
    for _ in range(5):
        sent = bus.count("uncommitted")
        worker = site.run()
        bus.wait_for(worker, sent + 1, "uncommitted")
        time.sleep(chance.uniform(0, 0.3))
        worker.kill()
        if chance.random() < 0.5:
            worker = site.run()
            time.sleep(chance.uniform(0, 0.8))  # While it claims, fences or restores.
            worker.kill()
    assert 0 < bus.count() < CHANGES

    truth = finish(site, simulator, bus, lake)
    judge = assert_exactly_once if delivery == "exactly-once" else assert_at_least_once
    judge(bus.records(), truth)
    assert_exactly_once(lake.records(), truth)
    assert bus.count("uncommitted") > CHANGES, "no kill fell between a write and its commit"


@slow
def test_one_connector_feeds_files_kafka_and_pubsub_through_a_kill(site, broker, lake):
    simulator = history(site, 9)
    fake = site.enter_context(PubSubFake())
    fake.create_topic()
    site.env |= fake.env
    bus, feed = KafkaSink(broker), PubSubSink(fake)
    worker = site.start(simulator, lake, bus, feed)
    bus.wait_for(worker, 1)
    worker.kill()
    assert bus.count() < CHANGES

    truth = finish(site, simulator, lake, bus, feed)
    assert_exactly_once(lake.records(), truth)
    assert_exactly_once(bus.records(), truth)
    assert_at_least_once(feed.records(), truth)


def test_a_worker_goes_on_from_kafka_alone_when_state_dir_is_deleted(site, broker):
    simulator = history(site, 3)
    bus = KafkaSink(broker, commit_interval="300ms")
    worker = site.start(simulator, bus)
    wait_for_open_transaction(worker, bus)
    worker.kill()
    assert bus.count() < CHANGES
    shutil.rmtree(site.state_dir)
    truth = finish(site, simulator, bus, start="now")
    assert_exactly_once(bus.records(), truth)


@unsanitized
def test_another_writers_open_transaction_hides_no_entry(site, broker):
    simulator = site.simulate(backlog=300, throttle=1)
    bus = KafkaSink(broker, timeout="3s")
    worker = site.start(simulator, bus)
    bus.wait_for(worker, 1)
    broker.ask("hold", bus.checkpoints)
    assert bus.count() < 300
    simulator.restart(throttle=0)
    bus.wait_for(worker, 300)
    worker.stop()

    shutil.rmtree(site.state_dir)
    worker = site.start_bounded(simulator, bus)
    worker.wait_for_log("another writer's transaction is still open")
    broker.ask("release", bus.checkpoints)
    worker.wait()
    assert_exactly_once(bus.records(), simulator.truth())


@unsanitized
def test_workers_with_different_names_share_the_checkpoint_topic(site, broker):
    simulator = site.simulate(backlog=100)
    bus = KafkaSink(broker)
    workers = []
    for name in "east", "west":
        own = {"name": name, "state_dir": site.directory / name}
        workers.append(site.start(simulator, bus, worker=own))
        bus.wait_for(workers[-1], 100 * len(workers))
    assert not [line for worker in workers for line in worker.stop().messages("warn")]
    assert bus.count("settled") == 200


@slow
@unsanitized
def test_a_transaction_that_times_out_is_sent_again(site, broker):
    simulator = history(site, 4, throttle=600)
    bus = KafkaSink(broker, commit_interval="300ms", properties=SHORT_TRANSACTIONS)
    worker = site.start_bounded(simulator, bus)
    wait_for_open_transaction(worker, bus)
    assert bus.count("settled") < CHANGES
    worker.process.send_signal(signal.SIGCONT)
    assert any("trying again" in line for line in worker.wait().messages("warn"))
    assert_exactly_once(bus.records(), simulator.truth())
    assert bus.count("uncommitted") > CHANGES


@slow
@unsanitized
def test_a_commit_interval_beyond_the_transaction_timeout_still_commits(site, broker):
    simulator = site.simulate(backlog=40)
    bus = KafkaSink(broker, commit_interval="4s", properties=SHORT_TRANSACTIONS)
    worker = site.start(simulator, bus)
    bus.wait_for(worker, 40)
    assert "Keep commit_interval well below" in worker.stop().log
    assert_exactly_once(bus.records(), simulator.truth())


@pytest.mark.parametrize("timed_out", [False, pytest.param(True, marks=[slow, unsanitized])])
def test_a_frozen_old_worker_that_wakes_stays_out(site, broker, timed_out):
    simulator = history(site, 5, throttle=400)
    properties = SHORT_TRANSACTIONS if timed_out else None
    bus = KafkaSink(broker, commit_interval="300ms", properties=properties)
    old = site.start(simulator, bus)
    wait_for_open_transaction(old, bus)
    committed = bus.count("settled" if timed_out else "committed")

    bus.settings["properties"] = None
    new = site.start(simulator, bus, worker={"state_dir": site.directory / "new"})
    bus.wait_for(new, committed + 1)
    old.process.send_signal(signal.SIGCONT)
    assert "fenced: a newer worker writes as spanline/bank/" in old.failure()

    bus.wait_for(new, CHANGES)
    assert not new.stop().messages("warn")
    assert_exactly_once(bus.records(), simulator.truth())


@slow
@unsanitized
def test_a_broker_restart(site, broker):
    """The patient sink rides it out. The others give up, say why, and start over."""
    simulator = history(site, 6, throttle=500)
    patient, hasty = KafkaSink(broker), KafkaSink(broker, timeout="1s")
    plain = KafkaSink(broker, timeout="1s", delivery="at-least-once")
    workers = []
    for sink in patient, hasty, plain:
        workers.append(
            site.start(simulator, sink, worker={"state_dir": site.directory / sink.name})
        )
        sink.wait_for(workers[-1], 1)
    assert max(sink.count() for sink in (patient, hasty, plain)) < CHANGES

    broker.kill()
    try:
        for worker in workers[1:]:
            worker.wait_for_log(f"no progress with the brokers at {re.escape(broker.bootstrap)}")
    finally:
        broker.start()
    for sink, worker in zip([patient, hasty, plain], workers, strict=True):
        sink.wait_for(worker, CHANGES)
    wait_until(lambda: len({r["id"] for r in plain.records()}) == CHANGES, "every change")
    for worker in workers:
        worker.stop()
    assert_exactly_once(patient.records(), simulator.truth())
    assert_exactly_once(hasty.records(), simulator.truth())
    assert_at_least_once(plain.records(), simulator.truth())


@unsanitized
def test_a_kill_right_after_a_commit_repeats_nothing(site, broker):
    simulator = history(site, 8, throttle=100)
    relay = site.enter_context(Relay(broker))
    bus = KafkaSink(broker, bootstrap_servers=relay.address, commit_interval="300ms")
    for _ in range(3):
        worker = site.start(simulator, bus)
        bus.wait_for(worker, bus.count() + 1)
        relay.losses.append("reply")  # So the worker does nothing more after that commit.
        worker.wait_until(lambda: not relay.losses, "a commit")
        worker.kill()
    truth = finish(site, simulator, bus)
    assert_exactly_once(bus.records(), truth)


@slow
def test_a_commit_that_times_out_whether_or_not_it_was_applied(site, broker):
    simulator = history(site, 7, throttle=100)
    relay = site.enter_context(Relay(broker))
    bus = KafkaSink(broker, bootstrap_servers=relay.address, timeout="3s", commit_interval="200ms")
    worker = site.start(simulator, bus)
    for failures, loss in enumerate(["reply", "request"], 1):
        bus.wait_for(worker, bus.count() + 1)
        relay.losses.append(loss)
        worker.wait_until(
            lambda n=failures: worker.log.count("commit a transaction: no progress") == n, loss
        )
    simulator.restart(throttle=0)
    bus.wait_for(worker, CHANGES)
    worker.stop()
    assert_exactly_once(bus.records(), simulator.truth())


def test_brokers_that_are_down_are_named(site, broker):
    bus = KafkaSink(broker, bootstrap_servers=CLOSED_PORT, timeout="1s")
    worker = site.start(site.simulate(backlog=10), bus)
    worker.wait_for_log(f"brokers at {CLOSED_PORT} for 1.*connection refused.*trying again")
    assert "connection refused" in site.check().wait(1).output


def test_a_wait_for_brokers_does_not_hold_up_a_stop(site, broker):
    bus = KafkaSink(
        broker, bootstrap_servers=CLOSED_PORT, timeout="1h", properties=["debug=broker"]
    )
    worker = site.start(site.simulate(backlog=10), bus, worker={"log_level": "debug"})
    worker.wait_for_log("Connection refused")
    assert not worker.stop().messages("error")
