#include "watermark_rules.h"

#include "base/macros.h"

bool watermark_rules_is_due(const watermark_state *state, int64_t micros, bool is_last,
                            int64_t now_ms) {
    return micros > state->told_micros && (is_last || now_ms >= state->next_ms);
}

void watermark_rules_note_told(watermark_state *state, int64_t micros, size_t record_bytes,
                               int64_t now_ms) {
    state->told_micros = micros;
    state->next_ms = now_ms + SL_MAX((int64_t)record_bytes / WATERMARK_BYTES_PER_MS,
                                     (int64_t)WATERMARK_MIN_INTERVAL_MS);
}

void watermark_rules_compare(watermark_state *state, told_watermark latest, int64_t micros) {
    /* Only a rewind starts below a saved position. A writer that falls behind later was replaced.
     */
    bool is_rewound = !state->has_compared && micros < latest.saved_micros;
    state->has_compared = true;
    if (!is_rewound)
        state->told_micros = SL_MAX(state->told_micros, latest.micros);
}
