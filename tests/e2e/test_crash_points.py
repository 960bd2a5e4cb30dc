"""Each call on a durable path is in turn the last one, or fails. The heavy stage tries them all,
and the others a sample."""

import errno
import itertools
import json
import os
import random
import re

import pytest
from crash_points import Striker
from gcs_fake import BucketSink
from kafka_sink import KafkaSink
from sinks import PARQUET, FaultySink, ParquetSink
from truth import assert_at_least_once, assert_exactly_once, committed, utc
from typed import WHOLE, TypedSink, assert_mutations

HISTORY = {"backlog": 40, "partitions": 2, "repartition_every": 12, "watch": "Accounts,Transfers"}
FATES = ["EIO", "ENOSPC", "before", "after", "power-cut", "partial-power-cut"]
END_OF_TIME = "9999-12-31T23:59:59.999999Z"
EVERY_POINT = [pytest.mark.heavy, pytest.mark.timeout(1800)]


def strides(sample):
    return pytest.mark.parametrize("stride", [sample, pytest.param(1, marks=EVERY_POINT)])


def is_transfer(mod):
    return mod["tableName"] == "Transfers"


class DiskTrial:
    """Files by hour, dead letters, schemas and the state on one disk."""

    def __init__(self, site, sink_type):
        self._sink_type = sink_type
        self.striker = Striker(site)
        self.simulator = site.simulate(**HISTORY, capture=WHOLE, throttle=300)
        self.truth = self.simulator.truth()
        self.refuser = FaultySink(
            site.directory, "refuser", on_error="dead-letter", refuse_table="Transfers"
        )
        self.state_dir = self.striker.root / "var/state"
        worker = {"state_dir": self.state_dir, "threads": 1}
        end = self.simulator.last_commit
        site.configure(self.simulator, self.lake(), self.refuser, worker=worker, end=end)

    def lake(self):
        return self._sink_type(self.striker.root, roll_interval="60ms", partition_by="hour")

    def finished_files(self):
        return {path: path.read_bytes() for path in self.lake().files()}

    def begin_from(self, tree, refusers_file):
        self.striker.restore(tree)
        self.refuser.path.write_bytes(refusers_file)

    def crash_with_committed_files_open(self):
        points = itertools.count(80, 10)
        while not (self.lake().files() and self.lake().files_in_progress()):
            self.begin_from({}, b"")
            assert self.striker.run(next(points), "after")[1]
        return self.striker.tree(), self.refuser.path.read_bytes()

    def assert_watermark_holds(self):
        """Gives the watermark, once the finished files are seen to hold all that it covers."""
        lake = self.lake()
        watermark = lake.watermark()
        found = [r for r in lake.records() if utc(r["commit_timestamp"]) <= watermark]
        assert len(found) == sum(change["commit_timestamp"] <= watermark for change in self.truth)
        return watermark

    def assert_whole(self):
        assert self.assert_watermark_holds() == self.simulator.last_commit
        assert_mutations(self.lake(), self.truth)
        assert not self.lake().files_in_progress()
        assert_at_least_once(self.refuser.records(), self.truth, lambda mod: not is_transfer(mod))
        letters = self.state_dir.glob("dead-letters/*/*/*.letter")
        kept = [json.loads(letter.read_bytes().partition(b"\n")[2]) for letter in letters]
        assert_exactly_once(sorted(kept, key=lambda mod: mod["id"]), self.truth, is_transfer)
        schemas = [json.loads(path.read_text()) for path in self.state_dir.glob("schemas/*.avsc")]
        assert len(schemas) == 2


