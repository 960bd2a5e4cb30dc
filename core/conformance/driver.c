#include "conformance/driver.h"

#include <time.h>

#include "base/os/clock.h"
#include "conformance/audit.h"
#include "conformance/child.h"
#include "conformance/plugin_under_test.h"
#include "conformance/sample_checkpoint.h"
#include "engine/sink/host.h"
#include "engine/status/task_events.h"
#include "model/headers.h"

enum { MAX_BATCH_RECORDS = 8, WRITES_PER_FLUSH = 2, MAX_ATTEMPTS = 4, RETRY_PAUSE_MS = 250 };

/* It must not be moved. */
typedef struct sl_driver {
    sl_trial *trial;
    sl_life life;
    uint32_t due; /* For an audit. */
    sl_status (*job)(struct sl_driver *driver, sl_error *err);

    pthread_t thread;
    sl_error result;
    sl_plugin_under_test tested;
    sl_sample_records samples;
    sl_task_events task_events;

    uint32_t call_counts[SL_CALL_COUNT];
    sl_sink_call call; /* The one under way. */
    sl_time call_start;
    sl_error answer;    /* What the plugin fills. */
    sl_error violation; /* A rule that it broke in a call to the host; or SL_OK. */
    bool must_fail;     /* The host has not kept a record that it refused. */
} sl_driver;

/* What one open, check or read_back may keep pointers into. It must not be moved. */
typedef struct session {
    sl_driver *driver;
    sl_context context;
    sl_setup setup;
    sl_sink *sink;
    uint32_t next; /* The serial to write. */
} session;

static sl_status driver_init(sl_driver *driver, sl_error *err) {
    const sl_trial *trial = driver->trial;
    const sl_suite_setup *setup = &trial->suite->setup;
    sl_task_events_init(&driver->task_events);
    SL_TRY(sl_plugin_under_test_load(&driver->tested, setup->path, err));
    SL_TRY(sl_plugin_under_test_configure(&driver->tested, setup->settings, trial->scratch, err));
    return sl_sample_records_make(&driver->samples, &trial->plan, driver->life.until, err);
}

static void driver_destroy(sl_driver *driver) {
    sl_sample_records_free(&driver->samples);
    sl_plugin_under_test_free(&driver->tested);
    sl_task_events_destroy(&driver->task_events);
}

static const sl_sink_plugin *plugin_of(const sl_driver *driver) {
    return &driver->tested.plugin->table;
}

static sl_delivery delivery_of(const sl_driver *driver) {
    return driver->trial->suite->facts->delivery;
}

static uint32_t draw(const sl_driver *driver, uint64_t what, uint32_t bound) {
    return sl_suite_random(driver->trial->suite, driver->trial->epoch, what, bound);
}

/* Refusals -------------------------------------------------------------------------------------*/

static bool is_whole(const sl_sample_records *samples, const sl_encoded *given,
                     const sl_record *record) {
    sl_bytes value =
        given->is_tombstone ? (sl_bytes){0} : sl_sample_records_bytes(samples, given->value);
    sl_bytes headers = sl_sample_records_bytes(samples, given->routing), name, route = {0};
    sl_headers_next(&headers, &name, &route);
    return sl_bytes_equal(record->route, route) && sl_bytes_equal(record->headers, headers) &&
           sl_bytes_equal(record->table, given->table->name) &&
           record->operation == given->operation &&
           record->commit_micros == given->commit_time / SL_MICROSECOND &&
           sl_bytes_equal(record->key, sl_sample_records_bytes(samples, given->key)) &&
           sl_bytes_equal(record->value, value) && record->schema == given->schema &&
           sl_bytes_equal(record->format_key,
                          sl_sample_records_bytes(samples, given->format_key)) &&
           record->key_schema == given->key_schema;
}

