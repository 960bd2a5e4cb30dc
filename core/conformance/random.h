/* Choices that follow from a seed alone. Thread: any. */
#pragma once

#include "base/hash.h"

/* Below `bound`, and the same for the same arguments. */
static inline uint32_t sl_random_below(int64_t seed, uint64_t round, uint64_t draw,
                                       uint32_t bound) {
    uint64_t words[] = {(uint64_t)seed, round, draw};
    return (uint32_t)(sl_hash((sl_bytes){(const char *)words, sizeof words}) % bound);
}
