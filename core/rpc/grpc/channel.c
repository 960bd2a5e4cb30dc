#include "rpc/grpc/channel.h"

#if __has_include(<grpc/credentials.h>) /* Later versions of gRPC declare them there. */
#include <grpc/credentials.h>
#else
#include <grpc/grpc_security.h>
#endif

#include "base/os/clock.h"
#include "rpc/grpc/closer.h"

/* With a fixed window, a connection carries little more than 64 KiB per round trip however many
 * calls it has. So a pool first spreads its calls, and only then fills its connections. It spreads
 * them further only when they are held back, since fewer connections cost less CPU. */
enum { SPREAD_CHANNELS = 8, MOST_SPREAD_CHANNELS = 64, CONNECT_INTERVAL_MS = 10 };
/* A connection without calls sends no pings, and so would not notice that it has been cut. */
enum { MOST_IDLE_MS = 10000 };
enum { BURST_CALLS = 100, BURST_MS = 25 };
/* A wide window is never the limit during a poll delay, but the socket's buffer could be. */
enum { USUAL_HEAVY_BYTES = SL_RPC_WINDOW_BYTES / 4 * 3, WIDE_HEAVY_BYTES = 256 << 10 };

static grpc_arg integer_argument(const char *key, int value) {
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)key, .value.integer = value};
}

static grpc_channel_credentials *credentials_for(const sl_endpoint *endpoint) {
    if (endpoint->plaintext)
        return grpc_insecure_credentials_create();
    grpc_ssl_pem_key_cert_pair own = {endpoint->key_pem, endpoint->certificate_pem};
    return grpc_ssl_credentials_create(endpoint->ca_pem, own.cert_chain != NULL ? &own : NULL, NULL,
                                       NULL);
}

static grpc_channel *connect_to(const sl_endpoint *endpoint, bool is_wide) {
    grpc_arg arguments[] = {
        integer_argument(GRPC_ARG_HTTP2_BDP_PROBE, is_wide),
        integer_argument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, SL_RPC_WINDOW_BYTES),
        /* Spares each message the filters for compression, deadlines and size, and its counting. */
        integer_argument(GRPC_ARG_MINIMAL_STACK, 1),
        integer_argument(GRPC_ARG_ENABLE_CHANNELZ, 0),
        /* Otherwise channels with equal arguments share one connection. */
        integer_argument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        /* Only the caller knows where to resume. */
        integer_argument(GRPC_ARG_ENABLE_RETRIES, 0),
        integer_argument(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
        integer_argument(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200),
        integer_argument(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000),
        /* As often as Google's clients: more earns a GOAWAY. */
        integer_argument(GRPC_ARG_KEEPALIVE_TIME_MS, 120000),
        integer_argument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        integer_argument(GRPC_ARG_MAX_METADATA_SIZE, 32 << 10),
        integer_argument(GRPC_ARG_ENABLE_HTTP_PROXY, !endpoint->plaintext),
        {.type = GRPC_ARG_STRING,
         .key = GRPC_ARG_PRIMARY_USER_AGENT_STRING,
         .value.string = "spanline/" SL_VERSION},
    };
    grpc_channel_credentials *credentials = credentials_for(endpoint);
    grpc_channel *channel = grpc_channel_create(
        endpoint->target, credentials, &(grpc_channel_args){SL_COUNT(arguments), arguments});
    grpc_channel_credentials_release(credentials);
    return channel;
}

static sl_channel *add_channel(sl_channel_pool *pool) {
    sl_channel *channel = *SL_PUSH(&pool->channels) = sl_alloc(sizeof *channel);
    channel->grpc = connect_to(pool->endpoint, pool->is_wide);
    channel->released_ms = sl_clock_ms();
    channel->allows_delay = pool->allows_delay;
    channel->has_chained_calls = pool->has_chained_calls;
    channel->inflow.heavy_bytes = pool->is_wide ? WIDE_HEAVY_BYTES : USUAL_HEAVY_BYTES;
    pool->next_connect_ms = sl_clock_ms() + CONNECT_INTERVAL_MS;
    return channel;
}

static sl_channel *find_emptiest(const sl_channel_pool *pool) {
    sl_channel *emptiest = NULL;
    SL_FOR_EACH (channel, &pool->channels)
        if (emptiest == NULL || (*channel)->calls < emptiest->calls)
            emptiest = *channel;
    return emptiest;
}

/* NULL if the next call should have a new one. */
static sl_channel *find_room(const sl_channel_pool *pool) {
    sl_channel *emptiest = find_emptiest(pool);
    bool spreads = pool->is_wide || (!pool->is_compact && pool->channels.count < SPREAD_CHANNELS);
    size_t limit = spreads ? 1 : SL_RPC_MAX_CALLS_PER_CHANNEL;
    return emptiest != NULL && emptiest->calls < limit ? emptiest : NULL;
}

static void retire_idle(sl_channel_pool *pool) {
    int64_t now_ms = sl_clock_ms();
    for (size_t i = pool->channels.count; i-- > 0;) {
        sl_channel *channel = pool->channels.items[i];
        if (channel->calls == 0 && now_ms - channel->released_ms > MOST_IDLE_MS)
            sl_channel_retire(pool, channel);
    }
}

int64_t sl_channel_pool_ready_ms(const sl_channel_pool *pool) {
    int64_t paced_ms = pool->burst_calls < BURST_CALLS ? 0 : pool->burst_until_ms;
    return SL_MAX(paced_ms, find_room(pool) != NULL ? 0 : pool->next_connect_ms);
}

sl_channel *sl_channel_acquire(sl_channel_pool *pool) {
    if (pool->is_wide || pool->channels.count > SPREAD_CHANNELS)
        retire_idle(pool);
    sl_channel *channel = find_room(pool);
    if (channel == NULL)
        channel = add_channel(pool);
    if (sl_clock_ms() >= pool->burst_until_ms) {
        pool->burst_until_ms = sl_clock_ms() + BURST_MS;
        pool->burst_calls = 0;
    }
    pool->burst_calls++;
    channel->calls++;
    return channel;
}

bool sl_channel_pool_relieve(sl_channel_pool *pool, const sl_channel *busy) {
    if (busy->calls < 2 || busy->retired)
        return false;
    if (pool->channels.count < MOST_SPREAD_CHANNELS && find_emptiest(pool)->calls > 0)
        add_channel(pool);
    return find_emptiest(pool)->calls + 1 < busy->calls;
}

bool sl_channel_is_connected(const sl_channel *channel) {
    return grpc_channel_check_connectivity_state(channel->grpc, false) == GRPC_CHANNEL_READY;
}

static void destroy_if_done(sl_channel *channel) {
    if (channel->retired && channel->calls == 0) {
        sl_closer_destroy(channel->grpc);
        free(channel);
    }
}

void sl_channel_release(sl_channel *channel) {
    channel->calls--;
    channel->released_ms = sl_clock_coarse_ms();
    destroy_if_done(channel);
}

void sl_channel_retire(sl_channel_pool *pool, sl_channel *channel) {
    for (size_t i = 0; i < pool->channels.count; i++) {
        if (pool->channels.items[i] == channel) {
            pool->channels.items[i] = pool->channels.items[--pool->channels.count];
            channel->retired = true;
            destroy_if_done(channel);
            return;
        }
    }
}

void sl_channel_pool_free(sl_channel_pool *pool) {
    while (pool->channels.count > 0)
        sl_channel_retire(pool, pool->channels.items[0]);
    free(pool->channels.items);
    *pool = (sl_channel_pool){0};
}
