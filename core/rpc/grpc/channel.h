/* Connections to one endpoint, opened as calls need them. Thread: one per pool. */
#pragma once

#include <grpc/grpc.h>

#include "base/memory.h"
#include "rpc/grpc/poll_delay.h"

enum {
    /* Google's limit. Calls beyond it would wait, without any error, for as long as others last. */
    SL_RPC_MAX_CALLS_PER_CHANNEL = 100,
    SL_RPC_MAX_MESSAGE_BYTES = 256 << 20,
    /* A call that has had no connection for this long is worth reporting. */
    SL_RPC_SLOW_CONNECT_MS = 2000,
    /* What a call, or a whole connection, is sent in a round trip; and what waits inside gRPC for a
     * call that has stopped reading. */
    SL_RPC_WINDOW_BYTES = 64 << 10,
    /* The same where gRPC sizes the window to the link. gRPC 1.51 goes no higher. */
    SL_RPC_WIDE_WINDOW_BYTES = 32 << 20,
};

typedef struct sl_endpoint {
    const char *target; /* host:port */
    bool plaintext;
    const char *ca_pem;                    /* NULL for the system's authorities. */
    const char *certificate_pem, *key_pem; /* The client's own, or both NULL. */
} sl_endpoint;

typedef struct sl_channel {
    grpc_channel *grpc;
    size_t calls;
    uint64_t received_bytes;
    int64_t released_ms; /* When a call last left it. */
    bool retired;        /* It has left its pool, and goes with its last call. */
    bool allows_delay, has_chained_calls;
    sl_inflow inflow;
} sl_channel;

/* Start with {.endpoint = ...}, which must outlive the pool. */
typedef struct sl_channel_pool {
    const sl_endpoint *endpoint;
    /* Each call has a connection to itself, with a window that gRPC sizes to the link. Whoever sets
     * this answers for that window's memory. */
    bool is_wide;
    bool is_compact;   /* It fills a connection before it opens another. */
    bool allows_delay; /* Its calls' messages may wait out the loop's poll delay. */
    /* But not at a call's start or end, since one call leads to the next, as a parent partition's
     * does to its children's. */
    bool has_chained_calls;
    SL_VECTOR(sl_channel *) channels;
    int64_t next_connect_ms, burst_until_ms;
    size_t burst_calls; /* Started in the burst that ends then. */
} sl_channel_pool;

/* When a caller with many calls to make should start the next. Connections are best opened one by
 * one: a burst of them makes gRPC start threads, which it then keeps. Thousands of calls that
 * start together would each hold a request and a first reply in memory. */
int64_t sl_channel_pool_ready_ms(const sl_channel_pool *pool);
/* A channel with room for one more call. Owns: the caller releases it. */
sl_channel *sl_channel_acquire(sl_channel_pool *pool);
void sl_channel_release(sl_channel *channel);
/* Makes room for one of a busy channel's calls on another, if that would carry fewer. True if the
 * call should now be made again. */
bool sl_channel_pool_relieve(sl_channel_pool *pool, const sl_channel *busy);
bool sl_channel_is_connected(const sl_channel *channel);
/* Gives no more calls to a channel whose connection may be dead without knowing it. */
void sl_channel_retire(sl_channel_pool *pool, sl_channel *channel);
/* Channels that still carry calls outlive the pool. */
void sl_channel_pool_free(sl_channel_pool *pool);
