/* Every record repeats its column types, and they are most of its bytes. This keeps them parsed,
 * under the bytes that they came as. A zeroed cache is empty. Thread: one user at a time. */
#pragma once

#include "model/column.h"

/* An UPDATE lists only the columns that it wrote, so a table can have many lists. Those that fall
 * in one slot replace each other. */
enum { SL_COLUMN_CACHE_SLOTS = 256, SL_MAX_COLUMNS = 4096 /* Spanner allows 1,024. */ };

/* A column as a member of a JSON object. */
typedef struct sl_column_member {
    sl_bytes prefix; /* Its name, quoted, and a colon. */
    size_t column;
} sl_column_member;

typedef struct sl_column_list {
    sl_buffer source; /* The bytes that the columns were parsed from, and point into. */
    sl_buffer names;  /* Text that had to be unescaped or made. */
    SL_VECTOR(sl_column) columns;
    sl_columns parsed; /* `columns`, once all have been added. */
    SL_VECTOR(sl_column_member)
    members; /* Sorted by name. Only for values that are not JSON yet. */
} sl_column_list;

typedef struct sl_column_cache {
    sl_column_list slots[SL_COLUMN_CACHE_SLOTS];
    const sl_column_list *latest;
} sl_column_cache;

/* Fills list->columns from list->source. */
typedef bool sl_column_parser(const void *context, sl_column_list *list);

/* False if the parser fails. The columns are valid until the next call. */
SL_MUST_USE bool sl_column_cache_get(sl_column_cache *cache, sl_bytes source,
                                     sl_column_parser *parse, const void *context,
                                     sl_columns *columns);
/* For parsers: reads column.type_json and adds the column. */
SL_MUST_USE bool sl_column_list_add(sl_column_list *list, sl_column column);
void sl_column_cache_free(sl_column_cache *cache);
