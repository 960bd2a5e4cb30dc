/* Finds the name that a user probably meant. Thread: one user per sl_suggestion. */
#pragma once

#include "base/bytes.h"

/* Start with {.typed = ...}, offer every known name, then ask for the hint. */
typedef struct sl_suggestion {
    const char *typed;
    const char *nearest; /* NULL while none is near enough. Borrowed from the caller. */
    size_t distance;
    sl_buffer known, hint;
} sl_suggestion;

void sl_suggestion_offer(sl_suggestion *suggestion, const char *name);
/* `did you mean "x"?`, or else the names that were offered. Valid until the suggestion is freed. */
const char *sl_suggestion_hint(sl_suggestion *suggestion);
void sl_suggestion_free(sl_suggestion *suggestion);
