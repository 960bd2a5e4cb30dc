#include "admin/overview.h"

#include "admin/activity.h"
#include "admin/backfill_progress.h"
#include "admin/concerns.h"
#include "admin/request.h"
#include "base/map.h"
#include "config/connect_properties.h"
#include "engine/connectors/config_dialect.h"
#include "model/token_text.h"

/* One task's report, made within sl_worker_visit ------------------------------------------------*/

static json_t *lag_of(const sl_task_view *task, sl_time low_watermark) {
    int64_t lag_ms = sl_task_lag_ms(&task->status, low_watermark);
    return lag_ms >= 0 ? json_real((double)lag_ms / 1000) : json_null();
}

static json_t *watermark_of(sl_time low_watermark) {
    return sl_json_time(low_watermark > 1 && low_watermark != SL_TIME_MAX ? low_watermark - 1 : 0);
}

static json_t *held_by(const sl_task_view *task) {
    const sl_pipeline_status *run = &task->status.run;
    if (!task->has_run || *run->hold_up == '\0')
        return json_null();
    const char *name = run->waits_for_sink ? task->config->sinks.items[run->slowest_sink].name
                                           : run->partitions.slowest[0].token;
    return json_pack("{s:s,s:o,s:o}", "kind", run->waits_for_sink ? "sink" : "partition", "name",
                     sl_json_text(name), "text", sl_json_text(run->hold_up));
}

static json_t *slowest_partitions(const sl_task_view *task, const sl_partition_counts *counts) {
    json_t *slowest = json_array();
    for (const sl_partition_view *each = counts->slowest;
         each < counts->slowest + counts->slowest_count; each++)
        json_array_append_new(
            slowest,
            json_pack("{s:o,s:o,s:o,s:o,s:s}", "token", sl_json_text(each->token), "short_token",
                      sl_json_text(sl_token_brief(each->token).text), "position",
                      sl_json_time(each->position), "lag_seconds", lag_of(task, each->position),
                      "state", each->is_reading ? "reading" : "waiting"));
    return slowest;
}

/* Requires the metrics' monitor. */
static json_t *sink_report(const sl_task_view *task, size_t index) {
    const sl_sink_config *sink = &task->config->sinks.items[index];
    const sl_sink_metrics *sink_metrics = sl_metrics_sink(task->metrics, sink->name);
    json_int_t records = 0, bytes = 0;
    SL_FOR_EACH (table, &sink_metrics->tables.all) {
        records += (json_int_t)(*table)->records;
        bytes += (json_int_t)(*table)->bytes;
    }
    sl_time low_watermark = sl_activity_sink_low_watermark(task, index);
    return json_pack("{s:o,s:o,s:s,s:o,s:o,s:I,s:I,s:I}", "name", sl_json_text(sink->name), "type",
                     sl_json_text(sink->type), "delivery",
                     sink->delivery == SL_AT_LEAST_ONCE ? "at-least-once" : "exactly-once",
                     "watermark", watermark_of(low_watermark), "lag_seconds",
                     lag_of(task, low_watermark), "records", records, "bytes", bytes,
                     "dead_letters", (json_int_t)sink_metrics->dead_letters);
}

static void add_counts(json_t *report, const sl_task_view *task) {
    sl_metrics *metrics = task->metrics;
    SL_LOCKED(&metrics->monitor);
    json_t *sinks = json_array();
    for (size_t i = 0; task->config != NULL && i < task->config->sinks.count; i++)
        json_array_append_new(sinks, sink_report(task, i));
    json_object_set_new(report, "changes_read", json_integer((json_int_t)metrics->changes_read));
    json_object_set_new(report, "changes_per_second",
                        json_real(task->has_run ? sl_metrics_rate(metrics) : 0));
    uint64_t retries = metrics->run_retries + metrics->query_retries;
    json_object_set_new(report, "retries", json_integer((json_int_t)retries));
    json_object_set_new(report, "sinks", sinks);
    json_t *topics = json_array();
    SL_FOR_EACH (topic, &metrics->topics)
        json_array_append_new(topics, sl_json_text(*topic));
    json_object_set_new(report, "topics", topics);
}

/* One that fails while it is stopped stays STOPPED, so that its position can still be changed. */
static const char *state_of(const sl_task_view *task, sl_activity activity) {
    return activity == SL_ACTIVITY_FAILED && task->target != SL_TARGET_RUNNING
               ? sl_target_names[task->target]
               : sl_activity_state(activity);
}

