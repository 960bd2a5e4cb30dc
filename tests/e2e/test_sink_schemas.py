"""What each sink does when a table's schema changes and records of its versions interleave."""

import base64
import json
from collections import defaultdict

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from framing import (
    WHOLE_ROWS,
    Decoder,
    assert_each_rows_changes,
    columns_of,
    fingerprint_in,
    kept_schemas,
)
from kafka_sink import KafkaSink
from pubsub_fake import PubSubFake, PubSubSink
from scripted import ORIGIN, at, data
from sinks import FileSink, json_lines

unsanitized = pytest.mark.unsanitized

# Neither has a year or a NUMERIC that Python's own types refuse.
TABLES = ["Accounts", "Transfers"]


def evolving(site, backlog=600, **flags):
    """Its backlog has about eight schema changes."""
    return site.simulate(
        backlog=backlog, capture=WHOLE_ROWS, schema_changes_every=backlog // 8, **flags
    )


def changes_to(simulator, *tables):
    return [change for change in simulator.truth() if change["table"] in tables]


# Files


def mutations_in(path):
    if path.suffix == ".jsonl":
        return json_lines(path.read_bytes())
    with path.open("rb") as file:
        return list(fastavro.reader(file))


def test_files_hold_one_schema_each_keep_each_rows_order_and_are_few(site):
    """A partition that stalls at its start makes the oldest schema come late."""
    stall = "kind=delay,partition=0,after=1,duration=300ms"
    simulator = evolving(site, backlog=4000, partitions=8, faults=[stall])
    common = {"format": "mutation", "tables": TABLES, "roll_interval": "1h"}
    sinks = [FileSink(site.directory, name, encoding=name, **common) for name in ("avro", "json")]
    site.drain(simulator, *sinks)
    for sink in sinks:
        files = [mutations_in(path) for path in sink.files()]
        assert all(len(set(map(columns_of, file))) == 1 for file in files)
        assert_each_rows_changes(
            [m for file in files for m in file], changes_to(simulator, *TABLES)
        )
        versions = len(kept_schemas(site.state_dir / "schemas"))
        assert 2 * len(TABLES) < versions <= len(files) <= versions * (versions + 1) // 2


# Kafka without a registry


def test_a_consumer_finds_every_schema_in_the_schema_topic(site, broker):
    simulator = evolving(site)
    bus = KafkaSink(broker, format="mutation")
    topic = bus.settings["schema_topic"]
    site.configure(simulator, bus)
    site.check().wait()
    assert not broker.topics(topic)

    site.drain(simulator, bus)
    assert broker.describe(topic)["cleanup.policy"] == "compact"
    decoder = Decoder(bus.schemas())
    values = [message["value"] for message in bus.messages()]
    assert set(map(fingerprint_in, values)) == set(bus.schemas())
    assert_each_rows_changes(map(decoder.framed, values), simulator.truth())


@unsanitized
def test_a_schema_is_visible_before_its_records_are_committed(site, broker):
    bus = KafkaSink(broker, format="mutation", commit_interval="1h")
    worker = site.start(evolving(site, backlog=80), bus)
    bus.wait_for(worker, 80, "uncommitted")
    assert bus.count() == 0
    published = bus.schemas()
    worker.stop()
    assert {fingerprint_in(message["value"]) for message in bus.messages()} == set(published)


@unsanitized
def test_a_schema_topic_must_be_compacted_unless_it_is_turned_off(site, broker):
    simulator = evolving(site, backlog=80)
    bus = KafkaSink(broker, format="mutation")
    broker.create(topic := bus.settings["schema_topic"])
    assert "choose another schema_topic" in site.start_bounded(simulator, bus).failure()
    assert "choose another schema_topic" in site.check().wait(1).output
    assert bus.count("uncommitted") == 0

    bus.settings["schema_topic"] = ""
    site.drain(simulator, bus)
    assert bus.count("settled") == 80 and broker.count(topic) == 0


