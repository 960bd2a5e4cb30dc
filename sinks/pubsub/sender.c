#include "sender.h"

#include "base/os/clock.h"
#include "base/protobuf.h"
#include "base/text/quantity.h"
#include "google/pubsub/v1/pubsub.pb-c.h"
#include "rpc/grpc/loop.h"

enum {
    MAX_FLIGHTS = 256,
    TIMEOUTS_PER_RETRY_TIMEOUT = 4, /* A request that gets no answer leaves time for others. */
    WARNING_INTERVAL_MS = 10000,
    SILENCE_MS = 2000, /* A longer wait for any answer is reported as trouble. */
    RESPONSE_MESSAGE_IDS = 1,
};

/* One request in flight. */
typedef struct publish_flight {
    queue_sender *sender;
    sl_call *call; /* NULL in a free slot. */
    send_queue_request request;
    size_t acknowledged;
    int64_t deadline_ms;
    uint64_t token_number;
} publish_flight;

struct queue_sender {
    pubsub_context context;
    shared_queue *shared;
    sl_loop *loop;
    pthread_t thread;

    /* The thread's own. */
    sl_google_service *service;
    sl_channel_pool channels;
    publish_flight flights[MAX_FLIGHTS];
    size_t flight_count;
    int64_t next_warning_ms;
    int64_t heard_ms; /* When a request last ended, or one began with no other in flight. */
    bool is_troubled;
};

/* Keeps the first failure, since later ones may only follow from it. */
static void give_up(queue_sender *sender, const sl_error *err) {
    shared_queue *shared = sender->shared;
    SL_LOCKED(&shared->monitor);
    if (shared->failure.status == SL_OK)
        shared->failure = *err;
    sl_monitor_notify(&shared->monitor);
}

static void report_trouble(queue_sender *sender, const char *cause) {
    const pubsub_context *context = &sender->context;
    if (cause != NULL || sender->is_troubled)
        context->host->report_trouble(context->host_context, cause);
    sender->is_troubled = cause != NULL;
}

/* When the wait for an answer becomes trouble, unless there is some already. */
static int64_t silence_limit_ms(const queue_sender *sender) {
    return sender->flight_count > 0 && !sender->is_troubled ? sender->heard_ms + SILENCE_MS
                                                            : SL_NEVER;
}

static void report_silence(queue_sender *sender) {
    SL_AUTO_FREE char *cause =
        sl_format("no answer from Pub/Sub at %s", sender->service->endpoint.target);
    report_trouble(sender, cause);
}

static bool is_any_line_failing(shared_queue *shared) {
    SL_LOCKED(&shared->monitor);
    return shared->queue.failing_lines > 0;
}

static void report_retry(queue_sender *sender, const pubsub_topic *topic,
                         const sl_rpc_status *status, int64_t now_ms) {
    SL_AUTO_FREE char *cause =
        error_class_cause(status, topic->name, sender->service->endpoint.target);
    report_trouble(sender, cause);
    bool warn = now_ms >= sender->next_warning_ms;
    if (warn)
        sender->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
    const pubsub_context *context = &sender->context;
    context->host->log(context->host_context, warn ? SL_LOG_WARN : SL_LOG_DEBUG,
                       "publish to topic %s: %s (%s); trying again", topic->name,
                       sl_rpc_code_name(status->code), status->message);
}

static bool settle(shared_queue *shared, send_queue_line *line, const sl_rpc_status *status,
                   int64_t now_ms) {
    SL_LOCKED(&shared->monitor);
    sl_monitor_notify(&shared->monitor);
    return send_queue_settle(&shared->queue, line, status, now_ms);
}

static void land(publish_flight *flight, const sl_rpc_status *received) {
    queue_sender *sender = flight->sender;
    sl_google_service *service = sender->service;
    sl_rpc_status shown = *received, *status = &shown;
    sl_rpc_status_hide_token(status, service->token.access_token);
    const pubsub_topic *topic = flight->request.line->topic;
    int64_t now_ms = sl_clock_ms();
    flight->call = NULL;
    sender->flight_count--;
    sender->heard_ms = now_ms;

    if (!settle(sender->shared, flight->request.line, status, now_ms)) {
        sl_error err;
        if (error_class_explain(status, topic, service->token.principal, &err) == SL_RETRY)
            sl_wrap(&err, "still failing after %s",
                    sl_duration_format(sender->context.config->retry_timeout_ms).text);
        give_up(sender, &err);
    } else if (error_class_of(status) == ERROR_CLASS_NEW_TOKEN) {
        sl_google_service_reject_token(service, flight->token_number);
    } else if (error_class_of(status) == ERROR_CLASS_TRY_AGAIN) {
        report_retry(sender, topic, status, now_ms);
    } else if (sender->is_troubled && !is_any_line_failing(sender->shared)) {
        report_trouble(sender, NULL);
    }
}

static void land_as(publish_flight *flight, grpc_status_code code, const char *reason) {
    sl_rpc_status status;
    sl_rpc_status_set(&status, code, sl_text(reason));
    land(flight, &status);
}

