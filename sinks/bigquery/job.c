#include "job.h"

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "google/cloud/bigquery/storage/v1/storage.pb-c.h"

typedef Google__Cloud__Bigquery__Storage__V1__AppendRowsResponse append_response;

enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 15000, DOUBTED_LOSSES = 5 };

static job *job_new(void) {
    job *self = sl_alloc(sizeof *self);
    self->backoff = (sl_backoff){.first_ms = FIRST_PAUSE_MS, .ceiling_ms = LONGEST_PAUSE_MS};
    return self;
}

job *job_new_append(row_batch *batch) {
    job *self = job_new();
    self->batch = batch;
    self->bytes = batch_bytes(batch);
    return self;
}

job *job_new_flush(const noted_stream *flushed) {
    job *self = job_new();
    self->flushed = flushed;
    return self;
}

void job_free(job *self) {
    if (self->stream != NULL)
        self->stream->is_taken = false;
    batch_free(self->batch);
    free(self->trouble);
    free(self);
}

void job_take_stream(job *self) {
    if (self->batch == NULL)
        return;
    SL_FOR_EACH (stream, &self->batch->table->streams) {
        if (self->stream == NULL && !(*stream)->is_taken) {
            self->stream = *stream;
            self->stream->is_taken = true;
        }
    }
}

void job_start(job *self, connection *on) {
    if (self->batch == NULL)
        connection_flush(on, self->flushed->name, self->flushed->rows);
    else if (self->stream == NULL && self->batch->table->default_stream == NULL)
        connection_create_stream(on, self->batch->table);
    else
        connection_append(on, self->batch, self->stream);
}

/* What one call of job_settle works with. */
typedef struct settlement {
    job *job;
    connection *on;
    table_set *tables;
    bigquery_context context;
    job_outcome *outcome;
} settlement;

/* Failures -------------------------------------------------------------------------------------*/

/* Owns: the caller. */
static char *describe_failure(const settlement *self, error_class class) {
    static const char *const actions[] = {[REQUEST_APPEND] = "append to",
                                          [REQUEST_CREATE_STREAM] = "create a stream of",
                                          [REQUEST_FLUSH] = "flush"};
    const job *failed = self->job;
    const sl_rpc_status *status = &self->on->status;
    const char *subject =
        failed->batch != NULL ? failed->batch->table->path : failed->flushed->name;
    if (class == ERROR_CLASS_NEW_COLUMN)
        return sl_format("waiting for BigQuery to take a new column of %s, which can last minutes",
                         subject);
    if (class == ERROR_CLASS_NO_TABLE)
        return sl_format("waiting for BigQuery to take rows for the new table %s", subject);
    return sl_format("%s %s at %s: %s (%s)", actions[self->on->request], subject,
                     self->on->service->endpoint.target, sl_rpc_code_name(status->code),
                     status->message);
}

static sl_status try_again(const settlement *self, error_class class, sl_error *err) {
    job *failed = self->job;
    int64_t now_ms = sl_clock_ms(), timeout_ms = self->context.config->retry_timeout_ms;
    bool is_first = failed->backoff.failures == 0;
    if (is_first)
        failed->failing_since_ms = now_ms;
    SL_AUTO_FREE char *cause = describe_failure(self, class);
    if (now_ms - failed->failing_since_ms >= timeout_ms)
        return sl_fail(err, SL_RETRY, "still failing after %s: %s",
                       sl_duration_format(timeout_ms).text, cause);
    int64_t pause_ms = sl_backoff_next(&failed->backoff);
    failed->due_ms = now_ms + SL_MAX(pause_ms, self->on->status.retry_delay_ms);
    /* A call that BigQuery has closed for being idle fails once. */
    if (!is_first || class == ERROR_CLASS_NEW_COLUMN || class == ERROR_CLASS_NO_TABLE) {
        free(failed->trouble);
        failed->trouble = sl_strdup(cause);
    }
    *self->outcome = class == ERROR_CLASS_NEW_COLUMN ? JOB_AGAIN_ON_NEW_CALL : JOB_AGAIN;
    return SL_OK;
}

/* Rows that are not committed yet come again after SL_RETRY. Committed ones do not. */
static sl_status lose_stream(const settlement *self, sl_error *err) {
    const noted_stream *flushed = self->job->flushed;
    if (flushed == NULL)
        return sl_fail(err, SL_RETRY, "a stream of table %s has expired, or was finalized",
                       self->job->batch->table->path);
    /* Without BigQuery's own code it may pass, and giving up has a price. */
    if (self->on->status.storage_error == 0 && self->job->backoff.failures < DOUBTED_LOSSES)
        return try_again(self, ERROR_CLASS_TRY_AGAIN, err);
    sl_time_text since = sl_time_format(flushed->since_micros * SL_MICROSECOND);
    if (!self->context.config->skip_lost_streams)
        return sl_fail(err, SL_FATAL,
                       "stream %s is gone, as after a stop of 7 days or with its table. Unless the "
                       "connector had stopped cleanly, the changelog may lack changes from %s on. "
                       "Set skip_lost_streams = true for one start, and send what is missing with "
                       "`spanline replay`",
                       flushed->name, since.text);
    self->context.host->log(self->context.host_context, SL_LOG_WARN,
                            "stream %s is gone, so the changelog may lack changes from %s on",
                            flushed->name, since.text);
    return SL_OK;
}

static sl_status fail_for_good(const settlement *self, sl_error *err) {
    SL_AUTO_FREE char *cause = describe_failure(self, ERROR_CLASS_FATAL);
    if (self->on->status.code == GRPC_STATUS_UNAUTHENTICATED)
        client_fail_unauthenticated(self->tables->client, err);
    else if (self->on->status.code == GRPC_STATUS_PERMISSION_DENIED)
        client_fail_denied(self->tables->client, "bigquery.tables.updateData", err);
    else
        return sl_fail(err, SL_FATAL, "%s", cause);
    return sl_wrap(err, "%s", cause);
}

