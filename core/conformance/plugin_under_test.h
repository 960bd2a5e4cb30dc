/* The plugin under test, loaded and configured as a worker would have it.
 * Thread: one user, in a child process. */
#pragma once

#include "config/plugin_loader.h"

/* In a setting, this stands for a new and empty directory. */
#define SL_SCRATCH_PLACEHOLDER "{dir}"

/* A zeroed one is ready to load. */
typedef struct sl_plugin_under_test {
    const sl_plugin *plugin;
    void *config;
    int32_t format, encoding, order; /* As the settings have them; -1 where they leave it open. */
    bool wants_parquet;              /* Then `encoding` is Avro. */
    sl_row_request rows;             /* As the plugin has asked, under this config. */
    bool has_scratch_path; /* A required path was not set, and lies in the scratch directory. */

    sl_plugins plugins;
    sl_option_memory memory;
} sl_plugin_under_test;

/* `path` ends with .so, and has a slash. */
SL_MUST_USE sl_status sl_plugin_under_test_load(sl_plugin_under_test *tested, const char *path,
                                                sl_error *err);
/* Makes a new config, and asks which rows the plugin wants. Each setting has one value. */
SL_MUST_USE sl_status sl_plugin_under_test_configure(sl_plugin_under_test *tested,
                                                     const sl_settings *settings,
                                                     const char *scratch, sl_error *err);
void sl_plugin_under_test_free(sl_plugin_under_test *tested);

/* As the settings have it, or else as is the format's default. */
bool sl_plugin_under_test_has_commit_order(const sl_plugin_under_test *tested, int32_t format);

/* What a worker would pass, but with no context, epoch or note. Borrows `connector`. */
sl_setup sl_plugin_under_test_setup(const sl_plugin_under_test *tested, const char *connector,
                                    int32_t format, sl_encoding encoding);

/* For a format and an encoding that validate has accepted. */
sl_sink_traits sl_plugin_under_test_traits(const sl_plugin_under_test *tested, int32_t format,
                                           sl_encoding encoding);

/* Fails if what a call returned is not a status, or is a failure with no message. Otherwise leaves
 * the status in *answer, whose message must have been empty before the call. */
SL_MUST_USE sl_status sl_plugin_under_test_answer(const char *call, sl_status status,
                                                  sl_error *answer, sl_error *err);
/* Calls the plugin's validate, if it has one, and judges the answer as above. *answer is also a
 * failure where a worker would refuse the format or the encoding for this plugin. */
SL_MUST_USE sl_status sl_plugin_under_test_validate(const sl_plugin_under_test *tested,
                                                    int32_t format, sl_encoding encoding,
                                                    sl_error *answer, sl_error *err);
