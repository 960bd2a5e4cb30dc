"""State or output that goes missing stops the connector, and never passes for a first start."""

import re
import shutil
import threading

import pytest
from api import serve
from sinks import FaultySink, FileSink
from truth import assert_at_least_once, assert_exactly_once, time_at
from worker import connector

from simulator import TIMEOUT_SECONDS, wait_until


def replace(path):
    shutil.copy(path, path.with_name("other"))
    path.with_name("other").rename(path)


LOSSES = {
    "deleted": lambda state: shutil.rmtree(state, ignore_errors=True),
    "moved": lambda state: state.rename(state.with_name("moved")),
    "file-deleted": lambda state: (state / "state.db").unlink(),
    "file-replaced": lambda state: replace(state / "state.db"),
    "log-deleted": lambda state: (state / "state.db-wal").unlink(),
    "lock-deleted": lambda state: (state / "lock").unlink(),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_state_lost_under_a_worker_is_named_and_the_next_start_skips_nothing(site, lake, loss):
    simulator, plain = site.simulate(backlog=600, throttle=100), FaultySink(site.directory, "plain")
    api = serve(site, [connector(simulator, lake, plain)])
    api.worker.wait_for_records(lake, 1)
    LOSSES[loss](site.state_dir)
    error = api.wait_for_activity("failed")["error"]
    assert re.search(f"{site.state_dir}/\\S+ was (deleted or moved|replaced) while in use", error)
    api.worker.stop(status=1)
    assert len(plain.records()) < 600

    simulator.restart(throttle=0)
    if loss in ("file-replaced", "log-deleted"):
        assert "Delete state.db to go on exactly" in site.run().failure()
        (site.state_dir / "state.db").unlink()
    site.configure(simulator, lake, plain, start="now", end=simulator.last_commit)
    assert site.stored_position()
    site.run().wait()
    assert_exactly_once(lake.records(), simulator.truth())
    assert_at_least_once(plain.records(), simulator.truth())


def test_a_worker_that_lost_its_state_leaves_its_successors_alone(site, lake):
    simulator = site.simulate(backlog=300, throttle=300)
    old = serve(site, [connector(simulator, lake)])
    old.worker.wait_for_records(lake, 1)
    LOSSES["moved"](site.state_dir)
    old.wait_for_activity("failed")
    site.drain(simulator, lake)
    old.worker.stop(status=1)
    assert not (site.state_dir / "rescued.db").exists()
    site.run().wait()
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_worker_with_nothing_running_saves_its_state_too(site):
    simulator, plain = site.simulate(backlog=50), FaultySink(site.directory)
    api = serve(site, [connector(simulator, plain)])
    api.wait_for_watermark(simulator.last_commit)
    api.pause()
    position = site.stored_position()
    LOSSES["moved"](site.state_dir)
    api.worker.wait_for_log("a copy was saved")
    api.worker.kill()
    assert site.stored_position() == position


def test_the_lock_file_alone_shows_an_earlier_run(site):
    simulator, plain = site.simulate(backlog=50), FaultySink(site.directory)
    site.drain(simulator, plain, end=time_at(simulator.truth(), 0.5))
    (site.state_dir / "state.db").unlink()
    shutil.rmtree(site.state_dir / "schemas", ignore_errors=True)
    assert "lock shows an earlier run" in site.start_bounded(simulator, plain).failure()
    assert "lock shows an earlier run" in site.check().wait(1).output
    site.drain(simulator, plain, name="anew", worker={"state_dir": site.directory / "new"})
    assert_at_least_once(plain.records(), simulator.truth())


def test_an_output_path_shows_an_earlier_run_after_its_files_have_gone(site, lake):
    simulator = site.simulate(backlog=50)
    site.drain(simulator, lake)
    for path in lake.files():
        path.unlink()
    shutil.rmtree(site.state_dir)
    message = site.run().failure()
    assert "knows of no earlier run" in message and not lake.files()
    assert message.endswith(f"delete {lake.path}/_spanline/.bank.lake.0.owner")
    for path in lake.path.glob("_spanline/.bank.lake.*"):
        path.unlink()
    site.run().wait()
    assert_exactly_once(lake.records(), simulator.truth())


def test_an_old_backup_is_refused_after_the_newer_files_have_gone(site, lake, tmp_path):
    simulator = site.simulate(backlog=100)
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.5))
    shutil.copytree(site.state_dir, tmp_path / "backup")
    site.drain(simulator, lake)
    for path in lake.files():
        path.unlink()
    assert len(list(lake.path.glob("_spanline/.*.latest"))) == 1
    shutil.rmtree(site.state_dir)
    (tmp_path / "backup").rename(site.state_dir)
    assert "is older than that file" in site.run().failure()


