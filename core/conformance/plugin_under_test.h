/* The plugin under test, loaded and configured as a worker would have it.
 * Thread: one user, in a child process. */
#pragma once

#include "config/plugin_loader.h"

/* In a setting, this stands for a new and empty directory. */
#define SL_SCRATCH_PLACEHOLDER "{dir}"

/* A zeroed one is ready to load. */
typedef struct sl_subject {
    const sl_plugin *plugin;
    void *config;
    int32_t format, encoding; /* As the settings have them; -1 where they leave it open. */
    bool has_scratch_path;    /* A required path was not set, and lies in the scratch directory. */

    sl_plugins plugins;
    sl_option_memory memory;
} sl_subject;

/* `path` ends with .so, and has a slash. */
SL_MUST_USE sl_status sl_subject_load(sl_subject *subject, const char *path, sl_error *err);
/* Makes a new config. Each setting has one value. */
SL_MUST_USE sl_status sl_subject_configure(sl_subject *subject, const sl_settings *settings,
                                           const char *scratch, sl_error *err);
void sl_subject_free(sl_subject *subject);

/* With no context, epoch or note. Borrows `connector`. */
sl_setup sl_subject_setup(const sl_subject *subject, const char *connector, int32_t format,
                          sl_encoding encoding);

/* Fails if what a call returned is not a status, or is a failure with no message. Otherwise leaves
 * the status in *answer, whose message must have been empty before the call. */
SL_MUST_USE sl_status sl_subject_check_answer(const char *call, sl_status status, sl_error *answer,
                                              sl_error *err);
/* The same for a call to validate, if the plugin has one. */
SL_MUST_USE sl_status sl_subject_validate(const sl_subject *subject, int32_t format,
                                          sl_encoding encoding, sl_error *answer, sl_error *err);
