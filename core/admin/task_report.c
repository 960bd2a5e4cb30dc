#include "admin/task_report.h"

#include "admin/activity.h"
#include "admin/request.h"
#include "config/connect_properties.h"

static json_t *seconds_or_null(int64_t ms) {
    return ms >= 0 ? json_real((double)ms / 1000) : json_null();
}

static json_t *lag_of(const sl_task_view *task, sl_time low_watermark) {
    return seconds_or_null(sl_task_lag_ms(&task->status, low_watermark));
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
        json_array_append_new(slowest,
                              json_pack("{s:o,s:o,s:o,s:s}", "token", sl_json_text(each->token),
                                        "position", sl_json_time(each->position), "lag_seconds",
                                        lag_of(task, each->position), "state",
                                        each->is_reading ? "reading" : "waiting"));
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

json_t *sl_task_report(const sl_task_view *task, const char *worker_id) {
    const sl_pipeline_status *run = &task->status.run;
    const sl_partition_counts *counts =
        task->has_run ? &run->partitions : &(sl_partition_counts){0};
    sl_activity activity = sl_activity_of(task);
    double retention;
    json_t *report = json_object();
    json_object_set_new(report, "name", sl_json_text(task->name));
    json_object_set_new(report, "task", json_integer(task->task));
    json_object_set_new(report, "worker_id", sl_json_text(worker_id));
    json_object_set_new(report, "activity", json_string(sl_activity_names[activity]));
    json_object_set_new(report, "error", sl_json_text(sl_activity_error(task)));
    json_object_set_new(report, "is_scanning", json_boolean(run->is_scanning));
    json_object_set_new(report, "watermark", watermark_of(run->committed_low_watermark));
    json_object_set_new(report, "lag_seconds", lag_of(task, run->committed_low_watermark));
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
