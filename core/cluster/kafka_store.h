/* A cluster's store: it reads the topic reader's cache, and a claim writes with a state producer.
 */
#pragma once

#include "cluster/membership.h"
#include "cluster/topic_reader.h"

/* Both outlive the store. *membership may be NULL until an assigned claim is made.
 * Owns: the caller closes it. */
sl_store *sl_kafka_store_new(sl_topic_reader *reader, sl_membership *const *membership);
