/* The checkpoint rules: how far a change stream has been read, and what may be forgotten.
 *
 * A Kafka topic has fixed partitions, so an offset for each is a whole position. A change stream's
 * partitions come and go. Each serves a key range for a stretch of commit time, then ends and names
 * its children: several after a split, or one that it shares with other parents after a merge. A
 * row's changes stay in order only if a child is read after all its parents have ended.
 *
 * So a checkpoint is a set of partitions, each with a position: a commit time, and the records
 * already passed at that very time, since several can share it. Readers report what happens as
 * progress events (model/progress_event.h), and sl_checkpoint_apply applies them in order. An event
 * that the checkpoint already covers changes nothing, which is how a record that is read again
 * after a crash is recognised and skipped. A scan, which reads part of a query's result, is a
 * partition too, with a cursor in its position.
 *
 * A task applies the same events to several checkpoints. The read state gets them as they are
 * queued, and decides which partitions may start (scheduler.h). Each sink's checkpoint gets them as
 * the sink takes the records, and is committed with those (codec.h). After a restart, the read
 * state begins as what all the sinks' checkpoints cover. A partition moves through these phases:
 *
 *        | named by a parent's end, announced, or loaded
 *        v
 *   +---------+  its parents have given all, no move is pending +---------+
 *   | WAITING | ------------------------------------------------> | READING |
 *   |         | <------------------------------------------------ |         |
 *   +---------+   parked: a key range has yet to move in          +---------+
 *     |     |                                                       |     |
 *     |     |       a scan is done for this run   +---------+       |     |
 *     |     +-----------------------------------> | RESTING | <-----+     |
 *     |                                           +---------+             |
 *     |                                                v                  |
 *     |             it has ended                  +----------+            |
 *     +-----------------------------------------> | FINISHED | <----------+
 *                                                 +----------+
 *                                                      | the low watermark passes its end
 *                                                      v
 *                                                   dropped
 *
 * Only the read state has READING partitions. Only FINISHED is stored, so all others load as
 * WAITING. The one way back from FINISHED is while the read state is being made: a partition that
 * has ended for one sink but not for another must be read again.
 *
 * The low watermark is the least position of the unfinished partitions. Every record before it is
 * covered, and it never falls. A finished partition is kept until its end is strictly below the low
 * watermark, because until then another parent may name it again, or a child may wait for it. That
 * keeps a checkpoint small, and still tells what an absent partition is: one that starts below the
 * low watermark has ended, and any other has yet to be announced.
 *
 * For example, A at time 10 and B at 12 merge into C at 20. When B ends, C is added as WAITING, and
 * A holds the low watermark at 10. When A ends, the low watermark is 20 and C may start. Once C
 * reaches 21, A and B are dropped.
 *
 * A reader takes a second query to confirm that it has heard of every child. Meanwhile the parent
 * stays unfinished and holds the low watermark, but the children that it has named may start, since
 * all its records came before them.
 *
 * resume.h picks the checkpoints to start from, and join.h shares a stream among several tasks.
 * copies.h adds snapshots and backfills, which read tables beside the stream. quiet.h keeps the
 * commits of an idle stream small.
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "checkpoint/copies.h"
#include "checkpoint/seal.h"
#include "model/entries.h"
#include "model/progress_event.h"

/* For codec.h: the entries that a partition's passed identities overflow into. */
typedef struct sl_saved_parts {
    size_t count;
    uint64_t hash; /* Their share of the partition's saved_hash. */

    /* What need not be put again: this many identities, passed at the place with this hash. */
    size_t identities;
    uint64_t place;
    uint64_t full_hash; /* Of those parts that are full. */
} sl_saved_parts;

typedef enum sl_partition_phase {
    SL_PARTITION_WAITING,
    SL_PARTITION_READING, /* By this task or another. */
    SL_PARTITION_RESTING,
    SL_PARTITION_FINISHED,
} sl_partition_phase;

