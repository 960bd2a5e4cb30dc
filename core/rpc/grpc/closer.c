#include "rpc/grpc/closer.h"

#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

enum { POLL_MS = 20 };

typedef struct kept_channel {
    grpc_channel *grpc;
    int64_t until_ms;
} kept_channel;

static struct {
    sl_monitor monitor; /* Guards the rest. */
    SL_VECTOR(kept_channel) kept;
    pthread_t thread;
    bool is_running;
} closer;

static bool is_connecting(grpc_channel *channel) {
    return grpc_channel_check_connectivity_state(channel, false) == GRPC_CHANNEL_CONNECTING;
}

/* Requires the lock. */
static void destroy_settled(int64_t now_ms) {
    for (size_t i = closer.kept.count; i-- > 0;) {
        kept_channel *each = &closer.kept.items[i];
        if (now_ms < each->until_ms && is_connecting(each->grpc))
            continue;
        grpc_channel_destroy(each->grpc);
        *each = closer.kept.items[--closer.kept.count];
    }
}

static void *watch_channels(void *unused) {
    SL_LOCKED(&closer.monitor);
    while (closer.is_running) {
        destroy_settled(sl_clock_ms());
        sl_monitor_wait(&closer.monitor,
                        closer.kept.count > 0 ? sl_clock_ms() + POLL_MS : SL_NEVER);
    }
    destroy_settled(SL_NEVER);
    return unused;
}

static void init_monitor(void) {
    sl_monitor_init(&closer.monitor);
}

static sl_monitor *monitor(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_monitor);
    return &closer.monitor;
}

/* False if there is no room. */
static bool keep(grpc_channel *channel) {
    SL_LOCKED(monitor());
    if (closer.kept.count == SL_CLOSER_MAX_CHANNELS)
        return false;
    *SL_PUSH(&closer.kept) = (kept_channel){channel, sl_clock_ms() + SL_CLOSER_MAX_WAIT_MS};
    sl_monitor_notify(&closer.monitor);
    if (!closer.is_running) {
        grpc_init(); /* The channel's user may shut gRPC down meanwhile. */
        closer.is_running = true;
        closer.thread = sl_thread_start("sl-closer", watch_channels, NULL);
        atexit(sl_closer_stop);
    }
    return true;
}

void sl_closer_destroy(grpc_channel *channel) {
    if (!is_connecting(channel) || !keep(channel))
        grpc_channel_destroy(channel);
}

/* False if the thread was not running. */
static bool ask_to_stop(void) {
    SL_LOCKED(monitor());
    bool was_running = closer.is_running;
    closer.is_running = false;
    sl_monitor_notify(&closer.monitor);
    return was_running;
}

void sl_closer_stop(void) {
    if (!ask_to_stop())
        return;
    pthread_join(closer.thread, NULL);
    free(closer.kept.items);
    memset(&closer.kept, 0, sizeof closer.kept);
    grpc_shutdown_blocking();
}
