/* Finds the row changes in a sink's records. It is the only part of verify that knows the formats.
 * No I/O. Thread: one user at a time. */
#pragma once

#include "cli/verify/node.h"
#include "encode/table_plan.h"

/* One change, as far as its record tells. It points into the record and the reader. */
typedef struct sl_found_change {
    sl_bytes id;  /* May be empty. */
    sl_time time; /* 0 unless the record has it outside an id. */
    /* An INSERT has the whole row. An UPDATE has the columns that it names. */
    sl_operation operation;
    sl_bytes table, key; /* Either may be empty. Without a key, `row` has the key's columns. */
    sl_node row;         /* An object of columns, or null. */
    sl_node nanos;       /* The last digits of its TIMESTAMPs, by their paths; or null. */
    sl_node uncaptured;  /* The names of the columns that are null only for want of a value. */
} sl_found_change;

/* Start with the first three members. */
typedef struct sl_record_reader {
    const sl_format_config *config;
    sl_status (*take)(void *context, const sl_found_change *change, sl_error *err);
    void *context;

    sl_buffer table, key, row, scratch;
} sl_record_reader;

void sl_record_reader_free(sl_record_reader *reader);

/* Fails unless a table can be rebuilt from the records that these settings give. `partial_capture`
 * is the source's. */
SL_MUST_USE sl_status sl_record_reader_check(const sl_format_config *config,
                                             const char *partial_capture, sl_error *err);
/* Whether each record has all of its row, so that the earlier ones are not needed. */
bool sl_records_have_whole_rows(const sl_format_config *config, const char *partial_capture);

/* The record type that has a field for each column, first and in order, or NULL if the records name
 * the columns as the table does. `root` is the schema of the table's records. */
const sl_avro_type *sl_record_row_type(const sl_format_config *config, const sl_avro_type *root);

/* Takes one record from the front of *values. `type` is NULL for JSON. `key` is the message's,
 * which is read only if the record has no value; *values then has NULL data, or is JSON's null. */
SL_MUST_USE sl_status sl_record_reader_read(sl_record_reader *reader, sl_bytes *values,
                                            const sl_avro_type *type, sl_node key, sl_error *err);

/* The commit time that an id starts with, or 0. */
sl_time sl_time_of_id(sl_bytes id);
/* Whether an id ends with another origin than this. */
bool sl_id_is_foreign(sl_bytes id, const sl_origin_hash *origin);
