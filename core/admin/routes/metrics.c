/* Prometheus's text format. It wants a metric's lines together, so each has a buffer. */
#include <time.h>
#include <unistd.h>

#include "admin/activity.h"
#include "admin/backfill_progress.h"
#include "admin/overview.h"
#include "admin/routes/routes.h"
#include "base/os/file.h"
#include "config/connect_properties.h"

typedef enum metric {
    BUILD,
    BUDGET,
    RESIDENT,
    CPU,
    RELOAD_FAILURES,
    RELOAD_FAILED,
    MEMORY,
    ACTIVITY,
    CHANGES,
    RETRIES,
    LAG,
    RETENTION,
    PARTITIONS,
    BACKFILL_RUNNING,
    BACKFILL_TABLES,
    BACKFILL_ROWS,
    BACKFILL_CONSISTENT,
    RECORDS,
    BYTES,
    DEAD_LETTERS,
    SINK_LAG,
    LATENCY,
    EVENTS,
    UNASSIGNED,
    METRIC_COUNT
} metric;

static const struct {
    const char *name, *type, *help;
} metrics[METRIC_COUNT] = {
    [BUILD] = {"spanline_build_info", "gauge", "Always 1, with the version as a label."},
    [BUDGET] = {"spanline_memory_budget_bytes", "gauge", "The setting worker.memory."},
    [RESIDENT] = {"process_resident_memory_bytes", "gauge", "The process's resident memory."},
    [CPU] = {"process_cpu_seconds_total", "counter", "The process's user and system time."},
    [RELOAD_FAILURES] = {"spanline_reload_failures_total", "counter",
                         "Reloads of the configuration file that failed."},
    [RELOAD_FAILED] = {"spanline_last_reload_failed", "gauge",
                       "1 from a reload that fails until one succeeds."},
    [MEMORY] = {"spanline_memory_used_bytes", "gauge",
                "What the records in flight take of the budget."},
    [ACTIVITY] = {"spanline_connector_activity", "gauge",
                  "1 for what the connector is doing, and 0 for the rest."},
    [CHANGES] = {"spanline_changes_read_total", "counter", "Changes and rows read from Spanner."},
    [RETRIES] = {"spanline_retries_total", "counter",
                 "Runs that were started again, and queries that were sent again."},
    [LAG] = {"spanline_watermark_lag_seconds", "gauge",
             "The age of the time up to which every sink has every change."},
    [RETENTION] = {"spanline_retention_remaining_seconds", "gauge",
                   "How long the watermark may stand before Spanner drops undelivered changes."},
    [PARTITIONS] = {"spanline_partitions", "gauge", "The stream's partitions, by state."},
    [BACKFILL_RUNNING] = {"spanline_backfill_running", "gauge",
                          "1 while a snapshot, backfill or repair has rows left to send."},
    [BACKFILL_TABLES] = {"spanline_backfill_tables", "gauge",
                         "The tables of the latest snapshot or backfill, by state."},
    [BACKFILL_ROWS] = {"spanline_backfill_rows", "gauge",
                       "The rows that the latest snapshot or backfill has sent."},
    [BACKFILL_CONSISTENT] = {"spanline_backfill_consistent_timestamp_seconds", "gauge",
                             "The commit time from which its copy is consistent across rows."},
    [RECORDS] = {"spanline_records_total", "counter", "Records that the sink has committed."},
    [BYTES] = {"spanline_bytes_total", "counter",
               "Their encoded size, before framing and compression."},
    [DEAD_LETTERS] = {"spanline_dead_letters_total", "counter",
                      "Records that the sink refused and that were kept aside."},
    [SINK_LAG] = {"spanline_sink_lag_seconds", "gauge",
                  "The age of the time up to which this sink has every change."},
    [LATENCY] = {"spanline_delivery_latency_seconds", "histogram",
                 "From a change's commit in Spanner to its commit in the sink."},
    [EVENTS] = {"spanline_plugin_events_total", "counter", "What a sink's plugin counts itself."},
    [UNASSIGNED] = {"spanline_unassigned_tasks", "gauge",
                    "In a cluster, the tasks that no worker has reported lately."},
};

typedef struct scrape {
    bool is_clustered;
    sl_buffer lines[METRIC_COUNT];
} scrape;

