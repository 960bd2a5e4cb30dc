/* A format decides what a record holds. It is one sl_format_ops, which declares its options and
 * traits and the functions that write it, and one line in formats/registry.h. Thread: any. */
#pragma once

#include "encode/value.h"
#include "model/source.h"

typedef struct sl_format_config sl_format_config;
typedef struct sl_table_plan sl_table_plan;

/* A column's value in Spanner's JSON spelling. A zeroed one was not captured, and writes as null.
 */
typedef sl_json_value sl_json_cell;

static inline bool sl_json_cell_is_captured(const sl_json_cell *cell) {
    return cell->text.data != NULL;
}

/* One of a record's mods, filtered. */
typedef struct sl_change {
    const sl_change_record *record;
    const sl_mod *mod; /* NULL in a stamp, and for a format that takes whole records. */
    size_t index;      /* Of the mod in the record, which has it unfiltered. */
    size_t part;       /* Which of the change's outputs this is. */
    sl_bytes id;

    /* For a typed format: a cell for each of the table plan's columns, or NULL where the operation
     * has no such row. */
    sl_table_plan *table_plan;
    const sl_json_cell *before, *after;
} sl_change;

/* What a format writes into. Start with {.values = ...}. */
typedef struct sl_datum {
    sl_value_writer values;
    /* A column whose value is not of its type. The datum must then be discarded. */
    const sl_column *mismatch;
    const char *refusal; /* Static text: another reason why it must be. */
    bool is_empty; /* Nothing was written because the datum is empty, and not because it is NULL. */
    uint32_t watermark_at; /* For set_low_watermark: the place within the last value. */
} sl_datum;

/* Options that several formats have. Their values are members of sl_format_config. */
enum {
    SL_TAKES_ROWS = 1 << 0,         /* `rows`. Unless that is set, the format needs whole rows. */
    SL_TAKES_LITERAL_ROWS = 1 << 1, /* The choice SL_ROWS_LITERAL for it. */
    SL_TAKES_EVENT_TIME = 1 << 2,   /* `ts_column` and `timestamps`. */
    SL_TAKES_PARQUET = 1 << 3,      /* The choice SL_CHOICE_PARQUET for `encoding`. */
};

/* An option that has no effect unless an earlier one of the same format is set. */
typedef struct sl_option_dependency {
    const char *option, *needs;
} sl_option_dependency;

typedef struct sl_format_ops {
    const char *name;

    /* A format has one fixed schema, or else is typed: it describes a schema for each table. */
    const sl_schema *(*fixed_schema)(void);
    void (*describe)(sl_buffer *out, const sl_table_plan *table_plan);
    /* Allocates only to grow buffers. Writing nothing makes the output a tombstone, unless the
     * datum is_empty. */
    void (*write)(sl_datum *datum, const sl_change *change);

    /* The rest may be zero. */

    uint32_t shared_options; /* SL_TAKES_ bits. */
    /* The format's own options. They fill a struct of config_size, which is sl_format_config.own.
     */
    sl_option_table options;
    size_t config_size;
    const sl_option_dependency *dependencies; /* Ends with a zeroed one. */
    /* Checks what the option tables cannot. */
    sl_status (*validate)(const sl_format_config *config, sl_setting_error *err);
    /* For a sink that takes deletes: adds to its plugin's traits, or refuses the plugin. */
    sl_status (*fit_sink)(const sl_format_config *config, const char *sink_type,
                          sl_sink_traits *traits, sl_setting_error *err);

    sl_needs needs;       /* What it always needs from the source. */
    uint64_t setup_flags; /* The SL_SETUP_ bits that tell a plugin about it. */
    bool mirrors_tables;  /* Its consumers keep a copy of each table, so they need every delete. */
    /* What its own options add to `needs`. */
    sl_needs (*option_needs)(const sl_format_config *config);
    /* With SL_TAKES_ROWS: the settings that accept partial rows. It follows the word "set". */
    const char *partial_rows_advice;

    bool needs_no_plan;       /* `write` does not use the change's table plan. */
    bool takes_whole_records; /* One output for all the mods, with the table as its key. */
    /* How many outputs a change gives, if not one. It may be none. */
    size_t (*count_parts)(const sl_format_config *format_config, sl_operation operation);
    sl_text_types as_text;
    const char *const *reserved_names; /* That no column's field may have. Ends with NULL. */
    /* For a format with a message key of its own. */
    void (*describe_key)(sl_buffer *out, const sl_table_plan *table_plan);
    void (*write_key)(sl_datum *datum, const sl_change *change);
    /* Sets the format_plan, before `describe` is called. `watched` are the unfiltered columns. */
    sl_status (*make_plan)(sl_table_plan *table_plan, sl_columns watched, sl_error *err);
    void (*free_plan)(sl_table_plan *table_plan);
    bool spells_like_java;

    /* For a format that shows a change's place in its transaction, which is known only later.
     * `write` ends with none, and this replaces that end of the last value in the writer. */
    void (*set_transaction)(sl_writer *writer, sl_bytes id, sl_transaction_place place);

    /* For a format that can tell its consumers the low watermark. The time between two stamps of a
     * table, or 0 if this config tells none. */
    int64_t (*stamp_interval_ms)(const sl_format_config *config);
    /* A value that holds no change. The record has only a table, and the present as its time. */
    void (*write_stamp)(sl_datum *datum, const sl_change *change);
    /* `write` and `write_stamp` leave the low watermark out, since it is known only as a record is
     * sent. This adds `rest`, which is such a value from its watermark_at on, with it filled in. */
    void (*set_low_watermark)(sl_writer *writer, sl_bytes rest, sl_time low_watermark);

    /* With SL_SETUP_EVENTS. Why the change is no event, or NULL. */
    const char *(*refusal)(const sl_change *change);
    /* Adds headers (model/headers.h), of which the first has the route for its value. */
    void (*write_routing)(sl_datum *datum, const sl_change *change);
} sl_format_ops;
