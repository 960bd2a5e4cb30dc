/* What one run writes to a sink with commit order. It fails the test as soon as a promise is
 * broken. */
#pragma once

#include "model/change.h"
#include "sink_model.h"

/* A zeroed one has had nothing. */
typedef struct model_order {
    model_message last; /* Of the changes. */
    sl_transaction_place last_place;
    sl_time after_rows; /* Just after the latest time that a row was read at. */
} model_order;

/* Adds an id that sorts a change among those of its commit time. The keys fall into two
 * transactions, so that each spans partitions. */
void model_order_add_id(sl_buffer *out, model_message change);

void model_order_take(model_order *order, model_message message, sl_transaction_place place);
/* At a commit, after which the sink has all that was taken. */
void model_order_check_commit(const model_order *order, const model_sink *sink);
