#include "memory_budget.h"

static void set_turn(memory_share *share, bool is_needed) {
    if (is_needed && !share->has_turn)
        pthread_mutex_lock(&share->budget->turn);
    else if (!is_needed && share->has_turn)
        pthread_mutex_unlock(&share->budget->turn);
    share->has_turn = is_needed;
}

/* Gives the total of all the shares. */
static size_t resize(memory_share *share, size_t bytes) {
    size_t growth = bytes - share->bytes; /* If it shrinks, the sums below wrap around. */
    share->bytes = bytes;
    return atomic_fetch_add(&share->budget->used_bytes, growth) + growth;
}

void memory_share_claim(memory_share *share, size_t bytes) {
    set_turn(share, resize(share, bytes) > share->budget->limit_bytes);
}

void memory_share_release(memory_share *share) {
    resize(share, 0);
    set_turn(share, false);
}
