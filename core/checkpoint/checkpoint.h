/* A consistent cut through a stream: the fold of some prefix of its progress events.
 *
 * The low watermark is the least position of the unfinished partitions, and every record below it
 * is covered. A finished partition stays until its end is strictly below the low watermark. So a
 * token that is absent has either ended below the low watermark or has not been announced yet, and
 * its start tells which.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "base/error.h"
#include "base/map.h"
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

typedef struct sl_partition {
    char *token;
    sl_string_list parents;
    sl_time start;
    sl_position position; /* Once finished, its end. */
    bool finished;
    bool drained; /* It has nothing more at position.time either. */
    /* Those that it has moved ranges out to, and has been parked for, at position.time. */
    sl_string_list destinations, sources;

    bool unsaved;        /* Changed since codec.h last encoded it. */
    uint64_t saved_hash; /* Its part in the digest; 0 if it was never encoded. */
    sl_saved_parts saved_parts;
    /* For scheduler.h: the times and cursors that a scan's position is the meet of. */
    sl_positions met;
    bool rested;  /* For scheduler.h: a scan that waits for the next run. */
    bool started; /* For scheduler.h: it is being read. */
} sl_partition;

typedef struct sl_forgotten {
    char *token;
    size_t parts;
} sl_forgotten;

/* What a checkpoint says of itself. proto/spanline/checkpoint.proto describes the members. */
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
    size_t finished_count;
    sl_time saved_low_watermark; /* As codec.h last encoded it. */
    /* Partitions that were encoded once and have been dropped since. */
    SL_VECTOR(sl_forgotten) forgotten;
    uint64_t rows_passed; /* By its scans, since it was made or read. */

    /* For codec.h: the entries of known_tables.h, which it carries but does not read. */
    sl_entries tables;
    SL_VECTOR(size_t) unsaved_tables; /* Their places. */
    uint64_t tables_hash;             /* Their part in the digest. */

    sl_seal seal; /* What its scans are stored under. */
    /* If not 0, its scans are still as they were stored, under the seal with this id. It can then
     * be stored again, but nothing can be read from it. */
    uint64_t locked_by;

    SL_VECTOR(sl_partition *) marked; /* Scratch for sl_checkpoint_apply. */
} sl_checkpoint;

/* With no partitions. Owns: the caller frees it. */
sl_checkpoint *sl_checkpoint_new(void);
sl_checkpoint *sl_checkpoint_begin(const sl_beginning *beginning);
/* The same partitions, generation, deal, start, seal and count of tasks, with no tables, and
 * nothing saved or started. */
sl_checkpoint *sl_checkpoint_copy(const sl_checkpoint *checkpoint);
/* Accepts NULL in *pointer, and leaves it there. */
void sl_checkpoint_free(sl_checkpoint **pointer);

/* NULL if absent. */
sl_partition *sl_checkpoint_find(const sl_checkpoint *checkpoint, const char *token);
/* Adds an absent partition at its start. Copies the arguments. */
sl_partition *sl_checkpoint_add(sl_checkpoint *checkpoint, const char *token, sl_time start,
                                const sl_string_list *parents);
sl_partition *sl_checkpoint_add_copy(sl_checkpoint *checkpoint, const sl_partition *partition);

/* For what another task has done with a partition. */
void sl_partition_reach(sl_partition *partition, sl_time time);
void sl_partition_finish(sl_partition *partition, sl_time end);

/* Applies progress events in order. Those that it already covers change nothing. If `is_new` is not
 * NULL, it gets a flag for each mark, which is true for a record that was not covered. Fails on a
 * mark that contradicts the checkpoint, which is then good only for freeing. */
SL_MUST_USE sl_status sl_checkpoint_apply(sl_checkpoint *checkpoint,
                                          const sl_progress_events *events, bool *is_new,
                                          sl_error *err);

/* Brings the low watermark up to date and drops what has ended below it. Linear in the partitions.
 */
void sl_checkpoint_settle(sl_checkpoint *checkpoint);
