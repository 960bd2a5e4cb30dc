#include "spanner/client/result_set.h"

#include "spanner/client/result_metadata.h"

enum { METADATA_FIELD = 1, CHUNKED_VALUE_FIELD = 3 };

/* A value that may still grow is written with room for any length, so that nothing has to move:
 *
 *     tag, length of the Value, tag of its kind, length of the content, content
 *
 * Both lengths are varints padded to LENGTH_BYTES, and are filled in when the value is closed. */
enum { LENGTH_BYTES = 5, FIELD_HEADER_BYTES = 1 + LENGTH_BYTES };

static void put_padded_length(char *at, size_t length) {
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        at[i] = (char)((length & 0x7F) | (i < LENGTH_BYTES - 1 ? 0x80 : 0));
}

static void close_from(sl_result_set *result, size_t depth) {
    while (result->open_count > depth) {
        size_t header = result->open[--result->open_count];
        size_t value_size = result->row.size - header - FIELD_HEADER_BYTES;
        put_padded_length(result->row.data + header + 1, value_size);
        put_padded_length(result->row.data + header + FIELD_HEADER_BYTES + 1,
                          value_size - FIELD_HEADER_BYTES);
    }
}

static char tag_at(size_t depth) {
    return (char)SL_WIRE_TAG(depth == 0 ? SL_RESULT_VALUES_FIELD : SL_LIST_VALUES_FIELD,
                             SL_WIRE_BYTES);
}

static void add_closed(sl_result_set *result, size_t depth, sl_bytes message) {
    char header[1 + SL_VARINT_MAX_BYTES] = {tag_at(depth)};
    char *end = sl_varint_put(header + 1, message.size);
    sl_buffer_add(&result->row, (sl_bytes){header, (size_t)(end - header)});
    sl_buffer_add(&result->row, message);
}

static void open_value(sl_result_set *result, sl_value_kind kind) {
    char header[2 * FIELD_HEADER_BYTES] = {tag_at(result->open_count)};
    header[FIELD_HEADER_BYTES] = (char)SL_WIRE_TAG(kind, SL_WIRE_BYTES);
    result->open[result->open_count++] = (uint32_t)result->row.size;
    sl_buffer_add(&result->row, (sl_bytes){header, sizeof header});
}

/* Strings join strings and lists join lists. Nothing else is ever open. */
static bool can_join(const sl_result_set *result, size_t depth, sl_value_kind kind) {
    return depth < result->open_count &&
           result->row.data[result->open[depth] + FIELD_HEADER_BYTES] ==
               (char)SL_WIRE_TAG(kind, SL_WIRE_BYTES);
}

/* `is_first` says that the value is at the start of a chunk, and may join the one before it;
 * `is_last` that it is at the end of one, and may be joined by the next. */
static bool append(sl_result_set *result, size_t depth, sl_bytes message, bool is_first,
                   bool is_last) {
    sl_value value = sl_value_read(message);
    if (!is_first || !can_join(result, depth, value.kind)) {
        close_from(result, depth);
        if (!is_last || (value.kind != SL_VALUE_STRING && value.kind != SL_VALUE_LIST)) {
            add_closed(result, depth, message);
            return true;
        }
        if (depth == SL_RESULT_MAX_CHUNK_DEPTH)
            return false;
        open_value(result, value.kind);
    }
    if (value.kind == SL_VALUE_STRING) {
        sl_buffer_add(&result->row, value.bytes);
        return true;
    }
    sl_wire list = sl_list_scan(value);
    sl_bytes element, next;
    bool more = sl_wire_next_bytes(&list, SL_LIST_VALUES_FIELD, &next);
    for (; more; is_first = false) {
        element = next;
        more = sl_wire_next_bytes(&list, SL_LIST_VALUES_FIELD, &next);
        if (!append(result, depth + 1, element, is_first, is_last && !more))
            return false;
    }
    return !list.failed;
}

