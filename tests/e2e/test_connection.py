"""How a worker talks to Spanner: TLS, headers, sessions and connections."""

import os
import ssl
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest
from api import flat_config, serve
from google_auth_server import GoogleAuthServer
from sinks import FileSink
from tcp_relay import TcpRelay
from test_query import query as query_source
from test_query import tickets
from truth import assert_exactly_once, committed
from typed import TypedSink
from worker import tool


def certify(directory, name, *options):
    """Makes name.pem and name.key, and returns their paths."""
    certificate, key = directory / f"{name}.pem", directory / f"{name}.key"
    request = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    )
    tool(*request.split(), "-out", certificate, "-keyout", key, *options)
    return certificate, key


def serve_tls(site, subject="IP:127.0.0.1", **flags):
    # Python 3.13 refuses an authority that does not state its key's usage.
    usage = ["-addext", "keyUsage=keyCertSign"]
    authority, authority_key = certify(site.directory, "authority", *usage)
    signer = ["-CA", authority, "-CAkey", authority_key]
    extensions = ["-addext", f"subjectAltName={subject}", "-addext", "basicConstraints=CA:FALSE"]
    certificate, key = certify(site.directory, "server", *signer, *extensions)
    simulator = site.simulate(tls_cert=certificate, tls_key=key, **{"backlog": 200} | flags)
    site.env["SPANNER_EMULATOR_HOST"] = None
    return simulator, authority


def test_tls_with_a_private_authority(site, lake):
    site.env |= site.enter_context(GoogleAuthServer(site.directory)).env
    simulator, authority = serve_tls(site)
    site.drain(simulator, lake, endpoint=simulator.address, ca_file=authority)
    assert_exactly_once(lake.records(), simulator.truth())


@pytest.mark.parametrize("flaw", ["system roots", "another authority", "another name"])
def test_an_untrusted_server_is_sent_nothing(site, lake, flaw):
    site.env |= site.enter_context(GoogleAuthServer(site.directory)).env
    subject = "DNS:other.invalid" if flaw == "another name" else "IP:127.0.0.1"
    simulator, authority = serve_tls(site, subject)
    stranger, _ = certify(site.directory, "stranger")
    ca_file = {"system roots": None, "another authority": stranger, "another name": authority}[flaw]
    site.configure(simulator, lake, endpoint=simulator.address, ca_file=ca_file)
    report = site.check().wait(1).output
    assert "ca_file" in report
    assert not simulator.calls()


class MutualTls:
    """A simulator behind a relay that lets in only the certificates of one authority."""

    def __init__(self, site, simulator):
        self.directory = site.directory
        authority, _ = certify(site.directory, "authority")
        certify(site.directory, "stranger")
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(*self.issue("server"))
        self.context.load_verify_locations(authority)
        self.context.verify_mode = ssl.CERT_REQUIRED
        self.context.set_alpn_protocols(["h2"])
        self.relay = site.enter_context(TcpRelay(simulator.address, self.context))
        site.env["SPANNER_EMULATOR_HOST"] = None
        self.source = {"endpoint": self.relay.address, "ca_file": authority, "google_auth": False}

    def issue(self, name, by="authority"):
        signer = "-CA", self.directory / f"{by}.pem", "-CAkey", self.directory / f"{by}.key"
        extensions = ["-addext", "subjectAltName=IP:127.0.0.1"]
        extensions += ["-addext", "basicConstraints=CA:FALSE"]
        return certify(self.directory, name, *signer, *extensions)

    def source_as(self, name, by="authority"):
        certificate, key = self.issue(name, by)
        return self.source | {"client_certificate": certificate, "client_key": key}


@pytest.mark.parametrize("kind", ["stream", "query"])
def test_a_client_certificate_is_shown_on_every_connection(site, lake, kind):
    simulator = tickets(site, 50)
    tls = MutualTls(site, simulator)
    source = query_source() if kind == "query" else {"end": simulator.last_commit}
    site.start(simulator, lake, **source | tls.source_as("reader")).wait()
    assert len(lake.records()) == 50
    assert len(tls.relay.clients) > 1 and set(tls.relay.clients) == {"reader"}
    assert not any("authorization" in call["headers"] for call in simulator.calls())


def test_check_says_why_no_credentials_were_sent(site, lake):
    simulator = site.simulate()
    site.configure(simulator, lake, **MutualTls(site, simulator).source_as("reader"))
    output = site.check().wait().output
    assert "google_auth is false" in output and "SPANNER_EMULATOR_HOST" not in output


