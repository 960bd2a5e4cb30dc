"""Each message that offers a backfill heals the copy when it is followed."""

import re
import shlex
import signal

import pytest
from api import LOOPBACK, Api, serve
from kafka_sink import KafkaSink
from sinks import FaultySink
from test_backfill_control import rows_now, rows_sent
from test_cluster_loss import Trial
from truth import time_at, utc
from worker import connector

NAME = "Bob's bank"
ENCODED = "Bob's%20bank"
NO_DELETES = "sends no deletes; `spanline verify FILE --repair` does"


def offered(message):
    return [shlex.split(command) for command in re.findall("`spanline (connectors .*?)`", message)]


def run(site, api, *commands):
    """Gives the last one's output."""
    return [site.spanline(*command, "--url", api.url).wait().output for command in commands][-1]


def wait_until_done(api):
    def is_done():
        return (api.detail(ENCODED)["backfill"] or {}).get("state") == "done"

    api.worker.wait_until(is_done, "the backfill")


def fallen_behind(site, sink, **simulated):
    """A failed connector whose position is three hours old."""
    simulator = site.simulate(backlog=300, **simulated)
    site.drain(simulator, sink, name=NAME, end=time_at(simulator.truth(), 0.5))
    simulator.restart(now=utc(simulator.origin, hours=3))
    api = serve(site, [connector(simulator, sink, name=NAME)])
    return simulator, api, api.wait_for_activity("failed", ENCODED)


@pytest.mark.parametrize("loss", ["changes", "versions"])
def test_the_way_past_what_spanner_no_longer_has(site, loss):
    if loss == "changes":
        sink = FaultySink(site.directory)
        simulator, api, detail = fallen_behind(site, sink, retention="1h")
    else:
        sink = FaultySink(site.directory, format="mutation", rows="lookup")
        simulator, api, detail = fallen_behind(site, sink, version_retention="1h")
    assert NO_DELETES in detail["cause"] and NO_DELETES in detail["advice"]
    rewind, backfill = offered(detail["cause"])
    stop, resume = ["connectors", "stop", NAME], ["connectors", "resume", NAME]
    assert offered(detail["advice"]) == [stop, rewind, resume, backfill]

    assert offered(run(site, api, stop, rewind)) == [backfill, resume]
    run(site, api, resume, backfill)
    wait_until_done(api)
    assert sum(record["snapshot"] for record in sink.records()) == len(rows_now(simulator))


def test_only_a_rewind_that_skips_offers_it(site):
    simulator, sink = site.simulate(backlog=100), FaultySink(site.directory)
    api = serve(site, [connector(simulator, sink, name=NAME, start="now")])
    api.wait_for_activity("idle", ENCODED)
    stop, rewind = ["connectors", "stop", NAME], ["connectors", "rewind", NAME, "--skip", "--to"]
    assert "backfill" not in run(site, api, stop, [*rewind, "earliest"])
    run(site, api, *offered(run(site, api, [*rewind, "now"])))
    wait_until_done(api)
    assert rows_sent(sink) == rows_now(simulator)


def test_a_sink_that_lacks_earlier_rows_is_told_the_command(site):
    simulator = site.simulate(backlog=100)
    narrow = FaultySink(site.directory, tables=["Accounts"])
    api = serve(site, [connector(simulator, narrow, name=NAME, start="now")])
    api.wait_for_activity("idle", ENCODED)
    wide = FaultySink(site.directory, tables=["Accounts", "Transfers", "audit.*"])
    site.configure_all(
        [connector(simulator, wide, name=NAME, start="now")],
        listen=LOOPBACK,
        allowed_paths=[site.directory],
    )
    api.worker.process.send_signal(signal.SIGHUP)
    run(site, api, *offered(api.worker.wait_for_log("lacks the earlier rows of 2 tables.*\n")[0]))
    wait_until_done(api)
    assert rows_sent(wide) == rows_now(simulator, "Transfers", "audit.Events")


def test_a_replay_from_before_the_stream_offers_it(site):
    simulator, sink = site.simulate(backlog=100), FaultySink(site.directory)
    api = serve(site, [connector(simulator, sink, name=NAME, start="now")])
    api.wait_for_activity("idle", ENCODED)
    interval = [f"--from={utc(simulator.origin, days=-8)}", f"--to={simulator.last_commit}"]
    run(site, api, *offered(site.spanline("replay", site.config, *interval).failure(2)))
    wait_until_done(api)
    assert rows_sent(sink) == rows_now(simulator)


@pytest.mark.slow
def test_a_replay_into_a_compacted_topic_offers_it(site, broker):
    simulator = site.simulate(backlog=100)
    bus = KafkaSink(broker, topic_config=["cleanup.policy=compact"])
    site.configure(simulator, bus, start="now", worker={"listen": LOOPBACK})
    api = Api(site.run())
    api.wait_for_activity("idle")
    interval = [f"--from={simulator.first_commit}", f"--to={simulator.last_commit}"]
    (backfill,) = offered(site.spanline("replay", site.config, *interval).failure())
    run(site, api, [*backfill, "--wait"])
    assert rows_sent(bus) == rows_now(simulator)


@pytest.mark.slow
def test_a_cluster_that_has_lost_its_positions_offers_it(site, broker):
    trial = Trial(site, broker)
    trial.worker.stop()
    trial.delete("state")
    message = trial.spanline("run").failure()
    assert 'set start = "now"' in message
    trial.simulator.restart(throttle=0)
    trial.cluster.configure([connector(trial.simulator, trial.sink, start="now")])
    trial.spanline("state", "accept-loss").wait()
    api = trial.cluster.add()
    api.wait_for_activity("idle")
    (backfill,) = offered(message.replace("CONNECTOR", "bank"))
    run(site, api, [*backfill, "--wait"])
    trial.cluster.stop_all()
    assert rows_sent(trial.sink) == rows_now(trial.simulator)
