/* The settings of a sink that decide the bytes of its records. No I/O. Thread: any. */
#pragma once

#include "base/error.h"
#include "model/source.h"

typedef enum sl_record_format {
    SL_FORMAT_MOD,
    SL_FORMAT_MUTATION,
    SL_FORMAT_CHRONON,
    SL_FORMAT_RECORD,
    SL_FORMAT_DEBEZIUM,
} sl_record_format;

enum { SL_ROWS_UNCHOSEN = -1, SL_ROWS_LOOKUP, SL_ROWS_CAPTURED, SL_ROWS_DEBEZIUM };
enum { SL_TIMESTAMPS_MICROS, SL_TIMESTAMPS_TEXT };
enum { SL_CHRONON_ENVELOPE, SL_CHRONON_FLAT };
enum { SL_DELETES_REWRITE, SL_DELETES_TOMBSTONE, SL_DELETES_NULL };

/* Indexed by those, and by sl_encoding. Each ends with NULL. */
extern const char *const sl_format_names[],
    *const sl_encoding_names[], *const sl_rows_names[], *const sl_timestamps_names[],
                                                            *const sl_chronon_layout_names[];
extern const char *const sl_unwrap_deletes_names[];

enum { SL_MAX_UNWRAP_FIELDS = 256 };

/* Debezium's ExtractNewRecordState. */
typedef struct sl_unwrap_config {
    bool is_on;
    int32_t deletes;
    sl_strings fields;
} sl_unwrap_config;

/* Debezium's ByLogicalTableRouter, less the topic, which is the sink's to choose. */
typedef struct sl_logical_config {
    sl_strings tables;
    const char *key_field, *key_value;
    bool keeps_value_names;
} sl_logical_config;

/* docs/settings.md describes the members. */
typedef struct sl_format_config {
    int32_t format, encoding, rows, timestamps, chronon_layout;
    bool json_schemas;
    sl_strings ts_column, update_columns, include_columns, exclude_columns, mask_columns;
    const char *mask_key;
    sl_unwrap_config unwrap;
    sl_logical_config logical;
} sl_format_config;

/* A message starts with the name of the setting that is wrong. */
SL_MUST_USE sl_status sl_format_config_validate(const sl_format_config *format_config,
                                                sl_error *err);
bool sl_format_config_equal(const sl_format_config *a, const sl_format_config *b);

/* Whether it filters or masks by column. */
static inline bool sl_format_config_filters_columns(const sl_format_config *format_config) {
    return format_config->update_columns.count > 0 || format_config->include_columns.count > 0 ||
           format_config->exclude_columns.count > 0 || format_config->mask_columns.count > 0;
}
/* Whether include_columns lets a table in: by spelling out its name, or for the sake of that column
 * of it, which may be NULL. */
bool sl_format_config_admits_table(const sl_format_config *format_config, const char *table,
                                   const char *column);
/* Whether it does so for any of these columns. */
bool sl_format_config_admits_columns(const sl_format_config *format_config, const char *table,
                                     sl_columns columns);
/* Whether include_columns or exclude_columns takes the column out. An allow-list never takes out a
 * key column. */
bool sl_format_config_omits_column(const sl_format_config *format_config, const char *table,
                                   const char *column, bool is_key);
/* Whether the column is taken out or masked. */
bool sl_format_config_hides_column(const sl_format_config *format_config, const char *table,
                                   const char *column, bool is_key);

/* Equal for two format configs whose settings hide the same of that table. 0 if they hide nothing.
 */
uint64_t sl_format_config_hiding_digest(const sl_format_config *format_config, const char *table);

/* As SL_SETUP_ bits. */
uint64_t sl_format_traits(int32_t format);
sl_needs sl_format_config_needs(const sl_format_config *format_config);
/* Whether a row has only the values that its mod gives for it, as in Debezium, and none that follow
 * from them. */
static inline bool sl_format_config_takes_mods_literally(const sl_format_config *format_config) {
    return format_config->rows == SL_ROWS_DEBEZIUM;
}
/* Whether it needs whole rows from the source, as the user has not said what else to do. */
bool sl_format_config_insists_on_whole_rows(const sl_format_config *format_config);
/* For such a format config: fails with the ways out of `capture_type`. */
sl_status sl_format_config_fail_partial_rows(const sl_format_config *format_config,
                                             const sl_source_facts *source, sl_bytes capture_type,
                                             sl_error *err);
