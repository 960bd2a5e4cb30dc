"""The BigQuery sink through kills, lost replies, late requests, refusals and slow new columns."""

import re
import threading
from datetime import timedelta
from functools import partial

import pytest
from api import serve
from bigquery_fake import BigQueryFake
from bigquery_faults import HOLD, LOSE, SILENCE, Closure, Refusal
from bigquery_sink import BigQuerySink, assert_changelog, assert_delivered, assert_mirror
from google_auth_server import MARKER, SERVICE_ACCOUNT, GoogleAuthServer
from grpc import StatusCode
from test_connection import certify
from test_pubsub_faults import letters, peak_memory_mib
from test_sink_trouble import cause
from typed import key_of
from worker import connector

from simulator import wait_until

APPEND, FLUSH, CREATE = "AppendRows", "FlushRows", "CreateWriteStream"
BAD_APPENDS = [
    LOSE,
    HOLD,
    Refusal(StatusCode.RESOURCE_EXHAUSTED),
    Closure(StatusCode.RESOURCE_EXHAUSTED),
    Closure(StatusCode.ABORTED),
    HOLD,
    Refusal(StatusCode.INTERNAL, storage_code="KMS_SERVICE_ERROR"),
    Closure(StatusCode.UNKNOWN),
]
BAD_CALLS = [LOSE, HOLD, Refusal(StatusCode.RESOURCE_EXHAUSTED)]


@pytest.fixture(params=["upsert", "changelog"])
def sink(request, bigquery):
    return BigQuerySink(bigquery, mode=request.param)


@pytest.fixture
def changelog(bigquery):
    return BigQuerySink(bigquery, mode="changelog")


def simulate(site, **flags):
    return site.simulate(**{"capture": "NEW_ROW", "backlog": 100, "rows": 16} | flags)


def simulate_live(site, **flags):
    """Changes keep coming, so every fault gets its request however slow the machine is."""
    return simulate(site, rate=100, repartition_every=50, **flags)


def finish(site, simulator, sink):
    """Delivers a live history up to now, when no worker runs, and returns that much of it."""
    end = simulator.truth()[-1]["commit_timestamp"]
    site.drain(simulator, sink, end=end)
    return [change for change in simulator.truth() if change["commit_timestamp"] <= end]


class Script:
    """Gives the requests of each method its faults in turn. The last of them stays if SILENCE."""

    def __init__(self, faults):
        self._faults = {method: list(turns) for method, turns in faults.items()}
        self._is_silent = False

    def __call__(self, request):
        turns = self._faults.get(request.method)
        if not self._is_silent and turns:
            fault = turns.pop(0)
            self._is_silent = fault == SILENCE
            return fault
        return SILENCE if self._is_silent and request.stream else None

    def is_over(self):
        return not any(self._faults.values())


def spaced(faults):
    """With good requests between them, so that the sink's pauses stay short."""
    return [turn for fault in faults for turn in (fault, None, None)]


def kill_after(site, fake, faults):
    fake.fault = script = Script(faults)
    worker = site.run()
    worker.wait_until(script.is_over, "the last fault")
    worker.kill()
    # A silenced request would be carried out if the fault went before its call.
    wait_until(lambda: all(r.outcome for r in fake.requests()), "the worker's calls to end")
    fake.fault = None


def kill_before_the_flush(site, changelog):
    """A backlog is committed at once. With one connection, no other flush can be on its way."""
    simulator = simulate(site)
    changelog.settings |= {"commit_interval": "1h", "max_connections": 1}
    site.configure(simulator, changelog, end=simulator.last_commit)
    kill_after(site, changelog.fake, {FLUSH: [SILENCE]})
    return simulator


def test_a_bad_network_changes_nothing(site, bigquery, sink, dialect):
    simulator = simulate_live(site, dialect=dialect)
    faults = {APPEND: spaced(BAD_APPENDS), "tables.insert": [LOSE, Refusal(StatusCode.UNAVAILABLE)]}
    if sink.settings["mode"] == "changelog":
        faults |= {FLUSH: spaced(BAD_CALLS), CREATE: BAD_CALLS}
    bigquery.fault = script = Script(faults)
    worker = site.start(simulator, sink)
    worker.wait_until(script.is_over, "the last fault")
    worker.stop()
    assert not worker.messages("error")
    truth = finish(site, simulator, sink)
    assert len(bigquery.held) >= 2
    bigquery.release_held()
    assert_delivered(sink, truth)


def test_kills_change_nothing(site, bigquery, sink, dialect):
    simulator = simulate_live(site, dialect=dialect)
    site.configure(simulator, sink)
    lives = [{APPEND: [None, HOLD, SILENCE]}, {APPEND: [None] * 8 + [LOSE, SILENCE]}]
    if sink.settings["mode"] == "changelog":
        lives += [{FLUSH: [None, HOLD, SILENCE]}, {FLUSH: [None] * 6 + [LOSE, SILENCE]}]
    for faults in lives:
        kill_after(site, bigquery, faults)
    truth = finish(site, simulator, sink)
    bigquery.release_held()
    assert_delivered(sink, truth)


