#include "rpc/gcs/client.h"

#include <unistd.h>

#include "base/options/bucket_url.h"
#include "base/os/clock.h"
#include "base/text/utf8.h"
#include "rpc/gcs/crc32c.h"
#include "rpc/http/url.h"

enum {
    MAX_ATTEMPTS = 8,
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 4000,
    NAP_MS = 50,
    SILENCE_MS = 2000, /* A longer wait for an answer is reported as trouble. */
    TIMEOUT_MS = 60000,
    SLOWEST_BYTES_PER_MS = 256, /* A body adds to both times at this rate. */
    MAX_MESSAGE_BYTES = 600,
};

static char *emulator_origin(const char *address) {
    sl_bytes rest = sl_without_final_slashes(address);
    return sl_format("%s%.*s/", strstr(address, "://") != NULL ? "" : "http://", SL_SPAN(rest));
}

sl_gcs *sl_gcs_new(const char *url, sl_gcs_access access) {
    const char *emulator = getenv("STORAGE_EMULATOR_HOST");
    const char *endpoint = access.endpoint != NULL ? access.endpoint : "storage.googleapis.com";
    sl_bucket_url place = sl_bucket_url_split(url);
    sl_gcs *gcs = sl_alloc(sizeof *gcs);
    gcs->access = access;
    gcs->is_emulated = emulator != NULL && *emulator != '\0';
    gcs->origin = gcs->is_emulated ? emulator_origin(emulator) : sl_format("https://%s/", endpoint);
    gcs->bucket = sl_bytes_dup(place.bucket);
    gcs->prefix = sl_format("%.*s%s", SL_SPAN(place.prefix), place.prefix.size > 0 ? "/" : "");
    sl_monitor_init(&gcs->lock);
    return gcs;
}

void sl_gcs_destroy(sl_gcs *gcs) {
    if (gcs == NULL)
        return;
    SL_FOR_EACH (connection, &gcs->idle)
        sl_http_connection_free(*connection);
    free(gcs->idle.items);
    sl_monitor_destroy(&gcs->lock);
    free(gcs->origin);
    free(gcs->bucket);
    free(gcs->prefix);
    free(gcs);
}

char *sl_gcs_bucket_url(const sl_gcs *gcs, const char *api, const char *suffix) {
    return sl_format("%s%s/v1/b/%s%s", gcs->origin, api, gcs->bucket, suffix);
}

char *sl_gcs_object_url(const sl_gcs *gcs, const char *name, const char *suffix) {
    SL_AUTO(sl_buffer_free) sl_buffer path = {0};
    sl_buffer_add(&path, SL_LITERAL("/o/"));
    sl_url_add_segment(&path, gcs->prefix);
    sl_url_add_segment(&path, name);
    sl_buffer_add(&path, sl_text(suffix));
    return sl_gcs_bucket_url(gcs, "storage", sl_buffer_text(&path));
}

/* Trouble --------------------------------------------------------------------------------------*/

/* *is_troubled says whether this request is counted already. */
static void begin_trouble(sl_gcs *gcs, bool *is_troubled, const char *reason) {
    if (gcs->access.report_trouble == NULL)
        return;
    sl_bytes address = sl_without_final_slashes(strstr(gcs->origin, "://") + strlen("://"));
    SL_AUTO_FREE char *cause =
        sl_format("%s (bucket %s at %.*s)", reason, gcs->bucket, SL_SPAN(address));
    SL_LOCKED(&gcs->lock);
    gcs->troubled_requests += !*is_troubled;
    *is_troubled = true;
    gcs->access.report_trouble(gcs->access.context, cause);
}

/* Requests run side by side, so the trouble has passed only when the last of them is through. */
static void end_trouble(sl_gcs *gcs, bool is_troubled) {
    if (!is_troubled)
        return;
    SL_LOCKED(&gcs->lock);
    if (--gcs->troubled_requests == 0)
        gcs->access.report_trouble(gcs->access.context, NULL);
}

