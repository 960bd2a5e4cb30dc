#include "checkpoint/known_tables.h"

#include "base/hash.h"
#include "checkpoint/codec.h"
#include "spanline/checkpoint.pb-c.h"

static void free_table(sl_known_table *table) {
    free(table->name);
    sl_string_list_free(&table->columns);
    sl_string_list_free(&table->key);
    free(table);
}

void sl_known_tables_free(sl_known_tables *known) {
    SL_FOR_EACH (table, &known->all)
        free_table(*table);
    free(known->all.items);
    sl_map_free(&known->by_name);
    *known = (sl_known_tables){0};
}

sl_known_table *sl_known_tables_find(const sl_known_tables *known, sl_bytes name) {
    return sl_map_get(&known->by_name, name);
}

static void touch(sl_known_tables *known, sl_known_table *table) {
    table->revision = ++known->revision;
}

static sl_known_table *find_or_add(sl_known_tables *known, sl_bytes name) {
    sl_known_table *table = sl_known_tables_find(known, name);
    if (table != NULL)
        return table;
    table = *SL_PUSH(&known->all) = sl_alloc(sizeof *table);
    *table = (sl_known_table){sl_bytes_dup(name), .since = known->time, .until = known->time};
    sl_map_add(&known->by_name, (sl_bytes){table->name, name.size}, table);
    touch(known, table);
    return table;
}

/* Columns --------------------------------------------------------------------------------------*/

/* Whether a sorted list has the name. *place is where it is, or belongs. */
static bool search(const sl_string_list *sorted, sl_bytes name, size_t *place) {
    size_t low = 0, high = sorted->count;
    while (low < high) {
        *place = low + (high - low) / 2;
        int order = sl_bytes_compare(name, sl_text(sorted->items[*place]));
        if (order == 0)
            return true;
        if (order < 0)
            high = *place;
        else
            low = *place + 1;
    }
    *place = low;
    return false;
}

/* Gives the list's copy of the name, or NULL if it had it already. */
static const char *insert(sl_string_list *sorted, sl_bytes name) {
    size_t place;
    if (search(sorted, name, &place))
        return NULL;
    *SL_PUSH(sorted) = NULL;
    char **slot = &sorted->items[place];
    memmove(slot + 1, slot, (sorted->count - 1 - place) * sizeof *slot);
    return *slot = sl_bytes_dup(name);
}

bool sl_known_table_has_column(const sl_known_table *table, const char *column) {
    size_t place;
    return search(&table->columns, sl_text(column), &place);
}

bool sl_known_table_has_columns(const sl_known_table *table, sl_columns columns) {
    size_t place;
    for (size_t i = 0; i < columns.count; i++)
        if (!search(&table->columns, columns.items[i].name, &place))
            return false;
    return true;
}

static void tell(sl_table_listener listener, const sl_known_table *table, const char *column) {
    if (listener.hear != NULL)
        listener.hear(listener.context, table, column);
}

sl_known_table *sl_known_tables_observe(sl_known_tables *known, sl_bytes name, sl_columns columns,
                                        sl_table_listener listener) {
    sl_known_table *table = find_or_add(known, name);
    bool is_new = table->columns.count == 0 && !sl_known_table_was_listed(table);
    if (table->columns.count > SL_MAX_KNOWN_COLUMNS) {
        sl_string_list_free(&table->columns);
        sl_string_list_free(&table->key);
    }
    for (size_t i = 0; i < columns.count; i++) {
        if (columns.items[i].is_key && insert(&table->key, columns.items[i].name) != NULL)
            touch(known, table);
        const char *added = insert(&table->columns, columns.items[i].name);
        if (added == NULL)
            continue;
        touch(known, table);
        if (!is_new)
            tell(listener, table, added);
    }
    if (is_new)
        tell(listener, table, NULL);
    return table;
}

/* The catalogue --------------------------------------------------------------------------------*/

/* 0 for a table whose columns the catalogue hides. */
static uint64_t shape_of(sl_columns columns) {
    uint64_t shape = 0;
    for (size_t i = 0; i < columns.count; i++)
        shape += sl_hash(columns.items[i].name);
    return shape;
}

void sl_known_tables_update(sl_known_tables *known, const sl_table_list *catalogue, sl_time time,
                            sl_table_listener listener) {
    /* Equal times mean "in the same reading", so two readings never share one. */
    known->time = SL_MAX(time, known->time + 1);
    SL_AUTO(sl_map_free) sl_map listed = {0};
    SL_FOR_EACH (info, catalogue) {
        sl_bytes name = sl_text(info->name);
        sl_known_table *table = sl_known_tables_observe(known, name, info->columns, listener);
        if (sl_map_get(&listed, name) == NULL)
            sl_map_add(&listed, name, table);
        if (!sl_known_table_is_listed(table)) {
            table->since = known->time;
            table->until = SL_TIME_MAX;
            touch(known, table);
        }
        if (table->shape != shape_of(info->columns)) {
            table->shape = shape_of(info->columns);
            table->shape_since = known->time;
            touch(known, table);
        }
    }
    SL_FOR_EACH (table, &known->all) {
        if (sl_known_table_is_listed(*table) &&
            sl_map_get(&listed, sl_text((*table)->name)) == NULL) {
            (*table)->until = known->time;
            touch(known, *table);
        }
    }
}

