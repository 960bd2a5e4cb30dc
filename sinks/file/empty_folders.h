/* Deletes the folders that parts leave behind in a bucket with a hierarchical namespace. The server
 * deletes only an empty folder, and makes one again when an object needs it, so this cannot harm
 * any writer's files. Thread: one at a time. */
#pragma once

#include "rpc/gcs/gcs.h"

typedef enum folder_phase {
    FOLDERS_UNKNOWN,
    FOLDERS_SEARCHING, /* Also for those that earlier runs have left. */
    FOLDERS_SEARCHED,
    FOLDERS_IGNORED, /* The bucket has none, or the account may not delete them. */
} folder_phase;

/* Start with the first two members, which are borrowed. */
typedef struct empty_folders {
    sl_gcs *gcs;
    const char *prefix; /* The writer's, from names_prefix. */
    folder_phase phase;
    int64_t resume_ms; /* After a passing failure, nothing is asked until then, by sl_clock_ms. */
    char *page_token;
    sl_string_list candidates;
} empty_folders;

/* For a file in progress whose parts will have gone by the next empty_folders_delete. */
void empty_folders_expect(empty_folders *folders, const char *path);
/* Deletes those, and a page of what earlier runs have left, so that no commit waits for long.
 * SL_FATAL means that the server refuses. It comes once, and later calls do nothing. After SL_RETRY
 * they do nothing for ten minutes, and then search for what has been left meanwhile. */
SL_MUST_USE sl_status empty_folders_delete(empty_folders *folders, sl_error *err);
void empty_folders_free(empty_folders *folders);
