#include "engine/sink/host.h"

#include "base/options/policy.h"
#include "model/headers.h"

enum { MAX_KEY_SHOWN_BYTES = 200 };

static size_t batch_count(const sl_batch *batch) {
    return batch->records->count;
}

static sl_bytes bytes_at(const sl_record_batch *batch, sl_extent extent) {
    return (sl_bytes){batch->bytes.data + extent.offset, extent.size};
}

/* Between two versions of a struct: what the source lacks is zero. */
static void copy_sized(void *to, size_t to_size, const void *from, size_t from_size) {
    memcpy(to, from, SL_MIN(to_size, from_size));
    if (to_size > from_size)
        memset((char *)to + from_size, 0, to_size - from_size);
}

static void batch_record(const sl_batch *batch, size_t index, sl_record *out, size_t out_size) {
    SL_ASSERT(index < batch->records->count);
    const sl_record_batch *whole = batch->whole;
    const sl_encoded *encoded = &batch->records->items[index];
    sl_record record = {.table = encoded->table->name,
                        .table_index = encoded->table->index,
                        .operation = encoded->operation,
                        .commit_micros = encoded->commit_time / SL_MICROSECOND,
                        .id = bytes_at(whole, encoded->id),
                        .key = bytes_at(whole, encoded->key),
                        .value =
                            encoded->is_tombstone ? (sl_bytes){0} : bytes_at(whole, encoded->value),
                        .schema = encoded->schema,
                        .key_schema = encoded->key_schema,
                        .is_stamp = encoded->is_stamp};
    if (encoded->key_schema != NULL && !encoded->has_null_key)
        record.format_key = bytes_at(whole, encoded->format_key);
    if (encoded->place.count > 0) {
        record.transaction = sl_change_id_transaction(record.id);
        record.transaction_index = encoded->place.index;
        record.transaction_count = encoded->place.count;
    }
    if (encoded->routing.size > 0) {
        sl_bytes name;
        record.headers = bytes_at(whole, encoded->routing);
        sl_headers_next(&record.headers, &name, &record.route);
    }
    copy_sized(out, out_size, &record, sizeof record);
}

SL_PRINTF(3, 4)
static void log_line(sl_context *context, sl_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sl_logv(context != NULL ? &context->log : NULL, level, format, arguments);
    va_end(arguments);
}

static void count(sl_context *context, const char *event, uint64_t amount) {
    sl_metrics_count_event(context->metrics, context->log.sink, event, amount);
}

/* A stamp is worth neither a stop nor a dead letter, since the next one says all that it did. */
static void skip_stamp(sl_context *context, sl_bytes table, const char *reason) {
    sl_log(&context->log, context->has_refused_stamp ? SL_LOG_DEBUG : SL_LOG_WARN,
           "table %.*s gets no low watermark stamps while they are refused: %s", SL_SPAN(table),
           reason);
    context->has_refused_stamp = true;
    count(context, "stamps_skipped", 1);
}

static sl_status refuse(sl_context *context, const sl_record *theirs, size_t their_size,
                        const char *reason, sl_error *err) {
    sl_record record;
    copy_sized(&record, sizeof record, theirs, their_size);
    if (record.is_stamp) {
        skip_stamp(context, record.table, reason);
        return SL_OK;
    }
    if (context->on_refused != NULL)
        return context->on_refused(context->owner, &record, reason, err);
    record.key.size = SL_MIN(record.key.size, MAX_KEY_SHOWN_BYTES);
    return sl_fail(err, SL_FATAL,
                   "cannot take the change to table %.*s with key %.*s committed at %s: %s. Remove "
                   "the cause, %s"
                   "or set on_error = \"dead-letter\"",
                   SL_SPAN(record.table), SL_SPAN(record.key),
                   sl_time_format(record.commit_micros * SL_MICROSECOND).text, reason,
                   context->has_events ? "" : "leave the table out with exclude_tables, ");
}

static void request_flush(sl_context *context) {
    context->flush_requested = true;
}

static void restore(sl_context *context, const sl_entry *entry) {
    sl_entries_put(&context->restored, entry->key, entry->value);
}

static bool interrupted(sl_context *context) {
    return sl_task_events_closing_for(context->task_events,
                                      atomic_load(&context->interrupt_after_ms));
}

static sl_token_provider *token_provider;

void sl_host_use_tokens(sl_token_provider *provider) {
    token_provider = provider;
}

static bool keep_waiting(void *context) {
    return context == NULL || !interrupted(context);
}

sl_gcs_access sl_host_bucket_access(const char *credentials, sl_context *context) {
    return (sl_gcs_access){.credentials = credentials,
                           .tokens = token_provider,
                           .keep_waiting = keep_waiting,
                           .context = context};
}

static sl_status google_token(sl_context *context, const char *credentials, const char *rejected,
                              sl_token *out, size_t out_size, sl_error *err) {
    sl_token_request request = {.credentials = credentials,
                                .rejected = rejected,
                                .keep_waiting = keep_waiting,
                                .context = context};
    sl_token token;
    SL_ASSERT(token_provider != NULL);
    SL_TRY(token_provider(&request, &token, err));
    copy_sized(out, out_size, &token, sizeof token);
    return SL_OK;
}

static void use_topic(sl_context *context, const char *topic) {
    sl_metrics_use_topic(context->metrics, topic);
}

static void report_trouble(sl_context *context, const char *cause) {
    sl_metrics_set_trouble(context->metrics, context->log.sink, cause);
}

void sl_context_destroy(sl_context *context) {
    sl_entries_free(&context->restored);
    if (context->schemas != NULL)
        sl_schema_cache_free(&context->schemas);
    sl_map_free(&context->table_schemas);
    free(context->cells.items);
    sl_buffer_free(&context->cell_text);
}

void sl_context_add_table_schema(sl_context *context, const sl_table_schema *table) {
    sl_map_add(&context->table_schemas, sl_text(table->name), (void *)table);
}

static const sl_table_schema *table_schema(sl_context *context, size_t index) {
    return context->tables != NULL && index < context->tables->count
               ? sl_map_get(&context->table_schemas, sl_text(context->tables->items[index]))
               : NULL;
}

static void read_rows(sl_context *context, const sl_record *record, sl_typed_rows *out,
                      size_t out_size) {
    if (SL_UNLIKELY(record->schema->table == NULL))
        sl_panic(__FILE_NAME__, __LINE__,
                 "a plugin has called read_rows, but its wants_rows does not ask for typed rows");
    sl_typed_rows rows = {0};
    SL_ASSERT(sl_cells_read(record->schema->table, record->value, &context->cells, &rows));
    copy_sized(out, out_size, &rows, sizeof rows);
}

static sl_bytes cell_text(sl_context *context, const sl_column_schema *column,
                          const sl_cell *cell) {
    return sl_cell_text(column, cell, &context->cell_text);
}

const sl_host sl_host_table = {
    .size = sizeof(sl_host),
    .abi_major = SL_SINK_ABI_MAJOR,
    .batch_count = batch_count,
    .batch_record = batch_record,
    .fail = sl_error_set,
    .log = log_line,
    .refuse = refuse,
    .request_flush = request_flush,
    .restore = restore,
    .interrupted = interrupted,
    .google_token = google_token,
    .permit_path = sl_policy_permit_path,
    .permit_endpoint = sl_policy_permit_endpoint,
    .count = count,
    .use_topic = use_topic,
    .report_trouble = report_trouble,
    .next_header = sl_headers_next,
    .table_schema = table_schema,
    .read_rows = read_rows,
    .next_element = sl_cells_next_element,
    .cell_text = cell_text,
};
