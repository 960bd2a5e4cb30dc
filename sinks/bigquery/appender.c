#include "appender.h"

#include "base/os/clock.h"
#include "job.h"
#include "rpc/grpc/loop.h"

enum {
    CONNECT_INTERVAL_MS = 10, /* A burst of connections would make gRPC start threads. */
    IDLE_CONNECTION_MS = 60000,
    INTERRUPT_CHECK_MS = 50,
    SILENCE_MS = 2000, /* A longer wait for any reply is reported as trouble. */
    WARNING_INTERVAL_MS = 10000,
    ATTEMPTS_PER_RETRY_TIMEOUT = 4,
    LONGEST_ATTEMPT_MS = 60000,
    SLOWEST_BYTES_PER_MS = 256, /* A request's size adds to its time at this rate. */
    LONGEST_FREEZE_HOURS = BIGQUERY_DELETES_KEPT_HOURS / 4,
};

/* One place in the pool. */
typedef struct slot {
    connection connection;
    bool is_open;
    job *job;        /* The one in flight, or NULL. */
    int64_t used_ms; /* When that began, or the last one ended. */
} slot;

struct appender {
    table_set *tables;
    bigquery_context context;
    sl_loop *loop;
    slot *slots;
    size_t slot_count, busy_slots;
    int64_t next_connect_ms;

    TAILQ_HEAD(, job) queue; /* Those that are not in flight. */
    size_t bytes;            /* Of all batches. */

    sl_time drained_at;
    int64_t heard_ms, next_warning_ms;
    bool is_troubled;
};

