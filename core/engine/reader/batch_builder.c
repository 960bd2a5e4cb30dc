#include "engine/reader/batch_builder.h"

#include <fnmatch.h>

#define FOR_EACH_LANE(lane, set)                                                                   \
    for (uint32_t rest = (set), lane; rest != 0 && ((lane) = (uint32_t)__builtin_ctz(rest), true); \
         rest &= rest - 1)

static const sl_sink_config *sink_at(const sl_packer *packer, uint32_t lane) {
    return &packer->setup->config->sinks.items[lane];
}

static const sl_sink_config *first_sink(const sl_packer *packer, uint32_t lanes) {
    return sink_at(packer, (uint32_t)__builtin_ctz(lanes));
}

sl_encoder *sl_packer_new_encoder(const sl_packer_setup *setup, const sl_sink_config *sink) {
    return sl_encoder_new((sl_encoder_setup){
        .style = &sink->style,
        .source = setup->source,
        .origin = sl_origin_hash_of(setup->config->source_identity),
        .schemas = setup->schemas,
        .log = {.connector = setup->config->name, .sink = sink->name},
        .pin_key_order = setup->guard != NULL ? sl_table_guard_pin_key_order : NULL,
        .context = setup->guard});
}

static struct sl_packer_style *style_for(sl_packer *packer, const sl_sink_config *sink) {
    for (size_t i = 0; i < packer->style_count; i++)
        if (sl_style_equal(&first_sink(packer, packer->styles[i].lanes)->style, &sink->style))
            return &packer->styles[i];
    struct sl_packer_style *added = &packer->styles[packer->style_count++];
    added->encoder = sl_packer_new_encoder(packer->setup, sink);
    added->needs = sl_style_needs(&sink->style);
    return added;
}

sl_packer sl_packer_make(const sl_packer_setup *setup) {
    sl_packer packer = {.setup = setup};
    for (uint32_t lane = 0; lane < setup->config->sinks.count; lane++) {
        const sl_sink_config *sink = sink_at(&packer, lane);
        style_for(&packer, sink)->lanes |= 1u << lane;
        if (sink->exclude_system_deletes || sink->exclude_tags.count > 0)
            packer.filtering_lanes |= 1u << lane;
        packer.highest_floor = SL_MAX(packer.highest_floor, setup->floors[lane]);
    }
    return packer;
}

void sl_packer_free(sl_packer *packer) {
    for (size_t i = 0; i < packer->style_count; i++)
        sl_encoder_free(&packer->styles[i].encoder);
    free(packer->outputs.items);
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

static inline uint32_t lanes_for(const sl_packer *packer, const sl_table *table,
                                 const sl_change_record *record) {
    uint32_t lanes = table->lanes[record->operation];
    FOR_EACH_LANE (lane, lanes & packer->filtering_lanes)
        if (skips_transaction(sink_at(packer, lane), record))
            lanes &= ~(1u << lane);
    /* A sink that is ahead would drop the record, and must not fail over it. */
    if (SL_UNLIKELY(record->commit_time < packer->highest_floor && record->row_order.size == 0))
        FOR_EACH_LANE (lane, lanes)
            if (record->commit_time < packer->setup->floors[lane])
                lanes &= ~(1u << lane);
    return lanes;
}

sl_needs sl_packer_needs(const sl_packer *packer, const sl_table *table,
                         const sl_change_record *record) {
    uint32_t lanes = lanes_for(packer, table, record);
    sl_needs needs = 0;
    for (size_t i = 0; i < packer->style_count; i++)
        needs |= packer->styles[i].lanes & lanes ? packer->styles[i].needs : 0;
    return needs;
}

static void take_back(sl_parcel *parcel, uint32_t mark) {
    for (sl_encoded_list *list = parcel->lanes; list < parcel->lanes + parcel->lane_count; list++)
        while (list->count > 0 && list->items[list->count - 1].mark == mark)
            list->count--;
}

sl_status sl_packer_add(sl_packer *packer, sl_parcel *parcel, const sl_table *table,
                        const sl_change_record *record, sl_error *err) {
    uint32_t mark = (uint32_t)parcel->marks.all.count, all_lanes = lanes_for(packer, table, record);
    for (size_t i = 0; i < packer->style_count; i++) {
        uint32_t lanes = packer->styles[i].lanes & all_lanes;
        if (lanes == 0)
            continue;
        packer->outputs.count = 0;
        if (sl_encoder_add(packer->styles[i].encoder, record, &parcel->bytes, &packer->outputs,
                           err) != SL_OK) {
            take_back(parcel, mark);
            return sl_wrap(err, "sink \"%s\": the change to table %s committed at %s",
                           first_sink(packer, lanes)->name, table->name.data,
                           sl_time_format(record->commit_time).text);
        }
        FOR_EACH_LANE (lane, lanes)
            SL_FOR_EACH (output, &packer->outputs)
                *SL_PUSH(&parcel->lanes[lane]) =
                    (sl_encoded){.table = table,
                                 .schema = output->schema,
                                 .key_schema = output->key_schema,
                                 .commit_time = record->commit_time,
                                 .operation = record->operation,
                                 .mark = mark,
                                 .id = output->id,
                                 .key = output->key,
                                 .value = output->value,
                                 .format_key = output->format_key,
                                 .is_tombstone = output->value.size == 0};
    }
    return SL_OK;
}
