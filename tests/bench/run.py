"""The benchmark, which exits with 1 if a target is missed. The performance page has the method."""

# ruff: noqa: E402
import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

# The benchmark is built on the end-to-end tests' modules.
REPOSITORY = Path(__file__).resolve().parents[2]
sys.path += [str(REPOSITORY / "tests/e2e/support"), str(REPOSITORY / "tests/e2e")]
BUILD = os.environ.setdefault("SPANLINE_BUILD", str(REPOSITORY / "build" / "release"))

import administration
import bounds
import copies
import links
import live
import lookups
import many_topics
import ordering
import partitions
import record_path
import sharing
import survey
import warehouse
import workloads
from arena import Arena

import parquet

PARTS = {
    "backlog": workloads.backlog,
    "network": workloads.network,
    "live-2000": live.slow,
    "live-20000": live.fast,
    "splits": live.splits,
    "postgresql": workloads.postgresql,
    "bank": record_path.bank,
    "hot": workloads.hot,
    "distant": workloads.distant,
    "batches": workloads.batches,
    "wide": workloads.wide,
    # Debezium's JVM may not survive these two, and another would have to be warmed up.
    "large": workloads.large,
    "partitions": live.many_partitions,
    "round-trips": links.round_trips,
    "neighbours": links.neighbours,
    "large-record": record_path.large_record,
    "topics": many_topics.thousand_tables,
    "repartitions": partitions.repartitions,
    "first-record": live.first_record,
    "tenfold": workloads.tenfold,
    "threads": workloads.threads,
    "stalled": bounds.stalled,
    "stalled-hot": bounds.stalled_hot,
    "idle": bounds.idle,
    "idle-writes": partitions.idle_writes,
    "survey-files": survey.untyped_files,
    "survey-typed": survey.typed_files,
    "survey-kafka": survey.kafka,
    "survey-sinks": survey.other_sinks,
    "survey-stream": survey.stream_commands,
    "survey-rows": survey.row_commands,
    "survey-connectors": administration.many_connectors,
    "survey-tables": administration.many_tables,
    "parquet": parquet.costs,
    "bigquery": warehouse.rate,
    "mutable": workloads.mutable,
    "lookups": lookups.costs,
    "lookups-distant": lookups.distant,
    "order": ordering.cpu,
    "watermarks": ordering.additions,
    "order-live": ordering.latency,
    "order-memory": ordering.memory,
    "copies": survey.large_table,
    "backfill": copies.latency,
    "handover": sharing.handover,
    "sharing": sharing.sharing,
    "idle-cluster": sharing.idle_cluster,
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=PARTS, nargs="+", action="extend", metavar="PART", help=", ".join(PARTS))
    add("--scale", type=float, default=1, help="multiplies backlogs and the times that are watched")
    add("--runs", type=int, default=5, help="on the main backlog; others get at most 3")
    add("--no-peers", action="store_true", help="run only spanline and the floor")
    add("--chart", type=Path, metavar="FILE", help="draw the results of `network`, as an SVG")
    return parser.parse_args()


def run_part(arena, name):
    arena.report.part, started = name, time.monotonic()
    print(f"\n## {name}", flush=True)
    try:
        PARTS[name](arena)
    except Exception as error:
        traceback.print_exc()
        arena.report.fail("The part runs to its end", type(error).__name__)
    print(f"\nThat took {time.monotonic() - started:.0f} s.", flush=True)


def main():
    arguments, started = parse_arguments(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that every server is stopped.
    # Beside the build, since /tmp may be in memory and the files must go to a disk.
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as scratch,
        Arena(Path(scratch).resolve(), arguments) as arena,
    ):
        for name in arguments.only or PARTS:
            run_part(arena, name)
    print(f"\n## Summary, after {(time.monotonic() - started) / 60:.1f} minutes")
    if missed := arena.report.summarise():
        sys.exit(f"\n{missed} missed")


if __name__ == "__main__":
    main()
