/* Turns settings into config structs, as option tables direct. Thread: any. */
#pragma once

#include "base/options/settings.h"

typedef struct sl_option_table {
    const sl_option *options;
    size_t count;
} sl_option_table;

#define SL_OPTION_TABLE(array)                                                                     \
    { array, SL_COUNT(array) }

/* A table and the zeroed struct that it fills. */
typedef struct sl_binding {
    sl_option_table table;
    void *config;
} sl_binding;

/* Owns the memory that bound strings and lists point to. A zeroed one is empty. */
typedef SL_VECTOR(void *) sl_option_memory;

void sl_option_memory_free(sl_option_memory *memory);

/* Fills each struct from the settings and the defaults, resolving references. A setting that no
 * table knows is an error. Messages start with the setting's name, for sl_settings_locate, and show
 * a value only as it was written, so never one that a reference gave. */
SL_MUST_USE sl_status sl_options_bind(const sl_binding *bindings, size_t binding_count,
                                      const sl_settings *settings, sl_option_memory *memory,
                                      sl_error *err);

/* The same for one option, whatever else the settings hold. */
SL_MUST_USE sl_status sl_option_bind(const sl_option *option, void *config,
                                     const sl_settings *settings, sl_option_memory *memory,
                                     sl_error *err);

/* The size of the member that an option fills; 0 for an unknown type. */
size_t sl_option_member_size(sl_option_type type);
