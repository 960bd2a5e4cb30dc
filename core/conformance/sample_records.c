#include "conformance/sample_records.h"

#include <inttypes.h>

#include "base/json/writer.h"
#include "base/options/settings.h"
#include "encode/formats/registry.h"

enum { LARGE_EVERY = 8, RECORDS_PER_SCHEMA = 10, FIXED_COLUMNS = 2, ADDED_COLUMNS = 2 };

/* Each row goes through these in turn. The last is a tombstone, if the plan has them. */
static const sl_operation life_of_row[] = {SL_INSERT, SL_UPDATE, SL_DELETE, SL_DELETE};

static const sl_source_facts source = {
    .project = "plugin-test", .instance = "plugin-test", .database = "test", .stream = "Test"};

/* An event's route is its table's name. */
static const char *const event_settings[][2] = {{"outbox.id", "Id"},
                                                {"outbox.route", "Route"},
                                                {"outbox.key", "Id"},
                                                {"outbox.payload", "Note"},
                                                {"outbox.headers", "absent=Absent"}};

static bool has_events(const sl_sample_plan *plan) {
    return sl_formats[plan->format]->setup_flags & SL_SETUP_EVENTS;
}

static uint32_t index_in_transaction(const sl_sample_plan *plan, uint32_t serial) {
    return plan->has_commit_order ? serial % SL_SAMPLE_TRANSACTION : 0;
}

uint32_t sl_sample_plan_boundary(const sl_sample_plan *plan, uint32_t serial) {
    uint32_t index = index_in_transaction(plan, serial);
    return index == 0 ? serial : serial - index + SL_SAMPLE_TRANSACTION;
}

sl_time sl_sample_plan_commit_time(const sl_sample_plan *plan, uint32_t serial) {
    return plan->start + (serial - index_in_transaction(plan, serial)) * SL_MICROSECOND;
}

static sl_column column_of(const char *name, sl_type_code code, int64_t ordinal) {
    return (sl_column){.name = sl_text(name),
                       .type_json = sl_text(code == SL_TYPE_INT64 ? "{\"code\":\"INT64\"}"
                                                                  : "{\"code\":\"STRING\"}"),
                       .type.code = code,
                       .is_key = ordinal == 1,
                       .ordinal = ordinal};
}

/* Letters that compress badly, so that a large record is large on the wire too. */
static void add_padding(sl_buffer *out, size_t size) {
    for (uint64_t state = 1; size > 0; size--) {
        state = state * UINT64_C(6364136223846793005) + 1;
        sl_buffer_add_char(out, (char)('a' + (state >> 32) % 26));
    }
}

static void add_row(sl_buffer *out, const sl_sample_plan *plan, const sl_change_record *change,
                    sl_bytes note, size_t padding_bytes) {
    sl_buffer_printf(out, "{\"Note\":\"%.*s é ", SL_SPAN(note));
    add_padding(out, padding_bytes);
    sl_buffer_add_char(out, '"');
    if (has_events(plan)) {
        sl_buffer_add(out, SL_LITERAL(",\"Absent\":null,\"Route\":"));
        sl_json_add_string(out, change->table);
    } else {
        for (size_t i = FIXED_COLUMNS; i < change->columns.count; i++)
            sl_buffer_printf(out, ",\"%.*s\":\"0\"", SL_SPAN(change->columns.items[i].name));
    }
    sl_buffer_add_char(out, '}');
}

