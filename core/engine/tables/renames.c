#include "engine/tables/renames.h"

#include "encode/pattern.h"
#include "engine/tables/sink_names.h"

/* Why a table may be another one under a different name. */
typedef enum doubt {
    NO_DOUBT,
    REPLACED,  /* It appeared in the very reading of the catalogue that first lacked the other. */
    FOLLOWED,  /* It appeared some time after the other had gone. */
    PRECEDED,  /* It has changes, but the catalogue never listed it while it listed the other. */
    TOOK_OVER, /* It was listed already, but became like the other as that one went. */
    COPIED,    /* It appeared with just the columns of the other, whose name may be in use again. */
} doubt;

typedef struct pair {
    const sl_sink_config *sink;
    const sl_known_table *table; /* The one that is being judged. */
    const sl_known_table *other;
    doubt doubt;
} pair;

/* A primary key cannot be altered, so a table that was renamed still has it. */
static bool have_same_key(const sl_known_table *a, const sl_known_table *b) {
    bool is_same = a->key.count == b->key.count;
    SL_FOR_EACH (column, &a->key)
        is_same = is_same && sl_string_list_has(&b->key, *column);
    return is_same;
}

static doubt doubt_between(const sl_known_table *table, const sl_known_table *other) {
    if (SL_MAX(table->since, other->since) >= SL_MIN(table->until, other->until)) {
        if (!sl_known_table_was_listed(other) || table->since < other->until)
            return PRECEDED;
        return table->since == other->until ? REPLACED : FOLLOWED;
    }
    bool is_twin = table->shape != 0 && table->shape == other->shape;
    if (other->until < table->until && (is_twin || table->shape_since == other->until))
        return have_same_key(table, other) ? TOOK_OVER : NO_DOUBT;
    return is_twin && table->since > other->since && have_same_key(table, other) ? COPIED
                                                                                 : NO_DOUBT;
}

/* It has the other's key, and at least half of its further columns are the other's too. */
static bool is_alike(const pair *self) {
    const sl_known_table *table = self->table;
    if (self->doubt == REPLACED)
        return true;
    if (!sl_known_table_was_listed(self->other) || !have_same_key(table, self->other))
        return false;
    size_t shared = 0;
    SL_FOR_EACH (column, &table->columns)
        shared += sl_known_table_has_column(self->other, *column);
    return 2 * shared >= table->columns.count + table->key.count;
}

static bool is_later(const pair *self) {
    return self->doubt == REPLACED || self->doubt == FOLLOWED;
}

/* Whether the entry's setting has an effect on that column of the table being judged too. */
static bool carries_over(const pair *self, const sl_name_entry *left, const char *column) {
    const char *name = self->table->name;
    return left->setting->hides
               ? sl_format_config_hides_column(&self->sink->format_config, name, column,
                                               sl_string_list_has(&self->table->key, column))
               : sl_column_matches_any(left->list, name, column);
}

static bool has_column_entry(const sl_name_entries *all, const sl_known_table *table) {
    SL_FOR_EACH (each, all)
        if (each->setting->is_of_columns && sl_column_pattern_has_one_table(each->pattern) &&
            sl_name_entry_names(each, table))
            return true;
    return false;
}

static bool loses_a_column(const pair *self, const sl_name_entries *all,
                           const sl_name_entry *left) {
    SL_FOR_EACH (column, &self->table->columns)
        if (sl_column_matches(left->pattern, self->other->name, *column) &&
            !carries_over(self, left, *column) &&
            (sl_known_table_has_column(self->other, *column) || is_alike(self)))
            return true;
    if (self->doubt != REPLACED || has_column_entry(all, self->table))
        return false;
    /* The user has yet to say anything of the new table, so a column that it lacks counts too. */
    const char *dot = memrchr(left->pattern.data, '.', left->pattern.size);
    SL_AUTO_FREE char *column =
        sl_bytes_dup(sl_bytes_after(left->pattern, (size_t)(dot + 1 - left->pattern.data)));
    return !carries_over(self, left, column);
}

/* For an entry that names `other`, and not the table being judged. */
static bool is_left_behind(const pair *self, const sl_name_entries *all,
                           const sl_name_entry *left) {
    const sl_sink_config *sink = self->sink;
    const char *name = self->table->name;
    if (sl_sink_shows_table(sink, self->table)) {
        if (left->setting->is_of_columns)
            return (left->setting->hides || is_later(self)) && loses_a_column(self, all, left);
        /* To drop an excluded copy of a table is ordinary, and leaves the original as it was. */
        return left->setting->hides && is_alike(self) &&
               (self->doubt != TOOK_OVER || self->table->shape_since >= self->other->until);
    }
    /* An allow-list that names only the old table would drop its changes from the rename on. */
    bool is_allow_list = left->list.items == sink->tables.items
                             ? sl_table_find_match(sink->tables, name) == NULL
                             : left->list.items == sink->format_config.include_columns.items &&
                                   !sl_column_matches_any(left->list, name, NULL);
    return is_allow_list && is_later(self) && is_alike(self) &&
           sl_sink_shows_table(sink, self->other) &&
           sl_table_find_match(sink->exclude_tables, name) == NULL;
}

/* Owns: the caller. */
static char *describe_doubt(const pair *self) {
    const char *table = self->table->name, *other = self->other->name;
    switch (self->doubt) {
    case PRECEDED:
        return sl_format(
            "the stream has changes to table %s, which may be another name of table %s", table,
            other);
    case TOOK_OVER:
        return sl_format("table %s has gone, and may have been renamed to %s, which is like it",
                         other, table);
    case COPIED:
        return sl_format(
            "table %s has appeared with the columns of table %s, so it may be that one "
            "renamed or copied",
            table, other);
    default:
        return sl_format("table %s has gone and table %s has appeared, which may be a rename",
                         other, table);
    }
}

static sl_status fail_renamed(const pair *self, const sl_name_entry *left, sl_error *err) {
    const char *table = self->table->name;
    SL_AUTO_FREE char *what = describe_doubt(self);
    return sl_fail(err, SL_FATAL,
                   "%s. %s has \"%.*s\", which does not apply to %s, so no more of that table was "
                   "sent. If it should apply, keep that entry and add the same for %s. If not, add "
                   "\"%s\" to unrelated_tables%s",
                   what, left->setting->name, SL_SPAN(left->pattern), table, table, table,
                   self->doubt == FOLLOWED ? ", or remove the entry if its table was dropped" : "");
}

sl_status sl_sink_check_rename(const sl_sink_config *whole_sink, const sl_known_tables *known,
                               const sl_known_table *table, sl_error *err) {
    sl_sink_config sink = *whole_sink;
    sink.replayed_tables = (sl_strings){0}; /* A replay's choice of tables says nothing of names. */
    SL_AUTO(sl_name_entries_free) sl_name_entries all = sl_name_entries_of(&sink);
    if (all.count == 0 || sl_table_find_match(sink.unrelated_tables, table->name) != NULL)
        return SL_OK;
    SL_FOR_EACH (other, &known->all) {
        pair self = {&sink, table, *other, doubt_between(table, *other)};
        if (self.doubt == NO_DOUBT)
            continue;
        SL_FOR_EACH (left, &all)
            if (sl_name_entry_names(left, *other) && !sl_name_entry_names(left, table) &&
                is_left_behind(&self, &all, left))
                return fail_renamed(&self, left, err);
    }
    return SL_OK;
}
