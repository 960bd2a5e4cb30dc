/* Makes the schemas of a batch's records known. A registry takes one subject in a request, so when
 * a batch brings many tables, several threads ask it side by side. Thread: one user. */
#pragma once

#include "messages.h"

enum { FRAMING_THREADS = 8 };

/* Zeroed, it has no connection. */
typedef struct batch_framer {
    schema_channel channels[FRAMING_THREADS]; /* Without a registry, only the first is used. */
} batch_framer;

/* Gives up its connections until they are needed again. */
void batch_framing_close(batch_framer *framer);

/* Gives each record's schemas a frame or a refusal in its table's route, which has a topic.
 * `routes` is by table_index. */
SL_MUST_USE sl_status batch_framing_prepare(batch_framer *framer, const kafka_context *context,
                                            table_route *routes, const outgoing *items,
                                            size_t count, sl_error *err);
