#include "spanner/query/config.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/hash.h"
#include "base/text/utf8.h"
#include "model/key.h"
#include "spanner/client/sql_text.h"

enum { MAX_TABLE_BYTES = 256, MAX_QUERY_BYTES = 500000 };

static const char *const replication_names[] = {"full", "incremental", NULL};

const sl_option sl_query_options[] = {
    SL_SPANNER_OPTIONS,
    {.name = "query",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_query_config, query),
     .help = "A SELECT in the database's dialect. In either, a parameter is @name."},
    {.name = "table",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_query_config, table),
     .help = "The table name that the rows get, for their topic, directory and schema."},
    {.name = "key",
     .type = SL_OPTION_LIST,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_query_config, key),
     .help = "The columns of the result that together tell each row from the others."},
    {.name = "params",
     .type = SL_OPTION_LIST,
     .flags = SL_OPTION_PAIRS,
     .offset = offsetof(sl_query_config, params),
     .help = "The query's parameters, as a block or as \"name=value\" items. Each has its JSON "
             "type, and is otherwise a STRING."},
    {.name = "replication.type",
     .type = SL_OPTION_CHOICE,
     .choices = replication_names,
     .fallback = "full",
     .offset = offsetof(sl_query_config, replication),
     .help = "Every row in each pass, or only those from the bookmark on."},
    {.name = "replication.column",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_query_config, column),
     .help = "For incremental: the column whose highest value so far is the bookmark."},
    {.name = "replication.initial_value",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_query_config, initial_value),
     .help =
         "For incremental: the first bookmark, inclusive. Without it, the first pass reads all."},
    {.name = "replication.accept_missed_rows",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(sl_query_config, accepts_missed_rows),
     .help = "For incremental: follow a column that is not known to be a commit timestamp, "
             "although a row that commits with a value below the bookmark is never read."},
    {.name = "poll_interval",
     .type = SL_OPTION_DURATION,
     .min = "10ms",
     .max = "30d",
     .offset = offsetof(sl_query_config, poll_interval_ms),
     .help = "From the start of one pass to the next. Without it, a run makes one pass and ends."},
    {.name = "page_size",
     .type = SL_OPTION_INTEGER,
     .fallback = "1000",
     .min = "1",
     .max = "10000000",
     .offset = offsetof(sl_query_config, page_size),
     .help = "An at-least-once sink commits after this many rows, so a crash repeats no more."},
    {.name = "staleness",
     .type = SL_OPTION_DURATION,
     .max = "7d",
     .offset = offsetof(sl_query_config, staleness_ms),
     .help = "Read the database as it was this long ago, which a nearby replica can serve."},
    {.name = "shards",
     .type = SL_OPTION_INTEGER,
     .fallback = "1",
     .min = "1",
     .max = "256",
     .offset = offsetof(sl_query_config, shards),
     .help = "For full: read this many ranges of the first key column, an INT64, at once. They are "
             "cut at the connector's first start."},
    {.name = "silence_timeout",
     .type = SL_OPTION_DURATION,
     .fallback = "10m",
     .min = "200ms",
     .max = "1d",
     .offset = offsetof(sl_query_config, silence_timeout_ms),
     .help = "A query that sends nothing for this long is made again, with twice the time."},
};

static sl_bytes param_name(const char *item) {
    return sl_bytes_trim((sl_bytes){item, strcspn(item, "=")});
}

const char *sl_query_config_param(const sl_query_config *config, sl_bytes name) {
    for (size_t i = 0; i < config->params.count; i++)
        if (sl_sql_same_name(param_name(config->params.items[i]), name))
            return strchr(config->params.items[i], '=') + 1;
    return NULL;
}

static sl_status check_params(const sl_query_config *config, sl_setting_error *err) {
    if (config->params.count > SL_QUERY_MAX_PARAMS)
        return sl_fail_setting(err, "params", "there can be %d at most", SL_QUERY_MAX_PARAMS);
    for (size_t i = 0; i < config->params.count; i++) {
        sl_bytes name = param_name(config->params.items[i]);
        if (name.size == 0 || strchr(config->params.items[i], '=') == NULL)
            return sl_fail_setting(err, "params", "write item %zu as \"name=value\"", i + 1);
        if (sl_sql_same_name(name, SL_BOOKMARK) ||
            sl_bytes_start_with(name, SL_LITERAL("spanline_")))
            return sl_fail_setting(err, "params", "the name %.*s is spanline's own; choose another",
                                   SL_SPAN(name));
    }
    return SL_OK;
}