@unsanitized
def test_a_schema_that_is_too_large_for_its_topic_follows_on_error(site, broker):
    bus = KafkaSink(broker, format="mutation", tables=["Samples"])
    broker.create(bus.settings["schema_topic"], "cleanup.policy=compact", "max.message.bytes=1000")
    message = site.start_bounded(evolving(site, backlog=80), bus).failure()
    assert "table Samples" in message and "its schema cannot be published" in message


@unsanitized
def test_whole_records_never_go_to_a_compacted_topic(site, broker):
    bus = KafkaSink(broker, format="record")
    broker.create(bus.name, "cleanup.policy=compact")
    assert "would destroy" in site.start_bounded(site.simulate(backlog=20), bus).failure()
    assert "would destroy" in site.check().wait(1).output


# Kafka with a registry


def deserialized(messages, registry, part="value"):
    client = SchemaRegistryClient({"url": registry.url})
    deserialize = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
    field = MessageField.VALUE if part == "value" else MessageField.KEY
    return [deserialize(m[part], SerializationContext(m["topic"], field)) for m in messages]


def registered_sink(broker, registry, **settings):
    defaults = {"format": "mutation", "tables": TABLES, "schema_registry": registry.url}
    bus = KafkaSink(broker, **defaults | settings)
    bus.settings["topic"] += ".{table}"
    return bus


def test_added_dropped_and_promoted_columns_are_fully_compatible(site, broker, registry):
    registry.compatibility = "FULL_TRANSITIVE"
    simulator, bus = evolving(site), registered_sink(broker, registry)
    site.drain(simulator, bus)
    mutations = deserialized(bus.messages(), registry)
    assert_each_rows_changes(mutations, changes_to(simulator, *TABLES))

    versions = {columns_of(m) for m in mutations if m["table"] == "Accounts"}
    assert {("Nickname" in v, "Note" in v) for v in versions} >= {
        (False, True),
        (True, True),
        (True, False),
    }
    assert registry.posts == len(registry.schemas)
    assert not broker.topics(bus.settings["schema_topic"])


def insert(seconds, *columns):
    """Into a table that has these columns beside its key."""
    types = [
        {"name": name, "type": {"code": "INT64"}, "is_primary_key": n == 1, "ordinal_position": n}
        for n, name in enumerate(["K", *columns], 1)
    ]
    mod = {"keys": {"K": str(seconds)}, "new_values": dict.fromkeys(columns, "1"), "old_values": {}}
    whole = {"mod_type": "INSERT", "value_capture_type": WHOLE_ROWS}
    return data(seconds) | whole | {"column_types": types, "mods": [mod]}


def scripted(site, **partitions):
    script = {"now": at(60), "origin": ORIGIN, "partitions": partitions}
    return site.simulate(script=script, capture=WHOLE_ROWS)


def latest_columns(registry, bus):
    client = SchemaRegistryClient({"url": registry.url})
    schema = json.loads(client.get_latest_version(f"{bus.name}.T-value").schema.schema_str)
    [row] = (field["type"][1] for field in schema["fields"] if field["name"] == "before")
    return "".join(field["name"] for field in row["fields"])


LATE = {"fault": "kind=delay,duration=300ms"}


@pytest.mark.parametrize(
    ("partitions", "newest"),
    [
        ({"P": [LATE, insert(1, "A"), LATE, insert(2, "B")], "Q": [insert(3, "C")]}, "KC"),
        ({"P": [insert(1, "A"), LATE, insert(2, "A", "B"), LATE, insert(3, "A")]}, "KA"),
    ],
    ids=["older schemas come late", "a column is added and dropped"],
)
def test_a_subjects_latest_version_is_the_tables_newest(site, broker, registry, partitions, newest):
    registry.compatibility = "FULL_TRANSITIVE"
    bus = registered_sink(broker, registry, tables=None)
    site.drain(scripted(site, **partitions), bus, start=ORIGIN, end=at(10))
    assert latest_columns(registry, bus) == newest
    assert len(deserialized(bus.messages(), registry)) == 3


