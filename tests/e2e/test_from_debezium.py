"""Debezium's configs, posted to the API as they are. test_debezium_peer.py compares the bytes."""

import itertools
import json
import re
from collections import Counter

import pytest
from api import Api, serve
from debezium_peer import (
    JSON_CONVERTER,
    LOGICAL_ROUTER,
    REGEX_ROUTER,
    UNWRAP,
    converters,
    debezium_connector,
    transforms,
)
from debezium_sink import DebeziumSink, assert_topics_hold_the_truth, histories
from kafka_sink import PASSWORD, KafkaSink
from registry_server import Registry
from truth import assert_exactly_once
from worker import CLOSED_PORT

PLAIN_JSON = converters(JSON_CONVERTER, schemas_enable="false")
AVRO_CONVERTER = "io.confluent.connect.avro.AvroConverter"
VALIDATE = "/connector-plugins/io.debezium.connector.spanner.SpannerConnector/config/validate"

_numbers = itertools.count(1)


class Posting:
    """A worker with `kafka`, to which Debezium's configs for one simulator are posted."""

    def __init__(self, site, broker, simulator, **kafka):
        self.broker, self.simulator = broker, simulator
        self.name = f"moved{next(_numbers):03}"
        own = {"checkpoint_topic": f"checkpoints-{self.name}"}
        self.api = serve(site, kafka={"bootstrap_servers": broker.bootstrap} | own | kafka)

    def config(self, properties):
        end = {"gcp.spanner.end.time": self.simulator.last_commit}
        config = debezium_connector(self.name, self.simulator, self.broker, **end | properties)
        return {name: value for name, value in config.items() if value is not None}

    def run(self, properties):
        self.api.create(self.config(properties), self.name)
        self.api.wait_for_activity("complete", self.name)

    def messages(self):
        """Each topic's (key, value) pairs, where each is parsed or None."""
        found = {}
        for (topic, _, key), values in histories(self.broker, rf"{self.name}[.-].*").items():
            pairs = [(json.loads(key), value and json.loads(value)) for value in values]
            found.setdefault(topic.removeprefix(self.name), []).extend(pairs)
        return found

    def refusal(self, properties):
        body = {"name": self.name, "config": self.config(properties)}
        return self.api.refusal(400, "POST", "/connectors", body)


@pytest.fixture
def posting(site, broker):
    return Posting(site, broker, site.simulate(backlog=300, watch="Accounts,Transfers"))


def count(posting, table=None, mod_type=None):
    changes = posting.simulator.truth()
    return sum(table in (None, c["table"]) and mod_type in (None, c["mod_type"]) for c in changes)


@pytest.mark.parametrize("spelling", ["json-with-schemas", "json", "avro"])
def test_a_posted_config_fills_debeziums_topics(site, broker, registry, spelling):
    posting = Posting(site, broker, site.simulate(backlog=300, repartition_every=100))
    properties = {
        "json-with-schemas": converters("JsonConverter"),
        "json": PLAIN_JSON,
        "avro": converters(AVRO_CONVERTER, schema_registry_url=registry.url),
    }[spelling]
    properties = properties | {"topic.creation.default.cleanup.policy": "compact"}
    posting.run(properties)

    sink = DebeziumSink(broker, spelling, registry, posting.name)
    assert_topics_hold_the_truth(sink, posting.simulator, posting.name)
    topic = broker.describe(f"{posting.name}.Accounts")
    assert (topic["partitions"], topic["cleanup.policy"]) == (3, "compact")
    shown = posting.api.get(f"/connectors/{posting.name}/config")
    assert shown == {name: str(value) for name, value in posting.config(properties).items()}


def test_a_posted_config_goes_on_after_a_kill(site, broker):
    simulator = site.simulate(backlog=1200, throttle=400, watch="Accounts")
    posting = Posting(site, broker, simulator, converter="json-without-schemas")
    posting.api.create(posting.config({}), posting.name)
    sink = DebeziumSink(broker, "json", prefix=posting.name)
    sink.wait_for(posting.api.worker, 1)
    posting.api.worker.kill()
    simulator.restart(throttle=None)
    Api(site.run()).wait_for_activity("complete", posting.name)
    assert_topics_hold_the_truth(sink, simulator, posting.name)


def test_an_excluded_table_must_exist_or_be_marked_for_the_future(posting):
    unrelated = {"sinks.kafka.unrelated_tables": "Cards"}
    typo = posting.config(PLAIN_JSON | {"table.exclude.list": "Acounts"}) | {"name": "typo"}
    posting.api.create(typo, "typo")
    posting.api.worker.wait_for_log('"Acounts" matches no table; did you mean "Accounts"')
    posting.run(PLAIN_JSON | unrelated | {"table.exclude.list": "Accounts,future:Card.?"})
    assert list(posting.messages()) == [".Transfers"]


