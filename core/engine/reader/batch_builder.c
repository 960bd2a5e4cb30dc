#include "engine/reader/batch_builder.h"

#include <fnmatch.h>

#include "encode/formats/registry.h"

#define FOR_EACH_SINK(sink_index, set)                                                             \
    for (uint32_t rest = (set), sink_index;                                                        \
         rest != 0 && ((sink_index) = (uint32_t)__builtin_ctz(rest), true); rest &= rest - 1)

static const sl_sink_config *sink_at(const sl_batch_builder *builder, uint32_t sink_index) {
    return &builder->setup->config->sinks.items[sink_index];
}

static const sl_sink_config *first_sink(const sl_batch_builder *builder, uint32_t sinks) {
    return sink_at(builder, (uint32_t)__builtin_ctz(sinks));
}

sl_encoder *sl_batch_builder_new_encoder(const sl_batch_builder_setup *setup,
                                         const sl_sink_config *sink) {
    return sl_encoder_new((sl_encoder_setup){
        .format_config = &sink->format_config,
        .untyped_format = sl_formats[SL_FORMAT_MOD],
        .source = setup->source,
        .origin = sl_origin_hash_of(setup->config->source_identity),
        .schemas = setup->schemas,
        .log = {.connector = setup->config->name, .sink = sink->name},
        .pin_key_order = setup->guard != NULL ? sl_table_guard_pin_key_order : NULL,
        .context = setup->guard});
}

static struct sl_shared_encoder *format_config_for(sl_batch_builder *builder,
                                                   const sl_sink_config *sink) {
    for (size_t i = 0; i < builder->format_config_count; i++)
        if (sl_format_config_equal(
                &first_sink(builder, builder->format_configs[i].sinks)->format_config,
                &sink->format_config))
            return &builder->format_configs[i];
    struct sl_shared_encoder *added = &builder->format_configs[builder->format_config_count++];
    added->encoder = sl_batch_builder_new_encoder(builder->setup, sink);
    added->needs = sl_format_config_needs(&sink->format_config);
    return added;
}

sl_batch_builder sl_batch_builder_make(const sl_batch_builder_setup *setup, size_t record_bytes) {
    sl_batch_builder builder = {.setup = setup, .record_bytes = record_bytes};
    for (uint32_t sink_index = 0; sink_index < setup->config->sinks.count; sink_index++) {
        const sl_sink_config *sink = sink_at(&builder, sink_index);
        format_config_for(&builder, sink)->sinks |= 1u << sink_index;
        if (sink->exclude_system_deletes || sink->exclude_tags.count > 0)
            builder.filtering_sinks |= 1u << sink_index;
        builder.highest_low_watermark =
            SL_MAX(builder.highest_low_watermark, setup->low_watermarks[sink_index]);
    }
    return builder;
}

void sl_batch_builder_free(sl_batch_builder *builder) {
    for (size_t i = 0; i < builder->format_config_count; i++)
        sl_encoder_free(&builder->format_configs[i].encoder);
    free(builder->outputs.items);
    sl_snapshot_filter_free(&builder->snapshot_filter);
}

static bool skips_transaction(const sl_sink_config *sink, const sl_change_record *record) {
    if (sink->exclude_system_deletes && record->is_system_transaction &&
        record->operation == SL_DELETE)
        return true;
    char tag[1025]; /* Spanner cuts tags at 50 characters. */
    *(char *)mempcpy(tag, record->transaction_tag.data,
                     SL_MIN(record->transaction_tag.size, sizeof tag - 1)) = '\0';
    for (size_t i = 0; *tag != '\0' && i < sink->exclude_tags.count; i++)
        if (fnmatch(sink->exclude_tags.items[i], tag, 0) == 0)
            return true;
    return false;
}

static inline uint32_t sinks_for(const sl_batch_builder *builder, const sl_table *table,
                                 const sl_change_record *record) {
    uint32_t sinks = table->sinks[record->operation];
    FOR_EACH_SINK (sink_index, sinks & builder->filtering_sinks)
        if (skips_transaction(sink_at(builder, sink_index), record))
            sinks &= ~(1u << sink_index);
    /* A sink that is ahead would drop the record, and must not fail over it. */
    if (SL_UNLIKELY(record->commit_time < builder->highest_low_watermark &&
                    record->row_order.size == 0))
        FOR_EACH_SINK (sink_index, sinks)
            if (record->commit_time < builder->setup->low_watermarks[sink_index])
                sinks &= ~(1u << sink_index);
    return sinks;
}

