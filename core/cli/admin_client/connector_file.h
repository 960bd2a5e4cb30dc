/* Reads the connectors that `apply` is given. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The file is a configuration in libconfig's syntax, whose worker block is ignored, or JSON: the
 * body of Kafka Connect's POST /connectors, a flat config with a name, or an array of either.
 * Appends each connector to the array as such a body. References stay unresolved. */
SL_MUST_USE sl_status sl_connector_file_read(const char *path, json_t *connectors, sl_error *err);
