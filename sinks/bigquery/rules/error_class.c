#include "error_class.h"

/* Of StorageError.code. */
enum {
    STREAM_NOT_FOUND = 3,
    STREAM_FINALIZED = 6,
    SCHEMA_MISMATCH_EXTRA_FIELDS = 7,
    KMS_SERVICE_ERROR = 13,
};

/* Not every reply has the code. */
static bool lacks_column(const sl_rpc_status *status) {
    static const char *const phrases[] = {"extra proto fields", "missing in the proto message",
                                          "more fields than BigQuery schema"};
    for (size_t i = 0; status->code == GRPC_STATUS_INVALID_ARGUMENT && i < SL_COUNT(phrases); i++)
        if (strstr(status->message, phrases[i]) != NULL)
            return true;
    return status->storage_error == SCHEMA_MISMATCH_EXTRA_FIELDS;
}

/* Beam takes the same codes for a stream that is gone, finalized or cut short. */
static bool is_stream_lost(const sl_rpc_status *status, request_kind request) {
    grpc_status_code code = status->code;
    if (status->storage_error == STREAM_NOT_FOUND || status->storage_error == STREAM_FINALIZED)
        return true;
    if (request != REQUEST_FLUSH)
        return code == GRPC_STATUS_FAILED_PRECONDITION;
    return code == GRPC_STATUS_NOT_FOUND || code == GRPC_STATUS_INVALID_ARGUMENT ||
           code == GRPC_STATUS_OUT_OF_RANGE;
}

error_class error_class_of(const sl_rpc_status *status, request_kind request, bool is_buffered) {
    if (status->code == GRPC_STATUS_OK ||
        (is_buffered && status->code == GRPC_STATUS_ALREADY_EXISTS))
        return ERROR_CLASS_DONE;
    if (is_buffered && is_stream_lost(status, request))
        return ERROR_CLASS_STREAM_LOST;
    if (status->code == GRPC_STATUS_NOT_FOUND)
        return ERROR_CLASS_NO_TABLE;
    if (status->code == GRPC_STATUS_UNAUTHENTICATED)
        return ERROR_CLASS_NEW_TOKEN;
    if (lacks_column(status))
        return ERROR_CLASS_NEW_COLUMN;
    return sl_rpc_is_transient(status) || status->storage_error == KMS_SERVICE_ERROR
               ? ERROR_CLASS_TRY_AGAIN
               : ERROR_CLASS_FATAL;
}
