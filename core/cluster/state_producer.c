#include "cluster/state_producer.h"

#include "cluster/topic_cache.h"

static sl_status run(sl_state_producer *producer, sl_kafka_transaction_step *step, sl_error *err) {
    return sl_kafka_transaction_run(&producer->transaction, &producer->client, step, err);
}

static sl_status fail_unassigned(sl_error *err) {
    return sl_fail(err, SL_RETRY, "the task is no longer assigned to this worker");
}

/* The coordinator takes an offset only from a member of the current generation. *is_stale is set if
 * it did not, which a rebalance that left the task here causes too. */
static sl_status prove(sl_state_producer *producer, sl_membership *membership,
                       const sl_claim *claim, bool *is_stale, sl_error *err) {
    SL_TRY(sl_kafka_transaction_begin(&producer->transaction, &producer->client, err));
    rd_kafka_consumer_group_metadata_t *proof =
        sl_membership_proof(membership, claim->connector, claim->task, claim->assigned_of);
    if (proof == NULL)
        return fail_unassigned(err);
    SL_AUTO_FREE char *topic = sl_task_topic_name(sl_cluster_client_config(&producer->client),
                                                  claim->connector, claim->assigned_of);
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(offsets, topic, (int32_t)claim->task)->offset = 0;
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(
        producer->client.handle, offsets, proof, (int)producer->client.setup.timeout_ms);
    rd_kafka_topic_partition_list_destroy(offsets);
    rd_kafka_consumer_group_metadata_destroy(proof);
    *is_stale = error != NULL && rd_kafka_error_txn_requires_abort(error);
    return sl_kafka_outcome(&producer->client, error, err);
}

/* Repeats the proof while the group rebalances. Leaves its transaction open, for the first commit
 * to end. */
static sl_status confirm(sl_state_producer *producer, sl_membership *membership,
                         const sl_claim *claim, sl_kafka_deadline deadline, sl_error *err) {
    for (;;) {
        bool is_stale = false;
        sl_status status = prove(producer, membership, claim, &is_stale, err);
        if (status != SL_RETRY || !is_stale)
            return status;
        SL_TRY(run(producer, rd_kafka_abort_transaction, err));
        SL_TRY(sl_kafka_pause(&producer->client, deadline, err));
    }
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *report, void *client) {
    (void)handle;
    sl_state_producer *producer = ((sl_kafka *)client)->owner;
    if (producer->delivery_error == RD_KAFKA_RESP_ERR_NO_ERROR)
        producer->delivery_error = sl_kafka_delivery_error(report);
}

sl_status sl_state_producer_open(sl_state_producer *producer, const sl_cluster_config *config,
                                 sl_membership *membership, const sl_claim *claim, sl_error *err) {
    SL_AUTO_FREE char *prefix = sl_topic_cache_task_prefix(claim->connector, claim->task);
    SL_AUTO_FREE char *id = sl_format("%s-%.*s", config->group, (int)strlen(prefix) - 1, prefix);
    const sl_kafka_setting settings[] = {{"transactional.id", id},
                                         {"enable.idempotence", "true"},
                                         {"transaction.timeout.ms", "30000"},
                                         {"linger.ms", "5"},
                                         {"retry.backoff.ms", "10"},
                                         {NULL, NULL}};
    producer->topic = sl_topic_name(config, SL_TOPIC_STATE);
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    producer->client.owner = producer;
    SL_TRY(
        sl_cluster_client_open(&producer->client, config, RD_KAFKA_PRODUCER, conf, settings, err));
    sl_kafka_deadline deadline = sl_kafka_deadline_new(&producer->client, claim->interrupted);
    /* Without a connection, librdkafka would look for the coordinator only on a slow timer. */
    SL_TRY(sl_kafka_admin_find(&producer->client, producer->topic, deadline,
                               &(sl_kafka_topic_info){0}, err));
    if (claim->assigned_of > 0 &&
        !sl_membership_has(membership, claim->connector, claim->task, claim->assigned_of))
        return fail_unassigned(err);
    SL_TRY(run(producer, rd_kafka_init_transactions, err));
    return claim->assigned_of > 0 ? confirm(producer, membership, claim, deadline, err) : SL_OK;
}

void sl_state_producer_close(sl_state_producer *producer) {
    sl_kafka_transaction_abandon(&producer->transaction, &producer->client);
    sl_kafka_close(&producer->client);
    free(producer->topic);
}

sl_status sl_state_producer_write(sl_state_producer *producer, sl_bytes key, sl_bytes value,
                                  sl_error *err) {
    SL_TRY(sl_kafka_transaction_begin(&producer->transaction, &producer->client, err));
    return sl_cluster_client_send(&producer->client, producer->topic, key, value,
                                  sl_kafka_deadline_new(&producer->client, NULL), err);
}

sl_status sl_state_producer_commit(sl_state_producer *producer, sl_error *err) {
    sl_kafka *client = &producer->client;
    sl_kafka_deadline deadline = sl_kafka_deadline_new(client, NULL);
    while (rd_kafka_flush(client->handle, SL_KAFKA_SLICE_MS) != RD_KAFKA_RESP_ERR_NO_ERROR)
        SL_TRY(sl_kafka_keep_waiting(client, deadline, err));
    /* librdkafka itself fails the commit for any other error, and says more of it. */
    if (producer->delivery_error == RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE)
        return sl_kafka_fail(client, producer->delivery_error, NULL, err);
    return run(producer, rd_kafka_commit_transaction, err);
}
