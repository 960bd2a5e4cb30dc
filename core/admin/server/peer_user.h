/* Which user of this machine is at the other end of a TCP connection. Thread: any. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Asks the kernel who made the peer's socket. Fails if the peer is on another machine, has closed
 * its socket, or has no id in this process's user namespace. */
SL_MUST_USE sl_status sl_peer_user(int connection, uid_t *user, sl_error *err);
