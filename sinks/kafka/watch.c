#include "watch.h"

#include "base/map.h"
#include "base/os/clock.h"

enum {
    LOOK_INTERVAL_MS = 250,
    HELD_UP_MS = 750, /* Without progress for this long, the sink counts as held up. */
    PROBE_MS = 1000,  /* The longest wait for the brokers' answer. */
    MAX_RECONNECT_MS = 2000,
};

struct kafka_watch {
    kafka_client *client;
    pthread_t thread;
    /* By sl_clock_ms. The first is SL_NEVER between the host's calls. */
    _Atomic int64_t busy_since_ms, progress_ms;

    sl_monitor monitor; /* Guards these three. */
    char *other_cause;
    sl_map topics;
    bool is_stopping;

    /* The thread's own. */
    int64_t answered_ms; /* When the last probe that was answered began. */
    char *cause;         /* What the host was last told. */
};

static bool has_topics(kafka_watch *watch) {
    SL_LOCKED(&watch->monitor);
    return watch->topics.count > 0;
}

char *watch_fault_of_topic(const rd_kafka_metadata_topic_t *topic) {
    if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return sl_format("topic %s no longer exists", topic->topic);
    if (topic->err != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_format("topic %s: %s", topic->topic, rd_kafka_err2str(topic->err));
    for (int i = 0; i < topic->partition_cnt; i++)
        if (topic->partitions[i].leader < 0)
            return sl_format("topic %s has no leader for partition %d", topic->topic,
                             (int)topic->partitions[i].id);
    return NULL;
}

static char *fault_of_topics(kafka_watch *watch, const rd_kafka_metadata_t *metadata) {
    SL_LOCKED(&watch->monitor);
    char *fault = NULL;
    for (int i = 0; fault == NULL && i < metadata->topic_cnt; i++)
        if (sl_map_get(&watch->topics, sl_text(metadata->topics[i].topic)) != NULL)
            fault = watch_fault_of_topic(&metadata->topics[i]);
    return fault;
}

/* The latest failure of a connection, unless that was before `since_ms`. */
static char *failure_since(kafka_watch *watch, int64_t since_ms) {
    sl_kafka *kafka = &watch->client->kafka;
    return atomic_load(&kafka->failed_ms) > since_ms ? sl_strdup(sl_kafka_last_error(kafka).text)
                                                     : NULL;
}

/* False if the brokers do not answer. */
static bool ask_about_topics(kafka_watch *watch, char **fault) {
    /* With no topic open, librdkafka would let the brokers create those that it has cached. */
    bool asks_for_all = !has_topics(watch);
    const rd_kafka_metadata_t *metadata = NULL;
    if (rd_kafka_metadata(watch->client->kafka.handle, asks_for_all, NULL, &metadata, PROBE_MS) !=
        RD_KAFKA_RESP_ERR_NO_ERROR)
        return false;
    *fault = fault_of_topics(watch, metadata);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

/* NULL if the brokers answer, and find no fault with the sink's topics. */
static char *probe(kafka_watch *watch) {
    sl_kafka *kafka = &watch->client->kafka;
    int64_t began_ms = sl_clock_ms(), progress_ms = atomic_load(&watch->progress_ms);
    char *fault;
    if (ask_about_topics(watch, &fault)) {
        watch->answered_ms = began_ms;
        return fault;
    }
    if (atomic_load(&watch->progress_ms) != progress_ms)
        return NULL; /* The probe was only queued behind records. */
    char *failure = failure_since(watch, SL_MAX(progress_ms, watch->answered_ms));
    return failure != NULL
               ? failure
               : sl_format("no answer from the brokers at %s", kafka->setup.bootstrap_servers);
}

/* NULL if there is no trouble, or none that Kafka accounts for. */
static char *find_cause(kafka_watch *watch) {
    int64_t now_ms = sl_clock_ms(), progress_ms = atomic_load(&watch->progress_ms);
    int64_t waiting_since_ms = SL_MAX(atomic_load(&watch->busy_since_ms), progress_ms);
    bool is_held_up = now_ms - HELD_UP_MS >= waiting_since_ms;
    bool has_failed = atomic_load(&watch->client->kafka.failed_ms) > watch->answered_ms;
    /* The brokers answer nothing on a connection that they throttle. */
    if (now_ms < atomic_load(&watch->client->throttled_until_ms) && !has_failed)
        return is_held_up ? sl_strdup("the brokers' producer quota is used up") : NULL;
    if (!is_held_up && !has_failed && watch->cause == NULL)
        return NULL;
    char *cause = probe(watch);
    /* One broker can be down while the others answer. */
    if (cause == NULL && is_held_up && atomic_load(&watch->progress_ms) == progress_ms)
        cause = failure_since(watch, SL_MAX(progress_ms, waiting_since_ms - MAX_RECONNECT_MS));
    return cause;
}

/* Owns: takes the cause. */
static void report(kafka_watch *watch, char *cause) {
    const kafka_context *context = watch->client->context;
    if (!sl_same_text(cause, watch->cause)) {
        context->host->report_trouble(context->host_context, cause);
        context->host->log(context->host_context, SL_LOG_DEBUG, "trouble: %s",
                           cause != NULL ? cause : "none");
    }
    free(watch->cause);
    watch->cause = cause;
}

/* False once it is to stop. */
static bool rest(kafka_watch *watch) {
    SL_LOCKED(&watch->monitor);
    if (!watch->is_stopping)
        sl_monitor_wait(&watch->monitor, sl_clock_ms() + LOOK_INTERVAL_MS);
    return !watch->is_stopping;
}

static char *copy_other_cause(kafka_watch *watch) {
    SL_LOCKED(&watch->monitor);
    return watch->other_cause != NULL ? sl_strdup(watch->other_cause) : NULL;
}

static void *run_thread(void *watch) {
    while (rest(watch)) {
        char *cause = find_cause(watch);
        report(watch, cause != NULL ? cause : copy_other_cause(watch));
    }
    report(watch, NULL);
    return NULL;
}

kafka_watch *watch_start(kafka_client *client) {
    kafka_watch *watch = sl_alloc(sizeof *watch);
    watch->client = client;
    watch_set_busy(watch, true);
    sl_monitor_init(&watch->monitor);
    watch->thread = sl_thread_start("sl-kafka-watch", run_thread, watch);
    return watch;
}

static void ask_to_stop(kafka_watch *watch) {
    SL_LOCKED(&watch->monitor);
    watch->is_stopping = true;
    sl_monitor_notify(&watch->monitor);
}

void watch_stop(kafka_watch *watch) {
    if (watch == NULL)
        return;
    ask_to_stop(watch);
    pthread_join(watch->thread, NULL);
    sl_monitor_destroy(&watch->monitor);
    sl_map_free(&watch->topics);
    free(watch->other_cause);
    free(watch);
}

void watch_add_topic(kafka_watch *watch, const char *name) {
    if (watch == NULL)
        return;
    SL_LOCKED(&watch->monitor);
    sl_map_add(&watch->topics, sl_text(name), watch);
}

void watch_set_other_cause(kafka_watch *watch, const char *cause) {
    if (watch == NULL)
        return;
    SL_LOCKED(&watch->monitor);
    free(watch->other_cause);
    watch->other_cause = cause != NULL ? sl_strdup(cause) : NULL;
}

void watch_set_busy(kafka_watch *watch, bool is_busy) {
    if (watch != NULL)
        atomic_store(&watch->busy_since_ms, is_busy ? sl_clock_ms() : SL_NEVER);
}

char *watch_find_topic_fault(kafka_watch *watch) {
    char *fault = NULL;
    return watch != NULL && has_topics(watch) && ask_about_topics(watch, &fault) ? fault : NULL;
}

void watch_note_progress(kafka_watch *watch) {
    if (watch != NULL)
        atomic_store(&watch->progress_ms, sl_clock_ms());
}
