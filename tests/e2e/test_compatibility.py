"""This version goes on from what each release stored, and from what a later one allows it to."""

import json

import pytest
import stored_outbox
import stored_quiet
import xxhash
from api import Api
from kafka_sink import KafkaSink
from scripted import at
from sinks import json_lines
from stored_bigquery import HALF_WAY, StoredBigQuery
from stored_release import RELEASES, TRANSACTIONS, Stored, script
from stored_typed import StoredTyped
from truth import utc

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
LATER = {"from_a_later_version": [{"a": 1}]}


def releases_with(kind):
    releases = [release for release in RELEASES if (release / kind).exists()]
    assert releases
    return pytest.mark.parametrize("release", releases, ids=lambda path: path.name)


def transactions(records):
    return sorted(record["serverTransactionId"] for record in records)


def assert_finishes(stored):
    simulator = stored.site.simulate(script=script(is_cut=False))
    api = Api(stored.site.run())
    api.wait_for_state("PAUSED", "parked")
    api.wait_for_activity("complete")
    api.worker.stop()
    assert {query["token"] for query in simulator.partition_queries()} == {"A", "B"}
    assert transactions(stored.lake.records()) == sorted(TRANSACTIONS)
    assert not stored.lake.files_in_progress()
    if stored.kind == "lone":
        assert (
            "1 sent"
            in stored.site.spanline("dead-letters", "replay", "spanline.conf").wait().output
        )
        lines = json_lines((stored.site.directory / "lines.jsonl").read_bytes())
        assert transactions(line["value"] for line in lines) == sorted(TRANSACTIONS)
    bus = KafkaSink(stored.broker)
    bus.topics = rf"{stored.prefix}\..*"
    assert transactions(bus.records()) == sorted(TRANSACTIONS)


@every_release
@pytest.mark.parametrize("kind", ["lone", "cluster"])
def test_what_a_release_stored_is_resumed(site, broker, release, kind):
    stored = Stored(site, broker, release, kind)
    stored.restore()
    assert_finishes(stored)


@every_release
def test_a_releases_export_is_imported(site, broker, release):
    stored = Stored(site, broker, release, "export")
    stored.restore()
    site.spanline("state", "import", site.config, "export.json").wait()
    site.simulate(script=script(is_cut=False))
    site.run().wait()
    assert transactions(stored.lake.records()) == sorted(TRANSACTIONS)


@releases_with("outbox")
def test_a_releases_outbox_is_resumed_with_its_letter_routes_and_watermarks(site, broker, release):
    stored = stored_outbox.StoredOutbox(site, broker, release)
    stored.restore()
    assert at(39) <= stored.lake.watermark() < at(40)
    site.simulate(script=stored_outbox.script(is_cut=False))
    site.run().wait()
    assert stored.lake.watermark() == at(100)
    assert [record["commitTimestamp"] for record in stored.lake.records()] == [
        at(second) for second in stored_outbox.ROUTES
    ]

    def resend():
        return site.spanline("dead-letters", "replay", "spanline.conf")

    assert "0 sent" in resend().wait(1).output, "the stored list has used up max_routes"
    site.env["ROUTES"] = "2"
    assert "1 sent" in resend().wait().output
    events = broker.read(rf"{stored.prefix}\..*")
    assert {int(m["key"]): m["topic"].split(".")[1] for m in events} == stored_outbox.ROUTES
    assert len(events) == len(stored_outbox.ROUTES)


@releases_with("typed")
def test_a_releases_parquet_is_finished_and_its_typed_letters_are_sent(site, broker, release):
    def values(records):
        return sorted((record["after"]["K"], record["after"]["V"]) for record in records)

    stored, expected = StoredTyped(site, broker, release), sorted(stored_outbox.ROUTES.items())
    stored.restore()
    site.simulate(script=stored_outbox.script(is_cut=False))
    assert values(json_lines(site.spanline("cat", *stored.lake.files()).wait().output)) == expected
    assert stored.staged.files_in_progress() and not stored.staged.files()
    site.env["REFUSED"] = "none"
    site.run().wait()
    assert "4 sent" in site.spanline("dead-letters", "replay", "spanline.conf").wait().output
    for sink in stored.lake, stored.staged, stored.cells:
        assert values(sink.records()) == expected


