/* One change to one row. Only its identity is stored: its values follow from the seed, the row and
 * the version, so a backlog of millions of records takes 64 bytes for each. */
#ifndef SIM_HISTORY_CHANGE_H
#define SIM_HISTORY_CHANGE_H

#include "history/row.h"

/* In the order of a transaction's records, which puts a REPLACE's DELETE before its INSERT. */
enum { MOD_DELETE, MOD_INSERT, MOD_UPDATE };
enum { TAG_NONE, TAG_TRANSFER, TAG_BATCH, TAG_ROW_DELETION_POLICY };

typedef struct sim_change {
    sim_column_set unset; /* Of the row before the change. */
    int64_t commit_us;
    uint32_t transaction;
    uint32_t row;
    uint32_t version;  /* Counts the row's INSERTs and UPDATEs. A DELETE has the one it removes. */
    uint32_t inserted; /* The version that the row's latest INSERT made. */
    uint32_t epoch;
    uint8_t table, mod_type, tag;
    /* The rest describes the record. Its changes are adjacent, and all carry the same values. */
    unsigned record_shapes : MAX_UPDATE_SHAPES; /* A bit for each shape among its updates. */
    bool is_last_in_partition : 1;
    uint32_t mod_count, record_sequence, records_in_transaction, partitions_in_transaction;
} sim_change;

typedef enum sim_image { IMAGE_KEYS, IMAGE_NEW_VALUES, IMAGE_OLD_VALUES } sim_image;

/* An INSERT has no row before it, and a DELETE none after. */
sim_row change_row_before(const sim_change *change);
sim_row change_row_after(const sim_schema *schema, const sim_change *change);

/* Which of its table's update shapes an UPDATE has; MAX_UPDATE_SHAPES for any other change. */
uint32_t change_shape(const sim_schema *schema, const sim_change *change);
/* The columns outside the key that the stream watches at the time. */
sim_column_set change_watched_columns(const sim_schema *schema, const sim_change *change);
/* Whether the stream has a record of the change. */
bool change_is_watched(const sim_schema *schema, const sim_change *change);
/* The columns that the record's column_types lists. It depends on the table, epoch and
 * record_shapes. */
sim_column_set change_listed_columns(const sim_schema *schema, const sim_change *change);

/* The row and the columns of one of the record's three sets of values. */
sim_row change_image_row(const sim_schema *schema, const sim_change *change, sim_image image);
sim_column_set change_image_columns(const sim_schema *schema, const sim_change *change,
                                    sim_image image);

/* Appends a JSON object, with the columns that the stream's capture type calls for. */
void change_append_image(sim_buffer *out, const sim_schema *schema, const sim_change *change,
                         sim_image image);
void change_append_transaction_id(sim_buffer *out, const sim_schema *schema,
                                  const sim_change *change);
void change_append_record_sequence(sim_buffer *out, const sim_schema *schema,
                                   const sim_change *change);
const char *change_capture_type(const sim_schema *schema, const sim_change *change);
const char *change_mod_type(const sim_change *change);
const char *change_tag(const sim_change *change);

static inline bool change_is_system(const sim_change *change) {
    return change->tag == TAG_ROW_DELETION_POLICY;
}

#endif
