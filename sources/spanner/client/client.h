/* A connection to one database through one multiplexed session, which every query shares.
 * Thread: the opener's, unless stated. */
#pragma once

#include "base/os/log.h"
#include "rpc/grpc/blocking.h"
#include "spanner/client/config.h"
#include "spanner/client/outage.h"
#include "spanner/client/result_set.h"
#include "spanner/client/statement.h"

typedef struct sl_spanner sl_spanner;

/* Which session and which token a query was started with. */
typedef struct sl_spanner_ticket {
    uint64_t session, token;
    const char *permission; /* The IAM permission that the query needs. */
} sl_spanner_ticket;

/* Creates the session. While calls fail and are made again, the setup's `report_trouble` is told
 * why. `config`, and all that `setup` points to, must outlive the client. */
SL_MUST_USE sl_status sl_spanner_connect(const sl_spanner_config *config,
                                         const sl_source_setup *setup, sl_spanner **client,
                                         sl_error *err);
/* Accepts NULL. After every call that was started through it is gone. */
void sl_spanner_close(sl_spanner *client);

/* Thread: any. */
const sl_endpoint *sl_spanner_endpoint(const sl_spanner *client);
sl_outage *sl_spanner_outage(sl_spanner *client);
/* How long its quickest call has taken, which is a little over the network's round trip. */
int64_t sl_spanner_round_trip_ms(const sl_spanner *client);
/* Whose credentials are in use, and from where; or why none are. NULL for SPANNER_EMULATOR_HOST.
 * Owns: the caller. */
char *sl_spanner_describe_caller(sl_spanner *client);

/* Replaces a session that is lost or old, and fails once no more tokens can be had. A passing
 * failure is logged and tried again later. Gives SL_RETRY if calls are failing and the TLS files
 * have been replaced, since only a new client uses them. */
SL_MUST_USE sl_status sl_spanner_maintain(sl_spanner *client, sl_error *err);

/* Runs a query to its end, with a new session or token if need be. Fails if the handler does or
 * either cannot be had; how Spanner ended the query is in *status. */
SL_MUST_USE sl_status sl_spanner_run(sl_spanner *client, const sl_statement *statement,
                                     const sl_result_handler *handler, void *context,
                                     sl_rpc_status *status, sl_error *err);

/* The loop and the connection that sl_spanner_run uses. */
sl_blocking_client *sl_spanner_blocking_client(sl_spanner *client);

/* Starts a query without waiting, and fills *ticket. Use it through client/streaming_call.h. NULL
 * while the session is lost or there is no token, and only for the latter is err filled. Thread:
 * the loop's. */
sl_call *sl_spanner_start(sl_spanner *client, const sl_statement *statement, sl_loop *loop,
                          sl_channel_pool *channels, const sl_call_handler *handler, void *context,
                          sl_spanner_ticket *ticket, sl_error *err);
/* Reports that a query from sl_spanner_start has begun to answer. Thread: any. */
void sl_spanner_report_answer(sl_spanner *client, sl_spanner_ticket ticket);
/* Reports that a query from sl_spanner_start has failed. Has its session or its token replaced if
 * that was the cause, and fills err as sl_spanner_fail does. Thread: any. */
void sl_spanner_report_failure(sl_spanner *client, sl_spanner_ticket ticket,
                               const sl_rpc_status *status, sl_error *err);

/* Enters the outage for a call that has waited too long for its connection. Thread: any. */
void sl_spanner_report_unconnected(sl_spanner *client, bool *is_failing);

/* Counts a query or read that broke and is made again; gives that count. Thread: any. */
void sl_spanner_count_retry(sl_spanner *client);
uint64_t sl_spanner_retries(const sl_spanner *client);
