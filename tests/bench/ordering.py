"""What commit order, watermarks and the outbox cost: CPU, delay and memory."""

import live
from backlog import conclude, contest, take_turns
from bounds import IDLE_WORKER_MIB, MANY_PARTITIONS, PARTITION_ALLOWANCE_MIB
from contestants import ToFiles, ToKafka, ToOneTopic
from lineup import EXACTLY_ONCE, LIKE_DEBEZIUM
from report import Target

HEARTBEAT_MS = 2000
COUNT, MOST_CPU = 150_000, 1.3
LARGE_TRANSACTION = 80_000


def in_both_orders(kind, name, **settings):
    return [kind(f"{name}, {order} order", order=order, **settings) for order in ("row", "commit")]


def cpu(arena):
    whole_rows = {"capture": "NEW_ROW_AND_OLD_VALUES"}
    for kind, name, settings, flags in (
        (ToFiles, "`mod` to files", {}, {}),
        (ToKafka, "`mod` to Kafka", {}, {}),
        (ToFiles, "`mutation` to files", {"format": "mutation"}, whole_rows),
        (ToFiles, "The bank to files", {}, {"workload": "bank", "partitions": 16}),
    ):
        by_row, by_commit = contestants = in_both_orders(kind, name, **settings)
        target = Target(f"{name}: times the CPU", "cpu_micros", by_commit, by_row, MOST_CPU)
        contest(arena, f"A backlog: {name}", contestants, [target], count=COUNT, **flags)


def additions(arena):
    columns = {"route": "", "id": "OrderId", "key": "CustomerId", "payload": "Note"}
    contestants = [
        EXACTLY_ONCE,
        ToKafka("The same with `watermark_topic`", watermark_topic="watermarks"),
        ToOneTopic("`outbox`, in commit order", format="outbox", outbox=columns),
        ToKafka("`debezium`", **LIKE_DEBEZIUM.sink),
        ToKafka("The same with `low_watermarks`", low_watermarks=True, **LIKE_DEBEZIUM.sink),
    ]
    contest(arena, "A backlog to Kafka", contestants, count=COUNT)


def latency(arena):
    """A quiet partition is what makes a change wait for a heartbeat."""
    contestants = in_both_orders(ToKafka, "`mod` to Kafka")
    limit = HEARTBEAT_MS + live.COMMIT_INTERVAL_MS + 100
    for rate in 2000, 20_000:
        name = f"Commit order at {rate:,} a second: 99th percentile, ms"
        target = Target(name, "p99_ms", contestants[1], at_most=limit)
        title = f"Live, {rate:,} changes a second over 50 of 100 partitions"
        live.contest(arena, title, contestants, [target], rate=rate, settle=4, busy_partitions=50)


def within_the_bound(arena, title, budget_mib, **flags):
    settings = {"worker": {"memory": f"{budget_mib}MiB"}}
    settings["source"] = {"heartbeat": f"{HEARTBEAT_MS}ms"}
    contestants = in_both_orders(ToFiles, "To files", **settings)
    with arena.source(query_log=False, **flags) as source:
        results = take_turns(arena, dict.fromkeys(contestants, source), min(arena.runs, 2))
    # A partition that is held back also keeps a message, and a row takes 1 KiB at most.
    message_mib = flags.get("max_record_rows", 1) / 1024
    each_mib = PARTITION_ALLOWANCE_MIB + message_mib
    bound = budget_mib + IDLE_WORKER_MIB + source.flags["partitions"] * each_mib
    target = Target(f"{title}: peak MiB", "peak_mib", contestants[1], at_most=bound)
    conclude(arena.report, f"{title}, with a budget of {budget_mib} MiB", results, [target])


def memory(arena):
    apart = {"partitions": MANY_PARTITIONS, "backlog_span": "12h"}
    # Each stretch ends with a wait for a heartbeat, so that backlog is slow.
    for skew, count in ("rates", 400_000), ("stretches", 100_000):
        title = f"{MANY_PARTITIONS:,} partitions that are hours apart ({skew})"
        within_the_bound(arena, title, 64, skew=skew, backlog=arena.scaled(count), **apart)
    large = {"backlog": LARGE_TRANSACTION + 2000, "large_transaction": LARGE_TRANSACTION}
    for rows in 1, 1000:
        title = f"A transaction of {LARGE_TRANSACTION:,} rows, {rows:,} to a record"
        within_the_bound(arena, title, 16, max_record_rows=rows, **large)
