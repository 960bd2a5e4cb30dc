"""The status says why a connector is not delivering, and what else needs attention."""

import contextlib
import os
import re
import signal
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from api import Api, serve
from cluster import Cluster
from prometheus import Scrape
from sinks import FaultySink
from terminal import Terminal
from truth import utc
from worker import TEST_PLUGINS, connector

REFUSED = 'sink "lake": connection refused'
BROWSER = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
JAVA = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"


def say(site, api, *arguments):
    return site.spanline(*arguments, "--url", api.url).wait().output


def wait_for_cause(api, cause):
    def overview():
        (found,) = api.get("/spanline/status")["connectors"]
        return cause in [task["cause"] for task in found["tasks"]] and found

    return api.worker.wait_until(overview, f"the cause to be {cause}")


def troubled_sink(site, **settings):
    """A sink that reports trouble while the file that comes with it exists."""
    flag = site.directory / "trouble"
    return FaultySink(site.directory, trouble_while=flag, **settings), flag


def test_a_sinks_trouble_is_shown_first_until_it_passes(site):
    sink, flag = troubled_sink(site)
    api = serve(site, [connector(site.simulate(rate=50), sink)])
    assert api.wait_for_activity("flowing")["cause"] is None
    flag.touch()
    assert wait_for_cause(api, REFUSED)["activity"] in {"retrying", "stuck"}

    assert api.wait_for_activity("stuck")["cause"] == REFUSED
    assert api.get("/connectors/bank/status")["tasks"][0]["trace"] == f"stuck: {REFUSED}"
    heading = f"bank is stuck\n  {REFUSED}\n"
    assert say(site, api, "connectors", "status", "bank").startswith(heading)
    assert say(site, api, "connectors", "list").endswith(heading)
    assert f"\n1 stuck\n\n{heading}\nCONNECTOR" in say(site, api, "top")

    flag.unlink()
    detail = api.wait_for_activity("flowing")
    assert (detail["cause"], detail["error"], detail["severity"]) == (None, None, "none")


def test_trouble_is_shown_long_before_the_watermark_counts_as_stuck(site):
    sink, flag = troubled_sink(site)
    api = serve(site, [connector(site.simulate(backlog=5, rate=50), sink, heartbeat="1m")])
    api.worker.wait_for_records(sink, 5)
    flag.touch()
    assert wait_for_cause(api, REFUSED)["activity"] == "retrying"
    assert Scrape(api.url).value("spanline_connector_activity", activity="retrying") == 1


def test_trouble_is_shown_during_a_start_and_ends_when_the_sink_is_closed(site):
    sink, flag = troubled_sink(site)
    flag.touch()
    api = serve(site, [connector(site.simulate(), sink)])
    assert wait_for_cause(api, REFUSED)["activity"] == "retrying"
    api.pause()
    detail = api.detail()
    assert (detail["cause"], detail["error"]) == ("it was paused through the admin API", None)


def test_calls_that_succeed_when_tried_again_change_nothing(site):
    sink = FaultySink(site.directory, retries_flushes=True)
    api = serve(site, [connector(site.simulate(rate=100), sink)])
    api.wait_for_activity("flowing")
    seen = set()

    def has_run_for_a_while():
        detail = api.detail()
        seen.add(detail["error"])
        assert detail["activity"] != "retrying"
        return detail["changes_read"] > 250

    api.worker.wait_until(has_run_for_a_while, "250 changes")
    assert seen == {None}


@pytest.mark.slow
def test_a_start_that_hangs_names_what_it_waits_for(site):
    sink = FaultySink(site.directory)
    os.mkfifo(sink.path)  # The sink reads its file to the end as it opens.
    api = serve(site, [connector(site.simulate(), sink)])
    cause = api.worker.wait_until(lambda: api.detail()["cause"], "a cause")
    assert cause.endswith('still waiting for sink "lake"')
    api.worker.kill()