sl_status sl_query_config_check_text(const sl_query_config *config, bool is_postgresql,
                                     sl_setting_error *err) {
    sl_bookmark_use use = sl_sql_bookmark_use(config->query, is_postgresql);
    if (use != SL_BOOKMARK_UNUSED && config->initial_value == NULL)
        return sl_fail_setting(err, "query",
                               "@bookmark needs a first value; set replication = { type = "
                               "\"incremental\"; column = ...; initial_value = ...; }");
    if (config->replication == SL_REPLICATION_INCREMENTAL &&
        sl_sql_limits_rows(config->query, is_postgresql))
        return sl_fail_setting(
            err, "query",
            "remove its LIMIT or FETCH. That applies before the bookmark does, so the rows "
            "past it would never be read; page_size sets how many rows are committed at a time");
    if (use == SL_BOOKMARK_STRICT)
        return sl_fail_setting(
            err, "query",
            "compare with >= @bookmark, not >. A strict comparison would skip rows that share the "
            "bookmark's value but came later; spanline drops the ones that it has sent");
    return SL_OK;
}

static sl_status check_replication(const sl_query_config *config, sl_setting_error *err) {
    bool is_incremental = config->replication == SL_REPLICATION_INCREMENTAL;
    if (is_incremental && config->column == NULL)
        return sl_fail_setting(err, "replication.type",
                               "incremental needs the column to follow; add column = "
                               "\"UpdatedAt\", say");
    if (!is_incremental && (config->column != NULL || config->initial_value != NULL))
        return sl_fail_setting(
            err, config->column != NULL ? "replication.column" : "replication.initial_value",
            "it is used only with type = \"incremental\"");
    if (is_incremental && config->shards > 1)
        return sl_fail_setting(err, "shards", "only a full read can have them");

    /* The dialect is not known yet, so only what is wrong in both is refused here. */
    sl_setting_error in_postgresql;
    return sl_query_config_check_text(config, true, &in_postgresql) == SL_OK
               ? SL_OK
               : sl_query_config_check_text(config, false, err);
}

sl_status sl_query_config_validate(void *untyped, sl_setting_error *err) {
    const sl_query_config *config = untyped;
    SL_TRY(sl_spanner_config_validate(&config->spanner, err));
    sl_bytes query = sl_text(config->query), table = sl_text(config->table);
    if (sl_bytes_trim(query).size == 0 || query.size > MAX_QUERY_BYTES)
        return sl_fail_setting(err, "query", "write a SELECT of up to %d bytes", MAX_QUERY_BYTES);
    if (table.size == 0 || table.size > MAX_TABLE_BYTES || !sl_utf8_valid(table))
        return sl_fail_setting(err, "table", "write 1 to %d bytes of text", MAX_TABLE_BYTES);
    if (config->key.count == 0 || config->key.count > SL_KEY_MAX_COLUMNS)
        return sl_fail_setting(err, "key", "name 1 to %d columns", SL_KEY_MAX_COLUMNS);
    SL_TRY(check_params(config, err));
    return check_replication(config, err);
}

/* With each run of white space as one space, and a NUL after it. */
static void add_words(sl_buffer *out, const char *text) {
    sl_bytes words = sl_bytes_trim(sl_text(text));
    for (size_t i = 0; i < words.size; i++)
        if (!isspace((unsigned char)words.data[i]))
            sl_buffer_add_char(out, words.data[i]);
        else if (!isspace((unsigned char)words.data[i - 1]))
            sl_buffer_add_char(out, ' ');
    sl_buffer_add_char(out, '\0');
}

/* A bookmark holds only for the rows that it was taken from. A full read's cursor is just a key. */
char *sl_query_config_identity(const void *untyped) {
    const sl_query_config *config = untyped;
    SL_AUTO(sl_buffer_free) sl_buffer what = {0};
    for (size_t i = 0; i < config->key.count; i++)
        add_words(&what, config->key.items[i]);
    if (config->replication == SL_REPLICATION_INCREMENTAL) {
        add_words(&what, config->column);
        add_words(&what, config->query);
        for (size_t i = 0; i < config->params.count; i++)
            add_words(&what, config->params.items[i]);
    }
    return sl_format("%s/queries/%s-%016" PRIx64, config->spanner.database,
                     replication_names[config->replication], sl_hash(sl_buffer_bytes(&what)));
}
