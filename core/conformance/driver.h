/* Makes a trial's calls into the plugin, in the order that a sink runner does and through the
 * worker's own host table. Its functions fail as those of trial.h do. Thread: one user, in a child
 * process. */
#pragma once

#include "conformance/plugin_under_test.h"
#include "conformance/trial.h"
#include "engine/status/task_events.h"

/* It must not be moved. */
typedef struct sl_driver {
    sl_trial *trial;
    sl_life life;
    sl_subject subject;
    sl_samples samples;
    sl_task_events task_events;

    uint32_t call_counts[SL_CALL_COUNT];
    sl_sink_call call; /* The one under way. */
    sl_time call_start;
    sl_error answer;    /* What the plugin fills. */
    sl_error violation; /* A rule that it broke in a call to the host; or SL_OK. */
    bool must_fail;     /* The host has not kept a record that it refused. */
} sl_driver;

/* Loads and configures the plugin. Owns: the caller destroys the driver, on failure too. */
SL_MUST_USE sl_status sl_driver_init(sl_driver *driver, sl_trial *trial, sl_life life,
                                     sl_error *err);
/* Accepts a zeroed one. */
void sl_driver_destroy(sl_driver *driver);

/* From open to close. As a worker would, it starts again after SL_RETRY, though only a few times.
 */
SL_MUST_USE sl_status sl_driver_live(sl_driver *driver, sl_error *err);
SL_MUST_USE sl_status sl_driver_check(sl_driver *driver, sl_error *err);
SL_MUST_USE sl_status sl_driver_read_back(sl_driver *driver, sl_visitor *visit, void *state,
                                          sl_error *err);