def test_a_client_certificate_can_go_with_google_tokens(site, lake):
    site.env |= site.enter_context(GoogleAuthServer(site.directory)).env
    simulator = site.simulate(backlog=20)
    site.drain(simulator, lake, **MutualTls(site, simulator).source_as("a") | {"google_auth": None})
    assert all("authorization" in call["headers"] for call in simulator.calls())


def test_a_missing_or_unusable_client_certificate_is_named(site, lake):
    simulator = site.simulate()
    tls = MutualTls(site, simulator)
    good, other = tls.source_as("reader"), tls.source_as("other", by="stranger")
    for source, status, words in [
        (tls.source, 1, "client_certificate"),
        (other, 1, "client_certificate"),
        (good | {"client_key": other["client_key"]}, 1, "is not the key of the first certificate"),
        (good | {"client_key": good["client_certificate"]}, 1, "no unencrypted PEM private key"),
        (good | {"client_certificate": good["client_key"]}, 1, "has no PEM certificate"),
        (good | {"client_key": None}, 2, "set client_key too"),
        (good | {"credentials": "key.json"}, 2, "no credentials are used"),
    ]:
        site.configure(simulator, lake, **source)
        check = site.check().wait(status)
        assert words in check.output + check.log
    assert not simulator.calls()


def test_a_replaced_client_certificate_is_used_once_the_old_one_is_refused(site, lake):
    simulator = site.simulate(rate=50)
    tls = MutualTls(site, simulator)
    source = tls.source_as("old")
    worker = site.start(simulator, lake, **source)
    worker.wait_for_records(lake, 1)
    tls.relay.replying.clear()
    tls.relay.drop_connections()
    certificate, key = tls.issue("new")
    certificate.replace(source["client_certificate"])
    key.replace(source["client_key"])
    worker.wait_until(lambda: "new" in tls.relay.clients, "the new certificate")
    tls.relay.replying.set()
    worker.wait_for_records(lake, len(simulator.truth()) + 1)
    worker.stop()


def test_a_connector_that_stops_while_it_connects_leaves_no_connection(site, lake):
    simulator = site.simulate()
    relay = site.enter_context(TcpRelay(simulator.address))
    site.env["SPANNER_EMULATOR_HOST"] = relay.address
    relay.replying.clear()
    api = serve(site)
    api.create(flat_config(simulator, lake))
    api.worker.wait_until(lambda: relay.connections == 1, "a connection")
    api.stop()
    relay.replying.set()
    api.worker.wait_until(lambda: relay.connections == 0, "the connection to be closed")

    relay.replying.clear()
    api.resume()
    api.worker.wait_until(lambda: relay.connections == 1, "another connection")
    assert not api.worker.stop().messages("warn")


def directions_of(simulator):
    """What the requests for rows said of replicas, which must be the same in all."""
    names = "include_replicas", "exclude_replicas", "auto_failover_disabled"
    calls = [call for call in simulator.calls() if call["method"] != "CreateSession"]
    first, *others = ({name: call[name] for name in names if name in call} for call in calls)
    assert all(other == first for other in others)
    return first


def test_every_query_and_read_of_a_stream_is_directed(site, tmp_path):
    simulator = site.simulate(backlog=50, rate=100)
    whole = TypedSink(tmp_path, "whole", rows="lookup")
    replicas = ["us-east1:READ_ONLY", "non-leader", "read-write"]
    worker = site.start(simulator, whole, start="snapshot", replicas=replicas)

    def has_made_all_kinds():
        keyed = {call["keys"] > 0 for call in simulator.calls("StreamingRead")}
        return keyed == {True, False} and simulator.partition_queries()

    worker.wait_until(has_made_all_kinds, "a scan, a look-up and a partition's query")
    worker.stop()
    assert directions_of(simulator) == {
        "include_replicas": [["us-east1", "READ_ONLY"], ["non-leader", ""], ["", "READ_WRITE"]]
    }


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({}, {}),
        ({"exclude_replicas": ["leader"]}, {"exclude_replicas": [["leader", ""]]}),
        (
            {"replicas": ["europe-west10"], "replica_failover": False},
            {"include_replicas": [["europe-west10", ""]], "auto_failover_disabled": True},
        ),
    ],
)
def test_a_query_source_is_directed_as_its_settings_say(site, lake, settings, sent):
    simulator = tickets(site, 20)
    site.start(simulator, lake, **query_source(**settings)).wait()
    assert directions_of(simulator) == sent


