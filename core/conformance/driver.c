#include "conformance/driver.h"

#include <time.h>

#include "base/os/clock.h"
#include "conformance/child.h"
#include "conformance/random.h"
#include "conformance/sample_checkpoint.h"
#include "engine/sink/host.h"

enum { MAX_BATCH_RECORDS = 8, WRITES_PER_FLUSH = 2, MAX_ATTEMPTS = 4, RETRY_PAUSE_MS = 250 };

/* What one open, check or read_back may keep pointers into. It must not be moved. */
typedef struct session {
    sl_driver *driver;
    sl_context context;
    sl_setup setup;
    sl_sink *sink;
    uint32_t next; /* The serial to write. */
} session;

sl_status sl_driver_init(sl_driver *driver, sl_trial *trial, sl_life life, sl_error *err) {
    const sl_suite_setup *setup = &trial->suite->setup;
    *driver = (sl_driver){.trial = trial, .life = life};
    sl_task_events_init(&driver->task_events);
    SL_TRY(sl_subject_load(&driver->subject, setup->path, err));
    SL_TRY(sl_subject_configure(&driver->subject, setup->settings, trial->scratch, err));
    return sl_samples_make(&driver->samples, &trial->script, life.until, err);
}

void sl_driver_destroy(sl_driver *driver) {
    if (driver->trial == NULL)
        return;
    sl_samples_free(&driver->samples);
    sl_subject_free(&driver->subject);
    sl_task_events_destroy(&driver->task_events);
}

static const sl_sink_plugin *plugin_of(const sl_driver *driver) {
    return &driver->subject.plugin->table;
}

static sl_delivery delivery_of(const sl_driver *driver) {
    return driver->trial->suite->traits->delivery;
}

static uint32_t roll(const sl_driver *driver, uint64_t what, uint32_t bound) {
    return sl_dice(driver->trial->suite->setup.seed, driver->trial->epoch, what, bound);
}

/* Refusals -------------------------------------------------------------------------------------*/

static bool is_whole(const sl_samples *samples, const sl_encoded *given, const sl_record *record) {
    sl_bytes value = given->is_tombstone ? (sl_bytes){0} : sl_samples_bytes(samples, given->value);
    return sl_bytes_equal(record->table, given->table->name) &&
           record->operation == given->operation &&
           record->commit_micros == given->commit_time / SL_MICROSECOND &&
           sl_bytes_equal(record->key, sl_samples_bytes(samples, given->key)) &&
           sl_bytes_equal(record->value, value) && record->schema == given->schema &&
           sl_bytes_equal(record->format_key, sl_samples_bytes(samples, given->format_key)) &&
           record->key_schema == given->key_schema;
}

static sl_status take_refusal(void *owner, const sl_record *record, const char *reason,
                              sl_error *err) {
    sl_driver *driver = owner;
    sl_trial *trial = driver->trial;
    const sl_sample *sample = sl_samples_find(&driver->samples, record->id);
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
    const sl_script *script = &trial->script;
    *self = (session){.driver = driver,
                      .context = {.log.connector = script->name,
                                  .task_events = &driver->task_events,
                                  .on_refused = take_refusal,
                                  .owner = driver},
                      .setup = sl_subject_setup(&driver->subject, script->name, script->format,
                                                script->encoding)};
    self->setup.context = &self->context;
    self->setup.epoch = trial->epoch;
    if (trial->note_size > 0)
        self->setup.note =
            (sl_bytes){sl_bytes_dup((sl_bytes){trial->note, trial->note_size}), trial->note_size};
}

static void session_destroy(session *self) {
    sl_entries_free(&self->context.restored);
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
        sl_child_die_after(1 + driver->trial->call_ns[call] * roll(driver, call, SHARES) / SHARES);
    sl_child_enter(sl_sink_call_names[call]);
    driver->call_start = sl_clock_wall();
    return &driver->answer;
}

/* Fails if the call did. That was by the rules if the trial then has a failure. */
static sl_status end(sl_driver *driver, sl_status status, sl_error *err) {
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
    SL_TRY(sl_subject_check_answer(name, status, &driver->answer, err));
    if (status == SL_OK)
        return SL_OK;
    driver->must_fail = false;
    driver->trial->failure = driver->answer;
    sl_wrap(&driver->trial->failure, "%s failed", name);
    return (*err = driver->trial->failure).status;
}

