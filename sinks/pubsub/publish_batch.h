/* Messages for one topic and key that fit one request, and how far Pub/Sub has taken them.
 *
 * One invalid message fails its whole request. The bundle then offers halves, always from its
 * front so that the order holds, until that message stands alone. After it, offers start small and
 * double, so that a run of invalid messages costs one request each.
 * No I/O. Thread: one user at a time. */
#pragma once

#include "message.h"

/* A bundle of several messages stays below this: it is what one key may carry in a second. */
enum { BUNDLE_TARGET_BYTES = 1000000 };

/* What it takes to give a message back to the host as a record. */
typedef struct bundle_entry {
    sl_record record; /* The data of its id, keys and value is stale. */
    uint32_t wire_at, value_at, names_at;
} bundle_entry;

/* A zeroed bundle is empty. */
typedef struct message_bundle {
    struct message_bundle *next; /* Its owner's to use. */
    sl_buffer wire;              /* The `messages` fields of a PublishRequest. */
    sl_buffer names;             /* Each record's id, key and format key. */
    SL_VECTOR(bundle_entry) entries;
    size_t settled;  /* The messages before this one are published or refused. */
    size_t suspects; /* An invalid message is among so many of the next; 0 if none is known. */
    size_t stride;   /* The most to offer without suspects; 0 for no limit. */
    bool sealed;     /* It takes no more messages. */
} message_bundle;

typedef struct bundle_offer {
    sl_bytes wire; /* Valid while the bundle is sealed. */
    size_t count;
} bundle_offer;

bool bundle_takes(const message_bundle *bundle, const pubsub_message *message);
/* Copies all that the host lent only for the write. */
void bundle_add(message_bundle *bundle, const pubsub_message *message);

/* What to publish next. The same until one of the next three is called. */
bundle_offer bundle_next_offer(const message_bundle *bundle);
void bundle_offer_published(message_bundle *bundle);
/* True if the offer was a single message, which is thus the invalid one. */
bool bundle_offer_invalid(message_bundle *bundle);
/* Passes over that message. */
void bundle_skip(message_bundle *bundle);

static inline bool bundle_is_settled(const message_bundle *bundle) {
    return bundle->settled == bundle->entries.count;
}

/* The record of the first unsettled message. Borrows from the bundle. */
sl_record bundle_first_record(const message_bundle *bundle);

/* The memory that it holds. */
size_t bundle_footprint(const message_bundle *bundle);
/* Empties it, and keeps the memory. */
void bundle_clear(message_bundle *bundle);
/* Frees a bundle from sl_alloc, and all that follow it. Accepts NULL. */
void bundle_destroy_all(message_bundle *bundle);
