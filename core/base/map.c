/* Linear probing, at most half full. */
#include "base/map.h"

#include "base/hash.h"

/* The key's slot, or the free one where it belongs. */
static sl_map_slot *probe(const sl_map *map, sl_bytes key, uint64_t hash) {
    for (size_t i = hash;; i++) {
        sl_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (slot->value == NULL || (slot->hash == hash && sl_bytes_equal(slot->key, key)))
            return slot;
    }
}

void *sl_map_get(const sl_map *map, sl_bytes key) {
    return map->count == 0 ? NULL : probe(map, key, sl_hash(key))->value;
}

static void grow(sl_map *map) {
    sl_map old = *map;
    map->capacity = SL_MAX(old.capacity * 2, 8);
    map->slots = sl_alloc(map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value != NULL)
            *probe(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void sl_map_add(sl_map *map, sl_bytes key, void *value) {
    if (map->count >= map->capacity / 2)
        grow(map);
    uint64_t hash = sl_hash(key);
    sl_map_slot *slot = probe(map, key, hash);
    SL_ASSERT(slot->value == NULL && value != NULL);
    *slot = (sl_map_slot){hash, key, value};
    map->count++;
}

void sl_map_remove(sl_map *map, sl_bytes key) {
    sl_map_slot *removed = probe(map, key, sl_hash(key));
    SL_ASSERT(removed->value != NULL);
    removed->value = NULL;
    map->count--;
    /* A lookup stops at an empty slot, so the entries after this one are inserted again. */
    for (size_t i = (size_t)(removed - map->slots) + 1;; i++) {
        sl_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        sl_map_slot moved = *slot;
        if (moved.value == NULL)
            return;
        slot->value = NULL;
        *probe(map, moved.key, moved.hash) = moved;
    }
}

void sl_map_free(sl_map *map) {
    free(map->slots);
    *map = (sl_map){0};
}
