/* Finds the connector that a command is about: in the configuration file, or else among those that
 * the worker or its cluster has stored. The app is open, and its store is not. Thread: the app's.
 */
#pragma once

#include "cli/app/app.h"

/* With a NULL name there must be only one: in the file, or if that has none, in the store. Fills a
 * zeroed spec, which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_find_connector(sl_app *app, const char *name, sl_connector_spec *spec,
                                        sl_setting_error *err);
/* Finds the connector likewise, and adds it to the app's config if only the store has it. */
SL_MUST_USE sl_status sl_find_connector_and_add(sl_app *app, const char *name, sl_error *err);
/* With a NULL name, whether the file has any. */
bool sl_find_connector_in_file(const sl_app *app, const char *name);

/* Whether a flag such as --connector or --sink chooses that name. One that is not set chooses all.
 */
static inline bool sl_is_chosen(const char *flag, const char *name) {
    return flag == NULL || strcmp(flag, name) == 0;
}

/* Whether a flag that takes a list chooses that name. An empty one chooses all. */
static inline bool sl_list_chooses(sl_strings chosen, const char *name) {
    for (size_t i = 0; i < chosen.count; i++)
        if (strcmp(chosen.items[i], name) == 0)
            return true;
    return chosen.count == 0;
}
