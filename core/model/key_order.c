#include "model/key_order.h"

#include "base/json/scanner.h"
#include "model/sort_key.h"

/* A sort key has only the characters from the third of these to the last. */
enum { BEFORE_ROW = 0x1f, AT_ROW = ' ', LOWEST = '-', HIGHEST = 'z' };

sl_key_order sl_key_order_make(sl_columns table, bool nan_is_last) {
    return (sl_key_order){sl_columns_primary_key(table), nan_is_last};
}

void sl_key_order_free(sl_key_order *order) {
    sl_columns_free(&order->columns);
}

bool sl_key_order_fits(const sl_key_order *order, sl_columns table) {
    SL_AUTO(sl_columns_free) sl_columns key = sl_columns_primary_key(table);
    for (size_t i = 0; i < key.count && key.count == order->columns.count; i++) {
        const sl_column *ours = &order->columns.items[i], *theirs = &key.items[i];
        if (!sl_bytes_equal(ours->name, theirs->name) || ours->type.code != theirs->type.code ||
            ours->is_descending != theirs->is_descending)
            return false;
    }
    return key.count == order->columns.count;
}

static bool find_value(sl_bytes key, sl_bytes column, sl_buffer *scratch, sl_json_value *value) {
    sl_json json = sl_json_scan(key);
    sl_json_enter(&json, '{');
    for (sl_json_value name; sl_json_member(&json, &name) && sl_json_next(&json, value);) {
        sl_bytes text;
        scratch->size = 0;
        if (sl_json_content(&name, scratch, &text) && sl_bytes_equal(text, column))
            return true;
    }
    return false;
}

/* NULL comes first, and so last in a column that descends. */
static bool add_part(sl_buffer *out, const sl_key_order *order, const sl_column *column,
                     const sl_json_value *value, sl_buffer *scratch) {
    size_t start = out->size;
    sl_buffer_add_char(out, value->kind == SL_JSON_NULL ? '0' : '1');
    sl_bytes text;
    scratch->size = 0;
    if (value->kind != SL_JSON_NULL &&
        !(sl_json_content(value, scratch, &text) &&
          sl_sort_key_add(out, column->type.code, text, order->nan_is_last)))
        return false;
    for (size_t i = start; column->is_descending && i < out->size; i++)
        out->data[i] = (char)(LOWEST + HIGHEST - out->data[i]);
    return true;
}

bool sl_bound_add(sl_buffer *out, const sl_key_order *order, sl_bytes key, sl_buffer *scratch) {
    for (size_t i = 0; i < order->columns.count; i++) {
        const sl_column *column = &order->columns.items[i];
        sl_json_value value;
        if (!find_value(key, column->name, scratch, &value) ||
            !add_part(out, order, column, &value, scratch))
            return false;
    }
    sl_buffer_add_char(out, AT_ROW);
    sl_buffer_add(out, key);
    return true;
}

/* The bound's size if it has none. */
static size_t find_separator(sl_bytes bound) {
    size_t at = 0;
    while (at < bound.size && bound.data[at] != AT_ROW && bound.data[at] != BEFORE_ROW)
        at++;
    return at;
}

void sl_bound_move_before(sl_buffer *bound) {
    size_t at = find_separator(sl_buffer_bytes(bound));
    SL_ASSERT(at < bound->size);
    bound->data[at] = BEFORE_ROW;
}

bool sl_bound_is_before_row(sl_bytes bound) {
    size_t at = find_separator(bound);
    return at < bound.size && bound.data[at] == BEFORE_ROW;
}

sl_bytes sl_bound_key(sl_bytes bound) {
    return sl_bytes_after(bound, SL_MIN(find_separator(bound) + 1, bound.size));
}

sl_key_range sl_key_range_make(sl_bytes after, sl_bytes through) {
    sl_key_range range = {0};
    sl_buffer_add(&range.after, after);
    sl_buffer_add(&range.through, through);
    return range;
}

void sl_key_range_free(sl_key_range *range) {
    sl_buffer_free(&range->after);
    sl_buffer_free(&range->through);
}
