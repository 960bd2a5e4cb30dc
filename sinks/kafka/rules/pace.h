/* How much may wait in the producer's queue, so that it drains well within a transaction's timeout:
 * as much as the brokers have stored lately. So the queue starts small, doubles with each round
 * trip where the brokers keep up, and shrinks again under a quota. No I/O. Thread: one user. */
#pragma once

#include <stdint.h>

enum { PACE_MIN_BYTES = 64 << 10 };

/* Zeroed, it knows of nothing stored. It counts the period that is under way and the one before. */
typedef struct kafka_pace {
    int64_t period_start_ms;
    uint64_t stored_at_start, stored_in_previous;
} kafka_pace;

/* `stored_bytes` is the total so far. */
uint64_t pace_allowance(kafka_pace *pace, uint64_t stored_bytes, int64_t timeout_ms,
                        int64_t now_ms);