@unsanitized
def test_neither_a_restart_nor_a_replay_changes_the_latest_schema(site, broker, registry):
    simulator = scripted(site, P=[insert(1, "A"), insert(3, "B"), insert(5, "C"), insert(7, "C")])
    bus = registered_sink(broker, registry, tables=None)
    for end in 6, 8:
        site.drain(simulator, bus, start=at(2), end=at(end))
        assert latest_columns(registry, bus) == "KC" and len(registry.schemas) == 2
    site.spanline("replay", site.config, "--from", ORIGIN, "--to", at(4)).wait()
    assert latest_columns(registry, bus) == "KC" and bus.count() == 5


def retype_owner(site, simulator, registry, bus):
    """Registers the sink's first schema for Accounts, as if Owner had been a number until now."""
    lake = FileSink(site.directory, format=bus.settings["format"], tables=["Accounts"])
    site.drain(simulator, lake, worker={"state_dir": site.directory / "earlier"})
    with lake.files()[0].open("rb") as file:
        schema = json.loads(fastavro.reader(file).metadata["avro.schema"])
    [row] = (field["type"][1] for field in schema["fields"] if field["name"] == "before")
    [owner] = (field for field in row["fields"] if field["name"] == "Owner")
    owner["type"] = ["null", "long"]
    registry.register(f"{bus.name}.Accounts-value", json.dumps(schema))


def letters(site):
    return json_lines(site.spanline("dead-letters", "list", site.config, "--json").wait().output)


@unsanitized
def test_a_refused_schema_stops_the_connector_and_names_the_column(site, broker, registry):
    simulator, bus = evolving(site), registered_sink(broker, registry)
    retype_owner(site, simulator, registry, bus)
    message = site.start_bounded(simulator, bus).failure()
    assert "table Accounts" in message and f"subject {bus.name}.Accounts-value" in message
    assert "column Owner is retyped from long to string" in message
    assert "Schema being registered is incompatible" in message

    registry.compatibility = "NONE"
    site.run().wait()
    assert_each_rows_changes(deserialized(bus.messages(), registry), changes_to(simulator, *TABLES))


def test_a_refused_schema_makes_dead_letters_without_a_request_for_each(site, broker, registry):
    simulator, bus = evolving(site), registered_sink(broker, registry, on_error="dead-letter")
    retype_owner(site, simulator, registry, bus)
    site.drain(simulator, bus)
    assert_each_rows_changes(
        deserialized(bus.messages(), registry), changes_to(simulator, "Transfers")
    )
    reasons = [letter["reason"] for letter in letters(site)]
    assert len(reasons) == len(changes_to(simulator, "Accounts")) > 10 * registry.posts
    assert all("column Owner is retyped" in reason for reason in reasons)
    assert any("column Nickname is added, column Note is dropped" in reason for reason in reasons)

    registry.compatibility = "NONE"
    site.spanline("dead-letters", "replay", site.config).wait()
    assert_each_rows_changes(deserialized(bus.messages(), registry), changes_to(simulator, *TABLES))


@unsanitized
@pytest.mark.parametrize(
    ("code", "words"), [(42201, "is invalid"), (42209, "is too large"), (None, "is not registered")]
)
def test_other_refusals_of_a_schema_follow_on_error_too(site, broker, registry, code, words):
    registry.refusals = [(code, "é" * 2000)] if code else []
    settings = {"on_error": "dead-letter", "auto_register_schemas": code is not None}
    bus = KafkaSink(broker, schema_registry=registry.url, tables=["Accounts"], **settings)
    simulator = site.simulate(backlog=40)
    site.drain(simulator, bus)
    kept = letters(site)
    assert len(kept) == len(changes_to(simulator, "Accounts")) > registry.posts == 1
    assert all(words in letter["reason"] for letter in kept)


# A format's own key


