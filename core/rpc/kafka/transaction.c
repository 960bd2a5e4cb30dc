#include "rpc/kafka/transaction.h"

#include "base/os/clock.h"

enum { ABANDON_MS = 1000 };

sl_status sl_kafka_transaction_begin(sl_kafka_transaction *transaction, sl_kafka *client,
                                     sl_error *err) {
    if (transaction->is_open)
        return SL_OK;
    SL_TRY(sl_kafka_outcome(client, rd_kafka_begin_transaction(client->handle), err));
    *transaction = (sl_kafka_transaction){.is_open = true, .began_ms = sl_clock_ms()};
    return SL_OK;
}

/* In one call, though that cannot be interrupted. librdkafka 2.0 offers to resume a call that has
 * timed out, but can then take one step's result for the next one's, and abort. Giving up is safe,
 * since the next producer reads what was committed. */
sl_status sl_kafka_transaction_run(sl_kafka_transaction *transaction, sl_kafka *client,
                                   sl_kafka_transaction_step *step, sl_error *err) {
    /* librdkafka allows no abort beside a commit that is under way. */
    transaction->is_open = false;
    sl_kafka_deadline deadline = sl_kafka_deadline_new(client, NULL);
    sl_status status = sl_kafka_outcome(client, step(client->handle, (int)deadline.span_ms), err);
    /* The wait's message says more of a timeout than librdkafka's. */
    if (status == SL_RETRY && sl_kafka_deadline_has_passed(deadline))
        return sl_kafka_keep_waiting(client, deadline, err);
    return status;
}

void sl_kafka_transaction_abandon(sl_kafka_transaction *transaction, sl_kafka *client) {
    if (transaction->is_open)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(client->handle, ABANDON_MS));
    transaction->is_open = false;
}
