/* Which watermarks to publish, and their text.
 *
 * The host saves its position after a flush, and a crash in between would lower the next run's
 * watermark. So each is published by the flush after its own, when it is known to be saved.
 * No I/O or clock. Thread: one user. */
#pragma once

#include "base/bytes.h"
#include "config.h"

enum { WATERMARK_INTERVAL_MS = 500 }; /* The least between two, but for a run's last. */

/* A zeroed one is that of a sink that has just opened. */
typedef struct watermark_schedule {
    bool has_flushed;
    int64_t saved_micros; /* The previous flush's. */
    int64_t least_micros; /* The least that may be published. */
    int64_t next_ms;
} watermark_schedule;

/* Call it at each flush. Gives the watermark to publish now, or 0. */
int64_t watermark_take_due(watermark_schedule *schedule, const sl_commit *commit, int64_t now_ms);

/* Whether this writer publishes them. Each task knows the watermark of all, so one does. */
bool watermark_is_published(const sl_setup *setup);
/* Each adds a JSON object. */
void watermark_add_key(sl_buffer *out, const sl_setup *setup);
void watermark_add_value(sl_buffer *out, const sl_setup *setup, int64_t micros);