/* The wait for one reply. */
typedef struct reply_wait {
    sl_gcs *gcs;
    int64_t overdue_ms;
    bool is_troubled;
} reply_wait;

static bool keep_waiting(void *context) {
    reply_wait *wait = context;
    if (!wait->is_troubled && sl_clock_ms() >= wait->overdue_ms)
        begin_trouble(wait->gcs, &wait->is_troubled, "no answer from Cloud Storage");
    return wait->gcs->access.keep_waiting(wait->gcs->access.context);
}

/* Requests -------------------------------------------------------------------------------------*/

static sl_http_connection *borrow_connection(sl_gcs *gcs) {
    SL_LOCKED(&gcs->lock);
    return gcs->idle.count > 0 ? gcs->idle.items[--gcs->idle.count] : sl_http_connection_new();
}

static void return_connection(sl_gcs *gcs, sl_http_connection *connection) {
    SL_LOCKED(&gcs->lock);
    *SL_PUSH(&gcs->idle) = connection;
}

/* `token` may be NULL. */
static sl_status exchange(sl_gcs *gcs, const sl_gcs_request *request, const sl_token *token,
                          sl_http_reply *reply, sl_error *err) {
    SL_AUTO_FREE char *authorization =
        token != NULL ? sl_format("Authorization: Bearer %s", token->access_token) : NULL;
    SL_AUTO_FREE char *project = token != NULL && *token->quota_project != '\0'
                                     ? sl_format("X-Goog-User-Project: %s", token->quota_project)
                                     : NULL;
    int64_t sending_ms = (int64_t)(request->body.size / SLOWEST_BYTES_PER_MS);
    reply_wait wait = {.gcs = gcs, .overdue_ms = sl_clock_ms() + SILENCE_MS + sending_ms};
    sl_http_request http = {
        .url = request->url,
        .method = request->method,
        .headers = {authorization, project, request->headers[0], request->headers[1]},
        .body = request->body,
        .ca_file = gcs->access.ca_file,
        .bypass_proxy = gcs->is_emulated,
        .connection = borrow_connection(gcs),
        .timeout_ms = TIMEOUT_MS + sending_ms,
        .keep_waiting = keep_waiting,
        .context = &wait};
    sl_http_reply_free(reply);
    sl_status status = sl_http_send(&http, reply, err);
    return_connection(gcs, http.connection);
    end_trouble(gcs, wait.is_troubled);
    return status;
}

static sl_status exchange_with_token(sl_gcs *gcs, const sl_gcs_request *request,
                                     sl_http_reply *reply, sl_error *err) {
    sl_token_request wanted = {.credentials = gcs->access.credentials,
                               .keep_waiting = gcs->access.keep_waiting,
                               .context = gcs->access.context};
    sl_token token;
    SL_TRY(gcs->access.tokens(&wanted, &token, err));
    SL_TRY(exchange(gcs, request, &token, reply, err));
    if (reply->status != HTTP_UNAUTHORIZED)
        return SL_OK;
    SL_AUTO_FREE char *rejected = sl_strdup(token.access_token);
    wanted.rejected = rejected;
    SL_TRY(gcs->access.tokens(&wanted, &token, err));
    return exchange(gcs, request, &token, reply, err);
}

sl_status sl_gcs_attempt(sl_gcs *gcs, const sl_gcs_request *request, sl_http_reply *reply,
                         sl_error *err) {
    /* An upload's address comes from the server, and needs no token if it leads elsewhere. */
    if (!gcs->is_emulated && sl_bytes_start_with(sl_text(request->url), sl_text(gcs->origin)))
        SL_TRY(exchange_with_token(gcs, request, reply, err));
    else
        SL_TRY(exchange(gcs, request, NULL, reply, err));
    bool was_damaged = request->has_checksum && reply->status == HTTP_BAD_REQUEST &&
                       strcasestr(sl_buffer_text(&reply->body), "crc32c") != NULL;
    if (!was_damaged && !sl_http_status_is_transient(reply->status))
        return SL_OK;
    sl_gcs_refusal(reply, err);
    return err->status = SL_RETRY;
}

