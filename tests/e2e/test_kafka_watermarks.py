"""watermark_topic: whoever reads up to a record's offsets has every change up to its time."""

import contextlib
import json
import re
import time
from datetime import UTC, datetime

import pytest
from api import serve
from cluster import Cluster
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from kafka_watermarks import WatermarkSink
from scripted import ORIGIN, at, children, data
from test_query import query
from test_topic_created_again import replace_unseen
from truth import time_at, utc
from worker import connector

from simulator import wait_until

pytestmark = pytest.mark.slow

LEDGER = {"workload": "ledger", "rows": 40, "partitions": 6, "repartition_every": 60}
DELIVERIES = ["exactly-once", "at-least-once"]


def latest_commit(simulator):
    return simulator.truth()[-1]["commit_timestamp"]


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_the_offsets_hold_the_truth_through_kills_and_changes_of_the_tasks(site, broker, delivery):
    simulator = site.simulate(backlog=300, rate=100, live_changes=600, **LEDGER)
    bus = WatermarkSink(broker, delivery=delivery)
    for tasks in 1, 3, 2:
        site.configure_all([connector(simulator, bus) | {"tasks": tasks}])
        worker = site.run()
        bus.wait_for_next_mark(worker, max([latest_commit(simulator), *bus.times()]))
        worker.kill()
    end = utc(datetime.now(UTC))  # Past the stored position.
    site.configure_all([connector(simulator, bus, end=end) | {"tasks": 2}])
    site.run().wait()
    assert bus.times()[-1] >= end
    bus.assert_marks_hold(simulator.truth())


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("delivery", "fault"),
    [("exactly-once", "kill"), ("exactly-once", "freeze"), ("at-least-once", "kill")],
)
def test_three_workers_of_which_one_is_lost(site, broker, delivery, fault):
    simulator = site.simulate(backlog=300, rate=50, live_changes=1000, **LEDGER)
    bus = WatermarkSink(broker, delivery=delivery)
    shared = connector(simulator, bus) | {"tasks": 3}
    cluster = Cluster(site, broker, [shared], cluster={"session_timeout": "3s"})
    cluster.add(3)
    teller = cluster.settle(3)["bank", 0]
    bus.wait_for_mark(teller.worker, latest_commit(simulator))
    getattr(cluster, fault)(teller)
    cluster.settle(3)
    bus.wait_for_next_mark(cluster.members[0].worker, max(latest_commit(simulator), *bus.times()))
    if fault == "freeze":
        cluster.thaw(teller)
        cluster.settle(3)
    cluster.stop_all()
    bus.assert_marks_hold(simulator.truth())


def count_with_librdkafka(broker, mark):
    """Its consumers read committed records by default."""
    ends = {(t, int(p)): end for t, of in mark["offsets"].items() for p, end in of.items() if end}
    partitions, messages = [TopicPartition(*place, OFFSET_BEGINNING) for place in ends], []
    consumer = Consumer({"bootstrap.servers": broker.bootstrap, "group.id": "unused"})

    def is_there():
        messages.extend(iter(lambda: consumer.poll(0.05), None))
        return all(p.offset >= ends[p.topic, p.partition] for p in consumer.position(partitions))

    with contextlib.closing(consumer):
        consumer.assign(partitions)
        wait_until(is_there, "the consumer's position to reach the offsets")
    return len(messages)


def test_it_moves_at_a_bounded_rate_while_the_database_is_quiet(site, broker):
    simulator, bus = site.simulate(backlog=50, **LEDGER), WatermarkSink(broker)
    bus.settings["commit_interval"] = "5ms"
    site.configure(simulator, bus)
    site.check().wait()
    assert not broker.topics(bus.name + ".*")

    began, worker = time.monotonic(), site.run()
    first = mark = bus.wait_for_mark(worker, simulator.last_commit)
    for _ in range(3):
        mark = bus.wait_for_next_mark(worker, mark["watermark"])
    worker.stop()
    messages = broker.read(bus.marks_topic)
    assert len(messages) <= 2 + 4 * (time.monotonic() - began)
    assert {m["key"] for m in messages} == {f'{{"connector":"bank","sink":"{bus.name}"}}'}
    assert list(mark) == ["connector", "sink", "watermark", "offsets"]
    assert re.fullmatch(r"\S{19}\.\d{6}Z", mark["watermark"])
    # These offsets lie past the last transaction's markers.
    assert len(bus.reach(mark)) == len(bus.reach(first)) == 50
    assert count_with_librdkafka(broker, mark) == 50
    assert broker.describe(bus.marks_topic)["cleanup.policy"] == "compact"