def test_a_commit_is_flushed_after_a_kill_and_not_sent_again(site, bigquery, changelog):
    simulator = kill_before_the_flush(site, changelog)
    appends = len(bigquery.requests(APPEND))
    assert appends and not changelog.records()
    site.run().wait()
    assert len(bigquery.requests(APPEND)) == appends
    assert_changelog(changelog, simulator.truth())


def test_an_append_that_arrives_just_before_its_repeat_counts_once(site, bigquery, changelog):
    script = Script({APPEND: [HOLD]})
    bigquery.fault = lambda request: bigquery.release_held() or script(request)
    simulator = simulate(site)
    site.drain(simulator, changelog)
    assert bigquery.requests(APPEND, "ALREADY_EXISTS")
    assert_changelog(changelog, simulator.truth())


@pytest.mark.parametrize(
    "loss",
    [
        Closure(StatusCode.NOT_FOUND, storage_code="STREAM_NOT_FOUND"),
        Refusal(StatusCode.INVALID_ARGUMENT, storage_code="STREAM_FINALIZED"),
    ],
    ids=["expired", "finalized"],
)
def test_a_stream_that_takes_no_more_rows_is_replaced(site, bigquery, changelog, loss):
    def lose_the_first_flushed(request):
        lost = [flush.stream for flush in bigquery.requests(FLUSH, "OK")[:1]]
        return request.call and request.stream in lost and loss

    bigquery.fault = lose_the_first_flushed
    simulator = simulate_live(site)
    worker = site.start(simulator, changelog)
    worker.wait_for_log("has expired, or was finalized")
    worker.wait_for_records(changelog, len(simulator.truth()))
    worker.stop()
    assert_changelog(changelog, finish(site, simulator, changelog))


def test_a_commit_that_expired_unflushed_is_named_and_can_be_replayed(site, bigquery, changelog):
    simulator = kill_before_the_flush(site, changelog)
    bigquery.advance(days=8)
    assert "skip_lost_streams = true" in site.run().failure()
    changelog.settings["skip_lost_streams"] = True
    since = min(re.findall(r"lack changes from (\S+) on", site.drain(simulator, changelog).log))
    site.spanline("replay", site.config, "--from", since, "--to", simulator.last_commit).wait()
    assert_changelog(changelog, simulator.truth())


def test_refused_rows_are_singled_out_though_replies_are_lost(site, bigquery, sink):
    simulator = simulate(site, backlog=200)
    truth = simulator.truth()
    chosen = next(change for change in truth if change["table"] == "Accounts")
    number = int(chosen["keys"]["AccountId"])
    refused = [c for c in truth if (c["table"], key_of(c)) == ("Accounts", key_of(chosen))]
    bigquery.row_error = lambda table, row: (
        table == "Accounts" and row.get("row", row)["AccountId"] == number and "not this one"
    )
    script = Script({APPEND: [LOSE, None, LOSE]})
    bigquery.fault = lambda request: request.table == "Accounts" and script(request)
    sink.settings["on_error"] = "dead-letter"
    site.drain(simulator, sink)
    assert len(letters(site)) == len(refused)
    assert_delivered(sink, [change for change in truth if change not in refused])


def test_a_silent_call_is_given_up(site, bigquery, sink):
    bigquery.fault = lambda request: request.call and request.call is bigquery.calls[0] and SILENCE
    sink.settings["retry_timeout"] = "2s"
    simulator = simulate(site)
    site.drain(simulator, sink)
    assert_delivered(sink, simulator.truth())


def test_new_columns_are_waited_for(site, bigquery, sink, dialect):
    # Accounts gains Nickname, loses and regains Note, and loses Nickname. Cards comes and goes.
    simulator = simulate(site, dialect=dialect, backlog=390, schema_changes_every=40)
    (retyped,) = {c["table"] for c in simulator.truth() if c["table"].lower() == "transfers"}
    truth = [change for change in simulator.truth() if change["table"] != retyped]
    sink.settings["exclude_tables"] = [retyped]
    bigquery.schema_delay = timedelta(minutes=5)
    bigquery.fault = Script({"tables.patch": [LOSE]})
    api = serve(site, [connector(simulator, sink)])
    shown = api.worker.wait_until(lambda: "new column" in (now := cause(api)) and now, "the wait")
    assert "/tables/accounts" in shown
    bigquery.schema_delay = timedelta()
    api.worker.wait_until(lambda: not cause(api), "the cause to go")
    api.worker.stop()
    site.drain(simulator, sink)
    assert_delivered(sink, truth)


