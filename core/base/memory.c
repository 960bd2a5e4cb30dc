#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Noreturn void sl_panic(const char *file, int line, const char *what) {
    fprintf(stderr, "spanline: internal error at %s:%d: %s\n", file, line, what);
    abort();
}

static void *or_abort(void *block) {
    if (block == NULL) {
        fputs("spanline: out of memory; lower worker.memory or raise the process's limit\n",
              stderr);
        abort();
    }
    return block;
}

void *sl_alloc(size_t size) {
    return or_abort(calloc(1, SL_MAX(size, 1)));
}

void *sl_realloc(void *block, size_t size) {
    return or_abort(realloc(block, SL_MAX(size, 1)));
}

/* A block that outgrows malloc's arena would leave its old pages resident there. */
void *sl_enlarge(void *block, size_t size, size_t new_size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (SL_LIKELY(new_size < SL_LARGEST_REUSED_BYTES) || size >= SL_LARGEST_REUSED_BYTES ||
        size < page)
        return sl_realloc(block, new_size);
    void *moved = memcpy(sl_realloc(NULL, new_size), block, size);
    size_t skipped = -(uintptr_t)block % page;
    madvise((char *)block + skipped, (size - skipped) / page * page, MADV_DONTNEED);
    free(block);
    return moved;
}

char *sl_strdup(const char *text) {
    return or_abort(strdup(text));
}

char *sl_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(length < 0 ? NULL : text);
}

void *sl_vector_grow(void *items, size_t *capacity, size_t item_size) {
    *capacity = SL_MAX(*capacity * 2, 2);
    return or_abort(reallocarray(items, *capacity, item_size));
}
