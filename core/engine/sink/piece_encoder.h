/* Encodes, for one sink, the remainders of records that were too large to be queued encoded
 * (queue/batch.h). It holds one piece at a time. A sink runner commits only between batches, so a
 * record is still delivered whole or not at all. Thread: the sink runner's. */
#pragma once

#include "engine/reader/batch_builder.h"

typedef struct sl_piece_encoder sl_piece_encoder;

/* The setup and the sink outlive it. Owns: the caller frees it. */
sl_piece_encoder *sl_piece_encoder_new(const sl_batch_builder_setup *setup,
                                       const sl_sink_config *sink, size_t piece_bytes);
void sl_piece_encoder_free(sl_piece_encoder *self);

/* The records' extents are within the batch's bytes. The list may be empty. It may be changed, but
 * not added to. */
typedef sl_status sl_piece_taker(void *context, const sl_record_batch *batch,
                                 sl_encoded_list *records, sl_error *err);

/* Has some of a batch's records taken in order, with each remainder replaced by its records. If the
 * batch has no remainders, `self` may be NULL. */
SL_MUST_USE sl_status sl_piece_encoder_expand(sl_piece_encoder *self, const sl_record_batch *batch,
                                              sl_encoded *records, size_t count,
                                              sl_piece_taker *take, void *context, sl_error *err);
