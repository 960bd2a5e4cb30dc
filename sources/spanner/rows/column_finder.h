/* Finds all of a table's columns for a record that may list only some.
 *
 * INFORMATION_SCHEMA is authoritative. If a record does not fit it, it is read again at the
 * record's commit time, in case a change was made and undone. The columns of earlier records are
 * used instead where it still lacks a column, as under a role that may not see one, or where the
 * time is past version retention. Thread: one reader thread. */
#pragma once

#include "spanner/rows/catalog_cache.h"
#include "spanner/rows/observed_columns.h"

enum { SL_FINDER_SETTLED_SLOTS = 1024 };

/* Start with the first two members. */
typedef struct sl_column_finder {
    sl_catalog_cache *catalog;
    sl_log_scope log;

    sl_catalog_view latest; /* The latest view that any partition has had. */
    sl_observed_columns observed;
    /* Hashes of pairs of column lists that need not be compared again. */
    uint64_t settled[SL_FINDER_SETTLED_SLOTS];
    SL_VECTOR(uint64_t) distrusted; /* Hashes of the tables that the catalogue shows in part. */
} sl_column_finder;

void sl_column_finder_free(sl_column_finder *finder);

typedef enum sl_rigour {
    SL_FIND_KEY,     /* Any version that fits the record will do. */
    SL_FIND_AS_OF,   /* The version at the record's commit time. */
    SL_FIND_EXACTLY, /* That version, read at exactly that time, after a mismatch. */
} sl_rigour;

/* Sets record->table_columns, to none if nothing knows the table. `view` is the partition's own.
 * False while the catalogue is awaited. */
bool sl_column_finder_find(sl_column_finder *finder, sl_catalog_view *view,
                           sl_change_record *record, sl_rigour rigour);
