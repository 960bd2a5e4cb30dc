#include "model/entries.h"

/* What the map points to, since the vector moves. The entry's key is this one's. */
typedef struct place {
    size_t index;
    char key[];
} place;

static sl_entry *find(const sl_entries *entries, sl_bytes key) {
    const place *found = sl_map_get(&entries->places, key);
    return found != NULL ? &entries->all.items[found->index] : NULL;
}

void sl_entries_put(sl_entries *entries, sl_bytes key, sl_bytes value) {
    sl_entry *entry = find(entries, key);
    if (entry == NULL) {
        place *added = sl_alloc(sizeof *added + key.size + 1);
        added->index = entries->all.count;
        if (key.size > 0)
            memcpy(added->key, key.data, key.size);
        entry = SL_PUSH(&entries->all);
        *entry = (sl_entry){.key = {added->key, key.size}};
        sl_map_add(&entries->places, entry->key, added);
    }
    free((char *)entry->value.data);
    entry->value = (sl_bytes){value.data != NULL ? sl_bytes_dup(value) : NULL, value.size};
}

sl_bytes sl_entries_put_message(sl_entries *entries, sl_bytes key,
                                const ProtobufCMessage *message) {
    SL_AUTO_FREE uint8_t *packed = sl_alloc(protobuf_c_message_get_packed_size(message));
    sl_entries_put(entries, key,
                   (sl_bytes){(char *)packed, protobuf_c_message_pack(message, packed)});
    return find(entries, key)->value;
}

const sl_entry *sl_entries_find(const sl_entries *entries, sl_bytes key) {
    return find(entries, key);
}

void sl_entries_free(sl_entries *entries) {
    for (size_t i = 0; i < entries->all.count; i++)
        free((char *)entries->all.items[i].value.data);
    for (size_t i = 0; i < entries->places.capacity; i++)
        free(entries->places.slots[i].value);
    free(entries->all.items);
    sl_map_free(&entries->places);
    *entries = (sl_entries){0};
}
