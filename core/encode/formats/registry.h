/* The formats that a sink can choose. Thread: any. */
#pragma once

#include "encode/format_config.h"

/* A line for each: its constant, its name in a configuration, and its sl_format_ops. */
#define SL_FORMATS(X)                                                                              \
    X(SL_FORMAT_MOD, "mod", sl_mod_format)                                                         \
    X(SL_FORMAT_MUTATION, "mutation", sl_mutation_format)                                          \
    X(SL_FORMAT_CHRONON, "chronon", sl_chronon_format)                                             \
    X(SL_FORMAT_RECORD, "record", sl_beam_record_format)                                           \
    X(SL_FORMAT_DEBEZIUM, "debezium", sl_debezium_format)                                          \
    X(SL_FORMAT_OUTBOX, "outbox", sl_outbox_format)

#define SL_FORMAT_CONSTANT(constant, name, ops) constant,
enum { SL_FORMATS(SL_FORMAT_CONSTANT) SL_FORMAT_COUNT };

/* Both are indexed by those constants. The names end with NULL. */
extern const struct sl_format_ops *const sl_formats[SL_FORMAT_COUNT];
extern const char *const sl_format_names[SL_FORMAT_COUNT + 1];

/* No user chooses this one. It is for the plugins that ask for typed rows. */
extern const struct sl_format_ops sl_typed_format;

/* The fixed schema with this fingerprint, or NULL. */
const sl_schema *sl_fixed_schema(uint64_t fingerprint);