uint32_t sl_known_tables_pin_key_order(sl_known_tables *known, const char *name,
                                       uint32_t proposed) {
    sl_known_table *table = find_or_add(known, sl_text(name));
    if (table->key_order == 0) {
        table->key_order = proposed;
        touch(known, table);
    }
    return table->key_order;
}

static int latest_first(const void *a, const void *b) {
    const sl_known_table *const *first = a, *const *second = b;
    if ((*first)->until != (*second)->until)
        return (*first)->until > (*second)->until ? -1 : 1;
    return strcmp((*first)->name, (*second)->name);
}

void sl_known_tables_prune(sl_known_tables *known) {
    size_t kept = SL_MAX_UNLISTED_TABLES;
    SL_FOR_EACH (table, &known->all)
        kept += sl_known_table_is_listed(*table);
    if (known->all.count <= kept)
        return;
    qsort(known->all.items, known->all.count, sizeof(sl_known_table *), latest_first);
    while (known->all.count > kept) {
        sl_known_table *table = known->all.items[--known->all.count];
        sl_map_remove(&known->by_name, sl_text(table->name));
        free_table(table);
    }
}

/* Entries --------------------------------------------------------------------------------------*/

void sl_known_tables_encode(const sl_known_tables *known, uint64_t revision, sl_entries *entries) {
    SL_FOR_EACH (each, &known->all) {
        const sl_known_table *table = *each;
        if (table->revision <= revision)
            continue;
        Spanline__Table message = SPANLINE__TABLE__INIT;
        message.columns = table->columns.items;
        message.n_columns = table->columns.count;
        message.key = table->key.items;
        message.n_key = table->key.count;
        message.since = table->since;
        message.until = table->until;
        message.key_order = table->key_order;
        message.shape = table->shape;
        message.shape_since = table->shape_since;
        SL_AUTO_FREE char *key = sl_format(SL_TABLE_ENTRY_PREFIX "%s", table->name);
        SL_AUTO_FREE uint8_t *packed = sl_alloc(spanline__table__get_packed_size(&message));
        sl_entries_put(entries, sl_text(key),
                       (sl_bytes){(char *)packed, spanline__table__pack(&message, packed)});
    }
}

/* True if it added any. */
static bool merge_names(sl_string_list *ours, char *const *theirs, size_t count) {
    size_t before = ours->count;
    for (size_t i = 0; i < count && ours->count <= SL_MAX_KNOWN_COLUMNS; i++)
        insert(ours, sl_text(theirs[i]));
    return ours->count > before;
}

/* The catalogue is authoritative over records, and a table that was created again takes
 * the place of the one before. Where two copies speak of the same table, the earlier times are
 * kept, so that a rename stays one table's end and another's beginning at one time. */
static void merge_lifetime(sl_known_table *ours, const Spanline__Table *theirs) {
    bool we_listed = sl_known_table_was_listed(ours), they_listed = theirs->since < theirs->until;
    if (they_listed && (!we_listed || theirs->since >= ours->until)) {
        ours->since = theirs->since;
        ours->until = theirs->until;
    } else if (we_listed == they_listed && (!we_listed || ours->since < theirs->until)) {
        ours->since = SL_MIN(ours->since, theirs->since);
        ours->until = SL_MIN(ours->until, theirs->until);
    }
}

static void merge_shape(sl_known_table *ours, const Spanline__Table *theirs) {
    if (ours->shape == theirs->shape ? theirs->shape_since < ours->shape_since
                                     : theirs->shape_since > ours->shape_since) {
        ours->shape = theirs->shape;
        ours->shape_since = theirs->shape_since;
    }
}

static void merge_table(sl_known_tables *known, sl_bytes name, const Spanline__Table *theirs) {
    bool is_new = sl_known_tables_find(known, name) == NULL;
    sl_known_table *ours = find_or_add(known, name), before = *ours;
    if (is_new)
        ours->since = ours->until = theirs->since;
    merge_lifetime(ours, theirs);
    merge_shape(ours, theirs);
    if (ours->key_order == 0 || (theirs->key_order != 0 && theirs->key_order < ours->key_order))
        ours->key_order = theirs->key_order;
    bool has_grown = merge_names(&ours->columns, theirs->columns, theirs->n_columns);
    has_grown |= merge_names(&ours->key, theirs->key, theirs->n_key);
    if (has_grown || ours->since != before.since || ours->until != before.until ||
        ours->key_order != before.key_order || ours->shape_since != before.shape_since)
        touch(known, ours);
    known->time = SL_MAX(known->time, sl_known_table_is_listed(ours) ? ours->since : ours->until);
    known->time = SL_MAX(known->time, ours->shape_since);
}

void sl_known_tables_merge(sl_known_tables *known, const sl_entries *entries) {
    SL_FOR_EACH (entry, &entries->all) {
        if (!sl_bytes_start_with(entry->key, SL_LITERAL(SL_TABLE_ENTRY_PREFIX)))
            continue;
        Spanline__Table *message =
            spanline__table__unpack(NULL, entry->value.size, (const uint8_t *)entry->value.data);
        if (message != NULL && message->since < SL_TIME_MAX)
            merge_table(known, sl_bytes_after(entry->key, strlen(SL_TABLE_ENTRY_PREFIX)), message);
        spanline__table__free_unpacked(message, NULL);
    }
}
