#include "message.h"

#include "base/hash.h"
#include "base/protobuf.h"
#include "base/text/utf8.h"

/* Field numbers. Each makes a tag of one byte. */
enum { REQUEST_MESSAGES = 2 };
enum { MESSAGE_DATA = 1, MESSAGE_ATTRIBUTES = 2, MESSAGE_ORDERING_KEY = 5 };
enum { ENTRY_NAME = 1, ENTRY_VALUE = 2 };

#define TABLE_LABEL "table"
#define OPERATION_LABEL "op"
#define FINGERPRINT_LABEL "schema_fingerprint"
#define TRANSACTION_LABEL "transaction"
#define INDEX_LABEL "transaction_index"
#define COUNT_LABEL "transaction_count"

enum { FINGERPRINT_DIGITS = 16, MAX_DECIMAL_BYTES = 20, DEFAULT_KEY_COUNT = 32 };

/* Encoding -------------------------------------------------------------------------------------*/

static size_t field_size(size_t content_size) {
    size_t size = 2 + content_size;
    for (size_t rest = content_size; rest >= 0x80; rest >>= 7)
        size++;
    return size;
}

static size_t attribute_size(size_t name_size, size_t value_size) {
    return field_size(field_size(name_size) + field_size(value_size));
}

SL_INLINE char *put_header(char *at, int number, size_t content_size) {
    *at++ = (char)SL_WIRE_TAG(number, SL_WIRE_BYTES);
    return sl_varint_put(at, content_size);
}

