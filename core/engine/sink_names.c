#include "engine/sink_names.h"

#include "base/suggest.h"
#include "encode/mask.h"
#include "encode/pattern.h"

typedef struct setting {
    const char *name;
    size_t offset; /* Of its list in sl_sink_config. */
    bool is_of_columns;
    bool hides;      /* It holds back what it matches. Other settings select what they match. */
    bool must_match; /* Otherwise an entry that matches nothing only gets a warning. */
} setting;

static const setting settings[] = {
    {"tables", offsetof(sl_sink_config, tables), .must_match = false},
    {"exclude_tables", offsetof(sl_sink_config, exclude_tables), .hides = true, .must_match = true},
    {"include_columns", offsetof(sl_sink_config, style.include_columns), .is_of_columns = true,
     .must_match = true},
    {"exclude_columns", offsetof(sl_sink_config, style.exclude_columns), .is_of_columns = true,
     .hides = true, .must_match = true},
    {"mask_columns", offsetof(sl_sink_config, style.mask_columns), .is_of_columns = true,
     .hides = true, .must_match = true},
    {"update_columns", offsetof(sl_sink_config, style.update_columns), .is_of_columns = true,
     .must_match = true},
    {"ts_column", offsetof(sl_sink_config, style.ts_column), .is_of_columns = true},
};

typedef struct entry {
    const setting *setting;
    sl_strings list;  /* All of the setting's entries. */
    const char *text; /* As it was written. */
    sl_bytes pattern; /* That without a mask's rule. */
} entry;

typedef SL_VECTOR(entry) entries;

static void entries_free(entries *all) {
    free(all->items);
}

static entries entries_of(const sl_sink_config *sink) {
    entries all = {0};
    for (const setting *each = settings; each < settings + SL_COUNT(settings); each++) {
        const sl_strings *list = (const sl_strings *)((const char *)sink + each->offset);
        for (size_t i = 0; i < list->count; i++) {
            sl_mask mask = {.pattern = sl_text(list->items[i])};
            if (list != &sink->style.mask_columns || sl_mask_parse(list->items[i], &mask))
                *SL_PUSH(&all) = (entry){each, *list, list->items[i], mask.pattern};
        }
    }
    return all;
}

static bool names_table(const entry *self, const sl_known_table *table) {
    return self->setting->is_of_columns ? sl_column_matches(self->pattern, table->name, NULL)
                                        : sl_table_matches(self->text, table->name);
}

bool sl_sink_has_names(const sl_sink_config *sink) {
    SL_AUTO(entries_free) entries all = entries_of(sink);
    return all.count > 0;
}

bool sl_sink_shows_column(const sl_sink_config *sink, const sl_known_table *table,
                          const char *column) {
    return sl_sink_shows_table(sink, table) &&
           !sl_style_hides_column(&sink->style, table->name, column,
                                  sl_string_list_has(&table->key, column));
}

bool sl_sink_shows_table(const sl_sink_config *sink, const sl_known_table *table) {
    bool is_admitted = sl_style_admits_table(&sink->style, table->name, NULL);
    SL_FOR_EACH (column, &table->columns)
        is_admitted = is_admitted || sl_style_admits_table(&sink->style, table->name, *column);
    return is_admitted && sl_sink_takes_table(sink, table->name);
}

bool sl_sink_hashes_a_key(const sl_sink_config *sink, const sl_known_tables *known) {
    sl_mask mask;
    SL_FOR_EACH (table, &known->all)
        SL_FOR_EACH (column, &(*table)->key)
            if (sl_mask_find(sink->style.mask_columns, (*table)->name, *column, &mask) &&
                mask.kind == SL_MASK_HASH)
                return true;
    return false;
}

/* Names that have never matched ----------------------------------------------------------------*/

static bool has_matched(const entry *self, const sl_known_tables *known) {
    SL_FOR_EACH (table, &known->all) {
        if (!names_table(self, *table))
            continue;
        if (!self->setting->is_of_columns)
            return true;
        SL_FOR_EACH (column, &(*table)->columns)
            if (sl_column_matches(self->pattern, (*table)->name, *column))
                return true;
    }
    return false;
}

/* Owns: the caller. */
static char *describe_mismatch(const entry *self, const sl_known_tables *known) {
    SL_AUTO_FREE char *typed = sl_bytes_dup(self->pattern);
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    SL_FOR_EACH (table, &known->all) {
        if (!sl_known_table_is_listed(*table))
            continue;
        if (!self->setting->is_of_columns)
            sl_string_list_add(&names, sl_text((*table)->name));
        else
            SL_FOR_EACH (column, &(*table)->columns)
                *SL_PUSH(&names) = strchr(typed, '.') != NULL
                                       ? sl_format("%s.%s", (*table)->name, *column)
                                       : sl_strdup(*column);
    }
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = typed};
    SL_FOR_EACH (name, &names)
        sl_suggestion_offer(&suggestion, *name);
    bool has_hint =
        suggestion.nearest != NULL || (!self->setting->is_of_columns && names.count > 0);
    return sl_format("%s: \"%s\" matches no %s%s%s", self->setting->name, typed,
                     self->setting->is_of_columns ? "column" : "table", has_hint ? "; " : "",
                     has_hint ? sl_suggestion_hint(&suggestion) : "");
}

