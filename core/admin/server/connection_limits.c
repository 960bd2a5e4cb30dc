#include "admin/server/connection_limits.h"

#include <sys/socket.h>

#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

enum {
    MAX_AT_WORK = SL_MAX_PLACES / 2,
    MAX_RESERVED_BYTES = 48 << 20,
    REQUEST_MS = 10000,
    NEXT_REQUEST_MS = 30000,
    MAX_GRACE_MS = 500,
    MAX_QUEUE_MS = 1000,
};

struct sl_place {
    sl_places *places;
    int socket;
    int64_t taken_ms, deadline_ms;
    bool is_at_work;
    size_t reserved_bytes;
};

struct sl_places {
    sl_monitor monitor; /* Guards the rest, and every place. */
    pthread_t watcher;
    bool is_closing;
    sl_place *taken[SL_MAX_PLACES]; /* The oldest first. */
    size_t count, at_work, reserved_bytes;
};

/* Requires the monitor, as the next three do. */
static void vacate(sl_places *places, size_t index) {
    for (places->count--; index < places->count; index++)
        places->taken[index] = places->taken[index + 1];
}

/* The connection's own thread then finds its socket closed, and ends. */
static void disconnect(sl_places *places, size_t index) {
    shutdown(places->taken[index]->socket, SHUT_RDWR);
    vacate(places, index);
}

static void set_deadline(sl_place *place, int64_t deadline_ms) {
    place->deadline_ms = deadline_ms;
    sl_monitor_notify(&place->places->monitor);
}

static void stop_work(sl_place *place) {
    place->places->at_work -= place->is_at_work;
    place->places->reserved_bytes -= place->reserved_bytes;
    place->is_at_work = false;
    place->reserved_bytes = 0;
}

static void *enforce_deadlines(void *argument) {
    sl_places *places = argument;
    SL_LOCKED(&places->monitor);
    while (!places->is_closing) {
        int64_t now_ms = sl_clock_ms(), next_ms = SL_NEVER;
        for (size_t i = places->count; i-- > 0;) {
            if (places->taken[i]->deadline_ms <= now_ms)
                disconnect(places, i);
            else
                next_ms = SL_MIN(next_ms, places->taken[i]->deadline_ms);
        }
        sl_monitor_wait(&places->monitor, next_ms);
    }
    return NULL;
}

sl_places *sl_places_new(void) {
    sl_places *places = sl_alloc(sizeof *places);
    sl_monitor_init(&places->monitor);
    places->watcher = sl_thread_start("api-deadlines", enforce_deadlines, places);
    return places;
}

void sl_places_destroy(sl_places *places) {
    if (places == NULL)
        return;
    sl_monitor_lock(&places->monitor);
    places->is_closing = true;
    sl_monitor_notify(&places->monitor);
    sl_monitor_unlock(&places->monitor);
    pthread_join(places->watcher, NULL);
    sl_monitor_destroy(&places->monitor);
    free(places);
}

/* Without a grace period, clients that reconnect at once would push a probe out before its TLS
 * handshake is over. It shrinks as the queue grows, so that a probe's wait there stays short. */
static int64_t grace_ms(size_t places_not_at_work, size_t queued) {
    return SL_MIN(MAX_GRACE_MS, (int64_t)(MAX_QUEUE_MS * places_not_at_work / (queued + 1)));
}

sl_place *sl_place_take(sl_places *places, int socket, size_t queued) {
    SL_LOCKED(&places->monitor);
    while (places->count == SL_MAX_PLACES) {
        size_t oldest = 0;
        while (places->taken[oldest]->is_at_work)
            oldest++;
        int64_t due_ms =
            places->taken[oldest]->taken_ms + grace_ms(SL_MAX_PLACES - places->at_work, queued);
        if (due_ms <= sl_clock_ms())
            disconnect(places, oldest);
        else
            sl_monitor_wait(&places->monitor, due_ms);
    }
    sl_place *place = places->taken[places->count++] = sl_alloc(sizeof *place);
    *place = (sl_place){.places = places, .socket = socket, .taken_ms = sl_clock_ms()};
    set_deadline(place, place->taken_ms + REQUEST_MS);
    return place;
}

void sl_place_leave(sl_place *place) {
    sl_places *places = place->places;
    SL_LOCKED(&places->monitor);
    stop_work(place);
    for (size_t i = 0; i < places->count; i++)
        if (places->taken[i] == place)
            vacate(places, i);
    free(place);
}

bool sl_place_reserve(sl_place *place, size_t bytes) {
    sl_places *places = place->places;
    SL_LOCKED(&places->monitor);
    if ((!place->is_at_work && places->at_work == MAX_AT_WORK) ||
        bytes > MAX_RESERVED_BYTES - places->reserved_bytes)
        return false;
    if (!place->is_at_work)
        set_deadline(place, sl_clock_ms() + REQUEST_MS);
    places->at_work += !place->is_at_work;
    places->reserved_bytes += bytes;
    place->is_at_work = true;
    place->reserved_bytes += bytes;
    return true;
}

void sl_place_start_handling(sl_place *place) {
    SL_LOCKED(&place->places->monitor);
    place->deadline_ms = SL_NEVER;
}

void sl_place_finish_request(sl_place *place) {
    SL_LOCKED(&place->places->monitor);
    stop_work(place);
    set_deadline(place, sl_clock_ms() + NEXT_REQUEST_MS);
}
