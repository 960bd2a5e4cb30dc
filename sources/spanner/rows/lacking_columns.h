/* Which columns a record lacks, and so a look-up has to read. No I/O.
 * Thread: one user for a cache and all that it has given out. */
#pragma once

#include "model/change.h"

/* Whether a record that has its table_columns may lack any value of its rows. */
bool sl_lookup_is_needed(const sl_change_record *record);
/* Whether it takes a second look-up, for each mod's looked_up_after. */
bool sl_lookup_needs_two(const sl_change_record *record);
/* The time as of which the first look-up reads, or the second. */
sl_time sl_lookup_read_time(const sl_change_record *record, bool is_second);

/* The columns to read, shared by the records of a table that list the same columns. */
typedef struct sl_lacking_columns {
    sl_columns keys;      /* In the primary key's order. */
    sl_string_list names; /* The keys, then what the records lack. */
    size_t name_bytes;    /* Of them all. */

    size_t users;
    uint64_t digest[2];         /* Of all that the above depends on. */
    uint64_t fitting_digest[2]; /* Of the last row type that was found to fit. */
} sl_lacking_columns;

/* Entries that fall in one slot replace each other. A zeroed cache is empty. */
enum { SL_LACKING_CACHE_SLOTS = 256 };
typedef struct sl_lacking_cache {
    sl_lacking_columns *slots[SL_LACKING_CACHE_SLOTS];
} sl_lacking_cache;

void sl_lacking_cache_free(sl_lacking_cache *cache);

/* For a record that has its table_columns. Owns: the caller releases the result. */
sl_lacking_columns *sl_lacking_columns_get(sl_lacking_cache *cache, const sl_change_record *record,
                                           bool is_second);
/* Accepts NULL. */
void sl_lacking_columns_release(sl_lacking_columns *lacking);

/* Whether a reply's ResultSetMetadata has the types that the record and its table_columns say.
 * `lacking` is that record's. */
bool sl_lacking_columns_fit(sl_lacking_columns *lacking, const sl_change_record *record,
                            sl_bytes metadata);
