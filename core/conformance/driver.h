/* Makes a trial's calls into the plugin, in the order that a sink runner does and through the
 * worker's own host table. Each function does so in a new child process. Thread: as the suite. */
#pragma once

#include "conformance/trial.h"

/* These fail if the plugin breaks a rule. A failure that the rules allow is left in the trial's
 * `failure`. */

/* One life for each trial, all at once on threads of one process. */
SL_MUST_USE sl_status sl_driver_live(sl_trial *const *trials, size_t count, sl_life life,
                                     sl_error *err);
/* Calls check, with no sink open. */
SL_MUST_USE sl_status sl_driver_check(sl_trial *trial, sl_error *err);
/* Calls read_back, and fails unless it shows at least the first `due` records, and nothing that the
 * sink's delivery forbids. */
SL_MUST_USE sl_status sl_driver_audit(sl_trial *trial, uint32_t due, sl_error *err);
