#include "error_class.h"

error_class error_class_of(const sl_rpc_status *status) {
    switch (status->code) {
    case GRPC_STATUS_OK:
        return ERROR_CLASS_DONE;
    case GRPC_STATUS_UNAUTHENTICATED:
        return ERROR_CLASS_NEW_TOKEN;
    case GRPC_STATUS_INVALID_ARGUMENT:
        return ERROR_CLASS_INVALID;
    default:
        return sl_rpc_is_transient(status) ? ERROR_CLASS_TRY_AGAIN : ERROR_CLASS_STOP;
    }
}

error_class error_class_of_publish(const sl_rpc_status *status, const pubsub_topic *topic) {
    if (topic->route != NULL && status->code == GRPC_STATUS_NOT_FOUND)
        return ERROR_CLASS_INVALID;
    error_class outcome = error_class_of(status);
    return topic->has_watermarks && outcome == ERROR_CLASS_INVALID ? ERROR_CLASS_STOP : outcome;
}

char *error_class_objection(const sl_rpc_status *status, const pubsub_topic *topic) {
    if (status->code == GRPC_STATUS_NOT_FOUND)
        return sl_format("route \"%s\" leads to topic %s, which does not exist and must be "
                         "created first (NOT_FOUND: %s)",
                         topic->route, topic->name, status->message);
    return sl_format("topic %s answers %s (%s)", topic->name, sl_rpc_code_name(status->code),
                     status->message);
}

static char *advice_for(grpc_status_code code, const pubsub_topic *topic, const char *account) {
    if (code == GRPC_STATUS_INVALID_ARGUMENT && topic->has_watermarks)
        return sl_strdup("Give watermark_topic a topic that has no schema");
    switch (code) {
    case GRPC_STATUS_NOT_FOUND:
        return sl_format("Create the topic, or correct the setting %s",
                         topic->has_watermarks ? "watermark_topic" : "topic");
    case GRPC_STATUS_PERMISSION_DENIED:
        return sl_format("Give %s the permission " PUBLISH_PERMISSION
                         " on the topic, as roles/pubsub.publisher does",
                         account);
    case GRPC_STATUS_UNAUTHENTICATED:
        return sl_format("A renewed token for %s was refused too; check the credentials", account);
    case GRPC_STATUS_FAILED_PRECONDITION:
        return sl_strdup("Check the topic's encryption key, and that its storage policy allows "
                         "the endpoint's region");
    case GRPC_STATUS_RESOURCE_EXHAUSTED:
        return sl_strdup("Check the project's publishing quota, or raise ordering_keys");
    default:
        return sl_strdup("Check the endpoint and the way to it");
    }
}

sl_status error_class_explain(const sl_rpc_status *status, const pubsub_topic *topic,
                              const char *principal, sl_error *err) {
    SL_AUTO_FREE char *advice =
        advice_for(status->code, topic, *principal != '\0' ? principal : "the account");
    return sl_fail(err, error_class_of(status) == ERROR_CLASS_TRY_AGAIN ? SL_RETRY : SL_FATAL,
                   "topic %s: %s (%s). %s", topic->name, sl_rpc_code_name(status->code),
                   status->message, advice);
}

char *error_class_cause(const sl_rpc_status *status, const char *topic, const char *address) {
    /* gRPC puts the reason for a failed connection, such as "Connection refused", last. */
    const char *last = strrchr(status->message, ':');
    if (strstr(status->message, "failed to connect") == status->message && last != NULL &&
        last[1] == ' ')
        return sl_format("%s (Pub/Sub at %s)", last + 2, address);
    return sl_format("%s: %s (topic %s at %s)", sl_rpc_code_name(status->code), status->message,
                     topic, address);
}
