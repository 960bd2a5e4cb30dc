/* Row changes, as a source hands them to the engine. All text is valid UTF-8.
 * Owns: nothing; every span is borrowed from the source. Thread: any. */
#pragma once

#include "base/shared_buffer.h"
#include "base/text/timestamp.h"
#include "model/column.h"
#include "model/position.h"

/* Indexed by sl_operation; ends with NULL. */
extern const char *const sl_operation_names[];

static inline SL_MUST_USE bool sl_operation_parse(sl_bytes name, sl_operation *operation) {
    for (*operation = SL_INSERT; *operation <= SL_DELETE; ++*operation)
        if (sl_bytes_equal(name, sl_text(sl_operation_names[*operation])))
            return true;
    return false;
}

/* One row's change. */
typedef struct sl_mod {
    sl_bytes key;                    /* As model/key.h spells it. Empty if it is left out. */
    sl_bytes old_values, new_values; /* JSON objects of the captured columns. */
    /* With SL_NEED_ROWS: objects of at least the columns that those lack, or empty. The second, if
     * there is one, takes the place of the first for the row after the change. */
    sl_bytes looked_up, looked_up_after;
} sl_mod;

/* How a record was read. The times by the worker's clock are set only with SL_NEED_READING. */
typedef struct sl_reading {
    const char *partition;
    sl_time partition_start, partition_end; /* The end is the read's, or SL_TIME_MAX. */
    sl_time scheduled_at, running_at;       /* The partition was handed over; first queried. */
    sl_time query_started_at;
    sl_time awaited_at, received_at; /* Its last message was asked for; came. */
    /* Of the query so far, this record included. */
    sl_time time_waited;
    int64_t records_read;
} sl_reading;

/* What one transaction did to one table in one partition, with one kind of operation. It is
 * delivered whole or not at all. */
typedef struct sl_change_record {
    sl_identity identity;
    sl_time commit_time;
    sl_bytes transaction_id, sequence, transaction_tag;
    sl_bytes table, capture_type;
    sl_operation operation;
    bool is_last_in_partition, is_system_transaction;
    bool is_snapshot;
    bool has_unreadable_key; /* A key's value is not of its type, and is spelled as it came. */
    /* For a row that was read from a table, which has no transaction: what its id starts with. */
    sl_bytes row_order;
    int64_t records_in_transaction, partitions_in_transaction;
    sl_columns columns;       /* Those that the record lists. */
    sl_columns table_columns; /* All of its table's, where they are needed and known; or none. */
    const sl_mod *mods;
    size_t mod_count;
    const sl_reading *reading;
    sl_shared_buffer *storage; /* May be NULL. A copy shares what is in it: text, and the mods. */
} sl_change_record;

/* A copy in one block, with columns of its own; table_columns and the partition's token are still
 * borrowed. The size counts the storage. Only the first copy of a record may have its mods changed,
 * and only until it is copied itself. Owns: the caller frees it with sl_change_record_free. */
sl_change_record *sl_change_record_copy(const sl_change_record *record, size_t *size);
void sl_change_record_free(sl_change_record *copy);

/* Which of a row's values a stream sends. One that is not known counts as the one with fewest. */
typedef enum sl_capture {
    SL_CAPTURE_NEW_VALUES,
    SL_CAPTURE_OLD_AND_NEW_VALUES,
    SL_CAPTURE_NEW_ROW,
    SL_CAPTURE_NEW_ROW_AND_OLD_VALUES,
} sl_capture;

sl_capture sl_capture_named(sl_bytes name);

/* Whether such a record's `columns` are all of the table's. */
static inline bool sl_capture_lists_all_columns(sl_capture capture, sl_operation operation) {
    return operation != SL_UPDATE || capture >= SL_CAPTURE_NEW_ROW;
}

/* Whether its mods alone give the whole row before and after. */
static inline bool sl_capture_has_whole_rows(sl_capture capture, sl_operation operation) {
    return operation == SL_INSERT || capture == SL_CAPTURE_NEW_ROW_AND_OLD_VALUES ||
           (capture == SL_CAPTURE_OLD_AND_NEW_VALUES && operation == SL_DELETE);
}

/* These two ask the above of one record. */
bool sl_change_lists_all_columns(const sl_change_record *record);
bool sl_change_has_whole_rows(const sl_change_record *record);

/* Where one of a sink's records stands in its transaction. A zeroed one stands in none. */
typedef struct sl_transaction_place {
    uint32_t index, count;
} sl_transaction_place;

/* What tells a record from the others at its commit time. */
sl_identity sl_change_identity(sl_bytes transaction_id, sl_bytes sequence);

/* The end of every id from one source. */
typedef struct sl_origin_hash {
    char text[8];
} sl_origin_hash;

sl_origin_hash sl_origin_hash_of(const char *source_identity);

/* Adds the time as an id starts with it. */
void sl_change_add_time(sl_buffer *out, sl_time instant);
/* Adds a change's id:  20260102T030405.123456000Z:<transaction>:<sequence>:<index>:<origin>
 *
 * Two changes to one row at one commit time are in one transaction, so the fixed-width time and
 * sequence are enough to sort them. A table's row has  <row_order>:<hash of its key>:<origin>
 * That hash has no secret, so `key` must be the key as the sink shows it. */
void sl_change_add_id(sl_buffer *out, const sl_change_record *record, size_t mod_index,
                      sl_bytes key, const sl_origin_hash *origin);
/* The <transaction> in the id of a change, which may have a suffix without colons. */
sl_bytes sl_change_id_transaction(sl_bytes id);
