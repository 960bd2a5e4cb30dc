#include "row.h"

#include <endian.h>

#include "base/protobuf.h"
#include "json_numbers.h"
#include "names.h"
#include "sequence.h"

enum { KEPT_BYTES = 1 << 20, NANOS_PER_MICRO = 1000 };

static uint32_t own_number(row_descriptor *descriptor, const char *name) {
    return descriptor_number(descriptor, (named_field){name, {FIELD_STRING, false}});
}

row_plan row_plan_make(const sl_table_schema *schema, const table_fit *fit,
                       row_descriptor *descriptor) {
    row_plan plan = {.schema = schema,
                     .columns = sl_alloc(schema->column_count * sizeof *plan.columns)};
    for (size_t i = 0; i < schema->column_count; i++) {
        uint32_t number = descriptor_number(descriptor, fit->fields.items[i]);
        plan.columns[i] =
            (column_plan){number, descriptor->fields.items[number - NUMBER_FIRST_COLUMN]};
    }
    if (fit->has_key_text)
        plan.key_number = own_number(descriptor, KEY_COLUMN);
    if (fit->has_nanos && !descriptor->is_changelog)
        plan.nanos_number = own_number(descriptor, NANOS_COLUMN);
    return plan;
}

void row_plan_free(row_plan *plan) {
    free(plan->columns);
}

void row_encoder_free(row_encoder *encoder) {
    sl_buffer_free(&encoder->head);
    sl_buffer_free(&encoder->cells);
    sl_buffer_free(&encoder->nanos);
    sl_buffer_free(&encoder->scratch);
}

/* Cells ----------------------------------------------------------------------------------------*/

/* `place` is an element's, or -1. Field names need no escapes in JSON. */
static void note_nanos(sl_buffer *out, const char *name, int64_t place, int32_t nanos) {
    sl_buffer_add(out, out->size == 0 ? SL_LITERAL("{\"") : SL_LITERAL(",\""));
    sl_buffer_add(out, sl_text(name));
    if (place >= 0) {
        sl_buffer_add_char(out, '[');
        sl_buffer_add_int(out, place);
        sl_buffer_add_char(out, ']');
    }
    sl_buffer_add(out, SL_LITERAL("\":"));
    sl_buffer_add_int(out, nanos);
}

static void add_double(sl_buffer *out, uint32_t number, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htole64(bits);
    sl_varint_add(out, SL_WIRE_TAG(number, SL_WIRE_FIXED64));
    sl_buffer_add(out, (sl_bytes){(const char *)&bits, sizeof bits});
}

/* The cell has a value. False if BigQuery would round a number in it. */
SL_INLINE bool add_scalar(row_encoder *encoder, const column_plan *plan, const sl_cell *cell,
                          int64_t place) {
    sl_buffer *out = &encoder->cells;
    switch (plan->field.type.kind) {
    case FIELD_BOOL:
        sl_wire_add_varint(out, plan->number, cell->boolean);
        return true;
    case FIELD_INT64:
    case FIELD_DATE:
        sl_wire_add_varint(out, plan->number, (uint64_t)cell->integer);
        return true;
    case FIELD_FLOAT64:
        add_double(out, plan->number, cell->real);
        return true;
    case FIELD_TIMESTAMP:
        sl_wire_add_varint(out, plan->number,
                           (uint64_t)(cell->integer * 1000000 + cell->nanos / NANOS_PER_MICRO));
        if (cell->nanos % NANOS_PER_MICRO != 0)
            note_nanos(&encoder->nanos, plan->field.name, place, cell->nanos % NANOS_PER_MICRO);
        return true;
    default:
        sl_wire_add_bytes(out, plan->number, cell->bytes);
        return plan->field.type.kind != FIELD_JSON ||
               json_numbers_survive(cell->bytes, &encoder->scratch);
    }
}

#define AS_TEXT(setting)                                                                           \
    ". To keep such values, set " setting " = \"text\" and give the sink a new table; or leave "   \
    "the column out with exclude_columns"

static sl_status fail_rounded(const sl_column_schema *column, sl_error *reason) {
    return sl_fail(reason, SL_FATAL,
                   "column %s has a number that BigQuery's JSON type would round" AS_TEXT("json"),
                   column->name);
}

static sl_status add_array(row_encoder *encoder, const sl_column_schema *column,
                           const column_plan *plan, const sl_cell *cell, sl_error *reason) {
    const sl_host *host = encoder->context.host;
    if (!plan->field.type.is_repeated) {
        sl_wire_add_bytes(&encoder->cells, plan->number,
                          host->cell_text(encoder->context.host_context, column, cell));
        return SL_OK;
    }
    sl_bytes rest = cell->bytes;
    sl_cell element;
    for (int64_t place = 0; host->next_element(column, &rest, &element); place++) {
        if (element.state != SL_CELL_VALUE)
            return sl_fail(reason, SL_FATAL,
                           "column %s has a NULL element, which a REPEATED column cannot "
                           "hold" AS_TEXT("arrays"),
                           column->name);
        if (!add_scalar(encoder, plan, &element, place))
            return fail_rounded(column, reason);
    }
    return SL_OK;
}

static sl_status add_cells(row_encoder *encoder, const row_plan *plan, const sl_cell *row,
                           sl_error *reason) {
    for (size_t i = 0; i < plan->schema->column_count; i++) {
        const sl_column_schema *column = plan->schema->columns[i];
        if (row[i].state != SL_CELL_VALUE)
            continue;
        if (column->is_array)
            SL_TRY(add_array(encoder, column, &plan->columns[i], &row[i], reason));
        else if (SL_UNLIKELY(!add_scalar(encoder, &plan->columns[i], &row[i], -1)))
            return fail_rounded(column, reason);
    }
    if (encoder->nanos.size > 0)
        sl_buffer_add_char(&encoder->nanos, '}');
    return SL_OK;
}

