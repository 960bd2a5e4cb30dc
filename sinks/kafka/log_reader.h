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
/* The same for each listed partition, whose offset it sets. */
SL_MUST_USE sl_status log_reader_find_ends(kafka_client *reader,
                                           rd_kafka_topic_partition_list_t *partitions,
                                           sl_error *err);
/* Visits the first partition's records before `end`, and maybe more. A ROLE_COMMITTED_READER waits
 * for open transactions. */
SL_MUST_USE sl_status log_reader_read(kafka_client *reader, const char *topic, int64_t end,
                                      log_visitor *visit, void *context, sl_error *err);

/* Is given each message, which is borrowed until it returns. A failure ends the reading. */
typedef struct message_visitor {
    sl_status (*visit)(void *context, const rd_kafka_message_t *message, sl_error *err);
    void *context;
} message_visitor;

/* For a ROLE_UNCOMMITTED_READER: visits the first partition from *position, which starts as 0, to
 * its end, and moves *position there. */
SL_MUST_USE sl_status log_reader_read_on(kafka_client *reader, const char *topic, int64_t *position,
                                         message_visitor visitor, sl_error *err);

/* Visits all of a topic, if it exists, a partition at a time. It goes past the end that
 * `uncommitted` sees at first, until it has caught up with the writers. So of a record that
 * compaction has removed meanwhile, it visits the replacement. `reader` may be `uncommitted` too.
 */
SL_MUST_USE sl_status log_reader_read_topic(kafka_client *reader, kafka_client *uncommitted,
                                            const char *topic, message_visitor visitor,
                                            sl_error *err);

/* The value of the message's last header of that name, which is borrowed, or the fallback. */
sl_bytes log_reader_header(const rd_kafka_message_t *message, const char *name,
                           const char *fallback);
