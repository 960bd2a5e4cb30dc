/* What the end of a call to Pub/Sub means. No I/O. Thread: any. */
#pragma once

#include "base/error.h"
#include "rpc/grpc/status.h"
#include "topic.h"

#define PUBLISH_PERMISSION "pubsub.topics.publish"

typedef enum error_class {
    ERROR_CLASS_DONE,
    ERROR_CLASS_TRY_AGAIN,
    ERROR_CLASS_NEW_TOKEN, /* Worth one more try, with another token. */
    ERROR_CLASS_INVALID,   /* Some message of the request will never be taken. */
    ERROR_CLASS_STOP,      /* Needs the operator. */
} error_class;

error_class error_class_of(const sl_rpc_status *status);
/* The same, but a route's missing topic is the fault of its events, and no watermark is refused. */
error_class error_class_of_publish(const sl_rpc_status *status, const pubsub_topic *topic);
/* For ERROR_CLASS_INVALID: why the message is refused. Owns: the caller. */
char *error_class_objection(const sl_rpc_status *status, const pubsub_topic *topic);
/* Gives up on a failed call: names the topic, the status and what to do. `principal` may be
 * empty. Gives SL_RETRY if the failure may pass, else SL_FATAL. */
sl_status error_class_explain(const sl_rpc_status *status, const pubsub_topic *topic,
                              const char *principal, sl_error *err);
/* For the connector's status: why a call is being retried, and then where. Owns: the caller. */
char *error_class_cause(const sl_rpc_status *status, const char *topic, const char *address);
