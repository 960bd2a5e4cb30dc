"""Files and dead letters in Cloud Storage: exactly once, whatever the worker or the server does."""

import itertools
import json
import re
import shutil
import signal
import threading
import time

import pytest
from api import flat_config, serve
from cluster import Cluster
from gcs_fake import BUCKET, BucketSink, GcsFake, folders_of
from google_cloud import GoogleCloud
from sinks import FaultySink
from test_api_policy import Fenced
from test_cluster import LIVE, assert_all_so_far, shared
from test_cluster_faults import HASTY, deliver_more
from test_crashes import history, run_through_kills, seeds
from test_dead_letters import is_transfer, letters, refusing, replay
from truth import assert_exactly_once, time_at
from worker import BUILD, CLOSED_PORT

from simulator import TIMEOUT_SECONDS, wait_until


def once(fault, when):
    """A gate's rule that strikes the first request for which `when` holds."""
    left = [fault]

    def rule(request):
        if when(request) and left:
            taken = left.pop()
            return taken(request) if callable(taken) else taken
        return None

    return rule


def freeze_at(step, gcs, cluster, frozen):
    """Freezes a member in mid-request. The request goes on once the result is set."""
    reached, thawed = threading.Event(), threading.Event()

    def hold(request):
        frozen.worker.process.send_signal(signal.SIGSTOP)
        reached.set()
        thawed.wait(TIMEOUT_SECONDS)

    gcs.fault = once(hold, step)
    frozen.worker.wait_until(reached.is_set, "that step")
    cluster.freeze(frozen)
    return thawed


def finishes_file(request):
    return request.kind == "compose" and "_spanline" not in request.name


def moves_watermark(request):
    return request.kind == "multipart" and "/_watermarks/" in request.name


def deletes_first_part(request):
    return request.kind == "delete" and request.name.endswith("/0000000000")


def adds_second_part(request):
    return request.kind == "multipart" and request.name.endswith("/0000000001")


def deletes_second_part(request):
    return request.kind == "delete" and request.name.endswith("/0000000001")


def test_files_reach_the_bucket_and_only_the_watermark_is_ever_replaced(site, gcs, bucket):
    simulator = site.simulate(backlog=600, repartition_every=100, throttle=1000)
    site.drain(simulator, bucket)
    assert_exactly_once(bucket.records(), simulator.truth())
    assert not bucket.files_in_progress()
    assert len(bucket.own_objects("latest/")) == len(bucket.own_objects(".")) == 1
    assert len(bucket.own_objects("")) == 2
    for request in gcs.requests:
        if request.method == "POST":
            assert request.query["ifGenerationMatch"] == "0" or moves_watermark(request)
            assert b'"crc32c"' in request.body
        assert "authorization" not in request.headers
    assert gcs.count("folder") == 0


def test_the_watermark_is_replaced_at_most_once_a_second(site, gcs, bucket):
    times = []
    gcs.fault = lambda request: times.append(time.monotonic()) if moves_watermark(request) else None
    worker = site.start(site.simulate(backlog=1), bucket)
    worker.wait_until(lambda: len(times) >= 3, "three watermarks")
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) > 0.99
    assert not any("passed" in request.target for request in gcs.requests), "it has no peers"


@pytest.mark.parametrize("fault", ["lose", "damage", 429])
def test_the_last_watermark_arrives_through_a_fault(site, gcs, bucket, fault):
    simulator = site.simulate(backlog=20)
    end = simulator.last_commit
    gcs.fault = once(fault, lambda r: moves_watermark(r) and end.encode() in r.body)
    # A run that has been told to stop could not start again to mend it.
    assert "trying again" not in site.drain(simulator, bucket).log
    assert bucket.watermark() == end


@pytest.mark.parametrize("by", ["none", "hour"])
def test_parts_leave_no_folders_in_a_hierarchical_bucket(site, gcs, bucket, by):
    gcs.is_hierarchical = True
    bucket.settings["partition_by"] = by
    simulator = site.simulate(backlog=200, throttle=1000)
    assert not site.drain(simulator, bucket).messages("warn")
    assert_exactly_once(bucket.records(), simulator.truth())
    assert f"{bucket.prefix}_spanline/parts/" in gcs.folders
    assert not bucket.folders_of_parts()


