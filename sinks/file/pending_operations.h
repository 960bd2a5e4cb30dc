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
typedef struct bucket_agenda {
    sl_gcs *gcs;
    const char *root;
    SL_VECTOR(change) changes;
} bucket_agenda;

/* Copies `path`. The result is to be filled in before the next is added. */
change *agenda_add(bucket_agenda *agenda, change_kind kind, const char *path);
/* Makes the changes, and empties the agenda whatever the outcome. */
SL_MUST_USE sl_status agenda_carry_out(bucket_agenda *agenda, sl_error *err);
void agenda_clear(bucket_agenda *agenda);
