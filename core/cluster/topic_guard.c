#include "cluster/topic_guard.h"

#include "base/os/clock.h"

enum {
    LOOK_INTERVAL_MS = 1000,
    MISSES_FOR_LOSS = 3, /* A broker that has just started may not know of every topic yet. */
};

static const sl_cluster_topic lasting_topics[] = {SL_TOPIC_CONFIG, SL_TOPIC_STATE};

/* Starting -------------------------------------------------------------------------------------*/

static sl_loss_evidence evidence_in(sl_topic_reader *reader, bool has_task_topics) {
    SL_LOCKED(&reader->monitor);
    return (sl_loss_evidence){.config = reader->markers[SL_TOPIC_CONFIG],
                              .state = reader->markers[SL_TOPIC_STATE],
                              .has_definitions = reader->config_revision > 0,
                              .has_task_topics = has_task_topics};
}

static bool shows_loss(sl_loss_evidence evidence) {
    return sl_loss_affects(evidence, SL_TOPIC_CONFIG) || sl_loss_affects(evidence, SL_TOPIC_STATE);
}

static sl_status catch_up(sl_topic_reader *reader, sl_kafka_deadline deadline, sl_error *err) {
    for (size_t i = 0; i < SL_COUNT(lasting_topics); i++)
        SL_TRY(sl_topic_reader_catch_up(reader, lasting_topics[i], deadline, err));
    return SL_OK;
}

static sl_status write_marker(sl_topic_reader *reader, sl_bytes key, sl_kafka_deadline deadline,
                              sl_error *err) {
    for (size_t i = 0; i < SL_COUNT(lasting_topics); i++)
        SL_TRY(sl_cluster_client_send(&reader->producer, reader->topics[lasting_topics[i]], key,
                                      SL_LITERAL("yes"), deadline, err));
    return catch_up(reader, deadline, err);
}

static sl_status write_markers(sl_topic_reader *reader, sl_kafka_deadline deadline, sl_error *err) {
    SL_TRY(write_marker(reader, SL_CREATED_KEY, deadline, err));
    sl_loss_evidence evidence = evidence_in(reader, false);
    if (!evidence.config.is_created || !evidence.state.is_created)
        return sl_fail(err, SL_RETRY, "topics %s and %s did not both take a record",
                       reader->topics[SL_TOPIC_CONFIG], reader->topics[SL_TOPIC_STATE]);
    return write_marker(reader, SL_PAIRED_KEY, deadline, err);
}

static sl_status refuse(sl_topic_reader *reader, sl_loss_evidence evidence, sl_error *err) {
    SL_LOCKED(&reader->monitor);
    return sl_loss_refuse(reader->config, evidence, reader->cache.definitions, err);
}

/* A commit holds only what changed, so those made after the loss are no checkpoints. */
static sl_status check_no_fragments(sl_topic_reader *reader, sl_error *err) {
    SL_LOCKED(&reader->monitor);
    if (reader->cache.tasks.count == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "topic %s holds parts of checkpoints that were written after it was created "
                   "again. Stop all workers, delete it once more, and repeat this command",
                   reader->topics[SL_TOPIC_STATE]);
}

sl_status sl_topic_guard_admit(sl_topic_reader *reader, bool accepts_loss,
                               const atomic_bool *interrupted, sl_error *err) {
    sl_kafka_deadline deadline = sl_kafka_deadline_new(&reader->producer, interrupted);
    sl_loss_evidence evidence = evidence_in(reader, false);
    if (!evidence.config.is_created && !evidence.has_definitions)
        SL_TRY(sl_task_topics_exist(&reader->producer, deadline, &evidence.has_task_topics, err));
    /* Another worker's first start may have written a marker to one topic after this one read it.
     */
    if (shows_loss(evidence)) {
        SL_TRY(catch_up(reader, deadline, err));
        evidence = evidence_in(reader, evidence.has_task_topics);
    }
    if (shows_loss(evidence) && !accepts_loss)
        return refuse(reader, evidence, err);
    if (sl_loss_affects(evidence, SL_TOPIC_STATE))
        SL_TRY(check_no_fragments(reader, err));
    bool has_markers =
        evidence.config.is_paired && evidence.state.is_paired && !shows_loss(evidence);
    return has_markers || reader->is_read_only ? SL_OK : write_markers(reader, deadline, err);
}

/* Running --------------------------------------------------------------------------------------*/

