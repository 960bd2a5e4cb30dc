/* The BigQuery tables of one sink: finding, checking, creating and widening them. Tables are never
 * replaced, and no column is dropped. Thread: one user at a time; its calls block. */
#pragma once

#include "base/map.h"
#include "client.h"
#include "rules/row.h"

typedef struct row_batch row_batch;

/* A changelog's BUFFERED stream. */
typedef struct write_stream {
    char *name;
    int64_t rows, noted_rows; /* Acknowledged; and of those, how many a note has covered. */
    int64_t since_micros;     /* The least commit time among the others. */
    bool is_taken;            /* By a batch, which has the offset `rows` until it is through. */
} write_stream;

typedef struct destination_table {
    char *source, *id;
    char *path;           /* projects/P/datasets/D/tables/T */
    char *default_stream; /* NULL for a changelog. */
    json_t *resource;     /* As it was last seen. NULL if it did not exist. */
    row_descriptor descriptor;
    SL_VECTOR(row_plan) plans;
    bool has_warned; /* Of a cell that was not captured. */

    /* The appender's. */
    row_batch *filling; /* May be NULL. */
    SL_VECTOR(write_stream *) streams;
} destination_table;

/* Owns its tables, which stay at their addresses. */
typedef struct table_set {
    bigquery_client *client;
    const sl_setup *setup;
    char *writer; /* Names the sink in a label. */
    SL_VECTOR(destination_table *) all;
    sl_map by_id;
} table_set;

/* Both arguments must outlive the set. */
table_set table_set_make(bigquery_client *client, const sl_setup *setup);
void table_set_free(table_set *set);

/* False for a replay of changes or of dead letters. */
bool table_set_is_live(const table_set *set);
/* Fails unless the dataset exists. */
SL_MUST_USE sl_status table_set_confirm_dataset(table_set *set, sl_error *err);
/* Reads a table that is new to the set. Fails if another source table has its id. */
SL_MUST_USE sl_status table_set_find(table_set *set, const char *source, destination_table **table,
                                     sl_error *err);
/* Says whether table_prepare would work, and what it would add. It changes nothing, so the names in
 * fit->fields are not to be used. */
SL_MUST_USE sl_status table_check(const table_set *set, const destination_table *table,
                                  const sl_table_schema *schema, table_fit *fit, sl_error *err);
/* Whether it is a changelog that exists, and this is its live writer but not the one in its label.
 * table_prepare then changes the label, by which a later run can tell that state was lost. */
bool table_needs_label(const table_set *set, const destination_table *table);
/* Makes the table ready for rows of this schema. *plan is valid until the next call for it. */
SL_MUST_USE sl_status table_prepare(table_set *set, destination_table *table,
                                    const sl_table_schema *schema, const row_plan **plan,
                                    sl_error *err);
/* For a table that had to be created, but may have been written by an earlier run. */
void table_warn_of_lost_rows(const table_set *set, const destination_table *table);
/* Fails if a table that was prepared is gone. */
SL_MUST_USE sl_status table_confirm(table_set *set, destination_table *table, sl_error *err);
