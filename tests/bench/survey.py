"""The table of every feature through every interface: on two workloads, each at two sizes."""

import contextlib

import bigquery_counter
from backlog import Figures, print_results, take_turns
from commands import Cat, Query, Replay, TailAsJson, TailAsText, Verify
from contestants import ToFiles, ToOneTopic
from copies import Backfill, Followed, Snapshot, rows_per_second
from destinations import ToBucket, ToPlugin, ToPubSub
from gcs_fake import GcsFake
from lineup import FILES, FLOOR, LIKE_DEBEZIUM, MUTATIONS, PARQUET, WORKLOADS
from pubsub_fake import PubSubFake
from report import MOST_GROWTH, Figure, Target
from typed import WHOLE
from warehouse import CountingServer, ToBigQuery, serve

SMALL = 6000
LARGE_TABLE, SAME_MEMORY = 1_000_000, 1.25


def _measure(arena, contestants, count, changes_per_key, flags):
    # With a heartbeat at its end, a run need not wait for the next.
    flags = flags | {"rows": max(count // changes_per_key, 100), "final_heartbeat": True}
    with arena.source(backlog=count, capture=WHOLE, **flags) as source:
        return take_turns(arena, dict.fromkeys(contestants, source), arena.few_runs)


def _print(report, title, few, many):
    """Gives each feature's growth: how many times the CPU ten times the size takes."""
    report.table(
        *(title, "Feature", "Small: count", "CPU µs each", "Peak MiB"),
        *("Tenfold: count", "CPU µs each", "Peak MiB", "Each second", "Growth"),
    )
    growths = {}
    for name in few:
        small, large = both = few[name], many[name]
        if reasons := [each for each in both if not isinstance(each, Figures)]:
            report.row(name, f"No figure: {reasons[0]}")
            continue
        growths[name] = large.cpu_micros / small.cpu_micros * 10
        cells = ((f"{f.count:,}", f.cpu_spread, f"{f.peak_mib:,.0f}") for f in both)
        report.row(
            *(name, *next(cells), *next(cells)),
            *(f"{large.per_second:,.0f}", f"{growths[name]:.1f}"),
        )
    return growths


def survey(arena, title, contestants, targets=(), *, small=SMALL, changes_per_key=40):
    """The targets are judged at the tenfold size. Gives those results, by workload."""
    report, results = arena.report, {}
    for workload in WORKLOADS:
        few, many = (
            _measure(arena, contestants, arena.scaled(count), changes_per_key, WORKLOADS[workload])
            for count in (small, 10 * small)
        )
        if growths := _print(report, f"{title}: `{workload}`", few, many):
            worst = max(growths, key=growths.get)
            report.limits((f"`{workload}`: the most growth, {worst}", growths[worst], MOST_GROWTH))
        report.judge([target.on(f"`{workload}`") for target in targets], many)
        results[workload] = many
    return results


def _cpu(name, contestant, baseline, at_most):
    return Target(name, "cpu_micros", contestant, baseline, at_most)


def untyped_files(arena):
    contestants = [
        FILES,
        *(ToFiles(f"`mod`, {codec}", codec=codec) for codec in ("null", "zstandard", "deflate")),
        ToFiles("`mod`, JSON", encoding="json"),
        ToFiles("`record`", format="record"),
        MUTATIONS,
    ]
    target = _cpu("`mutation`: CPU, times that of `mod`", MUTATIONS, FILES, 1.5)
    survey(arena, "To files", contestants, [target])


def typed_files(arena):
    contestants = [
        MUTATIONS,
        PARQUET,
        ToFiles("`mutation`, JSON", format="mutation", encoding="json"),
        ToFiles("`chronon`", format="chronon"),
        ToFiles("`debezium`", format="debezium"),
    ]
    target = _cpu("Parquet: CPU, times Avro's", PARQUET, MUTATIONS, 1.5)
    survey(arena, "Typed rows to files", contestants, [target])
    # Two of these have their types in every record, which makes them several times as large.
    contestants = [
        ToFiles("`chronon`, Parquet", format="chronon", encoding="parquet"),
        *(ToFiles(f"`{f}`, JSON", format=f, encoding="json") for f in ("chronon", "record")),
        ToFiles("`debezium`, JSON with schemas", format="debezium", encoding="json"),
    ]
    survey(arena, "The other encodings", contestants, small=SMALL // 4)


def kafka(arena):
    contestants = [
        ToOneTopic("`mod`, exactly once"),
        ToOneTopic("`mutation`, exactly once", format="mutation"),
        ToOneTopic("`debezium`, JSON, at least once", **LIKE_DEBEZIUM.sink),
    ]
    survey(arena, "To Kafka", contestants)


def other_sinks(arena):
    with contextlib.ExitStack() as stack:
        bigquery = CountingServer(stack.enter_context(serve(bigquery_counter)))
        pubsub = ToPubSub("`mod` to Pub/Sub", stack.enter_context(PubSubFake(count_only=True)))
        bucket = stack.enter_context(GcsFake(stack.enter_context(arena.directory())))
        mirror = ToBigQuery("A mirror in BigQuery", bigquery)
        avro = ToPlugin("`mutation` to a plugin", type="faulty", format="mutation")
        cells = ToPlugin("Typed cells to a plugin", type="typed")
        contestants = [
            *(FLOOR, pubsub, ToBucket("`mod` to a bucket", bucket)),
            *(MUTATIONS, mirror, ToBigQuery("A changelog in BigQuery", bigquery, mode="changelog")),
            *(avro, cells),
        ]
        targets = [
            _cpu("Pub/Sub: CPU, times the floor's", pubsub, FLOOR, 4),
            _cpu("A mirror: CPU, times that of Avro files", mirror, MUTATIONS, 2),
            _cpu("Typed cells: CPU, times Avro's", cells, avro, 1),
        ]
        survey(arena, "To other sinks", contestants, targets)


def stream_commands(arena):
    contestants = [Replay("`replay`"), TailAsJson("`tail`"), TailAsText("`tail --output text`")]
    survey(arena, "Commands that read the stream", contestants)


def row_commands(arena):
    snapshot, cat, verify = Snapshot("A snapshot"), Cat("`cat`"), Verify("`verify`")
    contestants = [
        *(FILES, snapshot, Backfill("A backfill"), Query("A query")),
        *(cat, Cat("`cat`, Parquet", **PARQUET.sink)),
        *(verify, Verify("`verify`, Parquet", **PARQUET.sink)),
    ]
    results = survey(arena, "Rows of tables", contestants, changes_per_key=1)["uniform"]
    streamed, copied, printed, verified = (
        results[each.name].cpu_micros for each in (FILES, snapshot, cat, verify)
    )
    both = copied + printed
    arena.report.limits(
        ("`uniform`: a snapshot's row: CPU, times a change's", copied / streamed, 1),
        ("`uniform`: `verify`: CPU, times that of a snapshot and `cat`", verified / both, 1),
    )


def large_table(arena):
    """Copies that last long enough to show a steady rate, and whether memory grows."""
    report, results = arena.report, []
    for count in (arena.scaled(n, least=n // 5) for n in (LARGE_TABLE // 10, LARGE_TABLE)):
        snapshot = Followed("A snapshot", heartbeat=None)
        backfill = Backfill("A backfill", heartbeat=None)
        with arena.source(backlog=count, partitions=4, capture=WHOLE) as source:
            sources = dict.fromkeys([snapshot, backfill, Verify("`verify`")], source)
            results.append(take_turns(arena, sources, arena.few_runs))
        print_results(report, f"A table of {count:,} rows", results[-1])
    report.table("From the first rows to the last", "How", "Rows a second")
    rates = {each: Figure(map(rows_per_second, each.looks)) for each in (snapshot, backfill)}
    for contestant, rate in rates.items():
        report.row(contestant.name, f"{rate:,.0f}")
    few, many = results
    growths = {name: many[name].peak_mib / few[name].peak_mib for name in few}
    report.limits(
        ("A snapshot's rate, times a backfill's", rates[snapshot] / rates[backfill], 1 / 0.8),
        *((f"{n}: ten times the rows, times the MiB", g, SAME_MEMORY) for n, g in growths.items()),
    )
