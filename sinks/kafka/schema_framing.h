/* What goes before an Avro datum to name its schema. A schema is made known to consumers, through
 * the registry or the schema topic, before its frame is given out. Thread: one user. */
#pragma once

#include "names.h"
#include "schema_topic.h"

/* A refusal stands for this long, so that the registry is not asked for each record. */
enum { REFUSAL_LIFE_MS = 60 * 1000 };

typedef struct schema_frame {
    const sl_schema *schema;
    char bytes[10];
    size_t size;   /* 0 if the schema was refused. */
    char *refusal; /* Why it was. */
    int64_t ask_again_ms;
} schema_frame;

/* The frames of one table's keys, or of its values. Zeroed but for `part`, it is ready. */
typedef struct frame_set {
    message_part part;
    SL_VECTOR(schema_frame) frames;
} frame_set;

void schema_framing_free(frame_set *set);

/* Blocks the first time for each schema. Owns: *frame is borrowed until the next call on the set.
 */
SL_MUST_USE sl_status schema_framing_find(frame_set *set, const kafka_context *context,
                                          schema_publisher *publisher, const char *topic,
                                          const sl_schema *schema, const schema_frame **frame,
                                          sl_error *err);
