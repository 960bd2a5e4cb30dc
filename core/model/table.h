/* Tables as a source's catalogue describes them. Thread: one writer, then any number of readers. */
#pragma once

#include "base/text/timestamp.h"
#include "model/column.h"

typedef struct sl_table_info {
    char *name; /* As its records have it. */
    /* Those that the source reads, in the table's order. None if the catalogue hides them. */
    sl_columns columns;
} sl_table_info;

/* Owns its tables. A zeroed one is empty. */
typedef SL_VECTOR(sl_table_info) sl_table_list;

void sl_table_list_free(sl_table_list *tables);
/* NULL if absent. */
const sl_table_info *sl_table_list_find(const sl_table_list *tables, const char *name);

/* A stream's tables as they were at one time. A zeroed one is empty. */
typedef struct sl_table_survey {
    sl_time time;
    sl_table_list tables;
    bool has_every_table; /* The stream is FOR ALL, and the catalogue can hide no table. */
    bool is_too_old;      /* The time is past version retention, and there are no tables. */
} sl_table_survey;

static inline void sl_table_survey_free(sl_table_survey *survey) {
    sl_table_list_free(&survey->tables);
    *survey = (sl_table_survey){0};
}
