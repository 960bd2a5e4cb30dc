#include "spanner/client/result_metadata.h"

#include "base/protobuf.h"
#include "google/spanner/v1/spanner.pb-c.h"

/* Field numbers, as in spanner.proto. */
enum {
    METADATA_ROW_TYPE = 1,
    METADATA_TRANSACTION = 2,
    STRUCT_TYPE_FIELDS = 1,
    FIELD_NAME = 1,
    FIELD_TYPE = 2,
    TYPE_ARRAY_ELEMENT = 2,
    TYPE_STRUCT = 3,
};

sl_bytes sl_result_metadata_row_type(sl_bytes metadata) {
    return sl_wire_find(metadata, METADATA_ROW_TYPE);
}

bool sl_result_metadata_read_time(sl_bytes metadata, sl_time *time) {
    sl_bytes packed = sl_wire_find(metadata, METADATA_TRANSACTION);
    Google__Spanner__V1__Transaction *transaction =
        google__spanner__v1__transaction__unpack(NULL, packed.size, (const uint8_t *)packed.data);
    const Google__Protobuf__Timestamp *at =
        transaction != NULL ? transaction->read_timestamp : NULL;
    bool found = at != NULL && sl_timestamp_to_time((sl_timestamp){at->seconds, at->nanos}, time);
    google__spanner__v1__transaction__free_unpacked(transaction, NULL);
    return found;
}

size_t sl_struct_type_width(sl_bytes struct_type) {
    sl_wire fields = sl_wire_scan(struct_type);
    size_t width = 0;
    for (sl_bytes field; sl_wire_next_bytes(&fields, STRUCT_TYPE_FIELDS, &field);)
        width++;
    return width;
}

int sl_struct_type_find(sl_bytes struct_type, const char *name) {
    sl_wire fields = sl_wire_scan(struct_type);
    sl_bytes field;
    for (int place = 0; sl_wire_next_bytes(&fields, STRUCT_TYPE_FIELDS, &field); place++)
        if (sl_bytes_equal(sl_wire_find(field, FIELD_NAME), sl_text(name)))
            return place;
    return -1;
}

sl_bytes sl_struct_type_element(sl_bytes struct_type, int place) {
    sl_wire fields = sl_wire_scan(struct_type);
    sl_bytes field;
    for (int at = 0; sl_wire_next_bytes(&fields, STRUCT_TYPE_FIELDS, &field); at++)
        if (at == place)
            return sl_wire_find(sl_wire_find(sl_wire_find(field, FIELD_TYPE), TYPE_ARRAY_ELEMENT),
                                TYPE_STRUCT);
    return SL_LITERAL("");
}
