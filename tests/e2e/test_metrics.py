"""The metrics and the status tell the truth, and the rules and dashboard in deploy/ fit them."""

import json
import re
from collections import Counter
from datetime import UTC, datetime

import awkward
import pytest
from api import LOOPBACK, Api
from prometheus import Prometheus, Scrape, promtool
from sinks import FaultySink
from truth import utc

from simulator import REPOSITORY

MONITORING = REPOSITORY / "deploy/monitoring"
LAG = "spanline_watermark_lag_seconds"
LATENCY = "spanline_delivery_latency_seconds"


class Watched:
    """A worker with one connector, as its operator sees it."""

    def __init__(self, site, simulator, *sinks, **settings):
        self.worker = site.start(simulator, *sinks, worker={"listen": LOOPBACK}, **settings)
        self.api = Api(self.worker)

    def metrics(self):
        return Scrape(self.api.url)

    def detail(self):
        status, body = self.api.call("GET", "/spanline/status")
        assert status == 200
        return body["connectors"][0]

    def wait_for_detail(self, condition, what):
        return self.worker.wait_until(lambda: condition(found := self.detail()) and found, what)

    def wait_for_activity(self, activity):
        return self.wait_for_detail(lambda detail: detail["activity"] == activity, activity)

    def wait_for_watermark(self, time):
        return self.wait_for_detail(
            lambda detail: detail["watermark"] and utc(detail["watermark"]) >= utc(time),
            f"a watermark of {time}",
        )

    def wait_until_held_by(self, kind):
        return self.wait_for_detail(
            lambda detail: detail["activity"] == "stuck" and detail["held_by"]["kind"] == kind,
            f"a {kind} that holds the watermark",
        )

    def wait_for_metrics(self, condition, what):
        return self.worker.wait_until(lambda: condition(found := self.metrics()) and found, what)

    def metrics_after(self, time):
        """The metrics, once every change up to a time is in every sink."""
        self.wait_for_watermark(time)
        return self.metrics()

    def metrics_once_lag_passes(self, seconds):
        return self.wait_for_metrics(lambda metrics: metrics.value(LAG) > seconds, "more lag")


def activities(metrics):
    flags = metrics.by("activity", "spanline_connector_activity")
    return [activity for activity, flag in flags.items() if flag]


def age(time):
    return (datetime.now(UTC) - datetime.fromisoformat(utc(time))).total_seconds()


def test_the_counters_equal_the_truth(site):
    simulator = site.simulate(backlog=600, repartition_every=80)
    everything = FaultySink(site.directory, "all")
    accounts = FaultySink(site.directory, "accounts", tables=["Accounts"])
    watched = Watched(site, simulator, everything, accounts)
    metrics = watched.metrics_after(simulator.last_commit)

    tables = Counter(change["table"] for change in simulator.truth())
    assert metrics.value("spanline_changes_read_total", connector="bank") == 600
    assert metrics.by("table", "spanline_records_total", sink="all") == tables
    taken = metrics.by("table", "spanline_records_total", sink="accounts")
    assert +Counter(taken) == {"Accounts": tables["Accounts"]}

    sizes = Counter()
    for line in everything.path.read_bytes().split(b"\n")[:-1]:
        sizes[json.loads(line)["tableName"]] += len(line)
    assert metrics.by("table", "spanline_bytes_total", sink="all") == sizes
    assert metrics.by("sink", "spanline_dead_letters_total") == {"all": 0, "accounts": 0}
    assert metrics.by("cause", "spanline_retries_total") == {"run": 0, "query": 0}

    shown = watched.detail()["sinks"][0]
    assert (shown["records"], shown["bytes"]) == (600, sizes.total())


def test_dead_letters_are_counted_apart_from_records(site):
    simulator = site.simulate(backlog=300)
    sink = FaultySink(site.directory, on_error="dead-letter", refuse_table="Transfers")
    watched = Watched(site, simulator, sink)
    metrics = watched.metrics_after(simulator.last_commit)
    tables = Counter(change["table"] for change in simulator.truth())
    refused = tables.pop("Transfers")
    assert metrics.value("spanline_dead_letters_total", sink="lake") == refused
    assert watched.detail()["sinks"][0]["dead_letters"] == refused
    assert +Counter(metrics.by("table", "spanline_records_total")) == tables
    assert metrics.value("spanline_bytes_total", table="Transfers") == 0


def test_retries_are_counted_by_cause_and_outlast_a_run(site):
    simulator = site.simulate(backlog=200, faults=["kind=unavailable,after=5,times=3"])
    flag = site.directory / "fail"
    watched = Watched(site, simulator, FaultySink(site.directory, fail_once=flag, fail_in="flush"))
    metrics = watched.metrics_after(simulator.last_commit)
    assert metrics.by("cause", "spanline_retries_total") == {"run": 0, "query": 3}

    flag.touch()
    watched.worker.wait_for_log("trying again")
    metrics = watched.metrics_after(datetime.now(UTC))
    assert metrics.by("cause", "spanline_retries_total") == {"run": 1, "query": 3}
    assert metrics.value("spanline_changes_read_total") == 200
    assert watched.detail()["error"] is None


def test_latency_runs_from_the_commit_to_the_delivery(site, lake):
    simulator = site.simulate(backlog=200, origin=utc(datetime.now(UTC), seconds=-20))
    least = age(simulator.last_commit)
    metrics = Watched(site, simulator, lake).metrics_after(simulator.last_commit)
    most = age(simulator.first_commit)

    assert metrics.value(f"{LATENCY}_count") == 200
    assert least <= metrics.value(f"{LATENCY}_sum") / 200 <= most
    buckets = {float(le): n for le, n in metrics.by("le", f"{LATENCY}_bucket").items()}
    assert {n for le, n in buckets.items() if le < least} == {0}
    assert {n for le, n in buckets.items() if le >= most} == {200}


