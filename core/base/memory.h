/* Allocation and growable arrays.
 *
 * Running out of memory aborts the process, as it does inside gRPC. Inputs are bounded before they
 * are allocated for, and a restart loses nothing. All results are released with free. */
#pragma once

#include <stdlib.h>

#include "base/macros.h"
#include "spanline/sink.h"

/* main has malloc keep freed blocks below this size for reuse. Larger ones are mapped apart. */
enum { SL_LARGEST_REUSED_BYTES = 16 << 20 };

void *sl_alloc(size_t size) __attribute__((returns_nonnull)); /* Zeroed. */
void *sl_realloc(void *block, size_t size) __attribute__((returns_nonnull));
/* As sl_realloc, for a block that may grow very large. */
void *sl_enlarge(void *block, size_t size, size_t new_size) __attribute__((returns_nonnull));
char *sl_strdup(const char *text) __attribute__((returns_nonnull));
char *sl_format(const char *format, ...) SL_PRINTF(1, 2) __attribute__((returns_nonnull));

/* For SL_AUTO on any pointer. */
static inline void sl_free_pointee(void *pointer) {
    free(*(void **)pointer);
}
#define SL_AUTO_FREE SL_AUTO(sl_free_pointee)

/* A zeroed vector is empty. Setting count to 0 empties one and keeps its memory. */
#define SL_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Adds an uninitialised item and gives its address, which holds until the next push. */
#define SL_PUSH(vector)                                                                            \
    (SL_UNLIKELY((vector)->count == (vector)->capacity)                                            \
         ? (void)((vector)->items = sl_vector_grow((vector)->items, &(vector)->capacity,           \
                                                   sizeof *(vector)->items))                       \
         : (void)0,                                                                                \
     &(vector)->items[(vector)->count++])

/* Loops with `item` pointing to each item in turn. The vector must not grow meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SL_FOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         (vector)->count > 0 && item < (vector)->items + (vector)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

void *sl_vector_grow(void *items, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));