def test_a_failed_reload_is_shown_and_counted_until_one_succeeds(site, lake):
    api = serve(site, [connector(site.simulate(), lake)])
    text = site.config.read_text()

    def reload(text, failures):
        site.config.write_text(text)
        api.worker.process.send_signal(signal.SIGHUP)
        api.worker.wait_until(
            lambda: len(api.get("/spanline/status")["failed_reloads"]) == failures, "the reload"
        )
        metrics = Scrape(api.url)
        assert metrics.value("spanline_last_reload_failed") == failures
        assert metrics.value("spanline_reload_failures_total") == 1

    reload("worker = {", failures=1)
    for command in "top", "connectors list", "connectors status bank":
        shown = say(site, api, *command.split())
        assert re.search(r"A reload failed on .*\n  nothing was reloaded: .*conf:1", shown)
    reload(text, failures=0)
    assert "reload" not in say(site, api, "top")


def left_paused(site, name, retention, **ago):
    """The settings of a connector whose stored position is that old."""
    then = utc(datetime.now(UTC) - timedelta(**ago))
    past = site.simulate(backlog=10, origin=utc(then, seconds=-5), now=then, retention=retention)
    settings = connector(past, FaultySink(site.directory, name), name=name)
    api = serve(site, [settings])
    api.wait_for_watermark(past.last_commit, name)
    api.pause(name)
    api.worker.stop()
    return settings


@pytest.mark.parametrize(
    ("retention", "minutes", "labels"),
    [
        ("1h", 20, []),
        ("1h", 35, ["low on retention"]),
        ("1h", 50, ["nearly past retention"]),
        ("7d", 5 * 24 * 60, ["far behind"]),
        ("7d", 7 * 24 * 60 - 240, ["low on retention", "far behind"]),
    ],
)
def test_retention_is_judged_by_the_time_and_the_share_that_are_left(
    site, retention, minutes, labels
):
    api = serve(site, [left_paused(site, "bank", retention, minutes=minutes)])
    assert [concern["label"] for concern in api.detail()["concerns"]] == labels


def serve_neglected(site):
    """A worker whose connectors are calm, although only the first of them is well."""
    connectors = [
        left_paused(site, "expired", "1d", days=2),
        left_paused(site, "old", "7d", days=2),
    ]
    now = datetime.now(UTC)
    refusing = {"on_error": "dead-letter", "refuse_table": "Transfers"}
    simulator = site.simulate(backlog=100, retention="1h")
    well = connector(simulator, FaultySink(site.directory, "well"), name="well")
    sink = FaultySink(site.directory, "refusing", **refusing)
    api = serve(site, [well, *connectors, connector(simulator, sink, name="refusing")])
    for name in "well", "refusing":
        api.wait_for_watermark(utc(now), name)
        api.wait_for_activity("idle", name)
    return api


def test_concerns_are_coloured_counted_and_listed_first(site):
    api = serve_neglected(site)
    judged = {
        each["name"]: [each["severity"], *(concern["kind"] for concern in each["concerns"])]
        for each in api.get("/spanline/status")["connectors"]
    }
    assert judged == {
        "well": ["none"],
        "expired": ["critical", "retention", "lag"],
        "old": ["warning", "lag"],
        "refusing": ["warning", "dead_letters"],
    }
    rows = say(site, api, "connectors", "list").splitlines()[1:5]
    assert [row.split()[0] for row in rows] == ["expired", "old", "refusing", "well"]

    command = [site.program, "top", "--url", api.url]
    terminal = site.enter_context(Terminal(site.directory / "terminal", command, site.env))
    terminal.wait_for("1 past retention, 2 far behind, 1 with dead letters, 2 idle, 2 paused")
    screen = terminal.text(colours=True)
    assert re.search(r"\x1b\[31m(\x1b\[\d+m)*paused", screen)
    assert re.search(r"\x1b\[33m(\x1b\[\d+m)*idle", screen)


