#include "engine/reader/snapshot_filter.h"

/* A key that is not the table's belongs to no row that the snapshot will read. */
static bool is_pending(sl_snapshot_filter *filter, const sl_table_copy *copy, sl_bytes key) {
    filter->bound.size = 0;
    return sl_bound_add(&filter->bound, &copy->order, key, &filter->scratch) &&
           sl_key_ranges_have(&copy->pending, sl_buffer_bytes(&filter->bound));
}

const sl_change_record *sl_snapshot_filter_apply(sl_snapshot_filter *filter,
                                                 const sl_table_copy *copy,
                                                 const sl_change_record *record) {
    size_t kept = 0;
    filter->mods.count = 0;
    for (size_t i = 0; i < record->mod_count; i++) {
        bool is_kept = !is_pending(filter, copy, record->mods[i].key);
        *SL_PUSH(&filter->mods) = is_kept ? record->mods[i] : (sl_mod){0};
        kept += is_kept;
    }
    if (kept == record->mod_count)
        return record;
    filter->record = *record;
    filter->record.mods = filter->mods.items;
    return kept > 0 ? &filter->record : NULL;
}

void sl_snapshot_filter_free(sl_snapshot_filter *filter) {
    free(filter->mods.items);
    sl_buffer_free(&filter->bound);
    sl_buffer_free(&filter->scratch);
}
