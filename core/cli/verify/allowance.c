#include "cli/verify/allowance.h"

#include "encode/pattern.h"

sl_allowance sl_allowance_make(const sl_sink_config *sink, const sl_table_version *table) {
    sl_allowance allowance = {.omitting_transactions = table->omitting_transactions};
    for (sl_operation operation = SL_INSERT; operation <= SL_DELETE; operation++)
        allowance.omitting[operation] =
            sink->operations & 1u << operation ? table->omitting[operation] : "operations";
    if (allowance.omitting[SL_DELETE] == NULL && sink->exclude_system_deletes && table->may_expire)
        allowance.omitting[SL_DELETE] = "exclude_system_deletes";
    if (sink->exclude_tags.count > 0)
        allowance.omitting_transactions = "exclude_tags";
    if (sl_column_matches_any(sink->format_config.update_columns, table->info.name, NULL))
        allowance.update_columns = sink->format_config.update_columns;
    return allowance;
}

const char *sl_allowance_for_row(const sl_allowance *allowance, sl_difference_kind kind) {
    return allowance->omitting[kind == SL_MISSING ? SL_INSERT : SL_DELETE];
}

const char *sl_allowance_for_cell(const sl_allowance *allowance, const char *table,
                                  const sl_column *column, uint64_t found) {
    if (allowance->omitting[SL_UPDATE] != NULL)
        return allowance->omitting[SL_UPDATE];
    if (allowance->update_columns.count > 0 &&
        !sl_column_matches_any(allowance->update_columns, table, column->name.data))
        return "update_columns";
    /* Without its insert, a row has only the columns that were updated since. */
    return found == SL_HASH_UNKNOWN ? allowance->omitting[SL_INSERT] : NULL;
}
