/* What the answers of token servers mean. No I/O. Thread: any.
 *
 * A server may echo a secret, whole, in part or encoded anew, so its words are never passed on.
 * Errors that are recognised are reported in our own words. */
#pragma once

#include "base/text/timestamp.h"
#include "rpc/http/http.h"

enum { SL_REPLY_MAX_BYTES = 256 << 10 };

typedef struct sl_grant {
    sl_token token;      /* The functions below set only its access_token. */
    int64_t lifetime_ms; /* Counted from the request. */
} sl_grant;

/* Fails for any status but 200, with `advice` if the refusal is lasting and not a known one. */
SL_MUST_USE sl_status sl_reply_check(const sl_http_reply *reply, const char *advice, sl_error *err);

/* Reads a reply of OAuth, the Security Token Service or the metadata server. */
SL_MUST_USE sl_status sl_reply_read_token(sl_bytes body, sl_grant *grant, sl_error *err);
/* Reads a reply of generateAccessToken, which was asked for a lifetime of asked_s. */
SL_MUST_USE sl_status sl_reply_read_impersonated(sl_bytes body, int64_t asked_s, sl_time now,
                                                 sl_grant *grant, sl_error *err);
/* Adds an identity provider's token to *subject: the whole text, or else its member `field`. */
SL_MUST_USE sl_status sl_reply_read_subject(sl_bytes body, const char *field, sl_buffer *subject,
                                            sl_error *err);
