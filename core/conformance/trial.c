#include "conformance/trial.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os/file.h"
#include "base/os/thread.h"
#include "conformance/audit.h"
#include "conformance/child.h"
#include "conformance/driver.h"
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

sl_status sl_trial_new(sl_suite *suite, sl_script script, sl_trial **out, sl_error *err) {
    sl_trial *trial = *out = sl_shared_alloc(sizeof *trial);
    uint32_t number = ++suite->trial_count;
    snprintf(script.name, sizeof script.name, "plugin-test-%08" PRIx32 "-%" PRIu32, suite->run_id,
             number);
    script.start = suite->start;
    trial->suite = suite;
    trial->script = script;
    snprintf(trial->scratch, sizeof trial->scratch, "%s/%" PRIu32, suite->directory, number);
    trial->committed = trial->offered = SL_NO_POSITION;
    return sl_make_directories(trial->scratch, err);
}

void sl_trial_free(sl_trial **trial) {
    if (*trial != NULL)
        sl_shared_free(*trial, sizeof **trial);
}

/* One trial's part in a child process. */
typedef struct part {
    sl_trial *trial;
    sl_life life;
    uint32_t due;
    sl_status (*play)(struct part *self, sl_error *err);

    sl_driver driver;
    pthread_t thread;
    sl_error result;
} part;

typedef struct cast {
    part *items;
    size_t count;
} cast;

static void *play_part(void *argument) {
    part *self = argument;
    self->result.status = self->play(self, &self->result);
    return NULL;
}

/* As in a worker, plugins are loaded before any sink runs, and no sink runs on the main thread. */
static sl_status play_parts(void *argument, sl_error *err) {
    const cast *all = argument;
    const sl_suite_setup *setup = &all->items[0].trial->suite->setup;
    sl_status status = SL_OK;
    SL_FOR_EACH (each, all)
        if (status == SL_OK)
            status = sl_driver_init(&each->driver, each->trial, each->life, err);
    if (status == SL_OK) {
        setup->start_services();
        SL_FOR_EACH (each, all)
            each->thread = sl_thread_start("sl-sink", play_part, each);
        SL_FOR_EACH (each, all) {
            pthread_join(each->thread, NULL);
            if (status == SL_OK && each->result.status != SL_OK)
                status = (*err = each->result).status;
        }
        setup->stop_services();
    }
    SL_FOR_EACH (each, all)
        sl_driver_destroy(&each->driver);
    return status;
}

static sl_status run_cast(cast all, sl_error *err) {
    SL_FOR_EACH (each, &all)
        each->trial->failure.status = SL_OK;
    return sl_child_run(play_parts, &all, all.items[0].trial->suite->setup.timeout_ms, err);
}

static sl_status play_life(part *self, sl_error *err) {
    return sl_driver_live(&self->driver, err);
}

sl_status sl_trials_live(sl_trial *const *trials, size_t count, sl_life life, sl_error *err) {
    SL_ASSERT(count > 0 && count < SL_CHILD_MAX_THREADS);
    SL_AUTO_FREE part *parts = sl_alloc(count * sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = (part){.trial = trials[i], .life = life, .play = play_life};
    return run_cast((cast){parts, count}, err);
}

static sl_status play_check(part *self, sl_error *err) {
    return sl_driver_check(&self->driver, err);
}

sl_status sl_trial_check(sl_trial *trial, sl_error *err) {
    return run_cast((cast){&(part){.trial = trial, .play = play_check}, 1}, err);
}

static sl_status play_audit(part *self, sl_error *err) {
    const sl_trial *trial = self->trial;
    SL_AUTO(sl_audit_free) sl_audit audit = {.samples = &self->driver.samples};
    SL_TRY(sl_driver_read_back(&self->driver, sl_audit_visit, &audit, err));
    if (trial->failure.status != SL_OK)
        return SL_OK;
    bool is_exact = trial->suite->traits->delivery != SL_AT_LEAST_ONCE;
    sl_expectation expected = {.due = self->due,
                               .allowed = is_exact ? (uint32_t)SL_MAX(trial->committed, 0)
                                                   : trial->written,
                               .allows_repeats = !is_exact,
                               .refused = trial->refused};
    return sl_audit_judge(&audit, expected, err);
}

sl_status sl_trial_audit(sl_trial *trial, uint32_t due, sl_error *err) {
    part only = {.trial = trial, .life.until = trial->written, .due = due, .play = play_audit};
    return run_cast((cast){&only, 1}, err);
}
