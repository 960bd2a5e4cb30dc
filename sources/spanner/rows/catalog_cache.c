#include "spanner/rows/catalog_cache.h"

#include "base/backoff.h"
#include "base/map.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "spanner/rows/version_history.h"

enum {
    /* Between two looks at the present: at least this, and four times what the last one took. */
    REFRESH_INTERVAL_MS = 1000,
    REFRESH_PAUSE_FACTOR = 4,
    REMEMBERED_QUESTIONS = 1024,
    MAX_COLUMNS = 1 << 20, /* Of all versions together. */
};

struct sl_catalog_version {
    sl_table_list tables;
    sl_map by_name;
};

struct sl_catalog_cache {
    const sl_stream_catalog *catalog;
    sl_source_setup setup;

    /* Only the client's thread uses these. */
    SL_VECTOR(sl_catalog_version *) versions;
    size_t column_count;
    sl_backoff backoff;
    int64_t next_refresh_ms, next_attempt_ms;

    atomic_uint_fast64_t revision;

    sl_monitor monitor; /* Guards the rest. */
    sl_version_history history;
    sl_time wanted;  /* The earliest that a reader waits for, or SL_TIME_MAX. */
    sl_time doubted; /* The same, of those that want an exact answer. */
    sl_time asked[REMEMBERED_QUESTIONS];
    size_t asked_count;
};

sl_catalog_cache *sl_catalog_cache_new(const sl_stream_catalog *catalog,
                                       const sl_source_setup *setup) {
    sl_catalog_cache *cache = sl_alloc(sizeof *cache);
    *cache = (sl_catalog_cache){.catalog = catalog,
                                .setup = *setup,
                                .backoff = {.first_ms = 250, .ceiling_ms = 30000},
                                .wanted = SL_TIME_MAX,
                                .doubted = SL_TIME_MAX};
    sl_monitor_init(&cache->monitor);
    return cache;
}

void sl_catalog_cache_free(sl_catalog_cache *cache) {
    if (cache == NULL)
        return;
    SL_FOR_EACH (version, &cache->versions) {
        sl_table_list_free(&(*version)->tables);
        sl_map_free(&(*version)->by_name);
        free(*version);
    }
    free(cache->versions.items);
    free(cache->history.items);
    sl_monitor_destroy(&cache->monitor);
    free(cache);
}

/* For readers ----------------------------------------------------------------------------------*/

sl_columns sl_catalog_version_columns(const sl_catalog_version *version, sl_bytes table) {
    const sl_table_info *found = version != NULL ? sl_map_get(&version->by_name, table) : NULL;
    return found != NULL ? found->columns : (sl_columns){0};
}

/* Requires the lock. */
static void want(sl_catalog_cache *cache, sl_time *earliest, sl_time time) {
    if (time >= *earliest)
        return;
    *earliest = time;
    cache->setup.wake(cache->setup.context);
}

/* Requires the lock. */
static bool was_asked(const sl_catalog_cache *cache, sl_time time) {
    for (size_t i = 0; i < SL_MIN(cache->asked_count, REMEMBERED_QUESTIONS); i++)
        if (cache->asked[i] == time)
            return true;
    return false;
}

/* Requires the lock. */
static bool fill_view(sl_catalog_cache *cache, sl_time time, sl_catalog_view *view) {
    const sl_era *era = sl_version_history_find(&cache->history, time);
    if (era == NULL) {
        want(cache, &cache->wanted, time);
        return false;
    }
    /* An exact question may have been refused before any later time was asked about. */
    const sl_era *last = &cache->history.items[cache->history.count - 1];
    if (era->value == NULL && last->value == NULL) {
        want(cache, &cache->wanted, last->last + SL_MICROSECOND);
        return false;
    }
    *view = (sl_catalog_view){era->first, era->last, era->value, atomic_load(&cache->revision),
                              .is_later = era->value == NULL};
    while (view->version == NULL)
        view->version = (++era)->value;
    return true;
}

bool sl_catalog_cache_at(sl_catalog_cache *cache, sl_time time, sl_catalog_view *view) {
    if (view->version != NULL && time >= view->first && time <= view->last &&
        view->revision == atomic_load_explicit(&cache->revision, memory_order_relaxed))
        return true;
    SL_LOCKED(&cache->monitor);
    return fill_view(cache, time, view);
}

