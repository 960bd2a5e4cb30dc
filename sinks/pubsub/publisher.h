/* An open Pub/Sub sink: fills the queue, waits for it, and gives refused records back to the host.
 * Thread: the host's, within its calls. */
#pragma once

#include "base/error.h"
#include "config.h"

/* The config must be valid. Starts the sender's thread. */
SL_MUST_USE sl_status publisher_open(pubsub_context context, const sl_setup *setup,
                                     sl_sink **opened, sl_error *err);
/* Waits while the queue is full. */
SL_MUST_USE sl_status publisher_write(sl_sink *sink, const sl_batch *batch, sl_error *err);
/* Waits until every record is acknowledged or refused, and any watermark that is due. */
SL_MUST_USE sl_status publisher_flush(sl_sink *sink, sl_commit *commit, sl_error *err);
void publisher_close(sl_sink *sink);
