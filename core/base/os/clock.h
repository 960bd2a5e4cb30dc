/* The machine's clocks. Thread: any. */
#pragma once

#include <stdint.h>

#include "base/text/timestamp.h"

#define SL_NEVER INT64_MAX /* As a deadline. */

/* Monotonic. Every deadline and interval is measured on this. */
int64_t sl_clock_ms(void);
/* The monotonic clock, up to 10 ms behind, and cheap enough for every message. */
int64_t sl_clock_coarse_ms(void);
/* The wall clock, which may jump: for display only. */
sl_time sl_clock_wall(void);
