/* The stream's partitions, past and present. Each owns a range of hashed keys for a span of time.
 *
 * The ranges are cut in the same way in both modes, so a seed gives the same records in both. With
 * mutable key ranges, a range may go to a partition that is already there, and not only to a new
 * one. */
#ifndef SIM_HISTORY_PARTITIONS_H
#define SIM_HISTORY_PARTITIONS_H

#include "history/change.h"

#include <sys/queue.h>

enum { TOKEN_SIZE = 140 };

/* Told when its partition gains changes or ends. Owns: whoever put it in the list removes it. */
typedef struct sim_observer {
    LIST_ENTRY(sim_observer) link;
    void (*notify)(void *context);
    void *context;
} sim_observer;

typedef struct sim_partition sim_partition;

/* With mutable key ranges: a start record if it has `announced`, otherwise an event record. */
typedef struct sim_event {
    int64_t at_us;
    size_t changes_before;
    sim_partition *announced;
    sim_partition *sources[2], *destinations[2]; /* Unused ones are NULL. */
} sim_event;

struct sim_partition {
    uint32_t number; /* From 0, in order of creation. */
    char token[TOKEN_SIZE + 1];
    int64_t start_us, end_us; /* The end is exclusive, and NEVER while the partition lives. */
    uint64_t first_key, end_key;
    uint32_t range_number; /* The number that its range's owner has where ranges are immutable. */
    sim_partition *parents[2], *children[2];
    size_t parent_count, child_count;
    sim_change *changes; /* In commit order. The array moves as it grows. */
    size_t change_count, change_capacity;
    size_t
        last_record;   /* For the transaction being cut into records: where its last here starts. */
    sim_event *events; /* In order. */
    size_t event_count;
    LIST_HEAD(, sim_observer) observers;
};

/* Owns its partitions, which stay in place until partitions_free. */
typedef struct sim_partitions {
    uint64_t seed;
    size_t initial_count;
    size_t busy_count;     /* The initial ranges that hold any rows, or 0 for all evenly. */
    uint32_t rows_per_key; /* This many neighbours stay together, to fill one record. */
    int skew;
    uint64_t backlog_rows;
    sim_partition **all; /* By number. */
    size_t count, capacity;
    sim_partition **live; /* In key order. */
    size_t live_count;
    uint32_t range_count;

    bool is_mutable;
    sim_random random;   /* For the choices that only mutable key ranges have. */
    sim_partition *idle; /* It has no range and has not ended; or NULL. */
} sim_partitions;

void partitions_init(sim_partitions *partitions, const sim_options *options, int64_t start_us);
void partitions_free(sim_partitions *partitions);

/* NULL for a token that is not this stream's. */
sim_partition *partitions_find(const sim_partitions *partitions, sim_slice token);
/* The live partition that holds the change's row. */
sim_partition *partitions_owner(const sim_partitions *partitions, const sim_change *change);
/* Changes the range that holds the change's row by a split, a merge, a succession or a swap. */
void partitions_reshape(sim_partitions *partitions, const sim_change *change, sim_random *random,
                        int64_t at_us);

void partition_append(sim_partition *partition, const sim_change *change);
/* The index of the first change at or after the time. */
size_t partition_seek(const sim_partition *partition, int64_t time_us);

#endif
