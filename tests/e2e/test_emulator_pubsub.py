"""From Google's Spanner emulator to its Pub/Sub emulator: ordering, schemas and dead letters."""

import io
import json
from collections import defaultdict

import fastavro
import pytest
import samples
from bank_writer import TABLES, BankWriter
from pubsub_emulator import PubSubEmulator, TopicSink
from selected import assert_changes
from spanner_emulator import insert
from truth import first_arrivals

pytestmark = pytest.mark.emulator

FORMATS = ["mod", "mutation", "record", "debezium", "chronon"]
# The emulator ignores bytes after a datum, so this schema has to fail at a record's first byte.
OTHER_SCHEMA = json.dumps(
    {"type": "record", "name": "Other", "fields": [{"name": "nothing", "type": ["null"]}]}
)


@pytest.fixture(scope="session")
def shared_pubsub(tmp_path_factory):
    with PubSubEmulator(tmp_path_factory.mktemp("pubsub")) as emulator:
        yield emulator


@pytest.fixture
def pubsub(site, shared_pubsub):
    site.env |= shared_pubsub.env
    return shared_pubsub


def test_an_ordered_subscription_gets_each_rows_changes_in_order_through_kills(
    site, spanner, pubsub
):
    writer = BankWriter(spanner)
    spanner.create_stream()
    sink = TopicSink(site, pubsub, pubsub.create_topic(), ordering_keys=4, id_label="id")
    writer.write(20)
    with writer:
        for _ in range(2):
            count = len(sink.messages())
            worker = site.start(spanner, sink)
            worker.wait_for_records(sink, count + 10)
            worker.kill()
    site.drain(spanner, sink)
    assert_changes(first_arrivals(sink.records()), spanner, TABLES)

    keys = defaultdict(set)
    for message, record in zip(sink.messages(), sink.records(), strict=True):
        attributes = [message.attributes[name] for name in ("table", "op", "id")]
        assert attributes == [record["table"], record["op"], record["id"]]
        keys[record["key"]].add(message.ordering_key)
    assert {len(of_row) for of_row in keys.values()} == {1}
    assert set.union(*keys.values()) == set("0123")


def test_a_subscriber_decodes_each_version_of_a_table_by_its_fingerprint(site, spanner, pubsub):
    writer, sink = BankWriter(spanner), TopicSink(site, pubsub, pubsub.create_topic())
    spanner.create_stream()
    writer.write(5)
    spanner.ddl("ALTER TABLE `Accounts` ADD COLUMN `Opened` DATE")
    spanner.commit(insert("Accounts", Id=100, Opened="2026-01-02"))
    writer.write(5)
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, TABLES)


def test_a_topic_with_the_printed_schema_takes_every_type_in_every_format(site, spanner, pubsub):
    spanner.ddl(samples.TABLE)
    spanner.create_stream()
    for write in samples.INSERTS:
        spanner.commit(write)
    topic = pubsub.create_topic()
    sinks = {name: TopicSink(site, pubsub, topic, name, format=name) for name in FORMATS}
    site.configure(spanner, *sinks.values())
    schemas = {}
    for name, sink in sinks.items():
        # Debezium's key comes first, and is not published.
        printed = site.spanline("schema", site.config, "--sink", name).wait().output
        schemas[name] = printed.splitlines()[-1]
        sink.settings["topic"] = pubsub.create_topic(schemas[name])
    site.drain(spanner, *sinks.values())
    site.check().wait()
    assert_changes(sinks["mutation"].records(), spanner, ["Samples"])
    for name, sink in sinks.items():
        assert len(sink.messages()) == len(samples.INSERTS)
        for message in sink.messages():
            data = io.BytesIO(message.data)
            fastavro.schemaless_reader(data, json.loads(schemas[name]))
            assert not data.read()


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_what_a_topics_schema_refuses_stops_the_connector_or_is_kept(site, spanner, pubsub):
    writer = BankWriter(spanner)
    spanner.create_stream()
    writer.write(5)
    sink = TopicSink(site, pubsub, pubsub.create_topic(OTHER_SCHEMA))
    assert "INVALID_ARGUMENT" in site.start_bounded(spanner, sink).failure()
    sink.settings["on_error"] = "dead-letter"
    site.drain(spanner, sink)
    assert not sink.messages()

    sink.settings["topic"] = pubsub.create_topic()
    site.configure(spanner, sink)
    site.spanline("dead-letters", "replay", site.config).wait()
    assert_changes(sink.records(), spanner, TABLES)


@pytest.mark.parametrize("dialect", ["googlesql"])
def test_check_finds_a_missing_topic_and_another_message_encoding(site, spanner, pubsub):
    BankWriter(spanner)
    spanner.create_stream()
    topic = pubsub.create_topic(OTHER_SCHEMA, "JSON")
    for name, words in (topic, "BINARY"), (f"{topic}-not", "NOT_FOUND"):
        site.configure(spanner, TopicSink(site, pubsub, name))
        assert words in site.check().wait(1).output