def test_a_start_recovers_parts_and_deletes_the_folders_that_earlier_runs_left(site, gcs, bucket):
    gcs.is_hierarchical = True
    simulator = site.simulate(workload="uniform", rate=100)
    bucket.settings["roll_interval"] = "1h"
    worker = site.start(simulator, bucket)
    worker.wait_until(lambda: len(bucket.files_in_progress()) > 3, "committed parts")
    worker.kill()
    parts = f"{bucket.prefix}_spanline/parts/"
    released_layout = re.escape(parts) + r"\.bank\.lake\.0\.\d{12}\.\d+\.avro/\w+/\d{10}"
    assert all(re.fullmatch(released_layout, name) for name in bucket.files_in_progress())
    for number in range(100):  # Over a page of folders, which ends within a file's.
        gcs.folders |= folders_of(f"{parts}.bank.lake.0.{number:012}.0.avro/T/ds=2024-05-01/")
    anothers = f"{parts}.bank.lake.1.000000000000.1.avro/"
    gcs.folders.add(anothers)

    end = simulator.truth()[-1]["commit_timestamp"]
    site.drain(simulator, bucket, end=end)
    assert_exactly_once(bucket.records(), simulator.truth(), lambda m: m["commitTimestamp"] <= end)
    assert bucket.folders_of_parts() == {anothers}


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_an_account_that_may_not_delete_folders_gets_one_warning(site, gcs, bucket, method):
    gcs.is_hierarchical = True
    gcs.fault = lambda r: 403 if (r.kind, r.method) == ("folder", method) else None
    simulator = site.simulate(backlog=100)
    [warning] = site.drain(simulator, bucket).messages("warn")
    assert "empty folders" in warning and "roles/storage.objectUser" in warning
    assert_exactly_once(bucket.records(), simulator.truth())
    assert bucket.folders_of_parts()
    gcs.fault = lambda request: None
    site.start(simulator, bucket).wait_until(lambda: not bucket.folders_of_parts(), "no folders")


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "status"), [("layout", 501), ("folder", 429)])
def test_records_are_delivered_while_requests_about_folders_fail(site, gcs, bucket, kind, status):
    gcs.is_hierarchical = True
    gcs.fault = lambda request: status if request.kind == kind else None
    simulator = site.simulate(backlog=100)
    [warning] = site.drain(simulator, bucket).messages("warn")
    assert "empty folders" in warning and str(status) in warning
    assert_exactly_once(bucket.records(), simulator.truth())


@pytest.mark.parametrize("seed", seeds([1], [2, 101]))
def test_exactly_once_through_kills_refusals_and_lost_replies(site, gcs, bucket, seed):
    struck = gcs.misbehave(seed, 0.04)
    gcs.is_hierarchical = True
    bucket.settings["roll_interval"] = "150ms"
    truth = run_through_kills(site, history(site, seed), [bucket], seed)
    assert_exactly_once(bucket.records(), truth)
    assert not bucket.files_in_progress()
    assert not bucket.folders_of_parts()
    assert {"lose", 503} <= set(struck)


@pytest.mark.parametrize(
    "step", [adds_second_part, finishes_file, deletes_first_part, deletes_second_part]
)
def test_a_kill_at_each_step_of_a_file(site, gcs, bucket, step):
    simulator = site.simulate(backlog=600, throttle=400)
    bucket.settings["roll_interval"] = "400ms"
    site.configure(simulator, bucket, end=simulator.last_commit)
    reached, killed = threading.Event(), threading.Event()
    gcs.fault = once(lambda _: reached.set() or killed.wait(TIMEOUT_SECONDS) and None, step)
    worker = site.run()
    worker.wait_until(reached.is_set, "that step")
    worker.kill()
    killed.set()
    site.run().wait()
    assert_exactly_once(bucket.records(), simulator.truth())
    assert not bucket.files_in_progress()


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", [adds_second_part, finishes_file, deletes_first_part, moves_watermark]
)
def test_a_worker_frozen_in_mid_request_changes_no_file(site, broker, gcs, bucket, step):
    simulator = site.simulate(**LIVE)
    bucket.settings |= {"commit_interval": "100ms", "roll_interval": "400ms"}
    cluster = Cluster(site, broker, [shared(simulator, bucket, tasks=1)], HASTY)
    frozen = cluster.add()
    deliver_more(cluster, simulator)
    thawed = freeze_at(step, gcs, cluster, frozen)
    cluster.add()
    cluster.settle(1)
    deliver_more(cluster, simulator)
    until = simulator.truth()[-1]["commit_timestamp"]
    wait_until(lambda: bucket.watermark() >= until, "the successor's watermark")
    thawed.set()
    cluster.thaw(frozen)
    frozen.worker.wait_for_log("out of touch")
    assert bucket.watermark() >= until
    cluster.settle(1)
    # The next start deletes the parts that it sent before it learned of its successor.
    cluster.stop_all()
    cluster.add()
    assert_all_so_far(cluster, simulator, lake=bucket)


