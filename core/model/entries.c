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