/* False if no other attempt should follow. */
static bool back_off(const sl_gcs *gcs, sl_backoff *backoff) {
    int64_t until_ms = sl_clock_ms() + sl_backoff_next(backoff);
    while (backoff->failures < MAX_ATTEMPTS && gcs->access.keep_waiting(gcs->access.context)) {
        int64_t left_ms = until_ms - sl_clock_ms();
        if (left_ms <= 0)
            return true;
        usleep((useconds_t)SL_MIN(left_ms, NAP_MS) * 1000);
    }
    return false;
}

bool sl_gcs_try_again(sl_gcs_retries *retries, sl_status status, const sl_error *err) {
    if (status == SL_RETRY) {
        begin_trouble(retries->gcs, &retries->is_troubled, err->message);
        retries->backoff.first_ms = FIRST_PAUSE_MS;
        retries->backoff.ceiling_ms = LONGEST_PAUSE_MS;
        if (back_off(retries->gcs, &retries->backoff))
            return true;
    }
    end_trouble(retries->gcs, retries->is_troubled);
    return false;
}

sl_status sl_gcs_send(sl_gcs *gcs, const sl_gcs_request *request, sl_http_reply *reply,
                      sl_error *err) {
    sl_status status;
    sl_gcs_retries retries = {.gcs = gcs};
    do
        status = sl_gcs_attempt(gcs, request, reply, err);
    while (sl_gcs_try_again(&retries, status, err));
    return status;
}

/* Replies --------------------------------------------------------------------------------------*/

json_t *sl_gcs_reply_json(const sl_http_reply *reply) {
    sl_bytes body = sl_buffer_bytes(&reply->body);
    return json_loadb(body.data, body.size, 0, NULL);
}

static const char *advice_on(long status) {
    switch (status) {
    case HTTP_UNAUTHORIZED:
        return "; check the credentials";
    case HTTP_FORBIDDEN:
        return "; the account needs roles/storage.objectUser on the bucket";
    case HTTP_NOT_FOUND:
        return "; create the bucket, or correct its name";
    default:
        return "";
    }
}

sl_status sl_gcs_refusal(const sl_http_reply *reply, sl_error *err) {
    json_auto_t *body = sl_gcs_reply_json(reply);
    const char *message = "no reason given";
    json_unpack(body, "{s{ss}}", "error", "message", &message);
    SL_AUTO(sl_buffer_free) sl_buffer shown = {0};
    sl_utf8_add_printable(&shown, (sl_bytes){message, strnlen(message, MAX_MESSAGE_BYTES)});
    return sl_fail(err, sl_http_status_is_transient(reply->status) ? SL_RETRY : SL_FATAL,
                   "Cloud Storage answered %ld (%s)%s", reply->status, sl_buffer_text(&shown),
                   advice_on(reply->status));
}

sl_status sl_gcs_outcome(const sl_gcs *gcs, sl_status status, const char *action, const char *name,
                         sl_error *err) {
    if (status == SL_OK)
        return SL_OK;
    return sl_wrap(err, "%s gs://%s/%s%s", action, gcs->bucket, gcs->prefix, name);
}

sl_status sl_gcs_parse_object(json_t *resource, sl_gcs_object *object, sl_error *err) {
    const char *size_text = "0", *crc_text, *updated_text; /* Emulators leave out a size of 0. */
    int64_t size;
    sl_timestamp updated;
    if (json_unpack(resource, "{s?s ss ss}", "size", &size_text, "crc32c", &crc_text, "updated",
                    &updated_text) != 0 ||
        !sl_bytes_to_int64(sl_text(size_text), &size) || size < 0 ||
        !sl_crc32c_parse(crc_text, &object->crc32c) ||
        !sl_timestamp_parse(sl_text(updated_text), &updated))
        return sl_fail(err, SL_RETRY,
                       "the reply does not describe an object; check the endpoint and any proxy");
    object->exists = true;
    object->size = (uint64_t)size;
    object->updated_seconds = updated.seconds;
    return SL_OK;
}
