/* What a connector has seen of its source's tables, in the catalogue and in records. Every sink's
 * checkpoint carries a copy, so that a later run can tell a dropped column from a typing error, and
 * a renamed table from a new one. No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "base/text/timestamp.h"
#include "model/entries.h"
#include "model/table.h"

enum {
    SL_MAX_UNLISTED_TABLES = 1024, /* Of those that the catalogue lacks, the latest are kept. */
    SL_MAX_KNOWN_COLUMNS = 4096,   /* In one table. Past that, its dropped ones are forgotten. */
};

/* proto/spanline/checkpoint.proto describes the first eight members. */
typedef struct sl_known_table {
    char *name;
    sl_string_list columns, key;
    sl_time since, until;
    uint32_t key_order;
    uint64_t shape;
    sl_time shape_since;

    uint64_t revision;         /* The set's, when this table last changed. */
    uint64_t cleared_revision; /* For table_guard.h. */
} sl_known_table;

/* A zeroed one is empty. */
typedef struct sl_known_tables {
    SL_VECTOR(sl_known_table *) all;
    sl_map by_name;
    sl_time time;      /* That of the latest reading of the catalogue. */
    uint64_t revision; /* Rises at each change. */
} sl_known_tables;

void sl_known_tables_free(sl_known_tables *known);

/* NULL if absent. */
sl_known_table *sl_known_tables_find(const sl_known_tables *known, sl_bytes name);

static inline bool sl_known_table_is_listed(const sl_known_table *table) {
    return table->until == SL_TIME_MAX;
}

static inline bool sl_known_table_was_listed(const sl_known_table *table) {
    return table->since < table->until;
}

bool sl_known_table_has_column(const sl_known_table *table, const char *column);

/* Whether the table has been seen with all of these columns. */
bool sl_known_table_has_columns(const sl_known_table *table, sl_columns columns);

/* Is told of a table that was not known, with a NULL column, or of a known table's new column. */
typedef struct sl_table_listener {
    void (*hear)(void *context, const sl_known_table *table, const char *column); /* May be NULL. */
    void *context;
} sl_table_listener;

/* Takes note of a record's table and columns. */
sl_known_table *sl_known_tables_observe(sl_known_tables *known, sl_bytes name, sl_columns columns,
                                        sl_table_listener listener);
/* Takes note of the whole catalogue, as it was read at about `time`. */
void sl_known_tables_update(sl_known_tables *known, const sl_table_list *catalogue, sl_time time,
                            sl_table_listener listener);
/* Gives the table's key order, which becomes `proposed` if it has none. */
uint32_t sl_known_tables_pin_key_order(sl_known_tables *known, const char *name, uint32_t proposed);
/* Keeps to SL_MAX_UNLISTED_TABLES. */
void sl_known_tables_prune(sl_known_tables *known);

/* Adds an entry for each table that has changed since that revision. 0 gives them all. */
void sl_known_tables_encode(const sl_known_tables *known, uint64_t revision, sl_entries *entries);
/* Adds what another copy knows. Two copies merge alike in either order. */
void sl_known_tables_merge(sl_known_tables *known, const sl_entries *entries);
