"""Tokens under a running worker: renewal, outages of the token server, and refusals."""

import itertools
import json
import threading
import time
from datetime import datetime

import pytest
from google_auth_server import MACHINE, SERVICE_ACCOUNT
from google_cloud import GoogleCloud
from sinks import FileSink
from truth import assert_exactly_once, committed
from worker import connector

# Partitions come and go, so new queries, which need a token, start all the time.
LIVE = {"rate": 200, "repartition_every": 20}


def wait_for_queries(cloud, worker, more):
    goal = len(cloud.spanner.partition_queries()) + more
    worker.wait_until(lambda: len(cloud.spanner.partition_queries()) >= goal, "new queries")


def assert_nothing_lost(cloud, worker, lake):
    cloud.assert_no_secret(worker.stop())
    end = cloud.spanner.truth()[-1]["commit_timestamp"]
    cloud.auth.override, cloud.auth.lifetime = None, 3600
    cloud.start(cloud.auth.service_account(), end=end).wait()
    assert_exactly_once(lake.records(), cloud.spanner.truth(), committed(until=end))


def test_short_lived_tokens_are_renewed_before_they_expire(site, lake):
    cloud = GoogleCloud(site, lake, **LIVE)
    cloud.auth.lifetime = 2
    site.env |= cloud.auth.env
    worker = cloud.start()
    worker.wait_until(lambda: len(set(map(cloud.token_of, cloud.spanner.calls()))) >= 3, "renewals")
    assert cloud.callers() == {MACHINE}
    events = map(json.loads, cloud.spanner.query_log_path.read_text().split("\n")[:-1])
    assert all(
        datetime.fromisoformat(event["time"]) < cloud.auth.expiries[cloud.token_of(event)]
        for event in events
        if event["event"] == "start"
    )
    assert not worker.messages("warn")
    assert_nothing_lost(cloud, worker, lake)


def test_a_token_server_that_hangs_delays_neither_reading_nor_stopping(site, lake):
    cloud = GoogleCloud(site, lake, **LIVE)
    cloud.auth.lifetime = 6
    released = threading.Event()
    site.callback(released.set)
    cloud.auth.override = lambda _: cloud.auth.tokens and released.wait() and None
    worker = cloud.start(cloud.auth.service_account())
    worker.wait_until(lambda: len(cloud.auth.requests) == 2, "the renewal")
    wait_for_queries(cloud, worker, 5)
    worker.stop()
    assert time.monotonic() - cloud.auth.requests[1].time < 8, "it waited for the time-out"
    assert len(cloud.auth.tokens) == 1
    assert not worker.messages("warn")


def test_an_outage_is_logged_and_outlasted(site, lake):
    cloud = GoogleCloud(site, lake, **LIVE)
    auth = cloud.auth
    auth.lifetime = 4
    auth.override = lambda _: auth.tokens and (503, "down")
    worker = cloud.start(auth.service_account())
    worker.wait_for_log("HTTP 503; trying again, while the current token lasts")
    wait_for_queries(cloud, worker, 3)
    worker.wait_for_log("new calls to Google wait for a token")
    assert len(auth.requests) <= 7
    auth.override = None
    worker.wait_until(lambda: len(set(map(cloud.token_of, cloud.spanner.calls()))) > 1, "recovery")
    assert len(cloud.spanner.calls("CreateSession")) == 1
    assert_nothing_lost(cloud, worker, lake)


def test_a_token_server_that_is_down_at_the_start_is_waited_for(site, lake):
    cloud = GoogleCloud(site, lake)
    cloud.auth.override = lambda _: (400, {"error": "temporarily_unavailable"})
    worker = cloud.start(cloud.auth.service_account(), end=cloud.spanner.last_commit)
    worker.wait_for_log("temporarily_unavailable .*; trying again")
    cloud.auth.override = None
    worker.wait()
    assert_exactly_once(lake.records(), cloud.spanner.truth())


def test_a_revoked_key_stops_the_connector_once_its_token_is_spent(site, lake):
    cloud = GoogleCloud(site, lake, **LIVE)
    cloud.auth.lifetime = 2
    refusal = 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
    cloud.auth.override = lambda _: cloud.auth.tokens and refusal
    worker = cloud.start(cloud.auth.service_account())
    assert "invalid_grant; the key is deleted" in worker.failure()
    assert "while the current token lasts" in worker.messages("warn")[0]


