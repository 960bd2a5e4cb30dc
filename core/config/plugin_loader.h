/* Finds and loads sink plugins. A loaded plugin stays for the life of the process, since its
 * libraries may have left threads or exit handlers behind. Thread: one user per sl_plugins. */
#pragma once

#include "base/options/option.h"

/* A plugin's tables in this version's shape: what an older plugin lacks is zero. */
typedef struct sl_plugin {
    sl_sink_plugin table;
    sl_option_table options;
    char *path; /* NULL if it is built in. */
} sl_plugin;

/* Start with {.host = ...}, which finds the bundled plugins alone. */
typedef struct sl_plugins {
    const sl_host *host;    /* The functions that each plugin is given. */
    sl_strings search_path; /* Borrowed. Searched before the bundled plugins. */
    SL_VECTOR(sl_plugin *) loaded;
} sl_plugins;

typedef const sl_sink_plugin *sl_plugin_entry(const sl_host *host);

/* Loads <type>.so unless it has already. *plugin is valid until the sl_plugins is freed. Thread:
 * any, concurrently. */
SL_MUST_USE sl_status sl_plugins_get(sl_plugins *plugins, const char *type,
                                     const sl_plugin **plugin, sl_error *err);
void sl_plugins_add_built_in(sl_plugins *plugins, sl_plugin_entry *entry);
/* Adds the types that could be loaded, in order and each once. */
void sl_plugins_list(const sl_plugins *plugins, sl_string_list *types);
void sl_plugins_free(sl_plugins *plugins);

/* Has the plugin check its bound settings, if it can. */
SL_MUST_USE sl_status sl_plugin_validate(const sl_plugin *plugin, const sl_setup *setup,
                                         sl_setting_error *err);
