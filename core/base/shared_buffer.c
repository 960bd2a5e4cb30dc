#include "base/shared_buffer.h"

sl_shared_buffer *sl_shared_buffer_take_if_large(sl_buffer *buffer) {
    if (buffer->size < SL_WORTH_SHARING_BYTES)
        return NULL;
    sl_shared_buffer *shared = sl_alloc(sizeof *shared);
    atomic_init(&shared->users, 1);
    shared->buffer = *buffer;
    *buffer = (sl_buffer){0};
    return shared;
}

sl_shared_buffer *sl_shared_buffer_retain(sl_shared_buffer *shared) {
    if (shared != NULL)
        atomic_fetch_add(&shared->users, 1);
    return shared;
}

void sl_shared_buffer_release(sl_shared_buffer **shared) {
    if (*shared != NULL && atomic_fetch_sub(&(*shared)->users, 1) == 1) {
        sl_buffer_free(&(*shared)->buffer);
        sl_shared_buffer_release(&(*shared)->parent);
        free(*shared);
    }
    *shared = NULL;
}

bool sl_shared_buffer_has(const sl_shared_buffer *shared, const void *address) {
    for (; shared != NULL; shared = shared->parent)
        if ((uintptr_t)address - (uintptr_t)shared->buffer.data < shared->buffer.size)
            return true;
    return false;
}

size_t sl_shared_buffer_size(const sl_shared_buffer *shared) {
    return shared != NULL ? shared->buffer.size + sl_shared_buffer_size(shared->parent) : 0;
}
