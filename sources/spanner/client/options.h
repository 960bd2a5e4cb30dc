/* The options of a change stream and its database that can be altered under a reader.
 * No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"

/* The options that make a stream leave changes out. Ends with NULL. */
extern const char *const sl_exclusion_names[];

/* A bit for each of sl_exclusion_names. */
typedef uint32_t sl_exclusions;

/* Their names, each between `before` and `after`, with commas. Owns: the caller. */
char *sl_exclusions_format(sl_exclusions exclusions, const char *before, const char *after);

typedef struct sl_live_options {
    int64_t retention_ms, version_retention_ms;
    char capture_type[64];
    sl_exclusions exclusions;
} sl_live_options;

/* INFORMATION_SCHEMA has rows only for the options that were set, so start with these. */
sl_live_options sl_live_options_defaults(void);
/* Takes a row of database_options or change_stream_options. Any other option is ignored. */
void sl_live_options_set(sl_live_options *options, const char *name, const char *value);
