#include "properties.h"

static const sl_kafka_setting reader_defaults[] = {{"reconnect.backoff.max.ms", "2000"},
                                                   {NULL, NULL}};

static const sl_kafka_setting producer_defaults[] = {
    /* Few, large requests cost the least CPU. A flush does not wait for the linger. */
    {"linger.ms", "20"},
    {"batch.size", "524288"},
    {"queue.buffering.max.kbytes", "16384"},
    {"queue.buffering.max.messages", "8192"},
    /* As much as the queue holds, so that the topic's own limit decides. */
    {"message.max.bytes", "16777216"},
    {"retry.backoff.ms", "20"},
    {"reconnect.backoff.max.ms", "2000"},
    {NULL, NULL},
};

static const sl_kafka_setting producer_rules[] = {
    {"enable.idempotence", "true"},
    {"partitioner", "murmur2_random"},
    {NULL, NULL},
};

static const sl_kafka_setting plain_producer_rules[] = {
    /* A refused batch must stop the producer before the next one can overtake it. */
    {"enable.gapless.guarantee", "true"},
    {"max.in.flight", "1"},
    /* Nor may a record expire alone. The sink's own timeout gives up on all of them. */
    {"message.timeout.ms", "0"},
    {NULL, NULL},
};

static const sl_kafka_setting reader_rules[] = {
    {"enable.partition.eof", "true"},
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    {"auto.offset.reset", "earliest"},
    {"fetch.wait.max.ms", "10"},
    {"queued.max.messages.kbytes", "16384"},
    {NULL, NULL},
};

#define ORDER "the order and delivery of records depend on it"
#define READING "the reading of checkpoints depends on it"

/* Each name that the user may not set, aliases included, with the reason. The first row
 * applies only with google_auth. */
static const sl_kafka_setting reserved[] = {
    {"sasl.", "google_auth sets up SASL"},
    {"bootstrap.servers", "use bootstrap_servers"},
    {"metadata.broker.list", "use bootstrap_servers"},
    {"transactional.id", "it is made of the names of the worker, the connector and the sink"},
    {"allow.auto.create.topics", "use create_topics"},
    {"message.timeout.ms", "use timeout"},
    {"delivery.timeout.ms", "use timeout"},
    {"partitioner", "keys go where Java's producer puts them"},
    {"acks", "it is always \"all\""},
    {"request.required.acks", "it is always \"all\""},
    {"enable.idempotence", "it is always on"},
    {"enable.gapless.guarantee", ORDER},
    {"max.in.flight", ORDER},
    {"max.in.flight.requests.per.connection", ORDER},
    {"retries", ORDER},
    {"message.send.max.retries", ORDER},
    {"queuing.strategy", ORDER},
    {"queue.buffering.backpressure.threshold", ORDER},
    {"delivery.report.only.error", ORDER},
    {"enabled_events", ORDER},
    {"test.mock.num.brokers", ORDER},
    {"isolation.level", READING},
    {"group.id", READING},
    {"enable.partition.eof", READING},
    {"enable.auto.commit", READING},
    {"auto.commit.enable", READING},
    {"enable.auto.offset.store", READING},
    {"auto.offset.reset", READING},
    {"log.queue", "the worker keeps the log"},
    {"plugin.library.paths", "the sink loads no other code"},
    {NULL, NULL},
};

sl_status properties_validate(const kafka_config *config, sl_error *err) {
    if (sl_kafka_properties_validate(config->properties,
                                     config->google_auth ? reserved : reserved + 1, err) != SL_OK)
        return sl_wrap(err, "properties");
    return SL_OK;
}

const sl_kafka_setting *properties_defaults(client_role role) {
    return role_is_producer(role) ? producer_defaults : reader_defaults;
}

static void set(rd_kafka_conf_t *conf, const char *name, const char *value) {
    sl_kafka_settings_apply(conf, (sl_kafka_setting[]){{name, value}, {NULL, NULL}});
}

void properties_apply_rules(rd_kafka_conf_t *conf, client_role role, const char *writer) {
    sl_kafka_settings_apply(conf, role_is_producer(role) ? producer_rules : reader_rules);
    switch (role) {
    case ROLE_PRODUCER:
        sl_kafka_settings_apply(conf, plain_producer_rules);
        break;
    case ROLE_TRANSACTIONAL_PRODUCER:
        set(conf, "transactional.id", writer);
        break;
    case ROLE_COMMITTED_READER:
        set(conf, "isolation.level", "read_committed");
        break;
    case ROLE_UNCOMMITTED_READER:
    case ROLE_WATCHING_READER:
        set(conf, "isolation.level", "read_uncommitted");
        break;
    }
}

int64_t properties_number(rd_kafka_t *handle, const char *name) {
    char text[32];
    size_t size = sizeof text;
    int64_t number = 0;
    bool is_number =
        rd_kafka_conf_get(rd_kafka_conf(handle), name, text, &size) == RD_KAFKA_CONF_OK &&
        sl_bytes_to_int64(sl_text(text), &number);
    SL_ASSERT(is_number);
    return number;
}
