"""What the Kafka sink does for a whole batch at once: topics, schemas and partitions."""

import threading

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions
from kafka_sink import KafkaSink
from registry_server import Registry
from scripted import ORIGIN, at, data

BOUNDS = {"start": ORIGIN, "end": at(10)}


def one_write(site, changes):
    """The changes share a commit time, so in commit order they are written together."""
    steps = [
        data(1) | {"record_sequence": f"{n:08}", "number_of_records_in_transaction": len(changes)}
        for n in range(len(changes))
    ]
    steps = [step | change for step, change in zip(steps, changes, strict=True)]
    return site.simulate(script={"now": at(60), "origin": ORIGIN, "partitions": {"P": steps}})


def tables(count):
    return [{"table_name": f"T{n}"} for n in range(count)]


def row(key, value=""):
    return {"mods": [{"keys": {"K": str(key)}, "new_values": {"V": value}, "old_values": {}}]}


def sink_by_table(broker, **settings):
    bus = KafkaSink(broker, partitions=1, order="commit", **settings)
    bus.settings["topic"] += ".{table}"
    return bus


@pytest.mark.unsanitized
def test_a_few_missing_topics_are_created_in_one_request(site, broker):
    bus = sink_by_table(broker, properties=["debug=protocol"])
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    broker.create(f"{bus.name}.T2")
    worker = site.drain(one_write(site, tables(5)), bus, worker={"log_level": "debug"}, **BOUNDS)
    assert worker.log.count("Sent CreateTopicsRequest") == 1
    assert worker.log.count("created topic") == 4
    assert sorted(m["topic"] for m in bus.messages()) == [f"{bus.name}.T{n}" for n in range(5)]


class WaitingRegistry(Registry):
    """Answers nothing until it has had two requests at once, or has waited in vain."""

    def __init__(self):
        super().__init__()
        self.has_had_two, self._alone = threading.Event(), threading.Lock()
        self.has_waited_in_vain = False

    def answer(self, *request):
        if self._alone.acquire(blocking=False):
            self.has_waited_in_vain = not self.has_had_two.wait(20)
        self.has_had_two.set()
        return super().answer(*request)


def test_many_tables_schemas_are_registered_side_by_side_within_a_rate_limit(site, broker):
    registry = site.enter_context(WaitingRegistry())
    registry.refusals = [(42901, "Too many requests")] * 4
    bus = sink_by_table(broker, schema_registry=registry.url)
    worker = site.drain(one_write(site, tables(12)), bus, **BOUNDS)
    assert not registry.has_waited_in_vain
    assert not registry.refusals
    assert "Too many requests" not in worker.log
    messages = bus.messages()
    assert len(messages) == 12
    for message in messages:
        [number] = registry.subjects[f"{message['topic']}-value"]
        assert message["value"][:5] == b"\0" + number.to_bytes(4)


def test_large_and_small_records_arrive_whole_and_each_partition_in_commit_order(site, broker):
    sizes = [10, 20, 30, 9000, 10, 20, 5000, 7000, 10, 20] * 5
    values = [chr(ord("a") + n % 26) * size for n, size in enumerate(sizes)]
    bus = KafkaSink(broker, order="commit", properties=["batch.size=4096"])
    site.drain(one_write(site, [row(n, value) for n, value in enumerate(values)]), bus, **BOUNDS)
    places = [(m["partition"], int(m["headers"]["transaction_index"])) for m in bus.messages()]
    assert sorted(places, key=lambda place: place[0]) == sorted(places)
    assert len({partition for partition, _ in places}) == 3
    mods = {mod["keysJson"]: mod["newValuesJson"] for mod in bus.records()}
    assert mods == {f'{{"K":"{n}"}}': f'{{"V":"{value}"}}' for n, value in enumerate(values)}


@pytest.mark.unsanitized
def test_partitions_that_are_added_under_a_running_sink_are_used(site, broker):
    bus = KafkaSink(broker, partitions=1, properties=["topic.metadata.refresh.interval.ms=100"])
    simulator = site.simulate(workload="uniform", backlog=20, rate=200, rows_per_record=10)
    worker = site.start(simulator, bus)
    bus.wait_for(worker, 20)
    admin = AdminClient({"bootstrap.servers": broker.bootstrap})
    admin.create_partitions([NewPartitions(bus.name, 5)])[bus.name].result()

    def has_a_whole_record_in_the_new_partitions():
        """Ten rows share a commit, and so a batch. Not only the first must move."""
        moved = [m["timestamp"] for m in bus.messages() if m["partition"] > 0]
        return any(moved.count(timestamp) > 5 for timestamp in moved)

    worker.wait_until(has_a_whole_record_in_the_new_partitions, "the new partitions")
