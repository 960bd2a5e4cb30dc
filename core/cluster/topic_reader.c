#include "cluster/topic_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/os/clock.h"
#include "rpc/kafka/cache_fault.h"

enum { POLL_MS = 100, FORGET_REPORT_MS = 600000, LAST_FLUSH_MS = 1000 };

#define PROBE_KEY SL_LITERAL("probe")
#define REPORT_PREFIX "workers/"

/* Reading. All but the thread's loop requires the monitor. -------------------------------------*/

static void take_probe(sl_topic_reader *reader, sl_cluster_topic topic, sl_bytes value) {
    sl_bytes id = sl_text(reader->id);
    int64_t number;
    if (value.size > id.size && sl_bytes_start_with(value, id) &&
        sl_bytes_to_int64(sl_bytes_after(value, id.size + 1), &number))
        reader->probes_back[topic] = SL_MAX(reader->probes_back[topic], (uint64_t)number);
}

static void take_report(sl_topic_reader *reader, sl_bytes worker, sl_bytes value,
                        int64_t written_ms) {
    int64_t now_ms = sl_clock_ms();
    size_t kept = 0;
    for (size_t i = 0; i < reader->reports.count; i++) {
        sl_peer_report *report = &reader->reports.items[i];
        if (!sl_bytes_equal(sl_text(report->worker), worker) &&
            now_ms - report->heard_ms < FORGET_REPORT_MS) {
            reader->reports.items[kept++] = *report;
            continue;
        }
        free(report->worker);
        free(report->text);
    }
    reader->reports.count = kept;
    /* Another machine's clock is trusted only for what was written before we listened. */
    int64_t age_ms = reader->is_read[SL_TOPIC_STATUS]
                         ? 0
                         : SL_MAX(sl_clock_wall() / SL_MILLISECOND - written_ms, 0);
    if (value.data != NULL && !sl_bytes_equal(worker, sl_text(reader->id)))
        *SL_PUSH(&reader->reports) =
            (sl_peer_report){sl_bytes_dup(worker), sl_bytes_dup(value), now_ms - age_ms};
}

static void take_state(sl_topic_reader *reader, sl_bytes key, sl_bytes value) {
    const sl_cached_task *committed = sl_topic_cache_take_state(&reader->cache, key, value);
    if (committed == NULL)
        return;
    sl_monitor_notify(&reader->monitor);
    SL_FOR_EACH (each, &reader->watchers)
        if ((*each)->task != committed->task &&
            strcmp((*each)->connector, committed->connector) == 0)
            (*each)->on_peer_commit((*each)->context);
}

static sl_cluster_topic topic_of(const sl_topic_reader *reader, const rd_kafka_message_t *message) {
    sl_cluster_topic topic = 0;
    while (topic < SL_TOPIC_COUNT &&
           (message->rkt == NULL ||
            strcmp(rd_kafka_topic_name(message->rkt), reader->topics[topic]) != 0))
        topic++;
    return topic;
}

/* True if a definition has changed or the reader has failed, either of which wakes the worker. */
static bool take(sl_topic_reader *reader, const rd_kafka_message_t *message) {
    SL_LOCKED(&reader->monitor);
    sl_cluster_topic topic = topic_of(reader, message);
    sl_bytes key = {message->key, message->key_len}, value = {message->payload, message->len};
    sl_error err;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR &&
        message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        if (sl_kafka_fail(&reader->consumer, message->err, rd_kafka_message_errstr(message),
                          &err) == SL_FATAL &&
            reader->failure.status == SL_OK) {
            if (topic != SL_TOPIC_COUNT)
                sl_error_prepend(&err, "topic %s", reader->topics[topic]);
            reader->failure = err;
            reader->may_have_lost_topic = message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
        }
        return reader->failure.status != SL_OK;
    }
    reader->heard_ms = sl_clock_ms();
    if (topic == SL_TOPIC_COUNT)
        return false;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        reader->is_read[topic] = true;
        sl_monitor_notify(&reader->monitor);
    } else if (sl_bytes_equal(key, PROBE_KEY)) {
        take_probe(reader, topic, value);
        sl_monitor_notify(&reader->monitor);
    } else if (sl_bytes_equal(key, SL_CREATED_KEY)) {
        reader->markers[topic].is_created = true;
    } else if (sl_bytes_equal(key, SL_PAIRED_KEY)) {
        reader->markers[topic].is_paired = true;
    } else if (topic == SL_TOPIC_STATE) {
        take_state(reader, key, value);
    } else if (topic == SL_TOPIC_CONFIG) {
        sl_topic_cache_take_config(&reader->cache, key, value);
        reader->config_revision++;
        return true;
    } else if (sl_bytes_start_with(key, SL_LITERAL(REPORT_PREFIX))) {
        take_report(reader, sl_bytes_after(key, strlen(REPORT_PREFIX)), value,
                    rd_kafka_message_timestamp(message, NULL));
    }
    return false;
}

