#include "config/debezium/transforms.h"

#include "base/text/regex.h"
#include "config/connect_properties.h"
#include "config/debezium/converters.h"
#include "config/debezium/event_router.h"
#include "config/debezium/properties.h"
#include "encode/debezium/envelope.h"
#include "encode/debezium/metadata.h"

enum { MAX_TRANSFORMS = 256 };

/* What a logical router does beyond the topic. A sink has one of these for all its routers. */
typedef struct logical_effects {
    const char *key_field, *key_value; /* Either may be NULL. */
    bool follows_unwrap;
} logical_effects;

typedef struct chain {
    sl_translator *translator;
    const char *alias; /* Of the transform at hand. */
    bool has_regex_router, has_logical_router, has_unwrap, has_event_router;
    logical_effects logical;
} chain;

static const char *property_of(const chain *self, const char *setting) {
    return sl_translator_format(self->translator, "transforms.%s.%s", self->alias, setting);
}

/* Routers --------------------------------------------------------------------------------------*/

typedef struct rewrite_parts {
    const char *regex, *replacement;
} rewrite_parts;

/* Without a fallback, the property is required. */
static const char *take_or(sl_translator *translator, const char *property, const char *fallback) {
    return fallback != NULL && sl_flat_get(translator->properties, property) == NULL
               ? fallback
               : sl_translator_require(translator, property);
}

/* From the settings `prefix`regex and `prefix`replacement. NULL once either is refused. */
static const char *take_rewrite_or(const chain *self, const char *prefix, rewrite_parts fallback) {
    sl_translator *translator = self->translator;
    const char *stem = property_of(self, prefix),
               *regex_property = sl_translator_format(translator, "%sregex", stem),
               *replacement_property = sl_translator_format(translator, "%sreplacement", stem),
               *regex = take_or(translator, regex_property, fallback.regex),
               *replacement = take_or(translator, replacement_property, fallback.replacement);
    if (regex == NULL || replacement == NULL)
        return NULL;
    sl_error err;
    if (strstr(regex, "${") == NULL &&
        sl_rewrite_check(sl_translator_format(translator, "%s" SL_REWRITE_ARROW, regex), &err) !=
            SL_OK) {
        sl_translator_refuse(translator, regex_property, "%s", err.message);
        return NULL;
    }
    const char *rewrite =
        sl_translator_format(translator, "%s " SL_REWRITE_ARROW " %s", regex, replacement);
    /* One with a reference or an escaped ${ can be checked only once it is resolved. */
    if (strstr(replacement, SL_REWRITE_ARROW) != NULL)
        sl_translator_refuse(translator, replacement_property,
                             "write " SL_REWRITE_ARROW " in a replacement as =\\>");
    else if (strstr(rewrite, "${") == NULL && sl_rewrite_check(rewrite, &err) != SL_OK)
        sl_translator_refuse(translator, replacement_property, "%s", err.message);
    return rewrite;
}

static const char *take_rewrite(const chain *self, const char *prefix) {
    return take_rewrite_or(self, prefix, (rewrite_parts){0});
}

static void add_regex_router(chain *self) {
    const char *rewrite = take_rewrite(self, "");
    self->has_regex_router = true;
    if (rewrite != NULL)
        sl_translator_append(self->translator, SINK("topic_routes"), rewrite, "transforms");
}

static logical_effects take_logical_effects(const chain *self, const char *default_key_field) {
    sl_translator *translator = self->translator;
    logical_effects effects = {.follows_unwrap = self->has_unwrap};
    if (!sl_translator_flag(translator, property_of(self, "key.enforce.uniqueness"), true))
        return effects;
    const char *field = sl_translator_take(translator, property_of(self, "key.field.name")),
               *regex = sl_translator_take(translator, property_of(self, "key.field.regex"));
    effects.key_field = field != NULL ? field : default_key_field;
    if (regex != NULL && *regex != '\0')
        effects.key_value = take_rewrite(self, "key.field.");
    return effects;
}

static void add_logical_router(chain *self, const char *default_key_field) {
    sl_translator *translator = self->translator;
    const char *type = property_of(self, "type"), *rewrite = take_rewrite(self, "topic.");
    logical_effects effects = take_logical_effects(self, default_key_field);
    sl_translate_name_adjustment(translator, property_of(self, "schema.name.adjustment.mode"));
    if (self->has_regex_router)
        sl_translator_refuse(translator, type,
                             "it cannot follow a RegexRouter; put it first, with its regex and "
                             "key.field.replacement written for the original topics");
    if (self->has_logical_router && (!sl_same_text(effects.key_field, self->logical.key_field) ||
                                     !sl_same_text(effects.key_value, self->logical.key_value) ||
                                     effects.follows_unwrap != self->logical.follows_unwrap))
        sl_translator_refuse(translator, type,
                             "all logical routers must have the same key.* settings, and be on "
                             "the same side of ExtractNewRecordState; use a connector for each");
    self->has_logical_router = true;
    self->logical = effects;
    if (rewrite == NULL)
        return;
    sl_translator_append(translator, SINK("topic_routes"), rewrite, "transforms");
    sl_translator_append(translator, SINK("logical_tables"), rewrite, "transforms");
    sl_translator_put(translator, SINK("logical_key_field"), effects.key_field,
                      property_of(self, "key.field.name"));
    sl_translator_put(translator, SINK("logical_key_value"), effects.key_value,
                      property_of(self, "key.field.replacement"));
    sl_translator_put(translator, SINK("logical_keys_only"), effects.follows_unwrap ? "true" : NULL,
                      type);
}

