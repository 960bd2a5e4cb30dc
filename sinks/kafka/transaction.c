#include "transaction.h"

#include <inttypes.h>

#include "base/os/clock.h"

sl_status transaction_fence(kafka_transaction *transaction, kafka_producer *producer,
                            sl_error *err) {
    kafka_client *client = producer->client;
    transaction->timeout_ms = properties_number(client->kafka.handle, "transaction.timeout.ms");
    if (sl_kafka_transaction_run(&transaction->state, &client->kafka, rd_kafka_init_transactions,
                                 err) != SL_OK)
        return sl_wrap(err, "start transactions as %s", client->context->writer);
    return SL_OK;
}

sl_status transaction_begin(kafka_transaction *transaction, kafka_producer *producer,
                            sl_error *err) {
    if (sl_kafka_transaction_begin(&transaction->state, &producer->client->kafka, err) != SL_OK)
        return sl_wrap(err, "begin a transaction");
    return SL_OK;
}

sl_status transaction_keep_pace(kafka_transaction *transaction, kafka_producer *producer,
                                sl_error *err) {
    const kafka_client *client = producer->client;
    while (client->unreported > 0 && client->sent_bytes - client->reported_bytes >
                                         pace_allowance(&transaction->pace, client->reported_bytes,
                                                        transaction->timeout_ms, sl_clock_ms()))
        SL_TRY(producer_await_report(producer, err));
    return SL_OK;
}

sl_status transaction_commit(kafka_transaction *transaction, kafka_producer *producer,
                             sl_error *err) {
    if (sl_kafka_transaction_run(&transaction->state, &producer->client->kafka,
                                 rd_kafka_commit_transaction, err) != SL_OK)
        return sl_wrap(err, "commit a transaction");
    transaction->load = (transaction_load){0};
    return SL_OK;
}

void transaction_abandon(kafka_transaction *transaction, kafka_producer *producer) {
    if (!transaction->state.is_open)
        return;
    client_purge(producer->client);
    sl_kafka_transaction_abandon(&transaction->state, &producer->client->kafka);
}

bool transaction_is_due(const kafka_transaction *transaction, const learned_limits *learned,
                        int64_t now_ms) {
    return transaction->state.is_open &&
           (now_ms < learned->hurry_until_ms ||
            now_ms - transaction->state.began_ms >= transaction->timeout_ms / 3);
}

bool transaction_note_delay(const kafka_transaction *transaction, learned_limits *learned,
                            int64_t now_ms) {
    if (!transaction->state.is_open ||
        now_ms - transaction->state.began_ms < transaction->timeout_ms)
        return false;
    bool is_first = now_ms >= learned->hurry_until_ms;
    learned->hurry_until_ms = now_ms + LEARNED_LIFE_MS;
    return is_first;
}

sl_status transaction_judge_failure(const kafka_transaction *transaction, kafka_producer *producer,
                                    sl_error *err) {
    transaction_times times = {
        .began_ms = transaction->state.began_ms,
        .failed_ms = sl_clock_ms(),
        .timeout_ms = transaction->timeout_ms,
        .worked_ms =
            SL_MAX(producer->stored_ms, atomic_load(&producer->client->throttled_until_ms))};
    const transaction_load *load = &transaction->load;
    if (!overrun_note_failure(&producer->learned->overruns, load, times))
        return err->status;
    return sl_fail(
        err, SL_FATAL,
        "transaction %s, committed at %s, has %" PRIu64 " changes, and in %d attempts the brokers "
        "did not take those of that time within transaction.timeout.ms (%" PRId64 "). Commit "
        "order never splits them, so none was delivered. Raise transaction.timeout.ms in "
        "properties, as far as the brokers' transaction.max.timeout.ms%s",
        load->largest_id, sl_time_format(load->largest_micros * SL_MICROSECOND).text,
        load->largest_count, OVERRUN_MAX_ATTEMPTS, transaction->timeout_ms,
        load->write_count > 1 ? "; or set order = \"row\" until it has passed" : "");
}