@pytest.mark.parametrize("fault", ["halve", "lose", "damage", 503, 410])
def test_a_large_part_is_uploaded_resumably(site, gcs, bucket, fault):
    simulator = site.simulate(workload="uniform", backlog=6, record_size="1MiB")
    bucket.settings |= {"codec": "null", "commit_interval": "1h"}
    gcs.fault = once(fault, lambda request: request.kind == "chunk")
    assert "trying again" not in site.drain(simulator, bucket).log
    assert_exactly_once(bucket.records(), simulator.truth())
    first, *later = (r for r in gcs.requests if r.kind == "chunk" and r.body)
    if fault == "halve":
        (rest,) = (r.body for r in later if r.target == first.target)
        assert rest == first.body[len(first.body) // 2 :]


def test_a_file_of_more_parts_than_one_compose_takes(site, gcs, bucket):
    simulator = site.simulate(workload="uniform", rate=100)
    bucket.settings |= {"commit_interval": "5ms", "roll_interval": "1h"}
    worker = site.start(simulator, bucket)
    worker.wait_until(lambda: len(bucket.files_in_progress()) > 70, "70 parts")
    worker.kill()
    end = simulator.truth()[-1]["commit_timestamp"]
    site.drain(simulator, bucket, end=end)
    assert_exactly_once(bucket.records(), simulator.truth(), lambda m: m["commitTimestamp"] <= end)
    assert not bucket.files_in_progress()


def test_an_outage_is_waited_out(site, gcs, bucket):
    simulator = site.simulate(backlog=100)
    gcs.fault = lambda request: 503 if request.method == "POST" else None
    worker = site.start_bounded(simulator, bucket)
    worker.wait_for_log(r"upload gs://lake/my data/lake/_spanline/\S+: Cloud Storage answered 503")
    gcs.fault = lambda request: None
    worker.wait()
    assert_exactly_once(bucket.records(), simulator.truth())


def test_a_refusal_names_the_role_and_loses_nothing(site, gcs, bucket):
    simulator = site.simulate(backlog=100)
    gcs.fault = lambda request: 403 if finishes_file(request) else None
    assert "roles/storage.objectUser" in site.start_bounded(simulator, bucket).failure()
    gcs.fault = lambda request: None
    site.run().wait()
    assert_exactly_once(bucket.records(), simulator.truth())


def test_a_file_with_other_contents_is_not_replaced(site, gcs, bucket):
    taken = []

    def take_name(request):
        taken.append(gcs.bucket.blob(request.name))
        taken[0].upload_from_string("another's")

    gcs.fault = once(take_name, finishes_file)
    simulator = site.simulate(backlog=20)
    message = site.start_bounded(simulator, bucket).failure()
    assert "other contents" in message and "move it away" in message
    assert taken[0].download_as_text() == "another's"
    taken[0].delete()
    site.run().wait()
    assert_exactly_once(bucket.records(), simulator.truth())


@pytest.mark.parametrize("state", ["lost", "older"])
def test_state_that_does_not_know_the_files_is_refused_after_they_have_gone(
    site, gcs, bucket, state
):
    simulator = site.simulate(backlog=200)
    site.drain(simulator, bucket, end=time_at(simulator.truth(), 0.5))
    shutil.copytree(site.state_dir, site.directory / "older")
    site.drain(simulator, bucket)
    gcs.bucket.delete_blobs([name for name in gcs.names() if "_spanline" not in name])
    shutil.rmtree(site.state_dir)
    if state == "older":
        (site.directory / "older").rename(site.state_dir)
    assert "restore state_dir" in site.run().failure()


def test_a_committed_part_that_has_gone_stops_the_connector(site, gcs, bucket):
    simulator = site.simulate(workload="uniform", rate=100)
    bucket.settings["roll_interval"] = "1h"
    worker = site.start(simulator, bucket)
    worker.wait_until(lambda: len(bucket.files_in_progress()) > 3, "committed parts")
    part = gcs.bucket.blob(bucket.files_in_progress()[1])
    contents = part.download_as_bytes()
    part.delete()
    worker.process.terminate()
    assert "lifecycle rules" in worker.failure()
    message = site.run().failure()
    assert f"gs://{BUCKET}/{part.name.rpartition('/')[0]}/ has" in message
    assert "were committed; put the original back" in message
    assert not bucket.files()

    gcs.bucket.blob(part.name).upload_from_string(contents)
    end = simulator.truth()[-1]["commit_timestamp"]
    site.drain(simulator, bucket, end=end)
    assert_exactly_once(bucket.records(), simulator.truth(), lambda m: m["commitTimestamp"] <= end)


def test_check_writes_nothing_and_finds_a_missing_bucket(site, gcs, bucket):
    simulator = site.simulate(backlog=1)
    site.configure(simulator, bucket)
    site.check().wait()
    assert {request.method for request in gcs.requests} == {"GET"}
    bucket.settings["path"] = "gs://nowhere"
    site.configure(simulator, bucket)
    assert "create the bucket" in site.check().wait(1).output
    gcs.bucket.client.create_bucket("nowhere")
    site.check().wait()


def test_tokens_are_sent_over_tls_and_a_refused_one_is_replaced(site, tmp_path):
    sink = FaultySink(tmp_path)
    cloud = GoogleCloud(site, sink)
    gcs = site.enter_context(GcsFake(tmp_path, (tmp_path / "server.pem", tmp_path / "server.key")))
    credentials = cloud.auth.write(cloud.auth.service_account(), "storage.json")
    access = {"endpoint": gcs.address, "ca_file": cloud.authority, "credentials": credentials}
    bucket = BucketSink(gcs, tmp_path, "bucket", **access)
    sink.settings = bucket.settings
    site.env["STORAGE_EMULATOR_HOST"] = None
    gcs.fault = once(401, finishes_file)
    worker = cloud.start(cloud.auth.service_account(), end=cloud.spanner.last_commit).wait()
    assert_exactly_once(bucket.records(), cloud.spanner.truth())
    tokens = {request.headers["authorization"].removeprefix("Bearer ") for request in gcs.requests}
    assert len(tokens) == 2 and tokens <= set(cloud.auth.tokens)
    cloud.assert_no_secret(worker)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"path": "gs://"}, "gs://bucket/prefix"),
        ({"path": "gs://Lake/x"}, "small letters"),
        ({"path": "gs://lake/a/../b"}, "no folder"),
        ({"path": "gs://lake//a"}, "no folder"),
        ({"path": "gs://lake/*.avro"}, "none of"),
        ({"path": "gs://lake/" + "a" * 257}, "over 256 bytes"),
        ({"path": "gs://lake", "endpoint": "https://127.0.0.1:1"}, "host:port"),
        ({"credentials": "key.json"}, "applies only to a path that starts with gs://"),
        ({"dead_letter_endpoint": CLOSED_PORT}, "dead_letter_endpoint: applies only to"),
        ({"dead_letter_path": "x", "dead_letter_ca_file": "a.pem"}, "ca_file: applies only to"),
        (
            {"dead_letter_path": "gs://lake", "dead_letter_endpoint": "https://127.0.0.1:1"},
            "host:port",
        ),
        ({"partition_by": "week"}, "hour"),
    ],
)
def test_bad_settings_are_refused(site, lake, settings, words):
    lake.settings |= settings
    assert words in site.start(site.simulate(), lake).failure(2)


