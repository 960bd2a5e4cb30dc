#include "spanner/rows/lookup_plan.h"

#include "base/json/writer.h"
#include "model/key.h"
#include "spanner/client/result_columns.h"
#include "spanner/client/result_metadata.h"
#include "spanner/client/result_set.h"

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

/* The columns that a read need not give. A second read is for those that were not written. Where
 * the rows differ, all columns are read, and each row's own values are laid over them later. */
static sl_columns known_columns(const sl_change_record *record, bool is_second) {
    return (is_second || has_listed_values(record)) && each_row_has_listed_columns(record)
               ? record->columns
               : (sl_columns){0};
}

static bool can_be_read(const sl_change_record *record, const sl_column *column) {
    const sl_column *defined = sl_columns_find(record->table_columns, column->name);
    return defined == NULL || !defined->is_write_only;
}

/* Whether a read has to give the column. One that cannot be read stays "not captured". */
static bool lacks(const sl_change_record *record, sl_columns known, const sl_column *column) {
    return !column->is_key && sl_columns_find(known, column->name) == NULL &&
           (!record->table_columns.has_write_only || can_be_read(record, column));
}

static bool lacks_any(const sl_change_record *record, bool is_second) {
    sl_columns all = all_columns(record), known = known_columns(record, is_second);
    for (size_t i = 0; i < all.count; i++)
        if (lacks(record, known, &all.items[i]))
            return true;
    return false;
}

bool sl_lookup_is_needed(const sl_change_record *record) {
    if (record->operation == SL_INSERT)
        return insert_lacks_values(record);
    return !sl_change_has_whole_rows(record) && record->mod_count > 0 && lacks_any(record, false);
}

/* The old row cannot stand in for the unwritten columns of the new: transactions that write other
 * columns of one row may share its commit time. */
bool sl_lookup_needs_two(const sl_change_record *record) {
    return record->operation == SL_UPDATE &&
           sl_capture_named(record->capture_type) == SL_CAPTURE_NEW_VALUES &&
           lacks_any(record, true);
}

static sl_time read_time_for(const sl_change_record *record, bool is_second) {
    sl_time time = record->commit_time;
    if (is_second || record->operation == SL_INSERT || has_listed_values(record))
        return time;
    return time - (time % SL_MICROSECOND == 0 ? SL_MICROSECOND : 1);
}

sl_status sl_lookup_plan_make(sl_lookup_plan *plan, const sl_change_record *record, sl_error *err) {
    if (record->table_columns.count == 0)
        return sl_fail(err, SL_FATAL,
                       "INFORMATION_SCHEMA does not show the table at that time; "
                       "grant SELECT on it to the account or role, and USAGE ON SCHEMA if it is in "
                       "a named schema");
    plan->read_time = read_time_for(record, plan->is_second);
    plan->keys = sl_columns_primary_key(record->table_columns);
    for (size_t i = 0; i < plan->keys.count; i++)
        *SL_PUSH(&plan->names) = plan->keys.items[i].name.data;
    sl_columns all = all_columns(record), known = known_columns(record, plan->is_second);
    for (size_t i = 0; i < all.count; i++)
        if (lacks(record, known, &all.items[i]))
            *SL_PUSH(&plan->names) = all.items[i].name.data;

    for (size_t i = 0; i < record->mod_count; i++)
        *SL_PUSH(&plan->found) = (sl_buffer){0};
    for (size_t i = 0; i < record->mod_count; i++)
        if (sl_map_get(&plan->mods_by_key, record->mods[i].key) == NULL)
            sl_map_add(&plan->mods_by_key, record->mods[i].key, &plan->found.items[i]);
    return SL_OK;
}

void sl_lookup_plan_free(sl_lookup_plan *plan) {
    sl_columns_free(&plan->keys);
    free(plan->names.items);
    sl_map_free(&plan->mods_by_key);
    SL_FOR_EACH (object, &plan->found)
        sl_buffer_free(object);
    free(plan->found.items);
    sl_buffer_free(&plan->object);
    sl_buffer_free(&plan->key);
    sl_buffer_free(&plan->scratch);
}

bool sl_lookup_plan_fits(const sl_change_record *record, sl_bytes metadata) {
    SL_AUTO(sl_columns_free) sl_columns read;
    bool fits = sl_struct_type_columns(sl_result_metadata_row_type(metadata), &read);
    for (size_t i = 0; fits && i < read.count; i++) {
        const sl_column *planned = sl_columns_find(all_columns(record), read.items[i].name);
        fits = planned == NULL || sl_column_types_agree(&planned->type, &read.items[i].type);
    }
    return fits;
}

/* Makes `out` an object of the row's next values. */
static bool read_object(sl_buffer *out, sl_wire *row, const char *const *names, size_t count) {
    out->size = 0;
    sl_buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            sl_buffer_add_char(out, ',');
        sl_json_add_string(out, sl_text(names[i]));
        sl_buffer_add_char(out, ':');
        sl_value value;
        if (!sl_row_next(row, &value) || !sl_value_add_json(out, value))
            return false;
    }
    sl_buffer_add_char(out, '}');
    return true;
}

sl_status sl_lookup_plan_take(sl_lookup_plan *plan, sl_wire row, sl_error *err) {
    size_t key_count = plan->keys.count;
    if (!read_object(&plan->object, &row, plan->names.items, key_count))
        return sl_fail(err, SL_FATAL, "a key in the reply is damaged");
    plan->key.size = 0;
    SL_TRY(sl_key_add(&plan->key, sl_buffer_bytes(&plan->object), plan->keys, &plan->scratch, err));
    sl_buffer *found = sl_map_get(&plan->mods_by_key, sl_buffer_bytes(&plan->key));
    if (found == NULL)
        return sl_fail(err, SL_FATAL, "the reply has a row that was not asked for");
    plan->bytes -= found->capacity;
    bool is_sound =
        read_object(found, &row, plan->names.items + key_count, plan->names.count - key_count);
    plan->bytes += found->capacity;
    return is_sound ? SL_OK : sl_fail(err, SL_FATAL, "a value in the reply is damaged");
}

sl_status sl_lookup_plan_finish(const sl_lookup_plan *plan, sl_mod *mods, sl_error *err) {
    for (size_t i = 0; i < plan->found.count; i++) {
        sl_bytes *object = plan->is_second ? &mods[i].looked_up_after : &mods[i].looked_up;
        *object = sl_buffer_bytes(sl_map_get(&plan->mods_by_key, mods[i].key));
        /* The key may be one that a sink masks, so it is not shown. */
        if (object->size == 0)
            return sl_fail(err, SL_FATAL,
                           "the table did not have row %zu of the record at %s, though the stream "
                           "says so; rows = \"captured\" gets past it",
                           i + 1, sl_time_format(plan->read_time).text);
    }
    return SL_OK;
}
