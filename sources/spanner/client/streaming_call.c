#include "spanner/client/streaming_call.h"

#include "base/os/clock.h"
#include "spanner/client/failure.h"

enum {
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 10000,
    SESSION_WAIT_MS = 100,
    WARNING_INTERVAL_MS = 10000,
    /* Spanner breaks a query now and then. Only a second break with no progress is an outage. */
    FAILURES_FOR_OUTAGE = 2,
};

sl_streaming_call sl_streaming_call_make(sl_call_group *group, sl_channel_pool *channels,
                                         const sl_result_handler *rows, void *context) {
    group->next_due_ms = 0;
    return (sl_streaming_call){
        group, channels, rows, context,
        .backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS}};
}

static void set_timer(sl_streaming_call *call, int64_t due_ms) {
    call->due_ms = due_ms;
    call->group->next_due_ms = SL_MIN(call->group->next_due_ms, due_ms);
}

void sl_streaming_call_sleep(sl_streaming_call *call, int64_t until_ms) {
    SL_ASSERT(call->state != SL_CALL_AWAITING);
    set_timer(call, until_ms);
}

static void end_attempt(sl_streaming_call *call) {
    if (call->rpc != NULL)
        sl_call_abandon(call->rpc);
    call->rpc = NULL;
    call->state = SL_CALL_IDLE;
    sl_buffer_free(&call->unadmitted);
    sl_result_set_free(&call->result);
}

static void leave_outage(sl_streaming_call *call) {
    if (SL_UNLIKELY(call->is_failing))
        sl_outage_leave(sl_spanner_outage(call->group->client), &call->is_failing);
}

void sl_streaming_call_end(sl_streaming_call *call) {
    end_attempt(call);
    leave_outage(call);
}

/* Failures and retries -------------------------------------------------------------------------*/

static void fail(sl_streaming_call *call, const sl_rpc_status *status, sl_error *err) {
    sl_streaming_call_end(call);
    call->group->ops->failed(call->context, status, err);
}

static void log_retry(const sl_call_group *group, const char *line, int64_t now_ms) {
    sl_retry_warnings *warnings = group->warnings;
    atomic_fetch_add(&warnings->breaks, 1);
    int64_t allowed_ms = atomic_load(&warnings->next_ms);
    bool warn =
        now_ms >= allowed_ms && atomic_compare_exchange_strong(&warnings->next_ms, &allowed_ms,
                                                               now_ms + WARNING_INTERVAL_MS);
    size_t breaks = warn ? atomic_exchange(&warnings->breaks, 0) : 0;
    if (breaks > 1)
        sl_log(&group->log, SL_LOG_WARN, "%s (%zu breaks since the last warning)", line, breaks);
    else
        sl_log(&group->log, warn ? SL_LOG_WARN : SL_LOG_DEBUG, "%s", line);
}

void sl_streaming_call_retry(sl_streaming_call *call, const char *reason, int64_t least_delay_ms) {
    const sl_call_group *group = call->group;
    if (group->ops->retrying == NULL) {
        sl_error err;
        sl_fail(&err, SL_RETRY, "%s", reason);
        fail(call, NULL, &err);
        return;
    }
    end_attempt(call);
    sl_spanner_count_retry(group->client);
    int64_t now_ms = sl_clock_ms(), delay_ms = sl_backoff_next(&call->backoff);
    if (call->backoff.failures >= FAILURES_FOR_OUTAGE || call->silences > 0)
        sl_outage_enter(sl_spanner_outage(group->client), &call->is_failing, reason);
    SL_AUTO_FREE char *line = group->ops->retrying(call->context, reason);
    log_retry(group, line, now_ms);
    set_timer(call, now_ms + SL_MAX(delay_ms, least_delay_ms));
}

bool sl_streaming_call_poll(sl_streaming_call *call, int64_t now_ms) {
    if (now_ms < call->due_ms)
        return false;
    if (call->state != SL_CALL_AWAITING)
        return true;
    if (now_ms < call->silent_ms) {
        if (!sl_channel_is_connected(sl_call_channel(call->rpc)))
            sl_spanner_report_unconnected(call->group->client, &call->is_failing);
        set_timer(call, call->silent_ms);
        return false;
    }
    sl_channel_retire(call->channels, sl_call_channel(call->rpc));
    call->silences++;
    sl_streaming_call_retry(call, call->group->ops->silence_reason, 0);
    return false;
}