static sl_status take_refusal(void *owner, const sl_record *record, const char *reason,
                              sl_error *err) {
    sl_driver *driver = owner;
    sl_trial *trial = driver->trial;
    const sl_sample *sample = sl_sample_records_find(&driver->samples, record->id);
    if (sample == NULL || !is_whole(&driver->samples, &sample->record, record))
        sl_fail(
            &driver->violation, SL_FATAL,
            "it did not pass refuse the whole record, so the dead letter could not be replayed");
    else if (reason == NULL || *reason == '\0')
        sl_fail(&driver->violation, SL_FATAL, "it gave refuse no reason");
    else if (!trial->may_refuse)
        sl_fail(&driver->violation, SL_FATAL, "it refused an ordinary record: %s", reason);
    if (sample == NULL || driver->violation.status != SL_OK)
        return (*err = driver->violation).status;

    driver->must_fail = driver->life.stops_on_refusal;
    if (driver->must_fail)
        return sl_fail(err, SL_FATAL, "cannot take a record: %s", reason);
    bool *refused = &trial->refused[sample - driver->samples.items];
    trial->refusal_count += !*refused;
    *refused = true;
    return SL_OK;
}

/* Single calls ---------------------------------------------------------------------------------*/

static void session_init(session *self, sl_driver *driver) {
    const sl_trial *trial = driver->trial;
    const sl_sample_plan *plan = &trial->plan;
    *self = (session){.driver = driver,
                      .context = {.log.connector = plan->name,
                                  .task_events = &driver->task_events,
                                  .on_refused = take_refusal,
                                  .owner = driver},
                      .setup = sl_plugin_under_test_setup(&driver->tested, plan->name, plan->format,
                                                          plan->encoding)};
    self->setup.context = &self->context;
    self->context.tables = &self->setup.tables;
    SL_FOR_EACH (table, &driver->samples.table_schemas)
        sl_context_add_table_schema(&self->context, *table);
    self->setup.epoch = trial->epoch;
    if (trial->note_size > 0)
        self->setup.note =
            (sl_bytes){sl_bytes_dup((sl_bytes){trial->note, trial->note_size}), trial->note_size};
}

static void session_destroy(session *self) {
    sl_context_destroy(&self->context);
    free((char *)self->setup.note.data);
}

static bool is_fatal_call(const sl_driver *driver) {
    const sl_crash *crash = &driver->life.crash;
    return crash->call == driver->call && crash->skipped == driver->call_counts[driver->call];
}

/* Gives the error for the plugin to fill. */
static sl_error *begin(sl_driver *driver, sl_sink_call call) {
    enum { SHARES = 100 };
    driver->call = call;
    driver->answer.message[0] = '\0';
    if (is_fatal_call(driver) && driver->life.crash.moment == SL_BEFORE)
        sl_child_die();
    if (is_fatal_call(driver) && driver->life.crash.moment == SL_DURING)
        sl_child_die_after(1 + driver->trial->call_ns[call] * draw(driver, call, SHARES) / SHARES);
    if (is_fatal_call(driver) && driver->life.crash.moment == SL_AT_STEP &&
        sl_steps_die_before(driver->life.crash.step, &driver->trial->step_threads,
                            &driver->trial->step_failure) != SL_OK)
        sl_child_die();
    sl_child_enter(sl_sink_call_names[call]);
    driver->call_start = sl_clock_wall();
    return &driver->answer;
}

/* Fails if the call did. A failure that the rules allow is also put in the trial's `failure`. */
static sl_status end(sl_driver *driver, sl_status status, sl_error *err) {
    driver->trial->fatal_call_returned = is_fatal_call(driver);
    if (is_fatal_call(driver))
        sl_child_die();
    sl_child_leave();
    const char *name = sl_sink_call_names[driver->call];
    driver->call_counts[driver->call]++;
    driver->trial->call_ns[driver->call] = SL_MAX(sl_clock_wall() - driver->call_start, 0);

    if (driver->violation.status != SL_OK)
        return (*err = driver->violation).status;
    if (driver->must_fail && status == SL_OK)
        return sl_fail(err, SL_FATAL,
                       "%s went on after refuse had failed, which loses the record; return "
                       "refuse's status",
                       name);
    SL_TRY(sl_plugin_under_test_answer(name, status, &driver->answer, err));
    if (status == SL_OK)
        return SL_OK;
    driver->must_fail = false;
    driver->trial->failure = driver->answer;
    sl_wrap(&driver->trial->failure, "%s failed", name);
    return (*err = driver->trial->failure).status;
}

