#include "config/debezium/event_router.h"

#include <strings.h>

#include "config/connect_properties.h"
#include "config/debezium/converters.h"

typedef struct router {
    sl_translator *translator;
    const char *alias;
    sl_event_converter value_converter;
} router;

static const char *property_of(const router *self, const char *setting) {
    return sl_translator_format(self->translator, "transforms.%s.%s", self->alias, setting);
}

static void translate_columns(const router *self) {
    static const char *const columns[][2] = {
        {"table.field.event.id", SINK("outbox.id")},
        {"table.field.event.key", SINK("outbox.key")},
        {"table.field.event.payload", SINK("outbox.payload")},
        {"route.by.field", SINK("outbox.route")},
    };
    for (size_t i = 0; i < SL_COUNT(columns); i++) {
        const char *property = property_of(self, columns[i][0]);
        sl_translator_put(self->translator, columns[i][1],
                          sl_translator_take(self->translator, property), property);
    }
    /* Debezium declares it and never reads it. */
    sl_translator_pass_over(self->translator, property_of(self, "table.field.event.type"));
}

static void refuse_unmatched(const router *self) {
    static const char *const reasons[][2] = {
        {"table.field.event.timestamp",
         "a message's time is its commit time, and Debezium takes no column of Spanner's for it "
         "either; remove it"},
        {"table.field.event.schema.version", "schemas have no versions here; remove it"},
        {"predicate", "predicates are not supported; name the outbox with table.include.list, and "
                      "use another connector for the other tables"},
    };
    for (size_t i = 0; i < SL_COUNT(reasons); i++) {
        const char *property = property_of(self, reasons[i][0]),
                   *value = sl_translator_take(self->translator, property);
        if (value != NULL && *value != '\0')
            sl_translator_refuse(self->translator, property, "%s", reasons[i][1]);
    }
    sl_translator_choose(self->translator, property_of(self, "table.field.additional.missing"),
                         (const char *const[]){"error", NULL}, 0);
}

/* `item` is column:placement[:name]. */
static void place_field(const router *self, const char *property, const char *item) {
    sl_translator *translator = self->translator;
    sl_bytes rest = sl_text(item), column = {0}, placement = {0}, name = {0};
    sl_bytes_split(&rest, ':', &column);
    sl_bytes_split(&rest, ':', &placement);
    sl_bytes_split(&rest, ':', &name);
    SL_AUTO_FREE char *where = sl_bytes_dup(sl_bytes_trim(placement));
    bool is_header = strcasecmp(where, "header") == 0;
    column = sl_bytes_trim(column);
    name = name.size > 0 ? sl_bytes_trim(name) : column;
    if ((!is_header && strcasecmp(where, "envelope") != 0) || rest.size > 0 ||
        strstr(item, "${") != NULL)
        sl_translator_refuse(translator, property,
                             "write each item as COLUMN:header or COLUMN:envelope, with :NAME "
                             "after it to rename it. Only the key chooses a partition");
    else if (!is_header && self->value_converter != SL_EVENT_JSON_WITHOUT_SCHEMAS)
        sl_translator_refuse(translator, property,
                             "an envelope needs JsonConverter with schemas.enable=false, since "
                             "Debezium names its schema after the first event that it sees. Use "
                             "that, or place the column in a header");
    else
        sl_translator_append(
            translator, is_header ? SINK("outbox.headers") : SINK("outbox.envelope"),
            sl_translator_format(translator, "%.*s=%.*s", SL_SPAN(name), SL_SPAN(column)),
            property);
}

static void place_fields(const router *self) {
    const char *property = property_of(self, "table.fields.additional.placement"),
               *list = sl_translator_take(self->translator, property);
    SL_AUTO(sl_string_list_free) sl_string_list items = sl_flat_split(list != NULL ? list : "");
    SL_FOR_EACH (item, &items)
        place_field(self, property, *item);
}

static void translate_expansion(const router *self) {
    static const struct {
        const char *setting, *choices[3], *kept;
    } behaviours[] = {
        {"table.json.payload.null.behavior", {"ignore", "optional_bytes"}, "nulls"},
        {"table.json.payload.empty.array.behavior", {"ignore", "optional_string"}, "empty-arrays"},
    };
    sl_translator *translator = self->translator;
    const char *property = property_of(self, "table.expand.json.payload");
    /* Debezium expands only text, which a converter of bytes does not take. */
    bool expands =
        sl_translator_flag(translator, property, false) && self->value_converter != SL_EVENT_BYTES;
    if (expands && self->value_converter == SL_EVENT_STRING)
        sl_translator_refuse(translator, property,
                             "StringConverter would write Java's Struct{...}; remove it to send "
                             "the payload's own text, or use JsonConverter");
    sl_translator_put(translator, SINK("outbox.expand_json"), expands ? "true" : NULL, property);
    for (size_t i = 0; i < SL_COUNT(behaviours); i++) {
        property = property_of(self, behaviours[i].setting);
        if (!expands)
            sl_translator_pass_over(translator, property);
        else if (sl_translator_choose(translator, property, behaviours[i].choices, 0) > 0)
            sl_translator_append(translator, SINK("outbox.expand_keeps"), behaviours[i].kept,
                                 property);
    }
    sl_translator_choose(translator, property_of(self, "field.name.adjustment.mode"),
                         (const char *const[]){"none", NULL}, 0);
}

/* With warn and error, Debezium logs an UPDATE and goes on. */
static void translate_operations(const router *self) {
    enum { WARN, ERROR, FATAL };
    static const char *const behaviours[] = {"warn", "error", "fatal", NULL};
    sl_translator *translator = self->translator;
    if (sl_translator_choose(translator, property_of(self, "table.op.invalid.behavior"), behaviours,
                             WARN) != FATAL)
        translator->operations &= 1u << SL_INSERT;
    if (!(translator->operations & 1u << SL_INSERT))
        sl_translator_refuse(translator, "skipped.operations",
                             "only inserts are events; take c out of it");
}

void sl_translate_event_router(sl_translator *translator, const char *alias) {
    router self = {translator, alias, sl_translate_event_converters(translator)};
    const char *tombstones = property_of(&self, "route.tombstone.on.empty.payload");
    sl_translator_put(translator, SINK("format"), "outbox", property_of(&self, "type"));
    translate_columns(&self);
    place_fields(&self);
    translate_expansion(&self);
    translate_operations(&self);
    refuse_unmatched(&self);
    if (sl_translator_flag(translator, tombstones, false))
        sl_translator_put(translator, SINK("outbox.blank_is_tombstone"), "true", tombstones);
}
