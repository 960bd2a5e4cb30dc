#include "spanner/stream/decoder.h"

#include "base/json/scanner.h"
#include "base/text/utf8.h"
#include "model/key.h"

#define NAME(text) {text, sizeof(text) - 1}

const sl_bytes sl_data_field_names[SL_DATA_FIELD_COUNT] = {
    [SL_DATA_COMMIT_TIMESTAMP] = NAME("commit_timestamp"),
    [SL_DATA_RECORD_SEQUENCE] = NAME("record_sequence"),
    [SL_DATA_TRANSACTION_ID] = NAME("server_transaction_id"),
    [SL_DATA_IS_LAST] = NAME("is_last_record_in_transaction_in_partition"),
    [SL_DATA_TABLE_NAME] = NAME("table_name"),
    [SL_DATA_COLUMN_TYPES] = NAME("column_types"),
    [SL_DATA_MODS] = NAME("mods"),
    [SL_DATA_MOD_TYPE] = NAME("mod_type"),
    [SL_DATA_CAPTURE_TYPE] = NAME("value_capture_type"),
    [SL_DATA_RECORD_COUNT] = NAME("number_of_records_in_transaction"),
    [SL_DATA_PARTITION_COUNT] = NAME("number_of_partitions_in_transaction"),
    [SL_DATA_TRANSACTION_TAG] = NAME("transaction_tag"),
    [SL_DATA_IS_SYSTEM] = NAME("is_system_transaction"),
};

void sl_decoder_free(sl_decoder *decoder) {
    sl_column_cache_free(&decoder->columns);
    free(decoder->mods.items);
    sl_buffer_free(&decoder->keys);
    sl_buffer_free(&decoder->scratch);
    sl_buffer_free(&decoder->unescaped);
    sl_buffer_free(&decoder->message);
    sl_buffer_free(&decoder->objects);
    free(decoder->cells.items);
}

/* The decoders keep to a flag on their hot path, so they do not know whether a limit was the cause.
 */
static const struct {
    const char *field, *unit;
    int most;
} limits[] = {
    {"column_types", "columns", SL_MAX_COLUMNS},
    {"column_metadata", "columns", SL_MAX_COLUMNS},
    {"mods", "levels of JSON", SL_JSON_MAX_DEPTH},
    {"new_values", "levels of JSON", SL_JSON_MAX_DEPTH},
    {"old_values", "levels of JSON", SL_JSON_MAX_DEPTH},
    {"keys", "members", SL_KEY_MAX_COLUMNS},
    {"table_name", "bytes", SL_MAX_LABEL_BYTES},
    {"server_transaction_id", "bytes", SL_MAX_LABEL_BYTES},
    {"transaction_tag", "bytes", SL_MAX_LABEL_BYTES},
    {"child_partitions", "bytes in a token", SL_MAX_TOKEN_BYTES},
};

sl_status sl_decoder_bad_field(const char *field, sl_error *err) {
    for (size_t i = 0; i < SL_COUNT(limits); i++)
        if (strcmp(limits[i].field, field) == 0)
            return sl_fail(err, SL_FATAL, "%s is missing or not valid, or has over %d %s", field,
                           limits[i].most, limits[i].unit);
    return sl_fail(err, SL_FATAL, "%s is missing or not valid", field);
}

sl_status sl_decoder_time(sl_bytes text, const char *field, sl_time *time, sl_error *err) {
    return sl_time_parse(text, time) ? SL_OK : sl_decoder_bad_field(field, err);
}

bool sl_decoder_is_token(sl_bytes text) {
    return text.size > 0 && text.size <= SL_MAX_TOKEN_BYTES && sl_utf8_valid(text) &&
           memchr(text.data, '\0', text.size) == NULL;
}

bool sl_decoder_is_label(sl_bytes text) {
    return text.size > 0 && text.size <= SL_MAX_LABEL_BYTES && sl_utf8_valid(text);
}

static bool read_label(sl_bytes text, sl_bytes *label) {
    *label = text;
    return sl_decoder_is_label(text);
}

static bool read_flag(sl_bytes text, bool *flag) {
    *flag = sl_bytes_equal(text, SL_LITERAL("true"));
    return *flag || sl_bytes_equal(text, SL_LITERAL("false"));
}

SL_INLINE bool read_field(sl_data_field field, sl_bytes text, sl_change_record *record) {
    switch (field) {
    case SL_DATA_COMMIT_TIMESTAMP:
        return sl_time_parse(text, &record->commit_time);
    case SL_DATA_RECORD_SEQUENCE:
        return read_label(text, &record->sequence);
    case SL_DATA_TRANSACTION_ID:
        return read_label(text, &record->transaction_id);
    case SL_DATA_IS_LAST:
        return read_flag(text, &record->is_last_in_partition);
    case SL_DATA_TABLE_NAME:
        return read_label(text, &record->table);
    case SL_DATA_MOD_TYPE:
        return sl_operation_parse(text, &record->operation);
    case SL_DATA_CAPTURE_TYPE:
        return read_label(text, &record->capture_type);
    case SL_DATA_RECORD_COUNT:
        return sl_bytes_to_int64(text, &record->records_in_transaction);
    case SL_DATA_PARTITION_COUNT:
        return sl_bytes_to_int64(text, &record->partitions_in_transaction);
    case SL_DATA_TRANSACTION_TAG:
        return text.size == 0 || read_label(text, &record->transaction_tag);
    case SL_DATA_IS_SYSTEM:
        return text.size == 0 || read_flag(text, &record->is_system_transaction);
    case SL_DATA_COLUMN_TYPES:
    case SL_DATA_MODS:
    case SL_DATA_FIELD_COUNT:
        break;
    }
    return true;
}

