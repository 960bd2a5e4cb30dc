#include "spanner/stream/lasting_tables.h"

#include "spanner/client/failure.h"
#include "spanner/client/table_rows.h"

/* A row for each table without a policy, with its parent or ''. Then one for each foreign key, with
 * the table that it refers to. The first column tells which. Spanner lets a table's rows expire
 * only if the foreign keys that refer to it cascade. */
static const char query[] =
    "SELECT 'table', table_schema, table_name, table_schema, COALESCE(parent_table_name, '') "
    "FROM information_schema.tables WHERE row_deletion_policy_expression IS NULL "
    "UNION ALL SELECT 'key', c.table_schema, c.table_name, p.table_schema, p.table_name "
    "FROM information_schema.referential_constraints r "
    "JOIN information_schema.table_constraints c ON c.constraint_schema = r.constraint_schema "
    "AND c.constraint_name = r.constraint_name "
    "JOIN information_schema.table_constraints p ON p.constraint_schema = "
    "r.unique_constraint_schema "
    "AND p.constraint_name = r.unique_constraint_name";

typedef struct cascades {
    const char *default_schema;
    sl_string_list *lasting;
    sl_string_list children, parents; /* In pairs. */
} cascades;

static void cascades_free(cascades *self) {
    sl_string_list_free(&self->children);
    sl_string_list_free(&self->parents);
}

static void add_name(const cascades *self, sl_string_list *names, sl_value schema, sl_value table) {
    SL_AUTO_FREE char *schema_name = sl_bytes_dup(schema.bytes);
    SL_AUTO_FREE char *table_name = sl_bytes_dup(table.bytes);
    *SL_PUSH(names) = sl_table_name(schema_name, table_name, self->default_schema);
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    enum { KIND, SCHEMA, TABLE, PARENT_SCHEMA, PARENT, COUNT };
    cascades *self = context;
    sl_value values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        if (!sl_row_next(&row, &values[i]))
            return sl_fail(err, SL_FATAL, "INFORMATION_SCHEMA gave a row that is too short");
    if (sl_bytes_equal(values[KIND].bytes, SL_LITERAL("table")))
        add_name(self, self->lasting, values[SCHEMA], values[TABLE]);
    if (values[PARENT].bytes.size > 0) {
        add_name(self, &self->children, values[SCHEMA], values[TABLE]);
        add_name(self, &self->parents, values[PARENT_SCHEMA], values[PARENT]);
    }
    return SL_OK;
}

static bool has_expiring_parent(const cascades *self, const char *table) {
    for (size_t i = 0; i < self->children.count; i++)
        if (strcmp(self->children.items[i], table) == 0 &&
            !sl_string_list_has(self->lasting, self->parents.items[i]))
            return true;
    return false;
}

/* Gives whether it removed any. */
static bool remove_children_of_expiring(cascades *self) {
    sl_string_list *lasting = self->lasting;
    size_t count = lasting->count;
    for (size_t i = count; i-- > 0;)
        if (has_expiring_parent(self, lasting->items[i])) {
            free(lasting->items[i]);
            lasting->items[i] = lasting->items[--lasting->count];
        }
    return lasting->count < count;
}

sl_status sl_stream_find_lasting_tables(sl_source *stream, sl_time time, sl_string_list *names,
                                        sl_error *err) {
    static const sl_result_handler handler = {sl_result_ignore_metadata, on_row};
    SL_AUTO(cascades_free)
    cascades self = {stream->dialect == SL_DIALECT_POSTGRESQL ? "public" : "", .lasting = names};
    sl_rpc_status status;
    SL_TRY(sl_spanner_run(stream->client, &(sl_statement){.sql = query, .read_time = time},
                          &handler, &self, &status, err));
    if (status.code != GRPC_STATUS_OK && sl_spanner_fail(&status, err) == SL_RETRY)
        return SL_RETRY;
    while (remove_children_of_expiring(&self))
        continue;
    return SL_OK;
}
