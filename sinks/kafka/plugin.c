/* The Kafka sink as the host sees it. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/os/clock.h"
#include "checkpoint_topic.h"
#include "read_back.h"
#include "records.h"
#include "rules/validation.h"
#include "schema_registry.h"
#include "watermark_topic.h"

struct sl_sink {
    kafka_context context;
    char *writer_name;
    kafka_producer producer;
    record_writer records;
    watermark_writer watermarks;

    /* For exactly once. */
    kafka_transaction transaction;
    kafka_topic *checkpoints;
};

/* Atomic, since the host may ask for the entry again while sinks run. */
static const sl_host *_Atomic the_host;

static sl_delivery sink_delivery(const void *config) {
    return ((const kafka_config *)config)->delivery == DELIVERY_EXACTLY_ONCE ? SL_TRANSACTIONAL
                                                                             : SL_AT_LEAST_ONCE;
}

static bool is_transactional(const sl_sink *sink) {
    return sink_delivery(sink->context.config) == SL_TRANSACTIONAL;
}

static bool uses_checkpoint_topic(const sl_sink *sink) {
    return is_transactional(sink) || sink->context.rules.lists_topics;
}

static sl_sink_traits sink_traits(const sl_setup *setup) {
    return SL_SINK_SENDS_KEYS | SL_SINK_ROUTES_EVENTS | SL_SINK_TAKES_STAMPS |
           (config_rules(setup).tombstones ? SL_SINK_MIRRORS_TABLES : 0);
}

static sl_sink *sink_new(const sl_setup *setup) {
    sl_sink *sink = sl_alloc(sizeof *sink);
    sink->writer_name = names_writer(setup);
    sink->context = (kafka_context){.host = atomic_load(&the_host),
                                    .host_context = setup->context,
                                    .config = setup->config,
                                    .encoding = setup->encoding,
                                    .rules = config_rules(setup),
                                    .topic = config_topic(setup),
                                    .worker = setup->worker,
                                    .connector = setup->connector,
                                    .sink = setup->sink,
                                    .group = config_group(setup),
                                    .keeps_newer = setup->flags & SL_SETUP_KEEP_NEWER,
                                    .is_replay = setup->replay != NULL,
                                    .has_commit_order = setup->flags & SL_SETUP_COMMIT_ORDER,
                                    .writer = sink->writer_name};
    sink->records.producer = &sink->producer;
    return sink;
}

static void sink_close(sl_sink *sink) {
    transaction_abandon(&sink->transaction, &sink->producer);
    watermark_topic_free(&sink->watermarks);
    records_free(&sink->records);
    producer_free(&sink->producer);
    free(sink->writer_name);
    free(sink);
}

static void sink_release(sl_sink **sink) {
    if (*sink != NULL)
        sink_close(*sink);
}

static sl_status read_topic_list(sl_sink *sink, sl_error *err) {
    SL_AUTO(client_free) kafka_client *reader = NULL;
    SL_TRY(client_open(&sink->context, ROLE_UNCOMMITTED_READER, &reader, err));
    return topic_list_read(&sink->records.list, reader, err);
}

static sl_status sink_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    client_role role = is_transactional(sink) ? ROLE_TRANSACTIONAL_PRODUCER : ROLE_PRODUCER;
    SL_TRY(records_expect(&sink->records, &sink->context, setup->tables, err));
    SL_TRY(producer_open(&sink->producer, &sink->context, role, err));
    sink->producer.watch = watch_start(sink->producer.client);
    SL_TRY(admin_connect(sink->producer.client, err));
    if (sink->context.keeps_newer)
        SL_TRY(records_check(&sink->records, sink->producer.client, setup->tables, err));
    if (uses_checkpoint_topic(sink))
        SL_TRY(checkpoint_topic_open(&sink->producer, &sink->checkpoints, err));
    if (is_transactional(sink))
        SL_TRY(checkpoint_topic_take_over(&sink->producer, &sink->transaction, err));
    if (sink->context.rules.has_routes)
        SL_TRY(read_topic_list(sink, err));
    SL_TRY(watermark_topic_open(&sink->watermarks, &sink->producer, setup, &sink->records.list,
                                &sink->records.names, err));
    watch_set_busy(sink->producer.watch, false);
    *opened = sink;
    sink = NULL;
    return SL_OK;
}

