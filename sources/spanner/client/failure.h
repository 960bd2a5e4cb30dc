/* What a status from Spanner means, and what to tell the operator. No I/O. Thread: any. */
#pragma once

#include "base/error.h"
#include "base/text/timestamp.h"
#include "rpc/grpc/status.h"

typedef enum sl_spanner_failure {
    SL_SPANNER_TRANSIENT,
    SL_SPANNER_SESSION_LOST,
    SL_SPANNER_START_TOO_OLD, /* Before the stream's retention or its creation: changes are gone. */
    SL_SPANNER_START_TOO_NEW, /* The server's clock has not got there yet. */
    SL_SPANNER_READ_TOO_OLD,  /* A read's timestamp is past the database's version retention. */
    SL_SPANNER_PERMANENT,
} sl_spanner_failure;

/* For any status but OK. */
sl_spanner_failure sl_spanner_classify(const sl_rpc_status *status);

/* The earliest start that a refusal names, if it names one. */
SL_MUST_USE bool sl_spanner_earliest_start(const sl_rpc_status *status, sl_time *earliest);

/* Rewords gRPC's own account of a connection that failed: the cause, and then the address. Any
 * other status is left as it is. */
void sl_spanner_clarify(sl_rpc_status *status, const char *address);

/* Fills err with the status and advice. SL_RETRY if asking again may help. */
sl_status sl_spanner_fail(const sl_rpc_status *status, sl_error *err);
