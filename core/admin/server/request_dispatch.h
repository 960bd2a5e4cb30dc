/* Takes a request from libmicrohttpd to its route. Access and the route are decided from the
 * headers, and only then is a body kept. Thread: the connection's. */
#pragma once

#include <microhttpd.h>

/* An MHD_AccessHandlerCallback, whose context is the sl_admin. The connection's socket context must
 * be its sl_connection_slot. */
enum MHD_Result sl_request_dispatch(void *admin, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *piece, size_t *piece_size, void **state);
/* An MHD_RequestCompletedCallback, which frees the state. */
void sl_request_dispatch_completed(void *context, struct MHD_Connection *connection, void **state,
                                   enum MHD_RequestTerminationCode code);