static void on_response(void *context, sl_bytes response) {
    publish_flight *flight = context;
    sl_wire wire = sl_wire_scan(response);
    for (sl_bytes id; sl_wire_next_bytes(&wire, RESPONSE_MESSAGE_IDS, &id);)
        flight->acknowledged++;
    sl_call_read(flight->call);
}

static void on_closed(void *context, const sl_rpc_status *status) {
    publish_flight *flight = context;
    if (status->code == GRPC_STATUS_OK && flight->acknowledged != flight->request.offer.count)
        land_as(flight, GRPC_STATUS_INTERNAL, "the reply does not have an id for each message");
    else
        land(flight, status);
}

static void launch(queue_sender *sender, publish_flight *flight, send_queue_request due) {
    static const sl_call_handler handler = {on_response, on_closed};
    const sl_google_service *service = sender->service;
    Google__Pubsub__V1__PublishRequest head = GOOGLE__PUBSUB__V1__PUBLISH_REQUEST__INIT;
    head.topic = due.line->topic->name;
    sl_rpc_request request = sl_google_service_request(
        service, "/google.pubsub.v1.Publisher/Publish", &head.base, due.line->topic->routing);
    request.packed_fields = due.offer.wire;

    int64_t timeout_ms = sender->context.config->retry_timeout_ms / TIMEOUTS_PER_RETRY_TIMEOUT;
    *flight = (publish_flight){.sender = sender,
                               .request = due,
                               .deadline_ms = sl_clock_ms() + timeout_ms,
                               .token_number = service->token_number};
    flight->call = sl_call_start(sender->loop, &sender->channels, &request, &handler, flight);
    sl_call_read(flight->call);
    if (sender->flight_count++ == 0)
        sender->heard_ms = sl_clock_ms();
}

static sl_status launch_all(queue_sender *sender, const send_queue_request *due, size_t count,
                            sl_error *err) {
    if (count > 0)
        SL_TRY(sl_google_service_authorize(sender->service, err));
    for (publish_flight *flight = sender->flights; count > 0; flight++) {
        if (flight->call == NULL) {
            launch(sender, flight, *due++);
            count--;
        }
    }
    return SL_OK;
}

static int64_t first_deadline_ms(const queue_sender *sender) {
    int64_t first_ms = SL_NEVER;
    for (size_t i = 0; i < MAX_FLIGHTS; i++)
        if (sender->flights[i].call != NULL)
            first_ms = SL_MIN(first_ms, sender->flights[i].deadline_ms);
    return first_ms;
}

static void abandon_overdue(queue_sender *sender) {
    int64_t now_ms = sl_clock_ms();
    for (publish_flight *flight = sender->flights; flight < sender->flights + MAX_FLIGHTS;
         flight++) {
        if (flight->call == NULL || now_ms < flight->deadline_ms)
            continue;
        sl_channel_retire(&sender->channels, sl_call_channel(flight->call));
        sl_call_abandon(flight->call);
        land_as(flight, GRPC_STATUS_DEADLINE_EXCEEDED, "no answer in time");
    }
}

/* Sends what is due, and waits for something to happen. False once the sender is done. */
static bool step(queue_sender *sender) {
    shared_queue *shared = sender->shared;
    send_queue_request due[MAX_FLIGHTS];
    size_t count;
    int64_t next_ms;
    {
        SL_LOCKED(&shared->monitor);
        if (shared->closing || shared->failure.status != SL_OK)
            return false;
        count = send_queue_take_due(&shared->queue, sl_clock_ms(), due,
                                    MAX_FLIGHTS - sender->flight_count, &next_ms);
    }
    sl_error err;
    if (launch_all(sender, due, count, &err) != SL_OK) {
        give_up(sender, &err);
        return false;
    }
    int64_t deadline_ms = SL_MIN(first_deadline_ms(sender), silence_limit_ms(sender));
    sender->loop->run(sender->loop, SL_MIN(next_ms, deadline_ms));
    abandon_overdue(sender);
    if (sl_clock_ms() >= silence_limit_ms(sender))
        report_silence(sender);
    return true;
}

static void *run(void *argument) {
    queue_sender *sender = argument;
    while (step(sender)) {
    }
    for (size_t i = 0; i < MAX_FLIGHTS; i++)
        if (sender->flights[i].call != NULL)
            sl_call_abandon(sender->flights[i].call);
    return NULL;
}

queue_sender *sender_start(pubsub_context context, shared_queue *shared,
                           sl_google_service *service) {
    queue_sender *sender = sl_alloc(sizeof *sender);
    sender->context = context;
    sender->shared = shared;
    sender->service = service;
    sender->loop = sl_rpc_loop_new();
    sender->channels.endpoint = &service->endpoint;
    sender->thread = sl_thread_start("sl-pubsub", run, sender);
    return sender;
}

void sender_wake(queue_sender *sender) {
    sender->loop->wake(sender->loop);
}

void sender_stop(queue_sender *sender) {
    sl_monitor_lock(&sender->shared->monitor);
    sender->shared->closing = true;
    sl_monitor_unlock(&sender->shared->monitor);
    sender_wake(sender);
    pthread_join(sender->thread, NULL);
    sl_channel_pool_free(&sender->channels);
    sender->loop->destroy(sender->loop);
    free(sender);
}
