#include "model/table.h"

void sl_table_list_free(sl_table_list *tables) {
    SL_FOR_EACH (table, tables) {
        free(table->name);
        sl_columns_free(&table->columns);
    }
    free(tables->items);
    *tables = (sl_table_list){0};
}

const sl_table_info *sl_table_list_find(const sl_table_list *tables, const char *name) {
    SL_FOR_EACH (table, tables)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}
