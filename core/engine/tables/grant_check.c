#include "engine/tables/grant_check.h"

static void forget_survey(sl_grant_check *check) {
    sl_table_survey_free(&check->survey);
    sl_string_list_free(&check->passed);
}

void sl_grant_check_free(sl_grant_check *check) {
    forget_survey(check);
    sl_string_list_free(&check->refused);
}

void sl_grant_check_prepare(sl_grant_check *check, sl_time time) {
    forget_survey(check);
    check->time = time;
    check->survey_failure.status =
        check->type->copies.survey(check->source, time, &check->survey, &check->survey_failure);
}

static sl_status check_against_survey(sl_grant_check *check, sl_chunk *chunk, sl_error *err) {
    if (check->survey_failure.status != SL_OK) {
        *err = check->survey_failure;
        return err->status;
    }
    const sl_table_info *found = sl_table_list_find(&check->survey.tables, chunk->table);
    chunk->granted_columns = found != NULL ? found->columns.count : 0;
    if (found == NULL || sl_string_list_has(&check->passed, chunk->table))
        return SL_OK;
    sl_status status = check->type->copies.check_table(check->source, found, err);
    if (status == SL_OK)
        sl_string_list_add(&check->passed, sl_text(chunk->table));
    else if (!sl_string_list_has(&check->refused, chunk->table))
        sl_string_list_add(&check->refused, sl_text(chunk->table));
    return status;
}

sl_status sl_grant_check_chunk(sl_grant_check *check, sl_chunk *chunk, sl_error *err) {
    if (chunk->time != check->time)
        sl_grant_check_prepare(check, chunk->time);
    bool is_in_doubt = sl_string_list_has(&check->refused, chunk->table) &&
                       !sl_string_list_has(&check->passed, chunk->table);
    SL_TRY(check_against_survey(check, chunk, err));
    if (!is_in_doubt)
        return SL_OK;
    /* The grant may have come back since the survey, which then lacks the columns that it hid. */
    sl_grant_check_prepare(check, chunk->time);
    return check_against_survey(check, chunk, err);
}
