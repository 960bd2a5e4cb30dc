#include "watermark_file.h"

#include <jansson.h>

#include "base/json/document.h"
#include "base/os/clock.h"
#include "rules/names.h"

/* An attempt fails only if another writer is at work, which leaves less to do for the next. */
enum { MAX_ATTEMPTS = 8 };

struct watermark_file {
    file_storage *storage;
    task_reports *reports;
    char *path;
    uint32_t task;
    int64_t interval_ms, due_ms;
    bool is_checked;      /* For a rewind, since the sink was opened. */
    int64_t shown_micros; /* As last read or written. */
};

watermark_file *watermark_file_new(file_storage *storage, task_reports *reports,
                                   const sl_setup *setup, int64_t interval_ms) {
    SL_AUTO_FREE char *sink = names_sink(setup->connector, setup->sink);
    watermark_file *file = sl_alloc(sizeof *file);
    *file = (watermark_file){.storage = storage,
                             .reports = reports,
                             .path = sl_format(WATERMARKS_FOLDER "/%s.json", sink),
                             .task = setup->task,
                             .interval_ms = interval_ms};
    return file;
}

void watermark_file_destroy(watermark_file *file) {
    if (file == NULL)
        return;
    free(file->path);
    free(file);
}

/* 0 for a file that is absent or damaged, so that it is written anew. */
static int64_t decode(sl_buffer *contents) {
    json_auto_t *root = json_loads(sl_buffer_text(contents), 0, NULL);
    sl_time time;
    return sl_time_parse(sl_text(sl_member_text(root, "watermark")), &time) ? time / SL_MICROSECOND
                                                                            : 0;
}

/* Always with six digits of fraction, so that the texts sort as the times do. */
static char *encode(int64_t micros) {
    return sl_format("{\"watermark\": \"%s\"}\n",
                     sl_timestamp_format(sl_time_to_timestamp(micros * SL_MICROSECOND), 6).text);
}

static sl_status try_update(watermark_file *file, int64_t committed_micros, task_progress own,
                            bool *is_done, sl_error *err) {
    SL_AUTO(storage_document_free) storage_document shown = {0};
    SL_TRY(storage_read_document(file->storage, file->path, &shown, err));
    file->shown_micros = decode(&shown.contents);
    sink_progress all;
    SL_TRY(task_reports_read(file->reports, &all, err));
    int64_t next = progress_next_watermark(file->shown_micros, committed_micros, own, all);
    /* An earlier run may have crashed before what it wrote was durable, so write that again. */
    bool is_in_doubt = !file->is_checked && file->task == 0 && next != 0 && !all.is_superseded;
    *is_done = next == file->shown_micros && !is_in_doubt;
    if (*is_done)
        return SL_OK;
    SL_AUTO_FREE char *text = encode(next);
    SL_TRY(
        storage_replace_document(file->storage, file->path, &shown, sl_text(text), is_done, err));
    if (*is_done)
        file->shown_micros = next;
    return storage_settle(file->storage, err);
}

sl_status watermark_file_advance(watermark_file *file, const sl_commit *commit, task_progress own,
                                 sl_error *err) {
    bool is_first_or_last = !file->is_checked || commit->last;
    if (!is_first_or_last && sl_clock_ms() < file->due_ms)
        return SL_OK;
    SL_TRY(task_reports_post(file->reports, own, err));
    /* The host gives no time when it only finishes a stopped writer's files, or sends dead letters
     * again. That is no rewind. */
    bool has_time = commit->complete_micros != 0;
    bool may_rise = file->task == 0 && own.finished_micros > file->shown_micros;
    bool is_done = !has_time || !(is_first_or_last || may_rise);
    for (int attempt = 0; !is_done && attempt < MAX_ATTEMPTS; attempt++)
        SL_TRY(try_update(file, commit->watermark_micros, own, &is_done, err));
    file->is_checked |= has_time && is_done;
    file->due_ms = sl_clock_ms() + file->interval_ms;
    return SL_OK;
}
