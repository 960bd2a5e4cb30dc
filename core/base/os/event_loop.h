/* One thread's source of I/O events. The engine drives loops without knowing what they carry;
 * rpc/grpc/loop.h makes them. */
#pragma once

#include <stdint.h>

typedef struct sl_loop sl_loop;

struct sl_loop {
    /* Waits for an event, a wake or the deadline (on sl_clock_ms), then runs a bounded number of
     * ready events' handlers. Thread: the loop's own. */
    void (*run)(sl_loop *loop, int64_t deadline_ms);
    /* Makes the current run, or the next one, return within a few milliseconds. Thread: any. */
    void (*wake)(sl_loop *loop);
    /* Waits for abandoned I/O to settle, and frees the loop. Thread: its only remaining user. */
    void (*destroy)(sl_loop *loop);
};
