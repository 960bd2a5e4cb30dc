#include "recovery.h"

#include <inttypes.h>

#include "rules/recovery_rules.h"

/* How old the note that a check is given may be, with room for a file server's clock. */
enum { MOMENT_SECONDS = 300 };

typedef struct survey {
    const writer_context *context;
    const file_note *note;
    bool writer_may_be_running;
    sl_string_list obsolete;
} survey;

static void survey_free(survey *found) {
    sl_string_list_free(&found->obsolete);
}

static char *dot_path(const writer_context *context, const note_file *file, uint64_t epoch) {
    return names_path(file->directory, context->prefix, note_file_name(file, epoch));
}

static sl_status refuse_unknown_file(const survey *found, const char *path, sl_error *err) {
    SL_AUTO_FREE char *place = storage_locate(found->context->storage, path);
    return sl_fail(err, SL_FATAL,
                   "%s was written under this connector's and sink's name, but the saved state "
                   "%s, so going on could repeat or skip changes; restore state_dir%s, or use "
                   "another connector name to start anew",
                   place,
                   found->note->present ? "is older than that file" : "knows of no earlier run",
                   found->note->present ? " to its latest contents" : "");
}

static sl_status survey_entry(void *state, const char *directory, const char *text, sl_error *err) {
    survey *found = state;
    const writer_context *context = found->context;
    file_name name;
    if (!names_parse(text, context->prefix, &name))
        return SL_OK;
    file_class kind = recovery_rules_classify(name, found->note, context->epoch);
    if (kind == FILE_NEEDED)
        return SL_OK;

    SL_AUTO_FREE char *path = names_path(directory, context->prefix, name);
    if (kind == FILE_OBSOLETE) {
        sl_string_list_add(&found->obsolete, sl_text(path));
        return SL_OK;
    }
    if (found->writer_may_be_running &&
        recovery_rules_may_be_outdated(name, found->note, context->epoch)) {
        storage_info info;
        SL_TRY(storage_inspect(context->storage, path, &info, err));
        if (!info.exists || info.age_seconds <= MOMENT_SECONDS)
            return SL_OK;
    }
    return refuse_unknown_file(found, path, err);
}

static sl_status survey_missing_file(const survey *found, const note_file *file, const char *path,
                                     sl_error *err) {
    const writer_context *context = found->context;
    SL_AUTO_FREE char *place = storage_locate(context->storage, path);
    if (found->writer_may_be_running) {
        /* It may have just been finished and taken away, which leaves only this trace. */
        storage_info directory;
        SL_TRY(storage_inspect(context->storage, file->directory, &directory, err));
        if (directory.exists && directory.age_seconds <= MOMENT_SECONDS) {
            context->host->log(context->host_context, SL_LOG_WARN,
                               "%s is no longer in progress; unless a running worker has just "
                               "finished it, the next start will stop there",
                               place);
            return SL_OK;
        }
    }
    return sl_fail(err, SL_FATAL,
                   "%s held %" PRIu64 " bytes of committed records and is missing; put it back "
                   "(or, if path was changed, the old path), " STORAGE_START_ANEW,
                   place, file->length);
}

static sl_status survey_noted_file(const survey *found, const note_file *file, sl_error *err) {
    SL_AUTO_FREE char *path = dot_path(found->context, file, found->note->epoch);
    storage_info info;
    SL_TRY(storage_inspect(found->context->storage, path, &info, err));
    if (!info.exists) /* A sealed file that is gone has been published. */
        return file->sealed ? SL_OK : survey_missing_file(found, file, path, err);
    if (file->sealed ? info.length == file->length : info.length >= file->length)
        return SL_OK;
    SL_AUTO_FREE char *place = storage_locate(found->context->storage, path);
    return sl_fail(err, SL_FATAL,
                   "%s has %" PRIu64 " bytes, but %" PRIu64 " were committed; put the original "
                   "back, " STORAGE_START_ANEW,
                   place, info.length, file->length);
}

static sl_status survey_files(survey *found, sl_error *err) {
    SL_TRY(storage_survey(found->context->storage, survey_entry, found, err));
    for (size_t i = 0; i < found->note->files.count; i++)
        SL_TRY(survey_noted_file(found, &found->note->files.items[i], err));
    return SL_OK;
}

sl_status recovery_check(const writer_context *context, const file_note *note, sl_error *err) {
    SL_AUTO(survey_free)
    survey found = {.context = context, .note = note, .writer_may_be_running = true};
    return survey_files(&found, err);
}

sl_status publish_file(const writer_context *context, const note_file *file, uint64_t epoch,
                       sl_error *err) {
    SL_AUTO_FREE char *from = dot_path(context, file, epoch);
    SL_AUTO_FREE char *to =
        names_path(file->directory, context->prefix, note_file_finished_name(file, epoch));
    /* Only an earlier writer's file can have been published, and taken away, before. */
    return storage_publish(context->storage, from, to, file->length, epoch == context->epoch, err);
}

static sl_status copy_open_file(const writer_context *context, const note_file *file,
                                uint64_t epoch, sl_error *err) {
    if (context->host->interrupted(context->host_context))
        return sl_fail(err, SL_RETRY, "interrupted while recovering the files in %s",
                       context->storage->root);
    SL_AUTO_FREE char *original = dot_path(context, file, epoch);
    SL_AUTO_FREE char *copy = dot_path(context, file, context->epoch);
    context->host->log(context->host_context, SL_LOG_DEBUG, "recovering %" PRIu64 " bytes of %s/%s",
                       file->length, context->storage->root, original);
    return storage_copy(context->storage, original, copy, file->length, err);
}

sl_status recovery_begin(const writer_context *context, const file_note *note, sl_error *err) {
    SL_AUTO(survey_free) survey found = {.context = context, .note = note};
    SL_TRY(survey_files(&found, err));
    SL_TRY(storage_make_root(context->storage, err));

    /* The copies come last: they alone need room, and those of a failed open are obsolete. */
    for (size_t i = 0; i < found.obsolete.count; i++)
        SL_TRY(storage_remove(context->storage, found.obsolete.items[i], err));
    for (size_t i = 0; i < note->files.count; i++)
        if (note->files.items[i].sealed)
            SL_TRY(publish_file(context, &note->files.items[i], note->epoch, err));
    for (size_t i = 0; i < note->files.count; i++)
        if (!note->files.items[i].sealed && !note_file_is_staged(&note->files.items[i]))
            SL_TRY(copy_open_file(context, &note->files.items[i], note->epoch, err));
    return storage_settle(context->storage, err);
}

sl_status recovery_end(const writer_context *context, const file_note *note, sl_error *err) {
    for (size_t i = 0; i < note->files.count; i++) {
        if (note->files.items[i].sealed)
            continue;
        SL_AUTO_FREE char *original = dot_path(context, &note->files.items[i], note->epoch);
        SL_TRY(storage_remove(context->storage, original, err));
    }
    return SL_OK;
}
