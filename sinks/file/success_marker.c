#include "success_marker.h"

#include "rules/names.h"

struct success_marker {
    file_storage *storage;
    task_reports *reports;
    char *unmarked; /* The directory. */
    /* An hour's start. 0 after an open, so that what a crash cut off is done again. */
    int64_t marked_micros;
};

success_marker *success_marker_new(file_storage *storage, task_reports *reports,
                                   const sl_setup *setup) {
    SL_AUTO_FREE char *sink = names_sink(setup->connector, setup->sink);
    success_marker *marker = sl_alloc(sizeof *marker);
    *marker = (success_marker){.storage = storage,
                               .reports = reports,
                               .unmarked = sl_format(OWN_FOLDER "/%s/unmarked", sink)};
    return marker;
}

void success_marker_destroy(success_marker *marker) {
    if (marker == NULL)
        return;
    free(marker->unmarked);
    free(marker);
}

sl_status success_marker_expect(success_marker *marker, const char *table_directory,
                                time_period period, sl_error *err) {
    SL_AUTO_FREE char *name = period_name(period);
    SL_AUTO_FREE char *path = sl_format("%s/%s/%s", marker->unmarked, table_directory, name);
    return storage_touch(marker->storage, path, err);
}

/* One look through the unmarked folders. */
typedef struct scan {
    success_marker *marker;
    int64_t hour_micros;
    sl_string_list outdated;
} scan;

static void scan_free(scan *self) {
    sl_string_list_free(&self->outdated);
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

sl_status success_marker_advance(success_marker *marker, task_progress own, sl_error *err) {
    if (own.hour_micros <= marker->marked_micros)
        return SL_OK;
    sink_progress all;
    SL_TRY(task_reports_post(marker->reports, own, err));
    SL_TRY(task_reports_read(marker->reports, &all, err));
    if (all.hour_micros <= marker->marked_micros)
        return SL_OK;
    SL_AUTO(scan_free) scan folders = {.marker = marker, .hour_micros = all.hour_micros};
    SL_TRY(storage_list(marker->storage, marker->unmarked, mark_if_passed, &folders, err));
    SL_TRY(storage_settle(marker->storage, err));
    marker->marked_micros = all.hour_micros;
    SL_FOR_EACH (path, &folders.outdated)
        SL_TRY(storage_remove(marker->storage, *path, err));
    return storage_settle(marker->storage, err);
}
