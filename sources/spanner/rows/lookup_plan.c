#include "spanner/rows/lookup_plan.h"

#include "base/json/writer.h"
#include "model/key.h"
#include "spanner/client/result_set.h"

void sl_lookup_planner_free(sl_lookup_planner *planner) {
    sl_lacking_cache_free(&planner->cache);
    sl_buffer_free(&planner->object);
    sl_buffer_free(&planner->key);
    sl_buffer_free(&planner->scratch);
}

sl_status sl_lookup_plan_make(sl_lookup_plan *plan, const sl_change_record *record, sl_error *err) {
    if (record->table_columns.count == 0)
        return sl_fail(err, SL_FATAL,
                       "INFORMATION_SCHEMA does not show the table at that time; "
                       "grant SELECT on it to the account or role, and USAGE ON SCHEMA if it is in "
                       "a named schema");
    plan->read_time = sl_lookup_read_time(record, plan->is_second);
    plan->columns = sl_lacking_columns_get(&plan->planner->cache, record, plan->is_second);
    for (size_t i = 0; i < record->mod_count; i++)
        *SL_PUSH(&plan->found) = (sl_buffer){0};
    for (size_t i = 0; i < record->mod_count; i++)
        if (sl_map_get(&plan->mods_by_key, record->mods[i].key) == NULL)
            sl_map_add(&plan->mods_by_key, record->mods[i].key, &plan->found.items[i]);
    return SL_OK;
}

void sl_lookup_plan_free(sl_lookup_plan *plan) {
    sl_lacking_columns_release(plan->columns);
    sl_map_free(&plan->mods_by_key);
    SL_FOR_EACH (object, &plan->found)
        sl_buffer_free(object);
    free(plan->found.items);
}

/* Makes `out` an object of the row's next values. */
static bool read_object(sl_buffer *out, sl_wire *row, char *const *names, size_t count) {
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
    sl_lookup_planner *shared = plan->planner;
    const sl_lacking_columns *columns = plan->columns;
    size_t key_count = columns->keys.count;
    if (!read_object(&shared->object, &row, columns->names.items, key_count))
        return sl_fail(err, SL_FATAL, "a key in the reply is damaged");
    shared->key.size = 0;
    SL_TRY(sl_key_add(&shared->key, sl_buffer_bytes(&shared->object), columns->keys,
                      &shared->scratch, err));
    sl_buffer *found = sl_map_get(&plan->mods_by_key, sl_buffer_bytes(&shared->key));
    if (found == NULL)
        return sl_fail(err, SL_FATAL, "the reply has a row that was not asked for");
    plan->bytes -= found->capacity;
    found->size = 0;
    /* An estimate with the punctuation, so that most rows take one allocation. */
    sl_buffer_reserve(found, row.rest.size + columns->name_bytes + 4 * columns->names.count);
    bool is_sound = read_object(found, &row, columns->names.items + key_count,
                                columns->names.count - key_count);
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
