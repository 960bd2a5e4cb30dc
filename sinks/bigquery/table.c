#include "table.h"

#include "base/json/document.h"
#include "base/text/shell_word.h"
#include "rules/names.h"

/* An attempt fails only if another task has changed the table, which leaves less to do. */
enum { MAX_ATTEMPTS = 8 };

table_set table_set_make(bigquery_client *client, const sl_setup *setup) {
    return (table_set){.client = client,
                       .setup = setup,
                       .writer =
                           sl_format("%s\n%s\n%s", setup->worker, setup->connector, setup->sink)};
}

static void table_free(destination_table *table) {
    SL_FOR_EACH (stream, &table->streams) {
        free((*stream)->name);
        free(*stream);
    }
    free((void *)table->streams.items);
    SL_FOR_EACH (plan, &table->plans)
        row_plan_free(plan);
    free(table->plans.items);
    descriptor_free(&table->descriptor);
    json_decref(table->resource);
    free(table->default_stream);
    free(table->path);
    free(table->id);
    free(table->source);
    free(table);
}

void table_set_free(table_set *set) {
    SL_FOR_EACH (table, &set->all)
        table_free(*table);
    free((void *)set->all.items);
    sl_map_free(&set->by_id);
    free(set->writer);
}

static const bigquery_config *config_of(const table_set *set) {
    return set->client->context.config;
}

/* No configured sink has a dot in its name. */
bool table_set_is_live(const table_set *set) {
    return strchr(set->setup->sink, '.') == NULL;
}

static sl_status fail_no_dataset(const table_set *set, sl_error *err) {
    dataset_name name = names_dataset(config_of(set));
    return sl_fail(err, SL_FATAL,
                   "dataset %s does not exist; correct `dataset`, or run CREATE SCHEMA `%.*s.%.*s`",
                   config_of(set)->dataset, SL_SPAN(name.project), SL_SPAN(name.dataset));
}

sl_status table_set_confirm_dataset(table_set *set, sl_error *err) {
    /* An account with grants on single tables may not read the dataset, and need not. */
    rest_request request = {.path = "", .accepted = {HTTP_NOT_FOUND, HTTP_FORBIDDEN}};
    SL_AUTO(rest_reply_free) rest_reply reply = {0};
    if (rest_send(set->client, &request, &reply, err) != SL_OK)
        return sl_wrap(err, "read dataset %s", config_of(set)->dataset);
    return reply.status == HTTP_NOT_FOUND ? fail_no_dataset(set, err) : SL_OK;
}

/* Sends a request about the table, and takes a successful reply as its resource. */
static sl_status ask(table_set *set, destination_table *table, const char *action,
                     const rest_request *request, long *status, sl_error *err) {
    SL_AUTO(rest_reply_free) rest_reply reply = {0};
    if (rest_send(set->client, request, &reply, err) != SL_OK)
        return sl_wrap(err, "%s table %s", action, table->path);
    *status = reply.status;
    json_decref(table->resource);
    table->resource = json_incref(reply.body);
    return SL_OK;
}

static sl_status fetch(table_set *set, destination_table *table, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("/tables/%s", table->id);
    rest_request request = {
        .path = path, .permission = "bigquery.tables.get", .accepted = {HTTP_NOT_FOUND}};
    long status;
    return ask(set, table, "read", &request, &status, err);
}

sl_status table_set_find(table_set *set, const char *source, destination_table **found,
                         sl_error *err) {
    const bigquery_config *config = config_of(set);
    SL_AUTO_FREE char *id = names_table(config, source);
    destination_table *table = *found = sl_map_get(&set->by_id, sl_text(id));
    if (table != NULL && strcmp(table->source, source) != 0)
        return sl_fail(err, SL_FATAL,
                       "tables %s and %s would both go to %s. Put {table} in `table`; or leave one "
                       "out with exclude_tables, and give it a sink of its own",
                       table->source, source, id);
    if (table != NULL)
        return SL_OK;
    if (strlen(id) > BIGQUERY_MAX_TABLE_ID_BYTES)
        return sl_fail(err, SL_FATAL,
                       "table %s would have a name of over %d bytes; shorten `table`", source,
                       BIGQUERY_MAX_TABLE_ID_BYTES);
    table = *found = *SL_PUSH(&set->all) = sl_alloc(sizeof *table);
    *table = (destination_table){.source = sl_strdup(source),
                                 .id = sl_strdup(id),
                                 .path = sl_format("%s/tables/%s", config->dataset, id),
                                 .descriptor.is_changelog = config->mode == MODE_CHANGELOG};
    if (config->mode == MODE_UPSERT)
        table->default_stream = sl_format("%s/streams/_default", table->path);
    sl_map_add(&set->by_id, sl_text(table->id), table);
    return fetch(set, table, err);
}

static char *backfill_command(const table_set *set, const destination_table *table) {
    SL_AUTO_FREE char *connector = sl_shell_word(set->setup->connector);
    SL_AUTO_FREE char *source = sl_shell_word(table->source);
    return sl_format("`spanline connectors backfill %s --tables %s`", connector, source);
}

static sl_status fail_deleted(const table_set *set, const destination_table *table, sl_error *err) {
    SL_AUTO_FREE char *command = backfill_command(set, table);
    return sl_fail(err, SL_FATAL,
                   "table %s was deleted while in use. Restore it; or restart the connector to "
                   "start with an empty one%s, and fill that with %s",
                   table->path,
                   table->descriptor.is_changelog
                       ? " (with skip_lost_streams = true, if it then finds a stream gone)"
                       : "",
                   command);
}

