#include "encode/debezium/source_info.h"

#include <ctype.h>

#include "encode/format_config.h"

typedef enum source_member {
    VERSION,
    CONNECTOR,
    NAME,
    TS_MS,
    SNAPSHOT,
    DB,
    SEQUENCE,
    TS_US,
    TS_NS,
    PROJECT_ID,
    INSTANCE_ID,
    DATABASE_ID,
    CHANGE_STREAM_NAME,
    TABLE,
    TRANSACTION_ID,
    SEQUENCE_PREFIX,
    LOW_WATERMARK,
    READ_AT,
    RECORD_COUNT,
    TRANSACTION_TAG,
    IS_SYSTEM,
    CAPTURE_TYPE,
    PARTITION_TOKEN,
    MOD_NUMBER,
    IS_LAST,
    PARTITION_COUNT,
} source_member;

static const sl_connect_schema fields[] = {
    [VERSION] = {"version", .type = SL_CONNECT_STRING},
    [CONNECTOR] = {"connector", .type = SL_CONNECT_STRING},
    [NAME] = {"name", .type = SL_CONNECT_STRING},
    [TS_MS] = {"ts_ms", .type = SL_CONNECT_INT64},
    [SNAPSHOT] =
        {"snapshot", SL_CONNECT_STRING, .is_optional = true, .name = "io.debezium.data.Enum",
         .version = 1, .fallback = "false",
         .allowed =
             "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},
    [DB] = {"db", .type = SL_CONNECT_STRING},
    [SEQUENCE] = {"sequence", SL_CONNECT_STRING, .is_optional = true},
    [TS_US] = {"ts_us", SL_CONNECT_INT64, .is_optional = true},
    [TS_NS] = {"ts_ns", SL_CONNECT_INT64, .is_optional = true},
    [PROJECT_ID] = {"project_id", .type = SL_CONNECT_STRING},
    [INSTANCE_ID] = {"instance_id", .type = SL_CONNECT_STRING},
    [DATABASE_ID] = {"database_id", .type = SL_CONNECT_STRING},
    [CHANGE_STREAM_NAME] = {"change_stream_name", .type = SL_CONNECT_STRING},
    [TABLE] = {"table", .type = SL_CONNECT_STRING},
    [TRANSACTION_ID] = {"server_transaction_id", SL_CONNECT_STRING, .is_optional = true},
    [SEQUENCE_PREFIX] = {"record_sequence_prefix", SL_CONNECT_STRING, .is_optional = true},
    [LOW_WATERMARK] = {"low_watermark", SL_CONNECT_INT64, .is_optional = true},
    [READ_AT] = {"read_at_timestamp", SL_CONNECT_INT64, .is_optional = true},
    [RECORD_COUNT] = {"number_records_in_transaction", SL_CONNECT_INT64, .is_optional = true},
    [TRANSACTION_TAG] = {"transaction_tag", SL_CONNECT_STRING, .is_optional = true},
    [IS_SYSTEM] = {"system_transaction", SL_CONNECT_BOOLEAN, .is_optional = true},
    [CAPTURE_TYPE] = {"value_capture_type", SL_CONNECT_STRING, .is_optional = true},
    [PARTITION_TOKEN] = {"partition_token", SL_CONNECT_STRING, .is_optional = true},
    [MOD_NUMBER] = {"mod_number", SL_CONNECT_INT32, .is_optional = true},
    [IS_LAST] = {"is_last_record_in_transaction_in_partition", SL_CONNECT_BOOLEAN,
                 .is_optional = true},
    [PARTITION_COUNT] = {"number_of_partitions_in_transaction", SL_CONNECT_INT64,
                         .is_optional = true},
};

const sl_connect_schema sl_debezium_source_schema = {
    "source",     SL_CONNECT_STRUCT, .name = "com.google.spanner.connector.Source",
    .version = 1, .members = fields, .member_count = SL_COUNT(fields),
};

/* A record sequence is a decimal number, or else a prefix, a hyphen and a hexadecimal number. */
typedef struct split_sequence {
    sl_bytes prefix; /* NULL data if there is none. */
    sl_bytes number; /* In decimal, without leading zeros. */
} split_sequence;

static bool parse_hexadecimal(sl_bytes text, uint64_t *number) {
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = tolower((uint8_t)text.data[i]);
        if (!isxdigit(digit))
            return false;
        *number = *number << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return text.size > 0 && text.size <= 2 * sizeof *number;
}

/* A sequence of neither form is kept as the number. The result may point into scratch. */
static split_sequence split(sl_bytes sequence, sl_buffer *scratch) {
    sl_bytes rest = sequence, prefix;
    uint64_t number;
    if (sequence.size > 0 && sl_bytes_split(&rest, '-', &prefix) &&
        parse_hexadecimal(rest, &number)) {
        scratch->size = 0;
        sl_buffer_add_uint(scratch, number, 1);
        return (split_sequence){prefix, sl_buffer_bytes(scratch)};
    }
    while (sequence.size > 1 && sequence.data[0] == '0')
        sequence = sl_bytes_after(sequence, 1);
    return (split_sequence){.number = sequence};
}

/* Debezium counts from 1 where records come as JSON: in PostgreSQL, unless the stream has mutable
 * key ranges, whose sequences have a prefix. */
static int64_t mod_number(const sl_change *change, sl_bytes sequence_prefix) {
    bool counts_from_one =
        change->table_plan->setup->source->is_postgresql && sequence_prefix.data == NULL;
    return (int64_t)change->index + counts_from_one;
}

/* Those that describe a transaction are null for a row that comes from no change stream. */
SL_INLINE bool is_present(source_member member, const sl_change_record *record,
                          const split_sequence *sequence) {
    bool has_transaction = record->transaction_id.size > 0;
    switch (member) {
    case SEQUENCE:
        return sequence->number.size > 0;
    case SEQUENCE_PREFIX:
        return sequence->prefix.data != NULL;
    case LOW_WATERMARK:
        return false;
    case READ_AT:
    case PARTITION_TOKEN:
        return has_transaction && record->reading != NULL;
    default:
        return member < TRANSACTION_ID || has_transaction;
    }
}

SL_INLINE sl_bytes text_of(source_member member, const sl_change *change,
                           const split_sequence *sequence) {
    const sl_change_record *record = change->record;
    const sl_encoder_setup *setup = change->table_plan->setup;
    switch (member) {
    case VERSION:
        return SL_LITERAL("spanline-" SL_VERSION);
    case CONNECTOR:
        return SL_LITERAL("spanner");
    case NAME:
        return sl_text(setup->log.connector);
    case SNAPSHOT:
        return record->is_snapshot ? SL_LITERAL("true") : SL_LITERAL("false");
    case DB:
    case DATABASE_ID:
        return sl_text(setup->source->database);
    case SEQUENCE:
        return sequence->number;
    case PROJECT_ID:
        return sl_text(setup->source->project);
    case INSTANCE_ID:
        return sl_text(setup->source->instance);
    case CHANGE_STREAM_NAME:
        return sl_text(setup->source->stream != NULL ? setup->source->stream : "");
    case TABLE:
        return record->table;
    case TRANSACTION_ID:
        return record->transaction_id;
    case SEQUENCE_PREFIX:
        return sequence->prefix;
    case TRANSACTION_TAG:
        return record->transaction_tag;
    case CAPTURE_TYPE:
        return record->capture_type;
    default:
        SL_ASSERT(member == PARTITION_TOKEN);
        return sl_text(record->reading->partition);
    }
}

/* A boolean too, as 0 or 1. */
SL_INLINE int64_t number_of(source_member member, const sl_change *change,
                            const split_sequence *sequence) {
    const sl_change_record *record = change->record;
    switch (member) {
    case TS_MS:
        return record->commit_time / SL_MILLISECOND;
    case TS_US:
        return record->commit_time / SL_MICROSECOND;
    case TS_NS:
        return record->commit_time;
    case READ_AT:
        return record->reading->received_at / SL_MILLISECOND;
    case RECORD_COUNT:
        return record->records_in_transaction;
    case IS_SYSTEM:
        return record->is_system_transaction;
    case MOD_NUMBER:
        return mod_number(change, sequence->prefix);
    case IS_LAST:
        return record->is_last_in_partition;
    default:
        SL_ASSERT(member == PARTITION_COUNT);
        return record->partitions_in_transaction;
    }
}

SL_INLINE void write_present(sl_writer *writer, source_member member, const sl_change *change,
                             const split_sequence *sequence) {
    if (fields[member].type == SL_CONNECT_STRING)
        sl_write_string(writer, text_of(member, change, sequence));
    else if (fields[member].type == SL_CONNECT_BOOLEAN)
        sl_write_boolean(writer, number_of(member, change, sequence) != 0);
    else
        sl_write_long(writer, number_of(member, change, sequence));
}

/* Writes the members from `first` to `last`. */
SL_INLINE void write_members(sl_writer *writer, source_member first, source_member last,
                             const sl_change *change, const split_sequence *sequence) {
#pragma GCC unroll 16 /* So that the compiler removes the switches. */
    for (source_member member = first; member <= last; member++) {
        const sl_connect_schema *schema = &fields[member];
        sl_write_field(writer, sl_text(schema->field));
        /* A default puts its type first in the union, and no member that has one is ever null. */
        if (schema->fallback != NULL && !writer->is_json)
            sl_write_long(writer, 0);
        if (!schema->is_optional || schema->fallback != NULL ||
            sl_write_optional(writer, is_present(member, change->record, sequence)))
            write_present(writer, member, change, sequence);
    }
}

static size_t size_of_null(const sl_writer *writer) {
    return writer->is_json ? strlen("null") : 1;
}

sl_source_plan sl_source_plan_make(sl_table_plan *table_plan) {
    sl_source_plan plan = {0};
    sl_change change = {.record = &(sl_change_record){.table = sl_text(table_plan->table)},
                        .table_plan = table_plan};
    split_sequence none = {0};
    sl_writer writer = {&plan.producer,
                        table_plan->setup->format_config->encoding == SL_ENCODING_JSON,
                        table_plan->format->spells_like_java};
    sl_write_record_start(&writer);
    write_members(&writer, VERSION, NAME, &change, &none);

    writer.out = &plan.location;
    sl_write_record_start(&writer);
    write_members(&writer, PROJECT_ID, TABLE, &change, &none);
    if (writer.is_json)
        plan.location.data[0] = ','; /* It follows other members. */
    return plan;
}

void sl_source_plan_free(sl_source_plan *plan) {
    sl_buffer_free(&plan->producer);
    sl_buffer_free(&plan->location);
}

size_t sl_debezium_write_source(sl_value_writer *values, const sl_source_plan *plan,
                                const sl_change *change) {
    sl_writer writer = values->writer; /* The compiler can keep a copy in registers. */
    split_sequence sequence = split(change->record->sequence, &values->scratch);
    sl_buffer_add(writer.out, sl_buffer_bytes(&plan->producer));
    write_members(&writer, TS_MS, TS_NS, change, &sequence);
    sl_buffer_add(writer.out, sl_buffer_bytes(&plan->location));
    write_members(&writer, TRANSACTION_ID, LOW_WATERMARK, change, &sequence);
    size_t watermark_at = writer.out->size - size_of_null(&writer);
    write_members(&writer, READ_AT, PARTITION_COUNT, change, &sequence);
    sl_write_record_end(&writer);
    return watermark_at;
}

/* Rounded down, as ts_ms is, so that no later change has a ts_ms below it. */
void sl_debezium_set_low_watermark(sl_writer *writer, sl_bytes rest, sl_time low_watermark) {
    sl_write_optional_long(writer, true, low_watermark / SL_MILLISECOND);
    sl_buffer_add(writer->out, sl_bytes_after(rest, size_of_null(writer)));
}

void sl_debezium_write_source_member(sl_value_writer *values, const sl_change *change,
                                     size_t index) {
    source_member member = (source_member)index;
    split_sequence sequence = split(change->record->sequence, &values->scratch);
    if (sl_write_optional(&values->writer, is_present(member, change->record, &sequence)))
        write_present(&values->writer, member, change, &sequence);
}
