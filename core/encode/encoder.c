#include "encode/encoder.h"

#include "encode/row.h"

enum {
    /* An UPDATE may list any subset of a table's columns, and each subset gets a plan. The cache is
     * emptied when its plans have this many columns in all. */
    MAX_CACHED_COLUMNS = 1 << 16,
    KEPT_BYTES = 1 << 20,
};

struct sl_encoder {
    sl_encoder_setup setup;
    const sl_format_ops *format;
    bool needs_table_plans, insists_on_whole_rows;

    sl_map table_plans;
    size_t cached_columns;

    /* Reused from record to record. */
    sl_datum datum;
    sl_buffer table_plan_key, id, filtered_text;
    SL_VECTOR(sl_mod) kept_mods;
    SL_VECTOR(sl_json_cell) cells;
};

sl_encoder *sl_encoder_new(sl_encoder_setup setup) {
    const sl_format_config *config = setup.format_config;
    sl_encoder *encoder = sl_alloc(sizeof *encoder);
    encoder->setup = setup;
    encoder->format = config->format;
    encoder->needs_table_plans =
        !encoder->format->needs_no_plan || sl_format_config_filters_columns(config);
    encoder->insists_on_whole_rows = sl_format_config_insists_on_whole_rows(config);
    encoder->datum.values.writer.is_json = config->encoding == SL_ENCODING_JSON;
    encoder->datum.values.writer.spells_like_java = encoder->format->spells_like_java;
    return encoder;
}

bool sl_format_has_keys(const sl_format_config *config) {
    return config->format->write_key != NULL;
}

int64_t sl_format_stamp_interval_ms(const sl_format_config *config) {
    return config->format->stamp_interval_ms != NULL ? config->format->stamp_interval_ms(config)
                                                     : 0;
}

/* Table plans ----------------------------------------------------------------------------------*/

static void drop_table_plans(sl_encoder *encoder) {
    for (size_t i = 0; i < encoder->table_plans.capacity; i++)
        if (encoder->table_plans.slots[i].value != NULL)
            sl_table_plan_free(encoder->table_plans.slots[i].value);
    sl_map_free(&encoder->table_plans);
    encoder->cached_columns = 0;
}

void sl_encoder_free(sl_encoder **pointer) {
    sl_encoder *encoder = *pointer;
    if (encoder == NULL)
        return;
    drop_table_plans(encoder);
    sl_buffer_free(&encoder->datum.values.scratch);
    sl_buffer_free(&encoder->table_plan_key);
    sl_buffer_free(&encoder->id);
    sl_buffer_free(&encoder->filtered_text);
    free(encoder->kept_mods.items);
    free(encoder->cells.items);
    free(encoder);
}

static sl_status add_table_plan(sl_encoder *encoder, const sl_change_record *record,
                                sl_table_plan **plan, sl_error *err) {
    if (encoder->cached_columns > MAX_CACHED_COLUMNS)
        drop_table_plans(encoder);
    if (sl_table_plan_make(&encoder->setup, record, plan, err) != SL_OK) {
        sl_table_plan_free(*plan);
        return err->status;
    }
    sl_buffer_add(&(*plan)->cache_key, sl_buffer_bytes(&encoder->table_plan_key));
    sl_map_add(&encoder->table_plans, sl_buffer_bytes(&(*plan)->cache_key), *plan);
    encoder->cached_columns += 1 + record->columns.count + record->table_columns.count;
    while (encoder->cells.count <= 2 * (*plan)->columns.count)
        *SL_PUSH(&encoder->cells) = (sl_json_cell){0};
    return SL_OK;
}

static sl_status find_table_plan(sl_encoder *encoder, const sl_change_record *record,
                                 sl_table_plan **plan, sl_error *err) {
    const uint64_t *own = record->columns.digest, *all = record->table_columns.digest;
    uint64_t digests[] = {own[0], own[1], all[0], all[1], sl_change_lists_all_columns(record)};
    encoder->table_plan_key.size = 0;
    sl_buffer_add(&encoder->table_plan_key, (sl_bytes){(const char *)digests, sizeof digests});
    sl_buffer_add(&encoder->table_plan_key, record->table);
    *plan = sl_map_get(&encoder->table_plans, sl_buffer_bytes(&encoder->table_plan_key));
    return SL_LIKELY(*plan != NULL) ? SL_OK : add_table_plan(encoder, record, plan, err);
}

