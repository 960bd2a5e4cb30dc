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
        free(*shared);
    }
    *shared = NULL;
}
