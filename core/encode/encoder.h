/* Turns change records into one format config's output. This is the hot path: once a record's table
 * plan is known and the buffers have grown, it takes no lock and allocates nothing. Thread: one
 * user per encoder. */
#pragma once

#include "encode/table_plan.h"

typedef struct sl_extent {
    size_t offset, size; /* Within a buffer, which moves while it is filled. */
} sl_extent;

/* What a sink gets as one record. */
typedef struct sl_output {
    const sl_schema *schema, *key_schema;
    sl_extent id, key, value;
    sl_extent routing;     /* As sl_format_ops.write_routing has it, or empty. */
    uint32_t watermark_at; /* As in sl_datum. */
    bool is_tombstone, has_null_key;
    /* The change has a value that cannot be read, or the format refuses it, so it is for the sink's
     * on_error and not for the sink. It is in the setup's untyped format, and has no key_schema. */
    bool is_unreadable;
    union {
        sl_extent format_key; /* With a key_schema. */
        sl_extent reason;     /* If it is unreadable. Ends with NUL. */
    };
} sl_output;

typedef SL_VECTOR(sl_output) sl_outputs;

typedef struct sl_encoder sl_encoder;

sl_encoder *sl_encoder_new(sl_encoder_setup setup);
/* Accepts NULL in *pointer. */
void sl_encoder_free(sl_encoder **pointer);

/* Adds the record's outputs, and their bytes to `bytes`. On failure, some may have been added. */
SL_MUST_USE sl_status sl_encoder_add(sl_encoder *encoder, const sl_change_record *record,
                                     sl_buffer *bytes, sl_outputs *outputs, sl_error *err);

/* The mods of a record that have yet to be encoded. */
typedef struct sl_remainder {
    const sl_change_record *record;
    size_t next_mod;
} sl_remainder;

static inline bool sl_remainder_is_empty(sl_remainder rest) {
    return rest.next_mod == rest.record->mod_count;
}

/* As sl_encoder_add, but it stops after the mod with which it has added `piece_bytes`, and moves
 * *rest past those that it took. Any encoder of the same setup can go on from there. A record
 * that a format writes whole is never cut. */
SL_MUST_USE sl_status sl_encoder_add_piece(sl_encoder *encoder, sl_remainder *rest,
                                           size_t piece_bytes, sl_buffer *bytes,
                                           sl_outputs *outputs, sl_error *err);

/* How it would write that table's changes. Fails if it would refuse them all. Valid until the next
 * call on the encoder. */
SL_MUST_USE sl_status sl_encoder_preview(sl_encoder *encoder, const sl_table_info *table,
                                         const sl_table_plan **plan, sl_error *err);

/* For a format with stamps: adds the value of one for that table, which must not be withheld, to
 * `bytes`. Sets only the output's schema, value and watermark_at. */
SL_MUST_USE sl_status sl_encoder_add_stamp(sl_encoder *encoder, const sl_table_info *table,
                                           sl_time now, sl_buffer *bytes, sl_output *output,
                                           sl_error *err);

/* As sl_format_ops.stamp_interval_ms, for any format. Thread: any. */
int64_t sl_format_stamp_interval_ms(const sl_format_config *format_config);
/* Whether the chosen format has message keys of its own. Thread: any. */
bool sl_format_has_keys(const sl_format_config *format_config);
