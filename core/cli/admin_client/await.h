/* Waits until a connector has done what it was told: the API answers before it has.
 * Thread: main. */
#pragma once

#include "cli/admin_client/client.h"

typedef struct sl_await_flags {
    sl_admin_client_flags client;
    int64_t timeout_ms;
} sl_await_flags;

/* Rows for the table of a command whose flags start with an sl_await_flags. */
/* clang-format off */
#define SL_AWAIT_OPTIONS                                                                           \
    {.name = "timeout", .type = SL_OPTION_DURATION, .fallback = "1m", .max = "1d",                 \
     .offset = offsetof(sl_await_flags, timeout_ms),                                               \
     .help = "How long to wait for the connector. The request stands even if this runs out."},     \
    SL_ADMIN_CLIENT_OPTIONS
/* clang-format on */

typedef enum sl_goal {
    SL_GOAL_RUNNING,
    SL_GOAL_PAUSED,
    SL_GOAL_STOPPED,
    SL_GOAL_SETTLED, /* Any of those. */
} sl_goal;

/* Says that the goal was reached, unless the flags ask for JSON, or complains of what stands in the
 * way. Gives the exit status. Owns: the caller gets the connector's last status, or NULL. */
int sl_await(sl_admin_client *client, const sl_await_flags *flags, const char *connector,
             sl_goal goal, json_t **status);
