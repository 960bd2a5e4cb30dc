/* The entries of a sink's settings that name tables or columns, as one list. Thread: any. */
#pragma once

#include "checkpoint/known_tables.h"
#include "config/config.h"

typedef struct sl_name_setting {
    const char *name;
    size_t offset; /* Of its list in sl_sink_config. */
    bool is_of_columns;
    bool hides;      /* It holds back what it matches. Other settings select what they match. */
    bool must_match; /* Otherwise an entry that matches nothing only gets a warning. */
} sl_name_setting;

/* It points into the sink's config. */
typedef struct sl_name_entry {
    const sl_name_setting *setting;
    sl_strings list;  /* All of the setting's entries. */
    const char *text; /* As it was written. */
    sl_bytes pattern; /* That without a mask's rule. */
} sl_name_entry;

typedef SL_VECTOR(sl_name_entry) sl_name_entries;

/* Owns: the caller frees the list. */
sl_name_entries sl_name_entries_of(const sl_sink_config *sink);
void sl_name_entries_free(sl_name_entries *all);

/* Whether the entry speaks of that table. */
bool sl_name_entry_names(const sl_name_entry *self, const sl_known_table *table);
