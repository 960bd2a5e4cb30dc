"""Workers that share connectors and streams through a real broker."""

import base64
import json
import signal

import pytest
from api import flat_config
from cluster import Cluster, in_id_order
from kafka_sink import ACCESS_TOKEN, PASSWORD, KafkaSink
from sinks import FileSink
from test_kafka_access import google_sink, librdkafka_version
from test_snapshot import assert_snapshot_then_stream, rows_at
from truth import assert_exactly_once, committed, utc
from worker import connector

pytestmark = pytest.mark.slow

LIVE = {"backlog": 300, "rate": 100, "partitions": 8, "repartition_every": 40}


def shared(simulator, *sinks, tasks, **source):
    return connector(simulator, *sinks, **source) | {"tasks": tasks}


def assert_all_so_far(cluster, simulator, bus=None, lake=None):
    """Stops the cluster, and checks all that was committed up to now."""
    until = simulator.truth()[-1]["commit_timestamp"]
    cluster.members[0].wait_for_watermark(until)
    cluster.stop_all()
    outputs = [bus.records()] if bus else []
    outputs += [in_id_order(lake.records())] if lake else []
    for records in outputs:
        so_far = list(filter(committed(until=until), records))
        assert_exactly_once(so_far, simulator.truth(), committed(until=until))
    assert not (lake and lake.files_in_progress())


def test_tasks_share_a_stream_and_their_number_can_change(site, broker, lake):
    simulator, bus = site.simulate(**LIVE), KafkaSink(broker)
    cluster = Cluster(site, broker)
    one, other = cluster.add(), cluster.add()
    one.create(flat_config(simulator, lake, bus) | {"tasks.max": "3"})
    for tasks in 3, 1, 2:
        other.expect(200, "PATCH", "/connectors/bank/config", {"tasks.max": tasks})
        cluster.settle(tasks)
        one.wait_for_watermark(simulator.truth()[-1]["commit_timestamp"])
    assert_all_so_far(cluster, simulator, bus, lake)
    assert {path.name.split(".")[2] for path in lake.files()} == {"0", "1", "2"}
    kept = 3 if (2, 4) <= librdkafka_version() < (2, 10) else 1
    assert len(broker.topics(f"{cluster.group}-tasks-.*")) == kept


@pytest.mark.unsanitized
def test_connectors_are_shared_evenly_and_only_what_must_move_does(site, broker):
    simulator = site.simulate(backlog=100, rate=20)
    lakes = [FileSink(site.directory, f"lake{n}") for n in range(6)]
    cluster = Cluster(site, broker, [connector(simulator, s, name=s.name) for s in lakes])
    cluster.add(2)
    by_two = cluster.settle(6)
    third = cluster.add()
    by_three = cluster.settle(6)
    assert [by_three[task] for task in by_two if by_three[task] != by_two[task]] == [third] * 2
    leaving = cluster.members[0]
    cluster.stop(leaving)
    after = cluster.settle(6)
    assert {by_three[task] for task in after if by_three[task] != after[task]} == {leaving}
    for task, member in after.items():
        starts = member.worker.log.count(f'connector "{task[0]}": reading')
        assert starts == 1 or by_three[task] != member, "a task that stayed was restarted"

    until = simulator.truth()[-1]["commit_timestamp"]
    for lake in lakes:
        third.wait_for_watermark(until, lake.name)
    cluster.stop_all()
    for lake in lakes:
        so_far = list(filter(committed(until=until), lake.records()))
        assert_exactly_once(so_far, simulator.truth(), committed(until=until))


