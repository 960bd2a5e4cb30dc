/* Sizes and durations as people write and read them. Thread: any. */
#pragma once

#include "base/bytes.h"

/* "4096", "64MiB", "64 MB", "1.5Gi", in any letter case. K, M, G and T count in thousands; with an
 * i, in 1,024s. */
SL_MUST_USE bool sl_size_parse(sl_bytes text, int64_t *bytes);
/* "500ms", "1.5s", "5 min", "1h30m", "7d". Only 0 may go without a unit. */
SL_MUST_USE bool sl_duration_parse(sl_bytes text, int64_t *milliseconds);

typedef struct sl_duration_text {
    char text[32];
} sl_duration_text;

/* Rounded, for messages: "350ms", "4.2s", "3m20s", "2h5m", "6d23h". */
sl_duration_text sl_duration_format(int64_t milliseconds);
