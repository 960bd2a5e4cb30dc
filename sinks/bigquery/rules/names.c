#include "names.h"

#include <strings.h>

#include "base/text/identifier.h"

#define PLACEHOLDER "{table}"
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define WORD_CHARACTERS LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* Takes `lead`, and then at least one of the characters. */
static bool take_part(sl_bytes *rest, sl_bytes lead, const char *characters, sl_bytes *part) {
    if (!sl_bytes_start_with(*rest, lead))
        return false;
    *rest = sl_bytes_after(*rest, lead.size);
    return sl_bytes_take(rest, strspn(rest->data, characters), part) && part->size > 0;
}

static bool parse_dataset(const char *text, dataset_name *name) {
    sl_bytes rest = sl_text(text);
    /* The id of an old project can start with a domain, as in example.com:bank. */
    return take_part(&rest, SL_LITERAL("projects/"), LOWER_CASE_AND_DIGITS "-.:", &name->project) &&
           *name->project.data != '.' &&
           take_part(&rest, SL_LITERAL("/datasets/"), WORD_CHARACTERS, &name->dataset) &&
           rest.size == 0;
}

sl_status names_validate(const bigquery_config *config, sl_error *err) {
    dataset_name name;
    if (!parse_dataset(config->dataset, &name))
        return sl_fail(err, SL_FATAL, "dataset: write it as projects/PROJECT/datasets/DATASET");
    SL_AUTO_FREE char *id = names_table(config, "T");
    if (*id == '\0' || id[strspn(id, WORD_CHARACTERS "-")] != '\0')
        return sl_fail(err, SL_FATAL,
                       "table: write it with ASCII letters, digits, `_`, `-` and " PLACEHOLDER);
    return SL_OK;
}

dataset_name names_dataset(const bigquery_config *config) {
    dataset_name name;
    SL_ASSERT(parse_dataset(config->dataset, &name));
    return name;
}

/* A table in a named schema has a dot, which BigQuery forbids. */
static void add_source_table(sl_buffer *out, const char *source_table) {
    sl_bytes rest = sl_text(source_table);
    for (sl_bytes part; sl_bytes_split(&rest, '.', &part);) {
        if (part.data != source_table)
            sl_buffer_add_char(out, '_');
        sl_identifier_add(out, part);
    }
}

char *names_table(const bigquery_config *config, const char *source_table) {
    sl_buffer id = {0};
    const char *rest = config->table;
    for (const char *found; (found = strstr(rest, PLACEHOLDER)) != NULL;
         rest = found + strlen(PLACEHOLDER)) {
        sl_buffer_add(&id, (sl_bytes){rest, (size_t)(found - rest)});
        add_source_table(&id, source_table);
    }
    sl_buffer_add(&id, sl_text(rest));
    return sl_buffer_text(&id);
}

char *names_in_sql(const bigquery_config *config, const char *table_id) {
    dataset_name name = names_dataset(config);
    return sl_format("`%.*s.%.*s.%s`", SL_SPAN(name.project), SL_SPAN(name.dataset), table_id);
}

static bool is_reserved(const char *name) {
    static const char *const prefixes[] = {
        "_TABLE_",        "_FILE_",       "_PARTITION",        "_ROW_TIMESTAMP",
        "__ROOT__",       "_CHANGE_TYPE", "_CHANGE_TIMESTAMP", "_CHANGE_SEQUENCE_NUMBER",
        "_COLIDENTIFIER", OWN_PREFIX};
    for (size_t i = 0; i < SL_COUNT(prefixes); i++)
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

char *names_column(const char *source_column) {
    SL_AUTO(sl_buffer_free) sl_buffer buffer = {0};
    sl_identifier_add(&buffer, sl_text(source_column));
    const char *name = sl_buffer_text(&buffer);
    /* Every reserved name starts with an underscore, which is then escaped too. */
    return is_reserved(name) ? sl_format("_x5F%s", name + 1) : sl_strdup(name);
}
