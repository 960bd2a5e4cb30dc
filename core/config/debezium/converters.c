#include "config/debezium/converters.h"

#include "config/debezium/properties.h"

#define JSON_CONVERTER "org.apache.kafka.connect.json.JsonConverter"
#define STRATEGY(name) "io.confluent.kafka.serializers.subject." name "NameStrategy"

/* What one side's properties say. The texts are NULL where they say nothing. */
typedef struct converter {
    int32_t kind;
    const char *registry, *account, *account_property, *auto_register, *strategy;
} converter;

/* `side` is "key" or "value". */
static const char *property_of(sl_translator *self, const char *side, const char *setting) {
    return sl_translator_format(self, "%s.converter.%s", side, setting);
}

/* Confluent's client uses the account only where it is told to. */
static void read_account(sl_translator *self, const char *side, converter *avro) {
    enum { FROM_URL, FROM_USER_INFO };
    static const char *const sources[] = {"URL", "USER_INFO", NULL};
    if (sl_translator_choose(self, property_of(self, side, "basic.auth.credentials.source"),
                             sources, FROM_URL) != FROM_USER_INFO)
        return;
    avro->account_property = property_of(self, side, "schema.registry.basic.auth.user.info");
    if (json_object_get(self->properties, avro->account_property) == NULL)
        avro->account_property = property_of(self, side, "basic.auth.user.info");
    avro->account = sl_translator_require(self, avro->account_property);
}

static converter read_avro(sl_translator *self, const char *side) {
    static const char *const classes[] = {STRATEGY("Topic"), STRATEGY("Record"),
                                          STRATEGY("TopicRecord"), NULL};
    static const char *const strategies[] = {NULL, "record", "topic-record"};
    converter avro = {.kind = SL_CONVERTER_AVRO};
    avro.registry = sl_translator_require(self, property_of(self, side, "schema.registry.url"));
    read_account(self, side, &avro);
    if (!sl_translator_flag(self, property_of(self, side, "auto.register.schemas"), true))
        avro.auto_register = "false";
    const char *strategy =
        sl_translator_format(self, "%s.converter.%s.subject.name.strategy", side, side);
    avro.strategy = strategies[sl_translator_choose(self, strategy, classes, 0)];
    return avro;
}

static void refuse_stray_settings(sl_translator *self, const char *side) {
    const char *prefix = property_of(self, side, ""), *property;
    json_t *value;
    json_object_foreach (self->unread, property, value)
        if (sl_bytes_start_with(sl_text(property), sl_text(prefix)))
            sl_translator_refuse(self, property,
                                 "Connect ignores it without %s.converter, and uses its worker's "
                                 "settings; remove it, or add that",
                                 side);
}

static converter read_converter(sl_translator *self, const char *side) {
    const char *property = sl_translator_format(self, "%s.converter", side),
               *class = sl_translator_take(self, property);
    if (sl_connect_class_is(class, "io.confluent.connect.avro.AvroConverter"))
        return read_avro(self, side);
    if (sl_connect_class_is(class, JSON_CONVERTER))
        return (converter){
            .kind = sl_translator_flag(self, property_of(self, side, "schemas.enable"), true)
                        ? SL_CONVERTER_JSON
                        : SL_CONVERTER_JSON_WITHOUT_SCHEMAS};
    if (class != NULL) {
        sl_translator_refuse(self, property,
                             "only Connect's JsonConverter and Confluent's AvroConverter are "
                             "supported");
        return (converter){.kind = SL_CONVERTER_UNCHOSEN};
    }
    refuse_stray_settings(self, side);
    if (self->setup.kafka.converter == SL_CONVERTER_UNCHOSEN)
        sl_translator_refuse(self, property,
                             "missing; name the one that Connect's worker had, here or as "
                             "worker.kafka.converter");
    return (converter){.kind = self->setup.kafka.converter};
}

/* What the two differ in, or NULL. */
static const char *find_difference(const converter *a, const converter *b) {
    bool are_json = a->kind != SL_CONVERTER_AVRO && b->kind != SL_CONVERTER_AVRO;
    return a->kind != b->kind                        ? are_json ? "schemas.enable" : "class"
           : !sl_same_text(a->registry, b->registry) ? "schema.registry.url"
           : !sl_same_text(a->account, b->account)   ? "basic.auth.user.info"
           : !sl_same_text(a->auto_register, b->auto_register) ? "auto.register.schemas"
           : !sl_same_text(a->strategy, b->strategy)           ? "subject.name.strategy"
                                                               : NULL;
}

/* The first colon that is not within a reference, or NULL. */
static const char *find_colon(const char *at) {
    for (; at != NULL && *at != '\0'; at += at != NULL) {
        if (*at == ':')
            return at;
        if (strncmp(at, "$${", 3) == 0)
            at += 2;
        else if (strncmp(at, "${", 2) == 0)
            at = strchr(at, '}');
    }
    return NULL;
}

