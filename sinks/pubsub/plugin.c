/* The Pub/Sub sink as the host sees it: options and callbacks. */
#include <stdatomic.h>

#include "check.h"
#include "message.h"
#include "publisher.h"
#include "service.h"

static const sl_option options[] = {
    {.name = "topic",
     .offset = offsetof(pubsub_config, topic),
     .help =
         "projects/P/topics/T, or /topics/P/T. In T, {table} stands for the table's name, and "
         "{route} for an outbox event's route. The topic must exist. Required without project."},
    {.name = "project",
     .offset = offsetof(pubsub_config, project),
     .help = "For outbox, in place of topic: the project of the topics outbox.event.{route}."},
    {.name = "max_routes",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(pubsub_config, max_routes),
     .fallback = "100",
     .min = "1",
     .max = "10000",
     .help =
         "For outbox: how many topics routes may lead to. An event for one more follows on_error."},
    {.name = "allowed_topics",
     .type = SL_OPTION_LIST,
     .offset = offsetof(pubsub_config, allowed_topics),
     .help = "With {route} in topic: the ids of the only topics that events may go to. Required "
             "where an id has no fixed start or end."},
    {.name = "watermark_topic",
     .offset = offsetof(pubsub_config, watermark_topic),
     .help = "A topic, spelled as in topic, for messages that say up to which commit time every "
             "change has been published. It must exist."},
    {.name = "timestamp_label",
     .offset = offsetof(pubsub_config, timestamp_label),
     .help = "An attribute for the commit time, in decimal milliseconds, as Beam reads it."},
    {.name = "id_label",
     .offset = offsetof(pubsub_config, id_label),
     .help = "An attribute for the change's id, by which consumers can drop repeats."},
    {.name = "attributes",
     .type = SL_OPTION_LIST,
     .offset = offsetof(pubsub_config, attributes),
     .help = "More attributes for every message, each as \"name=value\"."},
    {.name = "ordering",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(pubsub_config, ordering),
     .fallback = "true",
     .help = "Give messages ordering keys, so that each row's changes can be received in order."},
    {.name = "ordering_keys",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(pubsub_config, ordering_keys),
     .min = "1",
     .max = "65536",
     .help = "How many keys the rows are spread over, and so the most requests in flight for one "
             "topic. Pub/Sub takes 1 MB/s for each key. A change moves rows to other keys. By "
             "default 32, and for outbox each event's own key."},
    {.name = "publish_interval",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(pubsub_config, publish_interval_ms),
     .fallback = "50ms",
     .min = "0",
     .max = "10s",
     .help = "How long a key gathers messages after a request, unless they fill the next one."},
    {.name = "retry_timeout",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(pubsub_config, retry_timeout_ms),
     .fallback = "2m",
     .min = "100ms",
     .max = "1h",
     .help = "How long a publish is retried before the connector starts again from its last "
             "commit. One attempt may take a quarter of this."},
    {.name = "endpoint",
     .flags = SL_OPTION_ADDRESS | SL_OPTION_GOOGLE_ENDPOINT,
     .offset = offsetof(pubsub_config, endpoint),
     .help = "host:port, reached over TLS. By default pubsub.googleapis.com:443. "
             "PUBSUB_EMULATOR_HOST takes its place, without TLS or credentials."},
    {.name = "ca_file",
     .type = SL_OPTION_PATH,
     .offset = offsetof(pubsub_config, ca_file),
     .help = "PEM certificates to trust in place of the system's."},
    {.name = "credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(pubsub_config, credentials),
     .help = "A Google credentials file. By default, Application Default Credentials."},
};

/* Atomic, since the host may ask for the entry again while sinks run. */
static const sl_host *_Atomic the_host;

static pubsub_context context_of(const sl_setup *setup) {
    return (pubsub_context){atomic_load(&the_host), setup->context, setup->config};
}

static sl_status sink_validate(const sl_setup *setup, sl_error *err) {
    const pubsub_config *config = setup->config;
    SL_TRY(topic_options_validate(config, setup->flags, err));
    SL_TRY(message_format_validate(config, setup->flags, err));
    return sl_google_check_endpoint("endpoint", config->endpoint, err);
}

static sl_status sink_check(const sl_setup *setup, sl_error *err) {
    return pubsub_check(context_of(setup), setup, err);
}

static sl_status sink_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    return publisher_open(context_of(setup), setup, opened, err);
}

static sl_sink_traits sink_traits(const sl_setup *setup) {
    (void)setup;
    return SL_SINK_ROUTES_EVENTS;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *host) {
    static const sl_sink_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SL_SINK_ABI_MAJOR,
        .name = "pubsub",
        .summary =
            "Messages on Google Cloud Pub/Sub topics, at least once and in order for each row.",
        .options = options,
        .option_count = SL_COUNT(options),
        .option_size = sizeof options[0],
        .config_size = sizeof(pubsub_config),
        .open = sink_open,
        .write = publisher_write,
        .flush = publisher_flush,
        .close = publisher_close,
        .validate = sink_validate,
        .check = sink_check,
        .traits = sink_traits,
    };
    if (host->size < sizeof *host)
        return NULL;
    atomic_store(&the_host, host);
    return &plugin;
}
