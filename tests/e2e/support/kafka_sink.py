"""The Kafka sink under test, and a broker that also has accounts, behind SASL and TLS."""

import base64
import io
import itertools
import json
import re
import time

import fastavro
from kafka_broker import KafkaBroker
from truth import utc
from worker import tool

from simulator import REPOSITORY

MOD = json.loads((REPOSITORY / "schemas/mod.avsc").read_text())
PASSWORD = "marker-kafka-password"
ACCESS_TOKEN = "ya29.marker-access-token~~~~"  # Its base64 differs from its base64url.
GOOGLE_ACCOUNT = "spanline@acme.iam.gserviceaccount.com"

_PARSED_MOD = fastavro.parse_schema(MOD)
_CANONICAL_MOD = fastavro.schema.to_parsing_canonical_form(MOD)
_SINGLE_OBJECT = b"\xc3\x01" + bytes.fromhex(
    fastavro.schema.fingerprint(_CANONICAL_MOD, "CRC-64-AVRO")
)


def make_certificate(directory, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = directory / f"{name}.pem", directory / f"{name}.key"
    tool(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
        *("-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", key, "-out", certificate),
    )
    return certificate, key


class GuardedBroker(KafkaBroker):
    """Anything goes at `bootstrap`. At `secure`, the account "limited" needs rights.

    A topic with "cloud" in its name must pass CloudPolicy.java.
    """

    def extra_settings(self):
        secure_port, self.relay_port, self.relayed_port = self.spare_ports
        self.secure = f"127.0.0.1:{secure_port}"
        direct = f"PLAINTEXT://{self.bootstrap},SASL_SSL://{self.secure},"
        self.certificate, key = make_certificate(self.directory, "broker")
        keystore = self.directory / "keystore.pem"
        keystore.write_text(key.read_text() + self.certificate.read_text())
        security = "org.apache.kafka.common.security"
        return {
            "listeners": f"{direct}RELAYED://127.0.0.1:{self.relayed_port},"
            f"CONTROLLER://127.0.0.1:{self.controller_port}",
            "advertised.listeners": f"{direct}RELAYED://127.0.0.1:{self.relay_port}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,"
            "RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER,SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{security}.scram."
            "ScramLoginModule required;",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{security}.plain.PlainLoginModule "
            f'required user_admin="{PASSWORD}" user_limited="{PASSWORD}";',
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{security}.oauthbearer."
            'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" '
            f'accessToken="{ACCESS_TOKEN}";',
            "listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": (
                "GoogleTokenValidator"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:admin;User:{GOOGLE_ACCOUNT}",
            "create.topic.policy.class.name": "CloudPolicy",
            "log.initial.task.delay.ms": 0,
            "log.retention.check.interval.ms": 500,
        }

    def account(self, user, password=PASSWORD, mechanism="PLAIN"):
        """A sink's settings for signing in."""
        properties = [
            "security.protocol=SASL_SSL",
            f"ssl.ca.location={self.certificate}",
            f"sasl.mechanism={mechanism}",
            f"sasl.username={user}",
            f"sasl.password={password}",
        ]
        return {"bootstrap_servers": self.secure, "properties": properties}


def as_json(mod):
    return mod | {"commitTimestamp": utc(mod["commitTimestamp"])}


class KafkaSink:
    """Its name is new to the broker, and starts the names of its topics."""

    _numbers = itertools.count(1)

    def __init__(self, broker, **settings):
        self.broker = broker
        self.name = f"bus{next(self._numbers):03}"
        self.checkpoints = f"{self.name}-checkpoints"
        self.topics = re.escape(self.name) + r"(\..*)?"
        self.settings = {
            "name": self.name,
            "type": "kafka",
            "bootstrap_servers": broker.bootstrap,
            "topic": self.name,
            "checkpoint_topic": self.checkpoints,
            "schema_topic": f"{self.name}-schemas",
            "partitions": 3,
            "commit_interval": "50ms",
        } | settings

    def sign_in_with_fewest_rights(self):
        """As an account that may neither create topics nor see their settings."""
        self.broker.create(self.checkpoints, "cleanup.policy=compact")
        self.broker.ask("allow", "limited", "topic", self.name, "write")
        self.broker.ask("allow", "limited", "topic", self.checkpoints, "read")
        self.broker.ask(
            "allow", "limited", "transactional_id", f"spanline/bank/{self.name}", "write"
        )
        self.settings |= self.broker.account("limited")

    def count(self, view="committed"):
        return self.broker.count(self.topics, view)

    def wait_for(self, worker, count, view="committed"):
        def has_them():
            time.sleep(0.1)  # Each look starts a consumer, which is dear.
            return self.count(view) >= count

        worker.wait_until(has_them, f"{count} {view} records")

    def messages(self):
        messages = self.broker.read(self.topics, "settled")
        return [m | {"value": m["value"] and base64.b64decode(m["value"])} for m in messages]

    def schemas(self):
        """The texts that a read_committed consumer finds in the schema topic now, by key."""
        messages = self.broker.read(self.settings["schema_topic"])
        return {m["key"]: base64.b64decode(m["value"]).decode() for m in messages}

    def decode(self, value):
        if self.settings.get("encoding") == "json":
            return json.loads(value)
        stream = io.BytesIO(value)
        assert stream.read(len(_SINGLE_OBJECT)) == _SINGLE_OBJECT
        mod = fastavro.schemaless_reader(stream, _PARSED_MOD)
        assert not stream.read()
        return as_json(mod)

    def records(self):
        return [self.decode(m["value"]) for m in self.messages() if m["value"] is not None]