/* Gives the change an id, a key and values, with the marker in just one of its rows. */
static sl_status encode(sl_encoder *encoder, const sl_sample_plan *plan, sl_change_record change,
                        uint32_t serial, sl_bytes marker, sl_buffer *bytes, sl_outputs *outputs,
                        sl_error *err) {
    size_t padding_bytes = serial % LARGE_EVERY == LARGE_EVERY / 2 ? plan->large_bytes : 0;
    SL_AUTO(sl_buffer_free) sl_buffer marked = {0}, plain = {0};
    add_row(&marked, plan, &change, marker, padding_bytes);
    add_row(&plain, plan, &change, SL_LITERAL("before"), 0);
    uint32_t index = index_in_transaction(plan, serial);
    SL_AUTO_FREE char *key_text = sl_format("{\"Id\":\"%" PRIu32 "\"}", serial % SL_SAMPLE_KEYS);
    SL_AUTO_FREE char *transaction = sl_format("%" PRIu32, serial - index);
    SL_AUTO_FREE char *sequence = sl_format("%08" PRIu32, index);
    sl_mod mod = {sl_text(key_text), SL_LITERAL("{}"), SL_LITERAL("{}"), {0}, {0}};
    *(change.operation == SL_DELETE ? &mod.old_values : &mod.new_values) = sl_buffer_bytes(&marked);
    if (change.operation == SL_UPDATE)
        mod.old_values = sl_buffer_bytes(&plain);

    change.transaction_id = sl_text(transaction);
    change.sequence = sl_text(sequence);
    change.capture_type = SL_LITERAL("NEW_ROW_AND_OLD_VALUES");
    change.transaction_tag = SL_LITERAL("");
    change.is_last_in_partition = index_in_transaction(plan, serial + 1) == 0;
    change.records_in_transaction = plan->has_commit_order ? SL_SAMPLE_TRANSACTION : 1;
    change.partitions_in_transaction = 1;
    change.mods = &mod;
    change.mod_count = 1;
    return sl_encoder_add(encoder, &change, bytes, outputs, err);
}

static void outputs_free(sl_outputs *outputs) {
    free(outputs->items);
}

/* Of a change's outputs, only the one with the marker is kept. */
static void keep_marked(const sl_sample_records *samples, const sl_outputs *outputs,
                        sl_bytes marker, sl_sample *sample) {
    SL_FOR_EACH (output, outputs) {
        sl_bytes value = sl_sample_records_bytes(samples, output->value);
        const char *found = memmem(value.data, value.size, marker.data, marker.size);
        if (found == NULL)
            continue;
        sample->marker_offset = (size_t)(found - value.data);
        sample->record.schema = output->schema;
        sample->record.key_schema = output->key_schema;
        sample->record.id = output->id;
        sample->record.key = output->key;
        sample->record.value = output->value;
        sample->record.format_key = output->format_key;
        sample->record.routing = output->routing;
    }
    SL_ASSERT(sample->record.schema != NULL);
}

static void place_in_transaction(sl_sample_records *samples, const sl_sample_plan *plan,
                                 uint32_t serial) {
    sl_encoded *record = &samples->items[serial].record;
    record->place =
        (sl_transaction_place){index_in_transaction(plan, serial), SL_SAMPLE_TRANSACTION};
    const sl_format_ops *format = sl_formats[plan->format];
    if (format->set_transaction == NULL)
        return;
    /* The format rewrites the end of the last value in a buffer. */
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    sl_buffer_add(&value, sl_sample_records_bytes(samples, record->value));
    format->set_transaction(&(sl_writer){&value, .is_json = plan->encoding == SL_ENCODING_JSON},
                            sl_change_id_transaction(sl_sample_records_bytes(samples, record->id)),
                            record->place);
    record->value = (sl_extent){samples->bytes.size, value.size};
    sl_buffer_add(&samples->bytes, sl_buffer_bytes(&value));
}

static sl_status add_sample(sl_sample_records *samples, const sl_sample_plan *plan,
                            sl_encoder *encoder, sl_error *err) {
    uint32_t serial = samples->count++, row = serial % samples->row_count;
    size_t stage = serial / samples->row_count % (SL_COUNT(life_of_row) - !plan->has_tombstones);
    sl_sample *sample = &samples->items[serial];
    sample->record = (sl_encoded){.table = &samples->tables[row / SL_SAMPLE_KEYS],
                                  .commit_time = sl_sample_plan_commit_time(plan, serial),
                                  .operation = has_events(plan) ? SL_INSERT : life_of_row[stage],
                                  .is_tombstone = stage == SL_COUNT(life_of_row) - 1};

    const sl_column all[FIXED_COLUMNS + ADDED_COLUMNS] = {
        column_of("Id", SL_TYPE_INT64, 1), column_of("Note", SL_TYPE_STRING, 2),
        column_of("Count", SL_TYPE_INT64, 3), column_of("Label", SL_TYPE_STRING, 4)};
    const sl_column of_event[] = {all[0], all[1], column_of("Route", SL_TYPE_STRING, 3),
                                  column_of("Absent", SL_TYPE_STRING, 4)};
    size_t added = plan->changes_schemas ? serial / RECORDS_PER_SCHEMA % (ADDED_COLUMNS + 1) : 0;
    sl_columns columns = has_events(plan) ? sl_columns_make(of_event, SL_COUNT(of_event))
                                          : sl_columns_make(all, FIXED_COLUMNS + added);
    sl_change_record change = {.commit_time = sample->record.commit_time,
                               .table = sample->record.table->name,
                               .operation = sample->record.operation,
                               .columns = columns,
                               .table_columns = columns};
    SL_AUTO_FREE char *marker = sl_format("%s%" PRIu32, samples->marker_prefix, serial);
    SL_AUTO(outputs_free) sl_outputs outputs = {0};
    SL_TRY(encode(encoder, plan, change, serial, sl_text(marker), &samples->bytes, &outputs, err));
    keep_marked(samples, &outputs, sl_text(marker), sample);
    if (plan->has_commit_order)
        place_in_transaction(samples, plan, serial);
    return SL_OK;
}

