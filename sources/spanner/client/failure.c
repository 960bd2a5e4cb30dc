#include "spanner/client/failure.h"

#include <stdio.h>

static bool says(const sl_rpc_status *status, const char *words) {
    return strcasestr(status->message, words) != NULL;
}

sl_spanner_failure sl_spanner_classify(const sl_rpc_status *status) {
    if (status->code == GRPC_STATUS_NOT_FOUND &&
        (strcmp(status->resource_type, "type.googleapis.com/google.spanner.v1.Session") == 0 ||
         says(status, "session not found")))
        return SL_SPANNER_SESSION_LOST;
    /* One code covers lost data, clock skew and a bad argument; only the words tell them apart. */
    if (status->code == GRPC_STATUS_OUT_OF_RANGE || status->code == GRPC_STATUS_INVALID_ARGUMENT) {
        if (says(status, "too far in the past") || says(status, "partition is no longer valid"))
            return SL_SPANNER_START_TOO_OLD;
        if (says(status, "start_timestamp is too far in the future"))
            return SL_SPANNER_START_TOO_NEW;
    }
    if (status->code == GRPC_STATUS_FAILED_PRECONDITION &&
        (says(status, "staleness") || says(status, "timestamp")))
        return SL_SPANNER_READ_TOO_OLD;
    return sl_rpc_is_transient(status) ? SL_SPANNER_TRANSIENT : SL_SPANNER_PERMANENT;
}

bool sl_spanner_earliest_start(const sl_rpc_status *status, sl_time *earliest) {
    static const char label[] = "earliest read timestamp: ";
    const char *found = strstr(status->message, label);
    if (found == NULL)
        return false;
    sl_bytes text = {found + strlen(label), 0};
    text.size = strspn(text.data, "0123456789-+:.TZ");
    text.size -= text.size > 0 && text.data[text.size - 1] == '.';
    return sl_time_parse(text, earliest);
}

#define UNREACHED "cannot reach Spanner at"
#define CUT "lost the connection to Spanner at"

/* The first that matches applies. Each version of gRPC wraps these words in others of its own. */
static const struct {
    const char *words, *cause;
} network_causes[] = {
    {"connection refused", "connection refused"},
    {"no route to host", "no route to host"},
    {"network is unreachable", "network unreachable"},
    {"DNS resolution failed", "DNS look-up failed"},
    {"errors resolving", "DNS look-up failed"},
    {"certificate verify failed", "the server's certificate is not trusted"},
    {"not in peer certificate", "the host's name is not in peer certificate"},
    {"hostname verification", "the host's name is not in peer certificate"},
    {"certificate required", "the server requires a client certificate"},
    {"alert unknown ca", "the server does not trust the client certificate"},
    {"alert certificate expired", "the client certificate has expired"},
    {"ssl handshake", "TLS handshake failed"},
    {"timed out", "connection timed out"},
    {"timeout", "connection timed out"},
    {"connection reset", "connection reset"},
    {"broken pipe", "connection reset"},
    {"socket closed", "connection closed"},
    {"end of TCP stream", "connection closed"},
};

void sl_spanner_clarify(sl_rpc_status *status, const char *address) {
    static const char wrapper[] = "failed to connect to all addresses; last error: ";
    /* Spanner's own messages may speak of a timeout too, but never in these words. */
    bool is_unreached = says(status, "failed to connect to all addresses") ||
                        says(status, "DNS resolution failed") || says(status, "errors resolving");
    bool is_cut = says(status, "socket closed") || says(status, "recvmsg") ||
                  says(status, "sendmsg") || says(status, "end of TCP stream") ||
                  says(status, "connection reset by peer") || says(status, "broken pipe");
    if (status->code != GRPC_STATUS_UNAVAILABLE || !(is_unreached || is_cut))
        return;
    const char *inner = strstr(status->message, wrapper);
    SL_AUTO_FREE char *unknown =
        sl_strdup(inner != NULL ? inner + strlen(wrapper) : status->message);
    size_t i = 0;
    while (i < SL_COUNT(network_causes) && !says(status, network_causes[i].words))
        i++;
    snprintf(status->message, sizeof status->message, "%s: %s %s",
             i < SL_COUNT(network_causes) ? network_causes[i].cause : unknown,
             is_unreached ? UNREACHED : CUT, address);
}

