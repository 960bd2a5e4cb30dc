/* The OAUTHBEARER token of Google's managed Kafka. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Shaped like a JWT, with the access token where the signature would be. It is a secret.
 * Owns: the caller frees it. */
char *sl_kafka_token_wrap(const char *access_token, const char *principal, int64_t now_ms,
                          int64_t expires_ms);
