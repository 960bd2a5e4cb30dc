/* The format `record`: schemas/record.avsc, field for field. That is Apache Beam's DataChangeRecord
 * as Avro's reflection lays it out, which is with the fields sorted by name. */
#include <pthread.h>

#include "base/os/clock.h"
#include "encode/schema.h"
#include "encode/table_plan.h"

/* What Beam calls the end of a stream that has none. */
#define ENDLESS ((sl_timestamp){INT64_C(253402300799), 999999998})

static sl_schema schema;

static void parse_schema(void) {
    static const char json[] = {
#include "record.avsc.inc"
    };
    sl_error err;
    SL_ASSERT(sl_schema_parse((sl_bytes){json, sizeof json}, &schema, &err) == SL_OK);
}

static const sl_schema *fixed_schema(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_schema);
    return &schema;
}

static void write_time(sl_writer *writer, sl_time time) {
    sl_timestamp timestamp = time == SL_TIME_MAX ? ENDLESS : sl_time_to_timestamp(time);
    sl_write_record_start(writer);
    sl_write_long(SL_FIELD(writer, "seconds"), timestamp.seconds);
    sl_write_long(SL_FIELD(writer, "nanos"), timestamp.nanos);
    sl_write_record_end(writer);
}

static void write_metadata(sl_writer *writer, const sl_change_record *record) {
    const sl_reading *reading = record->reading;
    sl_write_record_start(writer);
    sl_write_long(SL_FIELD(writer, "numberOfRecordsRead"), reading->records_read);
    write_time(SL_FIELD(writer, "partitionCreatedAt"), reading->scheduled_at);
    write_time(SL_FIELD(writer, "partitionEndTimestamp"), reading->partition_end);
    write_time(SL_FIELD(writer, "partitionRunningAt"), reading->running_at);
    write_time(SL_FIELD(writer, "partitionScheduledAt"), reading->scheduled_at);
    write_time(SL_FIELD(writer, "partitionStartTimestamp"), reading->partition_start);
    sl_write_string(SL_FIELD(writer, "partitionToken"), sl_text(reading->partition));
    write_time(SL_FIELD(writer, "queryStartedAt"), reading->query_started_at);
    write_time(SL_FIELD(writer, "recordReadAt"), sl_clock_wall());
    write_time(SL_FIELD(writer, "recordStreamEndedAt"), reading->received_at);
    write_time(SL_FIELD(writer, "recordStreamStartedAt"), reading->awaited_at);
    write_time(SL_FIELD(writer, "recordTimestamp"), record->commit_time);
    sl_write_long(SL_FIELD(writer, "totalStreamTimeMillis"), reading->time_waited / SL_MILLISECOND);
    sl_write_record_end(writer);
}

static void write_mods(sl_writer *writer, const sl_change_record *record) {
    sl_write_array_start(writer, record->mod_count);
    for (size_t i = 0; i < record->mod_count; i++) {
        const sl_mod *mod = &record->mods[i];
        sl_write_item(writer);
        sl_write_record_start(writer);
        sl_write_string(SL_FIELD(writer, "keysJson"), mod->key);
        sl_write_optional_string(SL_FIELD(writer, "newValuesJson"), true, mod->new_values);
        sl_write_optional_string(SL_FIELD(writer, "oldValuesJson"), true, mod->old_values);
        sl_write_record_end(writer);
    }
    sl_write_array_end(writer);
}

static void write_row_type(sl_writer *writer, sl_columns columns) {
    sl_write_array_start(writer, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        const sl_column *column = &columns.items[i];
        sl_write_item(writer);
        sl_write_record_start(writer);
        sl_write_boolean(SL_FIELD(writer, "isPrimaryKey"), column->is_key);
        sl_write_string(SL_FIELD(writer, "name"), column->name);
        sl_write_long(SL_FIELD(writer, "ordinalPosition"), column->ordinal);
        sl_write_record_start(SL_FIELD(writer, "type"));
        sl_write_string(SL_FIELD(writer, "code"), column->type_json);
        sl_write_record_end(writer);
        sl_write_record_end(writer);
    }
    sl_write_array_end(writer);
}

static void write_capture_type(sl_writer *writer, sl_bytes name) {
    static const char *const symbols[] = {"NEW_ROW", "NEW_VALUES", "OLD_AND_NEW_VALUES",
                                          "NEW_ROW_AND_OLD_VALUES", "UNKNOWN"};
    int index = 0;
    while (index + 1 < (int)SL_COUNT(symbols) && !sl_bytes_equal(name, sl_text(symbols[index])))
        index++;
    sl_write_symbol(writer, symbols, index);
}

static void write_record(sl_datum *datum, const sl_change *change) {
    sl_writer *writer = &datum->values.writer;
    const sl_change_record *record = change->record;
    sl_write_record_start(writer);
    write_time(SL_FIELD(writer, "commitTimestamp"), record->commit_time);
    sl_write_boolean(SL_FIELD(writer, "isLastRecordInTransactionInPartition"),
                     record->is_last_in_partition);
    sl_write_boolean(SL_FIELD(writer, "isSystemTransaction"), record->is_system_transaction);
    if (sl_write_optional(SL_FIELD(writer, "metadata"), record->reading != NULL))
        write_metadata(writer, record);
    sl_write_symbol(SL_FIELD(writer, "modType"), sl_operation_names, record->operation);
    write_mods(SL_FIELD(writer, "mods"), record);
    sl_write_long(SL_FIELD(writer, "numberOfPartitionsInTransaction"),
                  record->partitions_in_transaction);
    sl_write_long(SL_FIELD(writer, "numberOfRecordsInTransaction"), record->records_in_transaction);
    sl_write_string(SL_FIELD(writer, "partitionToken"),
                    sl_text(record->reading != NULL ? record->reading->partition : ""));
    sl_write_string(SL_FIELD(writer, "recordSequence"), record->sequence);
    write_row_type(SL_FIELD(writer, "rowType"), change->table_plan->listed);
    sl_write_string(SL_FIELD(writer, "serverTransactionId"), record->transaction_id);
    sl_write_string(SL_FIELD(writer, "tableName"), record->table);
    sl_write_string(SL_FIELD(writer, "transactionTag"), record->transaction_tag);
    write_capture_type(SL_FIELD(writer, "valueCaptureType"), record->capture_type);
    sl_write_record_end(writer);
}

const sl_format_ops sl_beam_record_format = {
    .name = "record",
    .fixed_schema = fixed_schema,
    .write = write_record,
    .needs = SL_NEED_READING,
    .setup_flags = SL_SETUP_FIXED_SCHEMA | SL_SETUP_TABLE_KEYS,
    .takes_whole_records = true,
};
