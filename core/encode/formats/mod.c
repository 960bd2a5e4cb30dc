/* The format `mod`: schemas/mod.avsc, field for field. */
#include <pthread.h>

#include "encode/schema.h"
#include "encode/table_plan.h"

enum { FIELD_COUNT = 18, LONGEST_OPERATION = 6 };

static sl_schema schema;

static void parse_schema(void) {
    static const char json[] = {
#include "mod.avsc.inc"
    };
    sl_error err;
    SL_ASSERT(sl_schema_parse((sl_bytes){json, sizeof json}, &schema, &err) == SL_OK);
}

static const sl_schema *fixed_schema(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_schema);
    return &schema;
}

/* The mod, less the side that its operation does not have. */
static sl_mod mod_of(const sl_change *change) {
    sl_mod mod = *change->mod;
    if (change->record->operation == SL_INSERT)
        mod.old_values = (sl_bytes){0};
    if (change->record->operation == SL_DELETE)
        mod.new_values = (sl_bytes){0};
    return mod;
}

/* With one check for room, since this is what most connectors spend their time on. */
static void write_avro(sl_buffer *out, const sl_change *change) {
    const sl_change_record *record = change->record;
    sl_mod mod = mod_of(change);
    size_t text_bytes = mod.key.size + mod.old_values.size + mod.new_values.size + change->id.size +
                        record->table.size + LONGEST_OPERATION + record->transaction_id.size +
                        record->sequence.size + record->capture_type.size +
                        record->transaction_tag.size;
    char *at = sl_buffer_reserve(out, text_bytes + FIELD_COUNT * SL_AVRO_MAX_OVERHEAD);

    at = sl_avro_string(at, mod.key);
    at = sl_avro_optional_string(at, mod.old_values);
    at = sl_avro_optional_string(at, mod.new_values);
    at = sl_avro_string(at, change->id);
    at = sl_avro_string(at, record->table);
    at = sl_avro_string(at, sl_text(sl_operation_names[record->operation]));
    at = sl_avro_long(at, record->commit_time / SL_MICROSECOND);
    at = sl_avro_string(at, record->transaction_id);
    at = sl_avro_string(at, record->sequence);
    at = sl_avro_long(at, (int64_t)change->index);
    at = sl_avro_string(at, record->capture_type);
    at = sl_avro_string(at, record->transaction_tag);
    at = sl_avro_boolean(at, record->is_system_transaction);
    at = sl_avro_boolean(at, record->is_snapshot);
    at = sl_avro_long(at, (int64_t)record->mod_count);
    at = sl_avro_long(at, record->records_in_transaction);
    at = sl_avro_long(at, record->partitions_in_transaction);
    at = sl_avro_boolean(at, record->is_last_in_partition);
    out->size = (size_t)(at - out->data);
}

static void write_json(sl_writer *writer, const sl_change *change) {
    const sl_change_record *record = change->record;
    sl_mod mod = mod_of(change);
    sl_write_record_start(writer);
    sl_write_string(SL_FIELD(writer, "keysJson"), mod.key);
    sl_write_optional_string(SL_FIELD(writer, "oldValuesJson"), mod.old_values.data != NULL,
                             mod.old_values);
    sl_write_optional_string(SL_FIELD(writer, "newValuesJson"), mod.new_values.data != NULL,
                             mod.new_values);
    sl_write_string(SL_FIELD(writer, "id"), change->id);
    sl_write_string(SL_FIELD(writer, "tableName"), record->table);
    sl_write_string(SL_FIELD(writer, "modType"), sl_text(sl_operation_names[record->operation]));
    sl_write_micros(SL_FIELD(writer, "commitTimestamp"), sl_time_to_timestamp(record->commit_time));
    sl_write_string(SL_FIELD(writer, "serverTransactionId"), record->transaction_id);
    sl_write_string(SL_FIELD(writer, "recordSequence"), record->sequence);
    sl_write_long(SL_FIELD(writer, "modIndex"), (int64_t)change->index);
    sl_write_string(SL_FIELD(writer, "valueCaptureType"), record->capture_type);
    sl_write_string(SL_FIELD(writer, "transactionTag"), record->transaction_tag);
    sl_write_boolean(SL_FIELD(writer, "isSystemTransaction"), record->is_system_transaction);
    sl_write_boolean(SL_FIELD(writer, "snapshot"), record->is_snapshot);
    sl_write_long(SL_FIELD(writer, "numberOfModsInRecord"), (int64_t)record->mod_count);
    sl_write_long(SL_FIELD(writer, "numberOfRecordsInTransaction"), record->records_in_transaction);
    sl_write_long(SL_FIELD(writer, "numberOfPartitionsInTransaction"),
                  record->partitions_in_transaction);
    sl_write_boolean(SL_FIELD(writer, "isLastRecordInTransactionInPartition"),
                     record->is_last_in_partition);
    sl_write_record_end(writer);
}

static void write_mod(sl_datum *datum, const sl_change *change) {
    sl_writer *writer = &datum->values.writer;
    if (writer->is_json)
        write_json(writer, change);
    else
        write_avro(writer->out, change);
}

const sl_format_ops sl_mod_format = {
    .name = "mod",
    .fixed_schema = fixed_schema,
    .write = write_mod,
    .setup_flags = SL_SETUP_FIXED_SCHEMA,
    .needs_no_plan = true,
};
