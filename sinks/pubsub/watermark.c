#include "watermark.h"

#include "base/json/writer.h"
#include "base/text/timestamp.h"

enum { FRACTION_DIGITS = 6 };

int64_t watermark_take_due(watermark_schedule *schedule, const sl_commit *commit, int64_t now_ms) {
    /* An earlier run may have published this time, and this one may start just before it. */
    if (!schedule->has_flushed)
        schedule->least_micros = SL_MAX(commit->complete_micros, 1);
    schedule->has_flushed = true;

    int64_t micros = schedule->saved_micros;
    schedule->saved_micros = commit->watermark_micros;
    if (micros < schedule->least_micros || (now_ms < schedule->next_ms && !commit->last))
        return 0;
    schedule->least_micros = micros + 1;
    schedule->next_ms = now_ms + WATERMARK_INTERVAL_MS;
    return micros;
}

bool watermark_is_published(const sl_setup *setup) {
    const pubsub_config *config = setup->config;
    return config->watermark_topic != NULL && setup->task == 0 && setup->replay == NULL;
}

static void open_object(sl_buffer *out, const sl_setup *setup) {
    sl_buffer_add(out, SL_LITERAL("{\"connector\":"));
    sl_json_add_string(out, sl_text(setup->connector));
    sl_buffer_add(out, SL_LITERAL(",\"sink\":"));
    sl_json_add_string(out, sl_text(setup->sink));
}

void watermark_add_key(sl_buffer *out, const sl_setup *setup) {
    open_object(out, setup);
    sl_buffer_add_char(out, '}');
}

void watermark_add_value(sl_buffer *out, const sl_setup *setup, int64_t micros) {
    sl_timestamp time = sl_time_to_timestamp(micros * SL_MICROSECOND);
    open_object(out, setup);
    sl_buffer_printf(out, ",\"watermark\":\"%s\"}",
                     sl_timestamp_format(time, FRACTION_DIGITS).text);
}
