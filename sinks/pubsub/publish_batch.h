/* Messages for one topic and key that fit one request, and how far Pub/Sub has taken them.
 *
 * One invalid message fails its whole request. The batch then offers halves, always from its
 * front so that the order holds, until that message stands alone. After it, offers start small and
 * double, so that a run of invalid messages costs one request each.
 * No I/O. Thread: one user at a time. */
#pragma once

#include "message.h"

/* A batch of several messages stays below this: it is what one key may carry in a second. */
enum { PUBLISH_BATCH_TARGET_BYTES = 1000000 };

/* What it takes to give a message back to the host as a record. */
typedef struct publish_batch_entry {
    sl_record record; /* The data of all its bytes but the table is stale. */
    uint32_t wire_at, value_at, names_at;
} publish_batch_entry;

/* A zeroed batch is empty. */
typedef struct publish_batch {
    struct publish_batch *next; /* Its owner's to use. */
    sl_buffer wire;             /* The `messages` fields of a PublishRequest. */
    sl_buffer names; /* The events' ordering key, then what `wire` lacks of each record. */
    SL_VECTOR(publish_batch_entry) entries;
    size_t ordering_key_size;
    size_t settled;  /* The messages before this one are published or refused. */
    size_t suspects; /* An invalid message is among so many of the next; 0 if none is known. */
    size_t stride;   /* The most to offer without suspects; 0 for no limit. */
    bool sealed;     /* It takes no more messages. */
} publish_batch;

typedef struct publish_batch_offer {
    sl_bytes wire; /* Valid while the batch is sealed. */
    size_t count;
} publish_batch_offer;

bool publish_batch_takes(const publish_batch *batch, const pubsub_message *message);
/* Copies all that the host lent only for the write. */
void publish_batch_add(publish_batch *batch, const pubsub_message *message);

/* What to publish next. The same until one of the next three is called. */
publish_batch_offer publish_batch_next_offer(const publish_batch *batch);
void publish_batch_offer_published(publish_batch *batch);
/* True if the offer was a single message, which is thus the invalid one. */
bool publish_batch_offer_invalid(publish_batch *batch);
/* Passes over that message. */
void publish_batch_skip(publish_batch *batch);

static inline bool publish_batch_is_settled(const publish_batch *batch) {
    return batch->settled == batch->entries.count;
}

/* The record of the first unsettled message. Borrows from the batch. */
sl_record publish_batch_first_record(const publish_batch *batch);

/* The memory that it holds. */
size_t publish_batch_footprint(const publish_batch *batch);
/* Empties it, and keeps the memory. */
void publish_batch_clear(publish_batch *batch);
/* Frees a batch from sl_alloc, and all that follow it. Accepts NULL. */
void publish_batch_destroy_all(publish_batch *batch);
