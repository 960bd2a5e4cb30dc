#include "spanner/rows/lacking_columns.h"

#include "base/hash.h"
#include "base/json/scanner.h"
#include "spanner/client/result_columns.h"
#include "spanner/client/result_metadata.h"

static size_t count_members(sl_bytes object) {
    size_t count = 0;
    sl_json json = sl_json_scan(object);
    sl_json_enter(&json, '{');
    for (sl_json_value name, value; sl_json_member(&json, &name) && sl_json_next(&json, &value);)
        count++;
    return count;
}

/* Spanner may leave out the columns that an INSERT did not set. */
static bool insert_lacks_values(const sl_change_record *record) {
    for (const sl_mod *mod = record->mods; mod < record->mods + record->mod_count; mod++)
        if (count_members(mod->key) + count_members(mod->new_values) < record->columns.count)
            return true;
    return false;
}

/* Such an UPDATE has both values of the columns that it wrote, and the rest did not change. */
static bool has_listed_values(const sl_change_record *record) {
    return record->operation == SL_UPDATE &&
           sl_capture_named(record->capture_type) == SL_CAPTURE_OLD_AND_NEW_VALUES;
}

static sl_columns all_columns(const sl_change_record *record) {
    return sl_change_lists_all_columns(record) ? record->columns : record->table_columns;
}

static bool has_listed_columns(const sl_change_record *record, const sl_mod *mod) {
    size_t found = 0, listed = 0;
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    sl_json json = sl_json_scan(mod->new_values);
    sl_json_enter(&json, '{');
    for (sl_json_value name, value; sl_json_member(&json, &name) && sl_json_next(&json, &value);) {
        sl_bytes text;
        scratch.size = 0;
        const sl_column *column =
            sl_json_content(&name, &scratch, &text) ? sl_columns_find(record->columns, text) : NULL;
        found += column != NULL && !column->is_key;
    }
    for (size_t i = 0; i < record->columns.count; i++)
        listed += !record->columns.items[i].is_key;
    return found == listed;
}

/* In the same order, which makes it quicker than a search for each name. */
static bool have_same_names(sl_bytes one_object, sl_bytes other_object) {
    sl_json one = sl_json_scan(one_object), other = sl_json_scan(other_object);
    sl_json_enter(&one, '{');
    sl_json_enter(&other, '{');
    sl_json_value name, other_name, value;
    while (sl_json_member(&one, &name) && sl_json_next(&one, &value))
        if (!sl_json_member(&other, &other_name) || !sl_json_next(&other, &value) ||
            !sl_bytes_equal(name.text, other_name.text))
            return false;
    return !sl_json_member(&other, &other_name);
}

/* Spanner does not promise that the rows of one UPDATE record were all given the same columns. */
static bool each_row_has_listed_columns(const sl_change_record *record) {
    for (size_t i = 0; i < record->mod_count; i++)
        if ((i == 0 || !have_same_names(record->mods[0].new_values, record->mods[i].new_values)) &&
            !has_listed_columns(record, &record->mods[i]))
            return false;
    return true;
}

/* Whether a read need not give the columns that the record lists. A second read is for those that
 * were not written. Where the rows differ, all columns are read, and each row's own values are laid
 * over them later. */
static bool knows_listed(const sl_change_record *record, bool is_second) {
    return (is_second || has_listed_values(record)) && each_row_has_listed_columns(record);
}

static bool can_be_read(const sl_change_record *record, const sl_column *column) {
    const sl_column *defined = sl_columns_find(record->table_columns, column->name);
    return defined == NULL || !defined->is_write_only;
}

/* Whether a read has to give the column. One that cannot be read stays "not captured". */
static bool lacks(const sl_change_record *record, bool but_listed, const sl_column *column) {
    return !column->is_key &&
           (!but_listed || sl_columns_find(record->columns, column->name) == NULL) &&
           (!record->table_columns.has_write_only || can_be_read(record, column));
}

static bool lacks_any(const sl_change_record *record, bool but_listed) {
    sl_columns all = all_columns(record);
    SL_FOR_EACH (column, &all)
        if (lacks(record, but_listed, column))
            return true;
    return false;
}

/* The first test usually settles it, and spares a scan of the record's values. */
static bool needs_read(const sl_change_record *record, bool is_second) {
    return (!sl_change_lists_all_columns(record) && lacks_any(record, true)) ||
           (!knows_listed(record, is_second) && lacks_any(record, false));
}