@releases_with("bigquery")
def test_a_releases_bigquery_tables_and_note_are_taken_up(site, broker, release):
    stored = StoredBigQuery(site, broker, release)
    stored.restore()
    assert "/tables/T_log/streams/" in site.run().failure(), "the note names a stream"
    site.env["SKIP"] = "true"
    site.run().wait()
    rest = sorted(second for second in stored_outbox.ROUTES if second > HALF_WAY)
    assert sorted(row["K"] for row in stored.fake.rows("T")) == rest
    assert sorted(row["row"]["K"] for row in stored.fake.rows("T_log")) == rest
    assert not stored.fake.requests("tables.patch")


@releases_with("quiet")
def test_a_releases_quiet_partitions_are_read_on_from_their_shared_time(site, broker, release):
    stored = stored_quiet.StoredQuiet(site, broker, release)
    stored.restore()
    simulator = site.simulate(script=stored_quiet.script(is_cut=False))
    site.run().wait()
    starts = {q["token"]: utc(q["start"]) for q in reversed(simulator.partition_queries())}
    assert starts == dict.fromkeys(stored_quiet.TOKENS, at(stored_quiet.QUIET_TIME)) | {
        "P1": at(55)
    }
    bus = KafkaSink(broker)
    bus.topics = rf"{stored.prefix}\..*"
    for sink in stored.lake, bus:
        assert transactions(sink.records()) == stored_quiet.TRANSACTIONS


def checksum_of(*columns):
    """As docs/reference/state.md defines it."""
    seed = 0
    for column in columns:
        seed += {int: 1, str: 3, bytes: 4}[type(column)]
        seed = xxhash.xxh3_64_intdigest(
            column if isinstance(column, bytes) else str(column).encode(), seed
        )
    return seed - (seed >> 63 << 64)


def with_members(text, members):
    return json.dumps(json.loads(text) | members) if text else text


def rewrite_lone(stored, part, members):
    if part == "letter":
        (letter,) = stored.site.state_dir.rglob("*.letter")
        header, value = letter.read_bytes().split(b"\n", 1)
        letter.write_bytes(with_members(header, members).encode() + b"\n" + value)
        return
    statement = {
        "note": "UPDATE sinks SET note = CAST(later(note) AS BLOB), checksum = "
        "checksum_of(connector, name, CAST(later(note) AS BLOB), task) WHERE name = 'lake'",
        "config": "UPDATE definitions SET text = later(text), checksum = "
        "checksum_of(connector, kind, later(text)) WHERE kind = 'config'",
    }[part]
    with stored.database() as database:
        database.create_function("checksum_of", -1, checksum_of)
        database.create_function("later", 1, lambda text: with_members(text, members))
        assert database.execute(statement).rowcount == 1
        database.commit()


def test_a_later_versions_additions_to_state_dir_are_skipped(site, broker):
    stored = Stored(site, broker, RELEASES[-1], "lone")
    stored.restore()
    for part in "note", "config", "letter":
        rewrite_lone(stored, part, LATER)
    with stored.database() as database:
        database.executescript("CREATE TABLE later (a); ALTER TABLE sinks ADD COLUMN later")
    assert_finishes(stored)


def test_a_later_versions_additions_to_the_topics_are_skipped(site, broker):
    def add_to(key, value):
        if key.endswith("/header"):
            return value + b"\xf8\x07\x01"  # Field 127.
        is_json = key.endswith(("/config", "/notes/lake"))
        return with_members(value, LATER).encode() if is_json and value else value

    stored = Stored(site, broker, RELEASES[-1], "cluster")
    stored.restore(add_to)
    stored.send(f"{stored.prefix}-state", "later/bank", b"?")
    stored.send(f"{stored.prefix}-config", "later/bank", b"?")
    stored.send(f"{stored.prefix}-config", "connectors/bank/later", b"?")
    assert_finishes(stored)


def test_what_needs_a_later_reader_is_refused_by_name_and_left_alone(site, broker):
    stored = Stored(site, broker, RELEASES[-1], "lone")
    stored.restore()
    site.simulate(script=script(is_cut=False))
    for part, version in ("note", 3), ("config", 2), ("letter", 3):
        rewrite_lone(stored, part, {"oldest_reader": version})
    assert "run the newer" in site.spanline("dead-letters", "list", site.config).wait(1).log
    assert (
        "newer"
        in site.spanline(
            "replay", site.config, "--connector=parked", f"--from={at(0)}", f"--to={at(9)}"
        )
        .wait(1)
        .log
    )
    worker = site.run()
    worker.wait_for_log("list of files in progress has version 3")
    worker.stop(status=1)
    for part in "note", "config", "letter":
        rewrite_lone(stored, part, {"oldest_reader": 1})
    assert_finishes(stored)
