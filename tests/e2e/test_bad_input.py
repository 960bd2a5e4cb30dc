"""Trouble from Spanner, the disk or the stored state gets one clear message, and loses nothing."""

import contextlib
import re
import shutil
import sqlite3

import pytest
from sinks import FileSink
from truth import assert_exactly_once, committed, time_at, utc
from worker import TEST_PLUGINS

VARIANTS = ["json", "timestamp", "mod-type", "missing-field", "wrong-type", "protobuf"]


@pytest.fixture
def half_read(site, lake):
    """A simulator whose first half is in the lake."""
    simulator = site.simulate(backlog=300, repartition_every=40)
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.5))
    return simulator


def assert_recovers(site, simulator, lake):
    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())
    assert not lake.files_in_progress()


def assert_refused(site, simulator, lake, *words, **settings):
    """Both run and check refuse, and the lake stays as it is. Returns run's message."""
    before = lake.records()
    message = site.start(simulator, lake, **settings).failure()
    report = site.check().wait(1).output
    for word in words:
        assert word in message
        assert word in report
    assert lake.records() == before
    return message


def test_a_missing_database_is_named(site, lake):
    simulator = site.simulate(backlog=20)
    database = simulator.database + "2"
    assert_refused(site, simulator, lake, database, "NOT_FOUND", database=database)
    assert_recovers(site, simulator, lake)


def test_a_missing_stream_gets_the_near_name(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=20)
    words = ['no change stream "Evrything"', f'"{simulator.stream}"']
    assert_refused(site, simulator, lake, *words, stream="Evrything")
    assert_recovers(site, simulator, lake)


@pytest.mark.parametrize(("hours", "words"), [(-1, "before change stream"), (1, "in the future")])
def test_an_unreadable_start_is_refused_and_not_stored(site, lake, hours, words):
    simulator = site.simulate(backlog=20)
    assert_refused(
        site, simulator, lake, "start: ", words, start=utc(simulator.origin, hours=hours)
    )
    assert_recovers(site, simulator, lake)


def test_a_position_outside_retention_names_the_gap_and_is_kept(site, lake, half_read):
    position = site.stored_position()
    half_read.restart(now=utc(half_read.origin, days=8))
    message = assert_refused(site, half_read, lake, "no longer has the changes", "position is kept")
    gap_start, gap_end = re.search(r"from (\S+) to (?:about )?(\S+):", message).groups()
    assert utc(gap_start) == utc(position)
    assert utc(half_read.origin, days=1) <= utc(gap_end) < utc(half_read.origin, days=1, minutes=2)
    half_read.restart(now=None)
    assert site.stored_position() == position
    assert_recovers(site, half_read, lake)


@pytest.mark.parametrize(
    "change", [{"stream": "Other"}, {"database": "projects/p/instances/i/databases/d"}], ids=str
)
def test_a_position_in_another_stream_is_refused_with_the_way_out(site, lake, half_read, change):
    other = site.simulate(backlog=20, **change)
    assert_refused(site, other, lake, half_read.database, other.database, "a new name")
    renamed = FileSink(site.directory, "renamed")
    site.drain(other, renamed, name="new")
    assert_exactly_once(renamed.records(), other.truth())
    site.env |= half_read.env
    assert_recovers(site, half_read, lake)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_malformed_record_names_its_partition_and_is_not_skipped(site, lake, dialect, variant):
    fault = f"kind=malformed,variant={variant},partition=1,after=15"
    simulator = site.simulate(dialect=dialect, backlog=300, faults=[fault])
    message = site.start_bounded(simulator, lake).failure()
    assert re.fullmatch(r'connector "bank": malformed record .* \(partition \S+0001\)', message)
    assert_recovers(site, simulator, lake)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("permission-denied", "roles/spanner.databaseReader"),
        ("unauthenticated", "credentials"),
        ("status,code=5", "that both still exist"),
    ],
)
def test_a_lasting_refusal_mid_stream_stops_the_connector(site, lake, kind, words):
    simulator = site.simulate(backlog=300, faults=[f"kind={kind},after=15"])
    assert words in site.start_bounded(simulator, lake).failure()
    assert len(simulator.calls("CreateSession")) == 1
    assert_recovers(site, simulator, lake)


def fill_disk_under(site, directory):
    """Returns the file whose existence makes the disk full."""
    flag = site.directory / "full"
    preload = TEST_PLUGINS / "preload/full_disk.so"
    site.env |= {"LD_PRELOAD": preload, "FULL_DISK_UNDER": directory, "FULL_DISK_WHILE": flag}
    return flag


