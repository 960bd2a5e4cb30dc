#include "note.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/json/writer.h"

enum { NOTE_VERSION = 1 };

void note_free(stream_note *note) {
    SL_FOR_EACH (stream, note)
        free(stream->name);
    free(note->items);
    *note = (stream_note){0};
}

void note_encode(const stream_note *note, sl_buffer *out) {
    sl_buffer_printf(out, "{\"oldest_reader\":%d,\"streams\":[", NOTE_VERSION);
    SL_FOR_EACH (stream, note) {
        sl_buffer_printf(out, "%s{\"name\":", stream > note->items ? "," : "");
        sl_json_add_string(out, sl_text(stream->name));
        sl_buffer_printf(out, ",\"rows\":%" PRId64 ",\"since_micros\":%" PRId64 "}", stream->rows,
                         stream->since_micros);
    }
    sl_buffer_add(out, SL_LITERAL("]}"));
}

static sl_status fail_damaged(sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "its saved list of BigQuery streams is damaged, or is from a newer spanline; "
                   "run that version, or restore state_dir");
}

sl_status note_decode(sl_bytes text, stream_note *note, sl_error *err) {
    if (text.size == 0)
        return SL_OK;
    json_auto_t *root = json_loadb(text.data, text.size, 0, NULL);
    int version;
    json_t *streams;
    if (json_unpack(root, "{s:i, s:o}", "oldest_reader", &version, "streams", &streams) != 0 ||
        version != NOTE_VERSION || !json_is_array(streams))
        return fail_damaged(err);
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const char *name;
        json_int_t rows, since_micros;
        if (json_unpack(json_array_get(streams, i), "{s:s, s:I, s:I}", "name", &name, "rows", &rows,
                        "since_micros", &since_micros) != 0 ||
            rows <= 0)
            return fail_damaged(err);
        *SL_PUSH(note) = (noted_stream){sl_strdup(name), rows, since_micros};
    }
    return SL_OK;
}
