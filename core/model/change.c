#include "model/change.h"

#include <stdio.h>

#include "base/hash.h"

enum { SEQUENCE_DIGITS = 8, INDEX_DIGITS = 6 };

const char *const sl_operation_names[] = {"INSERT", "UPDATE", "DELETE", NULL};

static inline bool is_shared(const sl_change_record *record, const void *address) {
    return SL_UNLIKELY(record->storage != NULL) && sl_shared_buffer_has(record->storage, address);
}

static size_t unshared_size(const sl_change_record *record, sl_bytes text) {
    return is_shared(record, text.data) ? 0 : text.size;
}

static void move_text(const sl_change_record *record, char **to, sl_bytes *text) {
    if (text->data == NULL || is_shared(record, text->data))
        return;
    text->data = memcpy(*to, text->data, text->size);
    *to += text->size;
}

sl_change_record *sl_change_record_copy(const sl_change_record *record, size_t *size) {
    struct block {
        sl_change_record record;
        sl_reading reading;
        sl_mod mods[];
    };
    size_t mod_text_bytes = 0;
    for (const sl_mod *mod = record->mods; mod != record->mods + record->mod_count; mod++)
        mod_text_bytes += unshared_size(record, mod->key) + unshared_size(record, mod->old_values) +
                          unshared_size(record, mod->new_values) + mod->looked_up.size +
                          mod->looked_up_after.size;
    bool shares_mods = mod_text_bytes == 0 && is_shared(record, record->mods);
    size_t copied_mods = shares_mods ? 0 : record->mod_count;
    *size = sizeof(struct block) + record->transaction_id.size + record->sequence.size +
            record->transaction_tag.size + record->table.size + record->capture_type.size +
            copied_mods * sizeof(sl_mod) + mod_text_bytes;
    struct block *block = sl_alloc(*size);
    sl_change_record *copy = &block->record;
    *copy = *record;
    copy->mods = shares_mods ? record->mods : block->mods;
    copy->columns = sl_columns_copy(record->columns);
    *size += record->columns.count * sizeof(sl_column);
    *size += sl_shared_buffer_size(sl_shared_buffer_retain(copy->storage));
    if (record->reading != NULL) {
        block->reading = *record->reading;
        copy->reading = &block->reading;
    }

    char *text = (char *)(block->mods + copied_mods);
    move_text(record, &text, &copy->transaction_id);
    move_text(record, &text, &copy->sequence);
    move_text(record, &text, &copy->transaction_tag);
    move_text(record, &text, &copy->table);
    move_text(record, &text, &copy->capture_type);
    for (size_t i = 0; i < copied_mods; i++) {
        block->mods[i] = record->mods[i];
        move_text(record, &text, &block->mods[i].key);
        move_text(record, &text, &block->mods[i].old_values);
        move_text(record, &text, &block->mods[i].new_values);
        move_text(record, &text, &block->mods[i].looked_up);
        move_text(record, &text, &block->mods[i].looked_up_after);
    }
    return copy;
}

void sl_change_record_free(sl_change_record *copy) {
    if (copy == NULL)
        return;
    sl_columns_free(&copy->columns);
    sl_shared_buffer_release(&copy->storage);
    free(copy);
}

sl_capture sl_capture_named(sl_bytes name) {
    if (sl_bytes_equal(name, SL_LITERAL("NEW_ROW_AND_OLD_VALUES")))
        return SL_CAPTURE_NEW_ROW_AND_OLD_VALUES;
    if (sl_bytes_equal(name, SL_LITERAL("OLD_AND_NEW_VALUES")))
        return SL_CAPTURE_OLD_AND_NEW_VALUES;
    return sl_bytes_equal(name, SL_LITERAL("NEW_ROW")) ? SL_CAPTURE_NEW_ROW : SL_CAPTURE_NEW_VALUES;
}

bool sl_change_lists_all_columns(const sl_change_record *record) {
    return sl_capture_lists_all_columns(sl_capture_named(record->capture_type), record->operation);
}

bool sl_change_has_whole_rows(const sl_change_record *record) {
    return sl_capture_has_whole_rows(sl_capture_named(record->capture_type), record->operation);
}

sl_identity sl_change_identity(sl_bytes transaction_id, sl_bytes sequence) {
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(transaction_id.data, transaction_id.size, sl_hash(sequence));
    /* The low bit is set so that no identity is all zeros. */
    return (sl_identity){hash.low64 | 1, hash.high64};
}

sl_origin_hash sl_origin_hash_of(const char *source_identity) {
    sl_origin_hash origin;
    char digits[sizeof origin.text + 1];
    snprintf(digits, sizeof digits, "%08x", (uint32_t)sl_hash(sl_text(source_identity)));
    memcpy(origin.text, digits, sizeof origin.text);
    return origin;
}

void sl_change_add_time(sl_buffer *out, sl_time instant) {
    /* RFC 3339 less its dashes and colons. */
    sl_time_text time = sl_timestamp_format(sl_time_to_timestamp(instant), 9);
    sl_buffer_add(out, (sl_bytes){time.text, 4});
    sl_buffer_add(out, (sl_bytes){time.text + 5, 2});
    sl_buffer_add(out, (sl_bytes){time.text + 8, 5});
    sl_buffer_add(out, (sl_bytes){time.text + 14, 2});
    sl_buffer_add(out, (sl_bytes){time.text + 17, 13});
}

static void add_row_id(sl_buffer *out, const sl_change_record *record, sl_bytes key) {
    sl_identity hash = sl_change_identity(key, record->table);
    sl_buffer_add(out, record->row_order);
    sl_buffer_add_char(out, ':');
    sl_buffer_add_hex(out, hash.high, 16);
    sl_buffer_add_hex(out, hash.low, 16);
}

static void add_change_id(sl_buffer *out, const sl_change_record *record, size_t mod_index) {
    sl_change_add_time(out, record->commit_time);
    sl_buffer_add_char(out, ':');
    sl_buffer_add(out, record->transaction_id);
    sl_buffer_add_char(out, ':');
    for (size_t width = record->sequence.size; width < SEQUENCE_DIGITS; width++)
        sl_buffer_add_char(out, '0');
    sl_buffer_add(out, record->sequence);
    sl_buffer_add_char(out, ':');
    sl_buffer_add_uint(out, mod_index, INDEX_DIGITS);
}

void sl_change_add_id(sl_buffer *out, const sl_change_record *record, size_t mod_index,
                      sl_bytes key, const sl_origin_hash *origin) {
    if (record->row_order.size > 0)
        add_row_id(out, record, key);
    else
        add_change_id(out, record, mod_index);
    sl_buffer_add_char(out, ':');
    sl_buffer_add(out, (sl_bytes){origin->text, sizeof origin->text});
}

sl_bytes sl_change_id_transaction(sl_bytes id) {
    enum { LATER_PARTS = 3 };
    sl_bytes time;
    sl_bytes_split(&id, ':', &time);
    for (size_t i = 0; i < LATER_PARTS; i++) {
        const char *colon = memrchr(id.data, ':', id.size);
        SL_ASSERT(colon != NULL);
        id.size = (size_t)(colon - id.data);
    }
    return id;
}