static sl_status call_check(sl_driver *driver, sl_error *err) {
    SL_AUTO(session_destroy) session self;
    session_init(&self, driver);
    self.setup.tables = driver->trial->plan.tables;
    self.setup.epoch++; /* What the next open would get. */
    return end(driver, plugin_of(driver)->check(&self.setup, begin(driver, SL_CALL_CHECK)), err);
}

static sl_status call_read_back(sl_driver *driver, sl_error *err) {
    const sl_trial *trial = driver->trial;
    SL_AUTO(sl_audit_free) sl_audit audit = {.samples = &driver->samples};
    SL_AUTO(session_destroy) session self;
    session_init(&self, driver);
    self.setup.tables = driver->trial->plan.tables;
    sl_status status = plugin_of(driver)->read_back(&self.setup, sl_audit_visit, &audit,
                                                    begin(driver, SL_CALL_READ_BACK));
    SL_TRY(end(driver, status, err));
    bool is_exact = trial->suite->facts->delivery != SL_AT_LEAST_ONCE;
    sl_expectation expected = {.due = driver->due,
                               .allowed = is_exact ? (uint32_t)SL_MAX(trial->committed, 0)
                                                   : trial->written,
                               .allows_repeats = !is_exact,
                               .is_mirrored = trial->plan.is_mirrored,
                               .refused = trial->refused};
    return sl_audit_judge(&audit, expected, err);
}

/* A life ---------------------------------------------------------------------------------------*/

static sl_status write_batch(session *self, uint32_t count, sl_error *err) {
    sl_driver *driver = self->driver;
    sl_record_batch *batch =
        sl_sample_records_pack(&driver->samples, self->next, self->next + count);
    self->next += count;
    driver->trial->written = SL_MAX(driver->trial->written, self->next);
    sl_status status = plugin_of(driver)->write(self->sink, &(sl_batch){batch, &batch->sinks[0]},
                                                begin(driver, SL_CALL_WRITE));
    /* Wipe the records, so that a sink which kept pointers into them always fails its audit. */
    explicit_bzero(batch->bytes.data, batch->bytes.size);
    sl_record_batch_free(batch);
    return end(driver, status, err);
}

static sl_status flush(session *self, sl_sink_call call, sl_bytes *note, sl_error *err) {
    sl_driver *driver = self->driver;
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    if (delivery_of(driver) == SL_TRANSACTIONAL) {
        /* The first commit of a life is the whole checkpoint. */
        int64_t from = call == SL_CALL_FIRST_FLUSH ? SL_NO_POSITION : driver->trial->committed;
        sl_sample_checkpoint_add_changes(&changes, from, self->next);
    }
    int64_t next_micros =
        sl_sample_plan_commit_time(&driver->trial->plan, self->next) / SL_MICROSECOND;
    sl_commit commit = {.size = sizeof commit,
                        .last = call == SL_CALL_LAST_FLUSH,
                        .entries = changes.all.items,
                        .entry_count = changes.all.count,
                        .complete_micros = next_micros,
                        .watermark_micros = next_micros - 1};
    driver->trial->offered = self->next;
    self->context.flush_requested = false;
    SL_TRY(end(driver, plugin_of(driver)->flush(self->sink, &commit, begin(driver, call)), err));

    *note = delivery_of(driver) == SL_STAGED ? commit.note : (sl_bytes){0};
    if (delivery_of(driver) == SL_STAGED && (note->size == 0 || note->size > SL_NOTE_MAX_BYTES))
        return sl_fail(err, SL_FATAL, "%s gave a note of %zu bytes, not 1 to %u",
                       sl_sink_call_names[call], note->size, SL_NOTE_MAX_BYTES);
    return SL_OK;
}

