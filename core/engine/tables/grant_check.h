/* Checks that all that the stream sends of a table can still be read, once for each time that rows
 * are read at. Thread: the task's. */
#pragma once

#include "model/source.h"

/* Start with the first two members, which must outlive it. */
typedef struct sl_grant_check {
    const sl_source_type *type;
    sl_source *source;

    sl_string_list refused; /* The tables that have ever failed the check. */
    /* For the last time that was asked about. */
    sl_time time;
    sl_table_survey survey;
    sl_error survey_failure; /* Its status is SL_OK if there was none. */
    sl_string_list passed;
} sl_grant_check;

void sl_grant_check_free(sl_grant_check *check);

/* Reads the catalogue ahead of the checks for that time. May block. */
void sl_grant_check_prepare(sl_grant_check *check, sl_time time);
/* Sets its granted_columns. A table that the stream did not have at its time passes. May block. */
SL_MUST_USE sl_status sl_grant_check_chunk(sl_grant_check *check, sl_chunk *chunk, sl_error *err);
