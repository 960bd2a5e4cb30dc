"""Each way out that a message offers works when it is followed."""

import re
import shlex
import signal
from datetime import UTC, datetime

import pytest
from api import LOOPBACK, Api, flat_config, serve
from sinks import FaultySink
from test_status_causes import left_paused
from truth import assert_exactly_once, utc
from worker import connector

NAME = "Bob's bank"
ENCODED = "Bob's%20bank"


def follow(site, api, message):
    """Runs the command that a message offers, split as a shell would split it."""
    command = re.search(r"`spanline (connectors .*?)`", message)[1]
    return site.spanline(*shlex.split(command), "--url", api.url)


def connectors(site, api, *arguments):
    return site.spanline("connectors", *arguments, "--url", api.url)


def edit(site, *settings):
    site.configure_all(list(settings), listen=LOOPBACK, allowed_paths=[site.directory])


def test_a_restart_takes_up_the_corrected_file(site, lake):
    simulator = site.simulate(backlog=20)
    api = serve(site, [connector(simulator, lake, name=NAME, stream="Mistyped")])
    advice = api.wait_for_activity("failed", ENCODED)["advice"]
    assert advice in connectors(site, api, "status", NAME).wait().output

    edit(site, connector(simulator, lake, name=NAME, priority="urgent"))
    log = follow(site, api, advice).wait(1).log
    assert re.search("nothing was reloaded: .*urgent", log) and "Mistyped" in log

    edit(site, connector(simulator, lake, name=NAME))
    restart = follow(site, api, advice).wait()
    assert (restart.output, restart.log) == (f"{NAME} is running\n", "")
    api.worker.wait_for_records(lake, 20)
    assert api.get("/spanline/status")["failed_reloads"] == []


def test_a_restart_reloads_no_file_that_is_unchanged_or_for_a_connector_of_the_api(site, lake):
    simulator = site.simulate()
    api = serve(site, [connector(simulator, lake)])
    api.create(flat_config(simulator, FaultySink(site.directory, "other")), "made")
    connectors(site, api, "restart", "bank").wait()
    edit(site)
    connectors(site, api, "restart", "made").wait()
    assert "reloaded" not in api.worker.log


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("exclude_tables", {"exclude_tables": ["Transfers"]}),
        ('on_error = "dead-letter"', {"on_error": "dead-letter"}),
        ("Remove the cause", {"refuse_table": None}),
    ],
    ids=["exclude", "dead-letter", "remove"],
)
def test_each_way_past_a_refused_record(site, words, remedy):
    simulator, refusing = site.simulate(backlog=100), {"refuse_table": "Transfers"}
    api = serve(site, [connector(simulator, FaultySink(site.directory, **refusing))])
    detail = api.wait_for_activity("failed")
    assert words in detail["cause"]
    edit(site, connector(simulator, FaultySink(site.directory, **refusing | remedy)))
    follow(site, api, detail["advice"]).wait()
    api.wait_for_watermark(simulator.last_commit)


@pytest.mark.parametrize("way", ["back to go on", "a new name", "reset its offsets"])
def test_each_way_past_a_position_in_another_source(site, way):
    sink = FaultySink(site.directory)
    first = site.simulate(backlog=10, stream="First")
    api = serve(site, [connector(first, sink)])
    api.wait_for_watermark(first.last_commit)
    api.worker.stop()
    second = site.simulate(backlog=20, stream="Second")
    sink.path.unlink()
    api = serve(site, [connector(second, sink)])
    detail = api.wait_for_activity("failed")
    assert way in detail["cause"]

    if way == "back to go on":
        second.restart(stream="First")
        edit(site, connector(first, sink))
        assert follow(site, api, detail["advice"]).wait().output == "bank is running\n"
        return
    if way == "a new name":
        edit(site, connector(second, sink, name="second"))
        api.worker.process.send_signal(signal.SIGHUP)
    else:
        follow(site, api, connectors(site, api, "offsets", "bank", "--reset").failure(2)).wait()
        follow(site, api, connectors(site, api, "offsets", "bank", "--reset").wait().output).wait()
    api.worker.wait_for_records(sink, 20)
    assert_exactly_once(sink.records(), second.truth())


def test_a_resume_after_a_reset_begins_where_the_edited_file_says(site, lake):
    simulator = site.simulate(backlog=20)
    api = serve(site, [connector(simulator, lake, name=NAME, start="now")])
    api.wait_for_activity("idle", ENCODED)
    follow(site, api, connectors(site, api, "offsets", NAME, "--reset").failure(2)).wait()
    reset = connectors(site, api, "offsets", NAME, "--reset").wait()
    edit(site, connector(simulator, lake, name=NAME, start="earliest"))
    follow(site, api, reset.output).wait()
    api.worker.wait_for_records(lake, 20)


def test_the_log_and_the_status_say_how_to_start_a_paused_connector(site, lake):
    api = serve(site, [connector(site.simulate(), lake, name=NAME)])
    connectors(site, api, "pause", NAME).wait()
    api.worker.stop()
    api = Api(site.run())
    (warning,) = api.worker.messages("warn")
    assert follow(site, api, warning).wait().output == f"{NAME} is running\n"
    connectors(site, api, "stop", NAME).wait()
    assert follow(site, api, api.detail(ENCODED)["advice"]).wait().output == f"{NAME} is running\n"


def test_the_way_on_for_a_connector_that_was_paused_past_its_retention(site):
    settings = left_paused(site, "bank", "1h", hours=2)
    site.simulate(retention="1h", origin=utc(datetime.now(UTC), hours=-3))
    api = serve(site, [settings])
    for command in re.findall("`spanline connectors .*?`", api.detail()["advice"]):
        follow(site, api, command).wait()
    api.wait_for_watermark(utc(datetime.now(UTC)))
    assert api.detail()["concerns"] == []