@pytest.mark.parametrize("ending", ["room", "kill", "stop"])
@pytest.mark.parametrize("place", ["lake", "state"])
def test_a_full_disk_is_waited_out(site, tmp_path, place, ending):
    simulator = site.simulate(backlog=1500, repartition_every=100, throttle=300)
    lake = FileSink(tmp_path, roll_interval="200ms")
    full = fill_disk_under(site, tmp_path / place)
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 1)
    full.touch()
    worker.wait_for_log(f"warn .*{tmp_path / place}/.*No space left on device.*trying again")
    if ending == "kill":
        worker.kill()
    elif ending == "stop":
        worker.stop(status=1)
    full.unlink()
    simulator.restart(throttle=0)
    if ending != "room":
        worker = site.run()
    worker.wait_for_records(lake, 1500)
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())
    assert not lake.files_in_progress()


def test_a_full_disk_at_the_first_start_leaves_no_damaged_state(site, lake):
    simulator = site.simulate(backlog=50)
    full = fill_disk_under(site, site.state_dir)
    full.touch()
    assert "No space left on device" in site.start(simulator, lake).failure()
    full.unlink()
    assert_recovers(site, simulator, lake)


def test_two_workers_cannot_share_a_state_dir(site, lake):
    simulator = site.simulate(backlog=50)
    first = site.start(simulator, lake)
    first.wait_for_records(lake, 1)
    assert f"state_dir {site.state_dir} is in use by another worker" in site.run().failure()
    first.kill()
    assert_recovers(site, simulator, lake)


def execute(state_file, sql):
    with contextlib.closing(sqlite3.connect(state_file)) as database:
        database.executescript(sql)


def truncate(path, fraction):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])


def replace_bytes(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


LAST_ENTRY = "key = (SELECT max(key) FROM entries)"
DAMAGE = {
    "deleted": (lambda path: shutil.rmtree(path.parent), "restore state_dir"),
    "emptied": (lambda path: truncate(path, 0), "damaged"),
    "truncated": (lambda path: truncate(path, 0.5), "damaged"),
    "overwritten": (lambda path: path.write_bytes(b"\xa5" * 20000), "damaged"),
    "newer": (lambda path: execute(path, "PRAGMA user_version = 2"), "run the newer version"),
    "no-entries": (lambda path: execute(path, "DELETE FROM entries"), "restore state_dir"),
    "entry-lost": (
        lambda path: execute(path, f"DELETE FROM entries WHERE {LAST_ENTRY}"),
        "damaged",
    ),
    "note-changed": (lambda path: replace_bytes(path, b'"epoch":1', b'"epoch":3'), "damaged"),
    "name-changed": (lambda path: replace_bytes(path, b"bank", b"bunk"), "damaged"),
    "entry-changed": (
        lambda path: execute(path, f"UPDATE entries SET value = x'0801' WHERE {LAST_ENTRY}"),
        "damaged",
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_never_passes_for_a_first_start(site, lake, half_read, tmp_path, damage):
    inflict, words = DAMAGE[damage]
    shutil.copytree(site.state_dir, tmp_path / "backup")
    inflict(site.state_dir / "state.db")
    for _ in range(2):
        assert_refused(site, half_read, lake, words)
    shutil.rmtree(site.state_dir)
    (tmp_path / "backup").rename(site.state_dir)
    assert_recovers(site, half_read, lake)


def test_state_from_an_old_backup_is_refused(site, lake, half_read, tmp_path):
    shutil.copytree(site.state_dir, tmp_path / "backup")
    end = time_at(half_read.truth(), 0.8)
    site.drain(half_read, lake, end=end)
    shutil.rmtree(site.state_dir)
    (tmp_path / "backup").rename(site.state_dir)
    for _ in range(3):
        assert "could repeat or skip changes" in site.start(half_read, lake).failure()
    assert_exactly_once(lake.records(), half_read.truth(), committed(until=end))


def test_a_path_that_is_a_file_is_named(site, lake):
    lake.path.touch()
    assert_refused(site, site.simulate(), lake, 'sink "lake"', str(lake.path))


def test_the_gap_named_is_that_of_the_partition_furthest_behind(site, lake):
    simulator = site.simulate(backlog=400, partitions=8, faults=["kind=silent,partition=7,after=1"])
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 100)
    worker.stop()
    position = site.stored_position()
    simulator.restart(now=utc(simulator.origin, days=8), faults=[])
    gap_start = re.search(r"changes from (\S+) to", site.run().failure())[1]
    assert utc(gap_start) == utc(position)