static sl_status settle_failure(const settlement *self, error_class class, sl_error *err) {
    sl_rpc_status_hide_token(&self->on->status, self->on->service->token.access_token);
    if (self->on->request == REQUEST_APPEND)
        connection_end_appends(self->on);
    if (class == ERROR_CLASS_FATAL || (class == ERROR_CLASS_NEW_TOKEN && self->job->has_new_token))
        return fail_for_good(self, err);
    if (class == ERROR_CLASS_STREAM_LOST)
        return lose_stream(self, err);
    if (class == ERROR_CLASS_NEW_TOKEN)
        sl_google_service_reject_token(self->on->service, self->on->token_number);
    if (class != ERROR_CLASS_NO_TABLE)
        return try_again(self, class, err);
    SL_TRY(table_confirm(self->tables, self->job->batch->table, err));
    /* A table that has taken a stream's rows is not new, so it is the stream that is not found. */
    bool has_taken_rows = self->job->stream != NULL && self->job->stream->rows > 0;
    return has_taken_rows ? lose_stream(self, err) : try_again(self, class, err);
}

/* Replies --------------------------------------------------------------------------------------*/

static sl_status fail_malformed(const settlement *self, sl_error *err) {
    return sl_fail(err, SL_FATAL, "the reply from %s is not BigQuery's; check `endpoint`",
                   self->on->service->endpoint.target);
}

static sl_status add_stream(const settlement *self, sl_error *err) {
    const sl_buffer *reply = &self->on->reply;
    destination_table *table = self->job->batch->table;
    Google__Cloud__Bigquery__Storage__V1__WriteStream *created =
        google__cloud__bigquery__storage__v1__write_stream__unpack(NULL, reply->size,
                                                                   (uint8_t *)reply->data);
    bool is_valid = created != NULL && *created->name != '\0';
    if (is_valid) {
        write_stream *stream = *SL_PUSH(&table->streams) = sl_alloc(sizeof *stream);
        *stream = (write_stream){
            .name = sl_strdup(created->name), .since_micros = INT64_MAX, .is_taken = true};
        self->job->stream = stream;
        *self->outcome = JOB_AGAIN;
    }
    google__cloud__bigquery__storage__v1__write_stream__free_unpacked(created, NULL);
    return is_valid ? SL_OK : fail_malformed(self, err);
}

/* BigQuery has written no row of the request, so the others are sent again. Its message may quote a
 * value, but only as the sink sent it, which is after the masks. */
static sl_status refuse_rows(const settlement *self, const append_response *response,
                             sl_error *err) {
    row_batch *batch = self->job->batch;
    for (size_t i = 0; i < response->n_row_errors; i++) {
        uint64_t index = (uint64_t)response->row_errors[i]->index;
        if (index >= batch->rows.count)
            return fail_malformed(self, err);
        if (batch->rows.items[index].is_refused)
            continue;
        batch->rows.items[index].is_refused = true;
        sl_record record = batch_record(batch, index);
        SL_AUTO_FREE char *reason =
            sl_format("BigQuery refuses its row: %.500s", response->row_errors[i]->message);
        SL_TRY(self->context.host->refuse(self->context.host_context, &record, sizeof record,
                                          reason, err));
    }
    batch_drop_refused(batch);
    *self->outcome = batch->rows.count > 0 ? JOB_AGAIN : JOB_DONE;
    return SL_OK;
}

static sl_status settle_status(const settlement *self, sl_error *err) {
    const job *settled = self->job;
    request_kind request = self->on->request;
    error_class class = error_class_of(&self->on->status, request,
                                       settled->stream != NULL || request == REQUEST_FLUSH);
    if (class != ERROR_CLASS_DONE)
        return settle_failure(self, class, err);
    if (request == REQUEST_CREATE_STREAM)
        return add_stream(self, err);
    write_stream *stream = settled->stream;
    if (stream != NULL) {
        stream->rows += (int64_t)settled->batch->rows.count;
        stream->since_micros = SL_MIN(stream->since_micros, batch_oldest_micros(settled->batch));
    }
    return SL_OK;
}

static void response_free(append_response **response) {
    google__cloud__bigquery__storage__v1__append_rows_response__free_unpacked(*response, NULL);
}

static sl_status settle_response(const settlement *self, sl_error *err) {
    const sl_buffer *reply = &self->on->reply;
    SL_AUTO(response_free)
    append_response *response = google__cloud__bigquery__storage__v1__append_rows_response__unpack(
        NULL, reply->size, (uint8_t *)reply->data);
    if (response != NULL && response->n_row_errors > 0)
        return refuse_rows(self, response, err);
    if (response == NULL ||
        response->response_case ==
            GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__APPEND_ROWS_RESPONSE__RESPONSE__NOT_SET)
        return fail_malformed(self, err);
    if (response->response_case ==
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__APPEND_ROWS_RESPONSE__RESPONSE_ERROR)
        sl_rpc_status_read(&self->on->status, response->error);
    return settle_status(self, err);
}

sl_status job_settle(job *self, connection *on, table_set *tables, job_outcome *outcome,
                     sl_error *err) {
    *outcome = JOB_DONE;
    settlement all = {self, on, tables, tables->client->context, outcome};
    bool has_response = on->request == REQUEST_APPEND && on->status.code == GRPC_STATUS_OK;
    sl_status status = has_response ? settle_response(&all, err) : settle_status(&all, err);
    self->has_new_token = on->status.code == GRPC_STATUS_UNAUTHENTICATED;
    return status;
}
