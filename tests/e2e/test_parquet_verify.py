"""`spanline verify` judges Parquet files, finished or in progress."""

import pyarrow.parquet
from gcs_fake import BucketSink
from sinks import PARQUET, ParquetSink
from test_bucket import finishes_file
from test_verify import drain
from test_verify_repair import start
from typed import WHOLE, TypedSink
from verifying import await_position, differences, total, verify


def test_it_finds_in_parquet_what_it_finds_in_avro(site, dialect):
    sinks = [
        TypedSink(site.directory, "avro"),
        ParquetSink(site.directory, "mutation"),
        ParquetSink(site.directory, "chronon", format="chronon", codec="zstandard"),
        ParquetSink(site.directory, "flat", format="chronon", chronon_layout="flat", codec="null"),
    ]
    simulator = site.simulate(dialect=dialect, capture=WHOLE, backlog=600, rows=20)
    drain(site, simulator, *sinks)
    assert all(total(result, "rows") for result in verify(site).values())
    simulator.restart(seed=2)
    found = {name: differences(result) for name, result in verify(site, status=1).items()}
    assert found["avro"] and all(each == found["avro"] for each in found.values())


def test_staged_files_count_as_far_as_they_are_committed(site, gcs):
    simulator = site.simulate(capture=WHOLE, backlog=200, rate=20)
    disk = ParquetSink(site.directory, "disk", roll_interval="1h")
    bucket = BucketSink(gcs, site.directory, **PARQUET, roll_interval="1h", commit_interval="500ms")
    worker = site.start(simulator, disk, bucket)
    await_position(site, worker, simulator.started_at)
    worker.kill()
    assert not disk.files() and not bucket.files()
    with disk.files_in_progress()[0].open("ab") as file:
        file.write(b"not committed")
    assert all(total(result, "rows") for result in verify(site).values())


def test_a_file_of_several_parts_is_read_as_a_draft_and_when_finished(site, gcs):
    simulator = site.simulate(capture=WHOLE, workload="uniform", backlog=6, record_size="1MiB")
    bucket = BucketSink(gcs, site.directory, **PARQUET, codec="null", roll_interval="1h")
    gcs.fault = lambda request: 403 if finishes_file(request) else None
    site.start_bounded(simulator, bucket, end=simulator.started_at).failure()
    assert sum(".draft/" in name for name in bucket.files_in_progress()) > 1
    assert total(verify(site)["lake"], "rows") == 6
    gcs.fault = lambda request: None
    site.run().wait()
    assert not bucket.files_in_progress()
    assert total(verify(site)["lake"], "rows") == len(bucket.records()) == 6


def test_a_damaged_file_is_named_and_its_rows_are_repaired_once_it_is_removed(site):
    simulator = site.simulate(capture=WHOLE, workload="uniform", backlog=50)
    lake = ParquetSink(site.directory, roll_interval="1h")
    drain(site, simulator, lake)
    [path] = lake.files()
    contents = bytearray(path.read_bytes())
    first_chunk = pyarrow.parquet.read_metadata(path).row_group(0).column(0)
    contents[len("PAR1") + first_chunk.total_compressed_size - 1] ^= 1
    path.write_bytes(contents)
    done = site.spanline("verify", site.config)
    assert done.process.wait(250) != 0 and str(path) in done.output + done.log
    assert "remove the file" in done.output + done.log

    path.unlink()
    result = verify(site, "--repair", "--url", start(site, simulator, lake).url)["lake"]
    assert total(result, "missing") == 50 and result["after_repair"]["result"] == "equal"