def test_any_worker_answers_for_all(site, broker):
    simulator, bus = site.simulate(backlog=200, partitions=6), KafkaSink(broker)
    cluster = Cluster(site, broker)
    one, other = cluster.add(), cluster.add()
    config = flat_config(simulator, bus) | {"tasks.max": "2"}
    # Paused until both have a task, since one that moves counts from 0 again.
    one.create(config, initial_state="PAUSED")
    other.refusal(409, "POST", "/connectors", {"name": "bank", "config": config})
    cluster.await_owners(2)
    other.expect(202, "PUT", "/connectors/bank/resume")
    placement = cluster.settle(2)
    other.wait_for_watermark(simulator.last_commit)
    for api in one, other:
        api.worker.wait_until(lambda a=api: a.detail()["sinks"][0]["records"] == 200, "the sum")
        assert api.states() == ["RUNNING"] * 3
        assert api.get("/connectors/bank/topics") == {"bank": {"topics": [bus.name]}}
        assert len(api.get("/connectors/bank/offsets")["offsets"]) == 6
        api.worker.wait_until(lambda a=api: a.detail()["partitions"]["reading"] == 6, "the census")
        assert 'spanline_unassigned_tasks{connector="bank"} 0' in api.get("/metrics")

    elsewhere = placement["bank", 0]
    elsewhere.expect(204, "POST", "/connectors/bank/tasks/1/restart")
    placement["bank", 1].worker.wait_for_log("task 1: stopped")
    assert "task 0: stopped" not in elsewhere.worker.log
    one.expect(204, "PUT", "/admin/loggers/root?scope=cluster", {"level": "WARN"})
    other.worker.wait_until(lambda: other.get("/admin/loggers/root")["level"] == "WARN", "WARN")
    one.expect(202, "PUT", "/connectors/bank/topics/reset")
    other.worker.wait_until(
        lambda: not other.get("/connectors/bank/topics")["bank"]["topics"], "no topics"
    )

    one.expect(204, "PUT", "/connectors/bank/stop")
    other.wait_for_state("STOPPED")
    since = simulator.truth()[100]["commit_timestamp"]
    other.expect(200, "POST", "/spanline/connectors/bank/rewind", {"to": since})
    one.expect(202, "PUT", "/connectors/bank/resume")
    again = list(filter(lambda change: change["commit_timestamp"] >= since, simulator.truth()))
    bus.wait_for(one.worker, 200 + len(again))
    other.expect(204, "DELETE", "/connectors/bank")
    one.worker.wait_until(lambda: one.get("/connectors") == [], "the deletion")
    cluster.stop_all()
    records = bus.records()
    assert len(records) == 200 + len(again) and len({record["id"] for record in records}) == 200


@pytest.mark.unsanitized
def test_tasks_share_a_snapshot(site, broker, lake):
    simulator = site.simulate(backlog=3000, rows=1000, rate=50, throttle_rows=1500)
    bus = KafkaSink(broker)
    connectors = [shared(simulator, lake, bus, tasks=3, start="snapshot")]
    cluster = Cluster(site, broker, connectors, {"session_timeout": "2s"})
    survivor = cluster.add(2)
    time = utc(survivor.worker.wait_for_log(r"with \w+ snapshot at (\S+)")[1])
    survivor.worker.wait_for_records(lake, 300)
    cluster.kill(cluster.members[0])
    until = utc(time, seconds=2)
    survivor.wait_for_watermark(until)
    cluster.stop_all()
    truth = [change for change in simulator.truth() if change["commit_timestamp"] <= until]
    assert len(rows_at(truth, time)) > 600
    for records in bus.records(), in_id_order(lake.records()):
        assert_snapshot_then_stream(list(filter(committed(until=until), records)), truth, time)


@pytest.mark.unsanitized
def test_the_file_decides_for_all_workers(site, broker, lake):
    simulator, audit = site.simulate(**LIVE), FileSink(site.directory, "audit")
    cluster = Cluster(site, broker, [shared(simulator, lake, tasks=2)])
    one, other = cluster.add(), cluster.add()
    cluster.settle(2)
    assert "configuration file" in other.refusal(400, "DELETE", "/connectors/bank")
    other.expect(202, "PUT", "/connectors/bank/pause")
    cluster.configure([shared(simulator, lake, tasks=2, name="bnak")])
    assert "removes it" in site.spanline("check", cluster.config).wait().log
    cluster.configure([])
    one.worker.process.send_signal(signal.SIGHUP)
    other.worker.wait_until(lambda: other.get("/connectors") == [], "the removal")
    cluster.configure([shared(simulator, lake, tasks=2)])
    one.worker.process.send_signal(signal.SIGHUP)
    other.worker.wait_until(lambda: other.states() == ["PAUSED"] * 3, "the pause to be back")
    other.expect(202, "PUT", "/connectors/bank/resume")
    cluster.settle(2)
    cluster.configure([shared(simulator, lake, audit, tasks=2)])
    one.worker.process.send_signal(signal.SIGHUP)
    other.worker.wait_until(lambda: len(other.detail()["sinks"]) == 2, "the new sink")
    cluster.settle(2)
    since = simulator.truth()[-1]["commit_timestamp"]
    until = simulator.wait_for_truth(len(simulator.truth()) + 100)[-1]["commit_timestamp"]
    assert_all_so_far(cluster, simulator, lake=lake)
    late = in_id_order(filter(committed(since, until), audit.records()))
    assert_exactly_once(late, simulator.truth(), committed(since, until))


