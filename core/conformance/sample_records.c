#include "conformance/sample_records.h"

#include <inttypes.h>

#include "base/json/writer.h"
#include "base/options/settings.h"

enum { LARGE_EVERY = 8, RECORDS_PER_SCHEMA = 10, ADDED_COLUMNS = 2, NULLS_EVERY = 5 };

#define AFTER_MARKER " é "
#define DROPPED_COLUMN "Rank"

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

typedef struct sample_column {
    const char *name, *type_json;
    int64_t key_ordinal;
    const char *value; /* As JSON. NULL if it depends on the record. */
} sample_column;

#define TYPE(code) "{\"code\":\"" code "\"}"
#define ARRAY_OF(code) "{\"code\":\"ARRAY\",\"array_element_type\":" TYPE(code) "}"

static const sample_column event_columns[] = {{"Id", TYPE("INT64"), 1, NULL},
                                              {"Note", TYPE("STRING"), 0, NULL},
                                              {"Route", TYPE("STRING"), 0, NULL},
                                              {"Absent", TYPE("STRING"), 0, "null"}};
/* In these two lists, the last ADDED_COLUMNS come and go. */
static const sample_column plain_columns[] = {{"Id", TYPE("INT64"), 1, NULL},
                                              {"Note", TYPE("STRING"), 0, NULL},
                                              {"Count", TYPE("INT64"), 0, "\"0\""},
                                              {"Label", TYPE("STRING"), 0, "\"0\""}};
/* `Trial` holds the plan's name, so that trials which share a destination share no row. `Rank` is
 * dropped when `Label` is added. So a sink that keeps the first schema takes `Note` for a number
 * and loses its marker, but follows no bad pointer. */
static const sample_column typed_columns[] = {
    {"Id", TYPE("INT64"), 2, NULL},
    {"Trial", TYPE("STRING"), 1, NULL},
    {"Flag", TYPE("BOOL"), 0, "true"},
    {"Share", TYPE("FLOAT32"), 0, "0.25"},
    {"Ratio", TYPE("FLOAT64"), 0, "-1.5"},
    {"Amount", TYPE("NUMERIC"), 0, "\"12345678901234567890.123456789\""},
    {"Data", TYPE("BYTES"), 0, "\"AP8=\""},
    {"Document", TYPE("JSON"), 0, "\"[1]\""},
    {"Day", TYPE("DATE"), 0, "\"1969-12-31\""},
    {"Moment", TYPE("TIMESTAMP"), 0, "\"2024-02-29T01:02:03.123456789Z\""},
    {"Tags", ARRAY_OF("STRING"), 0, "[\"a\",null,\"\"]"},
    {"Scores", ARRAY_OF("INT64"), 0, "[]"},
    {DROPPED_COLUMN, TYPE("INT64"), 0, "\"0\""},
    {"Note", TYPE("STRING"), 0, NULL},
    {"Label", TYPE("STRING"), 0, "\"0\""},
    {"Count", TYPE("INT64"), 0, "\"0\""}};

/* A table's columns at one time. It must not be moved. */
typedef struct sample_table {
    const sample_column *described[SL_COUNT(typed_columns)];
    sl_column items[SL_COUNT(typed_columns)];
    sl_columns columns;
} sample_table;

static bool has_events(const sl_sample_plan *plan) {
    return sl_sample_format(plan->format)->setup_flags & SL_SETUP_EVENTS;
}

