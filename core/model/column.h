/* Columns and their types, as a record or the catalogue states them. Thread: any. */
#pragma once

#include "base/bytes.h"

typedef struct sl_column sl_column;

/* Some or all of a table's columns. */
typedef struct sl_columns {
    const sl_column *items;
    size_t count;
    uint64_t digest[2]; /* Equal only for equal columns, so it can be a cache's key. */
    bool has_write_only;
} sl_columns;

typedef struct sl_column_type {
    sl_type_code code; /* An array's is that of its elements. */
    bool is_array;
    sl_columns fields; /* A STRUCT's. Spanner spells its value as a JSON array of theirs. */
} sl_column_type;

struct sl_column {
    sl_bytes name;
    sl_bytes type_json;
    sl_column_type type;
    bool is_key;
    int64_t ordinal; /* Its place in the table, from 1. */

    /* Only the catalogue knows these. */
    bool is_not_null, is_descending;
    bool is_write_only;  /* Spanner is still filling in its default, and refuses to read it. */
    int64_t key_ordinal; /* Its place in the primary key, from 1. */
};

/* Reads a type in Spanner's JSON form, such as {"code":"INT64"}. False if it is not an object. */
SL_MUST_USE bool sl_column_type_parse(sl_bytes type_json, sl_column_type *type);

/* Whether two accounts of one column's type can both be right. An unknown code fits any, since the
 * emulator's records give a PROTO or an ENUM by its bare name. */
static inline bool sl_column_types_agree(const sl_column_type *a, const sl_column_type *b) {
    return a->is_array == b->is_array &&
           (a->code == b->code || a->code == SL_TYPE_UNKNOWN || b->code == SL_TYPE_UNKNOWN);
}

/* Borrows the items, and works out their digest. */
sl_columns sl_columns_make(const sl_column *items, size_t count);
/* Owns: the caller frees the copy, which shares nothing with the original. Its names end with NUL.
 */
sl_columns sl_columns_copy(sl_columns columns);
/* For a copy, or zeroed columns. */
void sl_columns_free(sl_columns *columns);

/* The catalogue's key columns, in the primary key's order. Owns: the caller frees them. */
sl_columns sl_columns_primary_key(sl_columns table);

bool sl_columns_have_key(sl_columns columns);

/* NULL if absent. */
const sl_column *sl_columns_find(sl_columns columns, sl_bytes name);
/* The first that is write-only, or NULL. */
const sl_column *sl_columns_find_write_only(sl_columns columns);

static inline bool sl_columns_equal(sl_columns a, sl_columns b) {
    return a.digest[0] == b.digest[0] && a.digest[1] == b.digest[1];
}
