#include "cluster/state_producer.h"

#include "base/os/clock.h"
#include "cluster/topic_cache.h"

enum { ABANDON_MS = 1000, RECHECK_MS = 50 };

/* In one call: librdkafka 2.0 can confuse the steps of one that is resumed after a timeout, and
 * abort. Giving up is safe, since the next pen reads what was committed. */
static sl_status complete(sl_state_producer *producer, rd_kafka_error_t *(*step)(rd_kafka_t *, int),
                          sl_error *err) {
    sl_patience patience = sl_patience_new(NULL);
    sl_status status = sl_kafka_outcome(&producer->producer,
                                        step(producer->producer.handle, SL_KAFKA_TIMEOUT_MS), err);
    if (status == SL_RETRY && sl_clock_ms() >= patience.deadline_ms)
        return sl_kafka_keep_waiting(&producer->producer, patience, err);
    return status;
}

static sl_status begin(sl_state_producer *producer, sl_error *err) {
    if (!producer->in_transaction)
        SL_TRY(sl_kafka_outcome(&producer->producer,
                                rd_kafka_begin_transaction(producer->producer.handle), err));
    producer->in_transaction = true;
    return SL_OK;
}

static sl_status end(sl_state_producer *producer, rd_kafka_error_t *(*how)(rd_kafka_t *, int),
                     sl_error *err) {
    producer->in_transaction = false;
    return complete(producer, how, err);
}

static sl_status fail_unassigned(sl_error *err) {
    return sl_fail(err, SL_RETRY, "the task is no longer assigned to this worker");
}

/* The coordinator takes an offset only from a member of the current generation. *is_stale is set if
 * it did not, which a rebalance that left the task here causes too. */
static sl_status prove(sl_state_producer *producer, sl_membership *membership,
                       const sl_claim *claim, bool *is_stale, sl_error *err) {
    SL_TRY(begin(producer, err));
    rd_kafka_consumer_group_metadata_t *proof =
        sl_membership_proof(membership, claim->connector, claim->task, claim->assigned_of);
    if (proof == NULL)
        return fail_unassigned(err);
    SL_AUTO_FREE char *topic =
        sl_task_topic_name(producer->producer.config, claim->connector, claim->assigned_of);
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(offsets, topic, (int32_t)claim->task)->offset = 0;
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(
        producer->producer.handle, offsets, proof, SL_KAFKA_TIMEOUT_MS);
    rd_kafka_topic_partition_list_destroy(offsets);
    rd_kafka_consumer_group_metadata_destroy(proof);
    *is_stale = error != NULL && rd_kafka_error_txn_requires_abort(error);
    return sl_kafka_outcome(&producer->producer, error, err);
}

/* Leaves its transaction open, for the first commit to end. */
static sl_status confirm(sl_state_producer *producer, sl_membership *membership,
                         const sl_claim *claim, sl_patience patience, sl_error *err) {
    for (;;) {
        bool is_stale = false;
        sl_status status = prove(producer, membership, claim, &is_stale, err);
        if (status != SL_RETRY || !is_stale)
            return status;
        SL_TRY(end(producer, rd_kafka_abort_transaction, err));
        rd_kafka_poll(producer->producer.handle, RECHECK_MS);
        SL_TRY(sl_kafka_keep_waiting(&producer->producer, patience, err));
    }
}

sl_status sl_state_producer_open(sl_state_producer *producer, const sl_cluster_config *config,
                                 sl_membership *membership, const sl_claim *claim, sl_error *err) {
    SL_AUTO_FREE char *prefix = sl_task_prefix(claim->connector, claim->task);
    SL_AUTO_FREE char *id = sl_format("%s-%.*s", config->group, (int)strlen(prefix) - 1, prefix);
    const sl_kafka_setting settings[] = {{"transactional.id", id},
                                         {"enable.idempotence", "true"},
                                         {"transaction.timeout.ms", "30000"},
                                         {"linger.ms", "5"},
                                         {"retry.backoff.ms", "10"},
                                         {NULL, NULL}};
    sl_patience patience = sl_patience_new(claim->interrupted);
    producer->topic = sl_topic_name(config, SL_TOPIC_STATE);
    SL_TRY(sl_kafka_open(&producer->producer, config, RD_KAFKA_PRODUCER, rd_kafka_conf_new(),
                         settings, err));
    /* Without a connection, librdkafka would look for the coordinator only on a slow timer. */
    bool exists;
    SL_TRY(sl_topic_find(&producer->producer, producer->topic, patience, &exists, err));
    if (claim->assigned_of > 0 &&
        !sl_membership_has(membership, claim->connector, claim->task, claim->assigned_of))
        return fail_unassigned(err);
    SL_TRY(complete(producer, rd_kafka_init_transactions, err));
    return claim->assigned_of > 0 ? confirm(producer, membership, claim, patience, err) : SL_OK;
}

void sl_state_producer_close(sl_state_producer *producer) {
    /* One brief try, so that readers need not wait for the timeout. */
    if (producer->in_transaction)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(producer->producer.handle, ABANDON_MS));
    sl_kafka_close(&producer->producer);
    free(producer->topic);
}

sl_status sl_state_producer_write(sl_state_producer *producer, sl_bytes key, sl_bytes value,
                                  sl_error *err) {
    SL_TRY(begin(producer, err));
    return sl_kafka_send(&producer->producer, producer->topic, key, value, sl_patience_new(NULL),
                         err);
}

sl_status sl_state_producer_commit(sl_state_producer *producer, sl_error *err) {
    rd_kafka_poll(producer->producer.handle, 0); /* Or its errors would pile up. */
    return end(producer, rd_kafka_commit_transaction, err);
}