/* All that is shown of a task. The cluster's other workers get it in this form too. */
static json_t *task_report(const sl_task_view *task, const char *worker_id) {
    const sl_pipeline_status *run = &task->status.run;
    const sl_partition_counts *counts =
        task->has_run ? &run->partitions : &(sl_partition_counts){0};
    sl_activity activity = sl_activity_of(task);
    SL_AUTO_FREE char *error = sl_activity_error(task);
    SL_AUTO_FREE char *cause = sl_activity_cause(task, activity);
    double retention;
    json_t *report = json_object();
    json_object_set_new(report, "name", sl_json_text(task->name));
    json_object_set_new(report, "task", json_integer(task->task));
    json_object_set_new(report, "worker_id", sl_json_text(worker_id));
    json_object_set_new(report, "activity", json_string(sl_activity_names[activity]));
    json_object_set_new(report, "state", json_string(state_of(task, activity)));
    json_object_set_new(report, "cause", sl_json_text(cause));
    json_object_set_new(report, "error", sl_json_text(error));
    json_object_set_new(report, "is_scanning", json_boolean(run->is_scanning));
    json_object_set_new(report, "backfill", sl_backfill_progress(task));
    json_object_set_new(report, "watermark", watermark_of(run->committed_low_watermark));
    json_object_set_new(report, "lag_seconds", lag_of(task, run->committed_low_watermark));
    json_object_set_new(report, "usual_lag_seconds", json_real((double)run->usual_lag_ms / 1000));
    json_object_set_new(report, "retention_left_seconds",
                        sl_activity_retention_left(task, &retention) ? json_real(retention)
                                                                     : json_null());
    json_object_set_new(report, "memory_bytes",
                        json_integer(task->has_run ? (json_int_t)run->memory_bytes : 0));
    json_object_set_new(report, "held_by", held_by(task));
    json_object_set_new(report, "partitions",
                        json_pack("{s:i,s:i,s:i}", "reading", (int)counts->reading, "waiting",
                                  (int)counts->waiting, "finished", (int)counts->finished));
    json_object_set_new(report, "slowest_partitions", slowest_partitions(task, counts));
    add_counts(report, task);
    return report;
}

/* Merging --------------------------------------------------------------------------------------*/

