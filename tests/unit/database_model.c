#include "database_model.h"

#include <stdio.h>

#include "engine/recovery/backfill_request.h"
#include "engine/recovery/copy_planning.h"
#include "support.h"

#define CONNECTOR "model"

static const sl_table tables[TABLE_COUNT] = {
    {.name = {"A", 1}}, {.name = {"B", 1}}, {.name = {"C", 1}}};

static sl_columns columns_of(const model_database *database, size_t table) {
    return sl_columns_make(&database->key_columns[table], 1);
}

static sl_status load_definitions(sl_store *store, json_t *definitions, sl_error *err) {
    (void)err;
    const model_database *database = (model_database *)store;
    json_object_set_new(definitions, CONNECTOR,
                        json_pack("{s:s*}", SL_BACKFILL_KIND, database->request));
    return SL_OK;
}

void model_database_init(model_database *database, const model_stream *stream) {
    static const sl_store_ops store_ops = {.load_definitions = load_definitions};
    *database = (model_database){{&store_ops},
                                 stream,
                                 .retention_ms = random_between(4, 24),
                                 .backfills_by_itself = stream->has_snapshot && !one_in(4)};
    for (size_t i = 0; i < TABLE_COUNT; i++)
        database->key_columns[i] = (sl_column){
            SL_LITERAL("Id"), SL_LITERAL("{\"code\":\"INT64\"}"), .type.code = SL_TYPE_INT64,
            .is_key = true,   .is_descending = one_in(2),         .key_ordinal = 1};
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    for (size_t key = 0; key < stream->key_count; key++) {
        snprintf(database->keys[key], sizeof database->keys[key], "{\"Id\":\"%d\"}", (uint8_t)key);
        sl_key_order order = {.columns = columns_of(database, model_stream_table_of(stream, key))};
        assert_true(
            sl_bound_add(&database->bounds[key], &order, sl_text(database->keys[key]), &scratch));
    }
}

void model_database_free(model_database *database) {
    for (size_t key = 0; key < MAX_KEYS; key++)
        sl_buffer_free(&database->bounds[key]);
    sl_string_list_free(&database->sinks_without_second_table);
    free(database->request);
}

const sl_table *model_database_table(const model_database *database, size_t key) {
    return &tables[model_stream_table_of(database->stream, key)];
}

key_set model_database_pending(const model_database *database, const sl_copies *copies) {
    key_set pending = 0;
    for (size_t key = 0; copies->tables.count > 0 && key < database->stream->key_count; key++) {
        const sl_table_copy *copy =
            sl_copies_find(copies, model_database_table(database, key)->name.data);
        if (copy != NULL &&
            sl_key_ranges_have(&copy->pending, sl_buffer_bytes(&database->bounds[key])))
            pending |= 1u << key;
    }
    return pending;
}

key_set model_database_in_snapshot(const model_database *database, const sl_copies *copies) {
    key_set keys = 0;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        if (sl_copies_find_in_snapshot(copies, tables[i].name.data) != NULL)
            keys |= database->stream->tables[i].keys;
    return keys & model_database_pending(database, copies);
}

/* Chunks ---------------------------------------------------------------------------------------*/

static bool is_too_old(const model_database *database, sl_time time) {
    return database->stream->now - time > database->retention_ms * SL_MILLISECOND;
}

static int compare(const sl_buffer *a, const sl_buffer *b) {
    return sl_bytes_compare(sl_buffer_bytes(a), sl_buffer_bytes(b));
}

static void assign(sl_buffer *to, const sl_buffer *from) {
    to->size = 0;
    sl_buffer_add(to, sl_buffer_bytes(from));
}

/* Lists the keys that are left to the chunk, in the table's order. A repair has its key even if
 * that has no row. */
static size_t list_keys(const model_database *database, size_t table, const sl_chunk *chunk,
                        size_t *keys) {
    size_t count = 0;
    for (size_t i = 0; i < MAX_KEYS; i++) {
        size_t key = database->key_columns[table].is_descending ? MAX_KEYS - 1 - i : i;
        if (database->stream->tables[table].keys >> key & 1 &&
            compare(&database->bounds[key], &chunk->range.after) > 0 &&
            compare(&database->bounds[key], &chunk->range.through) <= 0 &&
            (chunk->kind == SL_COPY_REPAIR ||
             model_stream_row(database->stream, key, chunk->time).exists))
            keys[count++] = key;
    }
    return count;
}

static model_chunk_reply give_back(sl_chunk *chunk, sl_chunk_outcome outcome) {
    chunk->outcome = outcome;
    return CHUNK_RETURNED;
}