static sl_status unless_by_the_rules(const sl_driver *driver, sl_status status) {
    return driver->trial->failure.status != SL_OK ? SL_OK : status;
}

static sl_status call_check(sl_driver *driver, sl_error *err) {
    SL_AUTO(session_destroy) session self;
    session_init(&self, driver);
    self.setup.tables = driver->trial->script.tables;
    self.setup.epoch++; /* What the next open would get. */
    return end(driver, plugin_of(driver)->check(&self.setup, begin(driver, SL_CALL_CHECK)), err);
}

sl_status sl_driver_check(sl_driver *driver, sl_error *err) {
    return unless_by_the_rules(driver, call_check(driver, err));
}

sl_status sl_driver_read_back(sl_driver *driver, sl_visitor *visit, void *state, sl_error *err) {
    SL_AUTO(session_destroy) session self;
    session_init(&self, driver);
    self.setup.tables = driver->trial->script.tables;
    sl_status status =
        plugin_of(driver)->read_back(&self.setup, visit, state, begin(driver, SL_CALL_READ_BACK));
    return unless_by_the_rules(driver, end(driver, status, err));
}

/* A life ---------------------------------------------------------------------------------------*/

static sl_status write_batch(session *self, uint32_t count, sl_error *err) {
    sl_driver *driver = self->driver;
    sl_record_batch *batch = sl_samples_pack(&driver->samples, self->next, self->next + count);
    self->next += count;
    driver->trial->written = SL_MAX(driver->trial->written, self->next);
    sl_status status = plugin_of(driver)->write(self->sink, &(sl_batch){batch, &batch->sinks[0]},
                                                begin(driver, SL_CALL_WRITE));
    /* So that a sink which still points at them delivers nonsense every time. */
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
        sl_bookmark_add_changes(&changes, from, self->next);
    }
    sl_commit commit = {.size = sizeof commit,
                        .last = call == SL_CALL_LAST_FLUSH,
                        .entries = changes.all.items,
                        .entry_count = changes.all.count};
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

/* Leaves at least the last write uncommitted. */
static sl_status write_all(session *self, sl_error *err) {
    sl_driver *driver = self->driver;
    const sl_life *life = &driver->life;
    for (uint32_t writes = 1; self->next < life->until; writes++) {
        uint32_t left = life->until - self->next;
        uint32_t count = 1 + roll(driver, SL_CALL_COUNT + self->next, MAX_BATCH_RECORDS);
        if (count >= left && life->ending == SL_END_INTERRUPTED)
            sl_task_events_stop(&driver->task_events);
        SL_TRY(write_batch(self, SL_MIN(count, left), err));
        if (count < left && (writes % WRITES_PER_FLUSH == 0 || self->context.flush_requested))
            SL_TRY(commit(self, SL_CALL_FLUSH, SL_CALL_PUBLISH, err));
    }
    return SL_OK;
}

static sl_status use_open_sink(session *self, sl_error *err) {
    sl_driver *driver = self->driver;
    sl_trial *trial = driver->trial;
    if (delivery_of(driver) == SL_TRANSACTIONAL)
        SL_TRY(sl_bookmark_recognise(&self->context.restored, trial->committed, trial->offered,
                                     &trial->committed, err));
    self->next = (uint32_t)SL_MAX(trial->committed, 0);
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
    SL_TRY(end(driver, plugin->open(&self.setup, &self.sink, begin(driver, SL_CALL_OPEN)), err));

    sl_status status = use_open_sink(&self, err);
    begin(driver, SL_CALL_CLOSE);
    plugin->close(self.sink);
    sl_error later;
    if (end(driver, SL_OK, &later) != SL_OK && status == SL_OK)
        return (*err = later).status;
    return status;
}

sl_status sl_driver_live(sl_driver *driver, sl_error *err) {
    sl_status status = attempt(driver, err);
    for (int attempts = 1; attempts < MAX_ATTEMPTS && driver->trial->failure.status == SL_RETRY &&
                           !atomic_load(&driver->task_events.stopping);
         attempts++) {
        sl_log(NULL, SL_LOG_WARN, "%s; trying again", driver->trial->failure.message);
        nanosleep(&(struct timespec){.tv_nsec = RETRY_PAUSE_MS * SL_MILLISECOND}, NULL);
        status = attempt(driver, err);
    }
    return unless_by_the_rules(driver, status);
}