static void *run_thread(void *argument) {
    sl_topic_reader *reader = argument;
    while (!atomic_load(&reader->is_closing)) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(reader->consumer.handle, POLL_MS);
        if (message == NULL || message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
            rd_kafka_poll(reader->producer.handle, 0);
        if (message == NULL)
            continue;
        if (take(reader, message) && reader->on_change != NULL)
            reader->on_change();
        rd_kafka_message_destroy(message);
    }
    return NULL;
}

/* Opening --------------------------------------------------------------------------------------*/

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    sl_topic_reader *reader = ((sl_kafka *)opaque)->owner;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && topic_of(reader, message) == SL_TOPIC_CONFIG)
        atomic_fetch_add(&reader->undelivered_configs, 1);
}

static sl_status open_clients(sl_topic_reader *reader, sl_error *err) {
    /* The producer is not idempotent, since that kind can fail for good. A repeat does no harm
     * here. */
    static const sl_kafka_setting writing[] = {{"enable.idempotence", "false"},
                                               {"acks", "all"},
                                               {"max.in.flight", "1"},
                                               {"linger.ms", "0"},
                                               {"retry.backoff.ms", "20"},
                                               {"message.timeout.ms", "10000"},
                                               {NULL, NULL}};
    /* The consumer never joins the group, but librdkafka wants one to be named. */
    const sl_kafka_setting reading[] = {{"group.id", reader->config->group},
                                        {"enable.auto.commit", "false"},
                                        {"enable.auto.offset.store", "false"},
                                        {"enable.partition.eof", "true"},
                                        {"isolation.level", "read_committed"},
                                        {"auto.offset.reset", "error"},
                                        {"fetch.wait.max.ms", "100"},
                                        {"fetch.error.backoff.ms", "100"},
                                        {"queued.max.messages.kbytes", "65536"},
                                        {NULL, NULL}};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    reader->producer.owner = reader;
    SL_TRY(sl_cluster_client_open(&reader->producer, reader->config, RD_KAFKA_PRODUCER, conf,
                                  writing, err));
    conf = rd_kafka_conf_new();
    sl_kafka_avoid_cache_fault(conf);
    return sl_cluster_client_open(&reader->consumer, reader->config, RD_KAFKA_CONSUMER, conf,
                                  reading, err);
}

static sl_status prepare_topic(sl_topic_reader *reader, sl_cluster_topic topic,
                               sl_kafka_deadline deadline, bool *exists, sl_error *err) {
    *exists = true;
    if (!reader->is_read_only)
        return sl_topic_ensure(&reader->producer, topic, deadline, err);
    sl_kafka_topic_info info = {0};
    SL_TRY(sl_kafka_admin_find(&reader->producer, reader->topics[topic], deadline, &info, err));
    *exists = info.exists;
    return *exists ? sl_topic_check(&reader->producer, topic, deadline, err) : SL_OK;
}

static sl_status start_reading(sl_topic_reader *reader, const atomic_bool *interrupted,
                               sl_error *err) {
    for (sl_cluster_topic topic = 0; topic < SL_TOPIC_COUNT; topic++) {
        bool exists = false;
        SL_TRY(prepare_topic(reader, topic, sl_kafka_deadline_new(&reader->producer, interrupted),
                             &exists, err));
        /* A consumer that starts before it knows the leader takes a second to look again. */
        if (exists)
            SL_TRY(sl_kafka_admin_find(&reader->consumer, reader->topics[topic],
                                       sl_kafka_deadline_new(&reader->consumer, interrupted),
                                       &(sl_kafka_topic_info){0}, err));
        reader->is_read[topic] = !exists;
    }
    rd_kafka_poll_set_consumer(reader->consumer.handle);
    rd_kafka_topic_partition_list_t *partitions = rd_kafka_topic_partition_list_new(SL_TOPIC_COUNT);
    for (sl_cluster_topic topic = 0; topic < SL_TOPIC_COUNT; topic++)
        if (!reader->is_read[topic])
            rd_kafka_topic_partition_list_add(partitions, reader->topics[topic], 0)->offset =
                RD_KAFKA_OFFSET_BEGINNING;
    rd_kafka_resp_err_t code = rd_kafka_assign(reader->consumer.handle, partitions);
    rd_kafka_topic_partition_list_destroy(partitions);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_kafka_fail(&reader->consumer, code, NULL, err);
    reader->heard_ms = sl_clock_ms();
    reader->thread = sl_thread_start("sl-topic-reader", run_thread, reader);
    reader->has_thread = true;
    return SL_OK;
}

/* Requires the monitor. One turn of a wait for the thread. */
static sl_status wait_for_reader(sl_topic_reader *reader, sl_kafka_deadline deadline,
                                 sl_error *err) {
    sl_monitor_wait(&reader->monitor, sl_clock_ms() + SL_KAFKA_SLICE_MS);
    if (reader->failure.status == SL_OK)
        return sl_kafka_keep_waiting(&reader->consumer, deadline, err);
    *err = reader->failure;
    return SL_FATAL;
}