static inline bool is_change_in_snapshot(const sl_batch_builder *builder,
                                         const sl_change_record *record) {
    return SL_UNLIKELY(builder->setup->snapshots != NULL) && record->row_order.size == 0;
}

/* As sl_snapshot_filter_apply. An at-least-once sink may have a row that still counts as pending,
 * so it gets every delete. A sink of events gets every change, since an event's row may be deleted
 * before it is read. */
static const sl_change_record *part_for(sl_batch_builder *builder, uint32_t sink_index,
                                        const sl_table *table, const sl_change_record *record) {
    const sl_table_copy *copy =
        sl_copies_find_in_snapshot(&builder->setup->snapshots[sink_index], table->name.data);
    const sl_sink_config *sink = sink_at(builder, sink_index);
    if (copy == NULL || sl_format_config_has_events(&sink->format_config) ||
        (record->operation == SL_DELETE && sink->delivery == SL_AT_LEAST_ONCE))
        return record;
    return sl_snapshot_filter_apply(&builder->snapshot_filter, copy, record);
}

sl_needs sl_batch_builder_needs(sl_batch_builder *builder, const sl_table *table,
                                const sl_change_record *record) {
    uint32_t sinks = sinks_for(builder, table, record);
    if (is_change_in_snapshot(builder, record))
        FOR_EACH_SINK (sink_index, sinks)
            if (part_for(builder, sink_index, table, record) == NULL)
                sinks &= ~(1u << sink_index);
    sl_needs needs = 0;
    for (size_t i = 0; i < builder->format_config_count; i++) {
        const struct sl_shared_encoder *each = &builder->format_configs[i];
        sl_needs own = each->sinks & sinks ? each->needs : 0;
        if (own & SL_NEED_ROWS && !sl_format_config_uses_look_up(
                                      &first_sink(builder, each->sinks)->format_config, record))
            own &= ~(sl_needs)SL_NEED_ROWS;
        needs |= own;
    }
    return needs;
}

static void take_back(sl_record_batch *batch, uint32_t event) {
    for (sl_encoded_list *list = batch->sinks; list < batch->sinks + batch->sink_count; list++)
        while (list->count > 0 && list->items[list->count - 1].event == event)
            list->count--;
}

static inline sl_status encode_for(sl_batch_builder *builder, sl_record_batch *batch,
                                   const sl_table *table, const sl_change_record *record,
                                   uint32_t all_sinks, sl_error *err) {
    uint32_t event = (uint32_t)batch->events.all.count;
    const sl_change_record *kept = NULL;
    for (size_t i = 0; i < builder->format_config_count; i++) {
        uint32_t sinks = builder->format_configs[i].sinks & all_sinks;
        if (sinks == 0)
            continue;
        builder->outputs.count = 0;
        sl_remainder left = {record, 0};
        if (sl_encoder_add_piece(builder->format_configs[i].encoder, &left, builder->record_bytes,
                                 &batch->bytes, &builder->outputs, err) != SL_OK) {
            take_back(batch, event);
            return sl_wrap(err, "sink \"%s\": the change to table %s committed at %s",
                           first_sink(builder, sinks)->name, table->name.data,
                           sl_time_format(record->commit_time).text);
        }
        FOR_EACH_SINK (sink_index, sinks)
            sl_encoded_list_add(&batch->sinks[sink_index], &builder->outputs, table, record, event);
        if (SL_LIKELY(sl_remainder_is_empty(left)))
            continue;
        left.record = kept = kept != NULL ? kept : sl_record_batch_keep(batch, record);
        FOR_EACH_SINK (sink_index, sinks)
            *SL_PUSH(&batch->sinks[sink_index]) = (sl_encoded){
                .table = table, .event = event, .remainder = left, .is_remainder = true};
    }
    return SL_OK;
}

sl_status sl_batch_builder_add(sl_batch_builder *builder, sl_record_batch *batch,
                               const sl_table *table, const sl_change_record *record,
                               uint32_t sinks, sl_error *err) {
    sinks &= sinks_for(builder, table, record);
    if (is_change_in_snapshot(builder, record)) {
        FOR_EACH_SINK (sink_index, sinks) {
            const sl_change_record *part = part_for(builder, sink_index, table, record);
            if (part != record)
                sinks &= ~(1u << sink_index);
            if (part != record && part != NULL)
                SL_TRY(encode_for(builder, batch, table, part, 1u << sink_index, err));
        }
    }
    return encode_for(builder, batch, table, record, sinks, err);
}