SL_INLINE char *put_bytes(char *at, sl_bytes bytes) {
    if (bytes.size > 0)
        memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

SL_INLINE char *put_field(char *at, int number, sl_bytes content) {
    return put_bytes(put_header(at, number, content.size), content);
}

SL_INLINE char *put_attribute(char *at, sl_bytes name, sl_bytes value) {
    at = put_header(at, MESSAGE_ATTRIBUTES, field_size(name.size) + field_size(value.size));
    return put_field(put_field(at, ENTRY_NAME, name), ENTRY_VALUE, value);
}

void message_add_attribute(sl_buffer *attributes, sl_bytes name, sl_bytes value) {
    size_t size = attribute_size(name.size, value.size);
    put_attribute(sl_buffer_reserve(attributes, size), name, value);
    attributes->size += size;
}

static uint64_t magnitude_of(int64_t value) {
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

static size_t decimal_size(int64_t value) {
    size_t size = value < 0 ? 2 : 1;
    for (uint64_t bound = 10; magnitude_of(value) >= bound; bound *= 10)
        size++;
    return size;
}

static sl_bytes decimal(int64_t value, char room[static MAX_DECIMAL_BYTES]) {
    char *end = room + MAX_DECIMAL_BYTES, *at = end;
    uint64_t rest = magnitude_of(value);
    do
        *--at = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        *--at = '-';
    return (sl_bytes){at, (size_t)(end - at)};
}

static sl_bytes hexadecimal(uint64_t value, char room[static FINGERPRINT_DIGITS]) {
    for (size_t i = FINGERPRINT_DIGITS; i-- > 0; value >>= 4)
        room[i] = "0123456789abcdef"[value & 0xF];
    return (sl_bytes){room, FINGERPRINT_DIGITS};
}

/* Formats --------------------------------------------------------------------------------------*/

typedef struct attribute {
    sl_bytes name, value;
} attribute;

static bool parse_attribute(const char *text, attribute *parsed) {
    const char *equals = strchr(text, '=');
    if (equals == NULL)
        return false;
    *parsed = (attribute){{text, (size_t)(equals - text)}, sl_text(equals + 1)};
    return true;
}

bool attribute_names_have(const attribute_names *names, sl_bytes name) {
    for (size_t i = 0; i < names->count; i++)
        if (sl_bytes_equal(names->items[i], name))
            return true;
    return false;
}

static sl_status claim_name(attribute_names *taken, const char *option, sl_bytes name,
                            sl_error *err) {
    if (name.size == 0 || name.size > PUBSUB_MAX_ATTRIBUTE_NAME_BYTES || !sl_utf8_valid(name) ||
        sl_bytes_start_with(name, SL_LITERAL("goog")))
        return sl_fail(err, SL_FATAL,
                       "%s: an attribute's name is 1 to %d bytes of UTF-8, and does not start with "
                       "\"goog\"",
                       option, PUBSUB_MAX_ATTRIBUTE_NAME_BYTES);
    if (attribute_names_have(taken, name))
        return sl_fail(err, SL_FATAL,
                       "%s: messages already have an attribute \"%.*s\"; choose another name",
                       option, SL_SPAN(name));
    if (taken->count == PUBSUB_MAX_ATTRIBUTES)
        return sl_fail(err, SL_FATAL,
                       "%s: a message may have %d attributes, the sink's own included; remove some",
                       option, PUBSUB_MAX_ATTRIBUTES);
    taken->items[taken->count++] = name;
    return SL_OK;
}

static attribute_names own_names(uint64_t flags) {
    attribute_names names = {
        {SL_LITERAL(TABLE_LABEL), SL_LITERAL(OPERATION_LABEL), SL_LITERAL(FINGERPRINT_LABEL)}, 3};
    if (flags & SL_SETUP_EVENTS)
        names = (attribute_names){
            {SL_LITERAL(KEY_LABEL), SL_LITERAL(KEY_LABEL BASE64_SUFFIX), SL_LITERAL(PAYLOAD_LABEL)},
            3};
    if (flags & SL_SETUP_COMMIT_ORDER) {
        names.items[names.count++] = SL_LITERAL(TRANSACTION_LABEL);
        names.items[names.count++] = SL_LITERAL(INDEX_LABEL);
        names.items[names.count++] = SL_LITERAL(COUNT_LABEL);
    }
    return names;
}

static sl_status claim_configured(attribute_names *taken, const pubsub_config *config,
                                  sl_error *err) {
    if (config->timestamp_label != NULL)
        SL_TRY(claim_name(taken, "timestamp_label", sl_text(config->timestamp_label), err));
    if (config->id_label != NULL)
        SL_TRY(claim_name(taken, "id_label", sl_text(config->id_label), err));
    for (size_t i = 0; i < config->attributes.count; i++) {
        attribute parsed;
        if (!parse_attribute(config->attributes.items[i], &parsed))
            return sl_fail(err, SL_FATAL, "attributes: write item %zu as \"name=value\"", i + 1);
        SL_TRY(claim_name(taken, "attributes", parsed.name, err));
        if (parsed.value.size > PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES || !sl_utf8_valid(parsed.value))
            return sl_fail(err, SL_FATAL,
                           "attributes: the value of \"%.*s\" must be at most %d bytes of UTF-8",
                           SL_SPAN(parsed.name), PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES);
    }
    return SL_OK;
}

sl_status message_format_validate(const pubsub_config *config, uint64_t flags, sl_error *err) {
    attribute_names taken = own_names(flags);
    if (flags & SL_SETUP_EVENTS) /* The header that every event has. */
        taken.items[taken.count++] = SL_LITERAL("id");
    return claim_configured(&taken, config, err);
}

static sl_bytes label(const char *option) {
    return sl_text(option != NULL ? option : "");
}

message_format message_format_make(const pubsub_config *config, uint64_t flags) {
    bool has_key_count = config->ordering_keys > 0;
    message_format format = {.timestamp_label = label(config->timestamp_label),
                             .id_label = label(config->id_label),
                             .names = own_names(flags),
                             .key_count = has_key_count ? (uint32_t)config->ordering_keys
                                                        : DEFAULT_KEY_COUNT,
                             .ordering = config->ordering,
                             .hashes_event_keys = has_key_count};
    sl_error err;
    SL_ASSERT(claim_configured(&format.names, config, &err) == SL_OK);
    for (size_t i = 0; i < config->attributes.count; i++) {
        attribute parsed;
        SL_ASSERT(parse_attribute(config->attributes.items[i], &parsed));
        message_add_attribute(&format.static_attributes, parsed.name, parsed.value);
    }
    return format;
}

void message_format_free(message_format *format) {
    sl_buffer_free(&format->static_attributes);
}

/* Messages -------------------------------------------------------------------------------------*/

static sl_bytes operation_of(const sl_record *record) {
    return record->operation == SL_INSERT   ? SL_LITERAL("INSERT")
           : record->operation == SL_UPDATE ? SL_LITERAL("UPDATE")
                                            : SL_LITERAL("DELETE");
}

static int64_t commit_ms_of(const sl_record *record) {
    return record->commit_micros / 1000;
}

/* Of the fields that changes and events have alike. */
SL_INLINE size_t common_size(const message_format *format, const sl_record *record) {
    size_t size = format->static_attributes.size;
    if (record->value.size > 0)
        size += field_size(record->value.size);
    if (format->timestamp_label.size > 0)
        size += attribute_size(format->timestamp_label.size, decimal_size(commit_ms_of(record)));
    if (format->id_label.size > 0)
        size += attribute_size(format->id_label.size, record->id.size);
    if (record->transaction_count > 0)
        size +=
            attribute_size(strlen(TRANSACTION_LABEL), record->transaction.size) +
            attribute_size(strlen(INDEX_LABEL), decimal_size((int64_t)record->transaction_index)) +
            attribute_size(strlen(COUNT_LABEL), decimal_size((int64_t)record->transaction_count));
    return size;
}

pubsub_message message_plan(const message_format *format, const sl_record *record,
                            const pubsub_topic *topic) {
    /* The hash must never change: another one would move rows to other keys, and an upgrade would
     * reorder them. */
    uint32_t key = (uint32_t)(sl_hash(record->key) % format->key_count);

    size_t size = attribute_size(strlen(TABLE_LABEL), record->table.size) +
                  attribute_size(strlen(OPERATION_LABEL), operation_of(record).size) +
                  attribute_size(strlen(FINGERPRINT_LABEL), FINGERPRINT_DIGITS) +
                  common_size(format, record);
    if (format->ordering)
        size += field_size(decimal_size(key));
    return (pubsub_message){format, record, topic, NULL, key, size, field_size(size)};
}

pubsub_message message_plan_event(const message_format *format, const sl_record *record,
                                  const pubsub_topic *topic, const pubsub_event *event) {
    size_t size = event->attributes.size + common_size(format, record);
    if (event->ordering_key.size > 0)
        size += field_size(event->ordering_key.size);
    return (pubsub_message){format, record, topic, event, event->line, size, field_size(size)};
}

static bool fits(const char *what, size_t size, int limit, sl_error *why) {
    if (SL_LIKELY(size <= (size_t)limit))
        return true;
    sl_error_set(why, SL_FATAL, "%s would have %zu bytes, and Pub/Sub takes %d", what, size, limit);
    return false;
}

bool message_fits(const pubsub_message *message, sl_error *why) {
    size_t request_size = field_size(strlen(message->topic->name)) + message->size;
    size_t id_size = message->format->id_label.size > 0 ? message->record->id.size : 0;
    size_t table_size = message->event == NULL ? message->record->table.size : 0;
    return fits("a request with only this message", request_size, PUBSUB_MAX_REQUEST_BYTES, why) &&
           fits("the attribute for its id", id_size, PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES, why) &&
           fits("the attribute for its table", table_size, PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES, why);
}

size_t message_write(const pubsub_message *message, sl_buffer *request) {
    const message_format *format = message->format;
    const sl_record *record = message->record;
    const pubsub_event *event = message->event;
    char digits[SL_MAX(MAX_DECIMAL_BYTES, FINGERPRINT_DIGITS)];

    char *at = sl_buffer_reserve(request, message->size);
    at = put_header(at, REQUEST_MESSAGES, message->body_size);
    if (record->value.size > 0)
        at = put_field(at, MESSAGE_DATA, record->value);
    size_t value_at = (size_t)(at - request->data) - record->value.size;

    if (event != NULL) {
        at = put_bytes(at, sl_buffer_bytes(&event->attributes));
    } else {
        at = put_attribute(at, SL_LITERAL(TABLE_LABEL), record->table);
        at = put_attribute(at, SL_LITERAL(OPERATION_LABEL), operation_of(record));
        at = put_attribute(at, SL_LITERAL(FINGERPRINT_LABEL),
                           hexadecimal(record->schema->fingerprint, digits));
    }
    if (format->timestamp_label.size > 0)
        at = put_attribute(at, format->timestamp_label, decimal(commit_ms_of(record), digits));
    if (format->id_label.size > 0)
        at = put_attribute(at, format->id_label, record->id);
    if (record->transaction_count > 0) {
        at = put_attribute(at, SL_LITERAL(TRANSACTION_LABEL), record->transaction);
        at = put_attribute(at, SL_LITERAL(INDEX_LABEL),
                           decimal((int64_t)record->transaction_index, digits));
        at = put_attribute(at, SL_LITERAL(COUNT_LABEL),
                           decimal((int64_t)record->transaction_count, digits));
    }
    at = put_bytes(at, sl_buffer_bytes(&format->static_attributes));
    if (event == NULL && format->ordering)
        at = put_field(at, MESSAGE_ORDERING_KEY, decimal(message->key, digits));
    if (event != NULL && event->ordering_key.size > 0)
        at = put_field(at, MESSAGE_ORDERING_KEY, event->ordering_key);

    request->size += message->size;
    SL_ASSERT(at == request->data + request->size);
    return value_at;
}
