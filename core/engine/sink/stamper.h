/* Tells a sink's consumers the low watermark, for a format that can: within each change, and by
 * stamps, which are records without a change that every table gets at an interval.
 *
 * It tells only the low watermark of the sink's last commit. All the tasks have committed every
 * change before that time, so whatever is written now comes after them, and no crash can lower it.
 * Thread: the sink runner's, unless stated. */
#pragma once

#include "engine/reader/batch_builder.h"

typedef struct sl_stamper sl_stamper;

/* All that the arguments point to outlives it. Owns: the caller. Thread: any. */
sl_stamper *sl_stamper_new(const sl_batch_builder_setup *setup, const sl_sink_config *sink,
                           sl_table_routes *routes);
/* Accepts NULL. Thread: any, after all other users are done. */
void sl_stamper_free(sl_stamper *stamper);

/* Copies those of the tables that the sink gets, in place of earlier ones. A stamper that is never
 * given any makes no stamps. Thread: any, concurrently. */
void sl_stamper_set_tables(sl_stamper *stamper, const sl_table_survey *survey);

typedef sl_status sl_stamp_writer(void *context, sl_record_batch *batch, sl_error *err);
/* Takes the low watermark of a checkpoint that has just been committed, and if stamps are due, has
 * them written. Each batch has one list. During a snapshot there is nothing to tell. */
SL_MUST_USE sl_status sl_stamper_follow_commit(sl_stamper *stamper, const sl_checkpoint *committed,
                                               sl_stamp_writer *write, void *context,
                                               sl_error *err);

/* Replaces the records by copies that have the low watermark, if there is one, since other sinks
 * may share their bytes. The copies last until the next call on the stamper. */
void sl_stamper_fill_in(sl_stamper *stamper, const sl_record_batch **batch,
                        sl_encoded_list **records);
