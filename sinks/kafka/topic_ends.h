/* Where the partitions of a list's topics end now, past any open transaction. That takes one
 * request for the topics, and one to each broker. Thread: the reader's user. */
#pragma once

#include <jansson.h>

#include "topic_list.h"

/* A handle for each of the list's topics. A zeroed one is empty. Free it before the reader. */
typedef SL_VECTOR(rd_kafka_topic_t *) topic_ends;

void topic_ends_free(topic_ends *ends);

/* Adds {"<topic>":{"<partition>":<offset>}} to `offsets` for each topic that exists, and tells the
 * list which do. Gives SL_RETRY while the brokers cannot tell of one that may have records. */
SL_MUST_USE sl_status topic_ends_find(topic_ends *ends, kafka_client *reader, topic_list *list,
                                      json_t *offsets, sl_error *err);
