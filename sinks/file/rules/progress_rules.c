#include "progress_rules.h"

#include <inttypes.h>

#include "period.h"

task_progress progress_after(const sl_commit *commit, uint64_t epoch, int64_t oldest_open_micros) {
    int64_t before_open = SL_MAX(oldest_open_micros, 1) - 1;
    return (task_progress){.epoch = epoch,
                           .hour_micros = period_of(BY_HOUR, commit->complete_micros).start_micros,
                           .finished_micros = SL_MIN(commit->watermark_micros, before_open)};
}

char *progress_name(task_progress progress) {
    SL_AUTO_FREE char *hour = period_name(period_of(BY_HOUR, progress.hour_micros));
    return sl_format("%s.%" PRIu64 ".%" PRId64, hour, progress.epoch, progress.finished_micros);
}

static bool take_number(sl_bytes *rest, int64_t *number) {
    sl_bytes digits;
    return sl_bytes_split(rest, '.', &digits) && sl_bytes_to_int64(digits, number) && *number >= 0;
}

bool progress_parse(const char *name, task_progress *progress) {
    sl_bytes rest = sl_text(name), first;
    sl_bytes_split(&rest, '.', &first);
    SL_AUTO_FREE char *hour_name = sl_bytes_dup(first);
    time_period hour;
    int64_t epoch = 0, finished = 0;
    if (!period_parse(hour_name, &hour) ||
        (rest.data != NULL && !(take_number(&rest, &epoch) && take_number(&rest, &finished))))
        return false;
    *progress = (task_progress){(uint64_t)epoch, hour.start_micros, finished};
    return rest.data == NULL;
}

task_progress progress_latest(task_progress a, task_progress b) {
    if (a.epoch != b.epoch)
        return a.epoch > b.epoch ? a : b;
    return (task_progress){a.epoch, SL_MAX(a.hour_micros, b.hour_micros),
                           SL_MAX(a.finished_micros, b.finished_micros)};
}

sink_progress progress_of_all(const task_progress *reports, uint32_t count, uint32_t task,
                              task_progress own) {
    sink_progress all = {own.hour_micros, own.finished_micros, false};
    for (uint32_t each = 0; each < count; each++) {
        if (each == task) {
            all.is_superseded = reports[each].epoch > own.epoch;
            continue;
        }
        all.hour_micros = SL_MIN(all.hour_micros, reports[each].hour_micros);
        all.finished_micros = SL_MIN(all.finished_micros, reports[each].finished_micros);
    }
    return all;
}

int64_t progress_next_watermark(int64_t shown, int64_t committed, task_progress own,
                                sink_progress all) {
    if (all.is_superseded || committed == 0)
        return shown;
    return shown > committed ? own.finished_micros : SL_MAX(shown, all.finished_micros);
}
