"""What the file sink, the Pub/Sub sink and dead letters advise works when it is followed."""

import shutil
from pathlib import Path

import pytest
from api import serve
from pubsub_fake import PROJECT, PubSubFake, PubSubSink
from sinks import FaultySink, FileSink, read_file
from test_dead_letters import is_transfer, letters, refusing, replay
from test_topic_names import changes_to
from truth import assert_exactly_once, time_at
from worker import connector


@pytest.fixture
def simulator(site):
    return site.simulate(backlog=60)


def assert_starts_anew_under_another_name(site, simulator, sink):
    site.drain(simulator, sink, name="anew")
    files = [path for path in sink.files() if path.name.startswith("anew.")]
    assert_exactly_once([record for path in files for record in read_file(path)], simulator.truth())


@pytest.mark.parametrize("way", ["restore state_dir", "use another connector name"])
@pytest.mark.parametrize("state", ["lost", "older"])
def test_after_the_state_is_lost_or_outdated(site, simulator, lake, tmp_path, state, way):
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.3))
    shutil.copytree(site.state_dir, tmp_path / "older")
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.6))
    site.state_dir.rename(tmp_path / "latest")
    if state == "older":
        (tmp_path / "older").rename(site.state_dir)
    assert way in site.start_bounded(simulator, lake).failure()
    if way == "restore state_dir":
        shutil.rmtree(site.state_dir)
        (tmp_path / "latest").rename(site.state_dir)
        site.run().wait()
        assert_exactly_once(lake.records(), simulator.truth())
    else:
        assert_starts_anew_under_another_name(site, simulator, lake)


def test_starting_anew_under_the_same_name_in_a_bucket(site, simulator, gcs, bucket):
    site.drain(simulator, bucket)
    shutil.rmtree(site.state_dir)
    message = site.run().failure()
    marker = message.rpartition("delete gs://lake/")[2]
    gcs.bucket.delete_blob(marker)
    gcs.bucket.delete_blobs([name for name in gcs.names() if "bank.lake." in name])
    site.run().wait()
    assert_exactly_once(bucket.records(), simulator.truth())


@pytest.mark.parametrize("way", ["put the original back", "use another connector name"])
def test_after_a_file_in_progress_is_cut_short(site, simulator, tmp_path, way):
    lake = FileSink(tmp_path, roll_interval="1h", encoding="json")
    api = serve(site, [connector(simulator, lake)])
    api.wait_for_watermark(simulator.last_commit)
    api.worker.kill()
    path = lake.files_in_progress()[0]
    original = path.read_bytes()
    path.write_bytes(original[:10])
    message = site.start_bounded(simulator, lake).failure()
    assert f"{path} has 10 bytes" in message and way in message
    if way == "put the original back":
        path.write_bytes(original)
        site.run().wait()
        assert_exactly_once(lake.records(), simulator.truth())
    else:
        assert_starts_anew_under_another_name(site, simulator, lake)


def test_after_the_path_is_removed_while_a_file_is_open(site, simulator, tmp_path):
    lake = FileSink(tmp_path, roll_interval="1h")
    api = serve(site, [connector(simulator, lake)])
    api.wait_for_watermark(simulator.last_commit)
    lake.path.rename(tmp_path / "removed")
    assert str(lake.path) in api.wait_for_activity("failed")["error"]
    message = site.spanline("connectors", "restart", "bank", "--url", api.url).failure()
    assert "use another connector name" in message and 'such as "earliest"' in message
    assert "A rewind or a reset of the offsets does not clear this" in message
    api.worker.kill()
    assert_starts_anew_under_another_name(site, simulator, lake)


def test_a_damaged_marker_can_be_deleted(site, simulator, lake):
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.5))
    marker = lake.path / "_spanline/.bank.lake.0.owner"
    marker.write_text("{")
    message = site.start_bounded(simulator, lake).failure()
    assert f"{marker} is damaged" in message and "delete the file" in message
    marker.unlink()
    site.run().wait()
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_path_that_was_unmounted_can_be_put_back(site, simulator, lake, tmp_path):
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, len(simulator.truth()))
    lake.path.rename(tmp_path / "volume")
    assert "put it back" in worker.failure()
    (tmp_path / "volume").rename(lake.path)
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_path_that_was_unmounted_is_named_whichever_step_meets_that(site, lake, tmp_path):
    """Under live writes, a write or a sync nearly always fails before the marker is looked at."""
    worker = site.start(site.simulate(rate=500), lake)
    worker.wait_for_records(lake, 1)
    lake.path.rename(tmp_path / "volume")
    assert "put it back" in worker.failure()


