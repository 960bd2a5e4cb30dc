/* Reads topics from their start to their end. It joins no consumer group, and so needs no
 * right to one. Thread: the client's user. */
#pragma once

#include "client.h"

/* The bytes are borrowed until it returns. A tombstone's value has NULL data. */
typedef void log_visitor(void *context, sl_bytes key, sl_bytes value);

/* The end of the first partition. For a ROLE_UNCOMMITTED_READER this is the true end, past any open
 * transaction. */
SL_MUST_USE sl_status log_reader_find_end(kafka_client *reader, const char *topic, int64_t *end,
                                          sl_error *err);
/* Visits the first partition's records before `end`, and maybe more. A ROLE_COMMITTED_READER waits
 * for open transactions. */
SL_MUST_USE sl_status log_reader_read(kafka_client *reader, const char *topic, int64_t end,
                                      log_visitor *visit, void *context, sl_error *err);

/* For `spanline plugin-test`: visits every value in the tables' topics, a partition at a time. It
 * waits for open transactions, since one that has just been committed may still look open. */
SL_MUST_USE sl_status log_reader_read_back(const kafka_context *context, sl_strings tables,
                                           sl_visitor *visit, void *state, sl_error *err);
