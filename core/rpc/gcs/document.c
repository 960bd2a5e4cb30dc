#include "rpc/gcs/document.h"

#include <inttypes.h>

#include "base/json/document.h"
#include "base/json/writer.h"
#include "rpc/gcs/client.h"
#include "rpc/gcs/crc32c.h"

#define BOUNDARY "end-of-part" /* No line of JSON starts with it. */
#define PART_START "--" BOUNDARY "\r\nContent-Type: application/json\r\n\r\n"

/* Accepts an object that is absent. */
static sl_status get(sl_gcs *gcs, const char *name, const char *query, sl_http_reply *reply,
                     sl_error *err) {
    SL_AUTO_FREE char *url = sl_gcs_object_url(gcs, name, query);
    SL_TRY(sl_gcs_send(gcs, &(sl_gcs_request){.url = url}, reply, err));
    bool is_answered = reply->status == HTTP_OK || reply->status == HTTP_NOT_FOUND;
    return is_answered ? SL_OK : sl_gcs_refusal(reply, err);
}

static sl_status read_document(sl_gcs *gcs, const char *name, sl_buffer *contents,
                               int64_t *generation, sl_error *err) {
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    *generation = 0;
    SL_TRY(get(gcs, name, "", &reply, err));
    if (reply.status == HTTP_NOT_FOUND)
        return SL_OK;
    json_auto_t *resource = sl_gcs_reply_json(&reply);
    if (!sl_bytes_to_int64(sl_text(sl_member_text(resource, "generation")), generation))
        return sl_fail(err, SL_RETRY,
                       "the reply has no generation; check the endpoint and any proxy");
    SL_TRY(get(gcs, name, "?alt=media", &reply, err));
    if (reply.status == HTTP_OK)
        sl_buffer_add(contents, sl_buffer_bytes(&reply.body));
    return SL_OK;
}

sl_status sl_gcs_read_document(sl_gcs *gcs, const char *name, sl_buffer *contents,
                               int64_t *generation, sl_error *err) {
    sl_status status = read_document(gcs, name, contents, generation, err);
    return sl_gcs_outcome(gcs, status, "read", name, err);
}

/* Without cacheControl, readers of a public bucket could get an old generation for an hour. */
static void add_parts(sl_buffer *body, const sl_gcs *gcs, const char *name, sl_bytes json) {
    SL_AUTO_FREE char *whole = sl_format("%s%s", gcs->prefix, name);
    sl_buffer_printf(body,
                     PART_START "{\"contentType\":\"application/json\",\"cacheControl\":"
                                "\"no-store\",\"crc32c\":\"%s\",\"name\":",
                     sl_crc32c_format(sl_crc32c(json)).text);
    sl_json_add_string(body, sl_text(whole));
    sl_buffer_printf(body, "}\r\n" PART_START "%.*s\r\n--" BOUNDARY "--\r\n", SL_SPAN(json));
}

sl_status sl_gcs_replace_document(sl_gcs *gcs, const char *name, sl_bytes json, int64_t generation,
                                  bool *is_replaced, sl_error *err) {
    SL_AUTO_FREE char *query =
        sl_format("/o?uploadType=multipart&ifGenerationMatch=%" PRId64, generation);
    SL_AUTO_FREE char *url = sl_gcs_bucket_url(gcs, "upload/storage", query);
    SL_AUTO(sl_buffer_free) sl_buffer body = {0};
    add_parts(&body, gcs, name, json);
    sl_gcs_request request = {.url = url,
                              .headers = {"Content-Type: multipart/related; boundary=" BOUNDARY},
                              .body = sl_buffer_bytes(&body),
                              .has_checksum = true};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    sl_status status = sl_gcs_send(gcs, &request, &reply, err);
    *is_replaced = status == SL_OK && reply.status == HTTP_OK;
    if (status == SL_OK && !*is_replaced && reply.status != HTTP_PRECONDITION_FAILED)
        status = sl_gcs_refusal(&reply, err);
    return sl_gcs_outcome(gcs, status, "upload", name, err);
}
