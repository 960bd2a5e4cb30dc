#include "checkpoint/copies_codec.h"

#include "spanline/checkpoint.pb-c.h"

#define TIMES_KEY SL_LITERAL("copies")
#define NAMES_KEY SL_LITERAL("copies/names")
#define COPY_PREFIX "copy/"

bool sl_is_copies_entry(sl_bytes key) {
    return sl_bytes_equal(key, TIMES_KEY) || sl_bytes_equal(key, NAMES_KEY) ||
           sl_bytes_start_with(key, SL_LITERAL(COPY_PREFIX));
}

static bool holds_key(const sl_buffer *bound) {
    return bound->size > SL_BOUND_LAST.size;
}

bool sl_copies_hold_keys(const sl_copies *copies) {
    SL_FOR_EACH (copy, &copies->tables)
        SL_FOR_EACH (range, &copy->pending)
            if (holds_key(&range->after) || holds_key(&range->through))
                return true;
    return false;
}

/* Encoding -------------------------------------------------------------------------------------*/

/* Owns: the caller frees the data. */
static ProtobufCBinaryData stored_bound(const sl_buffer *bound, const sl_seal *seal) {
    sl_buffer stored = {0};
    if (seal->id != 0 && holds_key(bound))
        sl_seal_add(seal, &stored, sl_buffer_bytes(bound));
    else
        sl_buffer_add(&stored, sl_buffer_bytes(bound));
    return (ProtobufCBinaryData){stored.size, (uint8_t *)stored.data};
}

static void put_copy(sl_entries *entries, const sl_table_copy *copy, const sl_seal *seal) {
    sl_columns key = copy->order.columns;
    SL_AUTO_FREE char **names = sl_alloc(key.count * sizeof *names);
    SL_AUTO_FREE char **types = sl_alloc(key.count * sizeof *types);
    SL_AUTO_FREE protobuf_c_boolean *descends = sl_alloc(key.count * sizeof *descends);
    for (size_t i = 0; i < key.count; i++) {
        names[i] = (char *)key.items[i].name.data;
        types[i] = (char *)key.items[i].type_json.data;
        descends[i] = key.items[i].is_descending;
    }
    SL_VECTOR(ProtobufCBinaryData) bounds = {0};
    SL_FOR_EACH (range, &copy->pending) {
        *SL_PUSH(&bounds) = stored_bound(&range->after, seal);
        *SL_PUSH(&bounds) = stored_bound(&range->through, seal);
    }

    Spanline__Copy message = SPANLINE__COPY__INIT;
    message.kind = copy->kind;
    message.state = copy->state;
    message.rows = copy->rows;
    message.key_names = names;
    message.key_types = types;
    message.key_descends = descends;
    message.n_key_names = message.n_key_types = message.n_key_descends = key.count;
    message.nan_is_last = copy->order.nan_is_last;
    message.pending = bounds.items;
    message.n_pending = bounds.count;
    SL_AUTO_FREE char *name = sl_format(COPY_PREFIX "%s", copy->table);
    sl_entries_put_message(entries, sl_text(name), &message.base);

    SL_FOR_EACH (bound, &bounds)
        free(bound->data);
    free(bounds.items);
}

static void put_names(sl_entries *entries, const sl_copies *copies) {
    Spanline__CopyNames message = SPANLINE__COPY_NAMES__INIT;
    message.taken = copies->taken.names.items;
    message.n_taken = copies->taken.names.count;
    message.saw_every_table = copies->taken.saw_every_table;
    message.held = copies->held.items;
    message.n_held = copies->held.count;
    message.are_known = copies->taken.are_known;
    sl_entries_put_message(entries, NAMES_KEY, &message.base);
}

void sl_copies_mark_unsaved(sl_copies *copies) {
    copies->names_unsaved = true;
    SL_FOR_EACH (copy, &copies->tables)
        copy->unsaved = true;
}

void sl_copies_encode(sl_copies *copies, const sl_seal *seal, sl_entries *entries) {
    /* A source that has no tables to copy stores none of this. */
    if (!copies->taken.are_known && copies->request == 0 && copies->tables.count == 0)
        return;
    Spanline__CopyTimes times = SPANLINE__COPY_TIMES__INIT;
    times.request = copies->request;
    times.snapshot_time = copies->snapshot_time;
    times.consistent_at = copies->consistent_at;
    times.gate = copies->gate;
    sl_entries_put_message(entries, TIMES_KEY, &times.base);

    if (copies->names_unsaved)
        put_names(entries, copies);
    copies->names_unsaved = false;
    SL_FOR_EACH (copy, &copies->tables) {
        if (copy->unsaved)
            put_copy(entries, copy, seal);
        copy->unsaved = false;
    }
}

/* Decoding -------------------------------------------------------------------------------------*/

