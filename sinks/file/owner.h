/* The marker that says whose state a writer's files belong to. A frozen format:
 *
 *     _spanline/.<connector>.<sink>.<task>.owner
 *     {"oldest_reader":1,"id":"<32 hexadecimal digits>","made_by":"<words for a message>"}
 *
 * A writer picks a random id, which the host saves in its first note. Only then does it create the
 * marker, atomically and before any record. So a crash at any instant leaves no marker or one that
 * the saved state knows, and of two writers with different states only one gets to write. */
#pragma once

#include "recovery.h"

/* Refuses a marker that the note does not know. Otherwise it gives the note the id to go on with.
 * Writes nothing. */
SL_MUST_USE sl_status owner_check(const writer_context *context, file_note *note, sl_error *err);
/* Creates the marker unless there is one, and refuses another's. Only once a note with this id has
 * been saved. */
SL_MUST_USE sl_status owner_claim(const writer_context *context, const char *id, const char *worker,
                                  sl_error *err);
/* Fails if the marker has gone since it was claimed, as when the root is deleted or unmounted. Only
 * for a disk. */
SL_MUST_USE sl_status owner_confirm(const writer_context *context, sl_error *err);