bool sl_lookup_is_needed(const sl_change_record *record) {
    if (record->operation == SL_INSERT)
        return insert_lacks_values(record);
    return !sl_change_has_whole_rows(record) && record->mod_count > 0 && needs_read(record, false);
}

/* The old row cannot stand in for the unwritten columns of the new: transactions that write other
 * columns of one row may share its commit time. */
bool sl_lookup_needs_two(const sl_change_record *record) {
    return record->operation == SL_UPDATE &&
           sl_capture_named(record->capture_type) == SL_CAPTURE_NEW_VALUES &&
           needs_read(record, true);
}

sl_time sl_lookup_read_time(const sl_change_record *record, bool is_second) {
    sl_time time = record->commit_time;
    if (is_second || record->operation == SL_INSERT || has_listed_values(record))
        return time;
    return time - (time % SL_MICROSECOND == 0 ? SL_MICROSECOND : 1);
}

/* The cache ------------------------------------------------------------------------------------*/

static void add_name(sl_lacking_columns *lacking, const sl_column *column) {
    *SL_PUSH(&lacking->names) = sl_bytes_dup(column->name);
    lacking->name_bytes += column->name.size;
}

static sl_lacking_columns *list_lacking(const sl_change_record *record, bool but_listed,
                                        XXH128_hash_t digest) {
    sl_lacking_columns *lacking = sl_alloc(sizeof *lacking);
    *lacking = (sl_lacking_columns){.keys = sl_columns_primary_key(record->table_columns),
                                    .users = 1,
                                    .digest = {digest.low64, digest.high64}};
    SL_FOR_EACH (key, &lacking->keys)
        add_name(lacking, key);
    sl_columns all = all_columns(record);
    SL_FOR_EACH (column, &all)
        if (lacks(record, but_listed, column))
            add_name(lacking, column);
    return lacking;
}

static bool is_digest(const uint64_t kept[2], XXH128_hash_t digest) {
    return kept[0] == digest.low64 && kept[1] == digest.high64;
}

sl_lacking_columns *sl_lacking_columns_get(sl_lacking_cache *cache, const sl_change_record *record,
                                           bool is_second) {
    bool but_listed = knows_listed(record, is_second);
    uint64_t facts[] = {record->table_columns.digest[0],     record->table_columns.digest[1],
                        record->columns.digest[0],           record->columns.digest[1],
                        sl_change_lists_all_columns(record), but_listed};
    XXH128_hash_t digest = XXH3_128bits(facts, sizeof facts);
    sl_lacking_columns **slot = &cache->slots[digest.low64 % SL_LACKING_CACHE_SLOTS];
    if (*slot == NULL || !is_digest((*slot)->digest, digest)) {
        sl_lacking_columns_release(*slot);
        *slot = list_lacking(record, but_listed, digest);
    }
    (*slot)->users++;
    return *slot;
}

void sl_lacking_columns_release(sl_lacking_columns *lacking) {
    if (lacking == NULL || --lacking->users > 0)
        return;
    sl_columns_free(&lacking->keys);
    sl_string_list_free(&lacking->names);
    free(lacking);
}

void sl_lacking_cache_free(sl_lacking_cache *cache) {
    for (size_t i = 0; i < SL_LACKING_CACHE_SLOTS; i++)
        sl_lacking_columns_release(cache->slots[i]);
}

static bool types_fit(const sl_change_record *record, sl_bytes row_type) {
    SL_AUTO(sl_columns_free) sl_columns read;
    bool fits = sl_struct_type_columns(row_type, &read);
    for (size_t i = 0; fits && i < read.count; i++) {
        const sl_column *planned = sl_columns_find(all_columns(record), read.items[i].name);
        fits = planned == NULL || sl_column_types_agree(&planned->type, &read.items[i].type);
    }
    return fits;
}

bool sl_lacking_columns_fit(sl_lacking_columns *lacking, const sl_change_record *record,
                            sl_bytes metadata) {
    sl_bytes row_type = sl_result_metadata_row_type(metadata);
    XXH128_hash_t digest = XXH3_128bits(row_type.data, row_type.size);
    if (!is_digest(lacking->fitting_digest, digest) && !types_fit(record, row_type))
        return false;
    lacking->fitting_digest[0] = digest.low64;
    lacking->fitting_digest[1] = digest.high64;
    return true;
}
