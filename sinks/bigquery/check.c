#include "check.h"

#include "connection.h"
#include "google/cloud/bigquery/storage/v1/storage.pb-c.h"
#include "rpc/grpc/blocking.h"
#include "rules/note.h"

#define APPEND_PERMISSION "bigquery.tables.updateData"
#define UPDATE_PERMISSION "bigquery.tables.update"

enum { STORAGE_TIMEOUT_MS = 20000 };

/* With several tasks, or for a replay, a writer can be new while the tables are not. */
static sl_status check_state_is_kept(const table_set *tables, const destination_table *table,
                                     sl_error *err) {
    const sl_setup *setup = tables->setup;
    if (!table->descriptor.is_changelog || setup->note.size > 0 || setup->task_count > 1 ||
        !table_set_is_live(tables) || !layout_is_written_by(table->resource, tables->writer))
        return SL_OK;
    return sl_fail(
        err, SL_FATAL,
        "table %s was written under this connector's and sink's name, but the saved state "
        "knows of no earlier run, so going on could repeat or skip changes. Restore "
        "state_dir; or use another connector name to start anew",
        table->path);
}

/* Gives the table, and how many columns it lacks. */
static sl_status check_table(table_set *tables, size_t index, destination_table **table,
                             size_t *lacking, sl_error *err) {
    const bigquery_context *context = &tables->client->context;
    const sl_table_schema *schema = context->host->table_schema(context->host_context, index);
    SL_TRY(table_set_find(tables, tables->setup->tables.items[index], table, err));
    SL_TRY(check_state_is_kept(tables, *table, err));
    SL_AUTO(table_fit_free) table_fit fit = {0};
    if (schema != NULL)
        SL_TRY(table_check(tables, *table, schema, &fit, err));
    *lacking = fit.added.count;
    return SL_OK;
}

sl_status check_tables(table_set *tables, sl_error *err) {
    SL_TRY(table_set_confirm_dataset(tables, err));
    for (size_t i = 0; i < tables->setup->tables.count; i++) {
        destination_table *table;
        size_t lacking;
        SL_TRY(check_table(tables, i, &table, &lacking, err));
    }
    return SL_OK;
}

static bool grants(const json_t *reply, const char *permission) {
    const json_t *granted = json_object_get(reply, "permissions");
    for (size_t i = 0; i < json_array_size(granted); i++)
        if (sl_same_text(json_string_value(json_array_get(granted, i)), permission))
            return true;
    return false;
}

static sl_status check_permissions(bigquery_client *client, const destination_table *table,
                                   bool must_update, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("/tables/%s:testIamPermissions", table->id);
    json_auto_t *body =
        json_pack("{s:[s, s]}", "permissions", APPEND_PERMISSION, UPDATE_PERMISSION);
    rest_request request = {.path = path, .body = body, .permission = APPEND_PERMISSION};
    SL_AUTO(rest_reply_free) rest_reply reply = {0};
    SL_TRY(rest_send(client, &request, &reply, err));
    if (!grants(reply.body, APPEND_PERMISSION))
        return client_fail_denied(client, APPEND_PERMISSION, err);
    if (must_update && !grants(reply.body, UPDATE_PERMISSION))
        return client_fail_denied(client, UPDATE_PERMISSION, err);
    return SL_OK;
}

static sl_status ignore_reply(void *context, sl_bytes reply, sl_error *err) {
    (void)context, (void)reply, (void)err;
    return SL_OK;
}

/* Asks about a table's default stream. If the table is yet to be made, NOT_FOUND shows as much. */
static sl_status check_storage_api(bigquery_client *client, const destination_table *table,
                                   sl_error *err) {
    static const atomic_bool never_interrupted;
    sl_google_service *service = client->storage;
    SL_TRY(sl_google_service_authorize(service, err));
    SL_AUTO_FREE char *stream = sl_format("%s/streams/_default", table->path);
    SL_AUTO_FREE char *routing = connection_routing("name", stream);
    Google__Cloud__Bigquery__Storage__V1__GetWriteStreamRequest message =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__GET_WRITE_STREAM_REQUEST__INIT;
    message.name = stream;
    sl_rpc_request request = sl_google_service_request(service, STORAGE_METHOD("GetWriteStream"),
                                                       &message.base, routing);
    SL_AUTO(sl_blocking_client_free)
    sl_blocking_client calls = sl_blocking_client_make(&service->endpoint, &never_interrupted);
    sl_rpc_status status;
    SL_TRY(
        sl_blocking_call(&calls, &request, STORAGE_TIMEOUT_MS, ignore_reply, NULL, &status, err));
    /* BigQuery may deny a request about a table that does not exist. */
    if (status.code == GRPC_STATUS_OK || status.code == GRPC_STATUS_NOT_FOUND ||
        (status.code == GRPC_STATUS_PERMISSION_DENIED && table->resource == NULL))
        return SL_OK;
    sl_rpc_status_hide_token(&status, service->token.access_token);
    return sl_fail(err, sl_rpc_is_transient(&status) ? SL_RETRY : SL_FATAL,
                   "the Storage Write API at %s: %s (%s)", service->endpoint.target,
                   sl_rpc_code_name(status.code), status.message);
}

sl_status check_sink(bigquery_context context, const sl_setup *setup, sl_error *err) {
    SL_AUTO(note_free) stream_note note = {0};
    SL_TRY(note_decode(setup->note, &note, err));
    SL_AUTO(client_close) bigquery_client client = {0};
    SL_TRY(client_open(&client, context, err));
    SL_AUTO(table_set_free) table_set tables = table_set_make(&client, setup);
    SL_TRY(table_set_confirm_dataset(&tables, err));
    size_t absent = 0;
    for (size_t i = 0; i < setup->tables.count; i++) {
        destination_table *table;
        size_t lacking;
        SL_TRY(check_table(&tables, i, &table, &lacking, err));
        bool must_update = lacking > 0 || table_needs_label(&tables, table);
        if (table->resource == NULL)
            absent++;
        else if (check_permissions(&client, table, must_update, err) != SL_OK)
            return sl_wrap(err, "table %s", table->path);
    }
    /* The API tells an account's permissions only on a table that exists. */
    if (absent > 0)
        context.host->log(context.host_context, SL_LOG_WARN,
                          "%zu of its tables would be created, and whether the account has "
                          "bigquery.tables.create is not checked",
                          absent);
    return tables.all.count > 0 ? check_storage_api(&client, tables.all.items[0], err) : SL_OK;
}