@pytest.mark.unsanitized
def test_a_sink_that_leaves_is_finished_by_every_task(site, broker):
    simulator = site.simulate(**LIVE)
    old, new = (FileSink(site.directory, name, roll_interval="1h") for name in ("old", "new"))
    cluster = Cluster(site, broker)
    api = cluster.add(2)
    api.create(flat_config(simulator, old) | {"tasks.max": "2"})
    placement = cluster.settle(2)
    api.wait_for_watermark(simulator.last_commit)
    late = placement["bank", 1]
    cluster.freeze(late)
    renamed = flat_config(simulator, new) | {"tasks.max": "2"}
    placement["bank", 0].expect(200, "PUT", "/connectors/bank/config", renamed)
    placement["bank", 0].worker.wait_for_log("task 0: stopped")
    cluster.thaw(late)
    cluster.settle(2)
    assert old.files() and not old.files_in_progress()
    until = simulator.truth()[-1]["commit_timestamp"]
    api.wait_for_watermark(until)
    cluster.stop_all()
    so_far = in_id_order(filter(committed(until=until), old.records() + new.records()))
    assert_exactly_once(so_far, simulator.truth(), committed(until=until))


@pytest.mark.unsanitized
def test_sinks_that_are_put_back_go_on_where_they_were(site, broker, lake):
    simulator, bus, kept = (
        site.simulate(**LIVE),
        KafkaSink(broker),
        FileSink(site.directory, "kept"),
    )
    cluster = Cluster(site, broker)
    api = cluster.add()
    for tasks, sinks in (3, [lake, bus]), (2, []), (4, [lake, bus]):
        config = flat_config(simulator, kept, *sinks) | {"tasks.max": tasks}
        assert api.call("PUT", "/connectors/bank/config", config)[0] in (200, 201)
        cluster.settle(tasks)
        api.wait_for_watermark(simulator.truth()[-1]["commit_timestamp"])
    assert_all_so_far(cluster, simulator, bus, lake)


def live_records(broker, topic):
    """What compaction would leave."""
    last = {message["key"]: message["value"] for message in broker.read(topic)}
    return {key: base64.b64decode(value) for key, value in last.items() if value is not None}


@pytest.mark.unsanitized
def test_the_topics_are_compacted_follow_the_live_partitions_and_hold_no_secret(site, broker):
    simulator = site.simulate(backlog=2000, partitions=4, repartition_every=20)
    bus = KafkaSink(broker, **broker.account("admin", "${env:SECRET}"))
    site.env["SECRET"] = PASSWORD
    account = broker.account("admin")
    cluster = Cluster(site, broker, [shared(simulator, bus, tasks=2)], account)
    api = cluster.add()
    api.wait_for_watermark(simulator.last_commit)
    written = flat_config(simulator, KafkaSink(broker, **account))
    assert "reference" in api.refusal(400, "PUT", "/connectors/written/config", written)
    cluster.stop_all()
    assert_exactly_once(bus.records(), simulator.truth())

    tokens = {query["token"] for query in simulator.partition_queries()}
    entries = [key for key in live_records(broker, f"{cluster.group}-state") if "partition/" in key]
    assert len(tokens) > 100 and len(entries) < 40
    for suffix in "config", "state", "status":
        topic = f"{cluster.group}-{suffix}"
        assert "compact" in broker.describe(topic)["cleanup.policy"]
        values = [base64.b64decode(m["value"] or "") for m in broker.read(topic, "uncommitted")]
        assert values and not any(PASSWORD.encode() in value for value in values)
    assert (
        b"${env:SECRET}"
        in live_records(broker, f"{cluster.group}-config")["connectors/bank/config"]
    )
    assert PASSWORD not in api.worker.log


@pytest.mark.unsanitized
def test_a_topic_that_would_forget_is_refused(site, broker):
    cluster = Cluster(site, broker)
    assert "ok" in site.spanline("check", cluster.config).wait().output
    assert not broker.topics(f"{cluster.group}.*"), "check writes nothing"
    broker.create(f"{cluster.group}-state", "cleanup.policy=delete")
    assert "cleanup.policy=delete" in site.spanline("run", cluster.config).failure()
    assert "cleanup.policy=delete" in site.spanline("check", cluster.config).wait(1).output