/* `labels` and one more. Owns: the caller. */
static char *with_label(const char *labels, const char *name, const char *value) {
    sl_buffer text = {0};
    json_auto_t *valid = sl_json_text(value);
    sl_buffer_printf(&text, "%s%s%s=\"", labels, *labels != '\0' ? "," : "", name);
    for (const char *c = json_string_value(valid); *c != '\0'; c++) {
        if (strchr("\\\"\n", *c) != NULL)
            sl_buffer_add_char(&text, '\\');
        sl_buffer_add(&text, *c == '\n' ? SL_LITERAL("n") : (sl_bytes){c, 1});
    }
    sl_buffer_add_char(&text, '"');
    return sl_buffer_text(&text);
}

static void add_line(scrape *self, metric which, const char *suffix, const char *labels,
                     double value) {
    sl_buffer *line = &self->lines[which];
    sl_buffer_printf(line, *labels != '\0' ? "%s%s{%s} " : "%s%s%s ", metrics[which].name, suffix,
                     labels);
    /* Most values are counts, which printf is slow to spell as doubles. */
    if (value >= 0 && value < 1e15 && value == (double)(int64_t)value)
        sl_buffer_add_int(line, (int64_t)value);
    else
        sl_buffer_printf(line, "%.16g", value);
    sl_buffer_add_char(line, '\n');
}

static void add(scrape *self, metric which, const char *labels, double value) {
    add_line(self, which, "", labels, value);
}

static void add_by(scrape *self, metric which, const char *labels, const char *name,
                   const char *label, double value) {
    SL_AUTO_FREE char *all = with_label(labels, name, label);
    add(self, which, all, value);
}

static void add_lag(scrape *self, metric which, const char *labels, const sl_task_view *task,
                    sl_time low_watermark) {
    int64_t lag_ms = sl_task_lag_ms(&task->status, low_watermark);
    if (lag_ms >= 0)
        add(self, which, labels, (double)lag_ms / 1000);
}

static void add_latencies(scrape *self, const char *labels, const sl_sink_metrics *sink_metrics) {
    uint64_t count = 0;
    for (size_t i = 0; i <= SL_LATENCY_BUCKETS; i++) {
        SL_AUTO_FREE char *bound = i < SL_LATENCY_BUCKETS
                                       ? sl_format("%g", (double)sl_latency_bounds_ms[i] / 1000)
                                       : sl_strdup("+Inf");
        SL_AUTO_FREE char *all = with_label(labels, "le", bound);
        count += sink_metrics->latencies[i];
        add_line(self, LATENCY, "_bucket", all, (double)count);
    }
    add_line(self, LATENCY, "_sum", labels, sink_metrics->latency_seconds);
    add_line(self, LATENCY, "_count", labels, (double)count);
}

static void add_sink(scrape *self, const char *task_labels, const sl_task_view *task,
                     size_t index) {
    const sl_sink_metrics *sink_metrics =
        sl_metrics_sink(task->metrics, task->config->sinks.items[index].name);
    SL_AUTO_FREE char *labels = with_label(task_labels, "sink", sink_metrics->name);
    SL_FOR_EACH (table, &sink_metrics->tables.all) {
        add_by(self, RECORDS, labels, "table", (*table)->name, (double)(*table)->records);
        add_by(self, BYTES, labels, "table", (*table)->name, (double)(*table)->bytes);
    }
    SL_FOR_EACH (event, &sink_metrics->events.all)
        add_by(self, EVENTS, labels, "event", (*event)->name, (double)(*event)->records);
    add(self, DEAD_LETTERS, labels, (double)sink_metrics->dead_letters);
    add_lag(self, SINK_LAG, labels, task, sl_activity_sink_low_watermark(task, index));
    add_latencies(self, labels, sink_metrics);
}

static void add_backfill(scrape *self, const char *labels, sl_copy_summary copies) {
    for (sl_copy_kind kind = SL_COPY_SNAPSHOT; kind <= SL_COPY_REPAIR; kind++)
        add_by(self, BACKFILL_RUNNING, labels, "kind", sl_copy_kind_names[kind],
               copies.running > 0 && copies.kind == kind);
    size_t counts[] = {[SL_COPY_RUNNING] = copies.running,
                       [SL_COPY_DONE] = sl_backfill_tables_done(copies),
                       [SL_COPY_CANCELLED] = copies.cancelled,
                       [SL_COPY_DROPPED] = copies.dropped};
    for (size_t state = 0; state < SL_COUNT(counts); state++)
        add_by(self, BACKFILL_TABLES, labels, "state", sl_copy_state_names[state],
               (double)counts[state]);
    add(self, BACKFILL_ROWS, labels, (double)copies.rows);
    if (copies.consistent_at != 0)
        add(self, BACKFILL_CONSISTENT, labels, (double)copies.consistent_at / (double)SL_SECOND);
}

