"""What look-ups cost in reads and CPU, and their rate over a round trip."""

import contextlib
import json
from collections import Counter

from backlog import conclude, drain, take_turns
from contestants import ToFiles
from report import Target

WHOLE, DEFAULT = "NEW_ROW_AND_OLD_VALUES", "OLD_AND_NEW_VALUES"
CAPTURES = WHOLE, DEFAULT, "NEW_ROW", "NEW_VALUES"


def looking_up(name):
    return ToFiles(name, format="mutation", rows="lookup")


def compare(arena, title, flags_by_contestant, targets, runs):
    with contextlib.ExitStack() as stack:
        sources = {
            contestant: stack.enter_context(arena.source(workload="bank", query_log=False, **flags))
            for contestant, flags in flags_by_contestant.items()
        }
        conclude(arena.report, title, take_turns(arena, sources, runs), targets)


def count_reads(arena):
    count = arena.scaled(5000)
    arena.report.table(
        f"Look-ups: {count:,} changes of the bank workload, for each 1,000",
        *("Capture type", "Updates", "Deletes", "Reads", "Rows read"),
    )
    for capture in CAPTURES:
        with arena.source(workload="bank", partitions=4, capture=capture, backlog=count) as source:
            drain(arena, looking_up(capture), source)
            kinds = Counter(json.loads(line)["mod_type"] for line in source.truth_lines())
            reads = source.calls("StreamingRead")
        counts = kinds["UPDATE"], kinds["DELETE"], len(reads), sum(read["keys"] for read in reads)
        arena.report.row(capture, *(round(n * 1000 / count) for n in counts))


def costs(arena):
    count_reads(arena)
    by_capture = {capture: looking_up(capture) for capture in CAPTURES}
    name = "Look-ups on a default stream: CPU, times that of whole rows"
    target = Target(name, "cpu_micros", by_capture[DEFAULT], by_capture[WHOLE], 1.8)
    history = {"backlog": arena.scaled(20_000), "partitions": 4}
    flags = {each: history | {"capture": capture} for capture, each in by_capture.items()}
    compare(arena, "The bank workload as whole rows", flags, [target], arena.few_runs)


def distant(arena):
    near, regional, far = map(looking_up, ("No delay", "2 ms", "50 ms"))
    links = {near: {}, regional: {"round_trip": "2ms"}, far: {"round_trip": "50ms"}}
    history = {"backlog": arena.scaled(150_000), "partitions": 16}
    targets = [
        Target(
            f"Look-ups at {each.name}: share of the rate", "per_second", each, near, at_least=share
        )
        for each, share in ((regional, 0.8), (far, 0.5))
    ]
    flags = {each: history | link for each, link in links.items()}
    title = "Look-ups on a default stream, over a round trip"
    compare(arena, title, flags, targets, arena.few_runs)
