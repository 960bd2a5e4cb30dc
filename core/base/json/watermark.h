/* For sinks that tell watermarks in a topic: which to tell, and their text.
 *
 * At least once, the host saves its position after a flush, and a crash in between would lower the
 * next run's watermark. So each is told by the flush after its own, when it is known to be saved.
 * No I/O or clock. Thread: one user. */
#pragma once

#include "base/bytes.h"

/* A zeroed one is that of a sink that has just opened. */
typedef struct sl_watermark_schedule {
    bool has_flushed;
    int64_t saved_micros; /* The previous flush's. */
    int64_t least_micros; /* The least that may be told. */
    int64_t next_ms;      /* None is due before this, but for a run's last. The sink sets it. */
} sl_watermark_schedule;

/* Whether this writer tells them. Each task knows the watermark of all, so one does. */
bool sl_watermark_is_told(const sl_setup *setup);

/* Call it once in each flush. Gives the watermark to tell now, or 0. */
int64_t sl_watermark_find_due(sl_watermark_schedule *schedule, const sl_commit *commit,
                              sl_delivery delivery, int64_t now_ms);
void sl_watermark_note_told(sl_watermark_schedule *schedule, int64_t micros, int64_t next_ms);

/* Each adds a JSON object. `offsets` is JSON too, or NULL for none. */
void sl_watermark_add_key(sl_buffer *out, const sl_setup *setup);
void sl_watermark_add_value(sl_buffer *out, const sl_setup *setup, int64_t micros,
                            const char *offsets);
