/* The checkpoint that a transactional sink is given to keep. Like a real one, it has an entry that
 * never changes, one that does, and one that is replaced under another key. No I/O. Thread: any. */
#pragma once

#include "base/error.h"
#include "model/entries.h"

/* Before the first commit. Any other position is a count of records. */
#define SL_NO_POSITION INT64_C(-1)

/* Adds what turns the checkpoint of `from` into that of `to`. */
void sl_sample_checkpoint_add_changes(sl_entries *changes, int64_t from, int64_t to);

/* Fails unless the entries are exactly the checkpoint of `committed` or of `offered`, whose flush
 * may have been cut off. Otherwise *position is that one. */
SL_MUST_USE sl_status sl_sample_checkpoint_recognise(const sl_entries *restored, int64_t committed,
                                                     int64_t offered, int64_t *position,
                                                     sl_error *err);
