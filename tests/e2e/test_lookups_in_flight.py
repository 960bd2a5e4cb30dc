"""Look-ups that are sent ahead of the 64 which a thread is reading."""

from typed import TypedSink, assert_mutations

ACTIVE = 64
AHEAD_KIB = 80
# The first reads are answered, so that the worker knows how long one takes.
SILENT_READS = "kind=silent,method=StreamingRead,after=10,times=0"


def unanswered(simulator):
    reads = simulator.calls("StreamingRead")
    return sum("fault" in read or "outcome" not in read for read in reads)


def test_one_distant_partition_has_hundreds_of_reads_in_flight(site, tmp_path):
    simulator = site.simulate(backlog=1500, partitions=1, round_trip="20ms", faults=[SILENT_READS])
    sink = TypedSink(tmp_path, rows="lookup")
    worker = site.start_bounded(simulator, sink, silence_timeout="1h")
    worker.wait_until(lambda: unanswered(simulator) >= 600, "600 reads in flight")
    simulator.restart(faults=[], round_trip=None)
    worker.wait()
    assert_mutations(sink, simulator.truth())


def test_reads_that_are_sent_ahead_take_at_most_half_of_the_budget(site, tmp_path):
    simulator = site.simulate(backlog=1500, partitions=1, faults=[SILENT_READS])
    sink = TypedSink(tmp_path, rows="lookup")
    worker = site.start_bounded(simulator, sink, silence_timeout="1h", worker={"memory": "8MiB"})
    worker.wait_until(lambda: unanswered(simulator) > ACTIVE + 10, "reads to be sent ahead")
    worker.stop()
    assert unanswered(simulator) <= ACTIVE + 4096 // AHEAD_KIB


def test_rows_stay_exact_when_reads_that_were_sent_ahead_break(site, tmp_path):
    faults = [
        f"kind={kind},method=StreamingRead"
        for kind in (
            "silent,after=150",
            "drop,after=400",
            "unavailable,after=700,times=100",
            "reset,probability=0.02",
        )
    ]
    simulator = site.simulate(
        capture="NEW_VALUES",
        backlog=1200,
        partitions=1,
        rows=16,
        schema_changes_every=200,
        random_chunks=True,
        round_trip="5ms",
        faults=faults,
    )
    sink = TypedSink(tmp_path, rows="lookup")
    site.drain(simulator, sink, silence_timeout="500ms")
    assert_mutations(sink, simulator.truth())
    struck = {read.get("fault") for read in simulator.calls("StreamingRead")}
    assert {"silent", "drop", "unavailable", "reset"} <= struck
