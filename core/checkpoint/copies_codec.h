/* A checkpoint's copies as entries, which codec.h carries beside the known tables.
 * No I/O. Thread: one user at a time. */
#pragma once

#include "checkpoint/copies.h"
#include "checkpoint/seal.h"
#include "model/entries.h"

bool sl_is_copies_entry(sl_bytes key);

/* Adds the entries that may have changed. Keys are stored under the seal, if it is one. */
void sl_copies_encode(sl_copies *copies, const sl_seal *seal, sl_entries *entries);
/* Makes the next sl_copies_encode give every entry. */
void sl_copies_mark_unsaved(sl_copies *copies);
/* Takes one entry, with its bounds as they were stored. False if it is damaged. */
SL_MUST_USE bool sl_copies_decode(sl_copies *copies, const sl_entry *entry, bool is_sealed);

/* Whether any pending range is bounded by a row's key. */
bool sl_copies_hold_keys(const sl_copies *copies);
/* After decoding: opens the bounds. False if one was not sealed with this seal, or they are out of
 * order. */
SL_MUST_USE bool sl_copies_unseal(sl_copies *copies, const sl_seal *seal);
