"""Administering connectors by the API and by SIGHUP loses and repeats nothing."""

import contextlib
import json
import os
import signal
import sqlite3

import pytest
from api import LOOPBACK, Api, flat_config, serve
from kafka_sink import KafkaSink
from sinks import FaultySink, FileSink
from truth import assert_exactly_once, committed, utc
from worker import connector

CONFIG = "/connectors/bank/config"


def sinks_named(directory, *names):
    return {name: FileSink(directory, name) for name in names}


def test_connectors_and_their_states_survive_a_kill(site, tmp_path):
    simulator = site.simulate(backlog=50)
    sinks = sinks_named(tmp_path, "running", "paused", "stopped", "unborn", "deleted", "filed")
    api = serve(site, [connector(simulator, sinks["filed"], name="filed")])
    for name in "running", "paused", "stopped", "deleted":
        api.create(flat_config(simulator, sinks[name]), name)
    api.create(flat_config(simulator, sinks["unborn"]), "unborn", initial_state="PAUSED")
    api.expect(200, "PATCH", "/connectors/running/config", {"source.priority": "low"})
    api.pause("paused")
    api.pause("filed")
    api.stop("stopped")
    api.expect(204, "DELETE", "/connectors/deleted")
    before = api.get("/connectors?expand=info")
    api.worker.kill()

    api = Api(site.run())
    assert api.get("/connectors?expand=info") == before
    assert before.keys() == sinks.keys() - {"deleted"}
    states = {"running": "RUNNING", "stopped": "STOPPED"}
    for name in before:
        api.wait_for_state(states.get(name, "PAUSED"), name)
    assert not sinks["unborn"].path.exists()
    for name in before:
        api.resume(name)
        api.worker.wait_for_records(sinks[name], 50)
    api.worker.stop()
    for name in before:
        assert_exactly_once(sinks[name].records(), simulator.truth())


def test_a_stored_connector_that_is_no_longer_allowed_fails_alone(site, lake):
    simulator = site.simulate(backlog=20)
    api = serve(site)
    api.create(flat_config(simulator, lake), initial_state="STOPPED")
    api.expect(202, "PUT", "/connectors/bank/resume")
    api.worker.stop()

    api = serve(site, allowed_paths=[site.directory / "elsewhere"])
    api.wait_for_state("FAILED")
    assert "allowed_paths" in api.get("/connectors/bank/tasks/0/status")["trace"]
    assert api.get("/health")["status"] == "healthy"
    api.expect(200, "PATCH", CONFIG, {"sinks.lake.path": str(site.directory / "elsewhere")})
    api.wait_for_state("RUNNING")


def test_the_files_connectors_cannot_be_changed_or_deleted(site, lake):
    simulator = site.simulate(backlog=20)
    api = serve(site, [connector(simulator, lake)])
    config = api.get(CONFIG)
    assert config == flat_config(simulator, lake) | {"name": "bank"}
    change = {"source.priority": "low"}
    for request in ("PUT", CONFIG, config | change), ("PATCH", CONFIG, change):
        assert "file" in api.refusal(400, *request)
    assert "file" in api.refusal(400, "DELETE", "/connectors/bank")
    api.refusal(409, "POST", "/connectors", {"name": "bank", "config": config})
    assert api.get(CONFIG) == config
    assert api.detail()["origin"] == "file"


class Reloads:
    """A worker whose file has connectors that each read under a role of their own name."""

    def __init__(self, site):
        self.site = site
        self.simulator = site.simulate(backlog=50)
        self.sinks = sinks_named(site.directory, "same", "changed", "removed", "added", "made")
        self.api = serve(site, map(self.connector, ["same", "changed", "removed"]))
        self.api.create(flat_config(self.simulator, self.sinks["made"], role="made"), "made")
        self.worker = self.api.worker
        for name in "same", "changed", "removed", "made":
            self.worker.wait_for_records(self.sinks[name], 50)

    def connector(self, name, **source):
        return connector(self.simulator, self.sinks[name], name=name, role=name, **source)

    def write(self, *connectors):
        self.site.configure_all([*connectors], listen=LOOPBACK, allowed_paths=[self.site.directory])

    def hang_up(self):
        self.worker.process.send_signal(signal.SIGHUP)

    def starts(self, name):
        return sum(call["role"] == name for call in self.simulator.calls("CreateSession"))


def test_sighup_touches_only_what_changed(site):
    reloads = Reloads(site)
    changed = reloads.connector("changed", priority="low")
    reloads.write(reloads.connector("added"), changed, reloads.connector("same"))
    reloads.hang_up()
    reloads.worker.wait_for_records(reloads.sinks["added"], 50)
    reloads.worker.wait_until(lambda: reloads.starts("changed") == 2, "a second start")
    assert sorted(reloads.api.get("/connectors")) == ["added", "changed", "made", "same"]
    assert reloads.api.get("/connectors/changed/config")["source.priority"] == "low"
    reloads.worker.stop()
    assert [reloads.starts(name) for name in ("same", "made", "removed")] == [1, 1, 1]
    for sink in reloads.sinks.values():
        assert_exactly_once(sink.records(), reloads.simulator.truth())


