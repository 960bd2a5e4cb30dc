#include "success_marker.h"

#include <inttypes.h>

#include "rules/names.h"

struct success_marker {
    file_storage *storage;
    char *unmarked, *passed; /* The two directories. */
    uint32_t task, task_count;
    /* Hours, by their start. 0 after an open, so that what a crash cut off is done again. */
    int64_t announced_micros, marked_micros;
};

success_marker *success_marker_new(file_storage *storage, const sl_setup *setup) {
    SL_AUTO_FREE char *sink = names_sink(setup->connector, setup->sink);
    success_marker *marker = sl_alloc(sizeof *marker);
    *marker = (success_marker){.storage = storage,
                               .unmarked = sl_format(OWN_FOLDER "/%s/unmarked", sink),
                               .passed = sl_format(OWN_FOLDER "/%s/passed", sink),
                               .task = setup->task,
                               .task_count = setup->task_count};
    return marker;
}

void success_marker_destroy(success_marker *marker) {
    if (marker == NULL)
        return;
    free(marker->unmarked);
    free(marker->passed);
    free(marker);
}

sl_status success_marker_expect(success_marker *marker, const char *table_directory,
                                time_period period, sl_error *err) {
    SL_AUTO_FREE char *name = period_name(period);
    SL_AUTO_FREE char *path = sl_format("%s/%s/%s", marker->unmarked, table_directory, name);
    return storage_touch(marker->storage, path, err);
}

/* One look through either directory. */
typedef struct scan {
    success_marker *marker;
    int64_t hour_micros;
    int64_t *passed_micros; /* By task. */
    sl_string_list outdated;
} scan;

static void scan_free(scan *self) {
    free(self->passed_micros);
    sl_string_list_free(&self->outdated);
}

static sl_status remove_outdated(const scan *self, sl_error *err) {
    SL_FOR_EACH (path, &self->outdated)
        SL_TRY(storage_remove(self->marker->storage, *path, err));
    return storage_settle(self->marker->storage, err);
}

static sl_status read_progress(void *state, const char *directory, const char *name,
                               sl_error *err) {
    (void)err;
    scan *self = state;
    int64_t task;
    time_period hour;
    if (!sl_bytes_to_int64(sl_text(strrchr(directory, '/') + 1), &task) || task < 0 ||
        task >= self->marker->task_count || !period_parse(name, &hour))
        return SL_OK;
    self->passed_micros[task] = SL_MAX(self->passed_micros[task], hour.start_micros);
    if (task == self->marker->task && hour.start_micros != self->hour_micros)
        *SL_PUSH(&self->outdated) = sl_format("%s/%s", directory, name);
    return SL_OK;
}

/* Lowers *hour_micros to what every task has passed. Each writes before it reads, so of two that
 * pass an hour at once, at least one sees the other. */
static sl_status agree(success_marker *marker, int64_t *hour_micros, sl_error *err) {
    if (*hour_micros != marker->announced_micros) {
        SL_AUTO_FREE char *name = period_name(period_of(BY_HOUR, *hour_micros));
        SL_AUTO_FREE char *path =
            sl_format("%s/%" PRIu32 "/%s", marker->passed, marker->task, name);
        SL_TRY(storage_touch(marker->storage, path, err));
        SL_TRY(storage_settle(marker->storage, err));
        marker->announced_micros = *hour_micros;
    }
    SL_AUTO(scan_free)
    scan tasks = {.marker = marker,
                  .hour_micros = *hour_micros,
                  .passed_micros = sl_alloc(marker->task_count * sizeof(int64_t))};
    SL_TRY(storage_list(marker->storage, marker->passed, read_progress, &tasks, err));
    for (uint32_t task = 0; task < marker->task_count; task++)
        *hour_micros = SL_MIN(*hour_micros, tasks.passed_micros[task]);
    return remove_outdated(&tasks, err);
}

static sl_status mark_if_passed(void *state, const char *directory, const char *name,
                                sl_error *err) {
    scan *self = state;
    time_period period;
    if (!period_parse(name, &period) || period.end_micros > self->hour_micros)
        return SL_OK;
    SL_AUTO_FREE char *folder = period_directory(strrchr(directory, '/') + 1, period);
    SL_AUTO_FREE char *path = sl_format("%s/_SUCCESS", folder);
    *SL_PUSH(&self->outdated) = sl_format("%s/%s", directory, name);
    return storage_touch(self->marker->storage, path, err);
}

sl_status success_marker_advance(success_marker *marker, int64_t complete_micros, sl_error *err) {
    int64_t hour_micros = period_of(BY_HOUR, complete_micros).start_micros;
    if (hour_micros > marker->marked_micros && marker->task_count > 1)
        SL_TRY(agree(marker, &hour_micros, err));
    if (hour_micros <= marker->marked_micros)
        return SL_OK;
    SL_AUTO(scan_free) scan folders = {.marker = marker, .hour_micros = hour_micros};
    SL_TRY(storage_list(marker->storage, marker->unmarked, mark_if_passed, &folders, err));
    SL_TRY(storage_settle(marker->storage, err));
    marker->marked_micros = hour_micros;
    return remove_outdated(&folders, err);
}
