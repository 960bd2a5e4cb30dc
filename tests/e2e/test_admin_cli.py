"""`spanline connectors` and `spanline top`, against a real worker."""

import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sinks import FaultySink, FileSink, read_file
from terminal import Terminal
from test_connection import certify
from truth import assert_exactly_once, committed, first_arrivals, time_at, utc
from worker import CLOSED_PORT, config_text, connector

CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@pytest.fixture(autouse=True)
def no_other_worker(site):
    """The default address may be that of someone's real worker."""
    unset = dict.fromkeys(["SPANLINE_TOKEN", "SPANLINE_USER", "SPANLINE_PASSWORD"])
    site.env |= unset | {"SPANLINE_URL": f"http://{CLOSED_PORT}"}


def serve(site, *connectors, **settings):
    """Starts a worker, and points later commands at it."""
    defaults = {"listen": "127.0.0.1:0", "allowed_paths": [site.directory]}
    site.configure_all(list(connectors) or None, **defaults | settings)
    worker = site.run()
    site.env["SPANLINE_URL"] = worker.wait_for_log(r"admin API at (https?://[\d.:]+)")[1]
    return worker


def attempt(site, *arguments):
    return site.spanline("connectors", *arguments)


def say(site, *arguments):
    return attempt(site, *arguments).wait().output


def ask(site, *arguments):
    return json.loads(say(site, *arguments, "--json"))


def file_of(site, *connectors):
    path = site.directory / "connectors.conf"
    path.write_text(config_text({"connectors": list(connectors)}))
    return path


def wait_for_activity(site, worker, activity):
    worker.wait_until(lambda: ask(site, "status", "bank")["activity"] == activity, activity)


def stalled_sink(site, **settings):
    """A sink that takes nothing until the file that comes with it is removed."""
    stall = site.directory / "stall"
    stall.touch()
    return FaultySink(site.directory, "slow", stall_while=stall, **settings), stall


def test_a_connector_is_driven_through_its_life_and_loses_nothing(site, lake):
    simulator = site.simulate(backlog=100, rate=200, repartition_every=50)
    worker = serve(site)
    assert "No connectors" in say(site, "list")
    path = file_of(site, connector(simulator, lake))

    shown = say(site, "apply", "--dry-run", path)
    assert "bank is new:\n" in shown and f"  + sinks.lake.path = {lake.path}\n" in shown
    assert "No position is stored" in shown
    assert ask(site, "list") == []
    assert say(site, "apply", path) == shown + "bank is running\n"
    assert say(site, "apply", path) == "bank is unchanged\n"
    worker.wait_for_records(lake, 100)

    heading, row = say(site, "list").splitlines()
    assert heading.split()[:4] == ["CONNECTOR", "ACTIVITY", "CHANGES/S", "LAG"]
    assert re.match(r"bank +(flowing|idle) +[\d.]+k? +[\d.]+m?s +(6d23h|7d) +\d+ +-$", row)
    status = say(site, "status", "bank")
    assert re.search(r"lake +file +exactly-once", status) and "SLOWEST PARTITION" in status

    paused_at = re.fullmatch(r"bank is paused at (\S+)\n", say(site, "pause", "bank"))[1]
    assert not lake.files_in_progress()
    offsets = ask(site, "offsets", "bank")["offsets"]
    assert min(utc(entry["offset"]["offset"]) for entry in offsets) >= utc(paused_at)
    table = [line.split() for line in say(site, "offsets", "bank").splitlines()[1:]]
    assert table == [[e["offset"]["offset"], e["partition"]["partitionToken"]] for e in offsets]
    assert say(site, "restart", "bank").startswith("bank is paused")
    assert ask(site, "resume", "bank")["state"] == "RUNNING"
    assert say(site, "restart", "bank") == "bank is running\n"
    stopped_at = ask(site, "stop", "bank")["watermark"]

    assert f"goes on from {stopped_at}, whatever" in say(site, "delete", "bank")
    assert "not found" in attempt(site, "status", "bank").failure()
    end = simulator.wait_for_truth(len(lake.records()) + 50)[-1]["commit_timestamp"]
    again = file_of(site, connector(simulator, lake, end=end))
    assert "goes on from its stored position" in say(site, "apply", again)
    wait_for_activity(site, worker, "complete")
    assert_exactly_once(lake.records(), simulator.truth(), committed(until=end))
    worker.stop()


