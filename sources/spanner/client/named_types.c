#include "spanner/client/named_types.h"

#include "spanner/client/failure.h"
#include "spanner/client/key_set.h"
#include "spanner/client/result_columns.h"
#include "spanner/client/result_metadata.h"

static bool has_bare_name(const sl_column *column) {
    return column->type.code == SL_TYPE_UNKNOWN && !column->is_write_only &&
           strpbrk(column->type_json.data, "`.") != NULL;
}

static sl_status read_types(void *context, sl_bytes metadata, sl_error *err) {
    sl_columns *read = context;
    sl_columns_free(read);
    return sl_struct_type_columns(sl_result_metadata_row_type(metadata), read)
               ? SL_OK
               : sl_fail(err, SL_FATAL, "the reply's type is damaged; check the endpoint");
}

static void take_types(sl_columns *columns, sl_columns read) {
    SL_AUTO_FREE sl_column *items = sl_alloc(columns->count * sizeof *items);
    for (size_t i = 0; i < columns->count; i++) {
        items[i] = columns->items[i];
        const sl_column *typed = sl_columns_find(read, items[i].name);
        if (typed != NULL) {
            items[i].type = typed->type;
            items[i].type_json = typed->type_json;
        }
    }
    sl_columns resolved = sl_columns_copy(sl_columns_make(items, columns->count));
    sl_columns_free(columns);
    *columns = resolved;
}

sl_status sl_named_types_resolve(sl_spanner *client, sl_table_info *table, sl_time time,
                                 sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    for (size_t i = 0; i < table->columns.count; i++)
        if (has_bare_name(&table->columns.items[i]))
            sl_string_list_add(&names, table->columns.items[i].name);
    if (names.count == 0)
        return SL_OK;

    SL_AUTO(sl_buffer_free) sl_buffer no_keys = {0};
    SL_ASSERT(sl_key_set_add(&no_keys, NULL, 0, (sl_columns){0}));
    sl_key_read read = {table->name,
                        {(const char *const *)names.items, names.count},
                        .key_set = sl_buffer_bytes(&no_keys)};
    static const sl_result_handler handler = {read_types, sl_result_ignore_row};
    SL_AUTO(sl_columns_free) sl_columns typed = {0};
    sl_rpc_status status;
    SL_TRY(sl_spanner_run(client, &(sl_statement){.key_read = &read, .read_time = time}, &handler,
                          &typed, &status, err));
    if (status.code != GRPC_STATUS_OK && sl_spanner_fail(&status, err) == SL_RETRY)
        return sl_wrap(err, "read the types of table %s", table->name);
    take_types(&table->columns, typed);
    return SL_OK;
}
