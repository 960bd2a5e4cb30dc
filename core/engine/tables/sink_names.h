/* Checks the table and column names in a sink's settings against the tables that are known. A name
 * that has never matched is likely a typing error. No I/O but the log. Thread: any. */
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

/* All the entries of a sink's settings that name tables or columns. Owns: the caller. */
sl_name_entries sl_name_entries_of(const sl_sink_config *sink);
void sl_name_entries_free(sl_name_entries *all);

/* Whether the entry speaks of that table. */
bool sl_name_entry_names(const sl_name_entry *self, const sl_known_table *table);

/* Whether the sink's settings name any table or column. */
bool sl_sink_has_names(const sl_sink_config *sink);

/* Fails on an entry that holds something back and has never matched, and warns of any other that
 * has not. An entry that is marked for the future passes. */
SL_MUST_USE sl_status sl_sink_check_names(const sl_sink_config *sink, const sl_known_tables *known,
                                          const sl_log_scope *log, sl_error *err);

/* Whether the sink gets any changes of a table as the catalogue lists it. */
bool sl_sink_gets_table(const sl_sink_config *sink, const sl_table_info *table);
/* Whether it gets any of a known table's changes; and that column's values, unmasked. */
bool sl_sink_shows_table(const sl_sink_config *sink, const sl_known_table *table);
bool sl_sink_shows_column(const sl_sink_config *sink, const sl_known_table *table,
                          const char *column);