def test_apply_shows_what_changes_and_where_a_new_sink_starts(site, lake):
    simulator = site.simulate(backlog=50)
    site.env["PIN"] = "1"
    worker = serve(site, allowed_env=["PIN"])
    say(site, "apply", file_of(site, connector(simulator, lake, priority="low")))
    worker.wait_for_records(lake, 50)

    site.env["PIN"] = "resolved by the wrong process"
    added = FaultySink(site.directory, "added", pin=8675309, fail_after="${env:PIN}")
    path = file_of(site, connector(simulator, lake, added, heartbeat="200ms"))
    shown = say(site, "apply", path)
    for line in (
        "bank changes:",
        "  ~ source.heartbeat = 200ms (was 100ms)",
        "  - source.priority = low",
        "  + sinks.added.pin = [hidden]",
        "  + sinks.added.fail_after = ${env:PIN}",
        "bank is running",
    ):
        assert line in shown.splitlines()
    assert 'Sink "added" starts from the position of sink "lake"' in shown
    assert "8675309" not in shown and "sinks.lake" not in shown
    assert {sink["name"] for sink in ask(site, "status", "bank")["sinks"]} == {"lake", "added"}
    worker.stop()


def test_apply_takes_kafka_connects_json(site):
    simulator = site.simulate(backlog=20)
    worker = serve(site)

    def flat(name):
        return {
            "connector.class": "spanner-change-stream",
            "source.database": simulator.database,
            "source.stream": simulator.stream,
            "source.start": "earliest",
            "sinks.lake.type": "file",
            "sinks.lake.path": str(site.directory / name),
        }

    path = site.directory / "connectors.json"
    held = {"name": "held", "config": flat("held"), "initial_state": "STOPPED"}
    path.write_text(json.dumps([held, flat("a.b") | {"name": "a.b"}]))
    outcomes = [(p["name"], p["applied"], p["status"]["state"]) for p in ask(site, "apply", path)]
    assert outcomes == [("held", True, "STOPPED"), ("a.b", True, "RUNNING")]
    path.write_text(json.dumps(held))
    (plan,) = ask(site, "apply", path)
    assert plan["exists"] and not plan["applied"] and plan["changes"] == []
    worker.stop()


def test_one_mistake_in_a_file_applies_none_of_it(site, lake):
    simulator = site.simulate()
    worker = serve(site)
    wrong = connector(simulator, FileSink(site.directory, "b", roll_sise="1MiB"), name="second")
    log = attempt(site, "apply", file_of(site, connector(simulator, lake), wrong)).wait(2).log
    assert 'nothing was applied, because of connector "second"' in log and '"roll_size"' in log
    assert ask(site, "list") == []
    worker.stop()


def test_apply_fails_if_the_connector_does(site, lake):
    simulator = site.simulate()
    worker = serve(site)
    message = attempt(
        site, "apply", file_of(site, connector(simulator, lake, stream="X"))
    ).failure()
    assert message.startswith("bank has failed: ") and 'no change stream "X"' in message
    assert 'no change stream "X"' in say(site, "status", "bank")
    assert "has failed" in attempt(site, "restart", "bank").failure()
    assert say(site, "apply", file_of(site, connector(simulator, lake))).endswith("is running\n")
    worker.stop()


def test_the_configuration_files_connectors_are_changed_only_there(site, lake):
    simulator = site.simulate()
    worker = serve(site, connector(simulator, lake))
    assert say(site, "apply", site.config) == "bank is unchanged\n"
    changed = file_of(site, connector(simulator, lake, heartbeat="1s"))
    for arguments in ("apply", changed), ("delete", "bank"):
        assert "configuration file" in attempt(site, *arguments).wait(2).log
    worker.stop()


def test_a_stop_that_is_held_up_says_by_what_and_still_stands(site):
    sink, stall = stalled_sink(site, interruptible=False)
    worker = serve(site, connector(site.simulate(backlog=20), sink))
    wait_for_activity(site, worker, "stuck")
    assert re.search(r"bank +stuck .* sink slow\n", say(site, "list"))
    message = attempt(site, "stop", "bank", "--timeout=100ms").failure()
    assert message.startswith("bank is still stopping after 100ms") and '"slow"' in message
    stall.unlink()
    wait_for_activity(site, worker, "stopped")
    worker.stop()


def test_a_rewind_sends_the_changes_since_then_again_and_a_reset_all(site, lake):
    simulator = site.simulate(backlog=300, repartition_every=40)
    truth = simulator.truth()
    since = time_at(truth, 0.6)
    worker = serve(site, connector(simulator, lake))
    worker.wait_for_records(lake, len(truth))
    for arguments in ("rewind", "bank", "--to", since), ("offsets", "bank", "--reset"):
        assert "run `spanline connectors stop bank`" in attempt(site, *arguments).failure(2)

    def records_after(*arguments, expected):
        say(site, "stop", "bank")
        earlier = set(lake.files())
        count = len(lake.records()) + expected
        assert "resume bank" in say(site, *arguments)
        say(site, "resume", "bank")
        worker.wait_for_records(lake, count)
        say(site, "stop", "bank")
        return [r for path in lake.files() if path not in earlier for r in read_file(path)]

    later = sum(change["commit_timestamp"] >= since for change in truth)
    again = records_after("rewind", "bank", "--to", since, expected=later)
    assert_exactly_once(again, truth, committed(since))
    assert_exactly_once(records_after("offsets", "bank", "--reset", expected=len(truth)), truth)
    assert_exactly_once(first_arrivals(lake.records()), truth)
    worker.stop()


