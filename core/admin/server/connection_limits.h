/* Shares the admin API's connections and memory among its clients, so that slow or greedy ones
 * cannot shut out a probe.
 *
 * Each connection has a place and a deadline. When every place is taken, a new connection gets that
 * of the oldest one that has no request at work. At most half the places can be at work, so there
 * always is such a one. libmicrohttpd cannot do this: its timeout starts again with every byte, and
 * at its limits it turns away the newcomer. Thread: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

enum { SL_MAX_PLACES = 128 };

typedef struct sl_places sl_places;
typedef struct sl_place sl_place;

/* Starts the thread that enforces deadlines. Owns: the caller. */
sl_places *sl_places_new(void);
/* After every place has been left. Accepts NULL. */
void sl_places_destroy(sl_places *places);

/* Waits for half a second at most, and for less if many more connections are `queued`. To end a
 * connection its socket is shut down, so that must stay open until the place is left.
 * Owns: the caller leaves the place. Thread: one at a time. */
sl_place *sl_place_take(sl_places *places, int socket, size_t queued);
void sl_place_leave(sl_place *place);

/* A request goes through these steps, and may skip any but the last. */

/* Puts the request to work, if it is not yet, and sets more memory aside for it. False if other
 * requests have used up the places for work, or the memory. */
SL_MUST_USE bool sl_place_reserve(sl_place *place, size_t bytes);
/* The request has arrived whole. No deadline runs while it is handled. */
void sl_place_start_handling(sl_place *place);
/* Gives back what was reserved. The client must now read the reply and send its next request. */
void sl_place_finish_request(sl_place *place);
