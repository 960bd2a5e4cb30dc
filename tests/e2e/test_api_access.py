"""Who may call the admin API, and how much they may send."""

import base64
import contextlib
import http.client
import json

import pytest
from api import LOOPBACK, flat_config, serve
from test_connection import certify

TOKEN = "a-token-of-some-length"
MAX_BODY_BYTES = 1 << 20
MAX_CONNECTIONS = 128
PUBLIC = ["/health", "/metrics", "/ui"]
PRIVATE = ["/", "/connectors", "/connector-plugins", "/admin/loggers", "/spanline/status"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(account):
    return {"Authorization": "Basic " + base64.b64encode(account.encode()).decode()}


@pytest.mark.parametrize(
    "listen, api, words",
    [
        ("0.0.0.0:0", None, "open = true"),
        ("0.0.0.0:0", {"open": False}, "open = true"),
        ("0.0.0.0:0", {"token": ""}, "api.token"),
        ("0.0.0.0:0", {"user": "ann"}, "api.password"),
        ("0.0.0.0:0", {"user": "ann", "password": ""}, "api.password"),
        (LOOPBACK, {"tls_certificate": "server.pem"}, "api.tls_key"),
        ("127.0.0.1", None, "a port"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(site, listen, api, words):
    site.configure_all(None, listen=listen, api=api)
    worker = site.run()
    assert words in worker.failure(2)
    assert "admin API at" not in worker.log


@pytest.mark.parametrize(
    "settings, right",
    [
        ({"token": TOKEN}, bearer(TOKEN)),
        ({"user": "ann", "password": "a:b"}, basic("ann:a:b")),
        ({"token": TOKEN, "open": True}, bearer(TOKEN)),
    ],
    ids=["token", "basic", "token and open"],
)
def test_all_but_health_metrics_and_the_page_need_credentials(site, lake, settings, right):
    api = serve(site, api=settings)
    request = {"name": "bank", "config": flat_config(site.simulate(), lake)}
    tokens = "", TOKEN[:-1], TOKEN + "x", TOKEN.upper()
    accounts = ":", "ann:", "ann:a", "ann:a:bc", "bob:a:b", "ann"
    unreadable = {"Authorization": "Basic !"}, {"Authorization": TOKEN}
    for wrong in {}, *unreadable, *map(bearer, tokens), *map(basic, accounts):
        for path in *PRIVATE, "/health/../connectors", "/ui/../connectors":
            api.refusal(401, "GET", path, headers=wrong)
        api.refusal(401, "POST", "/connectors", request, wrong)
        assert "WWW-Authenticate" in api.replies[-1].headers
    for path in PUBLIC:
        api.get(path)
    for path in PRIVATE:
        api.expect(200, "GET", path, headers=right)
    assert api.expect(200, "GET", "/connectors", headers=right) == []


def test_tls(site):
    certificate, key = certify(site.directory, "api", "-addext", "subjectAltName=IP:127.0.0.1")
    settings = {"token": TOKEN, "tls_certificate": certificate, "tls_key": key}
    api = serve(site, headers=bearer(TOKEN), authority=certificate, api=settings)
    assert api.url.startswith("https://")
    assert api.get("/connectors") == []
    api.expect(200, "GET", "/connectors", headers={"Origin": api.url})
    api.refusal(401, "GET", "/connectors", headers={"Authorization": None})

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", api.port)) as plain:
        plain.request("GET", "/health")
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            plain.getresponse()
    api.worker.stop()

    _, other_key = certify(site.directory, "other")
    for wrong in other_key, site.directory / "absent.key":
        site.configure_all(None, listen=LOOPBACK, api=settings | {"tls_key": wrong})
        worker = site.run()
        worker.wait_until(lambda w=worker: not w.is_running, "an exit")
        assert worker.process.returncode in (1, 2) and "tls_key" in worker.log


def test_a_web_page_cannot_drive_an_open_port(site, lake):
    api = serve(site)
    api.create(flat_config(site.simulate(), lake), initial_state="STOPPED")
    port = api.port
    origins = ["null", "http://page.example", "http://127.0.0.1:1", f"{api.url}.page.example"]
    hosts = ["page.example", f"127.0.0.1.page.example:{port}", f"localhost.page.example:{port}"]
    rebound = {"Host": f"page.example:{port}", "Origin": f"http://page.example:{port}"}
    for headers in *({"Origin": o} for o in origins), *({"Host": h} for h in hosts), rebound:
        api.refusal(403, "GET", "/connectors", headers=headers)
        api.refusal(403, "PUT", "/connectors/bank/resume", headers=headers)
        api.refusal(403, "POST", "/connectors/bank/restart", headers=headers)
        api.send("OPTIONS", "/connectors", headers=headers)
    assert not any("Access-Control-Allow-Origin" in reply.headers for reply in api.replies)
    assert api.states() == ["STOPPED"]
    for host in f"127.0.0.1:{port}", f"localhost:{port}", f"[::1]:{port}", "localhost":
        api.expect(200, "GET", "/connectors", headers={"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize("settings", [{"token": TOKEN}, {"open": True}], ids=["token", "open"])
def test_credentials_or_the_opt_out_allow_any_host_but_no_other_origin(site, settings):
    api = serve(site, headers=bearer(TOKEN) | {"Host": "worker.example"}, api=settings)
    api.get("/connectors")
    api.refusal(403, "GET", "/connectors", headers={"Origin": "http://page.example"})


def test_a_body_must_be_declared_json(site, lake):
    api = serve(site)
    request = {"name": "bank", "config": flat_config(site.simulate(), lake)}
    forms = "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"
    for kind in None, "text/plain", "text/plain; application/json", "application/jsonp", *forms:
        api.refusal(415, "POST", "/connectors", request, {"Content-Type": kind})
    assert api.get("/connectors") == []
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    api.expect(201, "POST", "/connectors", json.dumps(request).encode("utf-8-sig"), headers)


def test_bodies_have_limits(site):
    api = serve(site)
    path = "/admin/loggers/root"
    body = json.dumps({"level": "INFO"}).encode().ljust(MAX_BODY_BYTES)
    api.expect(200, "PUT", path, body)
    declared = {"Content-Length": str(MAX_BODY_BYTES + 1)}
    assert str(MAX_BODY_BYTES) in api.refusal(413, "PUT", path, b"", declared)

    with contextlib.closing(api.connect()) as connection:
        connection.request("PUT", path, iter([body, b" "]), {"Content-Type": "application/json"})
        assert connection.getresponse().status == 413

    for nested in b"[" * 100_000, b'{"a":' * 100_000, b"[" * 2000 + b"]" * 2000:
        api.refusal(400, "PUT", path, nested)
    for broken in b'{"level":"\xff"}', b'{"level":"\\u0000"}', b'{"level":"INFO"} x', b"null":
        api.refusal(400, "PUT", path, broken)
    assert "given twice" in api.refusal(400, "PUT", path, b'{"level":"INFO","level":"WARN"}')
    for name in "%00", "%ff", "%", "a" * 5000:
        assert api.call("GET", f"/connectors/{name}")[0] in (400, 404, 414)
    api.worker.stop()


def test_past_the_limit_on_connections_the_oldest_is_closed(site):
    api = serve(site)

    def is_served(connection):
        try:
            connection.request("GET", "/health")
            response = connection.getresponse()
            return bool(response.read()) and response.status == 200
        except (ConnectionError, TimeoutError):
            return False

    with contextlib.ExitStack() as stack:
        kept = [
            stack.enter_context(contextlib.closing(api.connect()))
            for _ in range(MAX_CONNECTIONS + 1)
        ]
        assert all(map(is_served, kept))
        assert not is_served(kept[0])
        assert all(map(is_served, kept[1:]))
