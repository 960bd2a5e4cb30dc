/* Walks a JSON object of column values, and tells which column each is. Members come in the same
 * order record after record, so the last order is tried first. Thread: one user at a time. */
#pragma once

#include "base/json/scanner.h"
#include "base/map.h"
#include "model/column.h"

typedef struct sl_column_index {
    sl_columns columns;
    sl_map by_name;
    size_t *followers;    /* The column that last followed each, and then the first one. */
    bool has_plain_names; /* JSON spells them all without escapes. */
    sl_buffer name;       /* Scratch space for a name that has escapes. */
} sl_column_index;

/* Borrows the columns. */
sl_column_index sl_column_index_make(sl_columns columns);
void sl_column_index_free(sl_column_index *index);

typedef struct sl_column_walker {
    sl_column_index *index;
    sl_json json;
    bool met_unknown_column; /* The walk ended at a member that is not one of the columns. */

    sl_json_value name, value;
    size_t place; /* Among the columns. */
} sl_column_walker;

/* `object` is valid JSON. */
static inline sl_column_walker sl_column_walker_scan(sl_column_index *index, sl_bytes object) {
    sl_column_walker members = {
        .index = index, .json = sl_json_scan(object), .place = index->columns.count};
    sl_json_enter(&members.json, '{');
    return members;
}

/* As sl_column_walker_next, for a member that is not spelled as expected. */
bool sl_column_walker_search(sl_column_walker *members);

static inline bool sl_column_walker_next(sl_column_walker *members) {
    const sl_column_index *index = members->index;
    size_t guess = index->followers[members->place];
    if (SL_UNLIKELY(guess == index->columns.count || !index->has_plain_names ||
                    !sl_json_pass_member(&members->json, index->columns.items[guess].name,
                                         &members->value)))
        return sl_column_walker_search(members);
    members->name = (sl_json_value){SL_JSON_STRING, .text = index->columns.items[guess].name};
    members->place = guess;
    return true;
}
