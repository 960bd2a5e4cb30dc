#include "base/json/watermark.h"

#include "base/json/writer.h"
#include "base/text/timestamp.h"

enum { FRACTION_DIGITS = 6 };

bool sl_watermark_is_told(const sl_setup *setup) {
    return setup->task == 0 && setup->replay == NULL && !(setup->flags & SL_SETUP_NO_WATERMARK);
}

int64_t sl_watermark_find_due(sl_watermark_schedule *schedule, const sl_commit *commit,
                              sl_delivery delivery, int64_t now_ms) {
    int64_t micros = commit->watermark_micros;
    if (delivery == SL_AT_LEAST_ONCE) {
        /* An earlier run may have told this time, and this one may start just before it. */
        if (!schedule->has_flushed)
            schedule->least_micros = commit->complete_micros;
        schedule->has_flushed = true;
        micros = schedule->saved_micros;
        schedule->saved_micros = commit->watermark_micros;
    }
    return micros >= schedule->least_micros && (now_ms >= schedule->next_ms || commit->last)
               ? micros
               : 0;
}

void sl_watermark_note_told(sl_watermark_schedule *schedule, int64_t micros, int64_t next_ms) {
    schedule->least_micros = micros + 1;
    schedule->next_ms = next_ms;
}

static void open_object(sl_buffer *out, const sl_setup *setup) {
    sl_buffer_add(out, SL_LITERAL("{\"connector\":"));
    sl_json_add_string(out, sl_text(setup->connector));
    sl_buffer_add(out, SL_LITERAL(",\"sink\":"));
    sl_json_add_string(out, sl_text(setup->sink));
}

void sl_watermark_add_key(sl_buffer *out, const sl_setup *setup) {
    open_object(out, setup);
    sl_buffer_add_char(out, '}');
}

void sl_watermark_add_value(sl_buffer *out, const sl_setup *setup, int64_t micros,
                            const char *offsets) {
    sl_timestamp time = sl_time_to_timestamp(micros * SL_MICROSECOND);
    open_object(out, setup);
    sl_buffer_printf(out, ",\"watermark\":\"%s\"", sl_timestamp_format(time, FRACTION_DIGITS).text);
    if (offsets != NULL)
        sl_buffer_printf(out, ",\"offsets\":%s", offsets);
    sl_buffer_add_char(out, '}');
}