@pytest.mark.unsanitized
def test_a_cluster_on_googles_managed_kafka(site, broker, lake):
    simulator, sink = site.simulate(backlog=50), google_sink(site, broker, [ACCESS_TOKEN]).settings
    names = "bootstrap_servers", "google_auth", "credentials", "properties"
    account = {name: sink[name] for name in names}
    cluster = Cluster(site, broker, [connector(simulator, lake)], account, log_level="debug")
    api = cluster.add()
    assert_all_so_far(cluster, simulator, lake=lake)
    assert "marker" not in api.worker.log


def test_a_google_token_that_the_brokers_refuse_is_replaced(site, broker):
    sink = google_sink(site, broker, ["ya29.marker-revoked", ACCESS_TOKEN]).settings
    names = "bootstrap_servers", "google_auth", "credentials", "properties"
    cluster = Cluster(site, broker, [], {name: sink[name] for name in names}, log_level="debug")
    log = cluster.add().worker.log
    assert "invalid_token" in log and "marker" not in log
    cluster.stop_all()


class Nowhere:
    bootstrap = "127.0.0.1:1"


def test_a_short_password_is_hidden_in_the_log(site):
    # librdkafka prints client.id, which here stands for any text that quotes the password.
    properties = ["sasl.password=pw#42", "client.id=pw#42", "debug=conf"]
    worker = (
        Cluster(site, Nowhere, [], {"properties": properties}, log_level="debug").launch().worker
    )
    worker.wait_until(lambda: "client.id = " in worker.log, "librdkafka's settings")
    worker.stop()
    assert "pw#42" not in worker.log


def test_a_worker_waits_for_kafka_and_can_be_stopped_meanwhile(site):
    api = Cluster(site, Nowhere).launch()
    assert api.expect(503, "GET", "/health")["status"] == "starting"
    api.refusal(503, "GET", "/connectors")
    api.worker.stop()


@pytest.mark.parametrize(
    ("cluster", "sink", "more", "words"),
    [
        ({"group": None}, {}, {}, "cluster.group: missing"),
        ({"group": "a b"}, {}, {}, "cluster.group: write"),
        ({"bootstrap_servers": None}, {}, {}, "cluster.bootstrap_servers: missing"),
        ({}, {"on_error": "dead-letter"}, {}, "dead_letter_path"),
        ({}, {"mask_key": "0123456789abcdef"}, {}, "mask_key: a cluster keeps"),
        ({}, {}, {"tasks": "${env:TASKS}"}, "tasks: all workers"),
    ],
)
def test_what_a_cluster_cannot_keep_is_refused(site, cluster, sink, more, words):
    site.env["TASKS"] = "2"
    bank = connector(site.simulate(), FileSink(site.directory, **sink)) | more
    config = Cluster(site, Nowhere, [bank], cluster).config
    assert words in site.spanline("run", config).failure(2)


def test_a_connector_moves_into_a_cluster_and_back(site, broker, lake):
    simulator, bus = site.simulate(**LIVE), KafkaSink(broker)
    site.configure_all([shared(simulator, lake, bus, tasks=2)])
    export = site.directory / "bank.json"

    def run_alone():
        count, worker = len(simulator.truth()), site.run()
        worker.wait_for_records(lake, count)
        return worker

    def move(source, target):
        exported = site.spanline("state", "export", source, "bank").wait()
        assert "it stays stopped here" in exported.log
        export.write_text(exported.output)
        site.spanline("state", "import", target, export).wait()

    lone = run_alone()
    assert "in use" in site.spanline("state", "export", site.config, "bank").failure()
    lone.kill()
    cluster = Cluster(site, broker)
    api = cluster.add()
    move(site.config, cluster.config)
    cluster.settle(2)
    api.wait_for_watermark(simulator.truth()[-1]["commit_timestamp"])
    assert "stop it first" in site.spanline("state", "import", cluster.config, export).failure()
    left = site.run()
    left.wait_for_log("is STOPPED")
    left.stop()

    api.stop()
    assert "is later than" in site.spanline("state", "import", cluster.config, export).failure()
    cluster.stop_all()
    move(cluster.config, site.config)
    assert len(json.loads(export.read_text())["tasks"]) == 2
    until = simulator.truth()[-1]["commit_timestamp"]
    site.configure_all([shared(simulator, lake, bus, tasks=2, end=utc(until, seconds=1))])
    site.run().wait()
    for records in bus.records(), in_id_order(lake.records()):
        so_far = list(filter(committed(until=until), records))
        assert_exactly_once(so_far, simulator.truth(), committed(until=until))