def test_an_idle_stream_has_a_moving_watermark_and_no_lag_to_speak_of(site, lake):
    simulator = site.simulate(backlog=50, partitions=3, retention="1d")
    watched = Watched(site, simulator, lake)
    watched.wait_for_watermark(simulator.last_commit)
    watched.wait_for_activity("idle")
    since = datetime.now(UTC)
    watched.wait_for_watermark(since)
    metrics = watched.wait_for_metrics(lambda found: activities(found) == ["idle"], "idle")

    lag = metrics.value(LAG)
    assert 0 <= lag <= age(since)
    left = metrics.value("spanline_retention_remaining_seconds")
    assert left + lag == pytest.approx(86400, abs=1)
    assert metrics.value("spanline_partitions", state="reading") == 3


def test_a_stalled_sink_is_stuck_and_named_until_it_goes_on(site, lake):
    simulator = site.simulate(backlog=50, rate=50)
    stall = site.directory / "stall"
    slow = FaultySink(site.directory, "slow", stall_while=stall)
    watched = Watched(site, simulator, lake, slow, silence_timeout="500ms")
    watched.wait_for_watermark(simulator.last_commit)
    stall.touch()
    watched.worker.wait_for_log("stalling")
    detail = watched.wait_until_held_by("sink")
    assert detail["held_by"]["name"] == "slow"

    metrics = watched.metrics_once_lag_passes(detail["lag_seconds"] + 0.2)
    assert activities(metrics) == ["stuck"]
    assert metrics.value(LAG) <= age(detail["watermark"])
    lags = metrics.by("sink", "spanline_sink_lag_seconds")
    assert lags["slow"] > lags["lake"]

    stall.unlink()
    watched.wait_for_activity("flowing")


def test_a_silent_partition_is_stuck_and_named_while_the_others_deliver(site, lake):
    simulator = site.simulate(backlog=100, rate=50, faults=["kind=silent,partition=2,times=0"])
    watched = Watched(site, simulator, lake, silence_timeout="500ms")
    watched.worker.wait_for_records(lake, 1)
    detail = watched.wait_until_held_by("partition")
    assert detail["held_by"]["name"].endswith("0002")
    slowest = detail["slowest_partitions"][0]
    assert slowest["token"] == detail["held_by"]["name"]
    assert slowest["short_token"] == f"{slowest['token'][:12]}...{slowest['token'][-12:]}"
    assert detail["cause"].startswith(f"partition {slowest['short_token']} is at ")

    watched.wait_for_detail(lambda now: now["changes_read"] > detail["changes_read"], "a change")
    metrics = watched.metrics_once_lag_passes(detail["lag_seconds"] + 0.2)
    assert activities(metrics) == ["stuck"]
    assert metrics.value(LAG) <= age(detail["watermark"])


@pytest.fixture
def awkwardly_named(site):
    simulator = site.simulate(script=awkward.script())
    sink = FaultySink(site.directory, awkward.SINK)
    watched = Watched(site, simulator, sink, name=awkward.CONNECTOR, start=simulator.origin)
    watched.wait_for_watermark(datetime.now(UTC))
    return watched


def test_promtool_accepts_the_metrics_whatever_the_names(awkwardly_named):
    metrics = awkwardly_named.metrics()
    promtool("check", "metrics", input=metrics.text.encode())
    names = {"connector": awkward.CONNECTOR, "sink": awkward.SINK, "table": awkward.TABLE}
    assert metrics.value("spanline_records_total", **names) == 1


@pytest.mark.unsanitized
def test_the_alerts_fire_when_they_should():
    promtool("check", "rules", "--lint-fatal", MONITORING / "alerts.yml")
    promtool("test", "rules", MONITORING / "alerts_test.yml")
    alerts = re.findall(r"- alert: (\w+)", (MONITORING / "alerts.yml").read_text())
    firing = r"alertname: (\w+)\n.*\n +exp_alerts"
    assert set(re.findall(firing, (MONITORING / "alerts_test.yml").read_text())) == set(alerts)
    manual = (REPOSITORY / "docs/guide/monitoring.md").read_text()
    assert re.findall(r"^### (Spanline\w+)", manual, re.MULTILINE) == alerts


def dashboard_queries():
    """Each panel's expressions and legends, with "All" chosen for every variable."""
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    values = {v["name"]: v.get("allValue") for v in dashboard["templating"]["list"]}
    values["__rate_interval"] = "1m"
    return [
        (re.sub(r"\$(\w+)", lambda name: values[name[1]], target["expr"]), target["legendFormat"])
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]


@pytest.mark.unsanitized
def test_the_dashboard_the_rules_and_the_manual_fit_a_real_worker(site, awkwardly_named):
    server = Prometheus(site, awkwardly_named.api.url)
    server.process.wait_until(lambda: server.query("count_over_time(up[1m]) > 2"), "three scrapes")
    for expression, legend in dashboard_queries():
        series = server.query(expression)
        assert series, expression
        assert set(re.findall(r"{{(\w+)}}", legend)) <= series[0]["metric"].keys(), expression

    # A healthy worker fires no rule, so each of their selectors is tried alone.
    selector = r"\b(?:spanline_\w+|up)\b(?:\{.*?\})?"
    for expression in set(re.findall(selector, (MONITORING / "alerts.yml").read_text())):
        assert server.query(expression), expression

    manual = (REPOSITORY / "docs/guide/monitoring.md").read_text()
    documented = set(re.findall(r"^\| `((?:spanline|process)_\w+)`", manual, re.MULTILINE))
    assert documented == awkwardly_named.metrics().families
