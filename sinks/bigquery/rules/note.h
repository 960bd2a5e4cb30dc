/* A changelog's note: the streams that hold committed rows which may not be visible yet. A stored
 * format:
 *
 *     {"oldest_reader":1,"streams":[{"name":"projects/...","rows":120,"since_micros":17...}]}
 *
 * No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

typedef struct noted_stream {
    char *name;
    int64_t rows;         /* From its start. Later ones were never committed. */
    int64_t since_micros; /* The least commit time among those that may not be visible. */
} noted_stream;

/* Owns the names. A zeroed one is empty. */
typedef SL_VECTOR(noted_stream) stream_note;

void note_free(stream_note *note);
void note_encode(const stream_note *note, sl_buffer *out);
/* Adds to *note, on failure too. An empty text has no streams. */
SL_MUST_USE sl_status note_decode(sl_bytes text, stream_note *note, sl_error *err);
