/* The protobuf message that one table's rows are sent as. It only grows, so a row that was encoded
 * earlier fits every later version, and old and new schemas can share a request. A field that a
 * row lacks is NULL. No I/O. Thread: one user at a time. */
#pragma once

#include "base/bytes.h"
#include "layout.h"

/* A mirror's own field numbers. A changelog's are its indexes plus one, and its columns are in a
 * nested message. */
enum { NUMBER_CHANGE_TYPE = 1, NUMBER_SEQUENCE, NUMBER_FIRST_COLUMN };

/* Start with {.is_changelog = ...}. Owns the fields' names. */
typedef struct row_descriptor {
    bool is_changelog;
    SL_VECTOR(named_field) fields; /* Their count tells one version from another. */
    sl_buffer packed;              /* Empty once it is out of date. */
} row_descriptor;

void descriptor_free(row_descriptor *descriptor);
/* The field's number. It is added if it is new. */
uint32_t descriptor_number(row_descriptor *descriptor, named_field field);
/* A ProtoSchema in wire format. Valid until the descriptor grows. */
sl_bytes descriptor_packed(row_descriptor *descriptor);