static sl_status configure_events(sl_format_config *config, sl_option_memory *memory,
                                  sl_error *err) {
    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    for (size_t i = 0; i < SL_COUNT(event_settings); i++)
        sl_settings_set(&settings, event_settings[i][0], event_settings[i][1]);
    void *own = *SL_PUSH(memory) = sl_alloc(config->format->config_size);
    config->own = own;
    return sl_options_bind(&(sl_binding){config->format->options, own}, 1, &settings, memory, err);
}

sl_status sl_sample_records_make(sl_sample_records *samples, const sl_sample_plan *plan,
                                 uint32_t count, sl_error *err) {
    SL_ASSERT(count <= SL_SAMPLE_MAX_RECORDS);
    *samples = (sl_sample_records){.items = sl_alloc(count * sizeof(sl_sample)),
                                   .row_count = (uint32_t)plan->tables.count * SL_SAMPLE_KEYS,
                                   .marker_prefix = sl_format("%s record ", plan->name),
                                   .tables = sl_alloc(plan->tables.count * sizeof(sl_table)),
                                   .schemas = sl_schema_cache_new()};
    for (uint32_t i = 0; i < plan->tables.count; i++)
        samples->tables[i] = (sl_table){.name = sl_text(plan->tables.items[i]), .index = i};

    sl_format_config format_config = {
        .format = sl_formats[plan->format], .encoding = plan->encoding, .rows = SL_ROWS_UNCHOSEN};
    format_config.shows_transactions =
        plan->has_commit_order && format_config.format->set_transaction != NULL;
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    if (has_events(plan))
        SL_TRY(configure_events(&format_config, &memory, err));
    SL_AUTO(sl_encoder_free)
    sl_encoder *encoder = sl_encoder_new((sl_encoder_setup){.format_config = &format_config,
                                                            .source = &source,
                                                            .origin = sl_origin_hash_of(plan->name),
                                                            .schemas = samples->schemas,
                                                            .log.connector = plan->name});
    while (samples->count < count)
        SL_TRY(add_sample(samples, plan, encoder, err));
    /* Only now have the bytes stopped moving. */
    SL_FOR_EACH (sample, samples)
        sl_map_add(&samples->by_id, sl_sample_records_bytes(samples, sample->record.id), sample);
    return SL_OK;
}

void sl_sample_records_free(sl_sample_records *samples) {
    free(samples->items);
    sl_buffer_free(&samples->bytes);
    free(samples->marker_prefix);
    sl_map_free(&samples->by_id);
    free(samples->tables);
    sl_schema_cache_free(&samples->schemas);
}

const sl_sample *sl_sample_records_find(const sl_sample_records *samples, sl_bytes id) {
    return sl_map_get(&samples->by_id, id);
}

sl_record_batch *sl_sample_records_pack(const sl_sample_records *samples, uint32_t first,
                                        uint32_t end) {
    sl_record_batch *batch = sl_record_batch_new(1);
    for (uint32_t serial = first; serial < end; serial++)
        *SL_PUSH(&batch->sinks[0]) =
            sl_encoded_copy(&samples->items[serial].record, samples->bytes.data, &batch->bytes);
    return batch;
}
