/* References to values that are kept outside the configuration, as in Kafka Connect:
 *
 *     ${env:NAME}             an environment variable
 *     ${file:PATH:KEY}        a key of a Java properties file
 *     ${directory:DIR:FILE}   a whole file, less one final line end
 *
 * $${ stands for a literal ${. What a reference gives is not searched again. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SL_PROVIDER_MAX_FILE_BYTES = 1 << 20 };

/* Adds text to *out with its references replaced. An error may name a reference, never a value. */
SL_MUST_USE sl_status sl_provider_expand(const char *text, const sl_policy *policy, sl_buffer *out,
                                         sl_error *err);
