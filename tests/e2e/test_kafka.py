"""What the Kafka sink writes to a real broker, read back by Kafka's own Java consumer."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from kafka_sink import KafkaSink
from sinks import json_lines
from truth import assert_at_least_once, assert_exactly_once, expected_mods
from worker import tool

from simulator import REPOSITORY

slow, unsanitized = pytest.mark.slow, pytest.mark.unsanitized


def test_records_have_their_key_time_headers_and_the_java_producers_partition(site, broker):
    simulator = site.simulate(backlog=400, repartition_every=50)
    bus = KafkaSink(broker, topic=None, partitions=7, topic_config=["retention.ms=123456789"])
    bus.topics = r"b-1\..*"
    site.drain(simulator, bus, name="b-1")
    assert_exactly_once(bus.records(), simulator.truth())

    messages = bus.messages()
    broker.create("by-java", partitions=7)
    [placed] = broker.ask("place", "by-java", *{message["key"] for message in messages})
    assert len(set(placed.values())) == 7
    for message in messages:
        mod = bus.decode(message["value"])
        since_epoch = datetime.fromisoformat(mod["commitTimestamp"]) - datetime.fromtimestamp(
            0, UTC
        )
        assert message["topic"] == f"b-1.{mod['tableName']}"
        assert message["key"] == mod["keysJson"]
        assert message["partition"] == placed[message["key"]]
        assert message["timestamp"] == since_epoch // timedelta(milliseconds=1)
        assert message["headers"] == {
            "table": mod["tableName"],
            "op": mod["modType"],
            "id": mod["id"],
        }
    assert broker.describe("b-1.Accounts")["retention.ms"] == "123456789"
    assert broker.describe(bus.checkpoints)["cleanup.policy"] == "compact"


@unsanitized
def test_a_tombstone_follows_each_delete_and_json_goes_bare(site, broker):
    simulator = site.simulate(backlog=300)
    bus = KafkaSink(broker, encoding="json", tombstones=True, delivery="at-least-once")
    site.drain(simulator, bus)
    assert_exactly_once(bus.records(), simulator.truth())
    assert not broker.topics(bus.checkpoints)

    rows = defaultdict(list)
    for message in bus.messages():
        rows[message["headers"]["table"], message["key"]].append(message)
    deletes = sum(change["mod_type"] == "DELETE" for change in simulator.truth())
    assert bus.count() == 300 + deletes > 300
    for row in rows.values():
        ids = [message["headers"]["id"] for message in row]
        assert ids == sorted(set(ids))
        for before, after in zip(row, [*row[1:], None], strict=True):
            if before["value"] and before["headers"]["op"] == "DELETE":
                assert after["value"] is None
                assert after["headers"]["id"] == before["headers"]["id"] + "-tombstone"

    printed = json_lines(
        tool(REPOSITORY / "tests/services/kafka/consume.sh", broker.bootstrap, bus.topics)
    )
    assert len(printed) == bus.count()


@unsanitized
def test_a_full_queue_holds_the_writer_back(site, broker):
    simulator = site.simulate(backlog=1500)
    tuning = ["queue.buffering.max.messages=16", "linger.ms=1", "compression.type=lz4"]
    bus = KafkaSink(broker, properties=tuning)
    assert not site.drain(simulator, bus).messages("warn")
    assert_exactly_once(bus.records(), simulator.truth())


@unsanitized
def test_a_missing_topic_is_named_and_not_left_to_the_broker_to_create(site, broker):
    simulator = site.simulate(backlog=20)
    bus = KafkaSink(broker, create_topics=False)
    broker.create(bus.checkpoints, "cleanup.policy=compact", partitions=4)
    site.configure(simulator, bus, end=simulator.last_commit)
    assert f"topics do not exist: {bus.name}. " in site.check().wait(1).output
    assert f"topic {bus.name}: it does not exist" in site.run().failure()
    assert not broker.topics(bus.topics)

    broker.create(bus.name)
    site.run().wait()
    assert_exactly_once(bus.records(), simulator.truth())
    assert {message["partition"] for message in broker.read(bus.checkpoints)} == {0}


@unsanitized
def test_a_topic_that_cannot_be_created_gives_the_brokers_reason(site, broker):
    bus = KafkaSink(broker, replication_factor=3)
    site.configure(site.simulate(backlog=20), bus)
    for report in site.check().wait(1).output, site.run().failure():
        assert "cannot be created" in report and "only 1 broker" in report


@unsanitized
@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_checkpoint_topic_that_would_forget_is_refused(site, broker, policy):
    bus = KafkaSink(broker)
    broker.create(bus.checkpoints, f"cleanup.policy={policy}")
    site.configure(site.simulate(backlog=20), bus)
    for report in site.check().wait(1).output, site.run().failure():
        assert f"topic {bus.checkpoints} has cleanup.policy={policy}," in report


@unsanitized
def test_check_leaves_out_a_commit_of_which_it_sees_only_the_start(site, broker):
    bus = KafkaSink(broker)
    site.drain(site.simulate(backlog=20), bus)
    broker.ask("place", bus.checkpoints, f"spanline/bank/{bus.name}/0/entry/partition/next")
    assert "would go on from" in site.check().wait().output


@unsanitized
def test_a_checkpoint_entry_that_is_too_large_is_named(site, broker):
    bus = KafkaSink(broker)
    broker.create(bus.checkpoints, "cleanup.policy=compact", "max.message.bytes=220")
    message = site.start(site.simulate(backlog=20), bus).failure()
    assert "cannot save the checkpoint's entry" in message
    assert f"max.message.bytes of topic {bus.checkpoints} is 220" in message


def test_check_creates_nothing_fences_nobody_and_finds_the_position(site, broker):
    simulator = site.simulate(backlog=50)
    bus = KafkaSink(broker)
    site.configure(simulator, bus)
    check = site.check().wait()
    assert "kafka, exactly once" in check.output and "would start at" in check.output
    assert any("isolation.level=read_committed" in line for line in check.messages("info"))
    assert not broker.topics(f"{bus.name}.*")

    worker = site.run()
    bus.wait_for(worker, 50)
    site.configure(simulator, bus, worker={"state_dir": site.directory / "empty"})
    assert "would go on from" in site.check().wait().output
    entries = broker.count(bus.checkpoints)
    worker.wait_until(lambda: broker.count(bus.checkpoints) > entries + 5, "more commits")
    assert not worker.stop().messages("warn")


LIMIT = 100_000


def is_too_large(mod):
    return len(mod["oldValuesJson"] or "") + len(mod["newValuesJson"] or "") > LIMIT


def limited_sink(site, broker, known_to, **settings):
    """A history with a few large rows, and a sink that does not take them."""
    simulator = site.simulate(seed=6, backlog=400, rows=16, large_value="150KiB")
    bus = KafkaSink(broker, **settings)
    if known_to == "client":
        bus.settings["properties"] = [f"message.max.bytes={LIMIT}"]
    else:
        broker.create(bus.name, f"max.message.bytes={LIMIT}", partitions=3)
    if known_to == "broker":
        bus.sign_in_with_fewest_rights()
    large = list(filter(is_too_large, expected_mods(simulator.truth())))
    assert 1 < len(large) < 50
    return simulator, bus, large


@unsanitized
@pytest.mark.parametrize("known_to", ["client", "topic", pytest.param("broker", marks=slow)])
def test_a_record_that_is_too_large_stops_the_connector(site, broker, known_to):
    simulator, bus, large = limited_sink(site, broker, known_to)
    bus.settings.setdefault("properties", []).append("transaction.timeout.ms=600000")
    message = site.start_bounded(simulator, bus).failure()
    assert "too large" in message
    assert any(
        f"table {mod['tableName']} with key {mod['keysJson']} committed at "
        + mod["commitTimestamp"].rstrip("Z0").rstrip(".")
        in message
        for mod in large
    )
    # The open transaction was aborted, so consumers do not wait for its timeout.
    assert not any(map(is_too_large, bus.records()))


def letters(site):
    return json_lines(site.spanline("dead-letters", "list", "--json", site.config).wait().output)


@pytest.mark.parametrize(
    ("known_to", "delivery"),
    [
        ("topic", "exactly-once"),
        pytest.param("broker", "exactly-once", marks=[slow, unsanitized]),
        pytest.param("broker", "at-least-once", marks=[slow, unsanitized]),
    ],
)
def test_records_that_are_too_large_are_kept_until_they_fit(site, broker, known_to, delivery):
    simulator, bus, large = limited_sink(
        site, broker, known_to, on_error="dead-letter", delivery=delivery
    )
    judge = assert_exactly_once if delivery == "exactly-once" else assert_at_least_once
    worker = site.drain(simulator, bus)
    judge(bus.records(), simulator.truth(), lambda mod: not is_too_large(mod))
    retries = sum("trying again" in line for line in worker.messages("warn"))
    assert 0 < retries <= 1 + len(large) if known_to == "broker" else retries == 0

    kept = letters(site)
    assert sorted((letter["key"], letter["commit_time"]) for letter in kept) == sorted(
        (mod["keysJson"], mod["commitTimestamp"]) for mod in large
    )
    # That account cannot tell whether the topic is compacted.
    command = ["dead-letters", "replay", site.config, *["--force"] * (known_to == "broker")]
    assert "refused again" in site.spanline(*command).wait(1).output
    assert [letter["id"] for letter in letters(site)] == [letter["id"] for letter in kept]

    broker.ask("configure", bus.name, "max.message.bytes", 1 << 20)
    replay = site.spanline(*command).wait()
    assert f"{len(large)} sent, 0 refused" in replay.output and not letters(site)
    judge(sorted(bus.records(), key=lambda record: record["id"]), simulator.truth())


@unsanitized
def test_small_records_fit_a_topic_that_takes_only_small_batches(site, broker):
    simulator = site.simulate(backlog=500, workload="uniform")
    bus = KafkaSink(broker, partitions=1, topic_config=["max.message.bytes=8000"])
    assert not site.drain(simulator, bus).messages("warn")
    assert_exactly_once(bus.records(), simulator.truth())


def test_check_names_the_missing_topic_of_a_table(site, broker):
    bus = KafkaSink(broker, create_topics=False, delivery="at-least-once", tables=["Accounts"])
    bus.settings["topic"] += ".{table}"
    site.configure(site.simulate(), bus)
    assert f"topics do not exist: {bus.name}.Accounts. " in site.check().wait(1).output
    broker.create(f"{bus.name}.Accounts")
    site.check().wait()


@pytest.mark.parametrize("padding", [0, 222])
def test_check_names_every_missing_topic(site, broker, padding):
    bus = KafkaSink(broker, create_topics=False)
    prefix = bus.name + "x" * padding
    bus.settings["topic"] = prefix + ".{table}"
    simulator = site.simulate(backlog=20, dialect="postgresql")
    site.configure(simulator, bus)
    check = site.check().wait(1)
    assert ("more that the log names" in check.output) == (padding > 0)
    topics = re.findall(rf"{prefix}\.[\w.-]*\w", check.output + check.log)
    assert len(topics) == 5
    assert f"{bus.checkpoints} with cleanup.policy=compact" in check.output + check.log
    for topic in topics:
        broker.create(topic)
    assert "Create it with cleanup.policy=compact" in site.run().failure()
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    site.check().wait()
