#include "cli/app/progress_line.h"

#include <inttypes.h>

#include "admin/backfill_progress.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"

enum { CAUGHT_UP_MS = 15000, SAMPLE_MS = 200 };

static int64_t lag_ms(const sl_pipeline_status *run) {
    return (SL_MIN(run->now, run->end) - run->read_low_watermark) / SL_MILLISECOND;
}

static bool has_progress_to_show(const sl_task_status *status) {
    return status->phase == SL_TASK_RUNNING &&
           (status->run.end != SL_TIME_MAX || lag_ms(&status->run) > CAUGHT_UP_MS);
}

/* By commit time, since nothing tells how many changes lie ahead. */
static int percent_done(const sl_pipeline_status *run) {
    sl_time goal = run->end != SL_TIME_MAX ? run->end : run->now;
    if (run->read_low_watermark >= goal)
        return 100;
    return (int)(100 * (double)(run->read_low_watermark - run->first_low_watermark) /
                 (double)(goal - run->first_low_watermark));
}

static void sample_rate(sl_progress_line *line, uint64_t changes) {
    int64_t now_ms = sl_clock_ms(), elapsed_ms = now_ms - line->sampled_ms;
    if (elapsed_ms < SAMPLE_MS)
        return;
    /* A connector that starts again counts from 0. */
    if (line->sampled_ms != 0 && changes >= line->sampled_changes) {
        double rate = (double)(changes - line->sampled_changes) * 1000 / (double)elapsed_ms;
        line->changes_per_second =
            line->changes_per_second == 0 ? rate : (2 * line->changes_per_second + rate) / 3;
    }
    line->sampled_ms = now_ms;
    line->sampled_changes = changes;
}

typedef struct summary {
    sl_buffer text;
    uint64_t changes;
} summary;

static void add_task(void *context, const sl_task_view *task) {
    summary *self = context;
    const sl_pipeline_status *run = &task->status.run;
    self->changes += run->changes_read;
    SL_AUTO_FREE char *copying =
        task->has_run && sl_backfill_is_under_way(task) ? sl_backfill_describe(task) : NULL;
    if (copying != NULL)
        sl_buffer_printf(&self->text, "%s %s | ", task->name, copying);
    else if (task->status.phase == SL_TASK_RUNNING && run->is_scanning)
        sl_buffer_printf(&self->text, "%s reading rows | ", task->name);
    else if (has_progress_to_show(&task->status))
        sl_buffer_printf(&self->text, "%s %d%%, at %s, %s behind | ", task->name, percent_done(run),
                         sl_timestamp_format(sl_time_to_timestamp(run->read_low_watermark), 0).text,
                         sl_duration_format(SL_MAX(lag_ms(run), 0)).text);
}

void sl_progress_line_update(sl_progress_line *line, sl_worker *worker) {
    summary all = {0};
    sl_worker_visit(worker, NULL, add_task, &all);
    sample_rate(line, all.changes);
    if (all.text.size > 0)
        sl_buffer_printf(&all.text, "%" PRIu64 " changes, %.0f/s", all.changes,
                         line->changes_per_second);
    sl_log_status_line(sl_buffer_text(&all.text));
    sl_buffer_free(&all.text);
}
