/* When a token may be used, and when to fetch the next. No I/O, clock or lock; times are
 * monotonic. */
#pragma once

#include <stdbool.h>

#include "base/backoff.h"

enum { SL_RENEWAL_MIN_INTERVAL_MS = 250, SL_RENEWAL_MAX_DELAY_MS = 10000 };

typedef struct sl_renewal {
    int64_t due_ms; /* When to fetch the next token. */
    int64_t granted_ms, usable_until_ms;
    sl_backoff after_failure, after_rejection;
} sl_renewal;

/* Has no token, and is due at once. */
sl_renewal sl_renewal_make(void);

static inline bool sl_renewal_has_token(const sl_renewal *renewal, int64_t now_ms) {
    return now_ms < renewal->usable_until_ms;
}

/* A fetch that began at asked_ms has brought a token. */
void sl_renewal_granted(sl_renewal *renewal, int64_t asked_ms, int64_t lifetime_ms, int64_t now_ms);
void sl_renewal_failed(sl_renewal *renewal, int64_t now_ms);
/* A server has refused the current token. Repeated reports count once. */
void sl_renewal_rejected(sl_renewal *renewal, int64_t now_ms);
