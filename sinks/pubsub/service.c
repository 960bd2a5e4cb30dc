#include "service.h"

#include "base/options/policy.h"
#include "base/os/file.h"

#define DEFAULT_ENDPOINT "pubsub.googleapis.com:443"

enum { MAX_CA_FILE_BYTES = 4 << 20 };

sl_status service_validate(const pubsub_config *config, sl_error *err) {
    if (config->endpoint != NULL && !sl_is_host_and_port(config->endpoint))
        return sl_fail(err, SL_FATAL, "endpoint: write it as host:port, with no scheme or path");
    return SL_OK;
}

static sl_status choose_endpoint(pubsub_service *service, sl_error *err) {
    const pubsub_config *config = service->context.config;
    const char *emulator = getenv("PUBSUB_EMULATOR_HOST");
    if (emulator != NULL && *emulator != '\0') {
        service->endpoint = (sl_endpoint){.target = emulator, .plaintext = true};
        return SL_OK;
    }
    service->endpoint.target = config->endpoint != NULL ? config->endpoint : DEFAULT_ENDPOINT;
    if (config->ca_file == NULL)
        return SL_OK;
    if (sl_read_file(config->ca_file, MAX_CA_FILE_BYTES, &service->ca_pem, err) != SL_OK)
        return sl_wrap(err, "ca_file");
    service->endpoint.ca_pem = sl_buffer_text(&service->ca_pem);
    if (strstr(service->endpoint.ca_pem, "-----BEGIN CERTIFICATE-----") == NULL)
        return sl_fail(err, SL_FATAL, "ca_file: %s has no PEM certificate", config->ca_file);
    return SL_OK;
}

sl_status service_open(pubsub_context context, pubsub_service **service, sl_error *err) {
    /* gRPC counts its users. Its log is the process's, so that is left to the host. */
    grpc_init();
    *service = sl_alloc(sizeof **service);
    (*service)->context = context;
    sl_status status = choose_endpoint(*service, err);
    if (status != SL_OK)
        service_close(service);
    return status;
}

void service_close(pubsub_service **service) {
    if (*service == NULL)
        return;
    sl_buffer_free(&(*service)->ca_pem);
    sl_buffer_free(&(*service)->authorization);
    free(*service);
    *service = NULL;
    grpc_shutdown_blocking();
}

sl_status service_authorize(pubsub_service *service, sl_error *err) {
    if (service->endpoint.plaintext)
        return SL_OK;
    const pubsub_context *context = &service->context;
    const char *rejected = service->token_rejected ? service->token.access_token : NULL;
    sl_token token;
    SL_TRY(context->host->google_token(context->host_context, context->config->credentials,
                                       rejected, &token, sizeof token, err));
    if (rejected == NULL && strcmp(token.access_token, service->token.access_token) == 0)
        return SL_OK;
    service->token = token;
    service->token_number++;
    service->token_rejected = false;
    service->authorization.size = 0;
    sl_buffer_printf(&service->authorization, "Bearer %s", token.access_token);
    sl_buffer_text(&service->authorization);
    return SL_OK;
}

void service_reject_token(pubsub_service *service, uint64_t token_number) {
    service->token_rejected |= token_number == service->token_number;
}

sl_rpc_request service_request(const pubsub_service *service, const char *method,
                               const ProtobufCMessage *message, const char *routing) {
    const char *quota_project = service->token.quota_project;
    return (sl_rpc_request){
        .method = method,
        .message = message,
        .headers = {{"authorization", service->authorization.data},
                    {"x-goog-user-project", *quota_project != '\0' ? quota_project : NULL},
                    {"x-goog-request-params", routing}}};
}