@pytest.mark.parametrize("tasks", [1, 4])
def test_topics_of_other_tasks_and_of_earlier_runs_are_covered(site, broker, tasks):
    """No catalogue has these tables, so only their records tell of them."""
    tokens = [f"P{n}" for n in range(8)]
    partitions = {token: [data(2 + n) | {"table_name": token}] for n, token in enumerate(tokens)}
    partitions["root"] = [children(1, tokens, ["root"])]
    script = {"now": at(60), "origin": ORIGIN, "partitions": partitions}
    simulator, bus = site.simulate(script=script), WatermarkSink(broker)
    for end in at(20), at(30):
        site.configure_all([connector(simulator, bus, start=ORIGIN, end=end) | {"tasks": tasks}])
        site.run().wait()
        mark = bus.marks()[-1]
        assert mark["watermark"] >= end
        assert sorted(m["headers"]["table"] for m in bus.reach(mark)) == tokens


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_rewind_takes_it_back_and_a_replay_leaves_it_alone(site, broker, delivery):
    simulator, bus = site.simulate(backlog=100, **LEDGER), WatermarkSink(broker, delivery=delivery)
    since = time_at(simulator.truth(), 0.5)
    api = serve(site, [connector(simulator, bus)])
    first = bus.wait_for_mark(api.worker, simulator.last_commit)
    bus.wait_for_next_mark(api.worker, first["watermark"])
    api.stop()
    before = bus.times()
    site.spanline("replay", site.config, f"--from={since}", f"--to={simulator.last_commit}").wait()
    assert bus.count("settled") > 100
    assert bus.times() == before

    site.spanline("connectors", "rewind", "bank", "--to", since, "--url", api.url).wait()
    api.worker.stop()
    api = serve(site, [connector(simulator, bus, end=simulator.last_commit)])
    with contextlib.suppress(ConnectionError):  # The worker exits once it is at the end.
        api.resume()
    api.worker.wait()
    # At least once, the one that a run starts with is not told.
    latest = since if delivery == "exactly-once" else simulator.last_commit
    assert bus.times()[len(before)] <= latest < before[-1]


def test_dead_letters_that_are_sent_again_leave_it_alone(site, broker):
    simulator = site.simulate(backlog=5, **LEDGER)
    bus = WatermarkSink(broker, on_error="dead-letter")
    bus.settings["topic"] = bus.name
    broker.create(bus.name, "max.message.bytes=200")
    site.drain(simulator, bus)
    before = broker.read(bus.marks_topic)
    broker.ask("configure", bus.name, "max.message.bytes", 1 << 20)
    bus.settings["watermark_topic"] += "-new"
    site.configure(simulator, bus)
    site.spanline("dead-letters", "replay", site.config).wait()
    assert bus.count("settled") == 5
    assert broker.read(bus.marks_topic) == before != []
    assert broker.topics(bus.marks_topic + ".*") == [bus.marks_topic]


def list_topic(bus, topic):
    """As another task does once it has created the topic. Gives the key."""
    key = f"spanline/bank/{bus.name}/topic/{topic}"
    bus.broker.ask("send", bus.checkpoints, key, "=dXNlZA==")
    return key


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_it_is_withheld_while_a_listed_topic_is_absent_and_records_go_on(site, broker, delivery):
    simulator = site.simulate(backlog=50, **LEDGER)
    bus = WatermarkSink(broker, delivery=delivery, timeout="1h")
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    list_topic(bus, late := f"{bus.name}.Late")
    api = serve(site, [connector(simulator, bus)])
    bus.wait_for(api.worker, 50)
    cause = f"the watermark is withheld: topic {late}"
    api.worker.wait_until(lambda: cause in json.dumps(api.detail()), "the cause")
    assert not bus.marks()

    broker.create(late)
    assert late in bus.wait_for_mark(api.worker, simulator.last_commit)["offsets"]
    api.worker.wait_until(lambda: cause not in json.dumps(api.detail()), "the cause to pass")


