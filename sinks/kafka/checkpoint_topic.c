#include "checkpoint_topic.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "log_reader.h"

enum { MAX_KEY_SHOWN_BYTES = 100 };

static sl_status check_compacted(const kafka_context *context, const topic_facts *facts,
                                 sl_error *err) {
    return admin_require_compaction(context, context->config->checkpoint_topic, facts,
                                    "the position", "checkpoint_topic", err);
}

/* Owns its bytes. */
typedef struct held_entry {
    sl_buffer key, value;
    bool is_deleted;
} held_entry;

/* One writer's view of the topic. */
typedef struct topic_scan {
    const kafka_context *context;
    kafka_client *uncommitted; /* Sees past open transactions. */
    char *claim_key, *commit_key, *entry_prefix;
    SL_VECTOR(held_entry) held; /* Read since the last end of a commit. */
    sl_buffer last_claim;
} topic_scan;

static topic_scan scan_new(const kafka_context *context) {
    return (topic_scan){.context = context,
                        .claim_key = sl_format("%s/claim", context->writer),
                        .commit_key = sl_format("%s/commit", context->writer),
                        .entry_prefix = sl_format("%s/entry/", context->writer)};
}

static void drop_held(topic_scan *scan) {
    SL_FOR_EACH (entry, &scan->held) {
        sl_buffer_free(&entry->key);
        sl_buffer_free(&entry->value);
    }
    scan->held.count = 0;
}

static void restore_held(topic_scan *scan) {
    SL_FOR_EACH (held, &scan->held) {
        sl_entry entry = {sl_buffer_bytes(&held->key),
                          held->is_deleted ? (sl_bytes){0} : sl_buffer_bytes(&held->value)};
        scan->context->host->restore(scan->context->host_context, &entry);
    }
    drop_held(scan);
}

static void scan_free(topic_scan *scan) {
    drop_held(scan);
    free(scan->held.items);
    free(scan->commit_key);
    client_free(&scan->uncommitted);
    free(scan->claim_key);
    free(scan->entry_prefix);
    sl_buffer_free(&scan->last_claim);
}

static void visit_claims(void *argument, sl_bytes key, sl_bytes value) {
    topic_scan *scan = argument;
    if (sl_bytes_equal(key, sl_text(scan->claim_key))) {
        scan->last_claim.size = 0;
        sl_buffer_add(&scan->last_claim, value);
    }
}

static void visit_all(void *argument, sl_bytes key, sl_bytes value) {
    topic_scan *scan = argument;
    sl_bytes prefix = sl_text(scan->entry_prefix);
    if (sl_bytes_start_with(key, prefix)) {
        held_entry *entry = SL_PUSH(&scan->held);
        *entry = (held_entry){.is_deleted = value.data == NULL};
        sl_buffer_add(&entry->key, sl_bytes_after(key, prefix.size));
        sl_buffer_add(&entry->value, value);
    } else if (sl_bytes_equal(key, sl_text(scan->commit_key))) {
        restore_held(scan);
    } else {
        visit_claims(scan, key, value);
    }
}

static sl_status find_end(topic_scan *scan, int64_t *end, sl_error *err) {
    if (scan->uncommitted == NULL)
        SL_TRY(client_open(scan->context, ROLE_UNCOMMITTED_READER, &scan->uncommitted, err));
    return log_reader_find_end(scan->uncommitted, scan->context->config->checkpoint_topic, end,
                               err);
}

/* Does not wait for open transactions, one of which may be this writer's own. */
static sl_status read_claims(topic_scan *scan, sl_error *err) {
    const char *topic = scan->context->config->checkpoint_topic;
    int64_t end;
    if (find_end(scan, &end, err) != SL_OK ||
        log_reader_read(scan->uncommitted, topic, end, visit_claims, scan, err) != SL_OK)
        return sl_wrap(err, "read topic %s", topic);
    return SL_OK;
}

static sl_status read_all(topic_scan *scan, sl_error *err) {
    const char *topic = scan->context->config->checkpoint_topic;
    SL_AUTO(client_free) kafka_client *reader = NULL;
    int64_t end;
    if (client_open(scan->context, ROLE_COMMITTED_READER, &reader, err) != SL_OK ||
        find_end(scan, &end, err) != SL_OK ||
        log_reader_read(reader, topic, end, visit_all, scan, err) != SL_OK)
        return sl_wrap(err, "read topic %s", topic);
    return SL_OK;
}

