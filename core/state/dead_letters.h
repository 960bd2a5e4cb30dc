/* Records that a sink could never take, each whole in a file of its own. docs/guide/replays.md has
 * the format.
 *
 * A file is named after its record's id, so a record that is refused again after a crash replaces
 * its letter, and letters can be listed and removed beside a running worker. Thread: any. */
#pragma once

#include "model/change.h"
#include "state/dead_letter_store.h"

/* Owns all its members. */
typedef struct sl_dead_letter {
    char *path, *id, *table, *key, *reason;
    sl_operation operation;
    sl_encoding encoding;
    uint64_t hiding; /* A digest of the filters and masks that it was made under, or 0. */
    int64_t commit_micros;
    int64_t value_bytes; /* -1 for a tombstone. */
} sl_dead_letter;

typedef SL_VECTOR(sl_dead_letter) sl_dead_letters;

/* Durable on SL_OK. */
SL_MUST_USE sl_status sl_dead_letter_put(sl_dead_letter_store *store, const sl_record *record,
                                         sl_encoding encoding, uint64_t hiding, const char *reason,
                                         sl_error *err);

/* Fills a zeroed list, in order of id, which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_dead_letters_list(const sl_dead_letter_store *store,
                                           sl_dead_letters *letters, sl_error *err);
void sl_dead_letters_free(sl_dead_letters *letters);

/* What a letter holds besides its value and what a list shows. */
typedef struct sl_letter_details {
    sl_buffer schema;                 /* JSON. */
    sl_buffer key_schema, format_key; /* Empty if the record had no format key. */
    bool has_null_key;
    /* Empty unless it is an event. Headers (model/headers.h), of which the first is the route. */
    sl_buffer routing;
    sl_transaction_place place; /* Zeroed unless its sink had commit order. */
} sl_letter_details;

void sl_letter_details_free(sl_letter_details *details);

/* Adds the letter's value to the buffer, and fills zeroed details, which the caller frees, on
 * failure too. */
SL_MUST_USE sl_status sl_dead_letter_read(const sl_dead_letter_store *store,
                                          const sl_dead_letter *letter, sl_buffer *value,
                                          sl_letter_details *details, sl_error *err);
/* Not durable until the store is synced. */
SL_MUST_USE sl_status sl_dead_letter_remove(const sl_dead_letter_store *store,
                                            const sl_dead_letter *letter, sl_error *err);