def test_the_api_may_use_only_the_prefixes_that_are_allowed(site, lake):
    simulator = site.simulate()
    api = serve(site, allowed_paths=["gs://lake/team/"])
    for path in "gs://lake", "gs://lake/team2", "gs://lakes/team", "gs:/lake/team/x":
        config = flat_config(simulator, lake) | {"sinks.lake.path": path}
        assert "allowed_paths" in api.refusal(400, "PUT", "/connectors/bank/config", config)
    api.create(config | {"sinks.lake.path": "gs://lake/team/x"}, initial_state="STOPPED")


def test_the_sink_passes_the_conformance_suite_in_a_bucket(site, gcs):
    site.spanline("plugin-test", BUILD / "lib/spanline/file.so", f"path=gs://{BUCKET}/suite").wait()
    assert gcs.count("compose") > 0


def test_dead_letters_are_kept_in_a_bucket_and_replayed_from_it(site, gcs):
    simulator = site.simulate(backlog=120, large_value="100KiB")
    place = {"dead_letter_path": f"gs://{BUCKET}/letters/"}
    gcs.misbehave(1, 0.05)
    site.drain(simulator, refusing(site, **place))
    blobs = list(gcs.bucket.list_blobs(prefix="letters/bank/lake/"))
    kept = [json.loads(blob.download_as_bytes().partition(b"\n")[2]) for blob in blobs]
    assert_exactly_once(sorted(kept, key=lambda mod: mod["id"]), simulator.truth(), is_transfer)
    assert {each["path"] for each in letters(site)} == {f"gs://{BUCKET}/{b.name}" for b in blobs}

    sink = FaultySink(site.directory, **place)
    site.configure(simulator, sink)
    assert f"{len(kept)} sent" in replay(site).wait().output
    assert_exactly_once(sink.records(), simulator.truth())
    assert gcs.names() == []


