#include "rpc/grpc/google_service.h"

#include "base/options/policy.h"
#include "base/os/file.h"

enum { MAX_CA_FILE_BYTES = 4 << 20 };

const char *sl_google_emulator(const char *variable) {
    const char *value = getenv(variable);
    return value != NULL && *value != '\0' ? value : NULL;
}

sl_status sl_google_check_endpoint(const char *option, const char *endpoint, sl_error *err) {
    if (endpoint != NULL && !sl_is_host_and_port(endpoint))
        return sl_fail(err, SL_FATAL, "%s: write it as host:port, with no scheme or path", option);
    return SL_OK;
}

static sl_status choose_endpoint(sl_google_service *service, sl_error *err) {
    const sl_google_service_setup *setup = &service->setup;
    if (setup->emulator != NULL) {
        service->endpoint = (sl_endpoint){.target = setup->emulator, .plaintext = true};
        return SL_OK;
    }
    service->endpoint.target = setup->endpoint;
    if (setup->ca_file == NULL)
        return SL_OK;
    if (sl_read_file(setup->ca_file, MAX_CA_FILE_BYTES, &service->ca_pem, err) != SL_OK)
        return sl_wrap(err, "ca_file");
    service->endpoint.ca_pem = sl_buffer_text(&service->ca_pem);
    if (strstr(service->endpoint.ca_pem, "-----BEGIN CERTIFICATE-----") == NULL)
        return sl_fail(err, SL_FATAL, "ca_file: %s has no PEM certificate", setup->ca_file);
    return SL_OK;
}

sl_status sl_google_service_open(sl_google_service_setup setup, sl_google_service **service,
                                 sl_error *err) {
    /* gRPC counts its users. Its log is the process's, so that is left to the host. */
    grpc_init();
    *service = sl_alloc(sizeof **service);
    (*service)->setup = setup;
    sl_status status = choose_endpoint(*service, err);
    if (status != SL_OK)
        sl_google_service_close(service);
    return status;
}

void sl_google_service_close(sl_google_service **service) {
    if (*service == NULL)
        return;
    sl_buffer_free(&(*service)->ca_pem);
    sl_buffer_free(&(*service)->authorization);
    free(*service);
    *service = NULL;
    grpc_shutdown_blocking();
}

sl_status sl_google_service_authorize(sl_google_service *service, sl_error *err) {
    if (service->endpoint.plaintext)
        return SL_OK;
    const sl_google_service_setup *setup = &service->setup;
    const char *rejected = service->token_rejected ? service->token.access_token : NULL;
    sl_token token;
    SL_TRY(setup->host->google_token(setup->context, setup->credentials, rejected, &token,
                                     sizeof token, err));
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

void sl_google_service_reject_token(sl_google_service *service, uint64_t token_number) {
    service->token_rejected |= token_number == service->token_number;
}

sl_rpc_request sl_google_service_request(const sl_google_service *service, const char *method,
                                         const ProtobufCMessage *message, const char *routing) {
    const char *quota_project = service->token.quota_project;
    return (sl_rpc_request){
        .method = method,
        .message = message,
        .headers = {{"authorization", service->authorization.data},
                    {"x-goog-user-project", *quota_project != '\0' ? quota_project : NULL},
                    {"x-goog-request-params", routing}}};
}
