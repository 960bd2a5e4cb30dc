#include "conformance/trial.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os/file.h"
#include "conformance/child.h"
#include "conformance/sample_checkpoint.h"

const char *const sl_sink_call_names[SL_CALL_COUNT] = {[SL_CALL_OPEN] = "open",
                                                       [SL_CALL_FIRST_FLUSH] = "the first flush",
                                                       [SL_CALL_FIRST_PUBLISH] =
                                                           "the first publish",
                                                       [SL_CALL_WRITE] = "write",
                                                       [SL_CALL_FLUSH] = "flush",
                                                       [SL_CALL_PUBLISH] = "publish",
                                                       [SL_CALL_LAST_FLUSH] = "the last flush",
                                                       [SL_CALL_LAST_PUBLISH] = "the last publish",
                                                       [SL_CALL_CLOSE] = "close",
                                                       [SL_CALL_CHECK] = "check",
                                                       [SL_CALL_READ_BACK] = "read_back"};

sl_status sl_trial_new(sl_suite *suite, sl_sample_plan plan, sl_trial **out, sl_error *err) {
    sl_trial *trial = *out = sl_shared_alloc(sizeof *trial);
    uint32_t number = ++suite->trial_count;
    snprintf(plan.name, sizeof plan.name, "plugin-test-%08" PRIx32 "-%" PRIu32, suite->run_id,
             number);
    plan.start = suite->start;
    plan.has_commit_order = suite->facts->has_commit_order[plan.format];
    plan.rows = suite->facts->rows;
    plan.is_mirrored = suite->facts->is_mirror;
    trial->suite = suite;
    trial->plan = plan;
    snprintf(trial->scratch, sizeof trial->scratch, "%s/%" PRIu32, suite->directory, number);
    trial->committed = trial->offered = SL_NO_POSITION;
    return sl_make_directories(trial->scratch, err);
}

void sl_trial_free(sl_trial **trial) {
    if (*trial != NULL)
        sl_shared_free(*trial, sizeof **trial);
}