typedef struct sl_partition {
    char *token;
    sl_string_list parents;
    sl_time start;
    sl_position position; /* Once finished, its end. */
    /* Part of the position, in any phase: a bounded read found nothing more at position.time. */
    bool drained;
    bool is_ending; /* An unconfirmed end has shown that it has no more records. Never stored. */
    sl_partition_phase phase; /* Changed only by sl_partition_set_phase. */
    /* With mutable key ranges: the partitions that it has moved ranges to at position.time, and
     * those that it has waited to take ranges from. */
    sl_string_list destinations, sources;
    bool is_ahead; /* It is no partition, but an ahead entry: see gate.h. */

    /* Since codec.h last encoded it, it has: */
    bool has_idled;      /* moved on without passing a record; */
    bool unsaved;        /* changed in any other way. */
    bool is_quiet;       /* Its entry is marked so: see quiet.h. */
    sl_time saved_time;  /* The time in its entry. */
    uint64_t saved_hash; /* Its part in the digest; 0 if it was never encoded. */
    sl_saved_parts saved_parts;
    /* For scheduler.h: where each sink's checkpoint has this scan. */
    sl_positions sink_positions;
} sl_partition;

static inline bool sl_partition_is_finished(const sl_partition *partition) {
    return partition->phase == SL_PARTITION_FINISHED;
}

static inline bool sl_partition_has_given_all(const sl_partition *partition) {
    return sl_partition_is_finished(partition) || partition->is_ending;
}

typedef struct sl_forgotten {
    char *token;
    size_t parts;
} sl_forgotten;

/* What a checkpoint says of itself. proto/spanline/checkpoint.proto describes the members, and
 * codec.c stores them. sl_checkpoint_copy lists those that a new sink or task inherits. */
typedef struct sl_checkpoint_header {
    char *source, *sink_type;
    sl_string_list sinks;
    uint64_t generation, assignment_epoch, commits;
    int64_t retention_ms;
    uint32_t tasks;
    bool kept_by_sink, has_staged_output, is_reset, must_rescale;
    sl_time start, letters_since;
} sl_checkpoint_header;

typedef struct sl_checkpoint {
    sl_checkpoint_header header;
    SL_VECTOR(sl_partition *) partitions;
    sl_map by_token;

    /* As of the last sl_checkpoint_settle. The true low watermark is never lower. */
    sl_time low_watermark;
    size_t finished_count; /* Includes those that are ending. */
    size_t ahead_count;
    sl_time saved_low_watermark; /* As codec.h last encoded it, */
    sl_time saved_drained;       /* and as it last did with every partition drained there. */
    sl_time quiet_time;          /* See quiet.h. 0 if no partition is quiet. */
    size_t least_for_quiet;      /* With fewer partitions than this, none is marked as quiet. */
    /* Partitions that were encoded once and have been dropped since. */
    SL_VECTOR(sl_forgotten) forgotten;
    uint64_t rows_passed; /* By its scans and copies, since it was made or read. */

    sl_copies copies;
    uint32_t sink_bit; /* Which chunks concern it, in this run. The read state has none. */

    /* For codec.h: the entries of known_tables.h and copies_codec.h, as they were last put. */
    sl_entries tables;
    SL_VECTOR(size_t) unsaved_tables; /* Their places. */
    uint64_t tables_hash;             /* Their part in the digest. */

    sl_seal seal; /* What its scans are stored under. */
    /* If not 0, its scans are still as they were stored, under the seal with this id. It can then
     * be stored again, but nothing can be read from it. */
    uint64_t unopened_seal_id;

    SL_VECTOR(sl_partition *) by_event_index; /* A cache for one call of sl_checkpoint_apply. */
} sl_checkpoint;

/* With no partitions. Owns: the caller frees it. */
sl_checkpoint *sl_checkpoint_new(void);
sl_checkpoint *sl_checkpoint_begin(const sl_beginning *beginning);
/* Copies the partitions, the copies, the seal, and the members of the header that hold for every
 * sink, but no known tables. In the copy, nothing is saved or being read. */