def test_a_gap_in_retention_is_skipped_only_on_request(site, lake):
    simulator = site.simulate(backlog=100, rate=1, retention="10m")
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.5))
    delivered = lake.records()
    simulator.restart(now=utc(simulator.origin, minutes=15))
    worker = serve(site, connector(simulator, lake))
    wait_for_activity(site, worker, "failed")
    advice = re.search(r"`spanline connectors (rewind .*?)`", say(site, "status", "bank"))[1]
    *unwilling, skip = advice.replace("NAME", "bank").split()

    assert "ended in an error: change stream" in attempt(site, "stop", "bank").wait().log
    position = ask(site, "status", "bank")["watermark"]
    assert "would skip the changes from" in attempt(site, *unwilling).failure(2)
    expired = ["rewind", "bank", "--to", simulator.last_commit, skip]
    assert "no longer retained" in attempt(site, *expired).failure(2)
    assert ask(site, "status", "bank")["watermark"] == position

    say(site, *unwilling, skip)
    skipped_to = utc(ask(site, "status", "bank")["watermark"], microseconds=1)
    assert utc(simulator.origin, minutes=5) < skipped_to < utc(simulator.origin, minutes=8)
    end = simulator.truth()[-1]["commit_timestamp"]
    say(site, "resume", "bank")
    worker.wait_until(lambda: utc(ask(site, "status", "bank")["watermark"]) >= end, "the catch-up")
    say(site, "stop", "bank")
    new = [r for r in lake.records() if r not in delivered and r["commitTimestamp"] <= end]
    assert_exactly_once(new, simulator.truth(), committed(skipped_to, end))
    worker.stop()


@pytest.mark.parametrize(
    ("api", "variables"),
    [
        ({"token": "t0ken-of-this-test"}, {"SPANLINE_TOKEN": "t0ken-of-this-test"}),
        (
            {"user": "op", "password": "pa:ss"},
            {"SPANLINE_USER": "op", "SPANLINE_PASSWORD": "pa:ss"},
        ),
    ],
    ids=["token", "basic"],
)
def test_credentials_come_from_the_environment(site, api, variables):
    worker = serve(site, api=api)
    assert "needs credentials; set SPANLINE_TOKEN" in attempt(site, "list").failure()
    site.env |= dict.fromkeys(variables, "mistaken")
    message = attempt(site, "list").failure()
    assert "refused the credentials" in message and "mistaken" not in message
    site.env |= variables
    assert ask(site, "list") == []
    worker.stop()


def test_https_needs_a_trusted_authority_and_loopback_takes_no_proxy(site):
    certificate, key = certify(site.directory, "api", "-addext", "subjectAltName=IP:127.0.0.1")
    worker = serve(site, api={"tls_certificate": certificate, "tls_key": key})
    url = site.env["SPANLINE_URL"]
    site.env |= {"SPANLINE_URL": CLOSED_PORT, "all_proxy": f"http://{CLOSED_PORT}"}
    assert "certificate" in attempt(site, "list", "--url", url).failure()
    assert ask(site, "list", "--url", url + "/", "--ca-file", certificate) == []
    worker.stop()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("connectors list", 1, f"no answer from a worker at http://{CLOSED_PORT}"),
        ("top", 1, "no answer from a worker"),
        ("connectors lsit", 2, '"list"'),
        ("connectors --json list", 2, "flags follow the command"),
        ("connectors pause", 2, "usage: spanline connectors pause CONNECTOR"),
        ("connectors delete ", 2, "name is empty"),
        ("connectors rewind bank", 2, "--to"),
        ("connectors rewind bank --to yesterday", 2, "is not a time"),
        (f"connectors list --url ftp://{CLOSED_PORT}", 2, "--url: expected an address"),
        (f"connectors list --url op:s3cret@{CLOSED_PORT}", 2, "set SPANLINE_USER"),
        ("connectors apply absent.conf", 2, "absent.conf"),
    ],
)
def test_mistakes_are_explained(site, arguments, status, words):
    command = site.spanline(*arguments.split(" "))
    assert words in command.failure(status)
    assert command.output == "" and "s3cret" not in command.log


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no connectors"),
        ("connectors = ({ tasks = 1; });", "given:1: name: is missing"),
        ('{"name": "a",\n "config": {"password": s3cret}}', "given:2: not valid JSON"),
        ('[{"name": "a"}, {"name": "a"}]', 'connector 2: name: two connectors are named "a"'),
        ('{"name": "a", "config": []}', 'expected {"name"'),
    ],
)
def test_a_bad_file_is_refused_with_its_place(site, text, words):
    (site.directory / "given").write_text(text)
    message = attempt(site, "apply", "given").failure(2)
    assert words in message and "s3cret" not in message


