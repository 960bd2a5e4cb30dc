#include "spanner/query/result_schema.h"

#include "base/text/suggest.h"
#include "model/sort_key.h"
#include "spanner/client/result_columns.h"
#include "spanner/client/result_metadata.h"
#include "spanner/client/sql_text.h"
#include "spanner/query/sql.h"

void sl_result_schema_free(sl_result_schema *schema) {
    sl_columns_free(&schema->columns);
}

static sl_status check_names(sl_columns columns, sl_error *err) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i].name.size == 0 ||
            sl_columns_find(columns, columns.items[i].name) != &columns.items[i])
            return sl_fail(
                err, SL_FATAL,
                "query: column %zu of its result has no name of its own; give it one with AS",
                i + 1);
    return SL_OK;
}

static sl_status find(sl_columns columns, const char *setting, const char *name,
                      const sl_column **found, sl_error *err) {
    *found = sl_columns_find(columns, sl_text(name));
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (size_t i = 0; *found == NULL && i < columns.count; i++) {
        if (sl_sql_same_name(columns.items[i].name, sl_text(name)))
            *found = &columns.items[i];
        sl_suggestion_offer(&suggestion, columns.items[i].name.data);
    }
    if (*found == NULL)
        return sl_fail(err, SL_FATAL, "%s: the query's result has no column \"%s\"; %s", setting,
                       name, sl_suggestion_hint(&suggestion));
    return SL_OK;
}

static sl_status mark_key(sl_result_schema *schema, sl_strings names, sl_error *err) {
    for (size_t i = 0; i < names.count; i++) {
        const sl_column *found;
        SL_TRY(find(schema->columns, "key", names.items[i], &found, err));
        if (found->is_key)
            return sl_fail(err, SL_FATAL, "key: it has %s twice", found->name.data);
        if (!sl_type_is_sortable(&found->type))
            return sl_fail(err, SL_FATAL,
                           "key: column %s is of the type %s, which has no order; choose another, "
                           "or cast it in the query",
                           found->name.data, found->type_json.data);
        sl_column *column = (sl_column *)found;
        column->is_key = true;
        column->key_ordinal = (int64_t)i + 1;
        schema->order[schema->order_count++] = column;
    }
    schema->columns = sl_columns_make(schema->columns.items, schema->columns.count);
    return SL_OK;
}

sl_status sl_result_schema_read(sl_result_schema *schema, const sl_query_config *config,
                                sl_bytes metadata, sl_error *err) {
    *schema = (sl_result_schema){0};
    if (!sl_struct_type_columns(sl_result_metadata_row_type(metadata), &schema->columns))
        return sl_fail(err, SL_FATAL,
                       "query: the type of its result is damaged, or nested too deeply");
    SL_TRY(check_names(schema->columns, err));
    SL_TRY(mark_key(schema, config->key, err));
    if (config->replication == SL_REPLICATION_FULL)
        return SL_OK;

    schema->order_count = 1;
    SL_TRY(find(schema->columns, "replication.column", config->column, &schema->order[0], err));
    if (!sl_type_takes_bookmark(&schema->order[0]->type))
        return sl_fail(
            err, SL_FATAL,
            "replication.column: %s is of the type %s, which has no order to follow; choose a "
            "TIMESTAMP, DATE, INT64, NUMERIC, float, STRING or UUID",
            schema->order[0]->name.data, schema->order[0]->type_json.data);
    return SL_OK;
}