static double number_in(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static void take(json_t *sum, const json_t *part, const char *key) {
    json_t *value = json_object_get(part, key);
    json_object_set_new(sum, key, value != NULL ? json_deep_copy(value) : json_null());
}

static void add_up(json_t *sum, const json_t *part, const char *key) {
    json_int_t total = json_integer_value(json_object_get(sum, key)) +
                       json_integer_value(json_object_get(part, key));
    json_object_set_new(sum, key, json_integer(total));
}

/* Each task's watermark holds for the whole connector, so the latest is the best that is known. */
static bool take_if_fresher(json_t *sum, const json_t *part) {
    bool is_fresher = !json_is_string(json_object_get(sum, "watermark")) ||
                      (json_is_number(json_object_get(part, "lag_seconds")) &&
                       number_in(part, "lag_seconds") < number_in(sum, "lag_seconds"));
    if (is_fresher) {
        take(sum, part, "watermark");
        take(sum, part, "lag_seconds");
    }
    return is_fresher;
}

static void add_sink(json_t *sinks, const json_t *sink) {
    for (size_t i = 0; i < json_array_size(sinks); i++) {
        json_t *sum = json_array_get(sinks, i);
        if (json_equal(json_object_get(sum, "name"), json_object_get(sink, "name"))) {
            add_up(sum, sink, "records");
            add_up(sum, sink, "bytes");
            add_up(sum, sink, "dead_letters");
            take_if_fresher(sum, sink);
            return;
        }
    }
    json_array_append_new(sinks, json_deep_copy(sink));
}

static void rank_partition(json_t *slowest, const json_t *partition) {
    size_t index = json_array_size(slowest);
    while (index > 0 && number_in(partition, "lag_seconds") >
                            number_in(json_array_get(slowest, index - 1), "lag_seconds") + 0.005)
        index--;
    json_array_insert_new(slowest, index, json_deep_copy(partition));
    json_array_remove(slowest, SL_SLOWEST_SHOWN);
}

/* Tasks that send to the same table report the same topic. */
static void add_topics(json_t *topics, const json_t *more) {
    SL_AUTO(sl_map_free) sl_map listed = {0};
    size_t i;
    json_t *topic;
    json_array_foreach (topics, i, topic)
        sl_map_add(&listed, sl_text(json_string_value(topic)), topic);
    json_array_foreach (more, i, topic) {
        if (!json_is_string(topic) || sl_map_get(&listed, sl_text(json_string_value(topic))))
            continue;
        json_array_append(topics, topic);
        sl_map_add(&listed, sl_text(json_string_value(topic)), topic);
    }
}

static void add_each(json_t *sum, const json_t *report, const char *key,
                     void (*add)(json_t *all, const json_t *one)) {
    const json_t *items = json_object_get(report, key);
    for (size_t i = 0; i < json_array_size(items); i++)
        add(json_object_get(sum, key), json_array_get(items, i));
}

static void add_figures(json_t *sum, const json_t *report) {
    if (take_if_fresher(sum, report)) {
        take(sum, report, "retention_left_seconds");
        take(sum, report, "usual_lag_seconds");
    }
    if (json_is_true(json_object_get(report, "is_scanning")))
        take(sum, report, "is_scanning");
    add_up(sum, report, "changes_read");
    add_up(sum, report, "retries");
    add_up(sum, report, "memory_bytes");
    json_object_set_new(
        sum, "changes_per_second",
        json_real(number_in(sum, "changes_per_second") + number_in(report, "changes_per_second")));
    static const char *const states[] = {"reading", "waiting", "finished"};
    for (size_t i = 0; i < SL_COUNT(states); i++)
        add_up(json_object_get(sum, "partitions"), json_object_get(report, "partitions"),
               states[i]);
    add_each(sum, report, "slowest_partitions", rank_partition);
    add_each(sum, report, "sinks", add_sink);
    add_topics(json_object_get(sum, "topics"), json_object_get(report, "topics"));
}

static const json_t *find_report(const json_t *reports, const char *name, uint32_t task) {
    for (size_t i = json_array_size(reports); i-- > 0;) {
        const json_t *report = json_array_get(reports, i);
        if (sl_same_text(sl_flat_get(report, "name"), name) &&
            json_integer_value(json_object_get(report, "task")) == task)
            return report;
    }
    return NULL;
}

/* `report` may be NULL. */
static json_t *task_summary(uint32_t task, const json_t *report, const char *trouble) {
    sl_activity activity = sl_activity_named(sl_flat_get(report, "activity"));
    if (trouble != NULL && (activity == SL_ACTIVITY_STARTING || activity == SL_ACTIVITY_FLOWING ||
                            activity == SL_ACTIVITY_IDLE))
        activity = SL_ACTIVITY_RETRYING;
    const char *state = sl_flat_get(report, "state");
    json_t *summary = json_pack("{s:i,s:s,s:s}", "id", (int)task, "state",
                                state != NULL ? state : sl_activity_state(activity), "activity",
                                sl_activity_names[activity]);
    take(summary, report, "cause");
    take(summary, report, "worker_id");
    take(summary, report, "held_by");
    take(summary, report, "error");
    if (trouble != NULL && activity != SL_ACTIVITY_FAILED) {
        json_object_set_new(summary, "error", sl_json_text(trouble));
        json_object_set_new(summary, "cause", sl_json_text(trouble));
    } else if (report == NULL) {
        json_object_set_new(summary, "cause",
                            json_sprintf("no worker has reported task %u lately", task));
    }
    return summary;
}

/* The heaviest task speaks for the connector. One that waits for a partition may wait for another
 * task, whose error or sink is the cause. */
static unsigned weight_of(const json_t *summary) {
    const char *kind = sl_flat_get(json_object_get(summary, "held_by"), "kind");
    unsigned explains = sl_flat_get(summary, "error") != NULL ? 2 : sl_same_text(kind, "sink");
    return 3 * sl_activity_urgency(sl_activity_named(sl_flat_get(summary, "activity"))) + explains;
}

json_t *sl_overview_merge(const sl_listing *connector, const json_t *reports, const char *trouble) {
    json_t *sum = json_pack(
        "{s:o,s:s,s:o,s:b,s:{},s:[],s:[],s:[],s:[]}", "name", sl_json_text(connector->name),
        "origin", connector->is_from_file ? "file" : "api", "source",
        sl_json_text(sl_config_dialect_source_type(connector->flat)), "is_scanning", false,
        "partitions", "slowest_partitions", "sinks", "topics", "tasks");
    const json_t *worst = NULL;
    unsigned worst_weight = 0;
    for (uint32_t task = 0; task < connector->task_count; task++) {
        const json_t *report = find_report(reports, connector->name, task);
        json_t *summary = task_summary(task, report, trouble);
        json_array_append_new(json_object_get(sum, "tasks"), summary);
        add_figures(sum, report);
        unsigned weight = weight_of(summary);
        if (worst == NULL || weight > worst_weight) {
            worst = summary;
            worst_weight = weight;
        }
    }
    static const char *const from_worst[] = {"state", "activity", "cause", "error", "held_by"};
    for (size_t i = 0; i < SL_COUNT(from_worst); i++)
        take(sum, worst, from_worst[i]);
    take(sum, find_report(reports, connector->name, 0), "backfill");
    sl_concerns_add(sum);
    return sum;
}

/* Collecting -----------------------------------------------------------------------------------*/

typedef struct own_reports {
    const char *worker_id;
    json_t *reports;
} own_reports;

static void add_own(void *context, const sl_task_view *task) {
    const own_reports *self = context;
    json_array_append_new(self->reports, task_report(task, self->worker_id));
}

json_t *sl_overview_own_tasks(const sl_admin *admin, const char *name) {
    own_reports self = {admin->worker_id, json_array()};
    sl_worker_visit(admin->worker, name, add_own, &self);
    return self.reports;
}

json_t *sl_overview(const sl_admin *admin, const char *name) {
    SL_AUTO(sl_listings_free) sl_listings listings = sl_registry_list(admin->registry, name);
    SL_AUTO_FREE char *trouble = admin->cluster != NULL ? sl_cluster_trouble(admin->cluster) : NULL;
    json_auto_t *reports = json_array(), *own = sl_overview_own_tasks(admin, name);
    if (admin->cluster != NULL)
        sl_cluster_add_reports(admin->cluster, reports);
    json_array_extend(reports, own);
    json_t *connectors = json_array();
    SL_FOR_EACH (listing, &listings)
        json_array_append_new(connectors, sl_overview_merge(listing, reports, trouble));
    return connectors;
}