sl_checkpoint *sl_checkpoint_copy(const sl_checkpoint *checkpoint);
/* Accepts NULL in *pointer, and leaves it there. */
void sl_checkpoint_free(sl_checkpoint **pointer);

/* NULL if absent. */
sl_partition *sl_checkpoint_find(const sl_checkpoint *checkpoint, const char *token);
/* Adds an absent partition at its start. Copies the arguments. */
sl_partition *sl_checkpoint_add(sl_checkpoint *checkpoint, const char *token, sl_time start,
                                const sl_string_list *parents);
sl_partition *sl_checkpoint_add_copy(sl_checkpoint *checkpoint, const sl_partition *partition);

/* The ahead entry of the partition with this token. NULL if absent. */
sl_partition *sl_checkpoint_find_ahead(const sl_checkpoint *checkpoint, const char *token);
sl_partition *sl_checkpoint_add_ahead(sl_checkpoint *checkpoint, const char *token, sl_time time);
/* For a sink that starts from another's position, and so has none of the earlier rows. */
void sl_checkpoint_start_empty(sl_checkpoint *checkpoint);

/* Moves back to cover just what it covers in every partition, so that it splits no transaction.
 * For a sink with commit order that starts from another's position. */
void sl_checkpoint_move_back_to_cut(sl_checkpoint *checkpoint);

/* Before format 3, a snapshot was kept as scans, which began before the stream. */
static inline bool sl_checkpoint_has_snapshot_scans(const sl_checkpoint *checkpoint) {
    return checkpoint->low_watermark < checkpoint->header.start;
}

/* Removes them. The checkpoint must then be stored whole. */
void sl_checkpoint_drop_scans(sl_checkpoint *checkpoint);

static inline bool sl_checkpoint_is_in_snapshot(const sl_checkpoint *checkpoint) {
    return checkpoint->copies.snapshot_time != 0 || sl_checkpoint_has_snapshot_scans(checkpoint);
}

/* The latest time that any partition has reached. */
sl_time sl_checkpoint_furthest(const sl_checkpoint *checkpoint);

/* The low watermark as sinks and users are told it. It stays at the time that rows are being read
 * at, since they carry that time. */
static inline sl_time sl_checkpoint_reported_low_watermark(const sl_checkpoint *checkpoint) {
    const sl_copies *copies = &checkpoint->copies;
    return SL_MIN(checkpoint->low_watermark,
                  copies->snapshot_time != 0 ? copies->snapshot_time : copies->gate);
}

/* The latest time up to which, inclusive, it covers every record of the stream. It need not be
 * settled. Linear in the partitions. */
sl_time sl_checkpoint_covered_through(const sl_checkpoint *checkpoint);
/* The same, as a sink's consumers are told it: no row that is yet to be read from a table will
 * carry this time or an earlier one. 0 during a snapshot, since the copy is not whole at any time.
 */
sl_time sl_checkpoint_watermark(const sl_checkpoint *checkpoint);

/* Aborts on a transition that the diagram above does not have. */
void sl_partition_set_phase(sl_partition *partition, sl_partition_phase next);
/* Makes a partition wait if it was being read. */
void sl_partition_park(sl_partition *partition);
/* These two record what another task has done with a partition. */
void sl_partition_reach(sl_partition *partition, sl_time time);
void sl_partition_finish(sl_partition *partition, sl_time end);

/* Applies progress events in order. Those that it already covers change nothing. If `is_new` is not
 * NULL, it gets a flag for each event, which is true for a record that was not covered. Fails on an
 * event that contradicts the checkpoint, which is then good only for freeing. */
SL_MUST_USE sl_status sl_checkpoint_apply(sl_checkpoint *checkpoint,
                                          const sl_progress_events *events, bool *is_new,
                                          sl_error *err);

/* Brings the low watermark up to date and drops what has ended below it. Linear in the partitions.
 */
void sl_checkpoint_settle(sl_checkpoint *checkpoint);
