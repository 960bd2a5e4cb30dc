/* A running worker, reached through its admin API. Thread: main. */
#pragma once

#include <jansson.h>

#include "base/json/document.h"
#include "base/options/option.h"
#include "cli/app/process.h"

#define SL_DEFAULT_URL "http://127.0.0.1:8083"

typedef struct sl_admin_client_flags {
    const char *url, *ca_file;
    bool json;
} sl_admin_client_flags;

/* Rows for the table of a command whose flags start with an sl_admin_client_flags. */
/* clang-format off */
#define SL_ADMIN_CLIENT_OPTIONS                                                                          \
    {.name = "url", .offset = offsetof(sl_admin_client_flags, url),                                      \
     .help = "The worker's admin API. By default SPANLINE_URL, or else " SL_DEFAULT_URL "."},      \
    {.name = "ca-file", .type = SL_OPTION_PATH, .offset = offsetof(sl_admin_client_flags, ca_file),      \
     .help = "The authorities to trust for https, in place of the system's."},                     \
    {.name = "json", .type = SL_OPTION_BOOL, .offset = offsetof(sl_admin_client_flags, json),            \
     .help = "Print one line of JSON, for scripts."}
/* clang-format on */

/* A zeroed one may be closed. */
typedef struct sl_admin_client {
    char *url; /* Holds no secret, and has no slash at its end. */
    char *token_header;
    const char *user, *password, *ca_file;
    bool is_valid, is_local, prints_json;

    /* For each call, as in sl_http_request. They may be changed once it is open. */
    int64_t timeout_ms;
    bool (*keep_waiting)(void *context);
    void *context;

    /* Why the last call failed. Not an sl_error: a refusal may list many settings, one a line. */
    char *problem;
    int exit_status;
} sl_admin_client;

/* Reads the flags, which it borrows, and the environment. Sends nothing. If they make no sense, the
 * client is not valid, and every call fails with that problem. The caller closes it either way. */
sl_admin_client sl_admin_client_open(const sl_admin_client_flags *flags);
void sl_admin_client_close(sl_admin_client *client);

/* The connector's name takes the place of "{}" in the route. It and the body may be NULL.
 * Gives the reply, JSON's null for an empty one, or NULL with a problem. Owns: the caller. */
SL_MUST_USE json_t *sl_admin_client_call(sl_admin_client *client, const char *method,
                                         const char *route, const char *connector,
                                         const json_t *body);
/* The status of all connectors, and of one: see cli/admin_client/view.h. Results are as above. */
SL_MUST_USE json_t *sl_admin_client_status(sl_admin_client *client);
SL_MUST_USE json_t *sl_admin_client_connector_status(sl_admin_client *client,
                                                     const char *connector);

/* Whether the connector with this status does nothing more until a person acts. */
bool sl_connector_status_is_halted(const json_t *status);

/* Prints the problem on standard error, and gives the exit status that suits it. */
int sl_admin_client_complain(const sl_admin_client *client);

static inline bool sl_member_is(const json_t *object, const char *key, const char *text) {
    return strcmp(sl_member_text(object, key), text) == 0;
}
