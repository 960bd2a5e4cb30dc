/* An open BigQuery sink. These are the plugin's callbacks of the same names, and <spanline/sink.h>
 * has their rules. Thread: the sink's. */
#pragma once

#include "rules/config.h"

sl_status writer_open(bigquery_context context, const sl_setup *setup, sl_sink **opened,
                      sl_error *err);
sl_status writer_write(sl_sink *sink, const sl_batch *batch, sl_error *err);
sl_status writer_flush(sl_sink *sink, sl_commit *commit, sl_error *err);
sl_status writer_publish(sl_sink *sink, sl_error *err);
void writer_close(sl_sink *sink);