def impersonate(site, status, body):
    """Points later commands at a server that gives one reply to every GET."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    server = site.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    site.callback(server.shutdown)
    site.env["SPANLINE_URL"] = f"127.0.0.1:{server.server_port}"


def test_what_a_worker_says_cannot_drive_the_terminal(site):
    text = "a\x1b[2J\x9b\r\nb"
    part = dict.fromkeys(["name", "type", "short_token", "state", "text"], text) | {"kind": "sink"}
    detail = {"name": text, "activity": "stuck", "cause": text, "held_by": part, "sinks": [part, 7]}
    detail |= {"concerns": [part | {"label": text}], "failed_reloads": [{"error": text}]}
    detail |= {"slowest_partitions": [part], "lag_seconds": 1e300, "partitions": None}
    impersonate(site, 200, detail | {"worker": text, "connectors": [detail, None]})
    for command in "top", "connectors list", "connectors status a", "connectors status a --json":
        output = site.spanline(*command.split()).wait().output
        assert "[2J" in output and not CONTROL_CHARACTER.search(output)
    impersonate(site, 500, {"error_code": 500, "message": text})
    log = attempt(site, "list").wait(1).log
    assert "[2J" in log and not CONTROL_CHARACTER.search(log)


def test_another_server_does_not_pass_for_an_empty_worker(site):
    impersonate(site, 200, {"status": "ok"})
    assert "did not answer as a worker does" in attempt(site, "list").failure()


def watch(site, **size):
    """Runs top in a shell that then says how it ended, and whether the modes are as before."""
    script = """trap : INT; before=$(stty -g); echo earlier text; "$0" top --interval 100ms
        echo "status $?"; [ "$(stty -g)" = "$before" ] && echo modes restored; exec cat"""
    command = ["sh", "-c", script, site.program]
    return site.enter_context(Terminal(site.directory / "terminal", command, site.env, **size))


def assert_handed_back(terminal):
    assert terminal.wait_for("modes restored").strip() == "earlier text\nstatus 0\nmodes restored"
    modes = [terminal.state(name) for name in ("alternate_on", "cursor_flag", "wrap_flag")]
    assert modes == ["0", "1", "1"]


def test_top_follows_a_worker_and_the_terminal(site, lake):
    simulator = site.simulate(backlog=20, rate=100, partitions=3)
    sink, stall = stalled_sink(site)
    connectors = [connector(simulator, lake), connector(simulator, sink, name="held")]
    worker = serve(site, *connectors)
    terminal = watch(site)
    screen = terminal.wait_until(lambda text: re.search(r"held +stuck .* sink slow", text), "stuck")
    assert re.search(r"bank +flowing +[1-9]", screen) and "earlier text" not in screen
    assert screen.index("held is stuck") < screen.index("bank is flowing")
    assert screen.count(" reading ") == 6
    assert re.search(r"\x1b\[31m(\x1b\[\d+m)*stuck", terminal.text(colours=True))
    once = site.spanline("top").wait().output
    assert "held is stuck" in once and not CONTROL_CHARACTER.search(once)
    assert len(json.loads(site.spanline("top", "--json").wait().output)["connectors"]) == 2

    terminal.resize(50, 8)
    screen = terminal.wait_for("lines 1-7 of")
    assert screen.startswith("spanline ") and "HELD BY" not in screen
    terminal.press("Down", "Down", "Down")
    assert terminal.wait_for("lines 4-10 of").startswith("held is stuck")
    terminal.resize(100, 40)
    terminal.wait_until(lambda text: text.startswith("spanline ") and "HELD BY" in text, "growth")
    stall.unlink()
    terminal.wait_for("held is flowing")

    worker.stop()
    assert "held is" in terminal.wait_for("Out of date")
    serve(site, connectors[0], listen=site.env["SPANLINE_URL"].removeprefix("http://"))
    terminal.wait_until(lambda text: "Out of date" not in text and "held" not in text, "recovery")
    terminal.press("q")
    assert_handed_back(terminal)


def test_top_can_be_left_while_the_worker_hangs(site):
    listener = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    site.env["SPANLINE_URL"] = f"127.0.0.1:{listener.getsockname()[1]}"
    terminal = watch(site)
    site.enter_context(listener.accept()[0])
    terminal.press("C-c")
    assert_handed_back(terminal)
