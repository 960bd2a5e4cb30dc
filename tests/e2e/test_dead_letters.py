"""A record that a sink can never take is kept whole, and can be sent again."""

import json
import shutil

import pytest
from kafka_sink import KafkaSink
from sinks import FaultySink, json_lines
from truth import assert_exactly_once


def refusing(site, **settings):
    return FaultySink(site.directory, on_error="dead-letter", refuse_table="Transfers", **settings)


def letters(site, *flags):
    listing = site.spanline("dead-letters", "list", site.config, "--json", *flags)
    return json_lines(listing.wait().output)


def replay(site):
    return site.spanline("dead-letters", "replay", site.config)


def is_transfer(mod):
    return mod["tableName"] == "Transfers"


def transfer_count(simulator):
    return sum(change["table"] == "Transfers" for change in simulator.truth())


@pytest.fixture
def simulator(site):
    return site.simulate(backlog=300, repartition_every=50)


def test_refused_records_are_kept_whole_and_the_rest_go_on(site, simulator):
    sink = refusing(site)
    worker = site.drain(simulator, sink)
    assert_exactly_once(sink.records(), simulator.truth(), lambda mod: not is_transfer(mod))
    warning, total = worker.messages("warn")
    assert f"{transfer_count(simulator)} changes of this run were not delivered" in total
    assert "table Transfers" in warning and "dead-letters list" in warning

    kept = []
    for letter in letters(site):
        with open(letter["path"], "rb") as file:
            header, value = json.loads(file.readline()), json.loads(file.read())
        assert (header["id"], header["key"]) == (value["id"], value["keysJson"])
        assert letter["commit_time"] == value["commitTimestamp"]
        kept.append(value)
    assert_exactly_once(kept, simulator.truth(), is_transfer)


def test_a_replay_sends_what_is_now_taken_and_keeps_what_is_not(site, simulator):
    site.drain(simulator, refusing(site))
    count = len(letters(site))
    assert f"{count} dead letters are left" in replay(site).failure()
    assert len(letters(site)) == count

    sink = FaultySink(site.directory)
    site.configure(simulator, sink)
    again = replay(site).wait()
    assert f"bank/lake: {count} sent, 0 refused" in again.output
    assert "arrive after newer changes" in again.log
    assert_exactly_once(sink.records(), simulator.truth())
    assert letters(site) == []


def test_a_record_that_is_refused_again_after_a_failure_has_one_letter(site, simulator):
    flag = site.directory / "fail"
    flag.touch()
    sink = refusing(site, fail_once=flag, fail_after=150, commit_interval="1h")
    assert "trying again" in site.drain(simulator, sink).log
    assert len(letters(site)) == transfer_count(simulator)


def test_the_position_does_not_pass_a_letter_that_could_not_be_kept(site, simulator):
    blocked = site.directory / "letters"
    blocked.touch()
    sink = refusing(site, dead_letter_path=blocked)
    assert "keep a dead letter" in site.start_bounded(simulator, sink).failure()
    assert "dead_letter_path" in site.check().wait(1).output
    blocked.unlink()
    site.drain(simulator, sink)
    assert len(letters(site, "--sink", "lake")) == transfer_count(simulator)


def test_a_damaged_letter_is_named_and_not_sent(site, simulator):
    site.drain(simulator, refusing(site))
    before = letters(site)
    with open(before[0]["path"], "r+b") as file:
        file.seek(-2, 2)
        file.write(b"X")
    site.configure(simulator, FaultySink(site.directory))
    assert f"{before[0]['path']} is damaged" in replay(site).failure()
    assert letters(site) == before


def test_a_sink_that_is_not_configured_is_a_usage_error(site, simulator):
    site.configure(simulator, refusing(site))
    listing = site.spanline("dead-letters", "list", site.config, "--sink", "other")
    assert "no such connector and sink" in listing.failure(2)


@pytest.mark.parametrize(
    "added", [{"mask_columns": ["Memo=null"]}, {"exclude_tables": ["Transfers"]}], ids=str
)
def test_a_letter_is_not_sent_past_a_mask_that_was_added_since(site, simulator, added):
    site.drain(simulator, refusing(site, exclude_columns=["Transfers.Amount"]))
    sink = FaultySink(site.directory, exclude_columns=["Transfers.Amount"], **added)
    site.configure(simulator, sink)
    assert "may show more of table Transfers" in replay(site).failure()
    assert not any(map(is_transfer, sink.records()))

    site.configure(simulator, FaultySink(site.directory, exclude_columns=["Transfers.Amount"]))
    replay(site).wait()
    assert sum(map(is_transfer, sink.records())) == transfer_count(simulator)


def test_a_kafka_sink_does_not_go_on_past_letters_that_were_lost(site, simulator, broker):
    bus = KafkaSink(broker, on_error="dead-letter", tables=["Samples"])
    broker.create(bus.name, "max.message.bytes=500")
    site.drain(simulator, bus)
    oldest = letters(site)[0]["commit_time"]
    shutil.rmtree(site.state_dir)
    message = site.run().failure()
    assert "kept dead letters in a state_dir that is gone" in message and oldest[:23] in message

    bus.settings["dead_letter_path"] = site.directory / "letters"
    site.drain(simulator, bus)
