/* Turns settings into config structs, as option tables direct. Thread: any. */
#pragma once

#include "base/options/settings.h"

typedef struct sl_option_table {
    const sl_option *options;
    size_t count;
} sl_option_table;

#define SL_OPTION_TABLE(array) {array, SL_COUNT(array)}

/* Has room for the value of any option. */
typedef union sl_option_value {
    sl_strings list;
    const char *text;
    int64_t number;
    int32_t choice;
    bool flag;
} sl_option_value;

/* A table and the zeroed struct that it fills. */
typedef struct sl_binding {
    sl_option_table table;
    void *config;
} sl_binding;

/* Owns the memory that bound strings and lists point to. A zeroed one is empty. */
typedef SL_VECTOR(void *) sl_option_memory;

void sl_option_memory_free(sl_option_memory *memory);

/* Fills each struct from the settings and the defaults, resolving references. A setting that no
 * table knows is an error. A message shows a value only as it was written, so never one that a
 * reference gave. */
SL_MUST_USE sl_status sl_settings_bind(const sl_binding *bindings, size_t binding_count,
                                       const sl_settings *settings, sl_option_memory *memory,
                                       sl_setting_error *err);
/* Reads one option into a zeroed `member` of its type, whatever else the settings hold. */
SL_MUST_USE sl_status sl_option_read(const sl_option *option, void *member,
                                     const sl_settings *settings, sl_option_memory *memory,
                                     sl_setting_error *err);

/* These two do the work of those above, for callers that only print the error. */
SL_MUST_USE sl_status sl_options_bind(const sl_binding *bindings, size_t binding_count,
                                      const sl_settings *settings, sl_option_memory *memory,
                                      sl_error *err);
SL_MUST_USE sl_status sl_option_bind(const sl_option *option, void *config,
                                     const sl_settings *settings, sl_option_memory *memory,
                                     sl_error *err);

/* NULL if the table has no such option. */
const sl_option *sl_option_find(sl_option_table table, const char *name);
/* Whether two bound structs have the same value for every option of the table. */
bool sl_options_equal(sl_option_table table, const void *a, const void *b);
/* Whether a bound struct has the value that it would have if the option were not set. */
bool sl_option_is_default(const sl_option *option, const void *config);

/* The size of the member that an option fills; 0 for an unknown type. */
size_t sl_option_member_size(sl_option_type type);