static sl_status flush_and_save(session *self, sl_sink_call call, sl_error *err) {
    sl_trial *trial = self->driver->trial;
    sl_bytes note;
    SL_TRY(flush(self, call, &note, err));
    trial->committed = self->next;
    trial->note_size = note.size;
    if (note.size > 0)
        memcpy(trial->note, note.data, note.size);
    return SL_OK;
}

static sl_status commit(session *self, sl_sink_call flush_call, sl_sink_call publish_call,
                        sl_error *err) {
    sl_driver *driver = self->driver;
    SL_TRY(flush_and_save(self, flush_call, err));
    if (delivery_of(driver) != SL_STAGED)
        return SL_OK;
    return end(driver, plugin_of(driver)->publish(self->sink, begin(driver, publish_call)), err);
}

/* Leaves at least the last write uncommitted. A write may end within a transaction, but a flush
 * waits for its end. */
static sl_status write_all(session *self, sl_error *err) {
    sl_driver *driver = self->driver;
    const sl_life *life = &driver->life;
    const sl_sample_plan *plan = &driver->trial->plan;
    for (uint32_t writes = 1; self->next < life->until; writes++) {
        uint32_t left = life->until - self->next;
        uint32_t count = 1 + draw(driver, SL_CALL_COUNT + self->next, MAX_BATCH_RECORDS);
        if (writes % WRITES_PER_FLUSH == 0 || self->context.flush_requested)
            count = sl_sample_plan_boundary(plan, self->next + count) - self->next;
        if (count >= left && life->ending == SL_END_INTERRUPTED)
            sl_task_events_stop(&driver->task_events);
        SL_TRY(write_batch(self, SL_MIN(count, left), err));
        if (count < left && self->next == sl_sample_plan_boundary(plan, self->next) &&
            (writes % WRITES_PER_FLUSH == 0 || self->context.flush_requested))
            SL_TRY(commit(self, SL_CALL_FLUSH, SL_CALL_PUBLISH, err));
    }
    return SL_OK;
}

static sl_status use_open_sink(session *self, sl_error *err) {
    sl_driver *driver = self->driver;
    sl_trial *trial = driver->trial;
    if (delivery_of(driver) == SL_TRANSACTIONAL)
        SL_TRY(sl_sample_checkpoint_recognise(&self->context.restored, trial->committed,
                                              trial->offered, &trial->committed, err));
    self->next = (uint32_t)SL_MAX(trial->committed, 0);
    if (driver->life.max_records > 0)
        driver->life.until =
            SL_MIN(driver->life.until,
                   sl_sample_plan_boundary(&trial->plan, self->next + driver->life.max_records));
    SL_TRY(commit(self, SL_CALL_FIRST_FLUSH, SL_CALL_FIRST_PUBLISH, err));
    if (self->next == driver->life.until) /* The timer comes also when no records do. */
        SL_TRY(commit(self, SL_CALL_FLUSH, SL_CALL_PUBLISH, err));
    SL_TRY(write_all(self, err));
    if (driver->life.runs_check)
        SL_TRY(call_check(driver, err));

    switch (driver->life.ending) {
    case SL_END_UNFLUSHED:
        return SL_OK;
    case SL_END_UNSAVED:
        return flush(self, SL_CALL_FLUSH, &(sl_bytes){0}, err);
    case SL_END_UNPUBLISHED:
        return flush_and_save(self, SL_CALL_FLUSH, err);
    case SL_END_FINISHED:
    case SL_END_INTERRUPTED:
        break;
    }
    return commit(self, SL_CALL_LAST_FLUSH, SL_CALL_LAST_PUBLISH, err);
}