/* False once the guard is stopping. */
static bool await_next_look(sl_topic_guard *guard) {
    int64_t deadline_ms = sl_clock_ms() + LOOK_INTERVAL_MS;
    SL_LOCKED(&guard->monitor);
    while (!atomic_load(&guard->is_stopping) && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&guard->monitor, deadline_ms);
    return !atomic_load(&guard->is_stopping);
}

static bool is_missing(sl_topic_reader *reader, sl_cluster_topic topic,
                       sl_kafka_deadline deadline) {
    sl_kafka_topic_info info = {0};
    sl_error ignored; /* The reader reports brokers that do not answer. */
    return sl_kafka_admin_find(&reader->producer, reader->topics[topic], deadline, &info,
                               &ignored) == SL_OK &&
           !info.exists;
}

static void report_deletion(sl_topic_reader *reader, sl_cluster_topic topic) {
    sl_error cause;
    sl_error_set(&cause, SL_FATAL,
                 "topic %s was deleted while in use. Start the worker again, which says what to do "
                 "if anything was lost",
                 reader->topics[topic]);
    sl_topic_reader_fail_with_loss(reader, &cause);
    reader->on_change();
}

static void *run_thread(void *argument) {
    sl_topic_guard *guard = argument;
    int misses[SL_TOPIC_COUNT] = {0};
    while (await_next_look(guard)) {
        for (sl_cluster_topic topic = 0; topic < SL_TOPIC_COUNT; topic++) {
            bool is_miss =
                is_missing(guard->reader, topic,
                           sl_kafka_deadline_new(&guard->reader->producer, &guard->is_stopping));
            misses[topic] = is_miss ? misses[topic] + 1 : 0;
            if (misses[topic] == MISSES_FOR_LOSS)
                report_deletion(guard->reader, topic);
        }
    }
    /* The topic may have been deleted just before the stop, which leaves no time for more looks. */
    if (is_missing(guard->reader, SL_TOPIC_STATE, (sl_kafka_deadline){0}))
        report_deletion(guard->reader, SL_TOPIC_STATE);
    return NULL;
}

void sl_topic_guard_start(sl_topic_guard *guard, sl_topic_reader *reader) {
    guard->reader = reader;
    sl_monitor_init(&guard->monitor);
    guard->thread = sl_thread_start("sl-topic-guard", run_thread, guard);
}

void sl_topic_guard_stop(sl_topic_guard *guard) {
    if (guard->reader == NULL)
        return;
    sl_monitor_lock(&guard->monitor);
    atomic_store(&guard->is_stopping, true);
    sl_monitor_notify(&guard->monitor);
    sl_monitor_unlock(&guard->monitor);
    pthread_join(guard->thread, NULL);
    sl_monitor_destroy(&guard->monitor);
    guard->reader = NULL;
}

/* After a loss ---------------------------------------------------------------------------------*/

/* With a client of its own, since the reader's may hold that the topic is gone. */
sl_status sl_topic_guard_leave_evidence(sl_topic_reader *reader, json_t *positions, sl_error *err) {
    static const sl_kafka_setting settings[] = {
        {"enable.idempotence", "false"}, {"acks", "all"}, {"max.in.flight", "1"}, {NULL, NULL}};
    const char *topic = reader->topics[SL_TOPIC_CONFIG], *connector;
    SL_AUTO(sl_kafka_close) sl_kafka client = {0};
    SL_TRY(sl_cluster_client_open(&client, reader->config, RD_KAFKA_PRODUCER, rd_kafka_conf_new(),
                                  settings, err));
    sl_kafka_deadline deadline = sl_kafka_deadline_new(&client, NULL);
    SL_TRY(sl_topic_ensure(&client, SL_TOPIC_CONFIG, deadline, err));
    SL_TRY(sl_cluster_client_send(&client, topic, SL_PAIRED_KEY, SL_LITERAL("yes"), deadline, err));
    json_t *position;
    json_object_foreach (positions, connector, position) {
        SL_AUTO_FREE char *key = sl_topic_cache_config_key(connector, SL_LAST_POSITION_KIND);
        SL_TRY(sl_cluster_client_send(&client, topic, sl_text(key),
                                      sl_text(json_string_value(position)), deadline, err));
    }
    while (rd_kafka_flush(client.handle, SL_KAFKA_SLICE_MS) != RD_KAFKA_RESP_ERR_NO_ERROR)
        SL_TRY(sl_kafka_keep_waiting(&client, deadline, err));
    return SL_OK;
}
