/* The requests that make and delete objects. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/json/writer.h"
#include "rpc/gcs/client.h"
#include "rpc/gcs/crc32c.h"

/* Below this, sending everything again costs less than the round trip that begins a session. */
enum { RESUMABLE_BYTES = 1 << 20 };

#define JSON_TYPE "Content-Type: application/json; charset=UTF-8"
#define OBJECT_TYPE "application/octet-stream"
#define CREATE_ONLY "ifGenerationMatch=0"

static void add_name(sl_buffer *json, const sl_gcs *gcs, const char *name) {
    SL_AUTO_FREE char *whole = sl_format("%s%s", gcs->prefix, name);
    sl_buffer_add(json, SL_LITERAL("\"name\":"));
    sl_json_add_string(json, sl_text(whole));
}

/* The server refuses to make an object whose bytes do not have this checksum. */
static void add_resource(sl_buffer *json, const sl_gcs *gcs, const char *name, uint32_t crc32c) {
    sl_buffer_printf(json, "{\"contentType\":\"" OBJECT_TYPE "\",\"crc32c\":\"%s\",",
                     sl_crc32c_format(crc32c).text);
    add_name(json, gcs, name);
    sl_buffer_add_char(json, '}');
}

static bool have_same_bytes(const sl_gcs_object *a, const sl_gcs_object *b) {
    return a->size == b->size && a->crc32c == b->crc32c;
}

/* A failed precondition is how an attempt learns that an earlier one, whose reply was lost, worked.
 */
static sl_status confirm(sl_gcs *gcs, const char *name, const sl_gcs_object *expected,
                         const sl_http_reply *reply, sl_error *err) {
    sl_gcs_object found;
    if (reply->status == HTTP_PRECONDITION_FAILED) {
        SL_TRY(sl_gcs_look_up(gcs, name, &found, err));
        if (!found.exists)
            return sl_fail(err, SL_RETRY, "it was there a moment ago, and has gone");
        if (!have_same_bytes(&found, expected))
            return sl_fail(err, SL_FATAL,
                           "it exists with other contents; see that no other worker writes here "
                           "under the same names, then move it away");
        return SL_OK;
    }
    if (reply->status / 100 != 2)
        return sl_gcs_refusal(reply, err);
    json_auto_t *resource = sl_gcs_reply_json(reply);
    SL_TRY(sl_gcs_parse_object(resource, &found, err));
    if (!have_same_bytes(&found, expected))
        return sl_fail(err, SL_RETRY, "it was stored with another size or checksum than it had");
    return SL_OK;
}

/* Uploads --------------------------------------------------------------------------------------*/

typedef struct upload {
    sl_gcs *gcs;
    char *url;
    sl_buffer resource;
    sl_bytes contents;
    char *session; /* A secret: whoever has it can write the object. NULL until one has begun. */
    sl_http_reply reply;
} upload;

static void upload_free(upload *self) {
    free(self->url);
    sl_buffer_free(&self->resource);
    free(self->session);
    sl_http_reply_free(&self->reply);
}

