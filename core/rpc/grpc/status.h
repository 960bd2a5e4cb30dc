/* How a call ended. Thread: any. */
#pragma once

#include <grpc/grpc.h>

#include "base/bytes.h"
#include "google/rpc/status.pb-c.h"

typedef struct sl_rpc_status {
    grpc_status_code code;
    char message[1024];
    char resource_type[128]; /* From ResourceInfo, or empty. */
    int32_t storage_error;   /* The code of BigQuery's StorageError, or 0. */
    int64_t retry_delay_ms;  /* From RetryInfo, or 0. At most SL_RPC_MAX_RETRY_DELAY_MS. */
} sl_rpc_status;

enum { SL_RPC_MAX_RETRY_DELAY_MS = 60000 };

/* The message that goes with RESOURCE_EXHAUSTED when the limit is our own. */
#define SL_RPC_TOO_LARGE "a message is larger than the limit of 256 MiB"

void sl_rpc_status_set(sl_rpc_status *status, grpc_status_code code, sl_bytes message);
/* From an error that a reply holds. UNKNOWN if that has no valid code. */
void sl_rpc_status_read(sl_rpc_status *status, const Google__Rpc__Status *error);
/* Takes what it knows from one trailer, and ignores the rest. */
void sl_rpc_status_add_trailer(sl_rpc_status *status, sl_bytes key, sl_bytes value);

/* Replaces a message that quotes an access token, as a proxy's may. */
void sl_rpc_status_hide_token(sl_rpc_status *status, const char *token);

/* "UNAVAILABLE", and so on. */
const char *sl_rpc_code_name(grpc_status_code code);
/* Whether a read that ended so is worth sending again. */
bool sl_rpc_is_transient(const sl_rpc_status *status);
