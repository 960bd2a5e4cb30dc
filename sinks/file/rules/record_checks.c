#include "record_checks.h"

#include <strings.h>

#include "avro/type_tree.h"
#include "parquet/from_avro.h"

/* Well within what file_reader takes as one block, even if snappy makes it larger. */
enum { MAX_RECORD_BYTES = 256 << 20 };

static sl_status discard(void *state, sl_bytes bytes, sl_error *err) {
    (void)state, (void)bytes, (void)err;
    return SL_OK;
}

static sl_status try_conversion(const sl_schema *schema, sl_bytes datums, sl_error *err) {
    SL_AUTO(sl_parquet_converter_free) sl_parquet_converter *converter = NULL;
    SL_TRY(sl_parquet_converter_new(schema->json, SL_PARQUET_UNCOMPRESSED,
                                    (sl_parquet_output){discard, NULL}, &converter, err));
    return sl_parquet_converter_add(converter, datums, err);
}

static bool is_folder_key(const char *quoted_name, const file_settings *settings) {
    return (settings->by == BY_HOUR && strcasecmp(quoted_name, "\"hour\"") == 0) ||
           (!settings->has_day_field && strcasecmp(quoted_name, "\"ds\"") == 0);
}

/* Query engines show a folder's value in place of a field of that name, in any letter case. */
static sl_status check_folder_keys(const sl_record *record, const file_settings *settings,
                                   sl_error *err) {
    SL_AUTO(sl_avro_type_tree_free) sl_avro_type_tree tree = {0};
    SL_TRY(sl_avro_type_tree_parse(record->schema->json, &tree, err));
    if (tree.root->kind != SL_AVRO_RECORD)
        return SL_OK;
    SL_FOR_EACH (field, &tree.root->members) {
        SL_AUTO_FREE char *name = sl_bytes_dup(sl_buffer_bytes(&field->label));
        if (is_folder_key(name, settings))
            return sl_fail(err, SL_FATAL,
                           "table %.*s has the field %s, which query engines would replace with "
                           "the value in the folder's name. If the sink has no files yet, set "
                           "partition_by to \"%s\". "
                           "Otherwise list the column in exclude_columns; to get it back, stop "
                           "that run cleanly, change path and partition_by, and backfill the sink",
                           SL_SPAN(record->table), name,
                           strcasecmp(name, "\"ds\"") == 0 ? "none" : "day");
    }
    return SL_OK;
}

sl_status record_check_schema(const sl_record *record, const file_settings *settings,
                              sl_error *err) {
    if (settings->by != BY_NOTHING)
        SL_TRY(check_folder_keys(record, settings, err));
    if (settings->type != FILE_PARQUET ||
        try_conversion(record->schema, SL_LITERAL(""), err) == SL_OK)
        return SL_OK;
    sl_error cause = *err;
    return sl_fail(err, SL_FATAL,
                   "table %.*s: %s; leave the column out, or set encoding to \"avro\"",
                   SL_SPAN(record->table), cause.message);
}

sl_status record_check_large(const sl_record *record, sl_error *err) {
    if (record->value.size > MAX_RECORD_BYTES)
        return sl_fail(err, SL_FATAL, "it has %zu bytes, and the limit for Parquet is %d MiB",
                       record->value.size, MAX_RECORD_BYTES >> 20);
    return try_conversion(record->schema, record->value, err) == SL_OK
               ? SL_OK
               : sl_wrap(err, "it cannot be converted to Parquet");
}
