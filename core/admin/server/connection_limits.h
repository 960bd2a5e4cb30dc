/* Shares the admin API's connections and memory among its clients, so that slow or greedy ones
 * cannot shut out a probe.
 *
 * Each connection has a slot and a deadline. When every slot is taken, a new connection replaces
 * the oldest one that has no active request. At most half the slots can be active, so there always
 * is such a one. libmicrohttpd cannot do this: its timeout starts again with every byte, and at its
 * limits it turns away the newcomer. Thread: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

enum { SL_MAX_CONNECTION_SLOTS = 128 };

typedef struct sl_connection_limits sl_connection_limits;
typedef struct sl_connection_slot sl_connection_slot;

/* Starts the thread that enforces deadlines. Owns: the caller. */
sl_connection_limits *sl_connection_limits_new(void);
/* After every slot has been left. Accepts NULL. */
void sl_connection_limits_destroy(sl_connection_limits *limits);

/* Waits for half a second at most, and for less if many more connections are `queued`. To end a
 * connection its socket is shut down, so that must stay open until the slot is left.
 * Owns: the caller leaves the slot. Thread: one at a time. */
sl_connection_slot *sl_connection_slot_take(sl_connection_limits *limits, int socket,
                                            size_t queued);
void sl_connection_slot_leave(sl_connection_slot *slot);

/* A request goes through these steps, and may skip any but the last. */

/* Makes the request active, if it is not yet, and sets more memory aside for it. False if other
 * requests have used up the active slots, or the memory. */
SL_MUST_USE bool sl_connection_slot_reserve(sl_connection_slot *slot, size_t bytes);
/* The request has arrived whole. No deadline runs while it is handled. */
void sl_connection_slot_start_handling(sl_connection_slot *slot);
/* Gives back what was reserved. The client must now read the reply and send its next request. */
void sl_connection_slot_finish_request(sl_connection_slot *slot);