def test_parts_that_went_just_before_their_file_was_finished_can_be_put_back(site, gcs, bucket):
    simulator = site.simulate(workload="uniform", backlog=50)
    bucket.settings |= {"roll_interval": "1h", "commit_interval": "1h"}
    taken = {}

    def take_parts(request):
        if request.kind == "multipart" and "/latest/" in request.name and not taken:
            for name in bucket.files_in_progress():
                taken[name] = gcs.bucket.blob(name).download_as_bytes()
                gcs.bucket.delete_blob(name)

    gcs.fault = take_parts
    message = site.start_bounded(simulator, bucket).failure()
    for name, contents in taken.items():
        assert f"{name.rpartition('/')[0]}/ held committed records" in message
        gcs.bucket.blob(name).upload_from_string(contents)
    site.run().wait()
    assert_exactly_once(bucket.records(), simulator.truth())


@pytest.fixture
def fake(site):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    return fake


# A scripted table is not in the catalogue, so the filters below call it a future one.
def tables_in(fake, topic):
    return [message.attributes["table"] for message in fake.messages(topic)]


def test_tables_that_would_share_a_topic_can_be_parted(site, fake):
    simulator, end = changes_to(site, "one two", "one_two")
    for topic in "one_two", "other":
        fake.create_topic(topic)
    sink = PubSubSink(fake, topic=PROJECT + "/topics/{table}")
    assert "Put one in exclude_tables" in site.start(simulator, sink, end=end).failure()
    sink.settings["exclude_tables"] = ["future:one_two"]
    other = PubSubSink(fake, "other", topic=f"{PROJECT}/topics/other", tables=["future:one_two"])
    site.start(simulator, sink, other, end=end).wait()
    assert set(tables_in(fake, "one_two")) == {"one two"}
    assert tables_in(fake, "other") == ["one_two"]


@pytest.mark.parametrize(
    ("change", "arrivals"),
    [({"topic": PROJECT + "/topics/cdc.{table}"}, ["T"]), ({"exclude_tables": ["future:T"]}, [])],
)
def test_a_table_whose_topic_would_be_invalid(site, fake, change, arrivals):
    simulator, end = changes_to(site, "T")
    fake.create_topic("cdc.T")
    sink = PubSubSink(fake, topic=PROJECT + "/topics/{table}")
    assert "change the text around" in site.start(simulator, sink, end=end).failure()
    sink.settings |= change
    site.start(simulator, sink, end=end).wait()
    assert tables_in(fake, "cdc.T") == arrivals


def test_the_permission_to_publish_can_be_given(site, simulator, fake):
    fake.create_topic()
    fake.set_rules(denied=["pubsub.topics.publish"])
    sink = PubSubSink(fake)
    assert "the permission pubsub.topics.publish" in site.start_bounded(simulator, sink).failure()
    fake.set_rules()
    site.run().wait()
    assert_exactly_once(sink.records(), simulator.truth())


@pytest.mark.parametrize("way", ["restore it", "move it away"])
def test_after_a_letter_is_damaged(site, simulator, way):
    site.drain(simulator, refusing(site))
    first = letters(site)[0]
    path = Path(first["path"])
    original = path.read_bytes()
    path.write_bytes(original[:-2])
    sink = FaultySink(site.directory)
    site.configure(simulator, sink)
    assert way in replay(site).failure()
    if way == "restore it":
        path.write_bytes(original)
    else:
        path.rename(site.directory / "aside")
    replay(site).wait()
    ids = [record["id"] for record in sink.records()]
    assert (first["id"] in ids) == (way == "restore it")
    assert len(ids) == len(simulator.truth()) - (way == "move it away")


def test_an_encoding_can_be_set_back_for_a_replay(site, simulator):
    site.drain(simulator, refusing(site))
    site.configure(simulator, FaultySink(site.directory, encoding="avro"))
    assert "is in json, and the sink's encoding is now avro; set it back" in replay(site).failure()
    sink = FaultySink(site.directory)
    site.configure(simulator, sink)
    replay(site).wait()
    assert_exactly_once(sink.records(), simulator.truth())


def test_a_letter_from_before_a_mask_can_be_forced(site, simulator):
    site.drain(simulator, refusing(site))
    sink = FaultySink(site.directory, mask_columns=["Memo=null"])
    site.configure(simulator, sink)
    assert "add --force" in replay(site).failure()
    site.spanline("dead-letters", "replay", site.config, "--force").wait()
    assert_exactly_once(sink.records(), simulator.truth())


def test_a_letter_from_before_a_mask_can_be_replaced_by_a_replay(site, simulator):
    site.drain(simulator, refusing(site))
    first = letters(site)[0]
    sink = FaultySink(site.directory, mask_columns=["Memo=null"])
    site.configure(simulator, sink)
    time = replay(site).failure().partition("its commit time, ")[2].partition(",")[0]
    Path(first["path"]).unlink()
    site.spanline("replay", site.config, "--from", time, "--to", time, "--name=again").wait()
    assert first["id"] in [record["id"] for record in filter(is_transfer, sink.records())]