def test_a_new_table_is_waited_for(site, bigquery, sink):
    bigquery.creation_delay = timedelta(minutes=1)
    simulator = simulate(site, workload="uniform")
    worker = site.start_bounded(simulator, sink)
    worker.wait_for_log("waiting for BigQuery to take rows for the new table")
    bigquery.advance(minutes=1)
    worker.wait()
    assert_delivered(sink, simulator.truth())


def test_the_pool_grows_to_its_limit_while_calls_are_busy(site, bigquery, sink):
    def busy_calls():
        return [call for call in bigquery.calls if call.requests]

    bigquery.fault = lambda request: request.call and len(busy_calls()) < 4 and SILENCE
    sink.settings |= {"max_connections": 4, "commit_interval": "1h"}
    simulator = simulate(site, workload="uniform", backlog=200, record_size="64KiB")
    site.drain(simulator, sink)
    assert len({call.peer for call in busy_calls()}) == 4
    assert_delivered(sink, simulator.truth())


def test_the_status_names_a_rest_api_that_does_not_answer(site, bigquery, warehouse):
    may_answer = threading.Event()
    bigquery.fault = lambda request: request.method == "tables.insert" and not may_answer.wait()
    try:
        api = serve(site, [connector(simulate(site), warehouse)])
        api.worker.wait_until(lambda: "rest api" in cause(api), "the cause")
    finally:
        may_answer.set()
    api.worker.wait_until(lambda: not cause(api), "the cause to go")


def test_tables_share_a_call(site, bigquery, warehouse):
    warehouse.settings["max_connections"] = 1
    simulator = simulate(site)
    site.drain(simulator, warehouse)
    (call,) = bigquery.calls
    assert len({request.table for request in call.requests}) == 4
    assert_mirror(warehouse, simulator.truth())


def test_a_changelogs_calls_share_a_socket(site, bigquery, changelog):
    changelog.settings["max_connections"] = 1
    site.drain(simulate(site), changelog)
    assert len(bigquery.calls) >= 4 and len({call.peer for call in bigquery.calls}) == 1


@pytest.mark.slow
@pytest.mark.unsanitized
def test_memory_is_bounded_while_bigquery_is_silent(site, bigquery, sink):
    bigquery.fault = lambda request: request.call and SILENCE
    sink.settings["commit_interval"] = "1h"
    simulator = simulate(site, workload="uniform", backlog=40_000, record_size="16KiB", truth=False)
    worker = site.start(simulator, sink, worker={"memory": "8MiB"})
    worker.wait_for_log("no answer from BigQuery")
    assert peak_memory_mib(worker) < 200  # The backlog is 625 MiB.


@pytest.fixture
def secure(site):
    """A fake behind TLS, a token server, and a maker of sinks that are set up for both."""
    authority, authority_key = certify(site.directory, "authority")
    signer = ["-CA", authority, "-CAkey", authority_key]
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    fake = site.enter_context(BigQueryFake(certify(site.directory, "server", *signer, *extensions)))
    site.env |= dict.fromkeys(fake.env)
    auth = site.enter_context(GoogleAuthServer(site.directory))
    settings = {"endpoint": fake.address, "rest_endpoint": fake.rest_address, "ca_file": authority}
    credentials = auth.write(auth.service_account(quota_project_id="payer"))
    return fake, auth, partial(BigQuerySink, fake, credentials=credentials, **settings)


@pytest.mark.parametrize("method", ["tables.insert", CREATE, APPEND, FLUSH])
def test_over_tls_a_refused_token_is_replaced(site, secure, method):
    def revoke(request):
        if request.method == method and not revoked:
            revoked.update(auth.tokens)

    fake, auth, make_sink = secure
    sink, revoked = make_sink(mode="changelog"), set()
    fake.fault, fake.accepts = revoke, lambda token: token in auth.tokens.keys() - revoked
    simulator = simulate(site, backlog=40)
    worker = site.drain(simulator, sink, worker={"log_level": "debug"})
    assert fake.requests(method, "UNAUTHENTICATED") and MARKER not in worker.log
    assert {request.headers["x-goog-user-project"] for request in fake.requests()} == {"payer"}
    assert_changelog(sink, simulator.truth())


def test_a_renewed_token_ends_the_call_that_has_the_old_one(site, secure):
    def tokens_of_appends():
        return {request.headers["authorization"] for request in fake.requests(APPEND)}

    fake, auth, make_sink = secure
    auth.lifetime = 2
    worker = site.start(simulate_live(site), make_sink(max_connections=1))
    worker.wait_until(lambda: len(tokens_of_appends()) > 1, "an append with the next token")


@pytest.mark.parametrize("method", ["tables.insert", APPEND])
def test_a_second_refused_token_stops_the_connector(site, secure, method):
    fake, _, make_sink = secure
    fake.fault = lambda request: request.method == method and Closure(StatusCode.UNAUTHENTICATED)
    message = site.start_bounded(simulate(site), make_sink()).failure()
    assert f"a renewed token for {SERVICE_ACCOUNT} was refused too" in message
