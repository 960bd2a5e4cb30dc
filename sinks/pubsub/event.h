/* An outbox event's key and headers as a message's ordering key and attributes. Pub/Sub wants short
 * UTF-8 text in both and has no NULL, so what does not fit as it is gets a marked spelling.
 * No I/O. Thread: one user per event. */
#pragma once

#include "message.h"

/* Fills *event, which may hold an earlier one, and borrows from the record. If Pub/Sub cannot carry
 * this event, sets `objection` to the reason, and otherwise its status to SL_OK. Fails if the
 * headers' names or number are at fault, since every event would then be refused. */
SL_MUST_USE sl_status event_prepare(pubsub_event *event, const sl_host *host,
                                    const message_format *format, const sl_record *record,
                                    sl_error *objection, sl_error *err);
void event_free(pubsub_event *event);