def test_a_browser_gets_the_page_at_the_root_and_other_clients_get_json(site):
    api = serve(site, api={"user": "op", "password": "pw"})
    assert f"status page at {api.url}/ui" in api.worker.log
    assert api.expect(200, "GET", "/", headers={"Accept": BROWSER}).startswith("<!doctype html>")
    for accept in None, "*/*", "application/json", JAVA:
        api.refusal(401, "GET", "/", headers={"Accept": accept})
        assert api.replies[-1].headers["WWW-Authenticate"].startswith("Basic ")
        signed = {"Accept": accept, "Authorization": "Basic b3A6cHc="}
        assert "kafka_cluster_id" in api.expect(200, "GET", "/", headers=signed)


def test_a_paused_connector_whose_position_cannot_be_read_has_failed(site):
    api = serve(site, [connector(site.simulate(backlog=10), FaultySink(site.directory))])
    api.wait_for_activity("idle")
    api.stop()
    api.worker.stop()
    with contextlib.closing(sqlite3.connect(site.state_dir / "state.db")) as state, state:
        state.execute("DELETE FROM entries WHERE key = 'header'")

    api = Api(site.run())
    detail = api.wait_for_activity("failed")
    assert detail["state"] == "STOPPED" and "the stored state of sink" in detail["cause"]
    assert say(site, api, "connectors", "stop", "bank") == "bank is stopped\n"


@pytest.mark.slow
def test_every_worker_of_a_cluster_shows_a_cause_and_a_failed_reload(site, broker):
    sink, flag = troubled_sink(site, path=None)
    settings = connector(site.simulate(rate=50), sink)
    cluster = Cluster(site, broker, [settings], plugin_path=[TEST_PLUGINS])
    cluster.add(2)
    (owner,) = cluster.settle(1).values()
    (other,) = set(cluster.members) - {owner}
    flag.touch()
    assert wait_for_cause(other, REFUSED)["cause"] == REFUSED
    flag.unlink()
    wait_for_cause(other, None)

    def failed_workers(api):
        return [each["worker_id"] for each in api.get("/spanline/status")["failed_reloads"]]

    cluster.config.write_text("worker = {")
    owner.worker.process.send_signal(signal.SIGHUP)
    other.worker.wait_until(lambda: failed_workers(other), "the failure to be known")
    assert failed_workers(other) == failed_workers(owner) == [owner.url.removeprefix("http://")]

    settings["source"]["priority"] = "low"
    cluster.configure([settings])
    say(site, owner, "connectors", "restart", "bank")
    assert other.get("/connectors/bank/config")["source.priority"] == "low"
    other.worker.wait_until(lambda: not failed_workers(other), "the failure to be gone")
    cluster.stop_all()


def test_a_restart_waits_for_the_first_answer_and_names_the_refusal_first(site, lake):
    simulator = site.simulate(backlog=20)
    api = serve(site, [connector(simulator, lake)])
    api.wait_for_watermark(simulator.last_commit)
    api.stop()
    # The first attempts fail in a way that passes, which delays the refusal.
    query = "kind=status,method=ExecuteStreamingSql,sql=READ_"
    gone = f"{query},code=5,times=0,message=Change Stream not found"
    simulator.restart(faults=[f"{query},code=14,times=4", gone])
    for command in "resume", "restart":
        message = site.spanline("connectors", command, "bank", "--url", api.url).failure()
        assert re.fullmatch(r"bank has failed: Change Stream not found.*\(partition \S+\)", message)


def test_a_run_is_starting_until_its_source_is_heard_from(site, lake):
    simulator = site.simulate()
    api = serve(site, [connector(simulator, lake, heartbeat="2s")])
    api.wait_for_activity("idle")
    api.stop()
    simulator.restart(faults=["kind=silent,times=0,method=ExecuteStreamingSql,sql=READ_"])
    api.expect(202, "PUT", "/connectors/bank/resume")
    api.worker.wait_until(lambda: api.detail()["partitions"]["reading"], "a query")
    assert api.detail()["activity"] == "starting"
    simulator.restart(faults=[])
    api.wait_for_activity("idle")