void table_warn_of_lost_rows(const table_set *set, const destination_table *table) {
    const bigquery_context *context = &set->client->context;
    SL_AUTO_FREE char *command = backfill_command(set, table);
    context->host->log(context->host_context, SL_LOG_WARN,
                       "table %s did not exist, though this connector has run before. If it was "
                       "deleted, or `dataset` or `table` has changed, fill it with %s",
                       table->path, command);
}

sl_status table_confirm(table_set *set, destination_table *table, sl_error *err) {
    SL_TRY(fetch(set, table, err));
    return table->resource != NULL ? SL_OK : fail_deleted(set, table, err);
}

/* *wanted is the table as it should be. The fit borrows from it. Owns: the caller, on failure too.
 */
static sl_status plan_changes(const table_set *set, const destination_table *table,
                              const sl_table_schema *schema, json_t **wanted, table_fit *fit,
                              sl_error *err) {
    const bigquery_config *config = config_of(set);
    if (table->resource == NULL && table->plans.count > 0)
        return fail_deleted(set, table, err);
    if (table->resource == NULL && !config->create_tables)
        return sl_fail(err, SL_FATAL,
                       "table %s does not exist; create it, set create_tables = true, or leave %s "
                       "out with exclude_tables",
                       table->path, table->source);
    *wanted = table->resource != NULL
                  ? json_deep_copy(table->resource)
                  : layout_new_table(config, table->id, schema, set->setup->source, set->writer);
    SL_TRY(layout_check_source(config, table->id, *wanted, set->setup->source, err));
    return layout_fit(config, table->id, *wanted, schema, fit, err);
}

sl_status table_check(const table_set *set, const destination_table *table,
                      const sl_table_schema *schema, table_fit *fit, sl_error *err) {
    json_auto_t *wanted = NULL;
    return plan_changes(set, table, schema, &wanted, fit, err);
}

static sl_status create(table_set *set, destination_table *table, const json_t *wanted,
                        sl_error *err) {
    const bigquery_context *context = &set->client->context;
    rest_request request = {.path = "/tables",
                            .body = wanted,
                            .permission = "bigquery.tables.create",
                            .accepted = {HTTP_CONFLICT, HTTP_NOT_FOUND}};
    long status;
    SL_TRY(ask(set, table, "create", &request, &status, err));
    if (table->resource == NULL)
        return status == HTTP_NOT_FOUND ? fail_no_dataset(set, err) : fetch(set, table, err);
    context->host->log(context->host_context, SL_LOG_INFO, "created table %s", table->path);
    return SL_OK;
}

static sl_status widen(table_set *set, destination_table *table, const json_t *wanted,
                       const sl_string_list *added, sl_error *err) {
    const bigquery_context *context = &set->client->context;
    SL_AUTO_FREE char *path = sl_format("/tables/%s", table->id);
    json_auto_t *body = json_pack("{s:O}", "schema", json_object_get(wanted, "schema"));
    rest_request request = {.method = "PATCH",
                            .path = path,
                            .body = body,
                            .etag = sl_member_text(wanted, "etag"),
                            .permission = "bigquery.tables.update",
                            .accepted = {HTTP_PRECONDITION_FAILED, HTTP_NOT_FOUND}};
    SL_AUTO_FREE char *action = sl_format("add column %s to", added->items[0]);
    long status;
    SL_TRY(ask(set, table, action, &request, &status, err));
    if (table->resource == NULL)
        return table_confirm(set, table, err);
    SL_FOR_EACH (name, added)
        context->host->log(context->host_context, SL_LOG_INFO, "added column %s to table %s", *name,
                           table->path);
    return SL_OK;
}

bool table_needs_label(const table_set *set, const destination_table *table) {
    return table->descriptor.is_changelog && table->resource != NULL && table_set_is_live(set) &&
           !layout_is_written_by(table->resource, set->writer);
}

static sl_status label(table_set *set, destination_table *table, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("/tables/%s", table->id);
    json_auto_t *body = layout_writer_patch(set->writer);
    rest_request request = {
        .method = "PATCH", .path = path, .body = body, .permission = "bigquery.tables.update"};
    long status;
    return ask(set, table, "label", &request, &status, err);
}

/* Either adds the schema's plan, or changes the table for the next attempt to look at. */
static sl_status try_to_prepare(table_set *set, destination_table *table,
                                const sl_table_schema *schema, sl_error *err) {
    json_auto_t *wanted = NULL;
    SL_AUTO(table_fit_free) table_fit fit = {0};
    SL_TRY(plan_changes(set, table, schema, &wanted, &fit, err));
    if (table->resource == NULL)
        return create(set, table, wanted, err);
    if (fit.added.count > 0)
        return widen(set, table, wanted, &fit.added, err);
    if (table->plans.count == 0 && table_needs_label(set, table))
        SL_TRY(label(set, table, err));
    *SL_PUSH(&table->plans) = row_plan_make(schema, &fit, &table->descriptor);
    return SL_OK;
}

sl_status table_prepare(table_set *set, destination_table *table, const sl_table_schema *schema,
                        const row_plan **plan, sl_error *err) {
    for (int attempts = 0;; attempts++) {
        for (size_t i = table->plans.count; i-- > 0;) {
            *plan = &table->plans.items[i];
            if ((*plan)->schema == schema)
                return SL_OK;
        }
        if (attempts == MAX_ATTEMPTS)
            return sl_fail(err, SL_RETRY, "table %s keeps changing while its columns are added",
                           table->path);
        SL_TRY(try_to_prepare(set, table, schema, err));
    }
}