sl_status sl_encoder_preview(sl_encoder *encoder, const sl_table_info *table,
                             const sl_table_plan **plan, sl_error *err) {
    sl_change_record insert = {.table = sl_text(table->name),
                               .operation = SL_INSERT,
                               .columns = table->columns,
                               .table_columns = table->columns};
    SL_TRY(find_table_plan(encoder, &insert, (sl_table_plan **)plan, err));
    return (*plan)->misfit == NULL ? SL_OK : sl_fail(err, SL_FATAL, "%s", (*plan)->misfit);
}

/* Records --------------------------------------------------------------------------------------*/

#define UNLISTED_COLUMN "the record has a value for a column that its column_types do not list"

#define OBJECTS_OF(mod)                                                                            \
    {&(mod)->key, &(mod)->old_values, &(mod)->new_values, &(mod)->looked_up,                       \
     &(mod)->looked_up_after}

static inline bool is_wanted(sl_column_filter *filter, const sl_change_record *record,
                             const sl_mod *mod) {
    return mod->key.size > 0 && (filter == NULL || sl_column_filter_passes(filter, record, mod));
}

/* Adds the mod's filtered objects to `text`, and sets their sizes. False if it has a value for an
 * unlisted column. That is left out, since it may be one that the filter should hide. */
static bool filter_mod(sl_column_filter *filter, sl_buffer *text, sl_mod *mod) {
    sl_bytes *objects[] = OBJECTS_OF(mod);
    bool is_whole = true;
    for (size_t i = 0; i < SL_COUNT(objects); i++) {
        size_t start = text->size;
        if (objects[i]->size > 0)
            is_whole &= sl_column_filter_add_object(filter, text, *objects[i]);
        objects[i]->size = text->size - start;
    }
    return is_whole;
}

/* Points filtered mods at their objects, once the text has stopped moving. */
static void place_objects(const sl_buffer *text, sl_mod *mods, size_t count) {
    const char *at = sl_buffer_bytes(text).data;
    for (size_t i = 0; i < count; i++) {
        sl_bytes *objects[] = OBJECTS_OF(&mods[i]);
        for (size_t j = 0; j < SL_COUNT(objects); at += objects[j++]->size)
            objects[j]->data = at;
    }
}

static inline sl_column_filter *filter_of(const sl_table_plan *plan) {
    return plan != NULL ? plan->filter : NULL;
}

static inline sl_extent add_bytes(sl_buffer *out, sl_bytes bytes) {
    sl_extent extent = {out->size, bytes.size};
    sl_buffer_add(out, bytes);
    return extent;
}

static inline sl_extent add_datum(sl_datum *datum, void (*write)(sl_datum *, const sl_change *),
                                  const sl_change *change) {
    size_t start = datum->values.writer.out->size;
    datum->is_empty = false;
    write(datum, change);
    return (sl_extent){start, datum->values.writer.out->size - start};
}

static inline size_t count_parts(const sl_encoder *encoder, const sl_format_ops *format,
                                 sl_operation operation) {
    return format->count_parts != NULL
               ? format->count_parts(encoder->setup.format_config, operation)
               : 1;
}

/* Adds an output for each part of the change, filling in its `part` and `id`. */
static inline void add_change(sl_encoder *encoder, const sl_format_ops *format, sl_change change,
                              sl_extent key, sl_outputs *outputs) {
    const sl_table_plan *plan = change.table_plan;
    size_t parts = count_parts(encoder, format, change.record->operation);
    for (; change.part < parts; change.part++) {
        encoder->id.size = 0;
        sl_change_add_id(&encoder->id, change.record, change.index, change.mod->key,
                         &encoder->setup.origin);
        if (parts > 1)
            sl_buffer_add(&encoder->id, (sl_bytes){(char[]){'-', (char)('1' + change.part)}, 2});
        change.id = sl_buffer_bytes(&encoder->id);

        sl_output *output = SL_PUSH(outputs);
        *output = (sl_output){.schema = plan != NULL ? plan->schema : format->fixed_schema(),
                              .key = key,
                              .id = add_bytes(encoder->datum.values.writer.out, change.id)};
        output->value = add_datum(&encoder->datum, format->write, &change);
        output->watermark_at = encoder->datum.watermark_at;
        output->is_tombstone = output->value.size == 0 && !encoder->datum.is_empty;
        if (plan != NULL && plan->key_schema != NULL) {
            output->key_schema = plan->key_schema;
            output->format_key = add_datum(&encoder->datum, format->write_key, &change);
            output->has_null_key = output->format_key.size == 0 && !encoder->datum.is_empty &&
                                   format->write_routing != NULL;
        }
        if (format->write_routing != NULL)
            output->routing = add_datum(&encoder->datum, format->write_routing, &change);
    }
}

