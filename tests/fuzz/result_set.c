/* The protobuf cursor and the merging of chunks. The parts are PartialResultSet messages. */
#include "spanner/client/result_set.h"

#include "base/json/scanner.h"
#include "spanner/client/result_metadata.h"
#include "spanner/stream/decode_googlesql.h"
#include "target.h"

static sl_status take_metadata(void *width, sl_bytes metadata, sl_error *err) {
    sl_bytes row_type = sl_result_metadata_row_type(metadata);
    *(size_t *)width = sl_struct_type_width(row_type);
    sl_time time;
    SL_ASSERT(!sl_result_metadata_read_time(metadata, &time) || time >= 0);
    sl_googlesql_fields places;
    SL_ASSERT(sl_googlesql_fields_read(row_type, &places, err) != SL_RETRY);
    return SL_OK;
}

static sl_status take_row(void *width, sl_wire row, sl_error *err) {
    (void)err;
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    size_t count = 0;
    for (sl_value value; sl_row_next(&row, &value); count++) {
        text.size = 0;
        if (!sl_value_add_json(&text, value))
            continue;
        sl_json json = sl_json_scan(sl_buffer_bytes(&text));
        SL_ASSERT(sl_json_next(&json, &(sl_json_value){0}) && sl_json_finish(&json));
    }
    SL_ASSERT(!row.failed && count == *(size_t *)width);
    return SL_OK;
}

void fuzz(sl_bytes input) {
    static const sl_result_handler handler = {take_metadata, take_row};
    SL_AUTO(sl_result_set_free) sl_result_set result = {0};
    size_t width = 0;
    sl_error err;
    sl_wire parts = sl_wire_scan(input);
    for (sl_bytes message; take_part(&parts, &message);)
        if (sl_result_set_add(&result, message, &handler, &width, &err) != SL_OK)
            break;
}
