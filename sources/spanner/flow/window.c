#include "spanner/flow/window.h"

#include "base/os/clock.h"

enum { LONGEST_WIDE_PAUSE_MS = 5000 };

sl_window_pools sl_window_pools_make(sl_channel_pool usual, atomic_bool *has_advised) {
    sl_window_pools pools = {usual, usual, .has_advised = has_advised};
    pools.wide.is_wide = true;
    return pools;
}

void sl_window_pools_free(sl_window_pools *pools) {
    sl_channel_pool_free(&pools->usual);
    sl_channel_pool_free(&pools->wide);
}

static bool is_wide(const sl_window *window) {
    return window->call->channels->is_wide;
}

/* Whether the read now has room for a wide window. */
static bool set_aside(sl_window *window, sl_heat heat) {
    size_t bytes = heat != SL_HEAT_COLD ? SL_RPC_WIDE_WINDOW_BYTES : 0;
    return window->output->ops->set_aside(window->output, bytes, heat == SL_HEAT_HOT);
}

static void set_pool(sl_window *window, sl_channel_pool *channels) {
    if (channels != window->call->channels)
        sl_log(&window->call->group->log, SL_LOG_DEBUG, "%s gets %s window", window->title,
               channels->is_wide ? "a wide" : "the usual");
    window->output->ops->hold(window->output, 0);
    window->call->channels = channels;
}

static void move_to(sl_window *window, sl_channel_pool *channels) {
    sl_streaming_call_end(window->call);
    set_pool(window, channels);
}

void sl_window_follow_others(sl_window *window) {
    if (window->has_yielded)
        return;
    window->hot.busy_until_ms = window->pools->busy_until_ms;
    if (!is_wide(window) && sl_clock_coarse_ms() < window->hot.busy_until_ms &&
        set_aside(window, SL_HEAT_HOT))
        move_to(window, &window->pools->wide);
}

void sl_window_give_back(sl_window *window) {
    set_aside(window, SL_HEAT_COLD);
    set_pool(window, &window->pools->usual);
}

void sl_window_narrow(sl_window *window) {
    sl_streaming_call_end(window->call);
    sl_window_give_back(window);
}

static void advise_on_memory(const sl_window *window) {
    if (!atomic_exchange(window->pools->has_advised, true))
        sl_log(&window->call->group->log, SL_LOG_INFO,
               "%s is behind, and there is no room to widen its window. If it stays behind while "
               "the sinks keep up, raise worker.memory: each %d MiB allow one wide window",
               window->title, 2 * SL_RPC_WIDE_WINDOW_BYTES >> 20);
}

/* Where the next call should be made. NULL if the present one should go on. */
static sl_channel_pool *choose_pool(sl_window *window, sl_heat heat, const sl_channel *channel) {
    sl_window_pools *pools = window->pools;
    if (set_aside(window, heat))
        return is_wide(window) ? NULL : &pools->wide;
    if (is_wide(window)) {
        window->has_yielded = true;
        return &pools->usual;
    }
    if (heat != SL_HEAT_HOT)
        return NULL;
    advise_on_memory(window);
    return sl_channel_pool_relieve(&pools->usual, channel) ? &pools->usual : NULL;
}

bool sl_window_review(sl_window *window, int64_t lag_ms, int64_t now_ms) {
    const sl_channel *channel = sl_call_channel(window->call->rpc);
    sl_traffic now = {now_ms, window->received_bytes, channel->received_bytes, window->paused_ms};
    sl_partition_link link = {sl_spanner_round_trip_ms(window->call->group->client), channel->calls,
                              lag_ms};
    if (window->hot.due_ms == 0) {
        sl_hot_partition_begin_sample(&window->hot, now, link.round_trip_ms);
        return false;
    }
    sl_heat heat = sl_hot_partition_review(&window->hot, now, link);
    window->pools->busy_until_ms = SL_MAX(window->pools->busy_until_ms, window->hot.busy_until_ms);
    sl_channel_pool *channels = choose_pool(window, heat, channel);
    if (channels != NULL)
        move_to(window, channels);
    return channels != NULL;
}

void sl_window_pause(sl_window *window) {
    window->paused_since_ms = sl_clock_coarse_ms();
    if (is_wide(window))
        sl_streaming_call_sleep(window->call, window->paused_since_ms + LONGEST_WIDE_PAUSE_MS);
}

bool sl_window_end_long_pause(sl_window *window) {
    if (window->call->state != SL_CALL_OPEN)
        return false;
    sl_window_narrow(window);
    sl_streaming_call_sleep(window->call, SL_NEVER);
    return true;
}

bool sl_window_resume(sl_window *window) {
    /* A wide window brings more at once than even quick sinks take, so its pauses say nothing. */
    if (!is_wide(window))
        window->paused_ms += sl_clock_coarse_ms() - window->paused_since_ms;
    if (window->call->state == SL_CALL_IDLE) {
        /* It has no use for the room that it was granted. */
        window->output->ops->hold(window->output, 0);
        return false;
    }
    sl_streaming_call_resume(window->call);
    return true;
}
