#include "spanner/rows/observed_columns.h"

typedef struct observation {
    sl_time since;
    sl_columns as_listed; /* For its digest alone. */
    sl_columns columns;
} observation;

typedef struct table_observed {
    char *name;
    SL_VECTOR(observation) all; /* In order of time. */
} table_observed;

static size_t count_until(const table_observed *table, sl_time time) {
    size_t count = table->all.count;
    while (count > 0 && table->all.items[count - 1].since > time)
        count--;
    return count;
}

static sl_columns with_key_definitions(sl_columns listed, sl_columns defined) {
    SL_AUTO_FREE sl_column *items = sl_alloc(listed.count * sizeof *items);
    for (size_t i = 0; i < listed.count; i++) {
        const sl_column *known =
            listed.items[i].is_key ? sl_columns_find(defined, listed.items[i].name) : NULL;
        items[i] = known != NULL ? *known : listed.items[i];
    }
    return sl_columns_copy(sl_columns_make(items, listed.count));
}

void sl_observed_columns_add(sl_observed_columns *observed, const sl_change_record *record,
                             sl_columns defined) {
    table_observed *table = sl_map_get(&observed->by_table, record->table);
    if (table == NULL) {
        table = sl_alloc(sizeof *table);
        table->name = sl_bytes_dup(record->table);
        sl_map_add(&observed->by_table, (sl_bytes){table->name, record->table.size}, table);
    }
    size_t place = count_until(table, record->commit_time);
    if (place > 0 && sl_columns_equal(table->all.items[place - 1].as_listed, record->columns))
        return;
    if (place < table->all.count &&
        sl_columns_equal(table->all.items[place].as_listed, record->columns)) {
        table->all.items[place].since = record->commit_time;
    } else if (table->all.count < SL_MAX_OBSERVED) {
        (void)SL_PUSH(&table->all);
        observation *added = &table->all.items[place];
        memmove(added + 1, added, (table->all.count - 1 - place) * sizeof *added);
        *added = (observation){record->commit_time, record->columns,
                               with_key_definitions(record->columns, defined)};
    }
}

sl_columns sl_observed_columns_find(const sl_observed_columns *observed,
                                    const sl_change_record *record) {
    const table_observed *table = sl_map_get(&observed->by_table, record->table);
    if (table == NULL)
        return (sl_columns){0};
    size_t count = count_until(table, record->commit_time);
    return table->all.items[count > 0 ? count - 1 : 0].columns;
}

void sl_observed_columns_free(sl_observed_columns *observed) {
    for (size_t i = 0; i < observed->by_table.capacity; i++) {
        table_observed *table = observed->by_table.slots[i].value;
        if (table == NULL)
            continue;
        SL_FOR_EACH (seen, &table->all)
            sl_columns_free(&seen->columns);
        free(table->all.items);
        free(table->name);
        free(table);
    }
    sl_map_free(&observed->by_table);
}
