"""Signing in to Kafka, the rights that it takes, and settings that are refused."""

import base64
import ctypes

import pytest
from google_auth_server import GoogleAuthServer
from kafka_sink import ACCESS_TOKEN, GOOGLE_ACCOUNT, PASSWORD, KafkaSink, make_certificate
from truth import assert_exactly_once

unsanitized = pytest.mark.unsanitized
VERBOSE = {"log_level": "debug"}


def test_sasl_over_tls_with_the_fewest_rights_and_no_secret_in_the_log(site, broker):
    simulator = site.simulate(backlog=200)
    bus = KafkaSink(broker)
    broker.create(bus.name, partitions=2)
    bus.sign_in_with_fewest_rights()
    bus.settings["properties"].append("debug=security,conf")
    worker = site.drain(simulator, bus, worker=VERBOSE)
    assert_exactly_once(bus.records(), simulator.truth())
    assert "cannot confirm that topic" in worker.log and "sasl.password" in worker.log
    check = site.check().wait()
    for hidden in PASSWORD, str(broker.certificate):
        assert hidden not in worker.log + check.log + check.output


@unsanitized
def test_a_wrong_password_or_an_unknown_authority_is_reported(site, broker):
    simulator = site.simulate(backlog=10)
    site.configure(simulator, KafkaSink(broker, **broker.account("admin", "marker-wrong")))
    check = site.check().wait(1)
    assert "cannot sign in" in check.output and "Invalid username or password" in check.output
    assert "marker" not in check.output + check.log

    bus = KafkaSink(broker, **broker.account("admin"))
    bus.settings["properties"].append(f"ssl.ca.location={make_certificate(site.directory, 'x')[0]}")
    site.configure(simulator, bus)
    assert "certificate verify failed" in site.check().wait(1).output


def librdkafka_version():
    """Of the system's library, which the sink uses."""
    return tuple(ctypes.CDLL("librdkafka.so.1").rd_kafka_version().to_bytes(4, "big")[:3])


@unsanitized
def test_scram_signs_in_to_kafka_4_unless_the_library_is_too_old_and_then_says_so(site, broker):
    broker.ask("scram", "admin", PASSWORD)
    simulator, version = site.simulate(backlog=20), librdkafka_version()
    bus = KafkaSink(broker, **broker.account("admin", mechanism="SCRAM-SHA-512"))
    if version < (2, 6, 1):
        site.configure(simulator, bus)
        assert (
            "librdkafka {}.{}.{} cannot sign in to Kafka 4 with SCRAM, whatever the password. "
            "Install librdkafka 2.6.1 or later, which Debian 13 has, or use another "
            "sasl.mechanism, such as PLAIN over TLS"
        ).format(*version) in site.check().wait(1).output
        bus.settings |= broker.account("admin")
    else:
        wrong = KafkaSink(broker, **broker.account("admin", "marker-wrong", "SCRAM-SHA-512"))
        site.configure(simulator, wrong)
        report = site.check().wait(1).output
        assert "invalid credentials" in report and "librdkafka" not in report
    site.drain(simulator, bus)
    assert_exactly_once(bus.records(), simulator.truth())


@unsanitized
def test_each_missing_right_is_named(site, broker):
    simulator = site.simulate(backlog=50)
    bus = KafkaSink(broker, **broker.account("limited"))
    site.configure(simulator, bus, end=simulator.last_commit)
    assert f"topic {bus.name}: Broker: Topic authorization failed" in site.check().wait(1).output

    broker.create(bus.name)
    broker.create(bus.checkpoints, "cleanup.policy=compact")
    broker.ask("allow", "limited", "topic", bus.name, "write", "read")
    assert 'with this transactional id, or set delivery = "at-least-once"' in site.run().failure()

    bus.settings["delivery"] = "at-least-once"
    site.drain(simulator, bus)
    assert_exactly_once(bus.records(), simulator.truth())


def google_credentials(site, tokens):
    """Their token server hands out `tokens` in turn, and then the last one again."""
    auth = site.enter_context(GoogleAuthServer(site.directory))

    def grant(_):
        token = tokens.pop(0) if len(tokens) > 1 else tokens[0]
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    auth.override = grant
    return auth.write(auth.service_account(client_email=GOOGLE_ACCOUNT))


def google_sink(site, broker, tokens):
    return KafkaSink(
        broker,
        bootstrap_servers=broker.secure,
        google_auth=True,
        credentials=google_credentials(site, tokens),
        properties=[f"ssl.ca.location={broker.certificate}", "debug=security"],
    )


def test_googles_token_has_the_documented_form_and_is_replaced_when_refused(site, broker):
    simulator = site.simulate(backlog=100)
    bus = google_sink(site, broker, ["ya29.marker-revoked", ACCESS_TOKEN])
    worker = site.drain(simulator, bus, worker=VERBOSE)
    assert_exactly_once(bus.records(), simulator.truth())
    assert "invalid_token" in worker.log
    assert "marker" not in worker.log
    assert base64.urlsafe_b64encode(b"ya29.marker-").decode() not in worker.log


@unsanitized
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"properties": ["sasl.pasword=marker"]}, "sasl.pasword is not known"),
        ({"properties": ["linger.ms=marker"]}, "linger.ms has a value that is refused"),
        ({"properties": ["linger.ms=1", "sasl.password:marker=="]}, "item 2 is not of the form"),
        ({"properties": ["sasl.jaas.config=marker"]}, "use sasl.username and sasl.password"),
        ({"properties": ["topic.acks=1"]}, "topic.acks cannot be set"),
        ({"properties": ["transactional.id=marker"]}, "transactional.id cannot be set"),
        ({"properties": ["sasl.password=marker"], "google_auth": True}, "google_auth sets up"),
        ({"topic": "bank.{tabel}"}, "{table} or {connector}"),
        ({"topic_config": ["retention.ms"]}, "name=value"),
        ({"schema_topic": "a b"}, "letters, digits"),
        ({"schema_topic": "same", "topic": "same"}, "must differ"),
        ({"tombstones": True, "format": "record"}, "compaction would destroy"),
        ({"topic_config": ["cleanup.policy=delete,compact"], "format": "record"}, "would destroy"),
        ({"tombstones": True, "format": "chronon"}, "Chronon cannot decode"),
        ({"credentials": "key.json"}, "only with google_auth"),
        ({"schema_registry": "http://me:marker@127.0.0.1:1"}, "schema_registry_password"),
        ({"schema_registry": "http://127.0.0.1:1", "encoding": "json"}, "only to Avro"),
        ({"schema_registry_google_auth": True, "schema_registry": "http://127.0.0.1:1"}, "https"),
        (
            {"schema_registry_credentials": "key.json", "schema_registry": "https://127.0.0.1:1"},
            "only with schema_registry_google_auth",
        ),
    ],
)
def test_a_bad_setting_is_refused_by_name_without_its_secret(site, broker, settings, words):
    site.configure(site.simulate(backlog=1), KafkaSink(broker, **settings))
    worker = site.run()
    message = worker.failure(2)
    assert words in message and f"{next(iter(settings))}: " in message
    assert "marker" not in worker.log
