#include "spanner/rows/column_finder.h"

#include "base/hash.h"

void sl_column_finder_free(sl_column_finder *finder) {
    sl_observed_columns_free(&finder->observed);
    free(finder->distrusted.items);
}

static bool has_all(sl_columns table, sl_columns listed) {
    for (size_t i = 0; i < listed.count; i++) {
        const sl_column *own = &listed.items[i], *known = sl_columns_find(table, own->name);
        if (known == NULL || known->is_key != own->is_key ||
            !sl_column_types_agree(&known->type, &own->type))
            return false;
    }
    return true;
}

static uint64_t *settled_slot(sl_column_finder *finder, const sl_change_record *record,
                              uint64_t *pair) {
    *pair = (record->columns.digest[0] ^ record->table_columns.digest[1]) +
            sl_change_lists_all_columns(record);
    return &finder->settled[*pair % SL_FINDER_SETTLED_SLOTS];
}

static void settle(sl_column_finder *finder, const sl_change_record *record) {
    uint64_t pair, *slot = settled_slot(finder, record, &pair);
    *slot = pair;
}

/* Takes the view's columns, and says whether the record bears them out. */
static bool take_and_compare(sl_column_finder *finder, const sl_catalog_view *view,
                             sl_change_record *record) {
    record->table_columns = sl_catalog_version_columns(view->version, record->table);
    uint64_t pair, *slot = settled_slot(finder, record, &pair);
    if (*slot == pair)
        return true;
    if (!has_all(record->table_columns, record->columns) ||
        (sl_change_lists_all_columns(record) &&
         record->columns.count != record->table_columns.count))
        return false;
    *slot = pair;
    return true;
}

static uint64_t table_hash(const sl_change_record *record) {
    return sl_hash(record->table) ^ record->table_columns.digest[0];
}

static bool is_distrusted(const sl_column_finder *finder, const sl_change_record *record) {
    SL_FOR_EACH (hash, &finder->distrusted)
        if (*hash == table_hash(record))
            return true;
    return false;
}

static void distrust(sl_column_finder *finder, const sl_change_record *record) {
    *SL_PUSH(&finder->distrusted) = table_hash(record);
    sl_log(
        &finder->log, SL_LOG_WARN,
        "INFORMATION_SCHEMA does not show all that the stream sends of table %.*s, so its columns "
        "are "
        "taken from the records seen so far, and an update may not name all that it lacks. Grant "
        "SELECT on the whole table to the account or role, or spanner_info_reader to the role",
        SL_SPAN(record->table));
}

static void go_by_observed(sl_column_finder *finder, sl_change_record *record) {
    if (sl_change_lists_all_columns(record)) {
        sl_observed_columns_add(&finder->observed, record, record->table_columns);
        return;
    }
    sl_columns seen = sl_observed_columns_find(&finder->observed, record);
    if (seen.count > 0)
        record->table_columns = seen;
}

bool sl_column_finder_find(sl_column_finder *finder, sl_catalog_view *view,
                           sl_change_record *record, sl_rigour rigour) {
    /* A new partition starts from the latest view. Otherwise each child partition would wait for
     * the next read of the catalogue. */
    if (view->version == NULL && finder->latest.first <= record->commit_time)
        *view = finder->latest;
    if (rigour == SL_FIND_KEY && !view->is_later && take_and_compare(finder, view, record))
        return true;
    if (!sl_catalog_cache_at(finder->catalog, record->commit_time, view))
        return false;
    if (view->last > finder->latest.last)
        finder->latest = *view;
    bool fits = take_and_compare(finder, view, record);
    if (!view->is_later && (!fits || rigour == SL_FIND_EXACTLY) && !is_distrusted(finder, record)) {
        if (!sl_catalog_cache_exactly_at(finder->catalog, record->commit_time, view))
            return false;
        fits = take_and_compare(finder, view, record);
        if (!fits && has_all(record->table_columns, record->columns))
            settle(finder, record);
        else if (!fits && !view->is_later && !is_distrusted(finder, record))
            distrust(finder, record);
    }
    if (view->is_later || is_distrusted(finder, record))
        go_by_observed(finder, record);
    return true;
}