static void warn_if_overdue(sl_sink *sink) {
    if (transaction_note_delay(&sink->transaction, sink->producer.learned, sl_clock_ms()))
        sink->context.host->log(sink->context.host_context, SL_LOG_WARN,
                                "a transaction was open for longer than transaction.timeout.ms "
                                "(%" PRId64 "), so every write is committed at once for a while. "
                                "Keep commit_interval well below that timeout. If the brokers are "
                                "too slow even for one write, raise it in properties",
                                sink->transaction.timeout_ms);
}

static sl_status write_batch(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    /* What may be slow comes first, so that a transaction that begins here has all of its time. */
    SL_TRY(records_prepare(&sink->records, batch, err));
    if (is_transactional(sink))
        SL_TRY(transaction_begin(&sink->transaction, &sink->producer, err));
    const record_writer *records = &sink->records;
    if (is_transactional(sink) && sink->context.has_commit_order) {
        SL_FOR_EACH (item, &records->batch)
            overrun_note_record(&sink->transaction.load, &item->record);
        overrun_end_write(&sink->transaction.load);
    }
    SL_TRY(records_send(&sink->records, err));
    SL_TRY(producer_poll(&sink->producer, err));
    if (!is_transactional(sink))
        return SL_OK;
    SL_TRY(transaction_keep_pace(&sink->transaction, &sink->producer, err));
    if (transaction_is_due(&sink->transaction, sink->producer.learned, sl_clock_ms()))
        sink->context.host->request_flush(sink->context.host_context);
    return SL_OK;
}

/* Gives it to the producer if one is due: in the records' transaction, or else in a new one. */
static sl_status send_watermark(sl_sink *sink, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer watermark = {0};
    SL_TRY(watermark_topic_prepare(&sink->watermarks, &watermark, err));
    if (watermark.size == 0)
        return SL_OK;
    if (is_transactional(sink))
        SL_TRY(transaction_begin(&sink->transaction, &sink->producer, err));
    return watermark_topic_send(&sink->watermarks, sl_buffer_bytes(&watermark), err);
}

static sl_status commit_written(sl_sink *sink, const sl_commit *commit, sl_error *err) {
    batch_framing_close(&sink->records.framer);
    producer_trim(&sink->producer);
    /* Also when idle, since polling renews the token. */
    SL_TRY(producer_poll(&sink->producer, err));
    SL_TRY(send_watermark(sink, err));
    if (!is_transactional(sink))
        return producer_drain(&sink->producer, err);
    if (commit->entry_count == 0 && !sink->transaction.state.is_open)
        return SL_OK;

    SL_TRY(transaction_begin(&sink->transaction, &sink->producer, err));
    SL_TRY(checkpoint_topic_write(&sink->producer, sink->checkpoints, commit->entries,
                                  commit->entry_count, err));
    SL_TRY(producer_drain(&sink->producer, err));
    warn_if_overdue(sink);
    return transaction_commit(&sink->transaction, &sink->producer, err);
}

/* No later flush would tell a run's last watermark, so if it was withheld, this waits for it: for
 * longer than a deleted topic takes to count as gone. The records have been committed. */
static sl_status await_last_watermark(sl_sink *sink, sl_error *err) {
    kafka_client *client = sink->producer.client;
    sl_kafka_deadline deadline = client_deadline(client);
    deadline.span_ms *= 2;
    while (sink->watermarks.due_micros != 0) {
        if (sl_kafka_pause(&client->kafka, deadline, err) != SL_OK) {
            sink->context.host->log(
                sink->context.host_context, SL_LOG_WARN,
                "the last watermark was not written, since its offsets could not be found");
            break;
        }
        SL_TRY(commit_written(sink, &(sl_commit){0}, err));
    }
    return SL_OK;
}