def strike_the_disk(trial, fate, phase, stride):
    """Gives the calls that were struck."""
    chance, code = random.Random(fate), getattr(errno, fate, None)
    striker = trial.striker
    outset = trial.crash_with_committed_files_open() if phase == "recovery" else ({}, b"")
    calls = []
    for point in itertools.count(chance.randint(1, stride), stride):
        trial.begin_from(*outset)
        worker, call = striker.run(point, code or fate if "power" not in fate else "after")
        if call is None:
            break
        calls.append(call)
        print(f"=== point {point}: {call}")
        if code and worker.process.returncode != 0:
            # SQLite does not always pass on the cause.
            words = "state.db" if "state.db" in call else os.strerror(code)
            assert words in worker.failure(), call
        shown = trial.finished_files()
        if "power" in fate:
            striker.cut_power(lambda: "partial" in fate and chance.random() < 0.5)
        trial.assert_watermark_holds()
        striker.finish()
        # What the first run left unsynced must not be taken for safe by the second.
        striker.cut_power()
        trial.assert_whole()
        assert shown.items() <= trial.finished_files().items()
    assert len(calls) * stride > 60
    assert stride > 1 or any(re.search(r"rename.*/_watermarks/", call) for call in calls)
    print(f"{len(calls)} points")
    return calls


@strides(sample=23)
@pytest.mark.parametrize("phase", ["first-start", "recovery"])
@pytest.mark.parametrize("fate", FATES)
def test_the_disk(site, fate, phase, stride):
    strike_the_disk(DiskTrial(site, TypedSink), fate, phase, stride)


@pytest.mark.parametrize(
    ("fate", "phase", "stride"),
    [
        ("ENOSPC", "first-start", 47),
        ("partial-power-cut", "recovery", 47),
        *(
            pytest.param(fate, phase, 1, marks=EVERY_POINT)
            for fate in FATES
            for phase in ("first-start", "recovery")
        ),
    ],
)
def test_parquet_on_the_disk(site, fate, phase, stride):
    calls = strike_the_disk(DiskTrial(site, ParquetSink), fate, phase, stride)
    for step in r"write .*\.draft", r"sync .*\.parquet\.draft", r"unlink .*\.staged":
        assert stride > 1 or any(re.search(step, call) for call in calls), step


def assert_mods_until(sink, truth, until):
    covered = committed(until=until)
    assert_exactly_once(list(filter(covered, sink.records())), truth, covered)


def assert_mutations_until(sink, truth, until):
    found = [r for r in sink.records() if utc(r["commit_timestamp"]) <= until]
    assert_mutations(sink, [c for c in truth if c["commit_timestamp"] <= until], found)


def crash_at_each_send(site, port, make_sink, stride, assert_until=assert_mods_until, **flags):
    striker = Striker(site, port)
    site.env["CRASH_UNDER"] = None
    simulator = site.simulate(**HISTORY, **flags, throttle=150)
    for point in itertools.count(stride, stride):
        striker.wipe()
        sink = make_sink(point)
        worker = {"state_dir": striker.root, "threads": 1}
        site.configure(simulator, sink, worker=worker, end=simulator.last_commit)
        if striker.run(point, "after")[1] is None:
            break
        has_watermark = isinstance(sink, BucketSink)
        if has_watermark and (until := sink.watermark()) >= simulator.first_commit:
            assert_until(sink, simulator.truth(), until)
        striker.finish()
        assert_until(sink, simulator.truth(), END_OF_TIME)
        assert not has_watermark or sink.watermark() == simulator.last_commit
    assert point > 20
    print(f"{point // stride - 1} points")


@strides(sample=11)
@pytest.mark.slow
@pytest.mark.unsanitized
def test_each_request_to_kafka(site, broker, stride):
    crash_at_each_send(site, broker.port, lambda _: KafkaSink(broker), stride)


@strides(sample=7)
@pytest.mark.unsanitized
def test_each_request_to_a_bucket(site, gcs, stride):
    def make_sink(point):
        return BucketSink(gcs, site.directory, f"lake{point}")

    port = gcs.env["STORAGE_EMULATOR_HOST"].rpartition(":")[2]
    crash_at_each_send(site, port, make_sink, stride)


@strides(sample=29)
@pytest.mark.unsanitized
def test_each_request_for_parquet_to_a_bucket(site, gcs, stride):
    def make_sink(point):
        return BucketSink(gcs, site.directory, f"lake{point}", **PARQUET)

    port = gcs.env["STORAGE_EMULATOR_HOST"].rpartition(":")[2]
    crash_at_each_send(site, port, make_sink, stride, assert_mutations_until, capture=WHOLE)