static sl_status send_whole(upload *self, sl_error *err) {
    /* Random, so that no row's text can end the part early. */
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return sl_fail_errno(err, errno, "choose a boundary");
    SL_AUTO_FREE char *boundary = sl_format("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    SL_AUTO_FREE char *type = sl_format("Content-Type: multipart/related; boundary=%s", boundary);
    SL_AUTO(sl_buffer_free) sl_buffer body = {0};
    sl_buffer_printf(
        &body, "--%s\r\n" JSON_TYPE "\r\n\r\n%s\r\n--%s\r\nContent-Type: " OBJECT_TYPE "\r\n\r\n",
        boundary, sl_buffer_text(&self->resource), boundary);
    sl_buffer_add(&body, self->contents);
    sl_buffer_printf(&body, "\r\n--%s--\r\n", boundary);
    sl_gcs_request request = {
        .url = self->url, .headers = {type}, .body = sl_buffer_bytes(&body), .has_checksum = true};
    return sl_gcs_attempt(self->gcs, &request, &self->reply, err);
}

/* Sends the contents from `offset` on. With none left, that asks how much has arrived. */
static sl_status send_rest(upload *self, size_t offset, sl_error *err) {
    size_t size = self->contents.size;
    SL_AUTO_FREE char *range =
        offset < size ? sl_format("Content-Range: bytes %zu-%zu/%zu", offset, size - 1, size)
                      : sl_format("Content-Range: bytes */%zu", size);
    sl_gcs_request request = {.method = "PUT",
                              .url = self->session,
                              .headers = {range, "Content-Type: " OBJECT_TYPE},
                              .body = sl_bytes_after(self->contents, offset)};
    SL_TRY(sl_gcs_attempt(self->gcs, &request, &self->reply, err));
    long status = self->reply.status;
    if (status != HTTP_NOT_FOUND && status != HTTP_GONE && status != HTTP_BAD_REQUEST)
        return SL_OK;
    free(self->session);
    self->session = NULL;
    if (status != HTTP_BAD_REQUEST)
        return sl_fail(err, SL_RETRY, "Cloud Storage has forgotten the upload");
    sl_gcs_refusal(&self->reply, err);
    return err->status = SL_RETRY;
}

/* From "bytes=0-<last>". A reply without it means that nothing has arrived. */
static size_t bytes_arrived(const upload *self) {
    sl_bytes range = sl_text(self->reply.range != NULL ? self->reply.range : "");
    sl_bytes lead = SL_LITERAL("bytes=0-");
    int64_t last;
    if (!sl_bytes_start_with(range, lead) ||
        !sl_bytes_to_int64(sl_bytes_after(range, lead.size), &last) || last < 0)
        return 0;
    return SL_MIN((size_t)last + 1, self->contents.size);
}

static sl_status send_resumably(upload *self, sl_error *err) {
    size_t offset = 0;
    if (self->session == NULL) {
        sl_gcs_request request = {
            .url = self->url, .headers = {JSON_TYPE}, .body = sl_buffer_bytes(&self->resource)};
        SL_TRY(sl_gcs_attempt(self->gcs, &request, &self->reply, err));
        if (self->reply.status != HTTP_OK)
            return SL_OK;
        if (self->reply.location == NULL)
            return sl_fail(err, SL_RETRY, "the reply gives no address to upload to");
        self->session = sl_strdup(self->reply.location);
    } else {
        SL_TRY(send_rest(self, self->contents.size, err));
        if (self->reply.status != HTTP_RESUME_INCOMPLETE)
            return SL_OK;
        offset = bytes_arrived(self);
    }
    SL_TRY(send_rest(self, offset, err));
    if (self->reply.status == HTTP_RESUME_INCOMPLETE)
        return sl_fail(err, SL_RETRY, "only %zu of %zu bytes have arrived", bytes_arrived(self),
                       self->contents.size);
    return SL_OK;
}

static sl_status put(sl_gcs *gcs, const char *name, sl_bytes contents, const char *condition,
                     sl_error *err) {
    bool is_resumable = contents.size >= RESUMABLE_BYTES;
    sl_gcs_object expected = {.size = contents.size, .crc32c = sl_crc32c(contents)};
    SL_AUTO_FREE char *query =
        sl_format("/o?uploadType=%s%s", is_resumable ? "resumable" : "multipart", condition);
    SL_AUTO(upload_free)
    upload self = {
        .gcs = gcs, .url = sl_gcs_bucket_url(gcs, "upload/storage", query), .contents = contents};
    add_resource(&self.resource, gcs, name, expected.crc32c);

    sl_status status;
    sl_gcs_retries retries = {.gcs = gcs};
    do
        status = is_resumable ? send_resumably(&self, err) : send_whole(&self, err);
    while (sl_gcs_try_again(&retries, status, err));
    if (status == SL_OK)
        status = confirm(gcs, name, &expected, &self.reply, err);
    return sl_gcs_outcome(gcs, status, "upload", name, err);
}

sl_status sl_gcs_create(sl_gcs *gcs, const char *name, sl_bytes contents, sl_error *err) {
    return put(gcs, name, contents, "&" CREATE_ONLY, err);
}

sl_status sl_gcs_replace(sl_gcs *gcs, const char *name, sl_bytes contents, sl_error *err) {
    return put(gcs, name, contents, "", err);
}

/* Whole objects --------------------------------------------------------------------------------*/

static sl_status compose(sl_gcs *gcs, const char *name, sl_strings sources,
                         const sl_gcs_object *expected, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer body = {0};
    sl_buffer_add(&body, SL_LITERAL("{\"destination\":"));
    add_resource(&body, gcs, name, expected->crc32c);
    sl_buffer_add(&body, SL_LITERAL(",\"sourceObjects\":["));
    for (size_t i = 0; i < sources.count; i++) {
        sl_buffer_add(&body, i > 0 ? SL_LITERAL("},{") : SL_LITERAL("{"));
        add_name(&body, gcs, sources.items[i]);
    }
    sl_buffer_add(&body, SL_LITERAL("}]}"));

    SL_AUTO_FREE char *url = sl_gcs_object_url(gcs, name, "/compose?" CREATE_ONLY);
    sl_gcs_request request = {.url = url, .headers = {JSON_TYPE}, .body = sl_buffer_bytes(&body)};
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(sl_gcs_send(gcs, &request, &reply, err));
    if (reply.status == HTTP_NOT_FOUND)
        return sl_fail(err, SL_RETRY, "one of its parts has gone");
    return confirm(gcs, name, expected, &reply, err);
}

sl_status sl_gcs_compose(sl_gcs *gcs, const char *name, sl_strings sources,
                         const sl_gcs_object *expected, sl_error *err) {
    SL_ASSERT(sources.count > 0 && sources.count <= SL_GCS_MAX_SOURCES);
    return sl_gcs_outcome(gcs, compose(gcs, name, sources, expected, err), "compose", name, err);
}

sl_status sl_gcs_delete(sl_gcs *gcs, const char *name, sl_error *err) {
    SL_AUTO_FREE char *url = sl_gcs_object_url(gcs, name, "");
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    sl_status status =
        sl_gcs_send(gcs, &(sl_gcs_request){.method = "DELETE", .url = url}, &reply, err);
    if (status == SL_OK && reply.status / 100 != 2 && reply.status != HTTP_NOT_FOUND)
        status = sl_gcs_refusal(&reply, err);
    return sl_gcs_outcome(gcs, status, "delete", name, err);
}