/* Replies --------------------------------------------------------------------------------------*/

static void decode(sl_streaming_call *call, sl_bytes message) {
    if (SL_UNLIKELY(call->result.width == 0))
        sl_spanner_report_answer(call->group->client, call->ticket);
    sl_error err;
    if (sl_result_set_add(&call->result, message, call->rows, call->context, &err) == SL_OK)
        call->group->ops->decoded(call->context, message.size);
    else
        fail(call, NULL, &err);
}

static void on_message(void *context, sl_bytes message) {
    sl_streaming_call *call = context;
    const sl_streaming_call_ops *ops = call->group->ops;
    call->state = SL_CALL_OPEN;
    call->due_ms = SL_NEVER;
    leave_outage(call);
    if (SL_LIKELY(ops->admit == NULL || ops->admit(call->context)))
        decode(call, message);
    else
        sl_buffer_add(&call->unadmitted, message);
}

void sl_streaming_call_resume(sl_streaming_call *call) {
    SL_AUTO(sl_buffer_free) sl_buffer message = call->unadmitted;
    call->unadmitted = (sl_buffer){0};
    decode(call, sl_buffer_bytes(&message));
}

static void on_ok(sl_streaming_call *call) {
    const sl_streaming_call_ops *ops = call->group->ops;
    if (sl_result_set_is_mid_row(&call->result) ||
        (call->result.width == 0 && !ops->accepts_empty_reply)) {
        sl_streaming_call_retry(call, "the reply was cut off", 0);
        return;
    }
    sl_streaming_call_end(call);
    if (ops->completed != NULL)
        ops->completed(call->context);
}

static void on_error(sl_streaming_call *call, const sl_rpc_status *status) {
    /* After an outage, a lost session is the first sign that the server is back. */
    bool lost_session = sl_spanner_classify(status) == SL_SPANNER_SESSION_LOST;
    if (lost_session && !call->lost_session)
        call->backoff.failures = 0;
    call->lost_session = lost_session;

    sl_error err;
    sl_spanner_report_failure(call->group->client, call->ticket, status, &err);
    if (err.status == SL_RETRY)
        sl_streaming_call_retry(call, err.message, status->retry_delay_ms);
    else
        fail(call, status, &err);
}

static void on_closed(void *context, const sl_rpc_status *status) {
    sl_streaming_call *call = context;
    call->rpc = NULL;
    call->due_ms = 0; /* Unless it is put to sleep, the next attempt follows at once. */
    if (status->code == GRPC_STATUS_OK)
        on_ok(call);
    else
        on_error(call, status);
}

/* Requests -------------------------------------------------------------------------------------*/

bool sl_streaming_call_may_start(sl_streaming_call *call) {
    int64_t ready_ms = sl_channel_pool_ready_ms(call->channels);
    if (ready_ms <= sl_clock_ms())
        return true;
    sl_streaming_call_sleep(call, ready_ms);
    return false;
}

bool sl_streaming_call_start(sl_streaming_call *call, const sl_statement *statement) {
    static const sl_call_handler handler = {on_message, on_closed};
    SL_ASSERT(call->state == SL_CALL_IDLE);
    sl_error no_token;
    no_token.status = SL_OK;
    call->rpc = sl_spanner_start(call->group->client, statement, call->group->loop, call->channels,
                                 &handler, call, &call->ticket, &no_token);
    if (call->rpc == NULL) {
        if (no_token.status != SL_OK && call->group->ops->retrying != NULL)
            sl_outage_enter(sl_spanner_outage(call->group->client), &call->is_failing,
                            no_token.message);
        set_timer(call, sl_clock_ms() + SESSION_WAIT_MS);
        return false;
    }
    call->state = SL_CALL_OPEN;
    return true;
}

void sl_streaming_call_await(sl_streaming_call *call, int64_t since_ms) {
    SL_ASSERT(call->state == SL_CALL_OPEN);
    const sl_call_group *group = call->group;
    unsigned doublings = SL_MIN(call->silences, group->ops->max_silence_doublings);
    call->state = SL_CALL_AWAITING;
    call->silent_ms = since_ms + (group->silence_timeout_ms << doublings);
    /* Before the first message, the watchdog also looks whether there is a connection. */
    set_timer(call, call->result.width > 0
                        ? call->silent_ms
                        : SL_MIN(call->silent_ms, since_ms + SL_RPC_SLOW_CONNECT_MS));
    sl_call_read(call->rpc);
}