appender *appender_new(table_set *tables) {
    appender *self = sl_alloc(sizeof *self);
    bigquery_context context = tables->client->context;
    size_t count = (size_t)context.config->max_connections;
    *self = (appender){.tables = tables,
                       .context = context,
                       .loop = sl_rpc_loop_new(),
                       .slots = sl_alloc(count * sizeof(slot)),
                       .slot_count = count,
                       .drained_at = sl_clock_wall()};
    TAILQ_INIT(&self->queue);
    for (size_t i = 0; i < count; i++)
        self->slots[i].connection =
            (connection){.loop = self->loop, .service = tables->client->storage};
    return self;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_SLOT(each, self)                                                                  \
    for (slot *each = (self)->slots; each < (self)->slots + (self)->slot_count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

void appender_destroy(appender *self) {
    if (self == NULL)
        return;
    FOR_EACH_SLOT (each, self) {
        connection_close(&each->connection);
        if (each->job != NULL)
            job_free(each->job);
    }
    for (job *next, *left = TAILQ_FIRST(&self->queue); left != NULL; left = next) {
        next = TAILQ_NEXT(left, link);
        job_free(left);
    }
    SL_FOR_EACH (table, &self->tables->all)
        batch_free((*table)->filling);
    self->loop->destroy(self->loop);
    free(self->slots);
    free(self);
}

/* Trouble --------------------------------------------------------------------------------------*/

/* NULL if no job has any. */
static const char *find_trouble(const appender *self) {
    const job *queued;
    TAILQ_FOREACH (queued, &self->queue, link)
        if (queued->trouble != NULL)
            return queued->trouble;
    FOR_EACH_SLOT (each, self)
        if (each->job != NULL && each->job->trouble != NULL)
            return each->job->trouble;
    return NULL;
}

static void report_trouble(appender *self, const char *cause) {
    const bigquery_context *context = &self->context;
    context->host->report_trouble(context->host_context, cause);
    self->is_troubled = cause != NULL;
    if (cause != NULL && sl_clock_ms() >= self->next_warning_ms) {
        context->host->log(context->host_context, SL_LOG_WARN, "%s", cause);
        self->next_warning_ms = sl_clock_ms() + WARNING_INTERVAL_MS;
    }
}

/* Starting requests ----------------------------------------------------------------------------*/

/* How well an idle connection suits a job; more is better. A call that writes to one of a
 * changelog's streams can serve no other, so it is better to open a connection than to end it. */
enum { SUITS_NOT, SUITS_IF_ENDED, SUITS_IF_OPENED, SUITS, SUITS_BEST };

static int suitability(const slot *candidate, const job *next) {
    const char *stream = candidate->connection.stream;
    if (candidate->job != NULL)
        return SUITS_NOT;
    if (!candidate->is_open)
        return SUITS_IF_OPENED;
    if (next->stream == NULL || stream == NULL)
        return SUITS;
    return stream == next->stream->name ? SUITS_BEST : SUITS_IF_ENDED;
}

/* NULL if the job must wait. */
static slot *choose_slot(const appender *self, const job *next, int64_t now_ms) {
    slot *best = self->slots;
    FOR_EACH_SLOT (each, self)
        if (suitability(each, next) > suitability(best, next))
            best = each;
    return best->job == NULL && (best->is_open || now_ms >= self->next_connect_ms) ? best : NULL;
}

/* Lowers *wake_ms to when it should be called again. */
static sl_status start_requests(appender *self, int64_t *wake_ms, sl_error *err) {
    int64_t now_ms = sl_clock_ms();
    for (job *following, *next = TAILQ_FIRST(&self->queue);
         next != NULL && self->busy_slots < self->slot_count; next = following) {
        following = TAILQ_NEXT(next, link);
        if (next->due_ms > now_ms) {
            *wake_ms = SL_MIN(*wake_ms, next->due_ms);
            continue;
        }
        job_take_stream(next);
        slot *chosen = choose_slot(self, next, now_ms);
        if (chosen == NULL) {
            *wake_ms = SL_MIN(*wake_ms, self->next_connect_ms);
            break;
        }
        SL_TRY(sl_google_service_authorize(self->tables->client->storage, err));
        if (!chosen->is_open)
            self->next_connect_ms = now_ms + CONNECT_INTERVAL_MS;
        if (self->busy_slots++ == 0)
            self->heard_ms = now_ms;
        TAILQ_REMOVE(&self->queue, next, link);
        chosen->is_open = true;
        chosen->job = next;
        chosen->used_ms = now_ms;
        job_start(next, &chosen->connection);
    }
    return SL_OK;
}

/* Replies --------------------------------------------------------------------------------------*/

static sl_status settle(appender *self, slot *ended, sl_error *err) {
    job *settled = ended->job;
    job_outcome outcome;
    SL_TRY(job_settle(settled, &ended->connection, self->tables, &outcome, err));
    ended->job = NULL;
    ended->used_ms = self->heard_ms = sl_clock_ms();
    self->busy_slots--;
    if (outcome == JOB_DONE) {
        self->bytes -= settled->bytes;
        job_free(settled);
    } else {
        TAILQ_INSERT_HEAD(&self->queue, settled, link);
    }
    if (outcome == JOB_AGAIN_ON_NEW_CALL)
        FOR_EACH_SLOT (each, self)
            if (each->job == NULL)
                connection_end_appends(&each->connection);
    if (self->is_troubled || outcome != JOB_DONE)
        report_trouble(self, find_trouble(self));
    return SL_OK;
}

/* A worker that was frozen could send an old row after BigQuery has forgotten its later DELETE.
 * Opening the sink again shows whether it still has the task. Only the wall clock counts the time
 * for which a machine was suspended, and a jump in it costs just that retry. */
static sl_status check_not_frozen(const appender *self, sl_error *err) {
    if (sl_clock_wall() - self->drained_at > LONGEST_FREEZE_HOURS * 3600 * SL_SECOND)
        return sl_fail(err, SL_RETRY, "over %d hours have passed since its last commit",
                       LONGEST_FREEZE_HOURS);
    return SL_OK;
}

/* Waits for an event until `wake_ms` at the latest. */
static sl_status step(appender *self, int64_t wake_ms, sl_error *err) {
    SL_TRY(check_not_frozen(self, err));
    SL_TRY(start_requests(self, &wake_ms, err));
    self->loop->run(self->loop, wake_ms);
    FOR_EACH_SLOT (each, self)
        if (each->job != NULL && !each->connection.is_awaited)
            SL_TRY(settle(self, each, err));
    return SL_OK;
}

sl_status appender_poll(appender *self, sl_error *err) {
    return self->busy_slots > 0 || !TAILQ_EMPTY(&self->queue) ? step(self, 0, err) : SL_OK;
}

/* Waiting --------------------------------------------------------------------------------------*/

/* Time counts only from `since_ms`, when the wait began, since nothing moved before. */
static void watch_for_silence(appender *self, int64_t since_ms) {
    int64_t now_ms = sl_clock_ms();
    int64_t attempt_ms = SL_MIN(self->context.config->retry_timeout_ms / ATTEMPTS_PER_RETRY_TIMEOUT,
                                LONGEST_ATTEMPT_MS);
    FOR_EACH_SLOT (each, self) {
        if (each->job == NULL || !each->connection.is_awaited)
            continue;
        size_t size = each->job->batch != NULL ? each->job->batch->wire.size : 0;
        if (now_ms - SL_MAX(each->used_ms, since_ms) >
            attempt_ms + (int64_t)(size / SLOWEST_BYTES_PER_MS))
            connection_give_up(&each->connection, GRPC_STATUS_DEADLINE_EXCEEDED,
                               "no answer in time");
    }
    if (self->busy_slots > 0 && !self->is_troubled &&
        now_ms - SL_MAX(self->heard_ms, since_ms) > SILENCE_MS) {
        SL_AUTO_FREE char *cause = sl_format("no answer from BigQuery at %s",
                                             self->tables->client->storage->endpoint.target);
        report_trouble(self, cause);
    }
}

static sl_status wait_until(appender *self, bool (*holds)(const appender *), sl_error *err) {
    for (int64_t since_ms = sl_clock_ms(); !holds(self);) {
        if (self->context.host->interrupted(self->context.host_context))
            return sl_fail(err, SL_RETRY, "stopped while waiting for BigQuery");
        watch_for_silence(self, since_ms);
        SL_TRY(step(self, sl_clock_ms() + INTERRUPT_CHECK_MS, err));
    }
    return SL_OK;
}

static bool has_room(const appender *self) {
    return self->bytes < APPENDER_MAX_BYTES;
}

static bool is_idle(const appender *self) {
    return self->busy_slots == 0 && TAILQ_EMPTY(&self->queue);
}

/* More than a few waiting requests would only lengthen the wait at the next commit. */
static bool keeps_up(const appender *self) {
    enum { WAITING_REQUESTS = 4 };
    size_t count = 0;
    for (const job *queued = TAILQ_FIRST(&self->queue); queued != NULL && count <= WAITING_REQUESTS;
         queued = TAILQ_NEXT(queued, link))
        count++;
    return count <= WAITING_REQUESTS && has_room(self);
}

/* Rows -----------------------------------------------------------------------------------------*/

static void queue_batch(appender *self, destination_table *table) {
    if (table->filling == NULL)
        return;
    job *added = job_new_append(table->filling);
    TAILQ_INSERT_TAIL(&self->queue, added, link);
    table->filling = NULL;
}

static void queue_all_batches(appender *self) {
    SL_FOR_EACH (table, &self->tables->all)
        queue_batch(self, *table);
}

sl_status appender_add(appender *self, destination_table *table, const sl_record *record,
                       const row_encoder *encoder, sl_error *err) {
    size_t size = encoder->head.size + encoder->cells.size;
    bool is_full =
        table->filling != NULL && table->filling->wire.size + size > APPENDER_REQUEST_BYTES;
    if (SL_UNLIKELY(is_full || !has_room(self))) {
        if (has_room(self))
            queue_batch(self, table);
        else
            queue_all_batches(self);
        SL_TRY(wait_until(self, keeps_up, err));
    }
    if (table->filling == NULL) {
        table->filling = sl_alloc(sizeof *table->filling);
        table->filling->table = table;
    }
    self->bytes -= batch_bytes(table->filling);
    batch_add(table->filling, record, encoder);
    self->bytes += batch_bytes(table->filling);
    return SL_OK;
}

sl_status appender_drain(appender *self, sl_error *err) {
    queue_all_batches(self);
    SL_TRY(wait_until(self, is_idle, err));
    FOR_EACH_SLOT (each, self) {
        if (each->is_open && sl_clock_ms() - each->used_ms > IDLE_CONNECTION_MS) {
            connection_close(&each->connection);
            each->is_open = false;
        }
    }
    /* Even with nothing to send, this notices the calls that BigQuery has closed. */
    SL_TRY(step(self, 0, err));
    self->drained_at = sl_clock_wall();
    return SL_OK;
}

/* A changelog's streams ------------------------------------------------------------------------*/

void appender_note_streams(appender *self, stream_note *note) {
    SL_FOR_EACH (table, &self->tables->all) {
        SL_FOR_EACH (each, &(*table)->streams) {
            write_stream *stream = *each;
            if (stream->rows == stream->noted_rows)
                continue;
            *SL_PUSH(note) =
                (noted_stream){sl_strdup(stream->name), stream->rows, stream->since_micros};
            stream->noted_rows = stream->rows;
            stream->since_micros = INT64_MAX;
        }
    }
}

sl_status appender_flush_streams(appender *self, const stream_note *note, sl_error *err) {
    SL_FOR_EACH (stream, note) {
        job *added = job_new_flush(stream);
        TAILQ_INSERT_TAIL(&self->queue, added, link);
    }
    return wait_until(self, is_idle, err);
}
