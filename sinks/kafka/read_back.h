/* Reads the tables' topics back, as a read_committed consumer would. It waits for open
 * transactions, since one that has just been committed may still look open. Thread: any. */
#pragma once

#include "rules/config.h"

/* For `spanline plugin-test`: visits every value. */
SL_MUST_USE sl_status read_back(const kafka_context *context, sl_strings tables, sl_visitor *visit,
                                void *state, sl_error *err);

/* For `spanline verify`: gives every record, without its framing and with its schema. */
SL_MUST_USE sl_status read_delivered(const kafka_context *context, sl_strings tables,
                                     const sl_delivered_reader *reader, sl_error *err);