static sl_status flush_written(sl_sink *sink, const sl_commit *commit, sl_error *err) {
    watermark_topic_plan(&sink->watermarks, commit, sink_delivery(sink->context.config));
    SL_TRY(commit_written(sink, commit, err));
    return commit->last ? await_last_watermark(sink, err) : SL_OK;
}

/* What librdkafka says of a deleted topic, such as "Purged in queue", is only a symptom. */
static void put_cause_first(sl_sink *sink, sl_error *err) {
    if (sink->context.host->interrupted(sink->context.host_context))
        return;
    SL_AUTO_FREE char *fault = watch_find_topic_fault(sink->producer.watch);
    if (fault != NULL)
        sl_error_prepend(err, "%s", fault);
}

static sl_status end_call(sl_sink *sink, sl_status status, sl_error *err) {
    if (status != SL_OK)
        warn_if_overdue(sink);
    if (status == SL_RETRY)
        status = transaction_judge_failure(&sink->transaction, &sink->producer, err);
    if (status == SL_RETRY)
        put_cause_first(sink, err);
    watch_set_busy(sink->producer.watch, false);
    return status;
}

static sl_status sink_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    watch_set_busy(sink->producer.watch, true);
    return end_call(sink, write_batch(sink, batch, err), err);
}

static sl_status sink_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    watch_set_busy(sink->producer.watch, true);
    return end_call(sink, flush_written(sink, commit, err), err);
}

static sl_status sink_check(const sl_setup *setup, sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    const kafka_context *context = &sink->context;
    SL_TRY(records_expect(&sink->records, context, setup->tables, err));
    /* A producer would ask the brokers for an id, which they store. */
    SL_AUTO(client_free) kafka_client *client = NULL;
    SL_TRY(client_open(context, ROLE_UNCOMMITTED_READER, &client, err));
    SL_TRY(admin_connect(client, err));
    SL_AUTO(sl_string_list_free) sl_string_list missing_topics = {0};
    client->missing_topics = &missing_topics;
    SL_TRY(records_check(&sink->records, client, setup->tables, err));
    if (context->rules.publishes_schemas)
        SL_TRY(schema_topic_check(client, err));
    if (uses_checkpoint_topic(sink))
        SL_TRY(checkpoint_topic_check(client, err));
    if (context->rules.tells_watermarks)
        SL_TRY(watermark_topic_check(client, err));
    SL_TRY(admin_report_missing(client, err));
    if (context->config->registry.url != NULL)
        SL_TRY(schema_registry_check(context, err));
    if (!is_transactional(sink))
        return SL_OK;
    context->host->log(context->host_context, SL_LOG_INFO,
                       "consumers need isolation.level=read_committed, which is not the Java "
                       "client's default; the transactional id is %s",
                       context->writer);
    return SL_OK;
}

static sl_status sink_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    return read_back(&sink->context, setup->tables, visit, state, err);
}

static sl_status sink_read_delivered(const sl_setup *setup, const sl_delivered_reader *reader,
                                     sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    return read_delivered(&sink->context, setup->tables, reader, err);
}

static sl_status validate(const sl_setup *setup, sl_error *err) {
    return validation_check(the_host, setup, err);
}

const sl_sink_plugin *sl_sink_entry(const sl_host *host) {
    static const sl_sink_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SL_SINK_ABI_MAJOR,
        .name = "kafka",
        .summary = "Kafka topics, exactly once or at least once.",
        .options = config_options,
        .option_count = CONFIG_OPTION_COUNT,
        .option_size = sizeof config_options[0],
        .config_size = sizeof(kafka_config),
        .open = sink_open,
        .write = sink_write,
        .flush = sink_flush,
        .close = sink_close,
        .validate = validate,
        .delivery = sink_delivery,
        .check = sink_check,
        .read_back = sink_read_back,
        .traits = sink_traits,
        .read_delivered = sink_read_delivered,
    };
    if (host->size < sizeof *host)
        return NULL;
    atomic_store(&the_host, host);
    return &plugin;
}
