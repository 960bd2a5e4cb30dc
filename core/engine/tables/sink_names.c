#include "engine/tables/sink_names.h"

#include "base/text/suggest.h"
#include "encode/mask.h"
#include "encode/pattern.h"

static const sl_name_setting settings[] = {
    {"tables", offsetof(sl_sink_config, tables), .must_match = false},
    {"exclude_tables", offsetof(sl_sink_config, exclude_tables), .hides = true, .must_match = true},
    {"include_columns", offsetof(sl_sink_config, format_config.include_columns),
     .is_of_columns = true, .must_match = true},
    {"exclude_columns", offsetof(sl_sink_config, format_config.exclude_columns),
     .is_of_columns = true, .hides = true, .must_match = true},
    {"mask_columns", offsetof(sl_sink_config, format_config.mask_columns), .is_of_columns = true,
     .hides = true, .must_match = true},
    {"update_columns", offsetof(sl_sink_config, format_config.update_columns),
     .is_of_columns = true, .must_match = true},
    {"ts_column", offsetof(sl_sink_config, format_config.ts_column), .is_of_columns = true},
};

void sl_name_entries_free(sl_name_entries *all) {
    free(all->items);
}

sl_name_entries sl_name_entries_of(const sl_sink_config *sink) {
    sl_name_entries all = {0};
    for (const sl_name_setting *each = settings; each < settings + SL_COUNT(settings); each++) {
        const sl_strings *list = (const sl_strings *)((const char *)sink + each->offset);
        for (size_t i = 0; i < list->count; i++) {
            sl_mask mask = {.pattern = sl_text(list->items[i])};
            if (list != &sink->format_config.mask_columns || sl_mask_parse(list->items[i], &mask))
                *SL_PUSH(&all) = (sl_name_entry){each, *list, list->items[i], mask.pattern};
        }
    }
    return all;
}

bool sl_name_entry_names(const sl_name_entry *self, const sl_known_table *table) {
    return self->setting->is_of_columns ? sl_column_matches(self->pattern, table->name, NULL)
                                        : sl_table_matches(self->text, table->name);
}

bool sl_sink_has_names(const sl_sink_config *sink) {
    SL_AUTO(sl_name_entries_free) sl_name_entries all = sl_name_entries_of(sink);
    return all.count > 0;
}

bool sl_sink_gets_table(const sl_sink_config *sink, const sl_table_info *table) {
    return sl_sink_takes_table(sink, table->name) &&
           (table->columns.count == 0 ||
            sl_format_config_admits_columns(&sink->format_config, table->name, table->columns));
}

bool sl_sink_shows_column(const sl_sink_config *sink, const sl_known_table *table,
                          const char *column) {
    return sl_sink_shows_table(sink, table) &&
           !sl_format_config_hides_column(&sink->format_config, table->name, column,
                                          sl_string_list_has(&table->key, column));
}

bool sl_sink_shows_table(const sl_sink_config *sink, const sl_known_table *table) {
    bool is_admitted = sl_format_config_admits_table(&sink->format_config, table->name, NULL);
    SL_FOR_EACH (column, &table->columns)
        is_admitted = is_admitted ||
                      sl_format_config_admits_table(&sink->format_config, table->name, *column);
    return is_admitted && sl_sink_takes_table(sink, table->name);
}

/* Names that have never matched ----------------------------------------------------------------*/

static bool has_matched(const sl_name_entry *self, const sl_known_tables *known) {
    SL_FOR_EACH (table, &known->all) {
        if (!sl_name_entry_names(self, *table))
            continue;
        if (!self->setting->is_of_columns)
            return true;
        SL_FOR_EACH (column, &(*table)->columns)
            if (sl_column_matches(self->pattern, (*table)->name, *column))
                return true;
    }
    return false;
}

/* Adds the entries for that table which the user may have meant. A wildcard stays as it was typed,
 * since a single column in its place would hide less. */
static void add_candidates(sl_string_list *names, const sl_name_entry *self, const char *typed,
                           const sl_known_table *table) {
    const char *dot = strrchr(typed, '.');
    if (!self->setting->is_of_columns)
        sl_string_list_add(names, sl_text(table->name));
    else if (dot != NULL && strchr(dot, '*') != NULL)
        *SL_PUSH(names) = sl_format("%s%s", table->name, dot);
    else if (sl_table_matches(typed, table->name))
        *SL_PUSH(names) = sl_format("%s.*", table->name);
    else
        SL_FOR_EACH (column, &table->columns)
            *SL_PUSH(names) =
                dot != NULL ? sl_format("%s.%s", table->name, *column) : sl_strdup(*column);
}

/* Owns: the caller. */
static char *describe_mismatch(const sl_name_entry *self, const sl_known_tables *known) {
    SL_AUTO_FREE char *typed = sl_pattern_without_prefix(self->pattern);
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    SL_FOR_EACH (table, &known->all)
        if (sl_known_table_is_listed(*table))
            add_candidates(&names, self, typed, *table);
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = typed};
    SL_FOR_EACH (name, &names)
        if (strcmp(*name, typed) != 0)
            sl_suggestion_offer(&suggestion, *name);
    bool has_hint =
        suggestion.nearest != NULL || (!self->setting->is_of_columns && names.count > 0);
    return sl_format("%s: \"%s\" matches no %s%s%s", self->setting->name, typed,
                     self->setting->is_of_columns ? "column" : "table", has_hint ? "; " : "",
                     has_hint ? sl_suggestion_hint(&suggestion) : "");
}

sl_status sl_sink_check_names(const sl_sink_config *sink, const sl_known_tables *known,
                              const sl_log_scope *log, sl_error *err) {
    SL_AUTO(sl_name_entries_free) sl_name_entries all = sl_name_entries_of(sink);
    SL_FOR_EACH (each, &all) {
        if (has_matched(each, known))
            continue;
        SL_AUTO_FREE char *mismatch = describe_mismatch(each, known);
        if (sl_pattern_is_for_future(each->pattern))
            sl_log(log, SL_LOG_INFO, "still for the future: %s", mismatch);
        else if (!each->setting->must_match)
            sl_log(log, SL_LOG_WARN, "%s", mismatch);
        else
            return sl_fail(
                err, SL_FATAL,
                "%s%s Correct it; a table that was renamed needs its present name. If it "
                "is yet to be created, was dropped, or is hidden from the role, write "
                "\"" SL_FUTURE_PREFIX "\" in front of it",
                mismatch, mismatch[strlen(mismatch) - 1] == '?' ? "" : ".");
    }
    return SL_OK;
}
