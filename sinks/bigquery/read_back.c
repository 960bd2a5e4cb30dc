#include "read_back.h"

#include "base/json/document.h"
#include "rpc/http/url.h"
#include "table.h"

typedef SL_VECTOR(sl_bytes) texts;

static int compare_texts(const void *a, const void *b) {
    return sl_bytes_compare(*(const sl_bytes *)a, *(const sl_bytes *)b);
}

/* Adds each of the table's rows to the list, as {"f": [{"v": value}, ...]}. */
static sl_status list_rows(bigquery_client *client, const destination_table *table, json_t *rows,
                           sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer path = {0};
    sl_buffer_printf(&path, "/tables/%s/data?maxResults=100", table->id);
    for (size_t path_size = path.size;;) {
        rest_request request = {.path = sl_buffer_text(&path),
                                .permission = "bigquery.tables.getData"};
        SL_AUTO(rest_reply_free) rest_reply reply = {0};
        SL_TRY(rest_send(client, &request, &reply, err));
        json_array_extend(rows, json_object_get(reply.body, "rows"));
        const char *token = sl_member_text(reply.body, "pageToken");
        if (*token == '\0')
            return SL_OK;
        path.size = path_size;
        sl_buffer_add(&path, SL_LITERAL("&pageToken="));
        sl_url_add_segment(&path, token);
    }
}

/* A mirror's text cells, or a changelog's ids. A table has no order of its own, and a consumer
 * sorts by id. */
static void visit_rows(const destination_table *table, const json_t *rows, sl_visitor *visit,
                       void *state) {
    texts found = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *cells = json_object_get(json_array_get(rows, i), "f");
        for (size_t j = 0; j < json_array_size(cells); j++) {
            const json_t *value = json_object_get(json_array_get(cells, j), "v");
            if (json_is_string(value) && (!table->descriptor.is_changelog || j == CHANGELOG_ID))
                *SL_PUSH(&found) = (sl_bytes){json_string_value(value), json_string_length(value)};
        }
    }
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, compare_texts);
    SL_FOR_EACH (text, &found)
        visit(state, *text);
    free(found.items);
}

sl_status read_back(bigquery_context context, const sl_setup *setup, sl_visitor *visit, void *state,
                    sl_error *err) {
    SL_AUTO(client_close) bigquery_client client = {0};
    SL_TRY(client_open(&client, context, err));
    SL_AUTO(table_set_free) table_set tables = table_set_make(&client, setup);
    for (size_t i = 0; i < setup->tables.count; i++) {
        destination_table *table;
        SL_TRY(table_set_find(&tables, setup->tables.items[i], &table, err));
        json_auto_t *rows = json_array();
        if (table->resource != NULL)
            SL_TRY(list_rows(&client, table, rows, err));
        visit_rows(table, rows, visit, state);
    }
    return SL_OK;
}
