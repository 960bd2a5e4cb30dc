#include "engine/tables/table_guard.h"

#include "base/os/thread.h"
#include "engine/tables/renames.h"
#include "engine/tables/sink_names.h"

/* A record's table and columns, which wait for the next reading of the catalogue. */
typedef struct question {
    uint64_t ticket;
    sl_table_info table;
} question;

struct sl_table_guard {
    const sl_connector_config *config;
    bool has_names;
    atomic_uint_fast64_t last_ticket, last_answered;

    sl_monitor monitor; /* Guards the rest. */
    sl_known_tables *known;
    sl_time listed_at;
    SL_VECTOR(question) questions; /* Few, since a thread that has asked decodes no more. */
};

static void free_question(question *self) {
    free(self->table.name);
    sl_columns_free(&self->table.columns);
}

/* Log lines about new tables and columns, kept back until the guard's lock is released. */
typedef struct new_names {
    const sl_connector_config *config;
    sl_string_list lines;
} new_names;

static void add_new_name(void *context, const sl_known_table *table, const char *column) {
    new_names *names = context;
    const sl_connector_config *config = names->config;
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    if (column != NULL) {
        sl_buffer_printf(&text, "new column %s.%s", table->name, column);
    } else {
        sl_buffer_printf(&text, "new table %s", table->name);
        SL_FOR_EACH (each, &table->columns)
            sl_buffer_printf(&text, "%s%s", each == table->columns.items ? ", with " : ", ", *each);
    }
    SL_FOR_EACH (sink, &config->sinks)
        if (column != NULL ? !sl_sink_shows_column(sink, table, column)
                           : !sl_sink_shows_table(sink, table))
            sl_buffer_printf(&text, "; sink \"%s\" withholds it", sink->name);
    sl_string_list_add(&names->lines, sl_buffer_bytes(&text));
}

/* For SL_AUTO. Declare the names before SL_LOCKED. */
static void log_new_names(new_names *names) {
    sl_log_scope log = sl_connector_log_scope(names->config);
    SL_FOR_EACH (line, &names->lines)
        sl_log(&log, SL_LOG_INFO, "%s", *line);
    sl_string_list_free(&names->lines);
}

sl_table_guard *sl_table_guard_new(const sl_connector_config *config, sl_known_tables *known,
                                   const sl_table_list *catalogue, sl_time listed_at) {
    SL_AUTO(log_new_names) new_names names = {.config = config};
    /* To a connector that remembers no tables, all would be new. */
    sl_table_listener listener = {known->all.count > 0 ? add_new_name : NULL, &names};
    if (listed_at > 0)
        sl_known_tables_update(known, catalogue, listed_at, listener);
    sl_known_tables_prune(known);

    sl_table_guard *guard = sl_alloc(sizeof *guard);
    *guard = (sl_table_guard){.config = config, .known = known, .listed_at = listed_at};
    SL_FOR_EACH (sink, &config->sinks)
        guard->has_names |= sl_sink_has_names(sink);
    sl_monitor_init(&guard->monitor);
    return guard;
}

void sl_table_guard_free(sl_table_guard *guard) {
    if (guard == NULL)
        return;
    SL_FOR_EACH (each, &guard->questions)
        free_question(each);
    free(guard->questions.items);
    sl_monitor_destroy(&guard->monitor);
    free(guard);
}

bool sl_table_guard_has_answered(const sl_table_guard *guard, uint64_t ticket) {
    return atomic_load(&guard->last_answered) >= ticket;
}

static sl_status judge(sl_table_guard *guard, sl_bytes name, sl_columns columns, new_names *names,
                       sl_error *err) {
    /* Without the catalogue, this run cannot tell what is new. */
    sl_table_listener listener = {guard->listed_at > 0 ? add_new_name : NULL, names};
    sl_known_table *table = sl_known_tables_observe(guard->known, name, columns, listener);
    if (table->cleared_revision == table->revision)
        return SL_OK;
    SL_FOR_EACH (sink, &guard->config->sinks)
        if (sl_sink_check_rename(sink, guard->known, table, err) != SL_OK)
            return sl_wrap(err, "sink \"%s\"", sink->name);
    table->cleared_revision = table->revision;
    return SL_OK;
}

/* Whether the record shows that the catalogue has changed since it was read. */
static bool outdates_catalogue(const sl_table_guard *guard, const sl_change_record *record) {
    const sl_known_table *table = sl_known_tables_find(guard->known, record->table);
    return record->commit_time > guard->listed_at &&
           (table == NULL || !sl_known_table_has_columns(table, record->columns) ||
            (!sl_known_table_is_listed(table) && table->cleared_revision == 0));
}

sl_status sl_table_guard_admit(sl_table_guard *guard, const sl_change_record *record,
                               uint64_t *ticket, sl_error *err) {
    SL_AUTO(log_new_names) new_names names = {.config = guard->config};
    SL_LOCKED(&guard->monitor);
    if (!guard->has_names || !outdates_catalogue(guard, record))
        return judge(guard, record->table, record->columns, &names, err);
    *ticket = atomic_fetch_add(&guard->last_ticket, 1) + 1;
    *SL_PUSH(&guard->questions) =
        (question){*ticket, {sl_bytes_dup(record->table), sl_columns_copy(record->columns)}};
    return SL_OK;
}

sl_status sl_table_guard_answer(sl_table_guard *guard, sl_source *source, sl_error *err) {
    /* A ticket that is taken from here on may be for a table that this reading misses. */
    uint64_t last = atomic_load(&guard->last_ticket);
    if (sl_table_guard_has_answered(guard, last))
        return SL_OK;
    const sl_source_type *type = guard->config->source_type;
    sl_time now = type->now(source);
    SL_AUTO(sl_table_list_free) sl_table_list catalogue = {0};
    SL_TRY(type->list_tables(source, &catalogue, err));

    SL_AUTO(log_new_names) new_names names = {.config = guard->config};
    SL_LOCKED(&guard->monitor);
    guard->listed_at = now;
    sl_known_tables_update(guard->known, &catalogue, now,
                           (sl_table_listener){add_new_name, &names});
    SL_FOR_EACH (each, &guard->questions)
        if (each->ticket <= last)
            SL_TRY(judge(guard, sl_text(each->table.name), each->table.columns, &names, err));
    size_t kept = 0;
    SL_FOR_EACH (each, &guard->questions) {
        if (each->ticket <= last)
            free_question(each);
        else
            guard->questions.items[kept++] = *each;
    }
    guard->questions.count = kept;
    atomic_store(&guard->last_answered, last);
    return SL_OK;
}

uint32_t sl_table_guard_pin_key_order(void *context, const char *table, uint32_t proposed) {
    sl_table_guard *guard = context;
    SL_LOCKED(&guard->monitor);
    return sl_known_tables_pin_key_order(guard->known, table, proposed);
}

void sl_table_guard_merge(sl_table_guard *guard, const sl_entries *entries) {
    SL_LOCKED(&guard->monitor);
    sl_known_tables_merge(guard->known, entries);
}

void sl_table_guard_encode(sl_table_guard *guard, uint64_t *revision, sl_entries *entries) {
    SL_LOCKED(&guard->monitor);
    if (*revision < guard->known->revision)
        sl_known_tables_encode(guard->known, *revision, entries);
    *revision = guard->known->revision;
}

uint64_t sl_table_guard_revision(sl_table_guard *guard) {
    SL_LOCKED(&guard->monitor);
    return guard->known->revision;
}
