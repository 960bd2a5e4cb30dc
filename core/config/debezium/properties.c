#include "config/debezium/properties.h"

#include <fnmatch.h>

/* clang-format off */
#define READ(name_, flags_, help_) \
    {{.name = (name_), .flags = (flags_), .help = (help_)}, SL_PROPERTY_READ, NULL}
#define IDLE(name_, flags_) \
    {{.name = (name_), .flags = (flags_), .help = "Has no effect here."}, SL_PROPERTY_IDLE, NULL}
#define REFUSED_UNLESS(name_, value_, help_) \
    {{.name = (name_), .help = (help_)}, SL_PROPERTY_REFUSED, (value_)}
#define REFUSED(name_, flags_, help_) \
    {{.name = (name_), .flags = (flags_), .help = (help_)}, SL_PROPERTY_REFUSED, NULL}
/* clang-format on */

#define NO_PREDICATES "predicates are not supported; give a router a narrower regex in their place"
#define OLD_DELETE_HANDLING                                                                        \
    "Debezium 3.7 ignores it and older versions obey it, so say what you mean with "               \
    "delete.tombstone.handling.mode in its place"

const sl_debezium_property sl_debezium_properties[] = {
    READ("connector.class", SL_OPTION_REQUIRED, "Debezium's Spanner connector."),
    READ("name", SL_OPTION_REQUIRED, "Starts the topics' names. The position is stored under it."),
    READ("tasks.max", 0, "In a cluster, the tasks that share the change stream."),
    IDLE("tasks.*", 0),
    IDLE("scaler.monitor.enabled", 0),
    IDLE("logging.json.enabled", 0),
    IDLE("config.action.reload", 0),
    IDLE("*.plugin.version", 0),

    READ("gcp.spanner.project.id", SL_OPTION_REQUIRED, "The database's project."),
    READ("gcp.spanner.instance.id", SL_OPTION_REQUIRED, "The database's instance."),
    READ("gcp.spanner.database.id", SL_OPTION_REQUIRED, "The database."),
    READ("gcp.spanner.change.stream", SL_OPTION_REQUIRED, "The change stream's name."),
    READ("gcp.spanner.start.time", 0, "Where to begin when no position is stored. By default now."),
    READ("gcp.spanner.end.time", 0, "The last commit time to read, inclusive."),
    READ("gcp.spanner.database.role", 0, "The database role to read as."),
    READ("gcp.spanner.credentials.path", 0, "A Google credentials file."),
    READ("gcp.spanner.host", SL_OPTION_ADDRESS, "Spanner's address, as an https URL."),
    READ("gcp.spanner.emulator.host", 0, "Must be the worker's SPANNER_EMULATOR_HOST."),
    READ("gcp.spanner.credentials.json", SL_OPTION_SECRET, "What such a file holds, in its place."),
    READ("gcp.spanner.low-watermark.enabled", 0, "Write source.low_watermark, and send stamps."),
    READ("gcp.spanner.low-watermark.stamp.interval", 0, "The milliseconds between stamps."),
    READ("source.accept_exclusions", 0, "Not Debezium's: the stream's exclusions to accept."),
    READ("source.ca_file", 0, "Not Debezium's: PEM certificates to trust for Spanner."),
    READ("source.replicas", 0, "Not Debezium's: the replicas to read from."),
    READ("source.exclude_replicas", 0, "Not Debezium's: the replicas not to read from."),
    READ("source.replica_failover", 0, "Not Debezium's: whether others may stand in for them."),
    READ("sinks.kafka.unrelated_tables", 0, "Not Debezium's: the tables that only look renamed."),
    IDLE("gcp.spanner.low-watermark.*", 0), /* It is worked out anew at every commit. */
    READ("sinks.kafka.max_routes", 0, "Not Debezium's: how many topics EventRouter may make."),
    READ("sinks.kafka.allowed_topics", 0, "Not Debezium's: the only topics EventRouter may use."),
    IDLE("gcp.spanner.value.capture.mode", 0),
    IDLE("gcp.spanner.stream.event.queue.capacity", 0),
    IDLE("gcp.spanner.offset.batch.retrieval.timeout.ms", 0),
    IDLE("gcp.spanner.mutable.window.minutes", 0),
    /* Every placement's function is found in the catalogue, and read. */
    IDLE("gcp.spanner.placement.tvf.names", 0),
    READ("spanner.type", 0, "cloud, or omni for a server that takes no Google credentials."),
    READ("spanner.omni.client.cert.path", 0, "For omni: the client's certificate."),
    READ("spanner.omni.client.key.path", 0, "For omni: that certificate's key."),
    READ("spanner.omni.use.plaintext", 0, "For omni: the host must be SPANNER_EMULATOR_HOST."),
    IDLE("bootstrap.servers", 0),
    IDLE("connector.spanner.*", 0),
    IDLE("kafka.internal.client.*", SL_OPTION_SECRET),

    READ("table.include.list", 0, "Only these tables, as regular expressions."),
    READ("table.exclude.list", 0, "Not these tables, unless table.include.list is set."),
    REFUSED("tables.*clude.list", 0,
            "Debezium ignores this spelling, and sends every table; remove it, or write table. in "
            "place of tables."),
    READ("skipped.operations", 0, "The kinds of change to leave out: c, u or d."),
    READ("tombstones.on.delete", 0, "Follow each delete with a record without a value."),
    READ("schema.name.adjustment.mode", 0, "none, or with Avro also avro."),
    REFUSED_UNLESS("field.name.adjustment.mode", "none", "columns keep their names; remove it"),
    REFUSED_UNLESS("provide.transaction.metadata", "false",
                   "Debezium's Spanner connector writes none either; remove it"),
    REFUSED_UNLESS("topic.delimiter", ".", "only a dot is supported; use a RegexRouter"),
    REFUSED_UNLESS("converters", "", "custom converters are Java code; remove it"),
    REFUSED_UNLESS("post.processors", "", "post processors are Java code; remove it"),
    REFUSED_UNLESS("sourceinfo.struct.maker",
                   "io.debezium.connector.spanner.context.source.SpannerSourceInfoStructMaker",
                   "a custom source is Java code; remove it"),
    /* The connector puts its own name and strategy in the place of these two. */
    IDLE("topic.prefix", 0),
    IDLE("topic.naming.strategy", 0),
    /* Debezium's other connectors have these. Its Spanner connector never reads them. */
    IDLE("decimal.handling.mode", 0),
    IDLE("time.precision.mode", 0),
    IDLE("binary.handling.mode", 0),
    IDLE("snapshot.mode", 0),
    IDLE("include.schema.changes", 0),
    IDLE("database.server.name", 0),
    IDLE("*schema.history.*kafka.bootstrap.servers", 0),
    IDLE("*schema.history.*kafka.topic", 0),
    IDLE("kafka.topic.prefix", 0),
    IDLE("heartbeat.interval.ms", 0),
    IDLE("heartbeat.topics.prefix", 0),
    IDLE("topic.heartbeat.prefix", 0),
    IDLE("extended.headers.enabled", 0),
    IDLE("max.batch.size", 0),
    IDLE("max.queue.size", 0),
    IDLE("max.queue.size.in.bytes", 0),
    IDLE("poll.interval.ms", 0),
    IDLE("query.fetch.size", 0),
    IDLE("custom.metric.tags", 0),
    IDLE("retriable.restart.connector.wait.ms", 0),

    READ("errors.tolerance", 0, "With all, a record that Kafka cannot take is a dead letter."),
    IDLE("errors.*", 0),
    IDLE("offsets.storage.topic", 0),
    REFUSED_UNLESS("exactly.once.support", "requested",
                   "worker.kafka.delivery decides that, and is exactly-once by default; remove it"),
    IDLE("transaction.boundary*", 0),

    IDLE("topic.creation.enable", 0),
    IDLE("topic.creation.default.*clude", 0),
    READ("topic.creation.default.partitions", 0, "Of a created topic."),
    READ("topic.creation.default.replication.factor", 0, "Of a created topic."),
    READ("topic.creation.default.*", 0, "A setting of a created topic."),
    REFUSED_UNLESS("topic.creation.*", "",
                   "only the default group is supported; create the others' topics beforehand"),

    READ("producer.override.compression.type", 0, "Passed on to librdkafka."),
    READ("producer.override.linger.ms", 0, "Passed on to librdkafka."),
    READ("producer.override.batch.size", 0, "Passed on to librdkafka."),
    READ("producer.override.client.id", 0, "Passed on to librdkafka."),
    IDLE("producer.override.acks", 0),
    IDLE("producer.override.enable.idempotence", 0),
    IDLE("producer.override.retries", 0),
    IDLE("producer.override.max.in.flight.requests.per.connection", 0),
    IDLE("producer.override.max.request.size", 0),
    IDLE("producer.override.buffer.*", 0),
    IDLE("producer.override.*.ms", 0),
    REFUSED("*.override.*", SL_OPTION_SECRET,
            "the brokers and the way to sign in come from worker.kafka, in librdkafka's words, and "
            "no Java class can be loaded; remove it"),

    READ("key.converter", 0,
         "JsonConverter, or Confluent's AvroConverter; with EventRouter, one of JSON, strings or "
         "bytes."),
    READ("value.converter", 0,
         "Without EventRouter, the same as key.converter. By default worker.kafka.converter."),
    REFUSED_UNLESS("header.converter", "org.apache.kafka.connect.storage.SimpleHeaderConverter",
                   "headers are plain text; remove it"),
    READ("*.converter.schemas.enable", 0, "For JSON: put the schema in every key and value."),
    READ("*.converter.schema.registry.url", SL_OPTION_ADDRESS, "For Avro: the Schema Registry."),
    READ("*.converter.basic.auth.credentials.source", 0, "USER_INFO, for basic authentication."),
    READ("*.converter.basic.auth.user.info", SL_OPTION_SECRET, "The registry's user:password."),
    READ("*.converter.schema.registry.basic.auth.user.info", SL_OPTION_SECRET, "The same."),
    READ("*.converter.auto.register.schemas", 0, "When false, schemas are only looked up."),
    READ("*.converter.*.subject.name.strategy", 0, "One of Confluent's three."),
    REFUSED_UNLESS("*.converter.replace.null.with.default", "true",
                   "source.snapshot always has a value; remove it"),
    REFUSED_UNLESS("*.converter.connect.meta.data", "true",
                   "schemas always have Connect's properties; remove it"),
    IDLE("*.converter.decimal.format", 0), /* No column is one of Connect's decimals. */
    IDLE("*.converter.schemas.cache.*", 0),

    READ("transforms", 0,
         "RegexRouter, ByLogicalTableRouter, ExtractNewRecordState and EventRouter."),
    REFUSED_UNLESS("predicates", "", NO_PREDICATES),
    REFUSED("predicates.*", 0, NO_PREDICATES),
    REFUSED_UNLESS("transforms.*.predicate", "", NO_PREDICATES),
    REFUSED_UNLESS("transforms.*.negate", "false", NO_PREDICATES),
    READ("transforms.*.type", 0, "The transform's class."),
    READ("transforms.*.regex", 0, "A regular expression for a topic's whole name."),
    READ("transforms.*.replacement", 0, "What takes its place."),
    READ("transforms.*.key.enforce.uniqueness", 0, "Add the old topic's name to the key."),
    READ("transforms.*.key.field.name", 0, "The field that holds it."),
    READ("transforms.*.schema.name.adjustment.mode", 0, "none, or with Avro also avro."),
    IDLE("transforms.*.logical.*.cache.size", 0),
    READ("transforms.*.delete.tombstone.handling.mode", 0, "What becomes of a delete."),
    READ("transforms.*.add.fields", 0, "Members of the envelope to add to the row."),
    READ("transforms.*.add.fields.prefix", 0, "The start of their names."),
    READ("transforms.*.table.field.event.id", 0, "EventRouter's column for the header id."),
    READ("transforms.*.table.field.event.key", 0, "Its column for the key."),
    READ("transforms.*.table.field.event.payload", 0, "Its column for the value."),
    READ("transforms.*.table.fields.additional.placement", 0, "More columns for it to send."),
    READ("transforms.*.table.expand.json.payload", 0, "Write a JSON payload as an object."),
    READ("transforms.*.table.json.payload.*.behavior", 0, "Keep its nulls or empty arrays."),
    READ("transforms.*.table.op.invalid.behavior", 0, "With fatal, an UPDATE is an error."),
    READ("transforms.*.route.tombstone.on.empty.payload", 0, "Send no value for a blank payload."),
    REFUSED("transforms.*.delete.handling.mode", 0, OLD_DELETE_HANDLING),
    REFUSED("transforms.*.drop.tombstones", 0, OLD_DELETE_HANDLING),
    REFUSED_UNLESS("transforms.*.add.headers", "",
                   "a record's headers are always table, op and id; use those, or add.fields"),
    REFUSED_UNLESS("transforms.*.route.by.field", "",
                   "only EventRouter chooses a topic by the row; remove it"),
    REFUSED_UNLESS("transforms.*.drop.fields.header.name", "",
                   "no header names fields to drop; use exclude_columns in a config of our own"),
    IDLE("transforms.*.add.headers.prefix", 0),
    IDLE("transforms.*.drop.fields.*", 0),
    IDLE("transforms.*.replace.null.with.default", 0), /* No column has a default. */
    {{0}, SL_PROPERTY_REFUSED, NULL},
};

const sl_debezium_property *sl_debezium_property_named(const char *name) {
    for (const sl_debezium_property *each = sl_debezium_properties; each->option.name != NULL;
         each++)
        if (fnmatch(each->option.name, name, 0) == 0)
            return each;
    return NULL;
}

bool sl_connect_class_is(const char *written, const char *class) {
    if (written == NULL)
        return false;
    sl_bytes name = sl_bytes_trim(sl_text(written)), simple = sl_text(strrchr(class, '.') + 1);
    if (sl_bytes_equal(name, sl_text(class)) || sl_bytes_equal(name, simple))
        return true;
    const char *kind =
        name.size > 0 && sl_bytes_start_with(simple, name) ? simple.data + name.size : "";
    return strcmp(kind, "Connector") == 0 || strcmp(kind, "Converter") == 0;
}
