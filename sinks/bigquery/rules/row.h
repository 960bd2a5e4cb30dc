/* Encodes a change as one row of its table's descriptor. This is the hot path: once its buffers
 * have grown, it allocates nothing. No I/O. Thread: one user at a time. */
#pragma once

#include "descriptor.h"

typedef struct column_plan {
    uint32_t number;
    named_field field; /* Borrows its name from the descriptor. */
} column_plan;

/* What is worked out once for each schema of a table. */
typedef struct row_plan {
    const sl_table_schema *schema;
    column_plan *columns;
    uint32_t key_number, nanos_number; /* Of a mirror's own fields; 0 for one that it lacks. */
} row_plan;

/* Adds the fit's fields to the descriptor, which must outlive the plan. Owns: the caller. */
row_plan row_plan_make(const sl_table_schema *schema, const table_fit *fit,
                       row_descriptor *descriptor);
void row_plan_free(row_plan *plan);

/* Start with {.context = ...}. */
typedef struct row_encoder {
    bigquery_context context;
    sl_buffer head, cells; /* The latest row is these two, end to end. */
    /* A column that the latest row, an UPDATE of a mirror, has set to NULL for lack of a value. */
    const sl_column_schema *uncaptured;
    sl_buffer nanos, scratch;
} row_encoder;

void row_encoder_free(row_encoder *encoder);
/* Fails if BigQuery would not keep the change as it is. The reason quotes no value. */
SL_MUST_USE sl_status row_encode(row_encoder *encoder, const row_plan *plan,
                                 const sl_record *record, sl_error *reason);
