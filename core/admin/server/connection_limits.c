#include "admin/server/connection_limits.h"

#include <sys/socket.h>

#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

enum {
    MAX_ACTIVE = SL_MAX_CONNECTION_SLOTS / 2,
    MAX_RESERVED_BYTES = 48 << 20,
    REQUEST_MS = 10000,
    NEXT_REQUEST_MS = 30000,
    MAX_GRACE_MS = 500,
    MAX_QUEUE_MS = 1000,
};

struct sl_connection_slot {
    sl_connection_limits *limits;
    int socket;
    int64_t taken_ms, deadline_ms;
    bool is_active;
    size_t reserved_bytes;
};

struct sl_connection_limits {
    sl_monitor monitor; /* Guards the rest, and every slot. */
    pthread_t watcher;
    bool is_closing;
    sl_connection_slot *taken[SL_MAX_CONNECTION_SLOTS]; /* The oldest first. */
    size_t count, active, reserved_bytes;
};

/* This function and the next three require the monitor. */
static void remove_slot(sl_connection_limits *limits, size_t index) {
    for (limits->count--; index < limits->count; index++)
        limits->taken[index] = limits->taken[index + 1];
}

/* The connection's own thread then finds its socket closed, and ends. */
static void disconnect(sl_connection_limits *limits, size_t index) {
    shutdown(limits->taken[index]->socket, SHUT_RDWR);
    remove_slot(limits, index);
}

static void set_deadline(sl_connection_slot *slot, int64_t deadline_ms) {
    slot->deadline_ms = deadline_ms;
    sl_monitor_notify(&slot->limits->monitor);
}

static void deactivate(sl_connection_slot *slot) {
    slot->limits->active -= slot->is_active;
    slot->limits->reserved_bytes -= slot->reserved_bytes;
    slot->is_active = false;
    slot->reserved_bytes = 0;
}

static void *enforce_deadlines(void *argument) {
    sl_connection_limits *limits = argument;
    SL_LOCKED(&limits->monitor);
    while (!limits->is_closing) {
        int64_t now_ms = sl_clock_ms(), next_ms = SL_NEVER;
        for (size_t i = limits->count; i-- > 0;) {
            if (limits->taken[i]->deadline_ms <= now_ms)
                disconnect(limits, i);
            else
                next_ms = SL_MIN(next_ms, limits->taken[i]->deadline_ms);
        }
        sl_monitor_wait(&limits->monitor, next_ms);
    }
    return NULL;
}

sl_connection_limits *sl_connection_limits_new(void) {
    sl_connection_limits *limits = sl_alloc(sizeof *limits);
    sl_monitor_init(&limits->monitor);
    limits->watcher = sl_thread_start("api-deadlines", enforce_deadlines, limits);
    return limits;
}

void sl_connection_limits_destroy(sl_connection_limits *limits) {
    if (limits == NULL)
        return;
    sl_monitor_lock(&limits->monitor);
    limits->is_closing = true;
    sl_monitor_notify(&limits->monitor);
    sl_monitor_unlock(&limits->monitor);
    pthread_join(limits->watcher, NULL);
    sl_monitor_destroy(&limits->monitor);
    free(limits);
}

/* Without a grace period, clients that reconnect at once would push a probe out before its TLS
 * handshake is over. It shrinks as the queue grows, so that a probe's wait there stays short. */
static int64_t grace_ms(size_t idle_slots, size_t queued) {
    return SL_MIN(MAX_GRACE_MS, (int64_t)(MAX_QUEUE_MS * idle_slots / (queued + 1)));
}

sl_connection_slot *sl_connection_slot_take(sl_connection_limits *limits, int socket,
                                            size_t queued) {
    SL_LOCKED(&limits->monitor);
    while (limits->count == SL_MAX_CONNECTION_SLOTS) {
        size_t oldest = 0;
        while (limits->taken[oldest]->is_active)
            oldest++;
        int64_t due_ms = limits->taken[oldest]->taken_ms +
                         grace_ms(SL_MAX_CONNECTION_SLOTS - limits->active, queued);
        if (due_ms <= sl_clock_ms())
            disconnect(limits, oldest);
        else
            sl_monitor_wait(&limits->monitor, due_ms);
    }
    sl_connection_slot *slot = limits->taken[limits->count++] = sl_alloc(sizeof *slot);
    *slot = (sl_connection_slot){.limits = limits, .socket = socket, .taken_ms = sl_clock_ms()};
    set_deadline(slot, slot->taken_ms + REQUEST_MS);
    return slot;
}

void sl_connection_slot_leave(sl_connection_slot *slot) {
    sl_connection_limits *limits = slot->limits;
    SL_LOCKED(&limits->monitor);
    deactivate(slot);
    for (size_t i = 0; i < limits->count; i++)
        if (limits->taken[i] == slot)
            remove_slot(limits, i);
    free(slot);
}

bool sl_connection_slot_reserve(sl_connection_slot *slot, size_t bytes) {
    sl_connection_limits *limits = slot->limits;
    SL_LOCKED(&limits->monitor);
    if ((!slot->is_active && limits->active == MAX_ACTIVE) ||
        bytes > MAX_RESERVED_BYTES - limits->reserved_bytes)
        return false;
    if (!slot->is_active)
        set_deadline(slot, sl_clock_ms() + REQUEST_MS);
    limits->active += !slot->is_active;
    limits->reserved_bytes += bytes;
    slot->is_active = true;
    slot->reserved_bytes += bytes;
    return true;
}

void sl_connection_slot_start_handling(sl_connection_slot *slot) {
    SL_LOCKED(&slot->limits->monitor);
    slot->deadline_ms = SL_NEVER;
}

void sl_connection_slot_finish_request(sl_connection_slot *slot) {
    SL_LOCKED(&slot->limits->monitor);
    deactivate(slot);
    set_deadline(slot, sl_clock_ms() + NEXT_REQUEST_MS);
}