def test_a_replaced_credentials_file_and_subject_token_are_picked_up(site, lake):
    cloud = GoogleCloud(site, lake, **LIVE)
    auth = cloud.auth
    auth.lifetime = 2
    worker = cloud.start(auth.service_account())
    worker.wait_until(lambda: SERVICE_ACCOUNT in cloud.callers(), "the first account")

    subject = auth.directory / "subject"
    subject.write_text(auth.subject_token + "\r\n")
    auth.write(auth.external_account(credential_source={"file": str(subject)}))
    worker.wait_until(lambda: "federated" in cloud.callers(), "the second account")

    auth.subject_token = "rotated"
    subject.write_text("rotated")
    worker.wait_until(lambda: auth.requests[-1].body["subject_token"] == "rotated", "rotation")
    cloud.assert_no_secret(worker.stop())


def test_a_login_that_disappears_does_not_give_way_to_the_machines_account(site, lake):
    cloud = GoogleCloud(site, lake, **LIVE)
    auth = cloud.auth
    auth.lifetime = 2
    login = auth.write(auth.service_account(), "application_default_credentials.json")
    site.env |= auth.env | {"CLOUDSDK_CONFIG": login.parent}
    worker = cloud.start()
    worker.wait_until(cloud.callers, "a call")
    login.unlink()
    assert f"open {login}: No such file" in worker.failure()
    assert MACHINE not in auth.tokens.values()


def test_connectors_with_the_same_credentials_share_a_token(site, lake):
    cloud = GoogleCloud(site, lake)
    key = cloud.auth.write(cloud.auth.service_account())
    source = cloud.source_settings | {"credentials": key, "end": cloud.spanner.last_commit}
    site.configure_all(
        [connector(cloud.spanner, FileSink(site.directory, n), name=n, **source) for n in "abc"]
    )
    site.run().wait()
    assert len(cloud.spanner.calls("CreateSession")) == 3
    assert len(cloud.auth.requests) == 1


def test_many_queries_refused_at_once_do_not_cause_a_storm(site, lake):
    # With nothing to read, every query is under way by the time of its fifth heartbeat.
    faults = ["kind=unauthenticated,after=5,times=40"]
    cloud = GoogleCloud(site, lake, workload="uniform", partitions=40, backlog=0, faults=faults)
    worker = cloud.start(cloud.auth.service_account(), start="now")
    worker.wait_until(lambda: len(cloud.spanner.partition_queries()) >= 80, "every query's retry")
    refused = [call for call in cloud.spanner.calls() if call.get("outcome") == "UNAUTHENTICATED"]
    assert len(refused) == 40
    worker.stop()
    assert 2 <= len(cloud.auth.requests) <= len(set(map(cloud.token_of, refused))) + 1 <= 4


def test_refusals_with_answers_between_them_are_never_fatal(site, lake):
    faults = ["kind=unauthenticated,after=2,times=5"]
    cloud = GoogleCloud(site, lake, workload="uniform", partitions=1, faults=faults)
    cloud.start(cloud.auth.service_account(), end=cloud.spanner.last_commit).wait()
    assert len(cloud.auth.tokens) == 6
    assert_exactly_once(lake.records(), cloud.spanner.truth())


@pytest.mark.parametrize("method", ["CreateSession", "ExecuteStreamingSql"])
def test_a_refused_token_is_replaced_while_opening(site, lake, method):
    cloud = GoogleCloud(site, lake, faults=[f"kind=unauthenticated,method={method}"])
    cloud.check(cloud.auth.service_account())
    assert list(map(cloud.token_of, cloud.spanner.calls(method)[:2])) == list(cloud.auth.tokens)


def test_fresh_tokens_that_keep_being_refused_are_fatal(site, lake):
    cloud = GoogleCloud(site, lake, faults=["kind=unauthenticated,times=0"])
    # As a metadata server does, it gives out the same token each time.
    cloud.auth.override = lambda _: (200, {"access_token": "same", "expires_in": 3600})
    # The fault spares the query for the stream's options, whose success would end the row of
    # refusals. It is made every 15 heartbeats.
    message = cloud.start(cloud.auth.service_account(), heartbeat="4s").failure()
    assert f"Spanner refused 5 tokens of {SERVICE_ACCOUNT} in a row" in message
    times = [request.time for request in cloud.auth.requests]
    assert len(times) == 5
    assert all(later - earlier > 0.2 for earlier, later in itertools.pairwise(times))
