/* One block of configuration as the user wrote it, whatever it was written in: names, unresolved
 * text, and where each came from. Thread: one user at a time. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/error.h"

typedef struct sl_setting {
    char *name;
    sl_string_list values; /* Exactly one, unless is_list. */
    bool is_list;
    bool is_inherited; /* It comes from the worker's file, so the block's policy does not apply. */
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
/* Gives the setting this one value, and adds it if it is absent. */
void sl_settings_replace(sl_settings *settings, const char *name, const char *value);
/* Adds a copy of `original` under that name, and gives it as sl_settings_add does. */
sl_setting *sl_settings_add_copy(sl_settings *settings, const char *name,
                                 const sl_setting *original);
/* NULL if absent. */
const sl_setting *sl_settings_find(const sl_settings *settings, const char *name);
sl_settings sl_settings_copy(const sl_settings *settings);
void sl_settings_free(sl_settings *settings);

/* Puts "file:line: " and `context`, if not NULL, in front of an error. The line is that of the
 * named setting, or the block's if it has no such setting. Gives SL_FATAL. */
sl_status sl_settings_locate(const sl_settings *settings, const char *setting, const char *context,
                             sl_error *err);

/* What is wrong with a setting. The name is kept apart from the reason, since callers need it to
 * find a line in a file or a key in a request. */
typedef struct sl_setting_error {
    sl_error reason;
    char setting[sizeof(sl_error)]; /* Empty if the block as a whole is at fault. */
} sl_setting_error;

/* Names the setting, once err->reason has been filled. Gives SL_FATAL. */
static inline sl_status sl_blame_setting(sl_setting_error *err, const char *setting) {
    snprintf(err->setting, sizeof err->setting, "%s", setting);
    return SL_FATAL;
}

/* (err, setting, format, ...): fills err, and gives SL_FATAL. */
#define sl_fail_setting(err, setting, ...)                                                         \
    (sl_error_set(&(err)->reason, SL_FATAL, __VA_ARGS__), sl_blame_setting(err, setting))

/* Writes it as "setting: reason", and gives the reason's status. */
sl_status sl_setting_error_format(const sl_setting_error *problem, sl_error *err);
