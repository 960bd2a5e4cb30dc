#include "rpc/auth/renewal.h"

#include "base/macros.h"

enum {
    FIRST_DELAY_MS = 500,
    MAX_TRANSIT_MS = 10000, /* A token must still be alive when it reaches the server. */
    PROVEN_AFTER_MS = 60000,
};

sl_renewal sl_renewal_make(void) {
    sl_backoff backoff = {.first_ms = FIRST_DELAY_MS, .ceiling_ms = SL_RENEWAL_MAX_DELAY_MS};
    return (sl_renewal){.after_failure = backoff, .after_rejection = backoff};
}

void sl_renewal_granted(sl_renewal *renewal, int64_t asked_ms, int64_t lifetime_ms,
                        int64_t now_ms) {
    if (sl_renewal_has_token(renewal, now_ms))
        renewal->after_rejection.failures = 0;
    renewal->after_failure.failures = 0;
    renewal->granted_ms = now_ms;
    renewal->usable_until_ms = asked_ms + lifetime_ms - SL_MIN(lifetime_ms / 10, MAX_TRANSIT_MS);
    /* Renewing at half of a token's life leaves the rest for an outage. A metadata server hands out
     * one token until shortly before its end, which costs a few more requests near that end. */
    renewal->due_ms = SL_MAX(asked_ms + lifetime_ms / 2, now_ms + SL_RENEWAL_MIN_INTERVAL_MS);
}

void sl_renewal_failed(sl_renewal *renewal, int64_t now_ms) {
    renewal->due_ms = now_ms + sl_backoff_next(&renewal->after_failure);
}

void sl_renewal_rejected(sl_renewal *renewal, int64_t now_ms) {
    if (!sl_renewal_has_token(renewal, now_ms))
        return;
    renewal->usable_until_ms = 0;
    if (now_ms - renewal->granted_ms >= PROVEN_AFTER_MS)
        renewal->after_rejection.failures = 0;
    /* Counted from the grant: an old token is replaced at once, and a run of fresh ones slowly. */
    int64_t replace_ms = renewal->granted_ms + sl_backoff_next(&renewal->after_rejection);
    renewal->due_ms = SL_MIN(renewal->due_ms, replace_ms);
}