sl_status sl_topic_reader_open(sl_topic_reader *reader, const atomic_bool *interrupted,
                               sl_error *err) {
    sl_monitor_init(&reader->monitor);
    sl_monitor_init(&reader->sending);
    for (sl_cluster_topic topic = 0; topic < SL_TOPIC_COUNT; topic++)
        reader->topics[topic] = sl_topic_name(reader->config, topic);
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return sl_fail_errno(err, errno, "get random bytes");
    snprintf(reader->id, sizeof reader->id, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    SL_TRY(open_clients(reader, err));
    SL_TRY(start_reading(reader, interrupted, err));

    SL_LOCKED(&reader->monitor);
    for (sl_cluster_topic topic = 0; topic < SL_TOPIC_COUNT; topic++)
        while (!reader->is_read[topic]) /* For as long as records keep coming. */
            SL_TRY(
                wait_for_reader(reader,
                                (sl_kafka_deadline){reader->heard_ms,
                                                    reader->consumer.setup.timeout_ms, interrupted},
                                err));
    return SL_OK;
}

void sl_topic_reader_close(sl_topic_reader *reader) {
    atomic_store(&reader->is_closing, true);
    if (reader->has_thread) {
        pthread_join(reader->thread, NULL);
        rd_kafka_flush(reader->producer.handle, LAST_FLUSH_MS);
    }
    sl_kafka_close(&reader->consumer);
    sl_kafka_close(&reader->producer);
    sl_topic_cache_free(&reader->cache);
    SL_FOR_EACH (report, &reader->reports) {
        free(report->worker);
        free(report->text);
    }
    free(reader->reports.items);
    free((void *)reader->watchers.items);
    for (sl_cluster_topic topic = 0; topic < SL_TOPIC_COUNT; topic++)
        free(reader->topics[topic]);
    sl_monitor_destroy(&reader->monitor);
    sl_monitor_destroy(&reader->sending);
}

void sl_topic_reader_fail_with_loss(sl_topic_reader *reader, const sl_error *cause) {
    SL_LOCKED(&reader->monitor);
    if (reader->failure.status == SL_OK)
        reader->failure = *cause;
    reader->may_have_lost_topic = true;
    sl_monitor_notify(&reader->monitor);
}

/* Writing --------------------------------------------------------------------------------------*/

static sl_status send_probe(sl_topic_reader *reader, sl_cluster_topic topic,
                            sl_kafka_deadline deadline, uint64_t *number, sl_error *err) {
    SL_LOCKED(&reader->sending);
    *number = ++reader->probes_sent;
    SL_AUTO_FREE char *value = sl_format("%s %" PRIu64, reader->id, *number);
    return sl_cluster_client_send(&reader->producer, reader->topics[topic], PROBE_KEY,
                                  sl_text(value), deadline, err);
}

/* Writes a probe and waits to read it back. An end offset would not do, since a read_committed
 * consumer is not told of the true one. */
sl_status sl_topic_reader_catch_up(sl_topic_reader *reader, sl_cluster_topic topic,
                                   sl_kafka_deadline deadline, sl_error *err) {
    uint64_t number = 0;
    if (!reader->is_read_only)
        SL_TRY(send_probe(reader, topic, deadline, &number, err));
    SL_LOCKED(&reader->monitor);
    while (reader->probes_back[topic] < number)
        if (wait_for_reader(reader, deadline, err) != SL_OK)
            return sl_wrap(err, "read topic %s", reader->topics[topic]);
    return SL_OK;
}

sl_status sl_topic_reader_define(sl_topic_reader *reader, const char *connector,
                                 const json_t *changes, sl_error *err) {
    const char *topic = reader->topics[SL_TOPIC_CONFIG], *kind;
    sl_kafka_deadline deadline = sl_kafka_deadline_new(&reader->producer, NULL);
    uint64_t undelivered = atomic_load(&reader->undelivered_configs);
    json_t *text;
    json_object_foreach ((json_t *)changes, kind, text) {
        SL_AUTO_FREE char *key = sl_topic_cache_config_key(connector, kind);
        SL_TRY(sl_cluster_client_send(&reader->producer, topic, sl_text(key),
                                      (sl_bytes){json_string_value(text), json_string_length(text)},
                                      deadline, err));
    }
    SL_TRY(sl_topic_reader_catch_up(reader, SL_TOPIC_CONFIG, deadline, err));
    rd_kafka_poll(reader->producer.handle, 0);
    if (atomic_load(&reader->undelivered_configs) != undelivered)
        return sl_fail(err, SL_RETRY,
                       "topic %s did not take all of the change; see that its max.message.bytes is "
                       "enough, and send it again",
                       topic);
    return SL_OK;
}

void sl_topic_reader_report(sl_topic_reader *reader, const char *text) {
    SL_AUTO_FREE char *key = sl_format(REPORT_PREFIX "%s", reader->id);
    sl_error err;
    if (sl_cluster_client_send(&reader->producer, reader->topics[SL_TOPIC_STATUS], sl_text(key),
                               text != NULL ? sl_text(text) : (sl_bytes){0}, (sl_kafka_deadline){0},
                               &err) != SL_OK)
        sl_log(NULL, SL_LOG_DEBUG, "cluster: a report was not sent: %s", err.message);
}