static bool is_typed(const sl_sample_plan *plan) {
    return plan->format == SL_SAMPLE_TYPED_ROWS;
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

/* With `added` of the columns that come and go, if the plan has them do so. */
static void table_init(sample_table *table, const sl_sample_plan *plan, size_t added) {
    size_t count = (is_typed(plan) ? SL_COUNT(typed_columns) : SL_COUNT(plain_columns)) -
                   ADDED_COLUMNS + (plan->changes_schemas ? added : 0);
    const sample_column *all = is_typed(plan) ? typed_columns : plain_columns;
    if (has_events(plan)) {
        all = event_columns;
        count = SL_COUNT(event_columns);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (plan->changes_schemas && added > 0 && strcmp(all[i].name, DROPPED_COLUMN) == 0)
            continue;
        const sample_column *described = table->described[kept] = &all[i];
        sl_column *column = &table->items[kept++];
        *column = (sl_column){.name = sl_text(described->name),
                              .type_json = sl_text(described->type_json),
                              .is_key = described->key_ordinal > 0,
                              .is_not_null = described->key_ordinal > 0 && is_typed(plan),
                              .ordinal = (int64_t)kept,
                              .key_ordinal = described->key_ordinal};
        SL_ASSERT(sl_column_type_parse(column->type_json, &column->type));
    }
    table->columns = sl_columns_make(table->items, kept);
}

static size_t padding_bytes_of(const sl_sample_plan *plan, uint32_t serial) {
    return serial % LARGE_EVERY == LARGE_EVERY / 2 ? plan->large_bytes : 0;
}

/* Letters that compress badly, so that a large record is large on the wire too. */
static void add_padding(sl_buffer *out, size_t size) {
    for (uint64_t state = 1; size > 0; size--) {
        state = state * UINT64_C(6364136223846793005) + 1;
        sl_buffer_add_char(out, (char)('a' + (state >> 32) % 26));
    }
}

static void add_row(sl_buffer *out, const sl_sample_plan *plan, const sl_change_record *change,
                    const sample_table *table, sl_bytes note, size_t padding_bytes,
                    bool has_nulls) {
    sl_buffer_printf(out, "{\"Note\":\"%.*s" AFTER_MARKER, SL_SPAN(note));
    /* A sink that takes a cell's bytes for a C string stops at this NUL. */
    bool has_nul = is_typed(plan) && padding_bytes > 0;
    if (has_nul)
        sl_buffer_add(out, SL_LITERAL("\\u0000"));
    add_padding(out, padding_bytes - has_nul);
    sl_buffer_add_char(out, '"');
    for (size_t i = 0; i < table->columns.count; i++) {
        const sample_column *column = table->described[i];
        if (column->value != NULL)
            sl_buffer_printf(out, ",\"%s\":%s", column->name, has_nulls ? "null" : column->value);
    }
    if (has_events(plan)) {
        sl_buffer_add(out, SL_LITERAL(",\"Route\":"));
        sl_json_add_string(out, change->table);
    }
    sl_buffer_add_char(out, '}');
}

/* Gives the change an id, a key and values, with the marker in just one of its rows. */
static sl_status encode(sl_encoder *encoder, const sl_sample_plan *plan, sl_change_record change,
                        const sample_table *table, uint32_t serial, sl_bytes marker,
                        sl_sample_records *samples, sl_outputs *outputs, sl_error *err) {
    bool has_nulls = is_typed(plan) && serial % NULLS_EVERY == 0;
    SL_AUTO(sl_buffer_free) sl_buffer marked = {0}, plain = {0};
    add_row(&marked, plan, &change, table, marker, padding_bytes_of(plan, serial), has_nulls);
    add_row(&plain, plan, &change, table, SL_LITERAL("before"), 0, false);
    uint32_t index = index_in_transaction(plan, serial), row = samples->items[serial].row;
    SL_AUTO_FREE char *key_text =
        is_typed(plan) ? sl_format("{\"Id\":\"%" PRIu32 "\",\"Trial\":\"%s\"}", row, plan->name)
                       : sl_format("{\"Id\":\"%" PRIu32 "\"}", row % SL_SAMPLE_KEYS);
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
    return sl_encoder_add(encoder, &change, &samples->bytes, outputs, err);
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
    const sl_format_ops *format = sl_sample_format(plan->format);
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

/* A mirror forgets all but a row's last change, which would hide the loss of earlier ones. So there
 * a row is left alone after its INSERT, its UPDATE or its DELETE, and a new one takes its turns. */
static uint32_t length_of_life(const sl_sample_plan *plan, uint32_t serial) {
    _Static_assert(SL_SAMPLE_KEYS == SL_COUNT(life_of_row) - 1, "a key for each last change");
    return plan->is_mirrored ? 1 + serial % SL_SAMPLE_KEYS
                             : (uint32_t)SL_COUNT(life_of_row) - !plan->has_tombstones;
}

static sl_status add_sample(sl_sample_records *samples, const sl_sample_plan *plan,
                            sl_encoder *encoder, sl_error *err) {
    uint32_t serial = samples->count++, turn = serial % samples->row_count;
    uint32_t stage = serial / samples->row_count % length_of_life(plan, serial);
    sl_sample *sample = &samples->items[serial];
    sample->row = plan->is_mirrored ? serial - stage * samples->row_count : turn;
    sample->record = (sl_encoded){.table = &samples->tables[turn / SL_SAMPLE_KEYS],
                                  .commit_time = sl_sample_plan_commit_time(plan, serial),
                                  .operation = has_events(plan) ? SL_INSERT : life_of_row[stage],
                                  .is_tombstone = stage == SL_COUNT(life_of_row) - 1};

    sample_table table;
    table_init(&table, plan, serial / RECORDS_PER_SCHEMA % (ADDED_COLUMNS + 1));
    sl_change_record change = {.commit_time = sample->record.commit_time,
                               .table = sample->record.table->name,
                               .operation = sample->record.operation,
                               .columns = table.columns,
                               .table_columns = table.columns};
    SL_AUTO_FREE char *text = sl_format("%s%" PRIu32, samples->marker_prefix, serial);
    sl_bytes marker = sl_text(text);
    SL_AUTO(outputs_free) sl_outputs outputs = {0};
    SL_TRY(encode(encoder, plan, change, &table, serial, marker, samples, &outputs, err));
    bool is_marked = plan->rows != SL_WANTS_NEW_ROWS || change.operation != SL_DELETE;
    keep_marked(samples, &outputs, is_marked ? marker : SL_LITERAL(""), sample);
    if (plan->has_commit_order)
        place_in_transaction(samples, plan, serial);
    if (!is_typed(plan)) {
        sample->marked = sample->record.value;
    } else if (is_marked) {
        sample->marked =
            (sl_extent){sample->record.value.offset + sample->marker_offset,
                        marker.size + strlen(AFTER_MARKER) + padding_bytes_of(plan, serial)};
        sample->marker_offset = 0;
    }
    return SL_OK;
}

static sl_status add_table_schemas(sl_sample_records *samples, const sl_sample_plan *plan,
                                   sl_encoder *encoder, sl_error *err) {
    sample_table table;
    table_init(&table, plan, 0);
    for (size_t i = 0; i < plan->tables.count; i++) {
        sl_table_info info = {(char *)plan->tables.items[i], table.columns};
        const sl_table_plan *table_plan;
        SL_TRY(sl_encoder_preview(encoder, &info, &table_plan, err));
        *SL_PUSH(&samples->table_schemas) = table_plan->schema->table;
    }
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

    sl_format_config format_config = {.format = sl_sample_format(plan->format),
                                      .omits_old_values = plan->rows == SL_WANTS_NEW_ROWS,
                                      .encoding = plan->encoding,
                                      .rows = SL_ROWS_UNCHOSEN};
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
    if (is_typed(plan))
        SL_TRY(add_table_schemas(samples, plan, encoder, err));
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
    free(samples->table_schemas.items);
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
