#include "event.h"

#include "base/hash.h"
#include "base/text/base64.h"
#include "base/text/utf8.h"

enum { HASH_DIGITS = 16 };

static void add_text(pubsub_event *event, sl_bytes name, sl_bytes value, sl_error *objection) {
    if (value.size <= PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES)
        message_add_attribute(&event->attributes, name, value);
    else
        sl_error_set(objection, SL_FATAL,
                     "the attribute \"%.*s\" would have %zu bytes, and Pub/Sub takes %d",
                     SL_SPAN(name), value.size, PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES);
}

/* Bytes that are not text go under another name, so that no subscriber takes them for the value. */
static void add_value(pubsub_event *event, sl_bytes name, sl_bytes value, sl_error *objection) {
    if (value.data == NULL)
        return;
    if (SL_LIKELY(sl_utf8_valid(value))) {
        add_text(event, name, value, objection);
        return;
    }
    SL_AUTO_FREE char *marked = sl_format("%.*s" BASE64_SUFFIX, SL_SPAN(name));
    SL_AUTO(sl_buffer_free) sl_buffer encoded = {0};
    sl_base64_encode(&encoded, value);
    add_text(event, sl_text(marked), sl_buffer_bytes(&encoded), objection);
}

static sl_status check_header(const message_format *format, sl_bytes name, size_t index,
                              sl_error *err) {
    enum { SUFFIX_BYTES = sizeof BASE64_SUFFIX - 1 };
    enum { MAX_NAME_BYTES = PUBSUB_MAX_ATTRIBUTE_NAME_BYTES - SUFFIX_BYTES };
    bool has_suffix =
        name.size >= SUFFIX_BYTES &&
        sl_bytes_equal(sl_bytes_after(name, name.size - SUFFIX_BYTES), SL_LITERAL(BASE64_SUFFIX));
    if (name.size > MAX_NAME_BYTES || has_suffix || sl_bytes_start_with(name, SL_LITERAL("goog")))
        return sl_fail(err, SL_FATAL,
                       "outbox.headers: \"%.*s\" cannot name an attribute, which has at most %d "
                       "bytes, and neither starts with \"goog\" nor ends with \"" BASE64_SUFFIX
                       "\"; write it as \"another_name=Column\"",
                       SL_SPAN(name), MAX_NAME_BYTES);
    if (attribute_names_have(&format->names, name))
        return sl_fail(err, SL_FATAL,
                       "outbox.headers: messages already have an attribute \"%.*s\"; write it as "
                       "\"another_name=Column\"",
                       SL_SPAN(name));
    if (format->names.count + index >= PUBSUB_MAX_ATTRIBUTES)
        return sl_fail(err, SL_FATAL,
                       "a message may have %d attributes, the sink's own included; remove some "
                       "from outbox.headers or attributes",
                       PUBSUB_MAX_ATTRIBUTES);
    return SL_OK;
}

/* To Pub/Sub, an empty ordering key means none. */
static bool can_order(sl_bytes key) {
    return key.size > 0 && key.size <= PUBSUB_MAX_ORDERING_KEY_BYTES && sl_utf8_valid(key);
}

/* The hash must never change: an upgrade would move events to other keys, and reorder them. */
static void place(pubsub_event *event, const message_format *format, const sl_record *record,
                  sl_error *objection) {
    sl_bytes key = record->format_key;
    bool has_key = key.data != NULL;
    uint64_t hash = sl_hash(has_key ? key : record->key);
    bool has_own_line = format->ordering && !format->hashes_event_keys && has_key;
    event->line = (uint32_t)(has_own_line ? hash : hash % format->key_count);
    if (has_own_line && can_order(key)) {
        event->ordering_key = key;
        return;
    }
    event->digits.size = 0;
    if (has_own_line)
        sl_buffer_add_hex(&event->digits, hash, HASH_DIGITS);
    else if (format->ordering && format->hashes_event_keys)
        sl_buffer_add_uint(&event->digits, event->line, 1);
    event->ordering_key = sl_buffer_bytes(&event->digits);
    add_value(event, SL_LITERAL(KEY_LABEL), key, objection);
}

sl_status event_prepare(pubsub_event *event, const sl_host *host, const message_format *format,
                        const sl_record *record, sl_error *objection, sl_error *err) {
    objection->status = SL_OK;
    event->attributes.size = 0;
    sl_bytes rest = record->headers, name, value;
    for (size_t i = 0; host->next_header(&rest, &name, &value); i++) {
        SL_TRY(check_header(format, name, i, err));
        add_value(event, name, value, objection);
    }
    place(event, format, record, objection);
    /* It also gives the message the one attribute that Pub/Sub requires where there is no data. */
    if (record->value.size == 0)
        message_add_attribute(&event->attributes, SL_LITERAL(PAYLOAD_LABEL),
                              sl_text(record->value.data == NULL ? "null" : "empty"));
    return SL_OK;
}

void event_free(pubsub_event *event) {
    sl_buffer_free(&event->attributes);
    sl_buffer_free(&event->digits);
}
