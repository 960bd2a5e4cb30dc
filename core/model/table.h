/* Tables as a source's catalogue describes them. Thread: one writer, then any number of readers. */
#pragma once

#include "model/column.h"

typedef struct sl_table_info {
    char *name; /* As its records have it. */
    /* Those that the source reads, in the table's order. None if the catalogue hides them. */
    sl_columns columns;
} sl_table_info;

/* Owns its tables. A zeroed one is empty. */
typedef SL_VECTOR(sl_table_info) sl_table_list;

void sl_table_list_free(sl_table_list *tables);
