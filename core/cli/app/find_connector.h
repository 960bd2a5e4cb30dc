/* Finds the connector that a command is about: in the configuration file, or else among those that
 * the worker or its cluster has stored. It takes no lock there, and joins no group.
 * Thread: one user at a time. */
#pragma once

#include "base/options/policy.h"
#include "config/config.h"

/* A zeroed one may be freed. It points into itself, so it must not be moved. */
typedef struct sl_finder {
    sl_config_spec file;
    sl_config config;
    sl_policy policy; /* For a connector that was made through the API. */
    sl_string_list private_paths;
} sl_finder;

/* Reads only the file. The caller frees the finder, on failure too. */
SL_MUST_USE sl_status sl_finder_open(sl_finder *finder, const char *path, sl_error *err);
void sl_finder_free(sl_finder *finder);

/* These two come after sl_services_start. */

/* With a NULL name there must be only one: in the file, or if that has none, in the store. Fills a
 * zeroed spec, which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_finder_find(const sl_finder *finder, const char *name,
                                     sl_connector_spec *spec, sl_error *err);
/* If that one is a stored one, adds it to the config's connectors. */
SL_MUST_USE sl_status sl_finder_include(sl_finder *finder, const char *name, sl_error *err);