sl_status sl_sink_check_names(const sl_sink_config *sink, const sl_known_tables *known,
                              const sl_log_scope *log, sl_error *err) {
    SL_AUTO(entries_free) entries all = entries_of(sink);
    SL_FOR_EACH (each, &all) {
        if (sl_pattern_is_for_future(each->pattern) || has_matched(each, known))
            continue;
        SL_AUTO_FREE char *mismatch = describe_mismatch(each, known);
        if (each->setting->must_match)
            return sl_fail(err, SL_FATAL,
                           "%s%s Correct it or remove it. If it is yet to be created, has been "
                           "dropped, or is hidden from the role, write \"" SL_FUTURE_PREFIX
                           "\" in front of it",
                           mismatch, mismatch[strlen(mismatch) - 1] == '?' ? "" : ".");
        sl_log(log, SL_LOG_WARN, "%s", mismatch);
    }
    return SL_OK;
}

/* Renamed tables -------------------------------------------------------------------------------*/

/* Two tables that the catalogue has never listed together, so that they may be one. */
typedef struct pair {
    const sl_sink_config *sink;
    const sl_known_table *table; /* The one that is being judged. */
    const sl_known_table *other;
    bool is_later;  /* `table` appeared once `other` had gone, */
    bool is_direct; /* and in the very reading of the catalogue that first lacked `other`. */
} pair;

/* A primary key cannot be altered, so a table that was renamed still has it. */
static bool may_be_renamed(const pair *self) {
    const sl_string_list *ours = &self->table->key, *theirs = &self->other->key;
    bool has_same_key = ours->count == theirs->count;
    SL_FOR_EACH (column, ours)
        has_same_key &= sl_string_list_has(theirs, *column);
    return self->is_direct || (has_same_key && sl_known_table_was_listed(self->other));
}

/* Whether the entry's setting has an effect on that column of the table being judged too. */
static bool carries_over(const pair *self, const entry *left, const char *column) {
    const char *name = self->table->name;
    return left->setting->hides
               ? sl_style_hides_column(&self->sink->style, name, column,
                                       sl_string_list_has(&self->table->key, column))
               : sl_column_matches_any(left->list, name, column);
}

static bool has_column_entry(const entries *all, const sl_known_table *table) {
    SL_FOR_EACH (each, all)
        if (each->setting->is_of_columns && sl_column_pattern_has_one_table(each->pattern) &&
            names_table(each, table))
            return true;
    return false;
}

/* For an entry that names `other`, and not the table being judged, which the sink takes. */
static bool loses_a_column(const pair *self, const entries *all, const entry *left) {
    /* Once the user has named the new table, only the columns that it has are of concern. */
    bool counts_all = self->is_direct && !has_column_entry(all, self->table);
    SL_FOR_EACH (column, &self->other->columns)
        if ((counts_all || sl_known_table_has_column(self->table, *column)) &&
            sl_column_matches(left->pattern, self->other->name, *column) &&
            !carries_over(self, left, *column))
            return true;
    return false;
}

/* For an entry that names `other`, and not the table being judged. */
static bool is_left_behind(const pair *self, const entries *all, const entry *left) {
    const sl_sink_config *sink = self->sink;
    const char *name = self->table->name;
    if (sl_sink_shows_table(sink, self->table)) {
        if (!left->setting->is_of_columns)
            return left->setting->hides && may_be_renamed(self);
        return (left->setting->hides || self->is_later) && loses_a_column(self, all, left);
    }
    /* An allow-list that names only the old table would drop its changes from the rename on. */
    bool is_allow_list = left->list.items == sink->tables.items
                             ? sl_table_find_match(sink->tables, name) == NULL
                             : left->list.items == sink->style.include_columns.items &&
                                   !sl_column_matches_any(left->list, name, NULL);
    return is_allow_list && self->is_later && may_be_renamed(self) &&
           sl_sink_shows_table(sink, self->other) &&
           sl_table_find_match(sink->exclude_tables, name) == NULL;
}

static sl_status fail_renamed(const pair *self, const entry *left, sl_error *err) {
    const char *table = self->table->name, *other = self->other->name;
    SL_AUTO_FREE char *what =
        self->is_later
            ? sl_format("table %s has gone and table %s has appeared", other, table)
            : sl_format("table %s has changes but was never listed beside table %s", table, other);
    return sl_fail(err, SL_FATAL,
                   "%s, so one may have been renamed to the other. %s has \"%.*s\", which does not "
                   "apply to %s, and no more of that table was sent. If they are one table, keep "
                   "that entry and add the same for %s. If not, add \"%s\" to unrelated_tables",
                   what, left->setting->name, SL_SPAN(left->pattern), table, table, table);
}

sl_status sl_sink_check_rename(const sl_sink_config *whole_sink, const sl_known_tables *known,
                               const sl_known_table *table, sl_error *err) {
    sl_sink_config sink = *whole_sink;
    sink.replayed_tables = (sl_strings){0}; /* A replay's choice of tables says nothing of names. */
    SL_AUTO(entries_free) entries all = entries_of(&sink);
    if (all.count == 0 || sl_table_find_match(sink.unrelated_tables, table->name) != NULL)
        return SL_OK;
    SL_FOR_EACH (each, &known->all) {
        const sl_known_table *other = *each;
        if (SL_MAX(table->since, other->since) < SL_MIN(table->until, other->until))
            continue;
        bool is_later = sl_known_table_was_listed(other) && table->since >= other->until;
        pair self = {&sink, table, other, is_later, is_later && table->since == other->until};
        SL_FOR_EACH (left, &all)
            if (names_table(left, other) && !names_table(left, table) &&
                is_left_behind(&self, &all, left))
                return fail_renamed(&self, left, err);
    }
    return SL_OK;
}
