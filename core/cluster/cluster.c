#include "cluster/cluster.h"

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "cluster/kafka_store.h"
#include "cluster/topic_guard.h"
#include "engine/recovery/offsets.h"

/* Every worker reports each second, and hears its own reports too. */
enum { SILENCE_MS = 4000 };

struct sl_cluster {
    const sl_worker_config *config;
    sl_topic_reader reader;
    sl_topic_guard guard;
    sl_store *store;
    sl_registry *registry;
    sl_worker *worker;
    uint64_t config_revision; /* As the registry has it. */
    bool was_silent;

    sl_monitor monitor; /* Keeps the membership from leaving while another thread uses it. */
    sl_membership *membership;
    bool is_member;
};

sl_status sl_cluster_open(sl_cluster_setup setup, sl_cluster **out, sl_error *err) {
    SL_AUTO(sl_cluster_close) sl_cluster *cluster = sl_alloc(sizeof *cluster);
    cluster->config = setup.config;
    cluster->reader = (sl_topic_reader){.config = &setup.config->cluster,
                                        .is_read_only = setup.is_read_only,
                                        .on_change = setup.wake};
    sl_monitor_init(&cluster->monitor);
    if (sl_topic_reader_open(&cluster->reader, setup.interrupted, err) != SL_OK ||
        sl_topic_guard_admit(&cluster->reader, setup.accepts_loss, setup.interrupted, err) != SL_OK)
        return sl_wrap(err, "cluster");
    cluster->store = sl_kafka_store_new(&cluster->reader, &cluster->membership);
    *out = cluster;
    cluster = NULL;
    return SL_OK;
}

void sl_cluster_close(sl_cluster **pointer) {
    sl_cluster *cluster = *pointer;
    if (cluster == NULL)
        return;
    sl_topic_guard_stop(&cluster->guard);
    sl_store_close(cluster->store);
    sl_topic_reader_close(&cluster->reader);
    sl_monitor_destroy(&cluster->monitor);
    free(cluster);
    *pointer = NULL;
}

sl_store *sl_cluster_store(const sl_cluster *cluster) {
    return cluster->store;
}

/* Tasks ----------------------------------------------------------------------------------------*/

bool sl_cluster_is_assigned(void *context, const sl_listing *connector, uint32_t task) {
    sl_cluster *cluster = context;
    SL_LOCKED(&cluster->monitor);
    return cluster->is_member &&
           sl_membership_has(cluster->membership, connector->name, task, connector->task_count);
}

static void on_assignment(void *context, bool must_let_go) {
    sl_cluster *cluster = context;
    sl_error err;
    sl_status status = sl_registry_refresh(cluster->registry, &err);
    SL_ASSERT(status == SL_OK); /* It reads only memory. */
    if (must_let_go)
        sl_worker_await_dismissed(cluster->worker,
                                  sl_clock_ms() + cluster->config->shutdown_timeout_ms);
    cluster->reader.on_change();
}

static void offer(sl_cluster *cluster) {
    SL_AUTO(sl_listings_free) sl_listings connectors = sl_registry_list(cluster->registry, NULL);
    sl_membership_offer(cluster->membership, &connectors);
}

static void set_member(sl_cluster *cluster, bool is_member) {
    SL_LOCKED(&cluster->monitor);
    cluster->is_member = is_member;
}

sl_status sl_cluster_join(sl_cluster *cluster, sl_registry *registry, sl_worker *worker,
                          sl_error *err) {
    cluster->registry = registry;
    cluster->worker = worker;
    sl_membership_setup setup = {.config = &cluster->config->cluster,
                                 .producer = &cluster->reader.producer,
                                 .let_go_ms = cluster->config->shutdown_timeout_ms,
                                 .on_change = on_assignment,
                                 .context = cluster};
    SL_TRY(sl_membership_start(setup, &cluster->membership, err));
    sl_topic_guard_start(&cluster->guard, &cluster->reader);
    set_member(cluster, true);
    offer(cluster);
    sl_log(NULL, SL_LOG_INFO, "cluster: joining group %s at %s", setup.config->group,
           setup.config->bootstrap_servers);
    return SL_OK;
}

static int64_t silence_ms(sl_topic_reader *reader) {
    SL_LOCKED(&reader->monitor);
    return sl_clock_ms() - reader->heard_ms;
}

static void log_silence(sl_cluster *cluster) {
    bool is_silent = silence_ms(&cluster->reader) > SILENCE_MS;
    if (is_silent != cluster->was_silent)
        sl_log(NULL, is_silent ? SL_LOG_WARN : SL_LOG_INFO, "cluster: the brokers at %s %s",
               cluster->config->cluster.bootstrap_servers,
               is_silent ? "do not answer; nothing can be committed until they do"
                         : "answer again");
    cluster->was_silent = is_silent;
}

static void add_name(void *names, const sl_task_view *task) {
    if (task->config != NULL && !sl_string_list_has(names, task->name))
        sl_string_list_add(names, sl_text(task->name));
}

