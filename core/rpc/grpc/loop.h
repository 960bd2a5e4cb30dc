/* An sl_loop over a gRPC completion queue, and the library's start and end. */
#pragma once

#include <grpc/grpc.h>
#include <stdatomic.h>

#include "base/bytes.h"
#include "base/os/event_loop.h"
#include "rpc/grpc/poll_delay.h"

/* Block signals first: gRPC's threads inherit the mask. Thread: main. */
void sl_rpc_init(void);
/* After every loop and channel is destroyed. */
void sl_rpc_shutdown(void);

/* Owns: the caller ends it with its `destroy`. Thread: any. */
sl_loop *sl_rpc_loop_new(void);

/* The rest is for this directory alone. */

/* What a gRPC operation is started with, and what its completion runs. */
typedef struct sl_rpc_tag {
    void (*completed)(void *owner);
    void *owner;
} sl_rpc_tag;

typedef SL_VECTOR(sl_rpc_tag) sl_rpc_tags;

/* Bounds the time for which a busy loop keeps its thread from timers and commands. A run takes this
 * many from the queue, and this many that completed at once. */
enum { SL_RPC_EVENTS_AT_ONCE = 128 };

typedef struct sl_rpc_loop {
    sl_loop base;
    grpc_completion_queue *queue;
    size_t calls;         /* Not yet freed, the abandoned among them. */
    sl_rpc_tags deferred; /* Run before the loop next waits. One for each call at most. */
    sl_rpc_tags ready;    /* Completed, and run next. */
    sl_buffer flattened;  /* Holds a message that came in several slices. */
    sl_poll_delay delay;
    int64_t now_ms; /* When the events that are being handled were taken. */

    grpc_channel *wake_channel;
    grpc_call *wake_call;
    sl_rpc_tag wake_tag;
    atomic_bool wake_pending;
} sl_rpc_loop;

sl_rpc_loop *sl_rpc_loop_of(sl_loop *loop);
