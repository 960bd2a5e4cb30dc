/* What a format is: a schema, and a way to write a change in it. Thread: any. */
#pragma once

#include "encode/table_plan.h"

/* A column's value in Spanner's JSON spelling. A zeroed one was not captured, and writes as null.
 */
typedef sl_json_value sl_cell;

static inline bool sl_cell_is_captured(const sl_cell *cell) {
    return cell->text.data != NULL;
}

/* One of a record's mods, filtered. */
typedef struct sl_change {
    const sl_change_record *record;
    size_t index; /* Of the mod. */
    size_t part;  /* Which of the change's outputs this is. */
    sl_bytes id;

    /* For a typed format: a cell for each of the table plan's columns, or NULL where the operation
     * has no such row. */
    sl_table_plan *table_plan;
    const sl_cell *before, *after;
} sl_change;

/* What a format writes into. Start with {.values = ...}. */
typedef struct sl_datum {
    sl_value_writer values;
    const sl_column
        *mismatch; /* A column whose value is not of its type. The datum is then void. */
} sl_datum;

struct sl_format_ops {
    /* A format has one fixed schema, or else is typed and has one for each table plan. */
    const sl_schema *(*fixed_schema)(void);
    void (*describe)(sl_buffer *out, const sl_table_plan *table_plan);
    /* Allocates only to grow buffers. Writing nothing makes the output a tombstone. */
    void (*write)(sl_datum *datum, const sl_change *change);

    /* The rest may be zero. */

    bool takes_whole_records; /* One output for all the mods, with the table as its key. */
    /* How many outputs a change gives, if not one. */
    size_t (*count_parts)(const sl_format_config *format_config, sl_operation operation);
    sl_text_types as_text;
    const char *const *reserved_names; /* That no column's field may have. Ends with NULL. */
    /* For a format with a message key of its own. */
    void (*describe_key)(sl_buffer *out, const sl_table_plan *table_plan);
    void (*write_key)(sl_datum *datum, const sl_change *change);
    /* Sets table plan->plan, before it is described. `watched` are the columns before screening. */
    sl_status (*make_plan)(sl_table_plan *table_plan, sl_columns watched, sl_error *err);
    void (*free_plan)(sl_table_plan *table_plan);
    bool spells_like_java;
};

extern const sl_format_ops sl_mod_format, sl_mutation_format, sl_chronon_format,
    sl_beam_record_format, sl_debezium_format;