bool sl_catalog_cache_exactly_at(sl_catalog_cache *cache, sl_time time, sl_catalog_view *view) {
    SL_LOCKED(&cache->monitor);
    if (was_asked(cache, time))
        return fill_view(cache, time, view);
    want(cache, &cache->doubted, time);
    return false;
}

/* For the client's thread ----------------------------------------------------------------------*/

static bool same_tables(const sl_table_list *a, const sl_table_list *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i].name, b->items[i].name) != 0 ||
            !sl_columns_equal(a->items[i].columns, b->items[i].columns))
            return false;
    return a->count == b->count;
}

/* Empties *tables if they are a new version. */
static const sl_catalog_version *version_of(sl_catalog_cache *cache, sl_table_list *tables) {
    SL_FOR_EACH (known, &cache->versions)
        if (same_tables(&(*known)->tables, tables))
            return *known;
    sl_catalog_version *added = *SL_PUSH(&cache->versions) = sl_alloc(sizeof *added);
    added->tables = *tables;
    *tables = (sl_table_list){0};
    SL_FOR_EACH (table, &added->tables) {
        if (sl_map_get(&added->by_name, sl_text(table->name)) == NULL)
            sl_map_add(&added->by_name, sl_text(table->name), table);
        cache->column_count += table->columns.count;
    }
    return added;
}

/* False if nobody waits. */
static bool next_question(sl_catalog_cache *cache, sl_time *question) {
    SL_LOCKED(&cache->monitor);
    if (cache->wanted != SL_TIME_MAX &&
        sl_version_history_find(&cache->history, cache->wanted) != NULL)
        cache->wanted = SL_TIME_MAX;
    if (cache->doubted != SL_TIME_MAX && was_asked(cache, cache->doubted))
        cache->doubted = SL_TIME_MAX;
    *question = cache->doubted != SL_TIME_MAX
                    ? cache->doubted
                    : sl_version_history_question(&cache->history, cache->wanted);
    return cache->wanted != SL_TIME_MAX || cache->doubted != SL_TIME_MAX;
}

static sl_status ask(sl_catalog_cache *cache, sl_time question, sl_error *err) {
    int64_t asked_ms = sl_clock_ms();
    sl_watched_tables watched = {0};
    sl_status status =
        sl_catalog_tables(cache->catalog, question == SL_TIME_MAX ? 0 : question, &watched, err);
    if (status == SL_OK) {
        const sl_catalog_version *version =
            watched.too_old ? NULL : version_of(cache, &watched.tables);
        SL_LOCKED(&cache->monitor);
        if (sl_version_history_answer(&cache->history, watched.read_time, version))
            atomic_fetch_add(&cache->revision, 1);
        cache->asked[cache->asked_count++ % REMEMBERED_QUESTIONS] = watched.read_time;
    }
    sl_table_list_free(&watched.tables);
    int64_t now_ms = sl_clock_ms();
    if (question == SL_TIME_MAX)
        cache->next_refresh_ms =
            now_ms + SL_MAX(REFRESH_INTERVAL_MS, REFRESH_PAUSE_FACTOR * (now_ms - asked_ms));
    return status;
}

sl_status sl_catalog_cache_maintain(sl_catalog_cache *cache, sl_error *err) {
    for (sl_time question;
         sl_clock_ms() >= cache->next_attempt_ms && next_question(cache, &question);) {
        if (question == SL_TIME_MAX && sl_clock_ms() < cache->next_refresh_ms)
            break;
        if (cache->column_count > MAX_COLUMNS)
            return sl_fail(err, SL_RETRY,
                           "the versions of the tables in one run have over %d columns",
                           MAX_COLUMNS);
        sl_status status = ask(cache, question, err);
        if (status == SL_FATAL)
            return status;
        if (status == SL_OK) {
            cache->backoff.failures = 0;
            continue;
        }
        cache->next_attempt_ms = sl_clock_ms() + sl_backoff_next(&cache->backoff);
        if (!atomic_load(cache->setup.interrupted))
            sl_log(&cache->setup.log, SL_LOG_WARN, "%s; trying again", err->message);
    }
    return SL_OK;
}
