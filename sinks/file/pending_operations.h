/* The changes that a bucket has yet to see, and the order in which it may see them.
 * Thread: one at a time. */
#pragma once

#include "parts.h"

typedef enum change_kind {
    CHANGE_ADD_PART,
    CHANGE_TOUCH,
    /* These wait for the two above. */
    CHANGE_CONFIRM,
    CHANGE_COPY,
    CHANGE_PUBLISH,
    CHANGE_REMOVE_PARTS,
    /* This waits for all the others. */
    CHANGE_DELETE,
} change_kind;

/* Owns all its members. */
typedef struct change {
    change_kind kind;
    char *path;
    char *target;       /* COPY, PUBLISH */
    uint64_t length;    /* CONFIRM, COPY, PUBLISH */
    uint32_t part;      /* ADD_PART */
    sl_buffer contents; /* ADD_PART */
    sl_string_list spent;
    bool must_exist; /* As for storage_publish. */
} change;

/* Start with the first two members, which are borrowed. */
typedef struct pending_operations {
    sl_gcs *gcs;
    const char *root;
    SL_VECTOR(change) changes;
} pending_operations;

/* Copies `path`. The result is to be filled in before the next is added. */
change *pending_operations_add(pending_operations *pending, change_kind kind, const char *path);
/* Makes the changes, and empties the list whatever the outcome. */
SL_MUST_USE sl_status pending_operations_carry_out(pending_operations *pending, sl_error *err);
void pending_operations_clear(pending_operations *pending);
