"""While calls to Spanner fail and are made again, the status names the cause."""

import re
import threading

import pytest
from api import serve
from google_cloud import GoogleCloud
from tcp_relay import TcpRelay
from test_query import following, tickets
from typed import TypedSink
from worker import connector


def cause(api):
    tasks = [task for each in api.get("/spanline/status")["connectors"] for task in each["tasks"]]
    return (tasks and tasks[0].get("cause")) or ""


def wait_for_cause(api, pattern):
    """The cause must start with the pattern."""
    return api.worker.wait_until(lambda: re.match(pattern + ".*", cause(api)), f"/{pattern}/")[0]


def wait_for_recovery(api):
    api.worker.wait_until(lambda: not cause(api), "the cause to go")


@pytest.mark.parametrize("moment", ["at the start", "while reading", "while polling"])
def test_a_spanner_that_is_down_is_named_until_it_is_back(site, lake, moment):
    simulator = tickets(site, 20)
    source = following("UpdatedAt", poll_interval="100ms") if moment == "while polling" else {}
    if moment == "at the start":
        simulator.stop()
    api = serve(site, [connector(simulator, lake, **source)])
    if moment != "at the start":
        api.worker.wait_for_records(lake, 10)
        assert not cause(api)
        simulator.stop()
    shown = wait_for_cause(api, f"connection refused: cannot reach Spanner at {simulator.address}")
    assert not re.search("UNKNOWN|ipv4|all addresses", shown)
    simulator.restart()
    api.worker.wait_for_records(lake, 10)
    wait_for_recovery(api)


@pytest.mark.parametrize(
    ("calls", "start"),
    [
        ("partition=0", "earliest"),
        ("method=StreamingRead", "earliest"),
        ("table=*", "snapshot"),
        ("method=ExecuteStreamingSql,sql=index_columns", "earliest"),
        ("method=CreateSession", "earliest"),
    ],
    ids=["partition", "look-up", "scan", "catalogue", "session"],
)
def test_one_kind_of_call_that_fails_is_named_although_others_work(site, tmp_path, calls, start):
    fault = f"kind=status,code=14,times=0,{calls},message=Overloaded"
    simulator = site.simulate(backlog=100, faults=[fault])
    whole = TypedSink(tmp_path, "whole", rows="lookup")
    api = serve(site, [connector(simulator, whole, start=start)])
    wait_for_cause(api, "(read INFORMATION_SCHEMA: )?Overloaded")
    simulator.restart(faults=[])
    wait_for_recovery(api)


@pytest.mark.parametrize("moment", ["at the start", "while reading"])
def test_a_connection_that_hangs_is_named(site, lake, moment):
    simulator = site.simulate(backlog=10)
    relay = site.enter_context(TcpRelay(simulator.address))
    site.env["SPANNER_EMULATOR_HOST"] = relay.address
    if moment == "at the start":
        relay.replying.clear()
    api = serve(site, [connector(simulator, lake)])
    if moment == "while reading":
        api.worker.wait_for_records(lake, 10)
        relay.replying.clear()
        relay.drop_connections()
    wait_for_cause(api, f"no answer: still connecting to Spanner at {relay.address}")
    relay.replying.set()
    wait_for_recovery(api)


def test_a_slow_metadata_server_is_named(site, lake):
    cloud = GoogleCloud(site, lake, backlog=10)
    site.env |= cloud.auth.env
    is_up = threading.Event()
    site.callback(is_up.set)
    cloud.auth.override = lambda _: is_up.wait() and None
    api = serve(site, [connector(cloud.spanner, lake, **cloud.source_settings)])
    wait_for_cause(api, "a Google token has been asked for")
    is_up.set()
    api.worker.wait_for_records(lake, 10)
    wait_for_recovery(api)
