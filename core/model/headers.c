#include "model/headers.h"

#define NULL_SIZE UINT32_MAX

static void add_part(sl_buffer *headers, sl_bytes part) {
    SL_ASSERT(part.size < NULL_SIZE);
    uint32_t size = part.data != NULL ? (uint32_t)part.size : NULL_SIZE;
    sl_buffer_add(headers, (sl_bytes){(const char *)&size, sizeof size});
    if (part.data != NULL)
        sl_buffer_add(headers, part);
}

void sl_headers_add(sl_buffer *headers, sl_bytes name, sl_bytes value) {
    add_part(headers, name);
    add_part(headers, value);
}

size_t sl_headers_start(sl_buffer *headers, sl_bytes name) {
    sl_headers_add(headers, name, (sl_bytes){0});
    return headers->size;
}

void sl_headers_finish(sl_buffer *headers, size_t start) {
    SL_ASSERT(headers->size - start < NULL_SIZE);
    uint32_t size = (uint32_t)(headers->size - start);
    memcpy(headers->data + start - sizeof size, &size, sizeof size);
}

static sl_bytes take_part(sl_bytes *rest) {
    uint32_t size;
    SL_ASSERT(rest->size >= sizeof size);
    memcpy(&size, rest->data, sizeof size);
    *rest = sl_bytes_after(*rest, sizeof size);
    if (size == NULL_SIZE)
        return (sl_bytes){0};
    SL_ASSERT(rest->size >= size);
    sl_bytes part = {rest->data, size};
    *rest = sl_bytes_after(*rest, size);
    return part;
}

bool sl_headers_next(sl_bytes *rest, sl_bytes *name, sl_bytes *value) {
    if (rest->size == 0)
        return false;
    *name = take_part(rest);
    *value = take_part(rest);
    return true;
}