def test_a_topic_that_stays_absent_leaves_the_list_and_the_last_watermark_comes(site, broker):
    simulator, bus = site.simulate(backlog=50, **LEDGER), WatermarkSink(broker, timeout="4s")
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    key = list_topic(bus, f"{bus.name}.Gone")
    site.drain(simulator, bus)
    assert bus.times()[-1] >= simulator.last_commit
    assert [m["value"] for m in broker.read(bus.checkpoints) if m["key"] == key][-1] is None


def test_a_listed_topic_that_the_account_may_not_see_stops_the_connector(site, broker):
    simulator, bus = site.simulate(backlog=50, **LEDGER), WatermarkSink(broker)
    bus.settings |= {"topic": bus.name, "delivery": "at-least-once"}
    bus.sign_in_with_fewest_rights()
    broker.create(bus.name)
    broker.create(bus.marks_topic, "cleanup.policy=compact")
    broker.create(hidden := f"hidden-{bus.name}")
    list_topic(bus, hidden)
    assert f"may not see topic {hidden}" in site.start_bounded(simulator, bus).failure()

    broker.ask("allow", "limited", "topic", hidden, "describe")
    worker = site.start(simulator, bus)
    assert hidden in bus.wait_for_mark(worker, simulator.last_commit)["offsets"]
    worker.stop()


@pytest.mark.unsanitized
def test_the_offsets_follow_a_topic_that_is_created_again(site, broker):
    site.env["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"
    simulator, bus = site.simulate(backlog=50, **LEDGER), WatermarkSink(broker)
    topic, worker = f"{bus.name}.Entries", site.start(simulator, bus)
    assert any(bus.wait_for_mark(worker, simulator.last_commit)["offsets"][topic].values())
    replace_unseen(broker, worker, topic)
    worker.wait_until(lambda: bus.marks()[-1]["offsets"].get(topic) == {"0": 0}, "new offsets")
    worker.stop()


def test_a_topic_that_cannot_keep_the_record_stops_the_connector(site, broker):
    simulator, bus = site.simulate(backlog=50, **LEDGER), WatermarkSink(broker)
    broker.create(bus.marks_topic, "max.message.bytes=300")
    site.configure(simulator, bus, end=simulator.last_commit)
    assert "the latest watermark would expire" in site.check().wait(1).output
    broker.ask("configure", bus.marks_topic, "cleanup.policy", "compact")
    message = site.run().failure()
    assert f"max.message.bytes of topic {bus.marks_topic} is 300. Raise the limit" in message

    broker.ask("configure", bus.marks_topic, "max.message.bytes", 1 << 20)
    site.run().wait()
    bus.assert_marks_hold(simulator.truth())


def test_a_topic_that_could_hold_other_records_is_refused(site, broker):
    simulator, bus = site.simulate(backlog=1), WatermarkSink(broker)
    for topic, expected in {
        f"{bus.name}_marks": "records could go to",
        bus.checkpoints: "must differ from checkpoint_topic",
        "a b": "must be up to 249",
    }.items():
        bus.settings["watermark_topic"] = topic
        site.configure(simulator, bus)
        assert re.search(f"watermark_topic: .*{expected}", site.check().failure(2))


def test_a_source_without_a_watermark_is_refused(site, broker):
    site.configure(site.simulate(backlog=1), WatermarkSink(broker), **query())
    assert "watermark_topic: this source reads rows" in site.check().failure(2)


@pytest.mark.heavy
def test_the_record_of_a_thousand_tables(site, broker):
    steps = [data(1 + n / 1000) | {"table_name": f"Table{n:04}"} for n in range(1000)]
    simulator = site.simulate(script={"now": at(60), "origin": ORIGIN, "partitions": {"P": steps}})
    bus = WatermarkSink(broker, partitions=1)
    site.drain(simulator, bus, start=ORIGIN, end=at(10))
    mark = bus.marks()[-1]
    size = len(json.dumps(mark, separators=(",", ":")))
    assert size <= 300 + sum(len(t) + 6 + 28 * len(ends) for t, ends in mark["offsets"].items())
    assert len(bus.reach(mark)) == 1000