def test_sighup_with_a_broken_file_changes_nothing(site):
    reloads = Reloads(site)
    before = reloads.api.get("/connectors?expand=info&expand=status")

    def reload_and_fail(words):
        reloads.hang_up()
        reloads.worker.wait_for_log(f"error .*{words}")
        assert reloads.api.get("/connectors?expand=info&expand=status") == before

    reloads.write(reloads.connector("added"), reloads.connector("changed", priority="urgent"))
    reload_and_fail("urgent")
    site.config.write_text("worker = {")
    reload_and_fail("spanline.conf:1")
    site.config.unlink()
    reload_and_fail("No such file")
    reloads.worker.stop()
    assert [reloads.starts(name) for name in reloads.sinks] == [1, 1, 1, 0, 1]


def administer_under_load(site, *others):
    """Each operation strikes while changes flow into files and the other sinks."""
    simulator = site.simulate(backlog=100, rate=100, rows=16, repartition_every=25)
    lake, added = FileSink(site.directory), FileSink(site.directory, "added")
    config = flat_config(simulator, lake, *others)
    wider = flat_config(simulator, lake, *others, added, start="now")
    api = serve(site)

    def wait_for_changes(count):
        """Returns the last commit time. It parses one line, so as to keep up on a busy machine."""

        def lines():
            return simulator.truth_path.read_bytes().split(b"\n")[:-1]

        wanted = len(lines()) + count
        api.worker.wait_until(lambda: len(lines()) >= wanted, "more changes")
        return json.loads(lines()[-1])["commit_timestamp"]

    def rest(halt):
        halt()
        files = lake.files()
        wait_for_changes(20)
        assert lake.files() == files and not lake.files_in_progress()
        api.resume()

    def add_a_sink():
        preview = api.expect(200, "POST", "/spanline/connectors/bank/preview", wider)
        assert 'Sink "added" starts from the position of sink' in preview["positions"][-1]
        api.expect(200, "PUT", CONFIG, wider)

    def delete_and_recreate():
        api.expect(204, "DELETE", "/connectors/bank")
        api.create(wider)

    def change_ones_mind():
        for status, move in (202, "pause"), (202, "resume"), (204, "stop"), (202, "resume"):
            api.expect(status, "PUT", f"/connectors/bank/{move}")

    done_by = {}
    for operation in (
        lambda: api.create(config),
        lambda: rest(api.pause),
        lambda: rest(api.stop),
        lambda: api.expect(200, "PATCH", CONFIG, {"sinks.lake.codec": "deflate"}),
        add_a_sink,
        lambda: api.expect(202, "POST", "/connectors/bank/restart?includeTasks=true"),
        lambda: api.expect(204, "POST", "/connectors/bank/tasks/0/restart"),
        delete_and_recreate,
        change_ones_mind,
    ):
        operation()
        api.wait_for_watermark(wait_for_changes(15))
        done_by[operation] = wait_for_changes(1)

    end = done_by[change_ones_mind]
    api.wait_for_watermark(end)
    api.worker.stop()
    truth = simulator.truth()

    def until_the_end(sink):
        return [record for record in sink.records() if record["commitTimestamp"] <= end]

    for sink in lake, *others:
        assert_exactly_once(until_the_end(sink), truth, committed(until=end))
    # Partitions stand at different times, so the added sink has a suffix of each row's changes.
    firsts = {}
    for record in until_the_end(added):
        firsts.setdefault((record["tableName"], record["keysJson"]), record["id"])
    suffixes = [
        record["id"]
        for record in until_the_end(lake)
        if record["id"] >= firsts.get((record["tableName"], record["keysJson"]), "~")
    ]
    assert sorted(record["id"] for record in until_the_end(added)) == sorted(suffixes)
    assert len(suffixes) < len(until_the_end(lake)) - 100
    since = utc(done_by[add_a_sink], microseconds=1)
    is_due = committed(since, end)
    assert_exactly_once(list(filter(is_due, added.records())), truth, is_due)


def test_administration_under_load_loses_and_repeats_nothing_in_files(site):
    administer_under_load(site)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_administration_under_load_loses_and_repeats_nothing_in_kafka(site, broker):
    administer_under_load(site, KafkaSink(broker))


