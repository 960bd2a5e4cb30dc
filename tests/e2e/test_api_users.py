"""On loopback with no credentials, what each of the machine's users may do."""

import json
import re
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from api import Api, flat_config, serve
from network import IS_ROOT
from worker import tool

from simulator import REPOSITORY

OTHER, OWNER = 4242, 4343
PYTHON = "/usr/bin/python3"

CLIENT = """
import json, socket, sys
host, port, ending, *requests = sys.argv[1:]
replies = []
for request in requests:
    with socket.create_connection((host, port)) as client:
        client.sendall(request.encode())
        if ending == "half":
            client.shutdown(socket.SHUT_WR)
        if ending != "close":
            replies.append(client.makefile().read())
print(json.dumps(replies))
"""

OPEN = [
    "/",
    "/health",
    "/metrics",
    "/ui",
    "/ui/app.js",
    "/spanline/status",
    "/spanline/connectors/bank",
    "/spanline/connectors/bank/backfill",
    "/connectors",
    "/connectors?expand=status",
    "/connectors/bank/status",
    "/connectors/bank/tasks/0/status",
    "/connectors/bank/topics",
    "/connector-plugins",
    "/admin/loggers",
    "/admin/loggers/root",
]


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


def ask(user, api, *requests, host="127.0.0.1", ending="read", header="Accept: */*"):
    """The status and the text of the reply to each "METHOD /path", sent by that user."""
    texts = [f"{request} HTTP/1.0\r\n{header}\r\n\r\n" for request in requests]
    command = [*([] if IS_ROOT else ["sudo", "-n"]), *as_user(user), PYTHON, "-I", "-c", CLIENT]
    replies = json.loads(tool(*command, host, str(api.port), ending, *texts, cwd="/"))
    return [(int(reply.split()[1]), reply) for reply in replies]


def statuses(*arguments, **options):
    return [status for status, _ in ask(*arguments, **options)]


def wrap(site, *command):
    wrapper = site.directory / "wrapped"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*command, str(site.program)])} "$@"\n')
    wrapper.chmod(0o755)
    site.program = wrapper


def every_route():
    table = (REPOSITORY / "core/admin/routes/routes.c").read_text()
    for method, path in re.findall(r'\{"([A-Z]+)", "(.*?)"', table):
        for part, name in (
            ("connectors", "bank"),
            ("tasks", 0),
            ("loggers", "root"),
            ("ui", "app.js"),
        ):
            path = path.replace(f"/{part}/*", f"/{part}/{name}")
        yield f"{method} {path.replace('*', 'file') or '/'}"


def test_another_user_sees_status_and_nothing_else(site, lake):
    api = serve(site)
    api.create(flat_config(site.simulate(), lake))
    api.wait_for_state("RUNNING")
    allowed = [f"GET {path}" for path in OPEN]
    refused = [route for route in every_route() if route not in allowed]
    assert {"POST /connectors", "GET /connectors/bank/tasks"} < set(refused)
    refused += ["GET /connectors/?expand=status&expand=INFO", "HEAD /connectors/bank/config/"]
    for request, (status, text) in zip(allowed, ask(OTHER, api, *allowed), strict=True):
        assert status == 200 and str(lake.path) not in text, request
    replies = ask(OTHER, api, *refused)
    assert [status for status, _ in replies] == [403] * len(refused)
    assert f"uid {OTHER}" in replies[0][1] and "sudo" in replies[0][1]
    assert api.states() == ["RUNNING", "RUNNING"]


@pytest.mark.parametrize(
    "listen, hosts",
    [
        ("127.0.0.1", ["127.0.0.1", "::ffff:127.0.0.1"]),
        ("[::ffff:127.0.0.1]", ["127.0.0.1", "::ffff:127.0.0.1"]),
        ("[::1]", ["::1"]),
    ],
)
def test_the_workers_user_and_root_are_known_at_every_address(site, listen, hosts):
    if IS_ROOT:
        site.state_dir = Path(site.enter_context(tempfile.TemporaryDirectory()))
        shutil.chown(site.state_dir, OWNER)
        # The capability lets it reach the program and the configuration, wherever they are.
        wrap(site, *as_user(OWNER), "--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    site.configure_all(None, listen=f"{listen}:0")
    api = Api(site.run(), announcement=r"admin API at (\S+:\d+)")
    owner = OWNER if IS_ROOT else site.directory.stat().st_uid
    for host in hosts:
        for user, status in (0, 404), (owner, 404), (OTHER, 403):
            assert statuses(user, api, "GET /connectors/c/config", host=host) == [status]
        assert statuses(owner, api, "GET /connectors/c", host=host, ending="half") == [404]


def test_a_socket_that_was_closed_is_not_taken_for_roots(site, lake):
    api = serve(site)
    api.create(flat_config(site.simulate(), lake), initial_state="STOPPED")
    api.worker.process.send_signal(signal.SIGSTOP)
    ask(OTHER, api, "DELETE /connectors/bank", ending="close")
    api.worker.process.send_signal(signal.SIGCONT)
    close_wait = rf": 0100007F:{api.port:04X} \S+ 08 "
    api.worker.wait_until(
        lambda: not re.search(close_wait, Path("/proc/net/tcp").read_text()), "the request's end"
    )
    assert api.get("/connectors") == ["bank"]


def test_users_that_a_namespace_shows_as_the_workers_own_are_refused(site):
    overflow = Path("/proc/sys/kernel/overflowuid").read_text().strip()
    wrap(site, "unshare", "--user", f"--map-user={overflow}")
    [(status, text)] = ask(OTHER, serve(site), "GET /connectors/c")
    assert status == 403 and "user namespace" in text and "worker.api.token" in text


@pytest.mark.parametrize("settings", [{"open": True}, {"token": "long-enough"}], ids=str)
def test_a_token_or_the_opt_out_lets_another_user_in(site, settings):
    api = serve(site, api=settings)
    header = "Authorization: Bearer long-enough"
    assert statuses(OTHER, api, "GET /connectors/c", header=header) == [404]