static const char *advice_for_network(const sl_rpc_status *status) {
    if (says(status, "client certificate"))
        return "set client_certificate and client_key to a pair that the server accepts";
    if (says(status, "handshake"))
        return "check that the endpoint speaks TLS under that name, that ca_file has its "
               "authority, and whether it wants a client_certificate";
    if (says(status, "ssl") || says(status, "certificate"))
        return "check that the endpoint speaks TLS under that name, and that ca_file has its "
               "authority";
    /* Under TLS 1.3, a server turns a client's certificate down only after the handshake. */
    if (says(status, "connection closed: " UNREACHED) ||
        says(status, "connection reset: " UNREACHED))
        return "check the address, and whether the server wants a client_certificate, or another "
               "one";
    return says(status, UNREACHED) ? "check the address, and that the network reaches it" : NULL;
}

static const char *advice_for_denial(const sl_rpc_status *status) {
    if (says(status, "serviceusage"))
        return "grant roles/serviceusage.serviceUsageConsumer on the quota project, or name "
               "another in GOOGLE_CLOUD_QUOTA_PROJECT";
    if (says(status, "authentication scopes"))
        return "give the machine, or the login, the access scope cloud-platform";
    if (says(status, "has not been used in project"))
        return "enable the Cloud Spanner API in that project";
    if (says(status, "privileges on") && says(status, "information_schema"))
        return "make the role a member of spanner_info_reader";
    if (says(status, "privileges on schema"))
        return "grant the role USAGE ON SCHEMA for that schema";
    if (says(status, "privileges on table function") || says(status, "privileges on change stream"))
        return "grant the role SELECT on the stream and EXECUTE on its read function";
    if (says(status, "privileges on table"))
        return "grant the role SELECT on that table, or on the columns that are read, and USAGE ON "
               "SCHEMA if the table is in a named schema";
    return "grant roles/spanner.databaseReader on the database; to read as a database role, grant "
           "roles/spanner.fineGrainedAccessUser and roles/spanner.databaseRoleUser, and give the "
           "role spanner_info_reader, SELECT on the stream, EXECUTE on its read function, and "
           "USAGE ON SCHEMA for each named schema";
}

static const char *advice_for(const sl_rpc_status *status) {
    switch (status->code) {
    case GRPC_STATUS_NOT_FOUND:
        return sl_spanner_classify(status) == SL_SPANNER_SESSION_LOST
                   ? NULL
                   : "check the database and stream settings, and that both still exist";
    case GRPC_STATUS_PERMISSION_DENIED:
        return advice_for_denial(status);
    case GRPC_STATUS_UNAUTHENTICATED:
        return "check that the account is enabled and that the endpoint takes Google credentials; "
               "none are sent while google_auth is false or SPANNER_EMULATOR_HOST is set";
    case GRPC_STATUS_UNAVAILABLE:
        return advice_for_network(status);
    default:
        return NULL;
    }
}

sl_status sl_spanner_fail(const sl_rpc_status *status, sl_error *err) {
    sl_spanner_failure failure = sl_spanner_classify(status);
    bool lasting = failure == SL_SPANNER_PERMANENT || failure == SL_SPANNER_START_TOO_OLD ||
                   failure == SL_SPANNER_READ_TOO_OLD;
    const char *advice = advice_for(status);
    return sl_fail(err, lasting ? SL_FATAL : SL_RETRY, "%s (%s)%s%s", status->message,
                   sl_rpc_code_name(status->code), advice != NULL ? "; " : "",
                   advice != NULL ? advice : "");
}
