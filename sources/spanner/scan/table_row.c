#include "spanner/scan/table_row.h"

#include "base/json/writer.h"
#include "base/text/utf8.h"
#include "model/key.h"
#include "spanner/client/result_set.h"

enum { KEPT_BYTES = 1 << 20 };

static int compare_members(const void *a, const void *b, void *context) {
    const sl_column *columns = context;
    const sl_column *left = &columns[((const sl_row_member *)a)->place];
    const sl_column *right = &columns[((const sl_row_member *)b)->place];
    return left->is_key != right->is_key ? right->is_key - left->is_key
                                         : sl_bytes_compare(left->name, right->name);
}

sl_table_row *sl_table_row_new(const char *table, sl_columns columns) {
    sl_table_row *row = sl_alloc(sizeof *row);
    columns = sl_columns_copy(columns);
    row->record = (sl_change_record){.transaction_id = SL_LITERAL(""),
                                     .sequence = SL_LITERAL(""),
                                     .transaction_tag = SL_LITERAL(""),
                                     .table = sl_text(table),
                                     .capture_type = SL_LITERAL("NEW_ROW"),
                                     .operation = SL_INSERT,
                                     .is_last_in_partition = true,
                                     .records_in_transaction = 1,
                                     .partitions_in_transaction = 1,
                                     .columns = columns,
                                     .table_columns = columns,
                                     .mods = &row->mod,
                                     .mod_count = 1};
    row->values = sl_alloc(columns.count * sizeof *row->values);
    row->members = sl_alloc(columns.count * sizeof *row->members);
    for (size_t i = 0; i < columns.count; i++) {
        row->members[i].place = i;
        sl_json_add_string(&row->members[i].prefix, columns.items[i].name);
        sl_buffer_add_char(&row->members[i].prefix, ':');
        row->key_count += columns.items[i].is_key;
    }
    qsort_r(row->members, columns.count, sizeof *row->members, compare_members,
            (void *)columns.items);
    return row;
}

void sl_table_row_free(sl_table_row **pointer) {
    sl_table_row *row = *pointer;
    if (row == NULL)
        return;
    for (size_t i = 0; i < row->record.columns.count; i++)
        sl_buffer_free(&row->members[i].prefix);
    free(row->members);
    free(row->values);
    sl_columns_free(&row->record.columns);
    sl_buffer_free(&row->text);
    sl_buffer_free(&row->number);
    free(row);
    *pointer = NULL;
}

static bool add_key_value(sl_table_row *row, sl_value value, sl_type_code type) {
    if (value.kind == SL_VALUE_STRING)
        return sl_utf8_valid(value.bytes) &&
               sl_key_add_value(&row->text, SL_JSON_STRING, value.bytes, type);
    row->number.size = 0;
    return sl_value_add_json(&row->number, value) &&
           sl_key_add_value(&row->text, value.kind == SL_VALUE_NULL ? SL_JSON_NULL : SL_JSON_NUMBER,
                            sl_buffer_bytes(&row->number), type);
}

static sl_status add_object(sl_table_row *row, size_t first, size_t end, sl_error *err) {
    sl_buffer_add_char(&row->text, '{');
    for (size_t i = first; i < end; i++) {
        size_t place = row->members[i].place;
        const sl_column *column = &row->record.columns.items[place];
        if (i > first)
            sl_buffer_add_char(&row->text, ',');
        sl_buffer_add(&row->text, sl_buffer_bytes(&row->members[i].prefix));
        if (SL_UNLIKELY(column->is_key ? !add_key_value(row, row->values[place], column->type.code)
                                       : !sl_value_add_json(&row->text, row->values[place])))
            return sl_fail(err, SL_FATAL, "a value of column %s is damaged. Nothing was skipped",
                           column->name.data);
    }
    sl_buffer_add_char(&row->text, '}');
    return SL_OK;
}

sl_status sl_table_row_read(sl_table_row *row, sl_wire values, sl_error *err) {
    size_t count = row->record.columns.count;
    for (size_t i = 0; i < count; i++)
        if (SL_UNLIKELY(!sl_row_next(&values, &row->values[i])))
            return sl_fail(err, SL_FATAL, "a row has %zu values, not %zu", i, count);
    sl_buffer_reset(&row->text, KEPT_BYTES);
    SL_TRY(add_object(row, 0, row->key_count, err));
    size_t key_size = row->text.size;
    SL_TRY(add_object(row, row->key_count, count, err));
    row->mod = (sl_mod){.key = {row->text.data, key_size},
                        .old_values = SL_LITERAL("{}"),
                        .new_values = sl_bytes_after(sl_buffer_bytes(&row->text), key_size)};
    return SL_OK;
}
