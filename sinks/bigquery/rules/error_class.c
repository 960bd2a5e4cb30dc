#include "error_class.h"

#include "google/cloud/bigquery/storage/v1/storage.pb-c.h"

#define STORAGE_ERROR(name)                                                                        \
    GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__STORAGE_ERROR__STORAGE_ERROR_CODE__##name

/* Not every reply has the code. */
static bool lacks_column(const sl_rpc_status *status) {
    static const char *const phrases[] = {"extra proto fields", "missing in the proto message",
                                          "more fields than BigQuery schema"};
    for (size_t i = 0; status->code == GRPC_STATUS_INVALID_ARGUMENT && i < SL_COUNT(phrases); i++)
        if (strstr(status->message, phrases[i]) != NULL)
            return true;
    return status->storage_error == STORAGE_ERROR(SCHEMA_MISMATCH_EXTRA_FIELDS);
}

/* Beam takes the same codes for a stream that is gone, finalized or cut short. */
static bool is_stream_lost(const sl_rpc_status *status, request_kind request) {
    grpc_status_code code = status->code;
    if (status->storage_error == STORAGE_ERROR(STREAM_NOT_FOUND) ||
        status->storage_error == STORAGE_ERROR(STREAM_FINALIZED))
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
    return sl_rpc_is_transient(status) || status->storage_error == STORAGE_ERROR(KMS_SERVICE_ERROR)
               ? ERROR_CLASS_TRY_AGAIN
               : ERROR_CLASS_FATAL;
}