def test_dead_letters_reach_an_endpoint_with_a_private_authority(site, tmp_path):
    sink = refusing(site, dead_letter_path=f"gs://{BUCKET}/letters")
    cloud = GoogleCloud(site, sink, backlog=30)
    gcs = site.enter_context(GcsFake(tmp_path, (tmp_path / "server.pem", tmp_path / "server.key")))
    credentials = cloud.auth.write(cloud.auth.service_account(), "storage.json")
    sink.settings |= {"dead_letter_endpoint": gcs.address, "dead_letter_credentials": credentials}
    site.env["STORAGE_EMULATOR_HOST"] = None
    worker = cloud.start(cloud.auth.service_account(), end=cloud.spanner.last_commit)
    worker.wait_for_log("keep a dead letter.*certificate")
    worker.kill()
    assert not gcs.requests

    sink.settings["dead_letter_ca_file"] = cloud.authority
    cloud.start(cloud.auth.service_account(), end=cloud.spanner.last_commit).wait()
    assert len(letters(site)) == len(gcs.names()) > 0
    del sink.settings["refuse_table"]
    cloud.configure(cloud.auth.service_account())
    replay(site).wait()
    assert_exactly_once(sink.records(), cloud.spanner.truth())
    tokens = {request.headers["authorization"].removeprefix("Bearer ") for request in gcs.requests}
    assert tokens <= set(cloud.auth.tokens)


def test_the_api_sends_dead_letters_only_to_a_listed_endpoint(site):
    simulator = site.simulate()
    allowed = {"allowed_paths": [site.directory / "data", "gs://lake"]}
    fenced = Fenced(site, simulator, allowed_endpoints=[simulator.address], **allowed)
    place = {"sinks.lake.dead_letter_path": "gs://lake/letters"}
    fenced.assert_allowed(place | {"sinks.lake.dead_letter_endpoint": simulator.address})
    fenced.assert_refused(
        place | {"sinks.lake.dead_letter_endpoint": CLOSED_PORT}, "allowed_endpoints"
    )
    outside = str(fenced.outside / "role")
    fenced.assert_refused(place | {"sinks.lake.dead_letter_ca_file": outside}, "allowed_paths")