def test_tables_and_operations_are_chosen_as_debezium_chooses(posting):
    chosen = {"table.include.list": r"acc\w{1\,5}", "skipped.operations": "u, t"}
    posting.run(PLAIN_JSON | chosen | {"tombstones.on.delete": "False"})
    ((topic, pairs),) = posting.messages().items()
    assert topic == ".Accounts"
    assert Counter(value["op"] for _, value in pairs) == {
        "c": count(posting, "Accounts", "INSERT"),
        "d": count(posting, "Accounts", "DELETE"),
    }


def test_regex_routers_rename_topics_in_turn(posting):
    routers = transforms(
        first={"type": REGEX_ROUTER, "regex": r"(\w+)\.(?<t>Acc.*)", "replacement": "$1-${t}"},
        second={"type": "RegexRouter", "regex": "(.*)s", "replacement": "$1"},
        partial={"type": REGEX_ROUTER, "regex": "Transfer", "replacement": "never"},
    )
    posting.run(PLAIN_JSON | routers | {"tombstones.on.delete": "false"})
    assert {topic: len(pairs) for topic, pairs in posting.messages().items()} == {
        "-Account": count(posting, "Accounts"),
        ".Transfer": count(posting, "Transfers"),
    }


def test_a_logical_router_merges_tables_and_keeps_their_keys_apart(posting):
    router = {"type": LOGICAL_ROUTER, "topic_regex": r"(\w+)\.(.*)", "topic_replacement": "$1.all"}
    posting.run(PLAIN_JSON | transforms(merge=router) | {"tombstones.on.delete": "false"})
    ((topic, pairs),) = posting.messages().items()
    assert (topic, len(pairs)) == (".all", count(posting))
    for key, value in pairs:
        table = value["source"]["table"]
        assert key["__dbz__physicalTableIdentifier"] == f"{posting.name}.{table}"


@pytest.mark.parametrize(
    ("mode", "marked", "empty"),
    [("rewrite", 1, 0), ("rewrite-with-tombstone", 1, 1), ("tombstone", 0, 1), ("drop", 0, 0)],
)
def test_an_unwrapped_value_is_the_row(posting, mode, marked, empty):
    unwrap = {"type": UNWRAP, "delete_tombstone_handling_mode": mode, "add_fields": "op,table:t"}
    posting.run(PLAIN_JSON | transforms(unwrap=unwrap) | {"table.include.list": "Accounts"})
    values = [value for _, value in posting.messages()[".Accounts"]]
    rows = list(filter(None, values))
    deletes = count(posting, "Accounts", "DELETE")
    assert deletes and len(values) - len(rows) == deletes * empty
    assert sum(row.get("__deleted") == "true" for row in rows) == deletes * marked
    assert {row["__t"] for row in rows} == {"Accounts"}
    inserts = [c for c in posting.simulator.truth() if c["mod_type"] == "INSERT"]
    assert Counter((row["AccountId"], row["Balance"]) for row in rows if row["__op"] == "c") == (
        Counter(
            (int(c["keys"]["AccountId"]), c["after"]["Balance"])
            for c in inserts
            if c["table"] == "Accounts"
        )
    )


