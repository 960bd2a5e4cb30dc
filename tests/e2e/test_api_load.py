"""Clients that are slow or greedy cost the worker little, and do not shut out a probe."""

import contextlib
import re
import selectors
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from api import serve
from test_api_access import MAX_BODY_BYTES, TOKEN, bearer
from test_connection import certify

PLACES, AT_WORK = 128, 64
REQUEST_SECONDS, PROBE_SECONDS = 10, 3
LOGGER = "/admin/loggers/root"


def head(method, path, size, token=TOKEN):
    return (
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {size}\r\n\r\n"
    ).encode()


def connect(api, start=b""):
    client = socket.create_connection(("127.0.0.1", api.port))
    client.sendall(start)
    return client


def peak_mebibytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


def objects(count):
    return (b"[" + b"{}," * count + b"{}]").ljust(MAX_BODY_BYTES)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "method, path, token, count, statuses",
    [
        ("GET", "/health", "wrong", 349_000, {200}),
        ("PUT", LOGGER, TOKEN, 349_000, {400, 503}),
        ("PUT", LOGGER, TOKEN, 32_000, {400, 503}),
    ],
    ids=["no token", "too many values", "the most values"],
)
def test_large_bodies_take_little_memory(site, method, path, token, count, statuses):
    api = serve(site, headers=bearer(TOKEN), api={"token": TOKEN})
    before, body, clients = peak_mebibytes(api.worker), objects(count), 48
    together = threading.Barrier(clients)

    def send(_):
        with connect(api, head(method, path, len(body), token) + body[:-1]) as client:
            together.wait()
            client.sendall(body[-1:])
            return int(client.recv(100).split()[1])

    with ThreadPoolExecutor(clients) as pool:
        assert set(pool.map(send, range(clients))) <= statuses
    assert peak_mebibytes(api.worker) - before < 100
    api.expect(200, "PUT", LOGGER, b'{"level":"INFO"}'.ljust(MAX_BODY_BYTES))
    assert "65536 JSON values" in api.refusal(400, "PUT", LOGGER, objects(40_000))


def test_a_refusal_does_not_wait_for_the_body(site):
    api = serve(site, api={"token": TOKEN})
    for status, method, path, token in [
        (401, "PUT", LOGGER, "wrong"),
        (404, "PUT", "/nowhere", TOKEN),
        (405, "POST", "/health", "wrong"),
    ]:
        with connect(api, head(method, path, 1000, token)) as client:
            client.settimeout(PROBE_SECONDS)
            assert int(client.recv(100).split()[1]) == status


@contextlib.contextmanager
def slow_clients(api, starts):
    """Each sends its start and no more, and connects again as soon as it is dropped."""
    is_over, selector = threading.Event(), selectors.DefaultSelector()

    def add(start):
        selector.register(connect(api, start), selectors.EVENT_READ, start)

    def reconnect():
        while not is_over.is_set():
            for key, _ in selector.select(0.05):
                selector.unregister(key.fileobj).fileobj.close()
                add(key.data)

    for start in starts:
        add(start)
    with ThreadPoolExecutor(1) as pool, selector:
        reconnecting = pool.submit(reconnect)
        try:
            yield
        finally:
            is_over.set()
            reconnecting.result()
            for key in selector.get_map().values():
                key.fileobj.close()


@pytest.mark.parametrize("kind", ["headers", "bodies", "tls"])
def test_a_probe_gets_past_slow_clients_that_reconnect(site, kind):
    settings, certificate = {"token": TOKEN}, None
    starts = [b"GET /hea", head("GET", "/health", 1000)] * PLACES
    if kind == "bodies":
        starts = [head("PUT", LOGGER, 1000)] * AT_WORK + starts
    if kind == "tls":
        certificate, key = certify(site.directory, "api", "-addext", "subjectAltName=IP:127.0.0.1")
        settings |= {"tls_certificate": certificate, "tls_key": key}
        starts = [b"", b"\x16\x03\x01"] * PLACES
    api = serve(site, authority=certificate, api=settings)
    with slow_clients(api, starts):
        for _ in range(3):
            started = time.monotonic()
            api.get("/health")
            assert time.monotonic() - started < PROBE_SECONDS
        if kind == "bodies":
            assert "try again" in api.refusal(503, "GET", "/connectors", headers=bearer(TOKEN))
    api.worker.wait_until(lambda: api.call("GET", "/metrics")[0] == 200, "room for a request")
    api.worker.stop()


@pytest.mark.slow
def test_a_request_has_a_deadline_that_more_bytes_do_not_move(site):
    api = serve(site, api={"token": TOKEN})
    started, lasted = time.monotonic(), []
    with selectors.DefaultSelector() as selector:
        for start in b"GET /", head("GET", "/health", 1000), head("PUT", LOGGER, 1000):
            selector.register(connect(api, start), selectors.EVENT_READ)
        while selector.get_map():
            assert time.monotonic() - started < 2 * REQUEST_SECONDS
            for key, _ in selector.select(0.7):
                selector.unregister(key.fileobj).fileobj.close()
                lasted.append(time.monotonic() - started)
            for key in selector.get_map().values():
                with contextlib.suppress(ConnectionError):
                    key.fileobj.send(b"1")
    assert min(lasted) > REQUEST_SECONDS - 1
