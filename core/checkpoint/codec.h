/* A checkpoint as key/value entries: a header, and one for each partition and known table, so that
 * a commit writes only what changed. No I/O. Thread: one user per checkpoint. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "model/entries.h"

#define SL_TABLE_ENTRY_PREFIX "table/"

/* Has the checkpoint carry these tables' entries, in place of any earlier ones for them. */
void sl_checkpoint_put_tables(sl_checkpoint *checkpoint, const sl_entries *tables);
/* For a checkpoint that is about to be stored whole. */
void sl_checkpoint_forget_tables(sl_checkpoint *checkpoint);

/* Each settles the checkpoint, adds to *entries, and counts what it added as saved. */

void sl_checkpoint_encode_all(sl_checkpoint *checkpoint, sl_entries *entries);
/* Counts a commit, unless nothing has changed: then it adds nothing. */
void sl_checkpoint_encode_changes(sl_checkpoint *checkpoint, sl_entries *entries);

/* For a change to the header alone, when all else is saved. */
void sl_checkpoint_encode_header(const sl_checkpoint *checkpoint, sl_entries *entries);

/* Makes the next sl_checkpoint_encode_changes give everything. */
void sl_checkpoint_mark_unsaved(sl_checkpoint *checkpoint);

/* *checkpoint is NULL if there are no entries. Refuses a set that is damaged, incomplete or from a
 * version too new. Owns: the caller. */
SL_MUST_USE sl_status sl_checkpoint_decode(const sl_entries *entries, sl_checkpoint **checkpoint,
                                           sl_error *err);