ROUTE = {"type": REGEX_ROUTER, "regex": "(.*)", "replacement": "$1"}
MERGE = {"type": LOGICAL_ROUTER, "topic_regex": "(.*)", "topic_replacement": "all"}
REFUSED = [
    ({"gcp.spanner.change.stream": None}, "Missing required .*gcp.spanner.change.stream"),
    ({"gcp.spanner.start.time": "03/04/2026"}, "start.time|source.start"),
    (
        {"gcp.spanner.low-watermark.enabled": "true"} | transforms(u={"type": UNWRAP}),
        "low.watermark.*a stamp has no row",
    ),
    ({"source.replicas": "nearest"}, "replicas: write item 1"),
    ({"gcp.spanner.credentials.path": "/etc/key.json"}, "allowed_paths"),
    ({"gcp.spanner.emulator.host": f"http://{CLOSED_PORT}"}, "emulator.host: .*environment"),
    ({"tombstones.on.delet": "false"}, 'on.delet: .*did you mean "tombstones.on.delete"'),
    ({"tombstones.on.delete": "no"}, "tombstones.on.delete: this value is not supported"),
    ({"column.exclude.list": "a.b"}, "column.exclude.list: this property is not supported"),
    ({"skipped.operations": "c,u,d"}, "skipped.operations: no kind of change is left"),
    ({"table.include.list": "(a"}, "table.include.list|tables"),
    ({"key.converter": "org.apache.kafka.connect.storage.StringConverter"}, "key.converter: only"),
    ({"key.converter.schemas.enable": "true"}, "key.converter: .*differs in its schemas.enable"),
    (dict.fromkeys(PLAIN_JSON), "converter: missing.*worker.kafka.converter"),
    ({"producer.override.partitioner.class": "Mine"}, "override.partitioner.class: "),
    ({"producer.override.sasl.jaas.config": "marker"}, "sasl.jaas.config: .*worker.kafka"),
    ({"topic.creation.groups": "big"}, "topic.creation.groups: only the default group"),
    (transforms(mask={"type": "MaskField$Value", "fields": "a"}), "transforms.mask.type: only"),
    (transforms(r=ROUTE | {"predicate": "p"}), "transforms.r.predicate: predicates are not"),
    (transforms(r=ROUTE | {"regex": "(a"}), "transforms.r.regex: "),
    (transforms(r=ROUTE | {"replacement": "$2"}), "transforms.r.replacement: "),
    (transforms(r=ROUTE | {"colour": "red"}), "transforms.r.colour: this property is not"),
    (transforms(r=ROUTE, m=MERGE), "transforms.m.type: it cannot follow a RegexRouter"),
    (transforms(u={"type": UNWRAP, "add_headers": "op"}), "transforms.u.add.headers: "),
    (transforms(u={"type": UNWRAP, "drop_tombstones": "false"}), "transforms.u.drop.tombstones: "),
    (transforms(u={"type": UNWRAP, "add_fields": "before"}), "add.fields: before cannot be added"),
]


def test_what_would_change_the_output_is_refused_by_name(posting):
    for properties, pattern in REFUSED:
        message = posting.refusal(PLAIN_JSON | properties)
        assert re.search(pattern, message), (properties, message)
    assert posting.api.get("/connectors") == []
    assert "marker" not in posting.api.worker.log + "".join(r.text for r in posting.api.replies)


# What published configs have beside the class, the database and the stream.
KEY = {"gcp.spanner.credentials.json": '{"type": "service_account", "private_key": "marker"}'}
PUBLISHED = {
    "Google's guide": KEY | {"gcp.spanner.database.role": "cdc-role", "tasks.max": "10"},
    "Google's REST example": KEY | {"heartbeat.interval.ms": "100", "tasks.max": "10"},
    "a guide for GKE": KEY | {"kafka.topic.prefix": "spanner"},
    "a generator for many databases": PLAIN_JSON
    | {
        "topic.prefix": "shop",
        "tombstones.on.delete": "false",
        "decimal.handling.mode": "string",
        "time.precision.mode": "connect",
    },
    "a load test": {
        "connector.spanner.sync.publisher.wait.timeout": "5000",
        "connector.spanner.max.missed.heartbeats": "600",
        "topic.creation.default.partitions": "10",
    },
    "a demo of mutable key ranges": KEY
    | {
        "gcp.spanner.mutable.window.minutes": "1",
        "gcp.spanner.low-watermark.enabled": "false",
        "internal.schema.history.kafka.bootstrap.servers": "broker:29092",
        "bootstrap.servers": "broker:29092",
    },
}


def test_published_configs_are_accepted(site, broker):
    posting = Posting(site, broker, site.simulate(), converter="json")
    for number, (origin, properties) in enumerate(PUBLISHED.items()):
        config = posting.config(properties) | {"name": f"published{number}"}
        assert posting.api.expect(200, "PUT", VALIDATE, config)["error_count"] == 0, origin
        posting.api.create(config, config["name"], initial_state="STOPPED")
    assert "marker" not in posting.api.worker.log + "".join(r.text for r in posting.api.replies)


def test_posted_credentials_are_hidden_and_kept_for_the_same_host_only(posting):
    api, path = posting.api, f"/connectors/{posting.name}/config"
    api.create(posting.config(PLAIN_JSON | KEY), posting.name, initial_state="STOPPED")
    shown = api.get(path)
    assert shown["gcp.spanner.credentials.json"] == "[hidden]"
    api.expect(200, "PUT", path, shown)
    moved = shown | {"gcp.spanner.host": f"https://{CLOSED_PORT}"}
    assert "send the secret again" in api.refusal(400, "PUT", path, moved)


