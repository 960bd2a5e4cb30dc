"""How a worker talks to Spanner: TLS, headers, sessions and connections."""

import os
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest
from google_auth_server import GoogleAuthServer
from sinks import FileSink
from truth import assert_exactly_once, committed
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
    authority, authority_key = certify(site.directory, "authority")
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
    assert "ca_file" in report or "not in peer certificate" in report
    assert not simulator.calls()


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
    ("partitions", "memory", "wide"), [(1, "64MiB", 1), (1, "63MiB", 0), (3, "128MiB", 2)]
)
def test_hot_partitions_get_the_wide_windows_that_memory_allows(
    site, lake, partitions, memory, wide
):
    history = {"workload": "uniform", "record_size": "8KiB", "backlog": 400 * partitions}
    simulator = site.simulate(partitions=partitions, round_trip="10ms", **history)
    # A partition that ended would leave its window to another.
    worker = site.start(simulator, lake, worker={"memory": memory, "log_level": "debug"})
    worker.wait_for_records(lake, history["backlog"])
    assert worker.stop().log.count("gets a wide window") == wide
    assert worker.log.count("raise worker.memory") == (wide < partitions)
    assert_exactly_once(lake.records(), simulator.truth())
    assert len({query["connection"] for query in simulator.partition_queries()}) > wide
