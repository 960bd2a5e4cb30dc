#include "rpc/grpc/loop.h"

#include <absl/base/options.h> /* Only macros, so C can read it. */
#include <dlfcn.h>
#include <time.h>

#include "base/os/clock.h"
#include "base/os/log.h"
#include "rpc/grpc/closer.h"

#define SPELLED(name) #name
#define SPELLED_VALUE(macro) SPELLED(macro)

/* Abseil's switch is in a namespace that changes with its version. Owns: the caller. */
static char *mangled_switch_name(void) {
#if ABSL_OPTION_USE_INLINE_NAMESPACE
    const char *version = SPELLED_VALUE(ABSL_OPTION_INLINE_NAMESPACE_NAME);
    return sl_format("_ZN4absl%zu%s29SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE",
                     strlen(version), version);
#else
    return sl_strdup("_ZN4absl29SetMutexDeadlockDetectionModeENS_15OnDeadlockCycleE");
#endif
}

/* Debian's Abseil is built to look for lock cycles, as in debugging, so each of gRPC's locks first
 * takes one that all threads share. Only C++ has the switch, hence the look-up by its mangled name.
 */
static void skip_lock_cycle_checks(void) {
    enum { IGNORE_CYCLES = 0 };
    SL_AUTO_FREE char *name = mangled_switch_name();
    void (*set_mode)(int);
    *(void **)&set_mode = dlsym(RTLD_DEFAULT, name);
    if (set_mode != NULL)
        set_mode(IGNORE_CYCLES);
    else
        sl_log(NULL, SL_LOG_WARN,
               "Abseil has no %s, so its check for lock cycles may slow reading down; build with "
               "the headers of the shared Abseil library that gRPC uses",
               name);
}

void sl_rpc_init(void) {
    skip_lock_cycle_checks();
    /* What matters of gRPC's own log also reaches us as a call's status. This variable is the one
     * way to silence it that every version has. */
    setenv("GRPC_VERBOSITY", "NONE", 0);
    grpc_init();
}

void sl_rpc_shutdown(void) {
    sl_closer_stop();
    grpc_shutdown_blocking();
}

static gpr_timespec to_grpc_deadline(int64_t deadline_ms) {
    if (deadline_ms == SL_NEVER)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    /* gRPC's monotonic clock has an origin of its own. */
    int64_t wait_ms = deadline_ms - sl_clock_ms();
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(wait_ms, GPR_TIMESPAN));
}

static void run_all(sl_rpc_tags *tags) {
    for (size_t i = 0; i < tags->count; i++)
        tags->items[i].completed(tags->items[i].owner);
    tags->count = 0;
}

/* Waits for the first until the deadline. */
static void take_events(sl_rpc_loop *loop, gpr_timespec deadline) {
    for (size_t count = 0; count < SL_RPC_EVENTS_AT_ONCE; count++) {
        grpc_event event = grpc_completion_queue_next(loop->queue, deadline, NULL);
        if (event.type != GRPC_OP_COMPLETE)
            break;
        *SL_PUSH(&loop->ready) = *(sl_rpc_tag *)event.tag;
        deadline = gpr_inf_past(GPR_CLOCK_MONOTONIC);
    }
}

/* A lone busy call has one message ready at a time, and a look at the queue for each would cost a
 * system call. */
static void handle_ready(sl_rpc_loop *loop) {
    for (size_t handled = 0; loop->ready.count > 0; run_all(&loop->deferred)) {
        handled += loop->ready.count;
        run_all(&loop->ready);
        if (handled >= SL_RPC_EVENTS_AT_ONCE)
            break;
    }
}

/* gRPC's path and a handler's are each too long for the processor to keep both at hand. So events
 * are taken together, then handled together, and only then do their calls go back into gRPC. */
static void run(sl_loop *base, int64_t deadline_ms) {
    sl_rpc_loop *loop = sl_rpc_loop_of(base);
    run_all(&loop->deferred);
    int64_t delay_ms = sl_poll_delay_ms(&loop->delay, sl_clock_ms(), deadline_ms);
    bool may_wait = loop->ready.count == 0 && delay_ms <= 0;
    take_events(loop, may_wait ? to_grpc_deadline(deadline_ms) : gpr_inf_past(GPR_CLOCK_MONOTONIC));
    if (loop->ready.count == 0 && delay_ms > 0)
        nanosleep(&(struct timespec){.tv_nsec = delay_ms * SL_MILLISECOND}, NULL);
    loop->now_ms = sl_clock_ms();
    handle_ready(loop);
}

static void woken(void *owner) {
    sl_rpc_loop *loop = owner;
    atomic_store(&loop->wake_pending, false);
}

/* gRPC core has no public alarm, but an empty batch on a call completes at once. */
static void wake(sl_loop *base) {
    sl_rpc_loop *loop = sl_rpc_loop_of(base);
    if (!atomic_exchange(&loop->wake_pending, true))
        SL_ASSERT(grpc_call_start_batch(loop->wake_call, NULL, 0, &loop->wake_tag, NULL) ==
                  GRPC_CALL_OK);
}

static void destroy(sl_loop *base) {
    sl_rpc_loop *loop = sl_rpc_loop_of(base);
    while (loop->calls > 0 || atomic_load(&loop->wake_pending))
        run(base, SL_NEVER);
    grpc_call_unref(loop->wake_call);
    grpc_channel_destroy(loop->wake_channel);
    grpc_completion_queue_shutdown(loop->queue);
    run(base, SL_NEVER);
    grpc_completion_queue_destroy(loop->queue);
    sl_buffer_free(&loop->flattened);
    free(loop->deferred.items);
    free(loop->ready.items);
    free(loop);
}

sl_rpc_loop *sl_rpc_loop_of(sl_loop *loop) {
    SL_ASSERT(loop->run == run);
    return (sl_rpc_loop *)loop;
}

sl_loop *sl_rpc_loop_new(void) {
    sl_rpc_loop *loop = sl_alloc(sizeof *loop);
    loop->base = (sl_loop){.run = run, .wake = wake, .destroy = destroy};
    loop->queue = grpc_completion_queue_create_for_next(NULL);
    loop->wake_tag = (sl_rpc_tag){woken, loop};
    loop->wake_channel = grpc_lame_client_channel_create("wake", GRPC_STATUS_UNAVAILABLE, "unused");
    loop->wake_call = grpc_channel_create_call(loop->wake_channel, NULL, 0, loop->queue,
                                               grpc_slice_from_static_string("/wake"), NULL,
                                               gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    return &loop->base;
}
