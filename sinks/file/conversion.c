#include "conversion.h"

#include "base/options/bucket_url.h"
#include "file_reader.h"
#include "parallel.h"
#include "parquet/from_avro.h"

/* Files spend much of their time waiting for syncs or replies, so they go side by side. A large one
 * holds a row group in memory, so only a few of those do; and on a disk, where they hardly wait,
 * none. A file is small if it is short and its rows turn out to be small too, which repeated values
 * can prevent. */
enum { LARGE_FILES_IN_BUCKET = 4, SMALL_FILE_ROW_BYTES = 2 << 20 };

typedef struct planned_file {
    note_file *file;
    bool is_large;
} planned_file;

/* What the conversions of one call share. */
typedef struct conversion_plan {
    const writer_context *context;
    sl_parquet_codec codec;
    const atomic_bool *is_cancelled;
    uint64_t epoch; /* Of the staged files. */
    SL_VECTOR(planned_file) files;
} conversion_plan;

static void plan_free(conversion_plan *plan) {
    free(plan->files.items);
}

typedef struct conversion {
    const conversion_plan *plan;
    stored_file staged;
    sl_parquet_converter *converter; /* NULL until the first block has told the schema. */
    storage_reader draft;
    uint64_t draft_length;
    bool has_write_failed;
    bool is_small, has_outgrown; /* The second ends the attempt at a small file. */
} conversion;

static void conversion_free(conversion *self) {
    sl_parquet_converter_free(&self->converter);
}

static sl_status write_draft(void *state, sl_bytes bytes, sl_error *err) {
    conversion *self = state;
    self->draft_length += bytes.size;
    sl_status status = self->draft.take(self->draft.state, bytes, err);
    self->has_write_failed = status != SL_OK;
    return status;
}

static sl_status add_rows(conversion *self, const sl_delivered *block, sl_error *err) {
    if (self->converter == NULL)
        SL_TRY(sl_parquet_converter_new(block->schema.json, self->plan->codec,
                                        (sl_parquet_output){write_draft, self}, &self->converter,
                                        err));
    return sl_parquet_converter_add(self->converter, block->values, err);
}

static sl_status take_block(void *state, const sl_delivered *block, sl_error *err) {
    conversion *self = state;
    const conversion_plan *plan = self->plan;
    if ((plan->is_cancelled != NULL && atomic_load(plan->is_cancelled)) ||
        plan->context->host->interrupted(plan->context->host_context))
        return sl_fail(err, SL_RETRY,
                       "interrupted while it was converted to Parquet; the next start does that, "
                       "and a longer worker.shutdown_timeout lets a stop finish it");
    size_t row_bytes =
        self->converter != NULL ? sl_parquet_converter_peak_bytes(self->converter) : 0;
    self->has_outgrown = self->is_small && row_bytes + block->values.size > SMALL_FILE_ROW_BYTES;
    if (self->has_outgrown)
        return sl_fail(err, SL_RETRY, "it is not small");
    sl_status status = add_rows(self, block, err);
    if (status == SL_OK || self->has_write_failed)
        return status;
    sl_error cause = *err;
    return sl_fail(err, SL_FATAL,
                   "it cannot be converted to Parquet (%s). If it is damaged, put the original "
                   "back, " STORAGE_START_ANEW,
                   cause.message);
}

static sl_status produce_draft(void *state, storage_reader draft, sl_error *err) {
    conversion *self = state;
    self->draft = draft;
    bool exists;
    sl_delivered_reader blocks = {.take = take_block, .state = self};
    SL_TRY(file_reader_read(self->staged, SL_LITERAL(""), &blocks, &exists, err));
    if (exists && self->converter != NULL)
        return sl_parquet_converter_finish(self->converter, err);
    SL_AUTO_FREE char *place = storage_locate(self->staged.storage, self->staged.path);
    return sl_fail(err, SL_FATAL,
                   "%s held committed records, and was removed or changed before it was converted "
                   "to Parquet; put it back, " STORAGE_START_ANEW
                   ". In a cluster, this is harmless if the task has moved",
                   place);
}

static char *draft_path(const writer_context *context, const note_file *file) {
    file_name name = {.sequence = file->sequence, .epoch = context->epoch, .type = FILE_PARQUET};
    return names_path(file->directory, context->prefix, name);
}

/* A small file that outgrows its memory leaves no draft, and is marked as large. */
static sl_status convert_file(const conversion_plan *plan, planned_file *planned, sl_error *err) {
    const writer_context *context = plan->context;
    note_file *file = planned->file;
    SL_AUTO_FREE char *draft = draft_path(context, file);
    SL_AUTO_FREE char *staged =
        names_path(file->directory, context->prefix, note_file_name(file, plan->epoch));
    SL_AUTO(conversion_free)
    conversion self = {.plan = plan,
                       .staged = {context->storage, staged, FILE_AVRO, file->length},
                       .is_small = !planned->is_large};
    sl_status status =
        storage_write(context->storage, draft, (storage_source){produce_draft, &self}, err);
    if (status == SL_OK)
        file->length = self.draft_length;
    planned->is_large |= self.has_outgrown;
    return self.has_outgrown ? SL_OK : status;
}

static sl_status convert_if_small(void *state, size_t index, sl_error *err) {
    const conversion_plan *plan = state;
    planned_file *planned = &plan->files.items[index];
    return planned->is_large ? SL_OK : convert_file(plan, planned, err);
}

static sl_status convert_if_large(void *state, size_t index, sl_error *err) {
    const conversion_plan *plan = state;
    planned_file *planned = &plan->files.items[index];
    return planned->is_large ? convert_file(plan, planned, err) : SL_OK;
}

sl_status conversion_run(const writer_context *context, sl_parquet_codec codec, file_note *note,
                         const atomic_bool *is_cancelled, sl_error *err) {
    SL_AUTO(plan_free)
    conversion_plan plan = {
        .context = context, .codec = codec, .is_cancelled = is_cancelled, .epoch = note->epoch};
    SL_FOR_EACH (file, &note->files)
        if (note_file_is_staged(file))
            *SL_PUSH(&plan.files) = (planned_file){file, file->length > STORAGE_SMALL_FILE_BYTES};
    SL_TRY(parallel_run(plan.files.count, convert_if_small, &plan, err));
    size_t threads = sl_is_bucket_url(context->storage->root) ? LARGE_FILES_IN_BUCKET : 1;
    return parallel_run_on(threads, plan.files.count, convert_if_large, &plan, err);
}

sl_status conversion_confirm(const writer_context *context, const file_note *note, sl_error *err) {
    SL_FOR_EACH (file, &note->files) {
        if (!note_file_is_staged(file))
            continue;
        SL_AUTO_FREE char *draft = draft_path(context, file);
        SL_TRY(storage_confirm(context->storage, draft, file->length, err));
    }
    return storage_settle(context->storage, err);
}
