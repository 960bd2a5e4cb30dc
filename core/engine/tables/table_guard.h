/* Keeps a connector's known tables up to date while it runs, and stops it before the first record
 * of a table that may have been renamed out from under a sink's settings.
 *
 * A stream tells of no schema changes. So when a record shows a table or a column that the
 * catalogue did not list, the catalogue must be read again, to see whether another table has gone.
 * Reader threads cannot wait for that. They take a ticket and hold their output back until the
 * task's thread has answered it. Thread: any, concurrently, unless stated. */
#pragma once

#include "checkpoint/known_tables.h"
#include "config/config.h"

typedef struct sl_table_guard sl_table_guard;

/* Adds the catalogue to `known`, as it was read at `listed_at` or later; that is 0 if it could not
 * be. Borrows `config` and `known`. While other threads use the guard, only it may touch `known`.
 * Owns: the caller. */
sl_table_guard *sl_table_guard_new(const sl_connector_config *config, sl_known_tables *known,
                                   const sl_table_list *catalogue, sl_time listed_at);
/* Accepts NULL. */
void sl_table_guard_free(sl_table_guard *guard);

/* To be asked of the first record that a thread sees with each table and list of columns. If it
 * raises *ticket, the record must be held back until that is answered. */
SL_MUST_USE sl_status sl_table_guard_admit(sl_table_guard *guard, const sl_change_record *record,
                                           uint64_t *ticket, sl_error *err);

/* Takes no lock. Ticket 0 is always answered. */
bool sl_table_guard_has_answered(const sl_table_guard *guard, uint64_t ticket);

/* Reads the catalogue if a ticket waits for that. On failure no ticket is answered.
 * Thread: the task's. */
SL_MUST_USE sl_status sl_table_guard_answer(sl_table_guard *guard, sl_source *source,
                                            sl_error *err);

/* For sl_encoder_setup, with the guard as its context. */
uint32_t sl_table_guard_pin_key_order(void *context, const char *table, uint32_t proposed);
/* Adds what other tasks know. */
void sl_table_guard_merge(sl_table_guard *guard, const sl_entries *entries);
/* Rises whenever the known tables change. */
uint64_t sl_table_guard_revision(sl_table_guard *guard);
/* Adds the entries that have changed since *revision, and moves that on. */
void sl_table_guard_encode(sl_table_guard *guard, uint64_t *revision, sl_entries *entries);
