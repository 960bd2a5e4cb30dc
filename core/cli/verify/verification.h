/* Verifies one sink. The source's rows go through the sink's own encoder, with its filters and
 * masks, and are then read and hashed just as the records that the sink gives back are. The source
 * is read first, since it keeps its past for only so long. Thread: main. It blocks. */
#pragma once

#include "cli/verify/findings.h"
#include "engine/recovery/startup.h"

typedef struct sl_verify_request {
    sl_startup *startup; /* With the connector, the store, the open source and its tables. */
    const sl_sink_config *sink;
    sl_strings tables; /* Their names. The sink gets each of them. */
} sl_verify_request;

/* Fails if the sink cannot be verified, as far as its settings show. No I/O. */
SL_MUST_USE sl_status sl_verify_check_sink(const sl_connector_config *connector,
                                           const sl_sink_config *sink, sl_error *err);

/* Waits until the running worker has brought the sink up to the present. Fails if it stops moving.
 */
SL_MUST_USE sl_status sl_verify_await_present(const sl_verify_request *request, sl_error *err);

/* Fills findings that are still empty, whatever the verdict. Shows its progress on a terminal. */
void sl_verify_sink(const sl_verify_request *request, sl_findings *findings);
