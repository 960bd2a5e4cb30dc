#include "encode/column_walker.h"

static bool needs_escapes(sl_bytes name) {
    for (size_t i = 0; i < name.size; i++)
        if ((uint8_t)name.data[i] < ' ' || name.data[i] == '"' || name.data[i] == '\\')
            return true;
    return false;
}

sl_column_index sl_column_index_make(sl_columns columns) {
    sl_column_index index = {.columns = columns,
                             .followers = sl_alloc((columns.count + 1) * sizeof(size_t)),
                             .has_plain_names = true};
    for (size_t i = 0; i < columns.count; i++) {
        index.has_plain_names &= !needs_escapes(columns.items[i].name);
        if (sl_map_get(&index.by_name, columns.items[i].name) == NULL)
            sl_map_add(&index.by_name, columns.items[i].name, (void *)&columns.items[i]);
    }
    return index;
}

void sl_column_index_free(sl_column_index *index) {
    sl_map_free(&index->by_name);
    free(index->followers);
    sl_buffer_free(&index->name);
}

bool sl_column_walker_search(sl_column_walker *members) {
    if (!sl_json_member(&members->json, &members->name) ||
        !sl_json_next(&members->json, &members->value))
        return false;
    sl_column_index *index = members->index;
    /* With white space, as in PostgreSQL's spelling, even the expected member comes here. */
    size_t guess = index->followers[members->place];
    if (guess < index->columns.count && !members->name.escaped &&
        sl_bytes_equal(index->columns.items[guess].name, members->name.text)) {
        members->place = guess;
        return true;
    }
    sl_bytes name;
    index->name.size = 0;
    const sl_column *column = sl_json_content(&members->name, &index->name, &name)
                                  ? sl_map_get(&index->by_name, name)
                                  : NULL;
    members->met_unknown_column = column == NULL;
    if (column == NULL)
        return false;
    size_t place = (size_t)(column - index->columns.items);
    members->place = index->followers[members->place] = place;
    return true;
}
