#include "engine/tables/grant_check.h"

void sl_grant_check_free(sl_grant_check *check) {
    sl_table_survey_free(&check->survey);
    sl_string_list_free(&check->passed);
}

void sl_grant_check_prepare(sl_grant_check *check, sl_time time) {
    sl_grant_check_free(check);
    check->time = time;
    check->survey_failure.status =
        check->type->copies.survey(check->source, time, &check->survey, &check->survey_failure);
}

sl_status sl_grant_check_chunk(sl_grant_check *check, sl_chunk *chunk, sl_error *err) {
    const char *table = chunk->table;
    if (chunk->time != check->time)
        sl_grant_check_prepare(check, chunk->time);
    if (check->survey_failure.status != SL_OK) {
        *err = check->survey_failure;
        return err->status;
    }
    const sl_table_info *found = sl_table_list_find(&check->survey.tables, table);
    chunk->granted_columns = found != NULL ? found->columns.count : 0;
    if (found == NULL || sl_string_list_has(&check->passed, table))
        return SL_OK;
    SL_TRY(check->type->copies.check_table(check->source, found, err));
    sl_string_list_add(&check->passed, sl_text(table));
    return SL_OK;
}
