"""start = "now" counts from a connector's first attempt, however long the start then takes."""

import pytest
from sinks import FileSink
from truth import assert_exactly_once, committed, utc


@pytest.mark.parametrize("fails_twice", [False, True])
def test_changes_are_not_skipped_while_a_sink_cannot_be_opened(site, tmp_path, fails_twice):
    simulator = site.simulate(backlog=50, rate=100, live_changes=150)
    (tmp_path / "gone").write_text("a file where the directory should be")
    lake = FileSink(tmp_path / "gone")
    site.start(simulator, lake, start="now").failure()
    failed_at = simulator.truth()[-1]["commit_timestamp"]
    truth = simulator.wait_for_truth(200)
    if fails_twice:
        site.run().failure()

    (tmp_path / "gone").unlink()
    worker = site.run()
    started_at = utc(worker.wait_for_log(r"starting at (\S+)")[1])
    assert simulator.last_commit < started_at < truth[-1]["commit_timestamp"]
    assert started_at <= utc(max(failed_at, simulator.started_at), milliseconds=500)
    worker.wait_for_records(lake, sum(c["commit_timestamp"] >= started_at for c in truth))
    worker.stop()
    assert_exactly_once(lake.records(), truth, committed(started_at))
