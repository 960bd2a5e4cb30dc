"""Heartbeats move the stored watermark without rewriting their partitions' entries."""

import pytest
from sinks import JournalSink
from truth import assert_exactly_once, utc

MANY = {"workload": "uniform", "partitions": 40}


def await_commits_of_the_header_alone(worker, journal):
    def count():
        return journal.keys_by_commit().count({"header"})

    goal = count() + 2
    worker.wait_until(lambda: count() >= goal, "commits of the header alone")


@pytest.mark.parametrize("order", ["row", "commit"])
def test_an_idle_stream_commits_only_the_header_and_resumes_at_its_watermark(site, tmp_path, order):
    simulator = site.simulate(backlog=200, **MANY)
    journal = JournalSink(tmp_path, order=order)
    worker = site.start(simulator, journal)
    worker.wait_for_records(journal, 200)
    await_commits_of_the_header_alone(worker, journal)
    earlier = utc(site.stored_position())
    worker.wait_until(lambda: utc(site.stored_position()) > earlier, "the watermark to move")
    worker.kill()
    watermark = utc(site.stored_position())

    simulator.restart()
    worker = site.run()
    worker.wait_until(lambda: utc(site.stored_position()) > watermark, "every partition to move")
    await_commits_of_the_header_alone(worker, journal)
    worker.stop()
    assert sum(key.startswith("partition/") for key in journal.keys_by_commit()[-1]) == 40
    assert min(utc(query["start"]) for query in simulator.partition_queries()) >= watermark
    assert_exactly_once(journal.records(), simulator.truth())
