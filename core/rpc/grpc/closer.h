/* Destroys channels without leaking their connections. Thread: any.
 *
 * If a channel is destroyed between its handshake and the server's first SETTINGS frame, gRPC 1.51
 * finishes the connection and then forgets it, with its socket open. So a channel that is still
 * connecting is kept until it has connected or failed, by a thread that starts on first need. */
#pragma once

#include <grpc/grpc.h>

/* Beyond either limit, a channel is destroyed whatever its state. gRPC gives up after 20 s. */
enum { SL_CLOSER_MAX_CHANNELS = 4096, SL_CLOSER_MAX_WAIT_MS = 30000 };

/* Does not block. Owns: takes the channel, which has no calls. */
void sl_closer_destroy(grpc_channel *channel);
/* Destroys the channels that are left, and ends the thread. It also runs at exit, for a plugin's
 * copy of this module. Thread: once no other uses a channel. */
void sl_closer_stop(void);
