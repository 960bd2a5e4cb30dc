"""Confluent's framing, judged by Confluent's own deserializer through the registry's API."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from kafka_sink import ACCESS_TOKEN, MOD, KafkaSink, as_json, make_certificate
from registry_server import RefusingProxy, Registry
from test_api_policy import KAFKA, Fenced
from test_kafka_access import google_credentials
from truth import assert_exactly_once
from worker import CLOSED_PORT

unsanitized = pytest.mark.unsanitized


def decoded(bus, registry):
    deserialize = AvroDeserializer(
        SchemaRegistryClient({"url": registry.url}), conf={"subject.name.strategy.type": "TOPIC"}
    )
    return [
        as_json(deserialize(m["value"], SerializationContext(m["topic"], MessageField.VALUE)))
        for m in bus.messages()
    ]


@pytest.mark.parametrize(
    ("strategy", "subject"),
    [
        (None, "{topic}-value"),
        pytest.param("record", "spanline.Mod", marks=unsanitized),
        pytest.param("topic-record", "{topic}-spanline.Mod", marks=unsanitized),
    ],
)
def test_confluents_deserializer_reads_the_records(site, broker, registry, strategy, subject):
    simulator = site.simulate(backlog=200)
    bus = KafkaSink(broker, schema_registry=registry.url + "/", subject_strategy=strategy)
    bus.settings["topic"] += ".{table}"
    site.drain(simulator, bus)
    topics = broker.topics(bus.topics)
    assert set(registry.subjects) == {subject.format(topic=topic) for topic in topics}
    assert registry.posts == len(topics) > 1
    assert_exactly_once(decoded(bus, registry), simulator.truth())


@unsanitized
def test_an_outage_is_retried_and_an_incompatible_schema_is_explained(site, broker, registry):
    reason = "Schema being registered is incompatible: READER_FIELD_MISSING_DEFAULT_VALUE"
    registry.refusals = [(50003, "Error while forwarding"), (409, reason)]
    bus = KafkaSink(broker, schema_registry=registry.url)
    worker = site.start(site.simulate(backlog=20), bus)
    message = worker.failure()
    assert f"subject {bus.name}-value: the schema is incompatible" in message and reason in message
    assert "Error while forwarding; trying again" in worker.log
    assert bus.count("uncommitted") == 0


@unsanitized
def test_without_auto_registration_a_schema_is_only_looked_up(site, broker, registry):
    simulator = site.simulate(backlog=20)
    bus = KafkaSink(broker, schema_registry=registry.url, auto_register_schemas=False)
    assert "set auto_register_schemas = true" in site.start_bounded(simulator, bus).failure()
    assert not registry.subjects
    registry.register("other-value", '"string"')
    registry.register(f"{bus.name}-value", json.dumps(MOD))
    site.run().wait()
    assert_exactly_once(decoded(bus, registry), simulator.truth())


@unsanitized
def test_basic_authentication_and_mutual_tls(site, broker):
    simulator = site.simulate(backlog=20)
    server, client = (make_certificate(site.directory, name) for name in ("server", "client"))
    registry = site.enter_context(Registry("me:marker-right", tls=(*server, client[0])))
    bus = KafkaSink(
        broker,
        schema_registry=registry.url,
        schema_registry_user="me",
        schema_registry_password="marker-wrong",
        schema_registry_certificate=client[0],
        schema_registry_key=client[1],
    )
    site.configure(simulator, bus)
    assert "certificate" in site.check().wait(1).output

    bus.settings["schema_registry_ca"] = server[0]
    site.configure(simulator, bus, worker={"log_level": "debug"})
    check = site.check().wait(1)
    assert "HTTP 401" in check.output and "marker" not in check.output + check.log

    bus.settings["schema_registry_password"] = "marker-right"
    site.configure(simulator, bus, end=simulator.last_commit, worker={"log_level": "debug"})
    site.check().wait()
    assert registry.posts == 0
    assert "marker" not in site.run().wait().log
    assert list(registry.subjects) == [f"{bus.name}-value"] and bus.count("settled") == 20


def test_googles_token_signs_in_and_is_replaced_when_refused(site, broker):
    simulator, server = site.simulate(backlog=20), make_certificate(site.directory, "server")
    registry = site.enter_context(Registry(tls=server, token=ACCESS_TOKEN))
    bus = KafkaSink(broker, schema_registry=registry.url, schema_registry_ca=server[0])
    site.configure(simulator, bus)
    assert "set schema_registry_google_auth = true" in site.check().wait(1).output

    credentials = google_credentials(site, ["ya29.marker-revoked", ACCESS_TOKEN])
    bus.settings["schema_registry_google_auth"] = True
    bus.settings["schema_registry_credentials"] = credentials
    worker = site.drain(simulator, bus, worker={"log_level": "debug"})
    assert list(registry.subjects) == [f"{bus.name}-value"] and bus.count("settled") == 20
    assert "marker" not in worker.log and not worker.messages("warn")
    site.check().wait()


@unsanitized
def test_the_api_sends_googles_token_only_to_a_registry_that_is_allowed(site):
    fenced = Fenced(site, allowed_endpoints=[CLOSED_PORT])
    unlisted = KAFKA | {"sinks.bus.schema_registry": "https://127.0.0.1:2/a.googleapis.com"}
    fenced.assert_allowed(unlisted)
    with_token = unlisted | {"sinks.bus.schema_registry_google_auth": "true"}
    fenced.assert_refused(with_token, "allowed_endpoints")
    fenced.assert_allowed(with_token | {"sinks.bus.schema_registry": f"https://{CLOSED_PORT}/v1"})


@unsanitized
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_check_fails_on_a_proxys_refusal_and_names_the_proxy(site, broker, scheme):
    server = make_certificate(site.directory, "server")
    registry = site.enter_context(Registry(tls=server if scheme == "https" else None))
    proxy = site.enter_context(RefusingProxy())
    bus = KafkaSink(broker, schema_registry=registry.url, schema_registry_ca=server[0])
    site.configure(site.simulate(backlog=20), bus)
    site.env[f"{scheme}_proxy"] = f"http://me:marker@{proxy.address}"
    site.env["no_grpc_proxy"] = "127.0.0.1"
    for site.env["no_proxy"] in None, "other.invalid":
        report = site.check().wait(1).output
        assert f"the proxy at {proxy.address} ({scheme}_proxy)" in report and "403" in report
        assert "marker" not in report

    site.env["no_proxy"] = "127.0.0.1"
    registry.may_list = False  # The registry's own 403 is no failure.
    site.check().wait()


@unsanitized
def test_check_fails_on_a_403_from_a_gateway_at_the_registrys_address(site, broker):
    gateway = site.enter_context(RefusingProxy())
    bus = KafkaSink(broker, schema_registry=f"http://{gateway.address}")
    site.configure(site.simulate(backlog=20), bus)
    report = site.check().wait(1).output
    assert gateway.address in report and "proxy or gateway" in report
