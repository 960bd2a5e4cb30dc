/* Gathers rows into requests, and sends them over a pool of connections that grows with the load.
 * Requests need no order: a mirror's rows have sequence numbers, and each of a changelog's streams
 * has one request in flight.
 *
 * It has no thread, so requests move only during its calls. That is all the time while changes keep
 * coming, and otherwise at each commit. After a failure it can only be destroyed.
 * Thread: the sink's. */
#pragma once

#include "rules/note.h"
#include "table.h"

enum {
    APPENDER_REQUEST_BYTES = 512 << 10, /* Of rows. One larger row goes alone. */
    /* Rows that are not acknowledged, with the copies of their records. One more row may pass it.
     */
    APPENDER_MAX_BYTES = 96 << 20,
};

typedef struct appender appender;

/* The tables must outlive it. Owns: the caller destroys it. */
appender *appender_new(table_set *tables);
/* Accepts NULL. */
void appender_destroy(appender *self);

/* Takes the encoder's latest row, which is that of this record. Waits if there is no room. */
SL_MUST_USE sl_status appender_add(appender *self, destination_table *table,
                                   const sl_record *record, const row_encoder *encoder,
                                   sl_error *err);
/* Takes replies and starts requests, without waiting. */
SL_MUST_USE sl_status appender_poll(appender *self, sl_error *err);
/* Waits until every row is acknowledged, or has been given back to the host. */
SL_MUST_USE sl_status appender_drain(appender *self, sl_error *err);

/* For a changelog, once it is drained: adds the streams that have gained rows since the last time.
 */
void appender_note_streams(appender *self, stream_note *note);
/* Makes the rows that a saved note covers visible. */
SL_MUST_USE sl_status appender_flush_streams(appender *self, const stream_note *note,
                                             sl_error *err);