static bool read_times(sl_copies *copies, sl_bytes value) {
    Spanline__CopyTimes *message =
        spanline__copy_times__unpack(NULL, value.size, (const uint8_t *)value.data);
    /* The copier adds to a closed gate's time. */
    bool is_sound = message != NULL && message->snapshot_time >= 0 && message->gate > 0 &&
                    (message->gate == SL_TIME_MAX || message->gate < SL_TIME_MAX - SL_SECOND);
    if (is_sound) {
        copies->request = message->request;
        copies->snapshot_time = message->snapshot_time;
        copies->consistent_at = message->consistent_at;
        copies->gate = message->gate;
    }
    spanline__copy_times__free_unpacked(message, NULL);
    return is_sound;
}

static bool is_sorted(const sl_string_list *names) {
    for (size_t i = 1; i < names->count; i++)
        if (strcmp(names->items[i - 1], names->items[i]) >= 0)
            return false;
    return true;
}

static bool read_names(sl_copies *copies, sl_bytes value) {
    Spanline__CopyNames *message =
        spanline__copy_names__unpack(NULL, value.size, (const uint8_t *)value.data);
    if (message == NULL)
        return false;
    sl_copies_set_taken(
        copies, &(sl_taken_tables){message->are_known, message->saw_every_table,
                                   .names = {.items = message->taken, .count = message->n_taken}});
    copies->held =
        sl_string_list_copy(&(sl_string_list){.items = message->held, .count = message->n_held});
    spanline__copy_names__free_unpacked(message, NULL);
    return is_sorted(&copies->taken.names) && is_sorted(&copies->held);
}

static bool read_order(const Spanline__Copy *message, sl_key_order *order) {
    size_t count = message->n_key_names;
    if (message->n_key_types != count || message->n_key_descends != count)
        return false;
    SL_AUTO_FREE sl_column *items = sl_alloc(count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = (sl_column){.name = sl_text(message->key_names[i]),
                               .type_json = sl_text(message->key_types[i]),
                               .is_key = true,
                               .is_descending = message->key_descends[i],
                               .key_ordinal = (int64_t)i + 1};
        if (!sl_column_type_parse(items[i].type_json, &items[i].type))
            return false;
    }
    *order = sl_key_order_make(sl_columns_make(items, count), message->nan_is_last);
    return true;
}

static sl_bytes bytes_of(ProtobufCBinaryData data) {
    return (sl_bytes){(const char *)data.data, data.len};
}

static bool read_copy(sl_table_copy *copy, sl_bytes value) {
    Spanline__Copy *message = spanline__copy__unpack(NULL, value.size, (const uint8_t *)value.data);
    bool is_sound = message != NULL && message->kind <= SL_COPY_REPAIR &&
                    message->state <= SL_COPY_DROPPED && message->n_pending % 2 == 0 &&
                    (message->n_pending > 0) == (message->state == SL_COPY_RUNNING) &&
                    read_order(message, &copy->order);
    if (is_sound) {
        copy->kind = message->kind;
        copy->state = message->state;
        copy->rows = message->rows;
        /* Sealed bounds do not sort, so they are kept in the order that they were stored in. */
        for (size_t i = 0; i < message->n_pending; i += 2)
            *SL_PUSH(&copy->pending) =
                sl_key_range_make(bytes_of(message->pending[i]), bytes_of(message->pending[i + 1]));
    }
    spanline__copy__free_unpacked(message, NULL);
    return is_sound;
}

bool sl_copies_decode(sl_copies *copies, const sl_entry *entry, bool is_sealed) {
    if (sl_bytes_equal(entry->key, TIMES_KEY))
        return read_times(copies, entry->value);
    if (sl_bytes_equal(entry->key, NAMES_KEY))
        return read_names(copies, entry->value);
    SL_AUTO_FREE char *table = sl_bytes_dup(sl_bytes_after(entry->key, strlen(COPY_PREFIX)));
    if (sl_copies_find(copies, table) != NULL)
        return false;
    sl_table_copy *copy = sl_copies_add(copies, table);
    return read_copy(copy, entry->value) && (is_sealed || sl_key_ranges_are_sound(&copy->pending));
}

static bool open_bound(sl_buffer *bound, const sl_seal *seal) {
    if (!holds_key(bound))
        return true;
    SL_AUTO(sl_buffer_free) sl_buffer sealed = *bound;
    *bound = (sl_buffer){0};
    return sl_seal_add_opened(seal, bound, sl_buffer_bytes(&sealed));
}

bool sl_copies_unseal(sl_copies *copies, const sl_seal *seal) {
    SL_FOR_EACH (copy, &copies->tables) {
        SL_FOR_EACH (range, &copy->pending)
            if (!open_bound(&range->after, seal) || !open_bound(&range->through, seal))
                return false;
        if (!sl_key_ranges_are_sound(&copy->pending))
            return false;
    }
    return true;
}