/* A record holds many rows, so only a key for the whole table keeps each row's changes in order.
 * False, with nothing added, if a row cannot be read. */
static bool add_whole_record(sl_encoder *encoder, sl_change_record record, sl_table_plan *plan,
                             sl_outputs *outputs) {
    if (record.has_unreadable_key)
        return false;
    sl_column_filter *filter = filter_of(plan);
    encoder->kept_mods.count = 0;
    for (size_t i = 0; i < record.mod_count; i++) {
        if (!is_wanted(filter, &record, &record.mods[i]))
            continue;
        sl_mod *kept = SL_PUSH(&encoder->kept_mods);
        *kept = record.mods[i];
        if (filter != NULL && !filter_mod(filter, &encoder->filtered_text, kept))
            return false;
    }
    record.mods = encoder->kept_mods.items;
    record.mod_count = encoder->kept_mods.count;
    if (filter != NULL)
        place_objects(&encoder->filtered_text, encoder->kept_mods.items, record.mod_count);
    if (record.mod_count == 0)
        return true;
    sl_writer key = {encoder->datum.values.writer.out, .is_json = true};
    size_t start = key.out->size;
    sl_write_record_start(&key);
    sl_write_string(SL_FIELD(&key, "table"), record.table);
    sl_write_record_end(&key);
    add_change(encoder, encoder->format, (sl_change){&record, record.mods, .table_plan = plan},
               (sl_extent){start, key.out->size - start}, outputs);
    return true;
}

static void add_unreadable(sl_encoder *encoder, const sl_change *change, const char *reason,
                           sl_outputs *outputs) {
    sl_buffer *out = encoder->datum.values.writer.out;
    add_change(encoder, encoder->setup.untyped_format,
               (sl_change){.record = change->record, .mod = change->mod, .index = change->index},
               add_bytes(out, change->mod->key), outputs);
    sl_output *output = &outputs->items[outputs->count - 1];
    output->is_unreadable = true;
    output->reason = add_bytes(out, (sl_bytes){reason, strlen(reason) + 1});
}

/* Fills in the change's rows. */
static void add_filtered(sl_encoder *encoder, sl_change *change, sl_outputs *outputs) {
    const sl_change_record *record = change->record;
    sl_table_plan *plan = change->table_plan;
    if (plan != NULL && encoder->format->describe != NULL) {
        sl_json_cell *before = encoder->cells.items, *after = before + plan->columns.count;
        if (SL_UNLIKELY(!sl_rows_read(plan, record, change->mod, before, after))) {
            add_unreadable(encoder, change, UNLISTED_COLUMN, outputs);
            return;
        }
        change->before = record->operation != SL_INSERT ? before : NULL;
        change->after = record->operation != SL_DELETE ? after : NULL;
        encoder->datum.values.as_text = plan->as_text;
    }
    const char *refusal =
        encoder->format->refusal != NULL ? encoder->format->refusal(change) : NULL;
    if (SL_UNLIKELY(refusal != NULL)) {
        add_unreadable(encoder, change, refusal, outputs);
        return;
    }
    sl_buffer *out = encoder->datum.values.writer.out;
    size_t size = out->size, count = outputs->count;
    encoder->datum.mismatch = NULL;
    encoder->datum.refusal = NULL;
    add_change(encoder, encoder->format, *change, add_bytes(out, change->mod->key), outputs);
    const sl_column *mismatch = encoder->datum.mismatch;
    if (SL_UNLIKELY(mismatch != NULL || encoder->datum.refusal != NULL)) {
        out->size = size;
        outputs->count = count;
        SL_AUTO_FREE char *reason = mismatch == NULL
                                        ? sl_strdup(encoder->datum.refusal)
                                        : sl_format("the value of column %s is not of its type, %s",
                                                    mismatch->name.data, mismatch->type_json.data);
        add_unreadable(encoder, change, reason, outputs);
    }
}