static sl_status write_claim(const topic_scan *scan, learned_limits *learned, sl_error *err) {
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return sl_fail_errno(err, errno, "get random bytes");
    char claim[sizeof learned->claim];
    snprintf(claim, sizeof claim, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);

    SL_AUTO(producer_free) kafka_producer producer = {0};
    sl_kafka_topic_plan plan = admin_compacted_plan(scan->context->config->checkpoint_topic);
    kafka_topic *topic;
    kafka_message message = {.key = sl_text(scan->claim_key), .value = sl_text(claim)};
    SL_TRY(producer_open(&producer, scan->context, ROLE_PRODUCER, err));
    SL_TRY(producer_topic(&producer, &plan, &topic, err));
    SL_TRY(producer_send(&producer, topic, &message, err));
    SL_TRY(producer_drain(&producer, err));
    memcpy(learned->claim, claim, sizeof claim);
    return SL_OK;
}

static sl_status check_still_ours(const topic_scan *scan, learned_limits *learned, sl_error *err) {
    if (sl_bytes_equal(sl_buffer_bytes(&scan->last_claim), sl_text(learned->claim)))
        return SL_OK;
    /* The host now stops the connector, so another open would be the operator's wish. */
    learned->claim[0] = '\0';
    return sl_fail(err, SL_FATAL,
                   "fenced: a newer worker writes as %s, so this one stays out. If both are meant "
                   "to run, give each its own worker.name",
                   scan->context->writer);
}

static sl_status claim(topic_scan *scan, learned_limits *learned, sl_error *err) {
    if (learned->claim[0] != '\0')
        SL_TRY(read_claims(scan, err));
    return scan->last_claim.size > 0 ? check_still_ours(scan, learned, err)
                                     : write_claim(scan, learned, err);
}

sl_status checkpoint_topic_open(kafka_producer *producer, kafka_topic **topic, sl_error *err) {
    const kafka_context *context = producer->client->context;
    sl_kafka_topic_plan plan = admin_compacted_plan(context->config->checkpoint_topic);
    SL_TRY(producer_topic(producer, &plan, topic, err));
    return check_compacted(context, &(*topic)->facts, err);
}

sl_status checkpoint_topic_take_over(kafka_producer *producer, kafka_transaction *transaction,
                                     sl_error *err) {
    const kafka_context *context = producer->client->context;
    SL_AUTO(scan_free) topic_scan scan = scan_new(context);
    if (context->group == NULL)
        SL_TRY(claim(&scan, producer->learned, err));
    SL_TRY(transaction_fence(transaction, producer, err));
    SL_TRY(read_all(&scan, err));
    restore_held(&scan); /* After the fence, no commit can be under way. */
    return context->group != NULL ? SL_OK : check_still_ours(&scan, producer->learned, err);
}

sl_status checkpoint_topic_check(kafka_client *client, sl_error *err) {
    const kafka_config *config = client->context->config;
    bool exists = false;
    SL_TRY(admin_check_compacted(client, config->checkpoint_topic, check_compacted, &exists, err));
    if (!exists || config->delivery != DELIVERY_EXACTLY_ONCE)
        return SL_OK;
    SL_AUTO(scan_free) topic_scan scan = scan_new(client->context);
    return read_all(&scan, err);
}

static sl_status fail_too_large(const kafka_producer *producer, const kafka_topic *topic,
                                sl_bytes key, size_t size, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer why = {0};
    producer_explain_size(producer, topic, size, &why);
    learned_limits_forget_sizes(producer->learned);
    key.size = SL_MIN(key.size, MAX_KEY_SHOWN_BYTES);
    return sl_fail(err, SL_FATAL,
                   "cannot save the checkpoint's entry \"%.*s\": %s. Raise the limit", SL_SPAN(key),
                   sl_buffer_text(&why));
}

sl_status checkpoint_topic_write(kafka_producer *producer, kafka_topic *topic,
                                 const sl_entry *entries, size_t count, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer key = {0};
    sl_buffer_printf(&key, "%s/entry/", producer->client->context->writer);
    size_t prefix_size = key.size;
    for (size_t i = 0; i < count; i++) {
        key.size = prefix_size;
        sl_buffer_add(&key, entries[i].key);
        kafka_message message = {.key = sl_buffer_bytes(&key), .value = entries[i].value};
        size_t size = message_size(&message);
        if (size > topic->limits.record_bytes)
            return fail_too_large(producer, topic, entries[i].key, size, err);
        SL_TRY(producer_send(producer, topic, &message, err));
    }
    key.size = 0;
    sl_buffer_printf(&key, "%s/commit", producer->client->context->writer);
    kafka_message end = {.key = sl_buffer_bytes(&key), .value = SL_LITERAL("end")};
    return producer_send(producer, topic, &end, err);
}
