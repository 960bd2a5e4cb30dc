/* The admin API's HTTP server. Each connection has a thread, so a slow request holds up no other.
 * Thread: main. */
#pragma once

#include "admin/admin.h"

typedef struct sl_server sl_server;

/* Takes the address and reads the TLS files, before anything is started that a failure would have
 * to stop. *server is NULL if the API is off, or if its default address is taken. The admin
 * outlives it. */
SL_MUST_USE sl_status sl_server_open(sl_admin *admin, sl_server **server, sl_error *err);
/* Accepts NULL. */
SL_MUST_USE sl_status sl_server_start(sl_server *server, sl_error *err);
/* Waits for the requests under way. Accepts NULL in *pointer, and leaves it there. */
void sl_server_close(sl_server **pointer);
