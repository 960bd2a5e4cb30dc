/* Where the partitions of a growing set of topics end now, past any open transaction. That takes
 * one request for the topics, and one to each broker. Thread: the reader's user. */
#pragma once

#include <jansson.h>

#include "base/map.h"
#include "client.h"

/* A zeroed one is empty. Free it before the reader. */
typedef struct topic_ends {
    SL_VECTOR(rd_kafka_topic_t *) handles;
    sl_map by_name;
} topic_ends;

void topic_ends_free(topic_ends *ends);

/* Does nothing if the set has the topic, which need not exist. */
SL_MUST_USE sl_status topic_ends_add(topic_ends *ends, kafka_client *reader, const char *name,
                                     sl_error *err);
/* Adds {"<topic>":{"<partition>":<offset>}} to `offsets` for each topic that exists. */
SL_MUST_USE sl_status topic_ends_find(topic_ends *ends, kafka_client *reader, json_t *offsets,
                                      sl_error *err);
