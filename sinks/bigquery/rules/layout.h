/* What a BigQuery table looks like, and whether one that exists can take a source table's rows.
 * Tables are resources as BigQuery's REST API has them. No I/O. Thread: any.
 *
 * A mirror has the source's columns, and KEY_COLUMN and NANOS_COLUMN where it needs them. A
 * changelog has changelog_fields, of which the last holds the source's columns. */
#pragma once

#include "base/string_list.h"
#include "fields.h"

/* Indexes into changelog_fields. */
enum {
    CHANGELOG_OP,
    CHANGELOG_ID,
    CHANGELOG_COMMIT_TIMESTAMP,
    CHANGELOG_SNAPSHOT,
    CHANGELOG_KEY,
    CHANGELOG_NANOS,
    CHANGELOG_MISSING,
    CHANGELOG_ROW,
    CHANGELOG_FIELD_COUNT,
};

typedef struct named_field {
    const char *name;
    field_type type;
} named_field;

extern const named_field changelog_fields[CHANGELOG_FIELD_COUNT];

/* Where one schema's columns go. Zero it at first. Its names borrow from the table. */
typedef struct table_fit {
    SL_VECTOR(named_field) fields; /* For each column. */
    bool has_key_text;             /* Its primary key is KEY_COLUMN. */
    bool has_nanos;                /* A column's nanoseconds must be kept apart from it. */
    sl_string_list added;          /* The names of the fields that the table lacked. */
} table_fit;

void table_fit_free(table_fit *fit);

/* A table with its key, clustering and labels, to which layout_fit has yet to add columns. `source`
 * is the setup's, and `writer` names the sink. Owns: the caller. */
json_t *layout_new_table(const bigquery_config *config, const char *table_id,
                         const sl_table_schema *schema, const char *source, const char *writer);
/* Fails for a mirror that was made for another source. A changelog's ids tell sources apart. */
SL_MUST_USE sl_status layout_check_source(const bigquery_config *config, const char *table_id,
                                          const json_t *table, const char *source, sl_error *err);
/* Whether its label names that writer. */
bool layout_is_written_by(const json_t *table, const char *writer);
/* The body of a PATCH after which it does. Owns: the caller. */
json_t *layout_writer_patch(const char *writer);

/* Finds each column's field, and adds to `table` those that it lacks. Fails, with the SQL to run,
 * if the table cannot keep the rows as they are. */
SL_MUST_USE sl_status layout_fit(const bigquery_config *config, const char *table_id, json_t *table,
                                 const sl_table_schema *schema, table_fit *fit, sl_error *err);
