/* What goes before an Avro datum to name its schema. A schema is made known to consumers, through
 * the registry or the schema topic, before its frame is given out. Thread: one user. */
#pragma once

#include "rules/latest_schema.h"
#include "rules/names.h"
#include "schema_registry.h"
#include "schema_topic.h"

/* A refusal stands for this long, so that the registry is not asked for each record. */
enum { REFUSAL_LIFE_MS = 60 * 1000 };

typedef struct schema_frame {
    const sl_schema *schema;
    char bytes[10];
    size_t size;   /* 0 if the schema was refused. */
    char *refusal; /* Why it was. */
    int64_t ask_again_ms;
    uint32_t id; /* The registry's. */
} schema_frame;

/* The frames of one table's keys, or of its values. Zeroed but for `part`, it is ready. */
typedef struct frame_set {
    message_part part;
    SL_VECTOR(schema_frame) frames;
    latest_schema latest;
    subject_version displaced; /* What was the latest before a replay registered its schemas. */
} frame_set;

void schema_framing_free(frame_set *set);

/* The ways to make a schema known. Zeroed, it has no connection. */
typedef struct schema_channel {
    schema_publisher publisher;
    registry_client registry;
    int64_t now_ms; /* Set it for each batch, so that no refusal lapses within one. */
} schema_channel;

/* Gives up its connections until they are needed again. */
void schema_channel_close(schema_channel *channel);

/* Gives a record's schema a frame or a refusal. Blocks the first time for each schema. A frame may
 * be used only after schema_topic_await. Owns: *frame is borrowed until the next such call on the
 * set. */
SL_MUST_USE sl_status schema_framing_prepare(frame_set *set, const kafka_context *context,
                                             schema_channel *channel, const char *topic,
                                             const sl_schema *schema, int64_t commit_micros,
                                             const schema_frame **frame, sl_error *err);
/* If that is due, makes the newest of the prepared schemas its subject's latest version. */
SL_MUST_USE sl_status schema_framing_settle(frame_set *set, const kafka_context *context,
                                            schema_channel *channel, const char *topic,
                                            sl_error *err);

/* NULL unless the schema has been prepared. From the newest, which most records have. */
static inline schema_frame *schema_framing_find(const frame_set *set, const sl_schema *schema) {
    for (size_t i = set->frames.count; i-- > 0;)
        if (set->frames.items[i].schema == schema)
            return &set->frames.items[i];
    return NULL;
}
