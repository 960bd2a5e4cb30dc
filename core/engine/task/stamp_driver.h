/* Makes a run's stampers, and keeps them told of the stream's tables, since a quiet table shows in
 * no record. Only task 0 does the latter, so that there is one set of stamps. Thread: the task's.
 */
#pragma once

#include "engine/reader/collector.h"
#include "engine/sink/stamper.h"

typedef struct sl_stamp_driver {
    sl_collector_shared *shared;
    /* NULL for a sink whose records tell no low watermark, and in a replay. */
    sl_stamper *stampers[SL_MAX_SINKS];

    int64_t interval_ms; /* The least of the sinks'; 0 if this run sends no stamps. */
    int64_t next_survey_ms;
    sl_time read_low_watermark; /* At the last step. */
} sl_stamp_driver;

/* `shared` must outlive it. */
sl_stamp_driver sl_stamp_driver_make(sl_collector_shared *shared);
/* After the sink runners are joined. */
void sl_stamp_driver_free(sl_stamp_driver *driver);

/* Reads the catalogue if that is due, and so may block. Fails as the table guard does. */
SL_MUST_USE sl_status sl_stamp_driver_step(sl_stamp_driver *driver, sl_time read_low_watermark,
                                           sl_error *err);