def keyed_messages(bus):
    return [m | {"key": base64.b64decode(m["key_bytes"])} for m in bus.messages()]


def assert_keys_and_tombstones(messages, keys, changes):
    """Each change to Accounts has its row's key, and each delete a tombstone after it."""
    got, expected = defaultdict(list), defaultdict(list)
    for message, key in zip(messages, keys, strict=True):
        got[json.dumps(key)].append(message["headers"]["op"] if message["value"] else "tombstone")
    for change in changes:
        operations = expected[json.dumps({"AccountId": int(change["keys"]["AccountId"])})]
        operations += [change["mod_type"]] + ["tombstone"] * (change["mod_type"] == "DELETE")
    assert got == expected and any("tombstone" in operations for operations in got.values())


@unsanitized
def test_a_key_in_avro_has_single_object_framing_and_a_published_schema(site, broker):
    simulator, bus = evolving(site), KafkaSink(broker, format="debezium", tables=["Accounts"])
    site.drain(simulator, bus)
    messages, decoder = keyed_messages(bus), Decoder(bus.schemas())
    keys = [decoder.framed(message["key"]) for message in messages]
    assert_keys_and_tombstones(messages, keys, changes_to(simulator, "Accounts"))


def test_a_key_has_its_own_subject_and_comes_back_from_a_dead_letter(site, broker, registry):
    settings = {"format": "debezium", "tables": ["Accounts"], "on_error": "dead-letter"}
    simulator, bus = evolving(site), registered_sink(broker, registry, **settings)
    registry.register(subject := f"{bus.name}.Accounts-key", '"string"')
    site.drain(simulator, bus)
    assert bus.count("uncommitted") == 0
    assert all(f"subject {subject}: " in letter["reason"] for letter in letters(site))

    registry.compatibility = "NONE"
    site.spanline("dead-letters", "replay", site.config).wait()
    messages = keyed_messages(bus)
    keys = deserialized(messages, registry, "key")
    assert_keys_and_tombstones(messages, keys, changes_to(simulator, "Accounts"))
    assert set(registry.subjects) == {subject, f"{bus.name}.Accounts-value"}


@unsanitized
def test_a_key_in_json_goes_bare_from_a_dead_letter_too(site, broker):
    settings = {"format": "debezium", "encoding": "json", "json_schemas": False}
    simulator = evolving(site)
    bus = KafkaSink(broker, tables=["Accounts"], on_error="dead-letter", **settings)
    broker.create(bus.name, "max.message.bytes=300")
    site.drain(simulator, bus)
    assert bus.count("uncommitted") == 0

    bus.settings["topic"] += ".roomy"
    site.configure(simulator, bus)
    site.spanline("dead-letters", "replay", site.config).wait()
    messages = keyed_messages(bus)
    keys = [json.loads(message["key"]) for message in messages]
    assert_keys_and_tombstones(messages, keys, changes_to(simulator, "Accounts"))


# Pub/Sub


def test_each_message_names_its_own_schema(site):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    sinks = {}
    for name in ("avro", "json"):
        fake.create_topic(name)
        topic = f"/topics/demo/{name}"
        sinks[name] = PubSubSink(fake, name, [name], topic=topic, format="mutation", encoding=name)
    simulator = evolving(site)
    site.drain(simulator, *sinks.values())

    texts = kept_schemas(site.state_dir / "schemas")
    decoder = Decoder(texts)
    named = [(m.attributes["schema_fingerprint"], m.data) for m in sinks["avro"].messages()]
    assert_each_rows_changes([decoder.bare(data, name) for name, data in named], simulator.truth())

    columns = defaultdict(set)
    for message in sinks["json"].messages():
        columns[message.attributes["schema_fingerprint"]].add(columns_of(json.loads(message.data)))
    assert set(columns) == set(texts)
    for name, seen in columns.items():
        fields = {field["name"]: field["type"] for field in json.loads(texts[name])["fields"]}
        assert seen == {tuple(field["name"] for field in fields["before"][1]["fields"])}