model_chunk_reply model_database_read(const model_database *database, sl_chunk *chunk,
                                      size_t *key) {
    const model_stream *stream = database->stream;
    size_t table = (size_t)(chunk->table[0] - 'A'), keys[MAX_KEYS];
    if (sl_key_range_is_empty(&chunk->range) || (chunk->rows > 0 && stream->now >= chunk->deadline))
        return give_back(chunk, SL_CHUNK_READ);
    if (is_too_old(database, chunk->time) || one_in(24))
        return give_back(chunk, SL_CHUNK_UNREADABLE);
    if (!model_table_is_watched(&stream->tables[table], chunk->time))
        return give_back(chunk, SL_CHUNK_NO_TABLE);

    size_t count = list_keys(database, table, chunk, keys);
    /* A row here stands for any number, so a cut may fall at any. */
    if (chunk->rows_to_cut > 0) {
        size_t place = random_below(count + 1);
        if (place < count)
            assign(&chunk->cut, &database->bounds[keys[place]]);
        return give_back(chunk, SL_CHUNK_READ);
    }
    if (count == 0) {
        assign(&chunk->range.after, &chunk->range.through);
        return CHUNK_NO_MORE;
    }
    *key = keys[0];
    chunk->rows++;
    assign(&chunk->range.after, &database->bounds[*key]);
    return CHUNK_ROW;
}

/* Requests -------------------------------------------------------------------------------------*/

static json_t *spell_keys(const model_database *database, key_set keys) {
    json_t *spelled = json_array();
    for (size_t key = 0; key < MAX_KEYS; key++)
        if (keys >> key & 1)
            json_array_append_new(spelled, json_string(database->keys[key]));
    return spelled;
}

static key_set add_tables(const model_database *database, json_t *request) {
    bool repairs = one_in(3);
    json_t *chosen = repairs ? json_object() : json_array();
    json_object_set_new(request, repairs ? "keys" : "tables", chosen);
    key_set asked = 0;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        const model_table *table = &database->stream->tables[i];
        key_set keys = table->keys & (repairs ? (key_set)random_word() : ~0u);
        if (!model_table_is_watched(table, database->stream->now) || keys == 0 || one_in(2))
            continue;
        asked |= keys;
        if (repairs)
            json_object_set_new(chosen, tables[i].name.data, spell_keys(database, keys));
        else
            json_array_append_new(chosen, json_string(tables[i].name.data));
    }
    return asked;
}

key_set model_database_request(model_database *database, bool cancels,
                               const sl_string_list *sinks) {
    json_auto_t *request = json_pack("{s:I,s:b,s:[]}", "id", (json_int_t)++database->request_id,
                                     "cancel", cancels, "sinks");
    SL_FOR_EACH (name, sinks)
        json_array_append_new(json_object_get(request, "sinks"), json_string(*name));
    key_set asked = cancels ? 0 : add_tables(database, request);
    free(database->request);
    database->request = json_dumps(request, JSON_COMPACT);
    return asked;
}

/* Planning. Both the source and its configuration are the database. ----------------------------*/

static sl_time end_of(const void *config) {
    return ((const model_database *)config)->end;
}

static bool is_bounded(const void *config) {
    return end_of(config) != SL_TIME_MAX;
}

static sl_copy_settings settings_of(const void *config) {
    return (sl_copy_settings){.backfills_by_itself =
                                  ((const model_database *)config)->backfills_by_itself};
}

static const sl_source_facts *facts_of(const sl_source *source) {
    (void)source;
    static const sl_source_facts facts;
    return &facts;
}

static sl_time now_of(const sl_source *source) {
    return ((const model_database *)source)->stream->now;
}

static int64_t retention_of(const sl_source *source) {
    return ((const model_database *)source)->retention_ms;
}

static sl_status survey(sl_source *source, sl_time time, sl_table_survey *found, sl_error *err) {
    (void)err;
    const model_database *database = (model_database *)source;
    found->time = time != 0 ? time : database->stream->now;
    found->is_too_old = is_too_old(database, found->time);
    for (size_t i = 0; i < TABLE_COUNT && !found->is_too_old; i++)
        if (model_table_is_watched(&database->stream->tables[i], found->time))
            *SL_PUSH(&found->tables) = (sl_table_info){sl_strdup(tables[i].name.data),
                                                       sl_columns_copy(columns_of(database, i))};
    return SL_OK;
}

static sl_status check_table(sl_source *source, const sl_table_info *table, sl_error *err) {
    (void)source, (void)table, (void)err;
    return SL_OK;
}

sl_status model_database_plan(model_database *database, sl_startup startup, sl_resume_sinks *sinks,
                              sl_error *err) {
    static const sl_source_type type = {
        .end = end_of,
        .is_bounded = is_bounded,
        .facts = facts_of,
        .now = now_of,
        .copies = {settings_of, survey, check_table, .version_retention_ms = retention_of}};
    static const char *const second_table[] = {"B"};
    sl_connector_config config = {CONNECTOR, .source_type = &type, .source_config = database};
    SL_FOR_EACH (sink, sinks)
        if (sink->type != NULL)
            *SL_PUSH(&config.sinks) = (sl_sink_config){
                sink->name, .format_config.format = sl_formats[SL_FORMAT_MOD],
                .exclude_tables = {second_table,
                                   sl_string_list_has(&database->sinks_without_second_table,
                                                      sink->name)},
                .operations = UINT32_MAX};
    startup.config = &config;
    startup.store = &database->store;
    startup.source = (sl_source *)database;
    sl_status status = sl_copy_planning_run(&startup, sinks, err);
    free(config.sinks.items);
    return status;
}
