/* Where BigQuery's two APIs are, and requests to the one over REST, for one dataset.
 * Thread: one user at a time; its calls block. */
#pragma once

#include <jansson.h>

#include "rpc/grpc/google_service.h"
#include "rpc/http/http.h"
#include "rules/config.h"

/* The two APIs of one sink. They share a token. */
typedef struct bigquery_client {
    bigquery_context context;
    sl_google_service *storage;
    char *dataset_url;
    sl_http_connection *connection;
    int64_t asked_ms; /* When the REST request at hand began. */
    bool is_troubled; /* The host has been told why that one takes long. */
} bigquery_client;

SL_MUST_USE sl_status client_validate(const bigquery_config *config, sl_error *err);
/* Fills a zeroed client, and connects to nothing yet. Owns: the caller closes it, on failure too.
 */
SL_MUST_USE sl_status client_open(bigquery_client *client, bigquery_context context, sl_error *err);
void client_close(bigquery_client *client);

/* Fails for the lack of this permission, in the same words for both APIs. */
sl_status client_fail_denied(const bigquery_client *client, const char *permission, sl_error *err);
/* Likewise, when two tokens in a row have been refused. */
sl_status client_fail_unauthenticated(const bigquery_client *client, sl_error *err);

typedef struct rest_request {
    const char *method;     /* NULL for GET, or for POST if there is a body. */
    const char *path;       /* Below the dataset. */
    const json_t *body;     /* May be NULL. */
    const char *etag;       /* May be NULL. */
    const char *permission; /* The one that it needs, for messages. */
    long accepted[2];       /* Statuses other than success that the caller handles. */
} rest_request;

/* Owns `body`, which is NULL unless the request has succeeded. */
typedef struct rest_reply {
    long status;
    json_t *body;
} rest_reply;

void rest_reply_free(rest_reply *reply);
/* Tries a few times before it gives SL_RETRY. Fills a zeroed reply. */
SL_MUST_USE sl_status rest_send(bigquery_client *client, const rest_request *request,
                                rest_reply *reply, sl_error *err);
