/* What to do about a failed request to the Storage Write API. No I/O. Thread: any. */
#pragma once

#include "rpc/grpc/status.h"

typedef enum request_kind { REQUEST_APPEND, REQUEST_CREATE_STREAM, REQUEST_FLUSH } request_kind;

typedef enum error_class {
    ERROR_CLASS_DONE, /* It has worked, now or in an earlier attempt whose reply was lost. */
    ERROR_CLASS_TRY_AGAIN,
    ERROR_CLASS_NEW_TOKEN,
    ERROR_CLASS_NEW_COLUMN,  /* The API sees one only after minutes, and on a new call. */
    ERROR_CLASS_NO_TABLE,    /* It sees a new table late too. */
    ERROR_CLASS_STREAM_LOST, /* A changelog's stream has expired, or someone has finalized it. */
    ERROR_CLASS_FATAL,
} error_class;

/* `is_buffered` says that the request names a stream of a changelog. */
error_class error_class_of(const sl_rpc_status *status, request_kind request, bool is_buffered);
