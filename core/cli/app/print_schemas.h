/* Prints Avro schemas, one on each line. Each function gives the exit status. Thread: main. */
#pragma once

#include "config/config.h"

typedef struct sl_schema_flags {
    const char *connector, *sink, *fingerprint;
    bool labels;
} sl_schema_flags;

/* The schema that was once sent with this fingerprint. Reaches no server. */
int sl_print_schemas_sent(const sl_config *config, const char *digits);
/* The schemas that the chosen sinks would send now, for the tables that match the pattern. */
int sl_print_schemas_current(const sl_config *config, const sl_schema_flags *flags,
                             const char *table);
