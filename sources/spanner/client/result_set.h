/* Turns a stream of PartialResultSet messages into rows.
 *
 * A row that lies within one message is handed over in place. One that crosses messages, or has a
 * chunked value, is put together in a buffer, in time linear in its size. Resume tokens are
 * ignored: a caller resumes from its own position instead, which any server honours. Thread: one
 * user at a time. */
#pragma once

#include "base/error.h"
#include "base/shared_buffer.h"
#include "spanner/client/value.h"

enum {
    SL_RESULT_MAX_ROW_BYTES = 256 << 20, /* Spanner allows 100 MiB. */
    SL_RESULT_MAX_CHUNK_DEPTH = 16,      /* A change record is 7 deep. */
    SL_RESULT_VALUES_FIELD = 2,
};

/* Gives a row's values in order. A row has one for each field of the row type. */
static inline bool sl_row_next(sl_wire *row, sl_value *value) {
    sl_bytes message;
    if (!sl_wire_next_bytes(row, SL_RESULT_VALUES_FIELD, &message))
        return false;
    *value = sl_value_read(message);
    return true;
}

/* Arguments are borrowed until return. An error ends the result. */
typedef struct sl_result_handler {
    sl_status (*metadata)(void *context, sl_bytes metadata, sl_error *err); /* Once, first. */
    sl_status (*row)(void *context, sl_wire row, sl_error *err);
} sl_result_handler;

/* For a handler that has no use for one or the other. */
sl_status sl_result_ignore_metadata(void *context, sl_bytes metadata, sl_error *err);
sl_status sl_result_ignore_row(void *context, sl_wire row, sl_error *err);

/* A zeroed one is ready for a first message. */
typedef struct sl_result_set {
    size_t width; /* 0 until the metadata has come. */

    sl_buffer row;         /* The half-received row; has no memory while there is none. */
    size_t last_row_bytes; /* Of the last that was put together. */
    size_t whole_values;
    bool last_is_chunk;
    /* Where the headers of the row's last value, of its last element, and so on inwards begin.
     * These are the values that a next chunk may extend. */
    uint32_t open[SL_RESULT_MAX_CHUNK_DEPTH];
    size_t open_count;

    sl_shared_buffer *large_row; /* While a large row is handled, what holds it; otherwise NULL. */
} sl_result_set;

SL_MUST_USE sl_status sl_result_set_add(sl_result_set *result, sl_bytes message,
                                        const sl_result_handler *handler, void *context,
                                        sl_error *err);

static inline bool sl_result_set_is_mid_row(const sl_result_set *result) {
    return result->row.size > 0;
}

/* Drops any half-received row, and makes it ready for another result. */
void sl_result_set_free(sl_result_set *result);