def start_in(site, simulator, sink, name):
    """With a configuration file of its own, since another worker may still be reading its own."""
    site.config = site.directory / f"{name}.conf"
    worker = {"name": name, "state_dir": site.directory / name}
    return site.start_bounded(simulator, sink, worker=worker)


def assert_one_is_refused(site, simulator, sink):
    workers = {name: start_in(site, simulator, sink, name) for name in ("one", "two")}
    winner, loser = sorted(workers, key=lambda name: workers[name].process.wait(TIMEOUT_SECONDS))
    workers[winner].wait()
    message = workers[loser].failure()
    assert f'by worker "{winner}"' in message or "was written under" in message
    assert f'by worker "{winner}"' in start_in(site, simulator, sink, loser).failure()
    start_in(site, simulator, sink, winner).wait()
    assert_exactly_once(sink.records(), simulator.truth())

    own = FileSink(site.directory / "own")
    start_in(site, simulator, own, loser).wait()
    assert_exactly_once(own.records(), simulator.truth())


def test_of_two_workers_with_one_path_one_is_refused(site, lake):
    assert_one_is_refused(site, site.simulate(backlog=100), lake)


def test_of_two_workers_that_take_a_bucket_at_one_instant_one_is_refused(site, gcs, bucket):
    both = threading.Barrier(2, timeout=TIMEOUT_SECONDS)
    arrivals = []

    def hold_until_both_ask(request):
        if request.kind == "multipart" and request.name.endswith(".owner"):
            arrivals.append(request)
            both.wait()

    gcs.fault = hold_until_both_ask
    assert_one_is_refused(site, site.simulate(backlog=100), bucket)
    assert len(arrivals) == 2


@pytest.mark.parametrize(
    "folder, cause",
    [(".", "was deleted, moved or unmounted"), ("Accounts", "was removed while in progress")],
)
def test_files_in_progress_that_go_missing_on_a_quiet_stream_are_named(
    site, tmp_path, folder, cause
):
    simulator, lake = site.simulate(backlog=100), FileSink(tmp_path, roll_interval="1h")
    api = serve(site, [connector(simulator, lake)])
    api.wait_for_watermark(simulator.last_commit)
    (lake.path / folder).rename(tmp_path / "aside")
    assert cause in api.wait_for_activity("failed")["error"]
    api.worker.stop(status=1)
    assert "is missing; put it back" in site.start_bounded(simulator, lake).failure()
    (tmp_path / "aside").rename(lake.path / folder)
    site.run().wait()
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_path_that_is_left_empty_as_by_an_unmount_is_named(site, lake, tmp_path):
    worker = site.start(site.simulate(backlog=50), lake)
    worker.wait_for_records(lake, 50)
    wait_until(lambda: not lake.files_in_progress(), "all files to be finished")
    lake.path.rename(tmp_path / "volume")
    lake.path.mkdir()
    assert f"{lake.path} was deleted, moved or unmounted" in worker.failure()


def test_parts_that_go_just_before_their_file_is_finished_stop_every_start(site, gcs, bucket):
    simulator = site.simulate(workload="uniform", backlog=50)
    bucket.settings |= {"roll_interval": "1h", "commit_interval": "1h"}

    def delete_parts(request):
        if request.kind == "multipart" and "/latest/" in request.name:
            gcs.fault = lambda _: None
            gcs.bucket.delete_blobs(bucket.files_in_progress())

    gcs.fault = delete_parts
    assert "held committed records" in site.start_bounded(simulator, bucket).failure()
    assert "has 0 bytes" in site.run().failure()
