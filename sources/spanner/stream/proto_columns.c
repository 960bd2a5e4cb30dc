#include "spanner/stream/proto_columns.h"

#include "base/json/writer.h"
#include "base/protobuf.h"
#include "spanner/client/type.h"

enum { COLUMN_NAME = 1, COLUMN_TYPE, COLUMN_IS_KEY, COLUMN_ORDINAL };

/* Adds the column's type, and then its member's prefix, to list->names. */
static bool read_column(sl_column_list *list, sl_bytes metadata) {
    sl_column column = {.name = sl_wire_find(metadata, COLUMN_NAME)};
    sl_wire wire = sl_wire_scan(metadata);
    for (sl_wire_field field; sl_wire_next(&wire, &field);) {
        if (field.tag == SL_WIRE_TAG(COLUMN_IS_KEY, SL_WIRE_VARINT))
            column.is_key = field.varint != 0;
        else if (field.tag == SL_WIRE_TAG(COLUMN_ORDINAL, SL_WIRE_VARINT))
            column.ordinal = (int64_t)field.varint;
    }
    sl_buffer *texts = &list->names;
    size_t start = texts->size;
    if (wire.failed || !sl_type_add_json(texts, sl_wire_find(metadata, COLUMN_TYPE)))
        return false;
    column.type_json = sl_bytes_after(sl_buffer_bytes(texts), start);
    if (!sl_column_list_add(list, column))
        return false;

    start = texts->size;
    sl_json_add_string(texts, column.name);
    sl_buffer_add_char(texts, ':');
    *SL_PUSH(&list->members) =
        (sl_column_member){.prefix.size = texts->size - start, .column = list->columns.count - 1};
    return true;
}

static int compare_names(const void *a, const void *b, void *columns) {
    const sl_column *items = columns;
    return sl_bytes_compare(items[((const sl_column_member *)a)->column].name,
                            items[((const sl_column_member *)b)->column].name);
}

bool sl_proto_columns_parse(const void *unused, sl_column_list *list) {
    (void)unused;
    list->members.count = 0;
    sl_wire wire = sl_wire_scan(sl_buffer_bytes(&list->source));
    for (sl_bytes metadata; sl_wire_next_bytes(&wire, SL_COLUMN_METADATA_FIELD, &metadata);)
        if (!read_column(list, metadata))
            return false;
    if (wire.failed || list->columns.count == 0)
        return false;

    /* Only now has the buffer stopped moving. */
    const char *text = list->names.data;
    for (size_t i = 0; i < list->columns.count; i++) {
        list->columns.items[i].type_json.data = text;
        text += list->columns.items[i].type_json.size;
        list->members.items[i].prefix.data = text;
        text += list->members.items[i].prefix.size;
    }
    qsort_r(list->members.items, list->members.count, sizeof *list->members.items, compare_names,
            list->columns.items);
    return true;
}
