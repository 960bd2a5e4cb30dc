#include "cli/replay/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text/quantity.h"
#include "cli/app/process.h"
#include "engine/sink/sink_handle.h"

enum { LOG_STEP_PERCENT = 10, LOG_INTERVAL_MS = 10000, LEAST_SAMPLE_MS = 2000 };

#define LONGEST_ESTIMATE_MS 1e10

/* Progress -------------------------------------------------------------------------------------*/

/* By commit time, since nothing tells how many changes lie ahead. */
static int percent_at(const sl_replay_request *request, sl_time low_watermark) {
    if (low_watermark >= request->to)
        return 100;
    return (int)(100 * (double)(low_watermark - request->from) /
                 (double)(request->to - request->from));
}

static void add_time_left(sl_buffer *line, const sl_replay_progress *progress,
                          sl_time low_watermark, int64_t now_ms) {
    int64_t spent_ms = now_ms - progress->first_ms;
    if (spent_ms < LEAST_SAMPLE_MS || low_watermark <= progress->first_low_watermark)
        return;
    double left_ms = (double)spent_ms * (double)(progress->plan->request.to - low_watermark) /
                     (double)(low_watermark - progress->first_low_watermark);
    if (left_ms < LONGEST_ESTIMATE_MS)
        sl_buffer_printf(line, ", about %s left", sl_duration_format((int64_t)left_ms).text);
}

static uint64_t changes_read(sl_metrics *metrics) {
    SL_LOCKED(&metrics->monitor);
    return metrics->changes_read;
}

void sl_replay_show_progress(sl_replay_progress *progress, const sl_task_status *status,
                             sl_metrics *metrics) {
    if (status->phase != SL_TASK_RUNNING)
        return;
    const sl_replay_plan *plan = progress->plan;
    sl_time low_watermark = SL_MIN(status->run.read_low_watermark, plan->request.to);
    int percent = percent_at(&plan->request, low_watermark);
    int64_t now_ms = sl_clock_ms();
    if (progress->first_ms == 0)
        *progress = (sl_replay_progress){plan, now_ms, now_ms, low_watermark, percent};

    SL_AUTO(sl_buffer_free) sl_buffer line = {0};
    sl_buffer_printf(&line, "replay %d%%, at %s, %" PRIu64 " changes read", percent,
                     sl_timestamp_format(sl_time_to_timestamp(low_watermark), 0).text,
                     changes_read(metrics));
    add_time_left(&line, progress, low_watermark, now_ms);
    if (sl_log_has_status_line()) {
        sl_log_status_line(sl_buffer_text(&line));
    } else if (percent / LOG_STEP_PERCENT > progress->logged_percent / LOG_STEP_PERCENT ||
               now_ms - progress->logged_ms >= LOG_INTERVAL_MS) {
        sl_log(&(sl_log_scope){.connector = plan->connector.name}, SL_LOG_INFO, "%s",
               sl_buffer_text(&line));
        progress->logged_ms = now_ms;
        progress->logged_percent = percent;
    }
}

/* The summary ----------------------------------------------------------------------------------*/

static void print_heading(const sl_replay_plan *plan, const char *result) {
    sl_print_line("Replay %s of connector \"%s\", from %s to %s, %s.", plan->name,
                  plan->connector.name, sl_time_format(plan->request.from).text,
                  sl_time_format(plan->request.to).text, result);
}

/* The file sink's `path`; NULL for any other sink. */
static const char *path_of_files(const sl_sink_config *sink) {
    const sl_option *path = sl_option_find(sink->plugin->options, "path");
    if (strcmp(sink->type, "file") != 0 || path == NULL ||
        (path->type != SL_OPTION_PATH && path->type != SL_OPTION_STRING))
        return NULL;
    return *(const char **)((char *)sink->plugin_config + path->offset);
}

static int compare_counts(const void *a, const void *b) {
    return strcmp((*(sl_count *const *)a)->name, (*(sl_count *const *)b)->name);
}

/* Requires the metrics' monitor. */
static void print_sink(const sl_replay_plan *plan, size_t index, sl_metrics *metrics) {
    const sl_sink_config *sink = &plan->connector.sinks.items[index];
    sl_sink_metrics *sink_metrics = sl_metrics_sink(metrics, sink->name);
    uint64_t records = 0;
    SL_FOR_EACH (table, &sink_metrics->tables.all)
        records += (*table)->records;
    const char *path = records > 0 ? path_of_files(sink) : NULL;
    SL_AUTO_FREE char *place =
        path != NULL ? sl_format(", in %s/_replays/%s", path, plan->name) : sl_strdup("");
    sl_print_line("Sink \"%s\" got %" PRIu64 " records%s", plan->live_sink_names[index], records,
                  place);

    if (sink_metrics->tables.all.count > 0)
        qsort(sink_metrics->tables.all.items, sink_metrics->tables.all.count, sizeof(sl_count *),
              compare_counts);
    SL_FOR_EACH (table, &sink_metrics->tables.all)
        sl_print_line("%12" PRIu64 "  %s", (*table)->records, (*table)->name);
    if (sink_metrics->dead_letters > 0) {
        SL_AUTO(sl_dead_letter_store_free)
        sl_dead_letter_store store = sl_sink_letter_store(&plan->connector, sink, NULL);
        sl_print_line("It refused %" PRIu64 ", which are dead letters in %s",
                      sink_metrics->dead_letters, store.place);
    }
}

/* Requires the metrics' monitor. */
static void print_topics(const sl_metrics *metrics) {
    SL_AUTO(sl_buffer_free) sl_buffer line = {0};
    SL_FOR_EACH (topic, &metrics->topics)
        sl_buffer_printf(&line, "%s%s", line.size == 0 ? "Topics: " : ", ", *topic);
    if (line.size > 0)
        sl_print_line("%s", sl_buffer_text(&line));
}

void sl_replay_print_summary(const sl_replay_plan *plan, sl_metrics *metrics, bool is_complete,
                             bool had_begun) {
    SL_LOCKED(&metrics->monitor);
    print_heading(plan, is_complete ? "is complete" : "is unfinished");
    for (size_t i = 0; i < plan->connector.sinks.count; i++)
        print_sink(plan, i, metrics);
    print_topics(metrics);
    if (had_begun)
        puts("It had run before, and these figures leave out what it sent then.");
    if (!is_complete)
        puts("The same command goes on with it. With a new --name, it starts over.");
}

void sl_replay_print_finished(const sl_replay_plan *plan, const char *finished_at) {
    SL_AUTO_FREE char *result = sl_format("was completed at %s", finished_at);
    print_heading(plan, result);
    puts("Nothing was sent now. To send it all again, give it a new --name.");
}