/* ExtractNewRecordState ------------------------------------------------------------------------*/

static bool is_member(const char *path) {
    sl_metadata_member ignored;
    return sl_metadata_find(sl_text(path), &ignored);
}

static bool is_struct(const char *name) {
    return strcmp(name, "source") == 0 || strcmp(name, "transaction") == 0 ||
           strcmp(name, "before") == 0 || strcmp(name, "after") == 0;
}

/* Where Debezium finds `name`, in the struct `parent` or, if that is NULL, wherever it looks by
 * itself. NULL if it finds nothing. */
static const char *find_member(sl_translator *translator, const char *parent, const char *name) {
    const char *in_transaction = sl_translator_format(translator, "transaction.%s", name),
               *in_parent = sl_translator_format(translator, "%s.%s",
                                                 parent != NULL ? parent : "source", name);
    if (parent == NULL && is_member(name))
        return name;
    if (parent == NULL && is_member(in_transaction))
        return in_transaction;
    return is_member(in_parent) ? in_parent : is_member(name) ? name : NULL;
}

/* `item` is [parent.]name[:new name]. */
static void add_field(sl_translator *translator, const char *property, const char *prefix,
                      const char *item) {
    SL_AUTO_FREE char *text = sl_strdup(item);
    char *new_name = text, *name = strsep(&new_name, ":");
    const char *parent = strchr(name, '.') != NULL ? strsep(&name, ".") : NULL;
    if (is_struct(name) || strchr(name, '.') != NULL || strstr(item, "${") != NULL ||
        (parent != NULL && strcmp(parent, "source") != 0 && strcmp(parent, "transaction") != 0)) {
        sl_translator_refuse(translator, property,
                             "%s cannot be added; only op, the times, and the members of source "
                             "and transaction can",
                             item);
        return;
    }
    /* Debezium passes over what the envelope lacks, such as another database's lsn. */
    const char *path = find_member(translator, parent, name);
    if (path == NULL)
        return;
    const char *field = new_name != NULL && *new_name != '\0' ? new_name
                        : parent != NULL ? sl_translator_format(translator, "%s_%s", parent, name)
                                         : name;
    sl_translator_append(translator, SINK("unwrap_fields"),
                         sl_translator_format(translator, "%s%s=%s", prefix, field, path),
                         property);
}

static void add_fields(const chain *self) {
    sl_translator *translator = self->translator;
    const char *property = property_of(self, "add.fields"),
               *list = sl_translator_take(translator, property),
               *prefix = sl_translator_take(translator, property_of(self, "add.fields.prefix"));
    SL_AUTO(sl_string_list_free) sl_string_list items = sl_flat_split(list != NULL ? list : "");
    if (items.count > SL_MAX_UNWRAP_FIELDS) {
        sl_translator_refuse(translator, property, "there can be %d at most", SL_MAX_UNWRAP_FIELDS);
        return;
    }
    SL_FOR_EACH (item, &items)
        add_field(translator, property, prefix != NULL ? prefix : "__", *item);
}

