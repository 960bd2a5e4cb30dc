#include "rpc/grpc/status.h"

#include <stdio.h>

#include "google/cloud/bigquery/storage/v1/storage.pb-c.h"

void sl_rpc_status_set(sl_rpc_status *status, grpc_status_code code, sl_bytes message) {
    *status = (sl_rpc_status){.code = code};
    snprintf(status->message, sizeof status->message, "%.*s", SL_SPAN(message));
}

static void add_retry_info(sl_rpc_status *status, const uint8_t *data, size_t size) {
    Google__Rpc__RetryInfo *info = google__rpc__retry_info__unpack(NULL, size, data);
    if (info != NULL && info->retry_delay != NULL && info->retry_delay->seconds >= 0) {
        int64_t seconds = SL_MIN(info->retry_delay->seconds, SL_RPC_MAX_RETRY_DELAY_MS);
        int64_t delay_ms = seconds * 1000 + info->retry_delay->nanos / 1000000;
        status->retry_delay_ms = SL_MIN(delay_ms, SL_RPC_MAX_RETRY_DELAY_MS);
    }
    google__rpc__retry_info__free_unpacked(info, NULL);
}

static void add_resource_info(sl_rpc_status *status, const uint8_t *data, size_t size) {
    Google__Rpc__ResourceInfo *info = google__rpc__resource_info__unpack(NULL, size, data);
    if (info != NULL)
        snprintf(status->resource_type, sizeof status->resource_type, "%s", info->resource_type);
    google__rpc__resource_info__free_unpacked(info, NULL);
}

static void add_storage_error(sl_rpc_status *status, const uint8_t *data, size_t size) {
    Google__Cloud__Bigquery__Storage__V1__StorageError *error =
        google__cloud__bigquery__storage__v1__storage_error__unpack(NULL, size, data);
    if (error != NULL)
        status->storage_error = (int32_t)error->code;
    google__cloud__bigquery__storage__v1__storage_error__free_unpacked(error, NULL);
}

static void add_details(sl_rpc_status *status, const Google__Rpc__Status *all) {
    for (size_t i = 0; all != NULL && i < all->n_details; i++) {
        const Google__Protobuf__Any *detail = all->details[i];
        if (strcmp(detail->type_url, "type.googleapis.com/google.rpc.RetryInfo") == 0)
            add_retry_info(status, detail->value.data, detail->value.len);
        else if (strcmp(detail->type_url, "type.googleapis.com/google.rpc.ResourceInfo") == 0)
            add_resource_info(status, detail->value.data, detail->value.len);
        else if (strcmp(detail->type_url,
                        "type.googleapis.com/google.cloud.bigquery.storage.v1.StorageError") == 0)
            add_storage_error(status, detail->value.data, detail->value.len);
    }
}

static void add_packed_details(sl_rpc_status *status, const uint8_t *data, size_t size) {
    Google__Rpc__Status *all = google__rpc__status__unpack(NULL, size, data);
    add_details(status, all);
    google__rpc__status__free_unpacked(all, NULL);
}

void sl_rpc_status_read(sl_rpc_status *status, const Google__Rpc__Status *error) {
    if (error->code <= GRPC_STATUS_OK || error->code > GRPC_STATUS_UNAUTHENTICATED)
        sl_rpc_status_set(status, GRPC_STATUS_UNKNOWN, SL_LITERAL("the reply's error has no code"));
    else
        sl_rpc_status_set(status, (grpc_status_code)error->code, sl_text(error->message));
    add_details(status, error);
}

void sl_rpc_status_add_trailer(sl_rpc_status *status, sl_bytes key, sl_bytes value) {
    const uint8_t *data = (const uint8_t *)value.data;
    if (sl_bytes_equal(key, SL_LITERAL("google.rpc.retryinfo-bin")))
        add_retry_info(status, data, value.size);
    else if (sl_bytes_equal(key, SL_LITERAL("google.rpc.resourceinfo-bin")))
        add_resource_info(status, data, value.size);
    else if (sl_bytes_equal(key, SL_LITERAL("grpc-status-details-bin")))
        add_packed_details(status, data, value.size);
}

static bool echoes(const char *message, sl_bytes token) {
    enum { ECHO_BYTES = 10 }; /* A run this long is not in a message by chance. */
    for (sl_bytes rest = sl_text(message); rest.size >= ECHO_BYTES; rest = sl_bytes_after(rest, 1))
        if (memmem(token.data, token.size, rest.data, ECHO_BYTES) != NULL)
            return true;
    /* An earlier token is no longer at hand, but its header gives it away. */
    return strstr(message, "Bearer ") != NULL || strstr(message, "ya29.") != NULL;
}

void sl_rpc_status_hide_token(sl_rpc_status *status, const char *token) {
    if (echoes(status->message, sl_text(token)))
        snprintf(status->message, sizeof status->message,
                 "the server's message is withheld, as it quotes the token");
}

const char *sl_rpc_code_name(grpc_status_code code) {
    static const char *const names[] = {"OK",
                                        "CANCELLED",
                                        "UNKNOWN",
                                        "INVALID_ARGUMENT",
                                        "DEADLINE_EXCEEDED",
                                        "NOT_FOUND",
                                        "ALREADY_EXISTS",
                                        "PERMISSION_DENIED",
                                        "RESOURCE_EXHAUSTED",
                                        "FAILED_PRECONDITION",
                                        "ABORTED",
                                        "OUT_OF_RANGE",
                                        "UNIMPLEMENTED",
                                        "INTERNAL",
                                        "UNAVAILABLE",
                                        "DATA_LOSS",
                                        "UNAUTHENTICATED"};
    return (size_t)code < SL_COUNT(names) ? names[code] : "UNKNOWN";
}

bool sl_rpc_is_transient(const sl_rpc_status *status) {
    switch (status->code) {
    case GRPC_STATUS_RESOURCE_EXHAUSTED:
        /* Either side's limit on a message has this code too, and that message will not shrink. */
        return strcmp(status->message, SL_RPC_TOO_LARGE) != 0 &&
               strstr(status->message, "larger than max") == NULL;
    /* A reset stream is INTERNAL or UNKNOWN, in words that differ by library and proxy. */
    case GRPC_STATUS_INTERNAL:
    case GRPC_STATUS_UNKNOWN:
    case GRPC_STATUS_CANCELLED:
    case GRPC_STATUS_DEADLINE_EXCEEDED:
    case GRPC_STATUS_ABORTED:
    case GRPC_STATUS_UNAVAILABLE:
        return true;
    default:
        return false;
    }
}