def test_directions_that_spanner_would_refuse_or_ignore_are_refused(site, lake):
    simulator = site.simulate()
    for settings, words in [
        ({"replicas": ["leader"], "exclude_replicas": ["us-east1"]}, "either this or replicas"),
        ({"replica_failover": False}, "applies only to replicas"),
        ({"replicas": ["leader"] * 11}, "10 at most"),
        ({"replicas": ["leader", "readonly"]}, "write item 2 as LOCATION"),
        ({"replicas": ["us-east1-b"]}, "write item 1 as LOCATION"),
        ({"exclude_replicas": ["us-east1:witness"]}, "write item 1 as LOCATION"),
        ({"exclude_replicas": ["a-" * 40 + "1"]}, "write item 1 as LOCATION"),
    ]:
        assert words in site.start(simulator, lake, **settings).failure(2)


def test_requests_carry_the_role_the_priority_and_routing_headers(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=20)
    site.drain(simulator, lake, role="reader", priority="low", heartbeat="1500ms")
    (created,) = simulator.calls("CreateSession")
    assert unquote(created["headers"]["x-goog-request-params"]) == f"database={simulator.database}"
    for call in simulator.calls():
        assert call["headers"]["google-cloud-resource-prefix"] == simulator.database
        assert call["headers"]["user-agent"].startswith("spanline/")
        assert "authorization" not in call["headers"]
    queries = simulator.calls("ExecuteStreamingSql")
    assert len(queries) == len(simulator.calls()) - 1
    for query in queries:
        assert (query["role"], query["multiplexed"]) == ("reader", True)
        assert "LOW" in query["priority"].upper()
        assert query["sql"].startswith("SELECT ")
        assert unquote(query["headers"]["x-goog-request-params"]) == f"session={query['session']}"
    assert {q["heartbeat_ms"] for q in simulator.partition_queries() if q["end"]} == {1500}


def test_sessions_are_rotated_without_a_break(site, lake):
    simulator = site.simulate(rate=300, repartition_every=30)
    worker = site.start(simulator, lake, session_lifetime="1s")

    def sessions_used():
        return {query["session"] for query in simulator.partition_queries()}

    worker.wait_until(lambda: len(sessions_used()) >= 2, "a query in a second session")
    assert not worker.stop().messages("warn")
    truth = simulator.truth()
    end = truth[-1]["commit_timestamp"]
    site.drain(simulator, lake, end=end)
    assert_exactly_once(lake.records(), simulator.truth(), committed(until=end))


def read_all_at_once(site, lake, partitions):
    """Returns the open queries on each connection, and the worker's threads by name."""
    simulator = site.simulate(workload="uniform", partitions=partitions, backlog=2000)
    worker = site.start(
        simulator, lake, name=f"wide{partitions}", heartbeat="5s", worker={"threads": 1}
    )
    worker.wait_until(lambda: len(simulator.partition_queries()) >= partitions, "every query")
    names = Path(f"/proc/{worker.process.pid}/task").glob("*/comm")
    threads = Counter(name.read_text().strip() for name in names)
    queries = simulator.partition_queries()
    assert len(queries) == partitions
    assert not any("outcome" in query for query in queries)
    worker.wait_for_records(lake, 2000)
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())
    return Counter(query["connection"] for query in queries), threads


def test_many_partitions_take_more_connections_and_the_same_threads_of_our_own(site, tmp_path):
    _, few = read_all_at_once(site, FileSink(tmp_path, "few"), 20)
    connections, many = read_all_at_once(site, FileSink(tmp_path, "many"), 1000)
    assert len(connections) >= 10
    assert max(connections.values()) <= 100
    assert many["sl-reader"] == 1
    assert all(many[name] == few[name] for name in many if name.startswith(("sl-", "spanline")))
    # gRPC's executor grows when connections are made at once, up to this limit.
    assert many["default-executo"] <= 2 * os.cpu_count()


@pytest.mark.parametrize(
    ("flag", "sent"),
    [("--replicas", "include_replicas"), ("--exclude-replicas", "exclude_replicas")],
)
def test_tail_takes_replicas_and_a_client_certificate(site, lake, flag, sent):
    simulator = site.simulate(backlog=20)
    tls = MutualTls(site, simulator)
    source = tls.source_as("reader") | {"start": "earliest", "end": simulator.last_commit}
    site.configure(simulator, lake, **source)
    source["google_auth"] = "false"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in source.items()]
    where = simulator.database, simulator.stream
    tail = site.spanline("tail", *where, *flags, flag, "us-east1:READ_ONLY,leader").wait()
    assert len(tail.output.splitlines()) == len(simulator.truth())
    assert set(tls.relay.clients) == {"reader"}
    assert directions_of(simulator) == {sent: [["us-east1", "READ_ONLY"], ["leader", ""]]}