/* The store still has in memory what the topic held, for all of the connector's tasks. */
static sl_status find_position(void *positions, const sl_connector_config *config, sl_store *store,
                               sl_error *err) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    if (config->source_type->earliest != NULL)
        SL_TRY(sl_offsets_read(config, store, &position, err));
    if (position != NULL)
        json_object_set_new(positions, config->name,
                            json_string(sl_checkpoint_is_in_snapshot(position)
                                            ? "only a part of its snapshot"
                                            : sl_time_format(position->low_watermark).text));
    return SL_OK;
}

static bool may_have_lost_topic(sl_topic_reader *reader) {
    SL_LOCKED(&reader->monitor);
    return reader->may_have_lost_topic;
}

static sl_error failure_of(sl_topic_reader *reader) {
    SL_LOCKED(&reader->monitor);
    return reader->failure;
}

static void leave_evidence(sl_cluster *cluster) {
    /* Only the names are taken under the worker's lock, which status requests need. */
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    sl_worker_visit(cluster->worker, NULL, add_name, &names);
    json_auto_t *positions = json_object();
    sl_error err;
    SL_FOR_EACH (name, &names)
        if (sl_registry_with_position(cluster->registry, *name, false, find_position, positions,
                                      &err) == SL_CHANGE_FAILED)
            sl_log(&(sl_log_scope){.connector = *name}, SL_LOG_WARN,
                   "its last position is not known: %s", err.message);
    const char *connector;
    json_t *position;
    json_object_foreach (positions, connector, position)
        sl_log(&(sl_log_scope){.connector = connector}, SL_LOG_WARN, "had reached %s",
               json_string_value(position));
    if (sl_topic_guard_leave_evidence(&cluster->reader, positions, &err) != SL_OK)
        sl_log(NULL, SL_LOG_WARN, "cluster: the last positions were not saved: %s", err.message);
}

sl_status sl_cluster_prepare_to_stop(sl_cluster *cluster, sl_error *err) {
    sl_topic_guard_stop(&cluster->guard);
    if (cluster->membership == NULL || !may_have_lost_topic(&cluster->reader))
        return SL_OK;
    leave_evidence(cluster);
    *err = failure_of(&cluster->reader);
    return sl_wrap(err, "cluster");
}

static sl_status look_at_reader(sl_cluster *cluster, bool *has_changed, sl_error *err) {
    sl_topic_reader *reader = &cluster->reader;
    SL_LOCKED(&reader->monitor);
    *has_changed = reader->config_revision != cluster->config_revision;
    cluster->config_revision = reader->config_revision;
    *err = reader->failure;
    return err->status == SL_OK ? SL_OK : sl_wrap(err, "cluster");
}

sl_status sl_cluster_poll(sl_cluster *cluster, sl_error *err) {
    log_silence(cluster);
    bool has_changed;
    SL_TRY(look_at_reader(cluster, &has_changed, err));
    if (has_changed) {
        SL_TRY(sl_registry_refresh(cluster->registry, err));
        offer(cluster);
    }
    return SL_OK;
}

void sl_cluster_leave(sl_cluster *cluster) {
    if (cluster->membership == NULL)
        return;
    set_member(cluster, false);
    sl_topic_reader_report(&cluster->reader, NULL);
    sl_membership_leave(&cluster->membership);
}

/* Status ---------------------------------------------------------------------------------------*/

void sl_cluster_report(sl_cluster *cluster, const json_t *tasks) {
    json_auto_t *report = json_pack("{s:O}", "tasks", tasks);
    SL_AUTO_FREE char *text = json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(12));
    sl_topic_reader_report(&cluster->reader, text);
}

static sl_string_list recent_reports(sl_topic_reader *reader) {
    SL_LOCKED(&reader->monitor);
    sl_string_list texts = {0};
    SL_FOR_EACH (report, &reader->reports)
        if (sl_clock_ms() - report->heard_ms < SILENCE_MS)
            sl_string_list_add(&texts, sl_text(report->text));
    return texts;
}

void sl_cluster_add_reports(sl_cluster *cluster, json_t *tasks) {
    SL_AUTO(sl_string_list_free) sl_string_list texts = recent_reports(&cluster->reader);
    SL_FOR_EACH (text, &texts) {
        json_auto_t *report = json_loads(*text, 0, NULL);
        json_array_extend(tasks, json_object_get(report, "tasks"));
    }
}

char *sl_cluster_trouble(sl_cluster *cluster) {
    sl_error failure = failure_of(&cluster->reader);
    if (failure.status != SL_OK)
        return sl_strdup(failure.message);
    int64_t silent_ms = silence_ms(&cluster->reader);
    if (silent_ms > SILENCE_MS)
        return sl_format("the cluster's Kafka brokers at %s have not answered for %s, so nothing "
                         "can be committed",
                         cluster->config->cluster.bootstrap_servers,
                         sl_duration_format(silent_ms).text);
    SL_LOCKED(&cluster->monitor);
    sl_error trouble =
        cluster->is_member ? sl_membership_trouble(cluster->membership) : (sl_error){0};
    return trouble.status != SL_OK ? sl_strdup(trouble.message) : NULL;
}
