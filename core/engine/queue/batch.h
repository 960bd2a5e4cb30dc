/* What a reader thread hands to the lanes at once: marks, and the records that they stand for,
 * already encoded. Sinks of one style share the bytes.
 * Thread: one reader fills it; then each lane reads it, and may change its own list alone. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "encode/encoder.h"
#include "engine/queue/table_routes.h"

typedef struct sl_encoded {
    const sl_table *table;
    const sl_schema *schema, *key_schema;
    sl_time commit_time;
    sl_operation operation;
    uint32_t mark;                        /* The index of its record's mark. */
    sl_extent id, key, value, format_key; /* The last only with a key_schema. */
    bool is_tombstone;
} sl_encoded;

typedef SL_VECTOR(sl_encoded) sl_encoded_list;

typedef struct sl_parcel {
    sl_marks marks;
    sl_buffer bytes;
    bool ends_page;       /* An at-least-once sink commits after it. */
    bool changes_lineage; /* Other partitions may wait for one of its marks. */
    sl_checkpoint *news;  /* In place of marks: what other tasks have committed. Owned. */

    /* The queue's. */
    struct sl_parcel *next;
    size_t charged_bytes, lanes_left;

    size_t lane_count;
    sl_encoded_list lanes[];
} sl_parcel;

sl_parcel *sl_parcel_new(size_t lane_count);
/* Accepts NULL. */
void sl_parcel_free(sl_parcel *parcel);
/* Empties it and keeps its memory. */
void sl_parcel_clear(sl_parcel *parcel);

static inline sl_extent sl_parcel_add_bytes(sl_parcel *parcel, sl_bytes bytes) {
    sl_extent extent = {parcel->bytes.size, bytes.size};
    sl_buffer_add(&parcel->bytes, bytes);
    return extent;
}

/* What its contents take, roughly. */
static inline size_t sl_parcel_used_bytes(const sl_parcel *parcel) {
    return parcel->bytes.size + parcel->marks.tokens.size +
           parcel->marks.all.count * sizeof(sl_mark);
}

/* The memory that it holds. */
size_t sl_parcel_footprint(const sl_parcel *parcel);
