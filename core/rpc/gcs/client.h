/* What every request to Cloud Storage has in common: the address, the token, the connection and
 * the retries. For this directory alone. Thread: any, concurrently. */
#pragma once

#include <jansson.h>

#include "base/backoff.h"
#include "base/os/thread.h"
#include "rpc/gcs/gcs.h"
#include "rpc/http/http.h"

struct sl_gcs {
    sl_gcs_access access;
    bool is_emulated;
    char *origin; /* The scheme and the host, with a slash. */
    char *bucket;
    char *prefix; /* Empty, or ends in a slash. */

    sl_monitor lock;
    SL_VECTOR(sl_http_connection *) idle; /* No more than there have been requests at once. */
    size_t troubled_requests;
};

typedef struct sl_gcs_request {
    const char *method, *url;
    const char *headers[2];
    sl_bytes body;
    bool has_checksum; /* Of the body, which may arrive whole the next time if it was damaged. */
} sl_gcs_request;

/* Owns: the caller frees these. `suffix` is added as it is. */
char *sl_gcs_bucket_url(const sl_gcs *gcs, const char *api, const char *suffix);
char *sl_gcs_object_url(const sl_gcs *gcs, const char *name, const char *suffix);

/* One attempt. Gives SL_RETRY for a status that may pass, and SL_OK for any other. Replaces
 * *reply, which starts out zeroed, and which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_gcs_attempt(sl_gcs *gcs, const sl_gcs_request *request,
                                     sl_http_reply *reply, sl_error *err);
/* As sl_gcs_attempt, with retries. */
SL_MUST_USE sl_status sl_gcs_send(sl_gcs *gcs, const sl_gcs_request *request, sl_http_reply *reply,
                                  sl_error *err);

/* The attempts at one request. Start with {.gcs = ...}. */
typedef struct sl_gcs_retries {
    sl_gcs *gcs;
    sl_backoff backoff;
    bool is_troubled;
} sl_gcs_retries;

/* Takes the result of each attempt. If another should follow, reports the trouble, waits, and gives
 * true. */
bool sl_gcs_try_again(sl_gcs_retries *retries, sl_status status, const sl_error *err);

/* Makes an error of a reply that the caller cannot use. */
sl_status sl_gcs_refusal(const sl_http_reply *reply, sl_error *err);
/* Passes a status on. A failure then says what was being done, and to which object. */
sl_status sl_gcs_outcome(const sl_gcs *gcs, sl_status status, const char *action, const char *name,
                         sl_error *err);

/* NULL unless the body is JSON. Owns: the caller. */
json_t *sl_gcs_reply_json(const sl_http_reply *reply);
SL_MUST_USE sl_status sl_gcs_parse_object(json_t *resource, sl_gcs_object *object, sl_error *err);
/* As sl_gcs_inspect, but an error does not name the object. */
SL_MUST_USE sl_status sl_gcs_look_up(sl_gcs *gcs, const char *name, sl_gcs_object *object,
                                     sl_error *err);
