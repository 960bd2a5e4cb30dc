"""While a sink waits out a failing server, its task's status names the cause, until it passes."""

import threading

import pytest
from api import serve
from gcs_fake import BUCKET, BucketSink
from pubsub_fake import PubSubFake, PubSubSink
from test_dead_letters import refusing
from worker import CLOSED_PORT, connector

from simulator import TIMEOUT_SECONDS


def start(site, sink):
    return serve(site, [connector(site.simulate(backlog=20), sink)])


def cause(api):
    [bank] = api.get("/spanline/status")["connectors"]
    return "".join(task.get("cause") or "" for task in bank["tasks"]).lower()


def wait_for_cause(api, words):
    """Fails if the cause shows only after the sink has given up."""
    shown = api.worker.wait_until(lambda: words in (now := cause(api)) and now, words)
    assert "still failing" not in api.worker.log
    return shown


def wait_for_no_cause(api):
    api.worker.wait_until(lambda: not cause(api), "the cause to go")


def test_pubsub_that_is_down(site):
    shown = wait_for_cause(start(site, PubSubSink(None)), "connection refused")
    assert f"connection refused (pub/sub at {CLOSED_PORT})" in shown


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"kind": "refuse", "code": "UNAVAILABLE"}, "unavailable"),
        ({"kind": "hang"}, "no answer from"),
    ],
)
def test_pubsub_that_fails_for_a_while(site, fault, words):
    fake = site.enter_context(PubSubFake())
    fake.create_topic()
    fake.set_rules(faults=[fault])
    site.env |= fake.env
    api = start(site, PubSubSink(fake, ordering_keys=2, retry_timeout="16s"))
    assert fake.address in wait_for_cause(api, words)
    fake.set_rules()
    wait_for_no_cause(api)
    assert fake.count() > 0


def test_a_bucket_that_is_down(site, tmp_path):
    shown = wait_for_cause(
        start(site, BucketSink(None, tmp_path)), f"(bucket lake at {CLOSED_PORT})"
    )
    assert "connection refused" in shown


@pytest.mark.parametrize("user", ["files", "dead letters"])
def test_a_bucket_that_refuses_for_a_while(site, gcs, bucket, user):
    gcs.fault = lambda request: 503
    sink = bucket if user == "files" else refusing(site, dead_letter_path=f"gs://{BUCKET}/letters")
    api = start(site, sink)
    wait_for_cause(api, f"answered 503 (injected) (bucket lake at {gcs.address})")
    gcs.fault = lambda request: None
    wait_for_no_cause(api)


def test_a_bucket_that_does_not_answer(site, gcs, bucket):
    answers = threading.Event()
    site.callback(answers.set)
    gcs.fault = lambda request: answers.wait(TIMEOUT_SECONDS) and None
    api = start(site, bucket)
    wait_for_cause(api, "no answer from cloud storage")
    answers.set()
    wait_for_no_cause(api)
