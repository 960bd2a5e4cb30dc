/* Chooses the files to read back, and reads them in name order, which keeps each row's records in
 * order. It holds the names of all those files. Thread: any. */
#pragma once

#include "recovery.h"

/* For `spanline plugin-test`: visits one writer's finished files, as a consumer would. */
SL_MUST_USE sl_status read_back(const writer_context *context, sl_visitor *visit, void *state,
                                sl_error *err);

/* For `spanline verify`: gives the finished files of all the sink's tasks, and what the notes cover
 * of their files in progress. */
SL_MUST_USE sl_status read_delivered(const writer_context *context, const sl_setup *setup,
                                     const sl_delivered_reader *reader, sl_error *err);