def test_what_omni_cannot_take_is_refused(posting):
    ids = dict.fromkeys(["gcp.spanner.project.id", "gcp.spanner.instance.id"])
    omni = PLAIN_JSON | ids | {"spanner.type": "omni", "gcp.spanner.host": f"https://{CLOSED_PORT}"}
    assert "project.id: " in posting.refusal(omni | {"gcp.spanner.project.id": "mine"})
    assert "required for omni" in posting.refusal(omni | {"gcp.spanner.host": None})
    assert "environment" in posting.refusal(omni | {"spanner.omni.use.plaintext": "true"})
    assert "takes no credentials" in posting.refusal(omni | KEY)


def test_validation_gives_each_property_its_own_error(posting):
    wrong = {"topic.delimiter": "_", "post.processors": "mine"}
    report = posting.api.expect(200, "PUT", VALIDATE, posting.config(PLAIN_JSON | wrong))
    values = [config["value"] for config in report["configs"]]
    assert {value["name"] for value in values if value["errors"]} == set(wrong)
    assert report["error_count"] == 2
    assert posting.api.expect(200, "PUT", VALIDATE, posting.config(PLAIN_JSON))["error_count"] == 0


def test_a_registry_password_is_hidden_and_kept(site, posting):
    account = {"basic_auth_credentials_source": "USER_INFO", "basic_auth_user_info": "me:marker"}
    site.env["no_proxy"] = "*"
    registry = site.enter_context(Registry("me:marker"))
    properties = converters(AVRO_CONVERTER, schema_registry_url=registry.url, **account)
    posting.api.create(posting.config(properties), posting.name, initial_state="STOPPED")
    path = f"/connectors/{posting.name}/config"
    posting.api.expect(200, "PUT", path, posting.api.get(path))
    posting.api.expect(202, "PUT", f"/connectors/{posting.name}/resume")
    posting.api.wait_for_activity("complete", posting.name)
    assert registry.subjects
    posting.api.get(f"/connectors/{posting.name}/tasks")
    assert "marker" not in posting.api.worker.log + "".join(r.text for r in posting.api.replies)


def test_a_posted_connector_can_be_replayed(site, posting):
    posting.run(PLAIN_JSON | {"tombstones.on.delete": "false"})
    interval = "--from", posting.simulator.first_commit, "--to", posting.simulator.last_commit
    site.spanline("replay", site.config, *interval).wait()
    assert sum(map(len, posting.messages().values())) == 2 * count(posting)


def test_what_errors_tolerance_lets_pass_is_a_dead_letter(site, posting):
    topic = f"{posting.name}.Accounts"
    posting.broker.create(topic, "max.message.bytes=300")
    posting.run(PLAIN_JSON | {"errors.tolerance": "all", "tombstones.on.delete": "false"})
    listing = site.spanline("dead-letters", "list", site.config, "--connector", posting.name)
    assert listing.wait().output.count("\n") == count(posting, "Accounts")
    posting.broker.ask("configure", topic, "max.message.bytes", 100000)
    site.spanline("dead-letters", "replay", site.config).wait()
    assert len(posting.messages()[".Accounts"]) == count(posting, "Accounts")
    assert "Envelope" in site.spanline("schema", site.config, "Accounts").wait().output


def test_without_the_workers_broker_the_config_is_refused(site, broker):
    config = debezium_connector("bank", site.simulate(), broker, **PLAIN_JSON)
    message = serve(site).refusal(400, "PUT", "/connectors/bank/config", config)
    assert "add kafka = { bootstrap_servers" in message


def test_a_sink_without_brokers_takes_the_workers_and_its_account(site, broker):
    simulator = site.simulate(backlog=100)
    sink = KafkaSink(broker, bootstrap_servers=None, partitions=None)
    worker = site.drain(
        simulator, sink, worker={"kafka": broker.account("admin") | {"partitions": 5}}
    )
    assert_exactly_once(sink.records(), simulator.truth())
    assert broker.describe(sink.name)["partitions"] == 5
    assert PASSWORD not in worker.log


def test_a_misspelt_setting_of_the_workers_kafka_is_refused(site, lake):
    kafka = {"bootstrap_servers": CLOSED_PORT, "partitons": 3}
    message = site.start(site.simulate(), lake, worker={"kafka": kafka}).failure(2)
    assert 'kafka.partitons: unknown setting; did you mean "partitions"' in message


def test_a_posted_config_can_accept_a_streams_exclusions(site, broker):
    simulator = site.simulate(backlog=50, watch="Accounts", exclusion=["exclude_delete"])
    posting = Posting(site, broker, simulator)
    setting = "source.accept_exclusions"
    assert "exclude_delete" in posting.refusal(PLAIN_JSON | {setting: "exclude_delet"})
    posting.run(PLAIN_JSON | {setting: "exclude_delete,exclude_ttl_deletes"})
    assert posting.messages()
