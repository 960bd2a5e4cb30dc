/* A buffer that no longer changes, and is freed by the last of its users. Thread: any. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"

/* From this size on, sharing a buffer is worth more than copying from it. */
enum { SL_WORTH_SHARING_BYTES = 1 << 20 };

typedef struct sl_shared_buffer {
    atomic_size_t users;
    sl_buffer buffer;
    struct sl_shared_buffer *parent; /* Retained. One that it points into, or NULL. */
} sl_shared_buffer;

/* NULL if the buffer is too small to be worth it. Owns: otherwise takes the buffer's memory, which
 * stays where it is, and the caller releases the result. */
sl_shared_buffer *sl_shared_buffer_take_if_large(sl_buffer *buffer);
/* These accept NULL for the shared buffer. */
sl_shared_buffer *sl_shared_buffer_retain(sl_shared_buffer *shared);
void sl_shared_buffer_release(sl_shared_buffer **shared);

/* These two take in its parents. */
bool sl_shared_buffer_has(const sl_shared_buffer *shared, const void *address);
size_t sl_shared_buffer_size(const sl_shared_buffer *shared);