/* Mirrors --------------------------------------------------------------------------------------*/

/* The sink gives such keys KEY_COLUMN in the tables that it makes, but a user's may lack that. */
static sl_status check_key(const row_plan *plan, const sl_cell *row, sl_error *reason) {
    for (size_t i = 0; i < plan->schema->key_count; i++) {
        const sl_cell *cell = &row[plan->schema->key[i]];
        if (cell->state != SL_CELL_VALUE || cell->nanos % NANOS_PER_MICRO != 0)
            return sl_fail(reason, SL_FATAL,
                           "key column %s is NULL or has nanoseconds, so BigQuery could take the "
                           "row for another. Let the sink create the table, which then has "
                           "the key " KEY_COLUMN,
                           plan->schema->columns[plan->schema->key[i]]->name);
    }
    return SL_OK;
}

static const sl_column_schema *find_uncaptured(const sl_table_schema *schema, const sl_cell *row) {
    for (size_t i = 0; i < schema->column_count; i++)
        if (row[i].state == SL_CELL_NOT_CAPTURED)
            return schema->columns[i];
    return NULL;
}

static sl_status add_mirror_head(row_encoder *encoder, const row_plan *plan,
                                 const sl_record *record, const sl_cell *row, sl_error *reason) {
    sl_buffer *out = &encoder->head;
    char sequence[SEQUENCE_BYTES];
    if (SL_UNLIKELY(!sequence_of(record->id, record->commit_micros, sequence)))
        return sl_fail(reason, SL_FATAL,
                       "its id, %.*s, has parts that do not fit in BigQuery's sequence number",
                       SL_SPAN(record->id));
    sl_wire_add_bytes(out, NUMBER_CHANGE_TYPE,
                      record->operation == SL_DELETE ? SL_LITERAL("DELETE") : SL_LITERAL("UPSERT"));
    sl_wire_add_bytes(out, NUMBER_SEQUENCE, (sl_bytes){sequence, sizeof sequence});
    if (plan->key_number != 0)
        sl_wire_add_bytes(out, plan->key_number, record->key);
    else
        SL_TRY(check_key(plan, row, reason));
    if (encoder->nanos.size > 0)
        sl_wire_add_bytes(out, plan->nanos_number, sl_buffer_bytes(&encoder->nanos));
    if (record->operation == SL_UPDATE)
        encoder->uncaptured = find_uncaptured(plan->schema, row);
    return SL_OK;
}

/* Changelogs -----------------------------------------------------------------------------------*/

static void add_changelog_head(row_encoder *encoder, const row_plan *plan, const sl_record *record,
                               const sl_typed_rows *rows) {
    static const char *const operations[] = {
        [SL_INSERT] = "INSERT", [SL_UPDATE] = "UPDATE", [SL_DELETE] = "DELETE"};
    sl_buffer *out = &encoder->head;
    sl_wire_add_bytes(out, CHANGELOG_OP + 1, sl_text(operations[record->operation]));
    sl_wire_add_bytes(out, CHANGELOG_ID + 1, record->id);
    sl_wire_add_varint(out, CHANGELOG_COMMIT_TIMESTAMP + 1, (uint64_t)record->commit_micros);
    sl_wire_add_varint(out, CHANGELOG_SNAPSHOT + 1, rows->is_snapshot);
    sl_wire_add_bytes(out, CHANGELOG_KEY + 1, record->key);
    if (encoder->nanos.size > 0)
        sl_wire_add_bytes(out, CHANGELOG_NANOS + 1, sl_buffer_bytes(&encoder->nanos));
    for (size_t i = 0; rows->after != NULL && i < plan->schema->column_count; i++)
        if (rows->after[i].state == SL_CELL_NOT_CAPTURED)
            sl_wire_add_bytes(out, CHANGELOG_MISSING + 1, sl_text(plan->columns[i].field.name));
    sl_wire_add_length(out, CHANGELOG_ROW + 1, encoder->cells.size);
}

sl_status row_encode(row_encoder *encoder, const row_plan *plan, const sl_record *record,
                     sl_error *reason) {
    const bigquery_context *context = &encoder->context;
    sl_buffer_reset(&encoder->head, KEPT_BYTES);
    sl_buffer_reset(&encoder->cells, KEPT_BYTES);
    sl_buffer_reset(&encoder->nanos, KEPT_BYTES);
    encoder->uncaptured = NULL;
    sl_typed_rows rows;
    context->host->read_rows(context->host_context, record, &rows, sizeof rows);
    const sl_cell *row = rows.after != NULL ? rows.after : rows.before;
    SL_TRY(add_cells(encoder, plan, row, reason));
    if (context->config->mode == MODE_UPSERT)
        SL_TRY(add_mirror_head(encoder, plan, record, row, reason));
    else
        add_changelog_head(encoder, plan, record, &rows);
    size_t size = encoder->head.size + encoder->cells.size;
    if (SL_UNLIKELY(size > BIGQUERY_MAX_ROW_BYTES))
        return sl_fail(reason, SL_FATAL,
                       "its row has %zu bytes, and BigQuery takes %d at most; leave its large "
                       "columns out with exclude_columns",
                       size, BIGQUERY_MAX_ROW_BYTES);
    return SL_OK;
}