static void put_account(sl_translator *self, const char *account, const char *property) {
    const char *colon = find_colon(account);
    if (colon == NULL) {
        sl_translator_refuse(self, property,
                             "write it as USER:PASSWORD; each may be a reference, but one "
                             "reference cannot give both");
        return;
    }
    sl_translator_put(self, SINK("schema_registry_user"),
                      sl_translator_format(self, "%.*s", (int)(colon - account), account),
                      property);
    sl_translator_put(self, SINK("schema_registry_password"), colon + 1, property);
}

void sl_translate_converters(sl_translator *self) {
    converter key = read_converter(self, "key"), value = read_converter(self, "value");
    const char *difference = find_difference(&key, &value);
    if (difference != NULL && key.kind != SL_CONVERTER_UNCHOSEN &&
        value.kind != SL_CONVERTER_UNCHOSEN)
        sl_translator_refuse(self, "key.converter",
                             "keys and values are written alike, and value.converter differs in "
                             "its %s. Another key converter can move keys to other partitions",
                             difference);
    self->converter = value.kind;
    sl_translator_put(self, SINK("encoding"), value.kind == SL_CONVERTER_AVRO ? "avro" : "json",
                      "value.converter");
    if (value.kind == SL_CONVERTER_JSON_WITHOUT_SCHEMAS)
        sl_translator_put(self, SINK("json_schemas"), "false", "value.converter.schemas.enable");
    sl_translator_put(self, SINK("schema_registry"), value.registry,
                      "value.converter.schema.registry.url");
    if (value.account != NULL)
        put_account(self, value.account, value.account_property);
    sl_translator_put(self, SINK("auto_register_schemas"), value.auto_register,
                      "value.converter.auto.register.schemas");
    sl_translator_put(self, SINK("subject_strategy"), value.strategy,
                      "value.converter.value.subject.name.strategy");
}

/* BinaryDataConverter gives its delegate only what is not bytes, which an event then never is. */
static void pass_over_delegate(sl_translator *self, const char *side) {
    const char *prefix = property_of(self, side, "delegate.converter.type"), *property;
    json_t *value;
    json_object_foreach ((json_t *)self->properties, property, value)
        if (sl_bytes_start_with(sl_text(property), sl_text(prefix)))
            sl_translator_pass_over(self, property);
}

static sl_event_converter read_event_converter(sl_translator *self, const char *side) {
    const char *property = sl_translator_format(self, "%s.converter", side),
               *class = sl_translator_take(self, property);
    if (sl_connect_class_is(class, "org.apache.kafka.connect.storage.StringConverter")) {
        sl_translator_choose(self, property_of(self, side, "converter.encoding"),
                             (const char *const[]){"UTF-8", "UTF8", NULL}, 0);
        return SL_EVENT_STRING;
    }
    if (sl_connect_class_is(class, "org.apache.kafka.connect.converters.ByteArrayConverter") ||
        sl_connect_class_is(class, "io.debezium.converters.ByteArrayConverter") ||
        sl_connect_class_is(class, "io.debezium.converters.BinaryDataConverter")) {
        pass_over_delegate(self, side);
        return SL_EVENT_BYTES;
    }
    int32_t kind = class == NULL || sl_connect_class_is(class, JSON_CONVERTER)
                       ? read_converter(self, side).kind
                       : SL_CONVERTER_UNCHOSEN;
    if (kind == SL_CONVERTER_JSON)
        return SL_EVENT_JSON;
    if (kind != SL_CONVERTER_JSON_WITHOUT_SCHEMAS)
        sl_translator_refuse(self, property,
                             "with EventRouter, only StringConverter, JsonConverter, "
                             "ByteArrayConverter and BinaryDataConverter are supported");
    return SL_EVENT_JSON_WITHOUT_SCHEMAS;
}

sl_event_converter sl_translate_event_converters(sl_translator *self) {
    sl_event_converter key = read_event_converter(self, "key"),
                       value = read_event_converter(self, "value");
    sl_translator_put(self, SINK("outbox.key_converter"), sl_event_converter_names[key],
                      "key.converter");
    sl_translator_put(self, SINK("outbox.value_converter"), sl_event_converter_names[value],
                      "value.converter");
    return value;
}

void sl_translate_name_adjustment(sl_translator *self, const char *property) {
    enum { NONE, AVRO };
    static const char *const modes[] = {"none", "avro", NULL};
    if (sl_translator_choose(self, property, modes, NONE) == AVRO &&
        self->converter == SL_CONVERTER_JSON)
        sl_translator_refuse(
            self, property,
            "schemas in JSON keep their names. If the connector's, the tables' and "
            "the topics' have only letters, digits and _, removing it changes "
            "nothing");
}
