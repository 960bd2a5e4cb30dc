#include "transaction.h"

#include "base/os/clock.h"

enum { ABANDON_WAIT_MS = 1000 };

/* Takes the error, which may be NULL. */
static sl_status outcome(const kafka_client *client, rd_kafka_error_t *error, sl_error *err) {
    if (error == NULL)
        return SL_OK;
    sl_status status =
        client_fail(client, rd_kafka_error_code(error), rd_kafka_error_string(error), err);
    rd_kafka_error_destroy(error);
    return status;
}

/* In one call, though that cannot be interrupted. librdkafka 2.0 offers to resume a call that has
 * timed out, but can then take one step's result for the next one's, and abort. Giving up is safe,
 * since the producer is then destroyed and the next one asks the brokers what was committed. */
static sl_status complete(kafka_client *client, rd_kafka_error_t *(*step)(rd_kafka_t *, int),
                          sl_error *err) {
    int64_t deadline_ms = client_deadline(client);
    sl_status status =
        outcome(client, step(client->handle, (int)client->site->config->timeout_ms), err);
    /* Its message says more of a timeout. */
    if (status == SL_RETRY && sl_clock_ms() >= deadline_ms)
        return client_keep_waiting(client, deadline_ms, err);
    return status;
}

sl_status transaction_fence(kafka_transaction *transaction, kafka_producer *producer,
                            sl_error *err) {
    kafka_client *client = producer->client;
    transaction->timeout_ms = properties_number(client->handle, "transaction.timeout.ms");
    if (complete(client, rd_kafka_init_transactions, err) != SL_OK)
        return sl_wrap(err, "start transactions as %s", client->site->writer);
    return SL_OK;
}

sl_status transaction_begin(kafka_transaction *transaction, kafka_producer *producer,
                            sl_error *err) {
    if (transaction->is_open)
        return SL_OK;
    kafka_client *client = producer->client;
    if (outcome(client, rd_kafka_begin_transaction(client->handle), err) != SL_OK)
        return sl_wrap(err, "begin a transaction");
    transaction->is_open = true;
    transaction->began_ms = sl_clock_ms();
    return SL_OK;
}

sl_status transaction_commit(kafka_transaction *transaction, kafka_producer *producer,
                             sl_error *err) {
    SL_TRY(producer_drain(producer, err));
    /* librdkafka allows no abort beside a commit that is under way. */
    transaction->is_open = false;
    if (complete(producer->client, rd_kafka_commit_transaction, err) != SL_OK)
        return sl_wrap(err, "commit a transaction");
    return SL_OK;
}

void transaction_abandon(kafka_transaction *transaction, kafka_producer *producer) {
    if (!transaction->is_open)
        return;
    transaction->is_open = false;
    client_purge(producer->client);
    rd_kafka_error_destroy(rd_kafka_abort_transaction(producer->client->handle, ABANDON_WAIT_MS));
}

bool transaction_is_due(const kafka_transaction *transaction, const writer_lessons *lessons,
                        int64_t now_ms) {
    return transaction->is_open && (now_ms < lessons->hurry_until_ms ||
                                    now_ms - transaction->began_ms >= transaction->timeout_ms / 3);
}

bool transaction_note_delay(const kafka_transaction *transaction, writer_lessons *lessons,
                            int64_t now_ms) {
    if (!transaction->is_open || now_ms - transaction->began_ms < transaction->timeout_ms)
        return false;
    bool is_news = now_ms >= lessons->hurry_until_ms;
    lessons->hurry_until_ms = now_ms + LESSON_LIFE_MS;
    return is_news;
}