/* A table with no key columns has one row, whose key may come as null or not at all. */
static bool is_keyless(sl_bytes key, sl_columns columns) {
    return (key.size == 0 || sl_bytes_equal(key, SL_LITERAL("null"))) &&
           !sl_columns_have_key(columns);
}

static bool add_key(sl_decoder *decoder, sl_change_record *record, sl_bytes key) {
    sl_buffer *keys = &decoder->keys;
    size_t start = keys->size;
    sl_error ignored;
    if (SL_LIKELY(key.size > 0 &&
                  sl_key_add(keys, key, record->columns, &decoder->scratch, &ignored) == SL_OK))
        return true;
    keys->size = start;
    if (is_keyless(key, record->columns))
        key = SL_LITERAL("{}");
    else
        record->has_unreadable_key = true;
    return key.size > 0 &&
           sl_key_add(keys, key, (sl_columns){0}, &decoder->scratch, &ignored) == SL_OK;
}

static bool finish_mods(sl_decoder *decoder, sl_change_record *record) {
    sl_buffer *keys = &decoder->keys;
    sl_buffer_reset(keys, SL_DECODER_KEPT_BYTES);
    sl_mod *mods = decoder->mods.items;
    for (size_t i = 0; i < decoder->mods.count; i++) {
        size_t start = keys->size;
        if (!add_key(decoder, record, mods[i].key))
            return false;
        mods[i].key.size = keys->size - start;
        if (mods[i].old_values.size == 0)
            mods[i].old_values = SL_LITERAL("{}");
        if (mods[i].new_values.size == 0)
            mods[i].new_values = SL_LITERAL("{}");
    }
    /* Only now has the buffer stopped moving. */
    for (size_t i = 0, at = 0; i < decoder->mods.count; at += mods[i++].key.size)
        mods[i].key.data = keys->data + at;
    record->mods = mods;
    record->mod_count = decoder->mods.count;
    return true;
}

/* To pass a record, a position needs only its time and its identity. */
static bool may_pass_over(const sl_decoder *decoder, const sl_change_record *record) {
    return record->commit_time != 0 && sl_decoder_is_label(record->table) &&
           sl_decoder_is_label(record->transaction_id) && sl_decoder_is_label(record->sequence) &&
           decoder->handler->takes_table != NULL &&
           !decoder->handler->takes_table(decoder->context, record->table);
}

/* Gives the record a storage of its own, which takes the decoder's mods and keys. So they are not
 * held twice if the record has to wait, nor kept for a next record. Owns: the caller releases it.
 */
static sl_shared_buffer *give_away_mods(sl_decoder *decoder, sl_change_record *record) {
    size_t list_size = decoder->mods.count * sizeof(sl_mod), size = list_size + decoder->keys.size;
    sl_buffer block = {sl_realloc(decoder->mods.items, size), size, size};
    sl_mod *mods = (void *)block.data;
    char *keys = block.data + list_size;
    for (size_t i = 0; i < decoder->mods.count; i++) {
        mods[i].key.data = memcpy(keys, mods[i].key.data, mods[i].key.size);
        keys += mods[i].key.size;
    }
    memset(&decoder->mods, 0, sizeof decoder->mods);
    sl_buffer_free(&decoder->keys);
    sl_shared_buffer *storage = sl_shared_buffer_take_if_large(&block);
    storage->parent = sl_shared_buffer_retain(record->storage);
    record->mods = mods;
    return record->storage = storage;
}

sl_status sl_decoder_hand_over(sl_decoder *decoder, sl_change_record *record, const char *bad_field,
                               sl_error *err) {
    if (bad_field == NULL && !finish_mods(decoder, record))
        bad_field = "keys";
    if (SL_UNLIKELY(bad_field != NULL)) {
        if (!may_pass_over(decoder, record)) {
            sl_decoder_bad_field(bad_field, err);
            return sl_decoder_is_label(record->table)
                       ? sl_wrap(err, "table %.*s", SL_SPAN(record->table))
                       : err->status;
        }
        record->operation = SL_INSERT;
    }
    record->identity = sl_change_identity(record->transaction_id, record->sequence);
    if (SL_LIKELY(record->mod_count * sizeof(sl_mod) < SL_WORTH_SHARING_BYTES))
        return decoder->handler->data(decoder->context, record, err);
    sl_shared_buffer *storage = give_away_mods(decoder, record);
    sl_status status = decoder->handler->data(decoder->context, record, err);
    sl_shared_buffer_release(&storage);
    return status;
}

sl_status sl_decoder_deliver(sl_decoder *decoder, const sl_draft *draft, sl_error *err) {
    sl_change_record record = {
        .transaction_tag = SL_LITERAL(""), .columns = draft->columns, .storage = decoder->storage};
    const char *bad_field = draft->bad_field;
#pragma GCC unroll 16 /* So that the switch folds away. */
    for (sl_data_field field = 0; field < SL_DATA_FIELD_COUNT; field++)
        if (SL_UNLIKELY(!read_field(field, draft->fields[field], &record)) && bad_field == NULL)
            bad_field = sl_data_field_names[field].data;
    return sl_decoder_hand_over(decoder, &record, bad_field, err);
}
