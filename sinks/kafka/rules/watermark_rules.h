/* When a watermark is told. No I/O. Thread: one user. */
#pragma once

#include "spanline/sink.h"

/* The bounds on one sink's watermark records. */
enum { WATERMARK_MIN_INTERVAL_MS = 250, WATERMARK_BYTES_PER_MS = 64 };

/* Zeroed, it is that of a writer that has just been opened. */
typedef struct watermark_state {
    int64_t told_micros; /* The latest that consumers are known to have been told. */
    int64_t next_ms;     /* No record goes before this, but for the last. */
    bool has_compared;
} watermark_state;

bool watermark_rules_is_due(const watermark_state *state, int64_t micros, bool is_last,
                            int64_t now_ms);
void watermark_rules_note_told(watermark_state *state, int64_t micros, size_t record_bytes,
                               int64_t now_ms);

/* At least once, a watermark is told before the host saves the position, so the next writer can
 * start from a lower one. A record therefore also says which watermark was saved at the time. */
typedef struct told_watermark {
    int64_t micros, saved_micros;
} told_watermark;

/* Takes in the topic's latest record before `micros` is told, so that only a rewind goes back. */
void watermark_rules_compare(watermark_state *state, told_watermark latest, int64_t micros);
