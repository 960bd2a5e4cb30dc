/* One block of configuration as the user wrote it, whatever it was written in: names, unresolved
 * text, and where each came from. Thread: one user at a time. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

typedef struct sl_setting {
    char *name;
    sl_string_list values; /* Exactly one, unless is_list. */
    bool is_list;
    int line;
} sl_setting;

/* A zeroed block is empty and has no place. */
typedef struct sl_settings {
    const char *file; /* Borrowed. NULL if the block is not from a file. */
    int line;
    const sl_policy *policy; /* What its values may reach. Borrowed. */
    SL_VECTOR(sl_setting) all;
} sl_settings;

/* Adds a setting with no value yet. The result is valid until the next is added. */
sl_setting *sl_settings_add(sl_settings *settings, const char *name, int line);
/* Adds a single value, unless it is NULL. */
void sl_settings_set(sl_settings *settings, const char *name, const char *value);
/* NULL if absent. */
const sl_setting *sl_settings_find(const sl_settings *settings, const char *name);
sl_settings sl_settings_copy(const sl_settings *settings);
void sl_settings_free(sl_settings *settings);

/* Puts "file:line: " and `context`, if not NULL, in front of an error about this block. If the
 * message starts with a setting's name and a colon, the line is that setting's. Gives SL_FATAL. */
sl_status sl_settings_locate(const sl_settings *settings, const char *context, sl_error *err);
