#include "task_reports.h"

#include <inttypes.h>

#include "rules/names.h"

struct task_reports {
    file_storage *storage;
    char *directory;
    uint32_t task, task_count;
    bool is_shared; /* With other tasks, or with other writers of this one. */
    bool has_posted;
    task_progress own;
    sl_string_list paths; /* Of this task's reports. */
};

task_reports *task_reports_new(file_storage *storage, const sl_setup *setup) {
    SL_AUTO_FREE char *sink = names_sink(setup->connector, setup->sink);
    task_reports *reports = sl_alloc(sizeof *reports);
    *reports = (task_reports){.storage = storage,
                              .directory = sl_format(OWN_FOLDER "/%s/passed", sink),
                              .task = setup->task,
                              .task_count = setup->task_count,
                              .is_shared = setup->is_clustered || setup->task_count > 1};
    return reports;
}

void task_reports_destroy(task_reports *reports) {
    if (reports == NULL)
        return;
    free(reports->directory);
    sl_string_list_free(&reports->paths);
    free(reports);
}

static bool parse_report(const char *directory, const char *name, int64_t *task,
                         task_progress *progress) {
    return sl_bytes_to_int64(sl_text(strrchr(directory, '/') + 1), task) && *task >= 0 &&
           progress_parse(name, progress);
}

static sl_status note_if_own(void *state, const char *directory, const char *name, sl_error *err) {
    (void)err;
    task_reports *reports = state;
    int64_t task;
    task_progress progress;
    if (parse_report(directory, name, &task, &progress) && task == reports->task)
        *SL_PUSH(&reports->paths) = sl_format("%s/%s", directory, name);
    return SL_OK;
}

sl_status task_reports_find_earlier(task_reports *reports, sl_error *err) {
    return reports->is_shared
               ? storage_list(reports->storage, reports->directory, note_if_own, reports, err)
               : SL_OK;
}

sl_status task_reports_post(task_reports *reports, task_progress own, sl_error *err) {
    bool has_moved = own.hour_micros != reports->own.hour_micros ||
                     own.finished_micros != reports->own.finished_micros;
    /* A lone task reports once, so that a writer that it has replaced can tell. */
    bool is_news = reports->has_posted ? has_moved && reports->task_count > 1 : reports->is_shared;
    reports->own = own;
    reports->has_posted = true;
    if (!is_news)
        return SL_OK;

    SL_AUTO_FREE char *name = progress_name(own);
    SL_AUTO_FREE char *path =
        sl_format("%s/%" PRIu32 "/%s", reports->directory, reports->task, name);
    SL_TRY(storage_touch(reports->storage, path, err));
    SL_FOR_EACH (earlier, &reports->paths)
        if (strcmp(*earlier, path) != 0)
            SL_TRY(storage_remove(reports->storage, *earlier, err));
    sl_string_list_free(&reports->paths);
    sl_string_list_add(&reports->paths, sl_text(path));
    return storage_settle(reports->storage, err);
}

typedef struct latest_reports {
    task_progress *by_task;
    uint32_t count;
} latest_reports;

static sl_status keep_latest(void *state, const char *directory, const char *name, sl_error *err) {
    (void)err;
    const latest_reports *latest = state;
    int64_t task;
    task_progress progress;
    if (parse_report(directory, name, &task, &progress) && task < latest->count)
        latest->by_task[task] = progress_latest(latest->by_task[task], progress);
    return SL_OK;
}

sl_status task_reports_read(task_reports *reports, sink_progress *all, sl_error *err) {
    SL_ASSERT(reports->has_posted);
    uint32_t count = SL_MAX(reports->task_count, 1);
    SL_AUTO_FREE task_progress *by_task = sl_alloc(count * sizeof *by_task);
    if (reports->is_shared)
        SL_TRY(storage_list(reports->storage, reports->directory, keep_latest,
                            &(latest_reports){by_task, count}, err));
    *all = progress_of_all(by_task, count, reports->task, reports->own);
    return SL_OK;
}
