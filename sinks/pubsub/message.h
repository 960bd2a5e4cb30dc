/* Records as PubsubMessages, written straight into a PublishRequest's bytes. No I/O.
 * Thread: one user per message; a format never changes. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "config.h"
#include "topic.h"

/* Of an event's message. */
#define KEY_LABEL "key"
#define PAYLOAD_LABEL "payload"
#define BASE64_SUFFIX ".base64"

typedef struct attribute_names {
    sl_bytes items[PUBSUB_MAX_ATTRIBUTES];
    size_t count;
} attribute_names;

bool attribute_names_have(const attribute_names *names, sl_bytes name);

/* What all of a sink's messages share. Borrows from the config. */
typedef struct message_format {
    sl_bytes timestamp_label, id_label; /* Empty if not set. */
    sl_buffer static_attributes;        /* Encoded. */
    attribute_names names;              /* Of all that the sink itself may add. */
    uint32_t key_count;
    bool ordering;
    bool hashes_event_keys; /* Onto key_count ordering keys, as it always does with rows. */
} message_format;

/* Checks the labels and the static attributes. `flags` are the setup's. */
SL_MUST_USE sl_status message_format_validate(const pubsub_config *config, uint64_t flags,
                                              sl_error *err);
/* The config must be valid. */
message_format message_format_make(const pubsub_config *config, uint64_t flags);
void message_format_free(message_format *format);

/* What an event's message has in place of the attributes and the ordering key of a change. A zeroed
 * one has none. */
typedef struct pubsub_event {
    sl_buffer attributes;  /* From message_add_attribute. */
    sl_bytes ordering_key; /* Empty for none. */
    sl_buffer digits;      /* Holds an ordering key that the sink has made. */
    uint32_t line;         /* The same for all events with one key. */
} pubsub_event;

/* Adds it as a field of a PubsubMessage. */
void message_add_attribute(sl_buffer *attributes, sl_bytes name, sl_bytes value);

/* A record that has been measured. Borrows all that it points to. */
typedef struct pubsub_message {
    const message_format *format;
    const sl_record *record;
    const pubsub_topic *topic;
    const pubsub_event *event; /* NULL for a change. */
    uint32_t key; /* An event's line; or below key_count, and the same for all changes of a row. */
    size_t body_size; /* Of the PubsubMessage. */
    size_t size;      /* What it adds to a request. */
} pubsub_message;

pubsub_message message_plan(const message_format *format, const sl_record *record,
                            const pubsub_topic *topic);
pubsub_message message_plan_event(const message_format *format, const sl_record *record,
                                  const pubsub_topic *topic, const pubsub_event *event);
/* False if no request can ever carry the message, and then `why` says so. */
SL_MUST_USE bool message_fits(const pubsub_message *message, sl_error *why);
/* Adds it as a field of a PublishRequest. Returns the offset of the record's value in *request. */
size_t message_write(const pubsub_message *message, sl_buffer *request);
