"""Ways to break a promise, each with the tests that must notice."""

from typing import NamedTuple


class Breakage(NamedTuple):
    name: str
    path: str
    sound: str
    broken: str
    # A file of tests/e2e and an expression for pytest's -k, or the model and a test's pattern.
    tests: str


POWER_CUT = "test_crash_points.py power-cut"
COPY_MODEL = "test_histories.c snapshots_and_backfills*"
ORDER_MODEL = "test_histories.c every_sink_gets*"

BREAKAGES = [
    Breakage(
        "a child starts when its first parent has ended",
        "core/checkpoint/scheduler.c",
        "        if (parent == NULL || !sl_partition_has_given_all(parent))\n",
        "        if (i == 0 && (parent == NULL || !sl_partition_has_given_all(parent)))\n",
        "test_faults.py merge",
    ),
    Breakage(
        "a move-in does not wait for its source",
        "core/checkpoint/scheduler.c",
        "    if (!has_more(partition, time)) /*",
        "    if (partition != NULL) /*",
        "test_mutable.py trade or keep_their_order",
    ),
    Breakage(
        "status OK ends a bounded read at once",
        "sources/spanner/stream/partition_state.c",
        "SL_OUTCOME_CUT_OFF : confirm_with_later_end(state, now);",
        "SL_OUTCOME_CUT_OFF : SL_OUTCOME_DRAINED;",
        "test_faults.py bounded",
    ),
    Breakage(
        "a new table's records do not wait for the catalogue",
        "core/engine/reader/collector.c",
        "        collector->ticket = ticket;",
        "        collector->ticket = 0;",
        "test_hidden.py running_connector",
    ),
    Breakage(
        "children are believed without a second query",
        "sources/spanner/stream/partition_state.c",
        "        return confirm_with_later_end(state, now);\n    }\n    if (state->most_c",
        "        return SL_OUTCOME_ENDED;\n    }\n    if (state->most_c",
        "test_faults.py children_count",
    ),
    Breakage(
        "records that share the position's time are taken for repeats",
        "core/model/position.c",
        "    if (has(position, identity))\n        return false;\n",
        "    if (position->count > 0)\n        return false;\n",
        "test_reading.py every_change_arrives",
    ),
    Breakage(
        "a sink runner writes what its checkpoint covers",
        "core/engine/sink/admission.c",
        "if (admission->is_new.items[records->items[i].event] && kept++ != i)",
        "if (kept++ != i)",
        "test_sinks.py put_back",
    ),
    Breakage(
        "the gate lets a held change through",
        "core/engine/sink/admission.h",
        "first <= admission->due_through",
        "admission->due_through > 0",
        COPY_MODEL,
    ),
    Breakage(
        "commit order takes changes that a partition may still precede",
        "core/checkpoint/checkpoint.c",
        "position.time - !(*partition)->drained",
        "position.time",
        ORDER_MODEL,
    ),
    Breakage(
        "a checkpoint in commit order covers changes that are still held",
        "core/engine/sink/admission.c",
        "SL_MIN(admission->due_through, first_held - 1)",
        "SL_MIN(admission->due_through, first_held)",
        ORDER_MODEL,
    ),
    Breakage(
        "a commit falls within a transaction",
        "core/engine/sink/admission.c",
        "sl_held_records_first_time(&admission->held) == last)",
        "last < 0)",
        ORDER_MODEL,
    ),
    Breakage(
        "the partition at the frontier waits for room",
        "core/checkpoint/lead.c",
        "lead->step_start <= limits.frontier;",
        "lead->step_start < limits.frontier;",
        ORDER_MODEL,
    ),
    Breakage(
        "a change that went ahead of the gate is delivered again",
        "core/checkpoint/gate.c",
        "    return ahead != NULL && sl_position_covers(",
        "    return ahead != NULL && event->time < 0 && sl_position_covers(",
        COPY_MODEL,
    ),
    Breakage(
        "the gate rises while rows are being read",
        "core/checkpoint/copier.c",
        "        if (lent->chunk->rows_to_cut == 0)",
        "        if (lent->chunk->rows_to_cut < 0)",
        COPY_MODEL,
    ),
    Breakage(
        "the position is saved before the flush",
        "core/engine/sink/sink_runner.c",
        "    sl_bytes note;\n",
        "    sl_bytes note;\n"
        "    SL_TRY(save(runner, &changes, sl_buffer_bytes(&runner->saved_note), err));\n",
        "test_crash_points.py after",
    ),
    Breakage(
        "a file is not synced",
        "sinks/file/disk.c",
        "    if (file->unsynced && fdatasync(file->fd) != 0)",
        "    if (false)",
        POWER_CUT,
    ),
    Breakage(
        "a directory is not synced",
        "sinks/file/disk.c",
        "fd < 0 ? errno != ENOENT : fsync(fd) != 0",
        "fd < 0 && errno != ENOENT",
        POWER_CUT,
    ),
    Breakage(
        "the state is not synced at a commit",
        "core/state/database.c",
        "WAL; PRAGMA synchronous = FULL",
        "WAL; PRAGMA synchronous = NORMAL",
        POWER_CUT,
    ),
    Breakage(
        "a dead letter is not synced",
        "core/base/os/file.c",
        "    return fsync(fd) == 0 ?",
        "    return fd >= 0 ?",
        POWER_CUT,
    ),
    Breakage(
        "Kafka's records and position are in two transactions",
        "sinks/kafka/plugin.c",
        "    SL_TRY(checkpoint_topic_write(",
        "    SL_TRY(transaction_commit(&sink->transaction, &sink->producer, err));\n"
        "    SL_TRY(transaction_begin(&sink->transaction, &sink->producer, err));\n"
        "    SL_TRY(checkpoint_topic_write(",
        "test_kafka_faults.py right_after_a_commit",
    ),
    Breakage(
        "Kafka at least once does not wait for its reports",
        "sinks/kafka/plugin.c",
        "        return producer_drain(&sink->producer, err);",
        "        return SL_OK;",
        "test_kafka_faults.py at-least-once",
    ),
    Breakage(
        "Pub/Sub's flush does not wait for the replies",
        "sinks/pubsub/publisher.c",
        "    return wait_until(sink, send_queue_is_empty, err);",
        "    return sink != NULL ? SL_OK : wait_until(sink, send_queue_is_empty, err);",
        "test_pubsub_faults.py outage_keeps",
    ),
    Breakage(
        "a folder is marked before every task has passed it",
        "sinks/file/rules/progress_rules.c",
        "SL_MIN(all.hour_micros, reports[each].hour_micros)",
        "own.hour_micros",
        "test_lake.py every_task",
    ),
    Breakage(
        "the lake's watermark passes a file in progress",
        "sinks/file/rules/progress_rules.c",
        "SL_MIN(commit->watermark_micros, before_open)",
        "SL_MIN(commit->watermark_micros, SL_MAX(before_open, INT64_MAX))",
        "test_lake_watermark.py through_kills",
    ),
    Breakage(
        "the API shows a secret",
        "core/admin/secrets.c",
        "sl_strdup(SL_HIDDEN);",
        "sl_strdup(value);",
        "test_api_secrets.py marker",
    ),
]