static void add_unwrap(chain *self) {
    enum { DROP, TOMBSTONE, DELETE_TO_TOMBSTONE, REWRITE, REWRITE_WITH_TOMBSTONE };
    static const char *const modes[] = {
        "drop", "tombstone", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone", NULL};
    sl_translator *translator = self->translator;
    const char *type = property_of(self, "type"),
               *property = property_of(self, "delete.tombstone.handling.mode");
    if (self->has_unwrap)
        sl_translator_refuse(translator, type, "the envelope is unwrapped already; remove it");
    self->has_unwrap = true;
    sl_translator_put(translator, SINK("unwrap"), "true", type);

    size_t mode = sl_translator_choose(translator, property, modes, TOMBSTONE);
    /* That mode keeps the value's schema, and JsonConverter spells a null that has one. */
    bool is_null = mode == TOMBSTONE && translator->converter != SL_CONVERTER_AVRO;
    sl_translator_put(translator, SINK("unwrap_deletes"),
                      mode >= REWRITE ? "rewrite"
                      : is_null       ? "null"
                                      : "tombstone",
                      property);
    translator->has_tombstones &= mode == REWRITE_WITH_TOMBSTONE;
    if (mode == DROP)
        translator->operations &= ~(1u << SL_DELETE);
    add_fields(self);
}

/* EventRouter ----------------------------------------------------------------------------------*/

#define ANY_ROUTE "(?<routedByValue>.*)"
#define ROUTE_GROUP "$${routedByValue}" /* As the translator spells it. */

/* The topic with {route} that does what the rewrite does, or NULL if there is none. */
static const char *topic_for(sl_translator *translator, const char *rewrite) {
    static const char start[] = ANY_ROUTE " " SL_REWRITE_ARROW " ", special[] = "$\\{}";
    if (!sl_bytes_start_with(sl_text(rewrite), sl_text(start)))
        return NULL;
    const char *before = rewrite + strlen(start), *group = before + strcspn(before, special);
    if (*group == '\0')
        return before;
    if (!sl_bytes_start_with(sl_text(group), SL_LITERAL(ROUTE_GROUP)))
        return NULL;
    const char *after = group + strlen(ROUTE_GROUP);
    return strpbrk(after, special) != NULL
               ? NULL
               : sl_translator_format(translator, "%.*s{route}%s", (int)(group - before), before,
                                      after);
}

/* Debezium makes the route the topic, and then has a RegexRouter rewrite that. */
static void add_event_router(chain *self) {
    sl_translator *translator = self->translator;
    self->has_event_router = true;
    sl_translate_event_router(translator, self->alias);
    const char *property = property_of(self, "route.topic.replacement"),
               *rewrite = take_rewrite_or(self, "route.topic.",
                                          (rewrite_parts){ANY_ROUTE, "outbox.event." ROUTE_GROUP}),
               *topic = rewrite != NULL ? topic_for(translator, rewrite) : NULL;
    sl_translator_put(translator, SINK("topic"), topic != NULL ? topic : "{route}", property);
    if (rewrite != NULL && topic == NULL)
        sl_translator_append(translator, SINK("topic_routes"), rewrite, property);
}

bool sl_has_event_router(const json_t *properties) {
    const char *list = sl_flat_get(properties, "transforms");
    SL_AUTO(sl_string_list_free) sl_string_list aliases = sl_flat_split(list != NULL ? list : "");
    if (aliases.count == 0)
        return false;
    SL_AUTO_FREE char *type = sl_format("transforms.%s.type", aliases.items[0]);
    return sl_connect_class_is(sl_flat_get(properties, type), SL_EVENT_ROUTER_CLASS);
}

/* The chain ------------------------------------------------------------------------------------*/

/* Refuses the transform's type, and takes its other properties so that they are not refused too. */
static void refuse_transform(const chain *self, const char *reason) {
    sl_translator *translator = self->translator;
    sl_translator_refuse(translator, property_of(self, "type"), "%s", reason);
    const char *prefix = property_of(self, ""), *property;
    json_t *value;
    json_object_foreach ((json_t *)translator->properties, property, value)
        if (sl_bytes_start_with(sl_text(property), sl_text(prefix)))
            sl_translator_take(translator, property);
}

static void add_transform(chain *self, bool is_first) {
    const char *class = sl_translator_require(self->translator, property_of(self, "type"));
    if (sl_connect_class_is(class, "org.apache.kafka.connect.transforms.RegexRouter"))
        add_regex_router(self);
    else if (self->has_event_router)
        refuse_transform(self, "only a RegexRouter can follow an EventRouter; remove it");
    else if (sl_connect_class_is(class, SL_EVENT_ROUTER_CLASS) && !is_first)
        refuse_transform(self, "an EventRouter must come first, and makes its own topic, key and "
                               "value; remove the transforms before it");
    else if (sl_connect_class_is(class, SL_EVENT_ROUTER_CLASS))
        add_event_router(self);
    else if (sl_connect_class_is(class, "io.debezium.transforms.ByLogicalTableRouter"))
        add_logical_router(self, "__dbz__physicalTableIdentifier");
    else if (sl_connect_class_is(class, "io.debezium.transforms.ToLogicalTopicRouter"))
        add_logical_router(self, "__dbz__sourceIdentifier");
    else if (sl_connect_class_is(class, "io.debezium.transforms.ExtractNewRecordState"))
        add_unwrap(self);
    else
        refuse_transform(self, "only RegexRouter, ByLogicalTableRouter, ExtractNewRecordState and "
                               "EventRouter are supported; do the rest in a consumer, or with a "
                               "sink's own settings");
}

void sl_translate_transforms(sl_translator *translator) {
    const char *list = sl_translator_take(translator, "transforms");
    SL_AUTO(sl_string_list_free) sl_string_list aliases = sl_flat_split(list != NULL ? list : "");
    if (aliases.count > MAX_TRANSFORMS) {
        sl_translator_refuse(translator, "transforms", "there can be %d at most", MAX_TRANSFORMS);
        return;
    }
    chain self = {.translator = translator};
    SL_FOR_EACH (alias, &aliases) {
        self.alias = *alias;
        add_transform(&self, alias == aliases.items);
    }
}