static sl_status assemble(sl_result_set *result, sl_bytes value, bool is_chunk, sl_error *err) {
    if (result->row.size + value.size > SL_RESULT_MAX_ROW_BYTES)
        return sl_fail(err, SL_FATAL, "a row is larger than the limit of %d MiB",
                       SL_RESULT_MAX_ROW_BYTES >> 20);
    if (result->last_is_chunk && !can_join(result, 0, sl_value_read(value).kind))
        return sl_fail(err, SL_FATAL, "a chunked value goes on as a value of another kind");
    /* A row that turns out large is likely as large as the last, and growing would move it. */
    size_t likely_bytes = SL_MIN(result->last_row_bytes, SL_LARGEST_REUSED_BYTES);
    if (result->row.size >= SL_WORTH_SHARING_BYTES && result->row.capacity < likely_bytes)
        sl_buffer_reserve(&result->row, likely_bytes - result->row.size);
    if (!append(result, 0, value, result->last_is_chunk, is_chunk))
        return sl_fail(err, SL_FATAL, "a chunked value is damaged, or over %d lists deep",
                       SL_RESULT_MAX_CHUNK_DEPTH);
    result->last_is_chunk = is_chunk;
    result->whole_values += !is_chunk;
    return SL_OK;
}

static sl_status deliver_assembled(sl_result_set *result, const sl_result_handler *handler,
                                   void *context, sl_error *err) {
    close_from(result, 0);
    SL_AUTO(sl_buffer_free) sl_buffer row = result->row;
    sl_wire values = sl_wire_scan(sl_buffer_bytes(&row));
    *result = (sl_result_set){.width = result->width,
                              .last_row_bytes = values.rest.size,
                              .large_row = sl_shared_buffer_take_if_large(&row)};
    sl_status status = handler->row(context, values, err);
    sl_shared_buffer_release(&result->large_row);
    return status;
}

typedef struct outline {
    sl_bytes metadata;
    size_t value_count;
    bool ends_in_chunk;
} outline;

static bool read_outline(sl_bytes message, outline *out) {
    sl_wire wire = sl_wire_scan(message);
    for (sl_wire_field field; sl_wire_next(&wire, &field);) {
        if (field.tag == SL_WIRE_TAG(SL_RESULT_VALUES_FIELD, SL_WIRE_BYTES))
            out->value_count++;
        else if (field.tag == SL_WIRE_TAG(CHUNKED_VALUE_FIELD, SL_WIRE_VARINT))
            out->ends_in_chunk = field.varint != 0;
        else if (field.tag == SL_WIRE_TAG(METADATA_FIELD, SL_WIRE_BYTES))
            out->metadata = field.bytes;
    }
    return !wire.failed;
}

/* A message has usually left the processor's cache since it was received. Each field is found from
 * the one before it, so decoding would wait for one cache line after another. */
static void prefetch(sl_bytes message) {
    enum { LINE_BYTES = 64, MOST_BYTES = 4096 };
    for (size_t at = 0; at < SL_MIN(message.size, MOST_BYTES); at += LINE_BYTES)
        __builtin_prefetch(message.data + at);
}

sl_status sl_result_set_add(sl_result_set *result, sl_bytes message,
                            const sl_result_handler *handler, void *context, sl_error *err) {
    prefetch(message);
    outline parts = {0};
    if (!read_outline(message, &parts))
        return sl_fail(err, SL_FATAL, "a message is not valid protobuf");
    if (result->width == 0) {
        result->width = sl_struct_type_width(sl_result_metadata_row_type(parts.metadata));
        if (result->width > 0)
            SL_TRY(handler->metadata(context, parts.metadata, err));
        else if (parts.value_count > 0)
            return sl_fail(err, SL_FATAL, "values came before their row type");
    }

    sl_wire values = sl_wire_scan(message);
    sl_bytes value = {0};
    for (size_t left = parts.value_count; left > 0;) {
        if (!sl_result_set_is_mid_row(result) && left - parts.ends_in_chunk >= result->width) {
            sl_bytes row = values.rest;
            for (size_t i = 0; i < result->width; i++, left--)
                sl_wire_next_bytes(&values, SL_RESULT_VALUES_FIELD, &value);
            row.size -= values.rest.size;
            SL_TRY(handler->row(context, sl_wire_scan(row), err));
            continue;
        }
        sl_wire_next_bytes(&values, SL_RESULT_VALUES_FIELD, &value);
        SL_TRY(assemble(result, value, --left == 0 && parts.ends_in_chunk, err));
        if (result->whole_values == result->width)
            SL_TRY(deliver_assembled(result, handler, context, err));
    }
    return SL_OK;
}

void sl_result_set_free(sl_result_set *result) {
    sl_buffer_free(&result->row);
    *result = (sl_result_set){0};
}

sl_status sl_result_ignore_metadata(void *context, sl_bytes metadata, sl_error *err) {
    (void)context, (void)metadata, (void)err;
    return SL_OK;
}

sl_status sl_result_ignore_row(void *context, sl_wire row, sl_error *err) {
    (void)context, (void)row, (void)err;
    return SL_OK;
}