static sl_status attempt(sl_driver *driver, sl_error *err) {
    const sl_sink_plugin *plugin = plugin_of(driver);
    driver->trial->failure.status = SL_OK;
    driver->trial->epoch++;
    SL_AUTO(session_destroy) session self;
    session_init(&self, driver);
    const sl_sample_plan *plan = &driver->trial->plan;
    if (plan->rows != SL_WANTS_ENCODED && !plan->hides_tables)
        self.setup.tables = plan->tables;
    SL_TRY(end(driver, plugin->open(&self.setup, &self.sink, begin(driver, SL_CALL_OPEN)), err));

    sl_status status = use_open_sink(&self, err);
    begin(driver, SL_CALL_CLOSE);
    plugin->close(self.sink);
    sl_error later;
    if (end(driver, SL_OK, &later) != SL_OK && status == SL_OK)
        return (*err = later).status;
    return status;
}

/* From open to close. As a worker would, it starts again after SL_RETRY, but only a few times. */
static sl_status live(sl_driver *driver, sl_error *err) {
    sl_status status = attempt(driver, err);
    for (int attempts = 1; attempts < MAX_ATTEMPTS && driver->trial->failure.status == SL_RETRY &&
                           !atomic_load(&driver->task_events.stopping);
         attempts++) {
        sl_log(NULL, SL_LOG_WARN, "%s; trying again", driver->trial->failure.message);
        nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE_MS * SL_MILLISECOND}, NULL);
        status = attempt(driver, err);
    }
    return status;
}

/* The child process ----------------------------------------------------------------------------*/

typedef struct driver_list {
    sl_driver *items;
    size_t count;
} driver_list;

static void *run_job(void *argument) {
    sl_driver *driver = argument;
    sl_status status = driver->job(driver, &driver->result);
    /* A call that fails by the rules is for the check to judge. */
    driver->result.status = driver->trial->failure.status != SL_OK ? SL_OK : status;
    return NULL;
}

/* As in a worker, plugins are loaded before any sink runs, and no sink runs on the main thread. */
static sl_status run_jobs(void *argument, sl_error *err) {
    const driver_list *all = argument;
    const sl_suite_setup *setup = &all->items[0].trial->suite->setup;
    sl_status status = SL_OK;
    size_t loaded = 0;
    while (status == SL_OK && loaded < all->count)
        status = driver_init(&all->items[loaded++], err);
    if (status == SL_OK) {
        setup->start_services();
        SL_FOR_EACH (each, all)
            each->thread = sl_thread_start("sl-sink", run_job, each);
        SL_FOR_EACH (each, all) {
            pthread_join(each->thread, NULL);
            if (status == SL_OK && each->result.status != SL_OK)
                status = (*err = each->result).status;
        }
        setup->stop_services();
    }
    for (size_t i = 0; i < loaded; i++)
        driver_destroy(&all->items[i]);
    return status;
}

static sl_status run_in_child(sl_driver *drivers, size_t count, sl_error *err) {
    driver_list all = {drivers, count};
    SL_FOR_EACH (each, &all)
        each->trial->failure.status = SL_OK;
    return sl_child_run(run_jobs, &all, drivers->trial->suite->setup.timeout_ms, err);
}

sl_status sl_driver_live(sl_trial *const *trials, size_t count, sl_life life, sl_error *err) {
    SL_ASSERT(count > 0 && count < SL_CHILD_MAX_THREADS);
    SL_AUTO_FREE sl_driver *drivers = sl_alloc(count * sizeof *drivers);
    for (size_t i = 0; i < count; i++) {
        drivers[i] = (sl_driver){.trial = trials[i], .life = life, .job = live};
        drivers[i].life.until = sl_sample_plan_boundary(&trials[i]->plan, life.until);
    }
    return run_in_child(drivers, count, err);
}

sl_status sl_driver_check(sl_trial *trial, sl_error *err) {
    return run_in_child(&(sl_driver){.trial = trial, .job = call_check}, 1, err);
}

sl_status sl_driver_audit(sl_trial *trial, uint32_t due, sl_error *err) {
    sl_driver driver = {
        .trial = trial, .life.until = trial->written, .due = due, .job = call_read_back};
    return run_in_child(&driver, 1, err);
}
