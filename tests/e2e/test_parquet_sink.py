"""`encoding = "parquet"` in a worker: the setting, and the same rows and guarantees as Avro."""

import json
import random
import re
import threading
from pathlib import Path

import pyarrow.parquet
import pytest
from api import flat_config, serve
from cluster import Cluster, in_id_order
from gcs_fake import BucketSink
from scripted import ORIGIN, at
from sinks import PARQUET, FaultySink, FileSink, ParquetSink
from test_bucket import finishes_file, freeze_at, once
from test_cluster import LIVE, shared
from test_cluster_faults import HASTY, deliver_more
from test_crash_points import assert_mutations_until
from test_dead_letters import letters, refusing, replay
from test_lake import inserts
from test_mutation import CHANGING, scripted, start_script
from test_replay import Interval, files_of, name_of
from test_unreadable import KEY, SECRET, insert
from test_verify import FORMATS
from truth import utc
from typed import WHOLE, TypedSink, assert_mutations, exact
from worker import connector

from simulator import TIMEOUT_SECONDS


def row_groups(path):
    metadata = pyarrow.parquet.read_metadata(path)
    return [metadata.row_group(index) for index in range(metadata.num_row_groups)]


def peak_mib(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


@pytest.mark.parametrize(
    ("make_sink", "settings", "words"),
    [
        (ParquetSink, {"format": None}, 'not for the format "mod"; set format to "mutation" or'),
        (ParquetSink, {"format": "debezium"}, 'encoding: "parquet" is not for the format'),
        (ParquetSink, {"codec": "deflate"}, 'codec: "deflate" applies only to Avro files; for'),
        (FaultySink, PARQUET, 'encoding: a faulty sink does not write "parquet"; use "avro"'),
    ],
)
def test_bad_settings_are_refused(site, make_sink, settings, words):
    sink = make_sink(site.directory, **settings)
    assert words in site.start(site.simulate(), sink).failure(2)


def test_the_api_keeps_the_setting_and_other_commands_accept_it(site):
    simulator, lake = site.simulate(capture=WHOLE, backlog=20), ParquetSink(site.directory)
    api = serve(site, allowed_paths=[lake.path])
    api.create(flat_config(simulator, lake))
    assert api.get("/connectors/bank/config")["sinks.lake.encoding"] == "parquet"
    api.worker.wait_for_records(lake, 20)
    api.worker.stop()
    site.check().wait()
    printed = json.loads(site.spanline("schema", site.config, "Accounts").wait().output)
    assert [field["name"] for field in printed["fields"]] == list(lake.records()[0])


@pytest.mark.parametrize("format_", ["mutation", "chronon", "flat"])
def test_files_have_the_names_and_rows_of_avro_files_through_schema_changes(site, format_):
    simulator = site.simulate(capture=WHOLE, backlog=500, **CHANGING)
    common = FORMATS[format_] | {"roll_interval": "1h", "partition_by": "day"}
    avro = TypedSink(site.directory, "avro", **common)
    codecs = {None: "SNAPPY", "zstandard": "ZSTD", "null": "UNCOMPRESSED"}
    lakes = [ParquetSink(site.directory, name, codec=c, **common) for c, name in codecs.items()]
    site.drain(simulator, avro, *lakes)

    def places(sink):
        return [path.parent.relative_to(sink.path) for path in sink.files()]

    assert len(places(avro)) > len(set(places(avro)))
    for lake in lakes:
        assert exact(lake.records()) == exact(avro.records())
        assert places(lake) == places(avro) and not lake.files_in_progress()
        assert {path.suffix for path in lake.files()} == {".parquet"}
        assert row_groups(lake.files()[0])[0].column(0).compression == lake.name


def test_many_commits_make_one_row_group(site):
    simulator = site.simulate(capture=WHOLE, workload="uniform", rate=200)
    lake = ParquetSink(site.directory, commit_interval="5ms", roll_interval="1h")
    worker, sizes = site.start(simulator, lake), set()

    def has_committed_often():
        sizes.update(path.stat().st_size for path in lake.files_in_progress())
        return len(sizes) > 10

    worker.wait_until(has_committed_often, "ten commits")
    assert not list(lake.path.rglob("*.parquet"))
    worker.stop()
    [path] = lake.files()
    assert len(row_groups(path)) == 1


@pytest.mark.parametrize("order", ["row", "commit"])
def test_every_change_arrives_once_and_the_watermark_holds_through_kills(site, order):
    simulator = site.simulate(capture=WHOLE, backlog=100, rate=200, **CHANGING)
    lake = ParquetSink(site.directory, order=order, roll_size="8KiB", roll_interval="100ms")
    for codec in "snappy", "zstandard", "null":
        lake.settings["codec"] = codec
        worker, until = site.start(simulator, lake), simulator.truth()[-1]["commit_timestamp"]
        worker.wait_until(lambda until=until: lake.watermark() >= until, "the watermark")
        worker.kill()
        assert_mutations_until(lake, simulator.truth(), lake.watermark())
    site.drain(simulator, lake, end=(end := simulator.truth()[-1]["commit_timestamp"]))
    assert_mutations_until(lake, simulator.truth(), end)
    assert not lake.files_in_progress()


def test_a_removed_sinks_staged_files_are_converted_when_it_is_put_back(site):
    simulator = site.simulate(capture=WHOLE, backlog=100)
    lake, other = (
        ParquetSink(site.directory, roll_interval="1h"),
        TypedSink(site.directory, "other"),
    )
    api = serve(site, [connector(simulator, lake, other)])
    api.wait_for_watermark(simulator.last_commit)
    api.worker.kill()
    staged = lake.files_in_progress()
    site.drain(simulator, other)
    assert lake.files_in_progress() == staged != []
    site.drain(simulator, other, lake)
    assert_mutations(lake, simulator.truth())
    assert not lake.files_in_progress()


@pytest.mark.parametrize("encoding", ["parquet", "avro", "json"])
def test_a_column_that_a_folders_name_would_hide_is_refused(site, encoding):
    script = scripted({"Hour": {"code": "INT64"}}, ({"Hour": "7"}, {}))
    flat = FORMATS["flat"] | {"encoding": encoding, "partition_by": "hour"}
    lake = (ParquetSink if encoding == "parquet" else TypedSink)(site.directory, **flat)
    assert 'table T has the field "Hour"' in start_script(site, script, lake).failure(1)
    assert not lake.files() and not lake.files_in_progress()

    lake.settings["partition_by"] = "day"
    start_script(site, script, lake).wait()
    assert [int(record["Hour"]) for record in lake.records()] == [7]


def test_a_sink_that_leaves_that_column_out_can_move_to_folders_by_day(site):
    hour = {"Hour": "INT64"}
    script = inserts((1, {}, {}), (2, hour, {"Hour": "7"}), (3, hour, {"Hour": "8"}))
    simulator = site.simulate(script=script, capture=WHOLE)

    def run(sink, tenths):
        end = f"2026-01-01T00:00:01.{tenths}Z"
        return site.start(simulator, sink, start="2026-01-01T00:00:00Z", end=end)

    hours = ParquetSink(site.directory, **FORMATS["flat"], partition_by="hour")
    run(hours, 0).wait()
    assert "exclude_columns" in run(hours, 1).failure(1)
    hours.settings["exclude_columns"] = ["future:Hour"]  # A script's tables are in no schema.
    run(hours, 1).wait()
    assert [record["Id"] for record in hours.records()] == [1, 2]
    days = ParquetSink(site.directory / "new", **FORMATS["flat"], partition_by="day")
    run(days, 2).wait()
    assert [record["Hour"] for record in days.records()] == [8]


def test_a_replay_is_written_as_parquet(site):
    interval = Interval(site, site.simulate(capture=WHOLE, backlog=100))
    lake = ParquetSink(site.directory)
    site.configure(interval.simulator, lake)
    replayed = files_of(lake, name_of(interval.replay().wait()))
    assert {path.suffix for path in replayed.files()} == {".parquet"}
    assert len(replayed.records()) == interval.tables.total()


def test_dead_letters_in_avro_are_sent_again_as_parquet(site):
    simulator = site.simulate(capture=WHOLE, backlog=60)
    site.drain(simulator, refusing(site, format="mutation", encoding="avro"))
    lake = ParquetSink(site.directory, path=site.directory / "files")
    lake.path = lake.settings["path"]
    site.configure(simulator, lake)
    replay(site).wait()
    assert_mutations(lake, [c for c in simulator.truth() if c["table"] == "Transfers"])
    assert not letters(site)


@pytest.mark.unsanitized
@pytest.mark.heavy
def test_memory_with_a_thousand_tables_is_close_to_that_of_avro(site):
    chance = random.Random(1)

    def rows():
        values = ({"Secret": chance.randbytes(500).hex()} for _ in range(40))
        return [{"keys": {"K": str(n)}, "new_values": v} for n, v in enumerate(values)]

    columns = KEY, SECRET | {"ordinal_position": 2}
    steps = [insert(1 + n / 1000, f"T{n}", *rows(), columns=columns) for n in range(1000)]
    script = {"now": at(200), "origin": ORIGIN, "partitions": {"p": steps}}
    simulator, peaks = site.simulate(script=script, capture=WHOLE), {}
    for encoding in "avro", "parquet":
        lake = FileSink(site.directory, encoding, format="mutation", encoding=encoding)
        lake.settings |= {"roll_interval": "2s", "commit_interval": "1s"}
        state = {"state_dir": site.directory / f"{encoding}-state", "memory": "32MiB"}
        worker = site.start(simulator, lake, start=ORIGIN, worker=state)
        worker.wait_until(lambda lake=lake: len(lake.files()) >= 1000, "a file of each table")
        peaks[encoding] = peak_mib(worker)
        worker.stop()
    print(peaks)
    assert sum(group.num_rows for path in lake.files() for group in row_groups(path)) == 40_000
    assert peaks["parquet"] < peaks["avro"] + 32


def writes_draft(request):
    return request.kind in ("multipart", "resumable") and ".parquet.draft/" in request.name


def reads_staged(request):
    return request.kind == "get" and ".parquet.staged/" in request.name


def deletes_staged(request):
    return request.kind == "delete" and ".parquet.staged/" in request.name


@pytest.fixture
def bucket(gcs, tmp_path):
    return BucketSink(gcs, tmp_path, **PARQUET)


def test_a_bucket_gets_its_files_through_faults_and_keeps_no_parts(site, gcs, bucket):
    gcs.is_hierarchical = True
    gcs.misbehave(1, 0.03)
    bucket.settings["partition_by"] = "hour"
    simulator = site.simulate(capture=WHOLE, backlog=200, throttle=1000)
    site.drain(simulator, bucket)
    assert_mutations(bucket, simulator.truth())
    assert not bucket.files_in_progress() and not bucket.folders_of_parts()


@pytest.mark.parametrize("step", [writes_draft, finishes_file, deletes_staged])
def test_a_kill_in_a_bucket_and_a_restart_with_another_codec(site, gcs, bucket, step):
    simulator = site.simulate(capture=WHOLE, backlog=100, throttle=400)
    reached, killed = threading.Event(), threading.Event()
    gcs.fault = once(lambda _: reached.set() or killed.wait(TIMEOUT_SECONDS) and None, step)
    worker = site.start_bounded(simulator, bucket)
    worker.wait_until(reached.is_set, "that step")
    worker.kill()
    killed.set()
    bucket.settings["codec"] = "zstandard"
    site.drain(simulator, bucket)
    assert_mutations(bucket, simulator.truth())


def test_commits_go_on_while_a_conversion_hangs_and_a_stop_ends_in_time(site, gcs, bucket):
    simulator = site.simulate(capture=WHOLE, workload="uniform", rate=50)
    reached, released = threading.Event(), threading.Event()
    site.callback(released.set)

    def hold(request):
        if reads_staged(request):
            reached.set()
            released.wait()

    gcs.fault = hold
    api = serve(site, allowed_paths=[bucket.settings["path"]], shutdown_timeout="1s")
    api.create(flat_config(simulator, bucket))
    api.worker.wait_until(reached.is_set, "a conversion")
    later = simulator.wait_for_truth(len(simulator.truth()) + 10)[-1]["commit_timestamp"]
    api.wait_for_watermark(later)
    assert bucket.watermark() < simulator.truth()[0]["commit_timestamp"] and not bucket.files()
    api.worker.stop(status=1)

    released.set()
    worker = site.run()
    worker.wait_until(lambda: bucket.watermark() >= later, "the files")
    assert_mutations_until(bucket, simulator.truth(), later)


def test_a_stop_converts_files_side_by_side_in_a_slow_bucket(site, gcs, bucket):
    count, columns = 4, (KEY, SECRET | {"ordinal_position": 2})
    row = {"keys": {"K": "1"}, "new_values": {"Secret": random.Random(1).randbytes(200_000).hex()}}
    steps = [insert(1 + n / 1000, f"T{n}", row, columns=columns) for n in range(count)]
    script = {"now": at(200), "origin": ORIGIN, "partitions": {"p": steps}}
    simulator = site.simulate(script=script, capture=WHOLE)
    all_uploading = threading.Barrier(count)
    site.callback(all_uploading.abort)

    def answer_only_all_together(request):
        if writes_draft(request):
            all_uploading.wait()

    gcs.fault = answer_only_all_together
    bucket.settings["roll_interval"] = "1h"
    worker = site.start(simulator, bucket, start=ORIGIN)
    worker.wait_until(
        lambda: len({name.split("/")[-2] for name in bucket.files_in_progress()}) == count,
        "a staged file of each table",
    )
    worker.stop()
    assert len(bucket.files()) == count and not bucket.files_in_progress()


@pytest.mark.heavy
@pytest.mark.parametrize("step", [writes_draft, finishes_file])
def test_tasks_share_a_bucket_and_a_frozen_worker_changes_no_file(site, broker, gcs, bucket, step):
    simulator = site.simulate(**LIVE | {"rate": 30}, capture=WHOLE)
    bucket.settings |= {"commit_interval": "100ms", "roll_interval": "400ms"}
    cluster = Cluster(site, broker, [shared(simulator, bucket, tasks=2)], HASTY)
    frozen = cluster.add()
    deliver_more(cluster, simulator)
    thawed = freeze_at(step, gcs, cluster, frozen)
    successor = cluster.add()
    until = simulator.truth()[-1]["commit_timestamp"]
    successor.worker.wait_until(lambda: bucket.watermark() >= until, "the successor's watermark")
    thawed.set()
    cluster.thaw(frozen)
    frozen.worker.wait_for_log("out of touch")
    cluster.settle(2)
    cluster.stop_all()
    found = [r for r in in_id_order(bucket.records()) if utc(r["commit_timestamp"]) <= until]
    truth = [change for change in simulator.truth() if change["commit_timestamp"] <= until]
    assert_mutations(bucket, truth, found)
