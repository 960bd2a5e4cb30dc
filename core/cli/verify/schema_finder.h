/* Finds and parses the schemas that a sink's Avro records were written in. Thread: one user. */
#pragma once

#include "avro/type_tree.h"

/* Start with {.directory = ...}: that of the worker's schemas, which it owns, or NULL. */
typedef struct sl_schema_finder {
    char *directory;
    sl_map parsed; /* By text, or by fingerprint. */
    const struct sl_parsed_schema *last;
    size_t bytes;
} sl_schema_finder;

void sl_schema_finder_free(sl_schema_finder *finder);

/* Frees the parsed schemas if their texts have over 4 MiB. Until then, *type below is valid. */
void sl_schema_finder_trim(sl_schema_finder *finder);
SL_MUST_USE sl_status sl_schema_finder_find(sl_schema_finder *finder, sl_delivered_schema schema,
                                            const sl_avro_type **type, sl_error *err);