def test_the_api_answers_while_a_sink_is_stalled(site, lake, tmp_path):
    simulator = site.simulate(backlog=100)
    flag = tmp_path / "stall"
    flag.touch()
    stalled = FaultySink(tmp_path, "stalled", stall_while=flag, interruptible=False)
    api = serve(site)
    api.create(flat_config(simulator, stalled))
    api.worker.wait_for_log("stalling")
    api.expect(202, "PUT", "/connectors/bank/pause")
    api.wait_for_activity("stopping")
    assert api.states() != ["PAUSED", "PAUSED"], "it is paused only once the sink has finished"
    for path in "/health", "/metrics", "/spanline/status", "/connectors/bank/offsets", CONFIG:
        api.get(path)
    api.expect(204, "PUT", "/connectors/bank/stop")
    api.create(flat_config(simulator, lake), "other")
    api.worker.wait_for_records(lake, 100)

    api.expect(200, "PATCH", CONFIG, {"source.priority": "low"})
    api.expect(204, "DELETE", "/connectors/bank")
    api.create(flat_config(simulator, stalled))
    flag.unlink()
    api.worker.wait_for_records(stalled, 100)
    api.worker.stop()
    assert_exactly_once(stalled.records(), simulator.truth())


def test_a_failed_connector_leaves_the_worker_healthy_and_can_be_restarted(site, lake, tmp_path):
    simulator = site.simulate(backlog=50)
    flag = tmp_path / "fail"
    flag.touch()
    failing = FaultySink(tmp_path, "failing", fail_once=flag, fail_with="fatal")
    api = serve(site)
    api.create(flat_config(simulator, failing))
    api.wait_for_state("FAILED")
    assert "told to fail" in api.get("/connectors/bank/tasks/0/status")["trace"]
    assert api.get("/health")["status"] == "healthy"
    api.create(flat_config(simulator, lake), "other")
    api.worker.wait_for_records(lake, 50)

    path = "/connectors/bank/restart?includeTasks=true&onlyFailed=true"
    status = api.expect(202, "POST", path)
    assert status["tasks"][0]["state"] == "RESTARTING"
    api.worker.wait_for_records(failing, 50)
    assert "trace" not in api.get("/connectors/bank/tasks/0/status")
    assert_exactly_once(failing.records(), simulator.truth())


def test_the_log_level_can_be_changed(site, lake):
    simulator = site.simulate(backlog=10)
    api = serve(site)
    assert api.get("/admin/loggers")["root"] == {"level": "INFO", "last_modified": None}
    api.create(flat_config(simulator, lake))
    api.worker.wait_for_records(lake, 10)
    api.stop()
    assert not api.worker.messages("debug")

    assert "root" in api.expect(200, "PUT", "/admin/loggers/root", {"level": "DEBUG"})
    logger = api.get("/admin/loggers/root")
    assert logger["level"] == "DEBUG" and logger["last_modified"] > 0
    api.resume()
    api.worker.wait_until(lambda: api.worker.messages("debug"), "a debug line")
    api.stop()

    api.expect(204, "PUT", "/admin/loggers/root?scope=cluster", {"level": "ERROR"})
    log = api.worker.log
    api.resume()
    api.worker.stop()
    assert api.worker.log == log


def test_a_connector_that_was_left_paused_still_shows_its_retention(site, lake):
    api = serve(site, [connector(site.simulate(backlog=10, retention="1d"), lake)])
    api.worker.wait_for_records(lake, 10)
    api.pause()
    api.worker.stop()
    assert 86000 < Api(site.run()).detail()["retention_left_seconds"] <= 86400


def test_a_paused_connector_fails_if_it_cannot_tell_whether_output_is_unfinished(site, lake):
    api = serve(site, [connector(site.simulate(backlog=10), lake)])
    api.worker.wait_for_records(lake, 10)
    api.pause()
    api.worker.stop()
    with contextlib.closing(sqlite3.connect(site.state_dir / "state.db")) as state, state:
        state.execute("DELETE FROM entries WHERE key = 'header'")

    api = Api(site.run())
    api.worker.wait_for_log("output stays unfinished .*: the stored state of sink")
    assert "the stored state of sink" in api.wait_for_activity("failed")["cause"]


def test_status_is_served_while_a_secret_is_being_read(site, lake, tmp_path):
    secret = tmp_path / "priority.properties"
    secret.write_text("priority=low")
    priority = f"${{file:{secret}:priority}}"
    api = serve(site, [connector(site.simulate(backlog=10), lake, priority=priority)])
    api.wait_for_state("RUNNING")
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    pipe.replace(secret)

    with contextlib.closing(api.connect()) as restart:
        restart.request("POST", "/connectors/bank/restart")
        with secret.open("w") as slow:  # Opens once the worker is reading.
            assert api.get("/connectors") == ["bank"]
            assert len(api.states()) == 2
            pipe.write_text("priority=low")
            pipe.replace(secret)
            slow.write("priority=low")
        assert restart.getresponse().status == 204
    api.wait_for_state("RUNNING")