static void add_mod(sl_encoder *encoder, const sl_change_record *record, size_t index,
                    sl_table_plan *plan, sl_outputs *outputs) {
    sl_column_filter *filter = filter_of(plan);
    sl_change change = {record, &record->mods[index], index, .table_plan = plan};
    if (!is_wanted(filter, record, change.mod))
        return;
    sl_mod filtered;
    bool is_whole = true;
    if (filter != NULL) {
        filtered = *change.mod;
        encoder->filtered_text.size = 0;
        is_whole = filter_mod(filter, &encoder->filtered_text, &filtered);
        place_objects(&encoder->filtered_text, &filtered, 1);
        change.mod = &filtered;
    }
    if (SL_UNLIKELY(!is_whole))
        add_unreadable(encoder, &change,
                       UNLISTED_COLUMN ", which is left out since the sink filters columns",
                       outputs);
    else if (SL_UNLIKELY(record->has_unreadable_key))
        add_unreadable(encoder, &change, "a key in its record is not of its column's type",
                       outputs);
    else if (SL_UNLIKELY(encoder->format->takes_whole_records))
        add_unreadable(encoder, &change, UNLISTED_COLUMN ", in another row", outputs);
    else
        add_filtered(encoder, &change, outputs);
}

sl_status sl_encoder_add_piece(sl_encoder *encoder, sl_remainder *rest, size_t piece_bytes,
                               sl_buffer *bytes, sl_outputs *outputs, sl_error *err) {
    const sl_change_record *record = rest->record;
    size_t next = rest->next_mod;
    rest->next_mod = record->mod_count;
    if (count_parts(encoder, encoder->format, record->operation) == 0)
        return SL_OK;
    if (encoder->insists_on_whole_rows &&
        SL_UNLIKELY(!sl_format_config_is_served_by(encoder->setup.format_config, record->operation,
                                                   sl_capture_named(record->capture_type))))
        return sl_format_config_fail_partial_rows(encoder->setup.format_config,
                                                  encoder->setup.source, record->capture_type, err);
    sl_table_plan *plan = NULL;
    if (encoder->needs_table_plans)
        SL_TRY(find_table_plan(encoder, record, &plan, err));
    if (filter_of(plan) != NULL && sl_column_filter_withholds_table(plan->filter))
        return SL_OK;
    encoder->datum.values.writer.out = bytes;
    sl_buffer_reset(&encoder->datum.values.scratch, KEPT_BYTES);
    sl_buffer_reset(&encoder->filtered_text, KEPT_BYTES);
    if (encoder->format->takes_whole_records && next == 0 &&
        add_whole_record(encoder, *record, plan, outputs))
        return SL_OK;
    for (size_t start = bytes->size; next < record->mod_count && bytes->size - start < piece_bytes;)
        add_mod(encoder, record, next++, plan, outputs);
    rest->next_mod = next;
    return SL_OK;
}

sl_status sl_encoder_add(sl_encoder *encoder, const sl_change_record *record, sl_buffer *bytes,
                         sl_outputs *outputs, sl_error *err) {
    return sl_encoder_add_piece(encoder, &(sl_remainder){record, 0}, SIZE_MAX, bytes, outputs, err);
}

sl_status sl_encoder_add_stamp(sl_encoder *encoder, const sl_table_info *table, sl_time now,
                               sl_buffer *bytes, sl_output *output, sl_error *err) {
    sl_change change = {.record =
                            &(sl_change_record){.table = sl_text(table->name), .commit_time = now}};
    SL_TRY(sl_encoder_preview(encoder, table, (const sl_table_plan **)&change.table_plan, err));
    SL_ASSERT(change.table_plan->schema != NULL);
    encoder->datum.values.writer.out = bytes;
    output->schema = change.table_plan->schema;
    output->value = add_datum(&encoder->datum, encoder->format->write_stamp, &change);
    output->watermark_at = encoder->datum.watermark_at;
    return SL_OK;
}
