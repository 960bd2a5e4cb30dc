#include "record_checks.h"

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

sl_status record_check_schema(const sl_record *record, const file_settings *settings,
                              sl_error *err) {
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
