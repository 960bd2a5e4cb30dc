#include "engine/tables/lacking_tables.h"

#include "base/text/shell_word.h"
#include "engine/tables/sink_names.h"

/* The most tables that a warning names. */
enum { MOST_NAMED = 10 };

bool sl_sink_takes_rows(const sl_sink_config *sink, const sl_table_info *table) {
    return sink->operations & 1u << SL_INSERT && sl_sink_gets_table(sink, table);
}

/* The catalogue at an earlier time, which is read only if it is needed. */
typedef struct past {
    const sl_table_inquiry *inquiry;
    sl_time time;
    sl_table_survey survey;
    bool was_asked;
    sl_status status;
    sl_error *err;
} past;

static void past_free(past *self) {
    sl_table_survey_free(&self->survey);
}

static bool is_young(void *context, const char *table) {
    past *self = context;
    if (!self->was_asked)
        self->status = self->inquiry->config->source_type->copies.survey(
            self->inquiry->source, SL_MIN(self->time, self->inquiry->survey->time), &self->survey,
            self->err);
    self->was_asked = true;
    return self->status == SL_OK && self->survey.has_every_table &&
           sl_table_list_find(&self->survey.tables, table) == NULL;
}

/* A table that the catalogue names but hides has no columns. */
static sl_string_list list_taken(const sl_table_inquiry *inquiry, const sl_sink_config *sink) {
    sl_string_list names = {0};
    SL_FOR_EACH (table, &inquiry->survey->tables)
        if ((table->columns.count > 0 || inquiry->is_for_snapshot) &&
            sl_sink_takes_rows(sink, table))
            sl_string_list_add(&names, sl_text(table->name));
    sl_string_list_sort(&names);
    return names;
}

sl_status sl_lacking_tables_find(const sl_table_inquiry *inquiry, const sl_sink_config *sink,
                                 sl_time since, sl_taken_tables *taken, sl_string_list *lacking,
                                 sl_error *err) {
    const sl_connector_config *config = inquiry->config;
    const sl_copy_ops *ops = &config->source_type->copies;
    SL_AUTO(sl_string_list_free) sl_string_list names = list_taken(inquiry, sink);
    SL_AUTO(sl_string_list_free) sl_string_list found = {0};
    SL_AUTO(past_free) past before = {inquiry, since, .err = err};
    sl_taken_tables_review(taken,
                           (sl_table_review){&names, inquiry->survey->has_every_table,
                                             since != 0 ? is_young : NULL, &before},
                           &found);
    if (before.status == SL_RETRY)
        return SL_RETRY;

    /* An outbox's earlier rows are events that consumers may have acted on already. */
    if (!inquiry->is_for_snapshot && sl_format_config_has_events(&sink->format_config)) {
        sl_lacking_tables_warn(config, sink, &found);
        return SL_OK;
    }
    bool will_read =
        inquiry->is_for_snapshot || ops->settings(config->source_config).backfills_by_itself;
    SL_FOR_EACH (name, &found) {
        sl_status status =
            will_read ? ops->check_table(inquiry->source,
                                         sl_table_list_find(&inquiry->survey->tables, *name), err)
                      : SL_OK;
        if (status == SL_OK) {
            sl_string_list_add(lacking, sl_text(*name));
        } else if (status == SL_FATAL && !inquiry->is_for_snapshot) {
            sl_log(&(sl_log_scope){.connector = config->name, .sink = sink->name}, SL_LOG_WARN,
                   "lacks the earlier rows of table %s: %s", *name, err->message);
            sl_taken_tables_forget(taken, *name);
        } else {
            return status;
        }
    }
    return SL_OK;
}

void sl_lacking_tables_warn(const sl_connector_config *config, const sl_sink_config *sink,
                            const sl_string_list *lacking) {
    if (lacking->count == 0)
        return;
    SL_AUTO(sl_buffer_free) sl_buffer names = {0};
    for (size_t i = 0; i < SL_MIN(lacking->count, MOST_NAMED); i++)
        sl_buffer_printf(&names, "%s%s", i > 0 ? "," : "", lacking->items[i]);
    bool names_all = lacking->count <= MOST_NAMED;
    SL_AUTO_FREE char *connector = sl_shell_word(config->name);
    SL_AUTO_FREE char *tables = sl_shell_word(sl_buffer_text(&names));
    SL_AUTO_FREE char *sink_word = sl_shell_word(sink->name);
    sl_log(&(sl_log_scope){.connector = config->name, .sink = sink->name}, SL_LOG_WARN,
           "lacks the earlier rows of %zu table%s (%s%s), and gets only later changes. To send the "
           "rows, "
           "run `spanline connectors backfill %s --sinks %s%s%s`",
           lacking->count, lacking->count > 1 ? "s" : "", sl_buffer_text(&names),
           names_all ? "" : ",...", connector, sink_word, names_all ? " --tables " : "",
           names_all ? tables : "");
}
