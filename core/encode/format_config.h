/* The settings of a sink that decide the bytes of its records. No I/O. Thread: any. */
#pragma once

#include "base/error.h"
#include "model/source.h"

enum { SL_ROWS_UNCHOSEN = -1, SL_ROWS_LOOKUP, SL_ROWS_CAPTURED, SL_ROWS_LITERAL };
enum { SL_TIMESTAMPS_MICROS, SL_TIMESTAMPS_TEXT };

/* Indexed by sl_encoding. Ends with NULL. */
extern const char *const sl_encoding_names[];
/* What the setting `encoding` takes: those, and then Parquet, which a sink makes out of Avro. So
 * SL_CHOICE_PARQUET never stays in a finished config. */
extern const char *const sl_encoding_choices[];
enum { SL_CHOICE_PARQUET = SL_ENCODING_JSON + 1 };

/* The two option tables below describe the members from `encoding` on. */
typedef struct sl_format_config {
    const struct sl_format_ops *format;
    const void *own;         /* The values of the format's own options. NULL stands for all zero. */
    bool shows_transactions; /* The format can, and the sink has commit order. */
    bool omits_old_values;   /* For SL_WANTS_NEW_ROWS. */
    int32_t encoding, rows, timestamps;
    sl_strings ts_column, update_columns, include_columns, exclude_columns, mask_columns;
    const char *mask_key;
} sl_format_config;

extern const sl_option_table sl_shared_format_options, sl_column_options;

/* Checks the values of the shared options, and then has the format check its own. */
SL_MUST_USE sl_status sl_format_config_validate(const sl_format_config *config,
                                                sl_setting_error *err);
/* Checks the values that were bound for the options of `owner`, which need not be the chosen
 * format: none may be set that would have no effect. */
SL_MUST_USE sl_status sl_format_config_check_effect(const sl_format_config *config,
                                                    const struct sl_format_ops *owner,
                                                    const void *values, sl_setting_error *err);
/* Whether two sinks get the same bytes, and so can share an encoder. */
bool sl_format_config_equal(const sl_format_config *a, const sl_format_config *b);

/* Whether it filters or masks by column. */
static inline bool sl_format_config_filters_columns(const sl_format_config *config) {
    return config->update_columns.count > 0 || config->include_columns.count > 0 ||
           config->exclude_columns.count > 0 || config->mask_columns.count > 0;
}
/* Whether include_columns lets a table in, because an entry names the table, or has a wildcard for
 * the table and matches `column`. The column may be NULL. */
bool sl_format_config_admits_table(const sl_format_config *config, const char *table,
                                   const char *column);
/* Whether include_columns lets the table in for any of these columns. */
bool sl_format_config_admits_columns(const sl_format_config *config, const char *table,
                                     sl_columns columns);
/* Whether include_columns or exclude_columns takes the column out. An allow-list never takes out a
 * key column. */
bool sl_format_config_omits_column(const sl_format_config *config, const char *table,
                                   const char *column, bool is_key);
/* Whether the column is taken out or masked. */
bool sl_format_config_hides_column(const sl_format_config *config, const char *table,
                                   const char *column, bool is_key);

/* A hash of the entries that leave out or mask columns of that table. 0 if there are none. */
uint64_t sl_format_config_hiding_digest(const sl_format_config *config, const char *table);

/* Whether its records are an application's events, as SL_SETUP_EVENTS has them. */
bool sl_format_config_has_events(const sl_format_config *config);

/* Whether they are typed rows, as SL_SETUP_TYPED_ROWS has them. */
bool sl_format_config_gives_cells(const sl_format_config *config);

sl_needs sl_format_config_needs(const sl_format_config *config);
/* Whether what a look-up could add to this record is of any use to it. */
bool sl_format_config_uses_look_up(const sl_format_config *config, const sl_change_record *record);
/* Whether it needs whole rows from the source, as the user has not said what else to do. */
bool sl_format_config_insists_on_whole_rows(const sl_format_config *config);
/* Whether a stream's changes have all the values that it uses. */
bool sl_format_config_is_served_by(const sl_format_config *config, sl_operation operation,
                                   sl_capture capture);
/* Fails because `capture_type` gives partial rows, and says what the user can do about it. */
sl_status sl_format_config_fail_partial_rows(const sl_format_config *config,
                                             const sl_source_facts *source, sl_bytes capture_type,
                                             sl_error *err);
