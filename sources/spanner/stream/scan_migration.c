#include "spanner/stream/scan_migration.h"

#include <endian.h>

#include "model/key.h"
#include "spanner/client/failure.h"
#include "spanner/client/key_set.h"
#include "spanner/scan/table_row.h"

typedef struct stored_scan {
    const char *table;
    int64_t rows, end_row;
    sl_bytes key; /* Empty before the first row. */
} stored_scan;

static bool parse(const sl_child *child, stored_scan *scan) {
    sl_bytes rest = sl_text(child->token), word, cursor = sl_buffer_bytes(&child->cursor);
    uint64_t rows;
    for (int field = 0; field < 4; field++)
        if (!sl_bytes_split(&rest, '/', &word))
            return false;
    if (!sl_bytes_to_int64(word, &scan->end_row) || rest.size == 0 || cursor.size < sizeof rows)
        return false;
    memcpy(&rows, cursor.data, sizeof rows);
    scan->table = rest.data;
    scan->rows = (int64_t)be64toh(rows);
    scan->key = sl_bytes_after(cursor, sizeof rows);
    return true;
}

static sl_status add_bound(sl_buffer *out, const sl_key_order *order, sl_bytes key, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    return key.size == 0 || sl_bound_add(out, order, key, &scratch)
               ? SL_OK
               : sl_fail(err, SL_FATAL, "the stored position has other key columns than the table");
}

typedef struct counted_keys {
    sl_table_row *row; /* Keeps the last. */
    int64_t count;
} counted_keys;

static void counted_keys_free(counted_keys *keys) {
    sl_table_row_free(&keys->row);
}

static sl_status count_key(void *context, sl_wire values, sl_error *err) {
    counted_keys *keys = context;
    keys->count++;
    return sl_table_row_read(keys->row, values, err);
}

/* Counts the scan's rows off in the table, to find the key of its last. */
static sl_status read_end(sl_source *stream, sl_time time, const stored_scan *scan,
                          const sl_key_order *order, sl_key_range *range, sl_error *err) {
    static const sl_result_handler handler = {sl_result_ignore_metadata, count_key};
    const char *names[SL_KEY_MAX_COLUMNS];
    size_t count = SL_MIN(order->columns.count, SL_COUNT(names));
    for (size_t i = 0; i < count; i++)
        names[i] = order->columns.items[i].name.data;
    SL_AUTO(sl_buffer_free) sl_buffer key_set = {0};
    SL_ASSERT(sl_key_set_add_range(&key_set, sl_buffer_bytes(&range->after), SL_BOUND_LAST,
                                   order->columns));
    sl_key_read read = {
        scan->table, {names, count}, sl_buffer_bytes(&key_set), scan->end_row - scan->rows};
    SL_AUTO(counted_keys_free)
    counted_keys keys = {.row = sl_table_row_new(scan->table, order->columns)};
    sl_rpc_status status;
    SL_TRY(sl_spanner_run(stream->client, &(sl_statement){.key_read = &read, .read_time = time},
                          &handler, &keys, &status, err));
    if (status.code != GRPC_STATUS_OK)
        return sl_spanner_fail(&status, err);
    if (keys.count != read.limit)
        return sl_fail(err, SL_RETRY, "a range does not have the rows that were counted in it");
    return add_bound(&range->through, order, keys.row->mod.key, err);
}

/* Most scans end where another that has yet to begin starts. */
static sl_status find_end(sl_source *stream, sl_time time, const sl_children *scans,
                          const stored_scan *scan, const sl_key_order *order, sl_key_range *range,
                          sl_error *err) {
    if (scan->end_row == 0 || order->columns.count == 0) {
        sl_buffer_add(&range->through, SL_BOUND_LAST);
        return SL_OK;
    }
    stored_scan other;
    SL_FOR_EACH (each, scans)
        if (parse(each, &other) && other.rows == scan->end_row &&
            strcmp(other.table, scan->table) == 0)
            return add_bound(&range->through, order, other.key, err);
    return read_end(stream, time, scan, order, range, err);
}

static sl_status find_range(sl_source *stream, const sl_table_survey *survey,
                            const sl_children *scans, const stored_scan *scan, sl_key_range *range,
                            sl_error *err) {
    if (survey->is_too_old) {
        *range = sl_key_range_make(SL_BOUND_FIRST, SL_BOUND_LAST);
        return SL_OK;
    }
    const sl_table_info *table = sl_table_list_find(&survey->tables, scan->table);
    if (table == NULL || table->columns.count == 0)
        return sl_fail(err, SL_FATAL,
                       "INFORMATION_SCHEMA no longer shows the table; grant SELECT on it to the "
                       "account or role, and USAGE ON SCHEMA if it is in a named schema");
    SL_AUTO(sl_key_order_free)
    sl_key_order order = sl_key_order_make(table->columns, stream->facts.is_postgresql);
    SL_TRY(add_bound(&range->after, &order, scan->key, err));
    return find_end(stream, survey->time, scans, scan, &order, range, err);
}

sl_status sl_stream_translate_scans(sl_source *stream, const sl_table_survey *survey,
                                    const sl_children *scans, sl_unread_list *unread,
                                    sl_error *err) {
    SL_FOR_EACH (each, scans) {
        stored_scan scan;
        if (!parse(each, &scan))
            return sl_fail(err, SL_FATAL,
                           "the stored position %s is not a snapshot's; restore state_dir",
                           each->token);
        if (scan.end_row != 0 && scan.rows >= scan.end_row)
            continue;
        sl_unread_rows *rows = SL_PUSH(unread);
        *rows = (sl_unread_rows){.table = sl_strdup(scan.table)};
        if (find_range(stream, survey, scans, &scan, &rows->range, err) != SL_OK)
            return sl_wrap(err, "the snapshot of table %s", scan.table);
    }
    return SL_OK;
}
