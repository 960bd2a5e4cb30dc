/* A whole configuration as the user wrote it, before any of it is understood.
 * A zeroed one is empty. Thread: one user at a time. */
#pragma once

#include "base/options/settings.h"

typedef struct sl_connector_spec {
    sl_settings own, source;
    SL_VECTOR(sl_settings) sinks;
    char *defect; /* Why a stored config gave no settings, or NULL. Owned. */
} sl_connector_spec;

sl_connector_spec sl_connector_spec_copy(const sl_connector_spec *spec);
void sl_connector_spec_free(sl_connector_spec *spec);
/* With its references resolved; empty if it has no valid one. Owns: the caller. */
char *sl_connector_spec_name(const sl_connector_spec *spec);
/* Changes with any setting, and with what any reference gives, but not with their order. */
uint64_t sl_connector_spec_digest(const sl_connector_spec *spec);
uint64_t sl_settings_digest(const sl_settings *settings);

typedef struct sl_config_spec {
    sl_settings worker;
    SL_VECTOR(sl_connector_spec) connectors;
} sl_config_spec;

/* Reads a libconfig file into a zeroed spec, which borrows `path`. The caller frees it, on failure
 * too. */
SL_MUST_USE sl_status sl_config_spec_read(const char *path, sl_config_spec *spec, sl_error *err);
void sl_config_spec_free(sl_config_spec *spec);