static void add_task(void *context, const sl_task_view *task) {
    scrape *self = context;
    const sl_pipeline_status *run = &task->status.run;
    const sl_partition_counts *counts =
        task->has_run ? &run->partitions : &(sl_partition_counts){0};
    SL_AUTO_FREE char *named = with_label("", "connector", task->name);
    SL_AUTO_FREE char *labels =
        self->is_clustered ? sl_format("%s,task=\"%u\"", named, task->task) : sl_strdup(named);
    sl_activity current = sl_activity_of(task);
    for (sl_activity activity = 0; activity < SL_ACTIVITY_UNASSIGNED; activity++)
        add_by(self, ACTIVITY, labels, "activity", sl_activity_names[activity],
               activity == current);
    add(self, MEMORY, labels, task->has_run ? (double)run->memory_bytes : 0);
    add_lag(self, LAG, labels, task, run->committed_low_watermark);
    double retention;
    if (sl_activity_retention_left(task, &retention))
        add(self, RETENTION, labels, retention);
    add_by(self, PARTITIONS, labels, "state", "reading", (double)counts->reading);
    add_by(self, PARTITIONS, labels, "state", "waiting", (double)counts->waiting);
    add_by(self, PARTITIONS, labels, "state", "finished", (double)counts->finished);
    if (task->task == 0)
        add_backfill(self, labels, sl_backfill_summary_of(task));

    SL_LOCKED(&task->metrics->monitor);
    add(self, CHANGES, labels, (double)task->metrics->changes_read);
    add_by(self, RETRIES, labels, "cause", "run", (double)task->metrics->run_retries);
    add_by(self, RETRIES, labels, "cause", "query", (double)task->metrics->query_retries);
    for (size_t i = 0; task->config != NULL && i < task->config->sinks.count; i++)
        add_sink(self, labels, task, i);
}

/* An unassigned task belongs to no worker, so every worker reports it. */
static void add_unassigned(scrape *self, const sl_admin *admin) {
    json_auto_t *connectors = sl_overview(admin, NULL);
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        const json_t *connector = json_array_get(connectors, i),
                     *tasks = json_object_get(connector, "tasks");
        size_t count = 0;
        for (size_t j = 0; j < json_array_size(tasks); j++)
            count += sl_activity_named(sl_flat_get(json_array_get(tasks, j), "activity")) ==
                     SL_ACTIVITY_UNASSIGNED;
        add_by(self, UNASSIGNED, "", "connector", sl_flat_get(connector, "name"), (double)count);
    }
}

static void add_process(scrape *self) {
    SL_AUTO(sl_buffer_free) sl_buffer sizes = {0};
    sl_error ignored;
    const char *resident = sl_read_file("/proc/self/statm", 4096, &sizes, &ignored) == SL_OK
                               ? strchr(sl_buffer_text(&sizes), ' ')
                               : NULL;
    if (resident != NULL)
        add(self, RESIDENT, "", strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE));
    struct timespec cpu;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu) == 0)
        add(self, CPU, "", (double)cpu.tv_sec + (double)cpu.tv_nsec / (double)SL_SECOND);
}

static void add_reloads(scrape *self, sl_admin *admin) {
    SL_LOCKED(&admin->monitor);
    add(self, RELOAD_FAILURES, "", (double)admin->reload_failures);
    add(self, RELOAD_FAILED, "", admin->failed_reload != NULL);
}

void sl_get_metrics(const sl_request *request, sl_reply *reply) {
    scrape self = {.is_clustered = request->admin->cluster != NULL};
    add_by(&self, BUILD, "", "version", SL_VERSION, 1);
    add(&self, BUDGET, "", (double)request->admin->config->worker.memory_bytes);
    add_process(&self);
    add_reloads(&self, request->admin);
    sl_worker_visit(request->admin->worker, NULL, add_task, &self);
    add_unassigned(&self, request->admin);
    for (metric which = 0; which < METRIC_COUNT; which++) {
        const char *name = metrics[which].name;
        sl_buffer_printf(&reply->body, "# HELP %s %s\n# TYPE %s %s\n", name, metrics[which].help,
                         name, metrics[which].type);
        sl_buffer_add(&reply->body, sl_buffer_bytes(&self.lines[which]));
        sl_buffer_free(&self.lines[which]);
    }
    reply->status = 200;
    reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
}
