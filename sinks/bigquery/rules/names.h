/* Spanner's names as BigQuery's. The results hold only ASCII letters, digits and a few signs, so
 * they can stand in a URL, a header or quoted SQL as they are. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "config.h"

/* The columns that the sink adds to a mirror. No source column gets a name that starts so. */
#define OWN_PREFIX "_spanline_"
#define KEY_COLUMN OWN_PREFIX "key"
#define NANOS_COLUMN OWN_PREFIX "nanos"

typedef struct dataset_name {
    sl_bytes project, dataset;
} dataset_name;

/* Checks the settings `dataset` and `table`. */
SL_MUST_USE sl_status names_validate(const bigquery_config *config, sl_error *err);

/* The rest need a config that has been validated. Owns: the caller frees each text. */

dataset_name names_dataset(const bigquery_config *config);
/* The id of the table that gets this source table's rows. Two of them may have the same. */
char *names_table(const bigquery_config *config, const char *source_table);
/* As SQL has it, with its backticks. */
char *names_in_sql(const bigquery_config *config, const char *table_id);
/* Two columns of one table may get the same, or names that differ only in case. */
char *names_column(const char *source_column);
