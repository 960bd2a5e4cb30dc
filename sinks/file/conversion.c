#include "conversion.h"

#include "file_reader.h"
#include "memory_budget.h"
#include "parallel.h"
#include "parquet/from_avro.h"

enum { SHARED_ROW_BYTES = 16 << 20 };

/* What the conversions of one call share. */
typedef struct conversion_plan {
    const writer_context *context;
    sl_parquet_codec codec;
    const atomic_bool *is_cancelled;
    uint64_t epoch;               /* Of the staged files. */
    SL_VECTOR(note_file *) group; /* The files that are converted side by side. */
    memory_budget rows;
} conversion_plan;

static void plan_free(conversion_plan *plan) {
    free(plan->group.items);
    pthread_mutex_destroy(&plan->rows.turn);
}

typedef struct conversion {
    const conversion_plan *plan;
    stored_file staged;
    sl_parquet_converter *converter; /* NULL until the first block has told the schema. */
    memory_share memory;
    storage_reader draft;
    uint64_t draft_length;
    bool has_write_failed;
} conversion;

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
    memory_share_claim(&self->memory,
                       sl_parquet_converter_peak_bytes(self->converter) + block->values.size);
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
    sl_status status = add_rows(self, block, err);
    if (status == SL_OK || self->has_write_failed)
        return status;
    sl_error cause = *err;
    return sl_fail(err, SL_FATAL,
                   "it cannot be converted to Parquet (%s). If it is damaged, put the original "
                   "back, " STORAGE_START_ANEW,
                   cause.message);
}

static sl_status convert_blocks(conversion *self, sl_error *err) {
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

/* The rows are freed here, so that no other file waits for this one's last sync or upload. */
static sl_status produce_draft(void *state, storage_reader draft, sl_error *err) {
    conversion *self = state;
    self->draft = draft;
    sl_status status = convert_blocks(self, err);
    sl_parquet_converter_free(&self->converter);
    memory_share_release(&self->memory);
    return status;
}

static char *draft_path(const writer_context *context, const note_file *file) {
    file_name name = {.sequence = file->sequence, .epoch = context->epoch, .type = FILE_PARQUET};
    return names_path(file->directory, context->prefix, name);
}

static sl_status convert_file(void *state, size_t index, sl_error *err) {
    conversion_plan *plan = state;
    note_file *file = plan->group.items[index];
    const writer_context *context = plan->context;
    SL_AUTO_FREE char *draft = draft_path(context, file);
    SL_AUTO_FREE char *staged =
        names_path(file->directory, context->prefix, note_file_name(file, plan->epoch));
    conversion self = {.plan = plan,
                       .staged = {context->storage, staged, FILE_AVRO, file->length},
                       .memory = {.budget = &plan->rows}};
    SL_TRY(storage_write(context->storage, draft, (storage_source){produce_draft, &self}, err));
    file->length = self.draft_length;
    return SL_OK;
}

/* A file spends much of its time waiting for syncs or replies, so files go side by side, in groups
 * whose length bounds what is read ahead. */
sl_status conversion_run(const writer_context *context, sl_parquet_codec codec, file_note *note,
                         const atomic_bool *is_cancelled, sl_error *err) {
    SL_AUTO(plan_free)
    conversion_plan plan = {
        .context = context,
        .codec = codec,
        .is_cancelled = is_cancelled,
        .epoch = note->epoch,
        .rows = {.limit_bytes = SHARED_ROW_BYTES, .turn = PTHREAD_MUTEX_INITIALIZER}};
    uint64_t group_bytes = 0;
    SL_FOR_EACH (file, &note->files) {
        if (!note_file_is_staged(file))
            continue;
        if (group_bytes + file->length > STORAGE_SIDE_BY_SIDE_BYTES) {
            SL_TRY(parallel_run(plan.group.count, convert_file, &plan, err));
            plan.group.count = group_bytes = 0;
        }
        *SL_PUSH(&plan.group) = file;
        group_bytes += file->length;
    }
    return parallel_run(plan.group.count, convert_file, &plan, err);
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
