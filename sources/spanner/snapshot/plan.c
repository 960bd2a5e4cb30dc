#include "spanner/snapshot/plan.h"

#include <endian.h>
#include <inttypes.h>

enum { FIRST_RANGE_ROWS = 256, RANGE_QUADRUPLINGS = 4 };

/* Room for a million generations, which is 65 billion rows in a table. */
#define LEAD_TIME SL_MILLISECOND

static void add_part(sl_children *children, sl_snapshot_part part, sl_snapshot_cursor cursor) {
    SL_AUTO_FREE char *token = sl_format("snapshot/%" PRId64 "/%" PRId64 "/%" PRId64 "/%s",
                                         part.time, part.generation, part.end_row, part.table);
    sl_snapshot_cursor_add(&sl_children_add(children, sl_text(token))->cursor, cursor);
}

bool sl_snapshot_part_parse(const char *token, sl_snapshot_part *part) {
    sl_bytes rest = sl_text(token), word;
    if (!sl_bytes_split(&rest, '/', &word) || !sl_bytes_equal(word, SL_LITERAL("snapshot")))
        return false;
    int64_t *numbers[] = {&part->time, &part->generation, &part->end_row};
    for (size_t i = 0; i < SL_COUNT(numbers); i++)
        if (!sl_bytes_split(&rest, '/', &word) || !sl_bytes_to_int64(word, numbers[i]) ||
            *numbers[i] < 0)
            return false;
    part->table = rest.data;
    return rest.size > 0;
}

void sl_snapshot_cursor_add(sl_buffer *out, sl_snapshot_cursor cursor) {
    uint64_t rows = htobe64((uint64_t)cursor.rows);
    sl_buffer_add(out, (sl_bytes){(char *)&rows, sizeof rows});
    sl_buffer_add(out, cursor.key);
}

bool sl_snapshot_cursor_parse(sl_bytes bytes, sl_snapshot_cursor *cursor) {
    uint64_t rows;
    if (bytes.size < sizeof rows)
        return false;
    memcpy(&rows, bytes.data, sizeof rows);
    *cursor = (sl_snapshot_cursor){(int64_t)be64toh(rows), sl_bytes_after(bytes, sizeof rows)};
    return true;
}

sl_beginning sl_snapshot_begin(sl_time time) {
    return (sl_beginning){.start = time + 1, .has_stream = true, .scans_start = time - LEAD_TIME};
}

void sl_snapshot_add_table(sl_beginning *beginning, const char *table) {
    add_part(&beginning->scans, (sl_snapshot_part){.time = beginning->start - 1, .table = table},
             (sl_snapshot_cursor){0});
}

int64_t sl_snapshot_splitter_rows(sl_snapshot_part splitter) {
    return FIRST_RANGE_ROWS << 2 * SL_MIN(splitter.generation, RANGE_QUADRUPLINGS);
}

void sl_snapshot_add_children(sl_children *children, sl_snapshot_part splitter,
                              sl_snapshot_cursor first, sl_snapshot_cursor last) {
    sl_snapshot_part next = {splitter.time, splitter.generation + 1, 0, splitter.table};
    if (last.rows - first.rows == sl_snapshot_splitter_rows(splitter))
        add_part(children, next, last);
    next.end_row = last.rows;
    if (last.rows > first.rows)
        add_part(children, next, first);
}
