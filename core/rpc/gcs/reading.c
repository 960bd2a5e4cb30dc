/* The requests that change nothing. */
#include <inttypes.h>

#include "base/json/document.h"
#include "rpc/gcs/client.h"
#include "rpc/gcs/crc32c.h"
#include "rpc/http/url.h"

enum { PAGE_OBJECTS = 1000, RANGE_BYTES = SL_HTTP_MAX_REPLY_BYTES / 2 };

sl_status sl_gcs_look_up(sl_gcs *gcs, const char *name, sl_gcs_object *object, sl_error *err) {
    SL_AUTO_FREE char *url = sl_gcs_object_url(gcs, name, "");
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    *object = (sl_gcs_object){0};
    SL_TRY(sl_gcs_send(gcs, &(sl_gcs_request){.url = url}, &reply, err));
    if (reply.status == HTTP_NOT_FOUND)
        return SL_OK;
    if (reply.status != HTTP_OK)
        return sl_gcs_refusal(&reply, err);
    json_auto_t *resource = sl_gcs_reply_json(&reply);
    return sl_gcs_parse_object(resource, object, err);
}

sl_status sl_gcs_inspect(sl_gcs *gcs, const char *name, sl_gcs_object *object, sl_error *err) {
    return sl_gcs_outcome(gcs, sl_gcs_look_up(gcs, name, object, err), "inspect", name, err);
}

static sl_status fail_changed(sl_error *err) {
    return sl_fail(err, SL_RETRY, "it changed while it was read, or was damaged on the way");
}

static sl_status fetch_range(sl_gcs *gcs, const char *url, uint64_t offset, size_t size,
                             sl_buffer *contents, bool *exists, sl_error *err) {
    SL_AUTO_FREE char *range =
        sl_format("Range: bytes=%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(sl_gcs_send(gcs, &(sl_gcs_request){.url = url, .headers = {range}}, &reply, err));
    *exists = reply.status != HTTP_NOT_FOUND;
    if (reply.status != HTTP_OK && reply.status != HTTP_PARTIAL_CONTENT)
        return *exists ? sl_gcs_refusal(&reply, err) : SL_OK;
    sl_buffer_add(contents, sl_buffer_bytes(&reply.body));
    return reply.body.size == size ? SL_OK : fail_changed(err);
}

static sl_status read_range(sl_gcs *gcs, const char *name, uint64_t offset, size_t size,
                            sl_buffer *contents, bool *exists, sl_error *err) {
    SL_AUTO_FREE char *url = sl_gcs_object_url(gcs, name, "?alt=media");
    *exists = true;
    for (size_t done = 0; *exists && done < size; done += RANGE_BYTES)
        SL_TRY(fetch_range(gcs, url, offset + done, SL_MIN(size - done, RANGE_BYTES), contents,
                           exists, err));
    return SL_OK;
}

sl_status sl_gcs_read_range(sl_gcs *gcs, const char *name, uint64_t offset, size_t size,
                            sl_buffer *contents, bool *exists, sl_error *err) {
    sl_status status = read_range(gcs, name, offset, size, contents, exists, err);
    return sl_gcs_outcome(gcs, status, "read", name, err);
}

static sl_status read_object(sl_gcs *gcs, const char *name, size_t max_bytes, sl_gcs_object *object,
                             sl_buffer *contents, sl_error *err) {
    SL_TRY(sl_gcs_look_up(gcs, name, object, err));
    size_t start = contents->size, wanted = (size_t)SL_MIN(object->size, max_bytes);
    bool exists;
    SL_TRY(read_range(gcs, name, 0, wanted, contents, &exists, err));
    if (!exists || (wanted == object->size &&
                    sl_crc32c(sl_bytes_after(sl_buffer_bytes(contents), start)) != object->crc32c))
        return fail_changed(err);
    return SL_OK;
}

sl_status sl_gcs_read(sl_gcs *gcs, const char *name, size_t max_bytes, sl_gcs_object *object,
                      sl_buffer *contents, sl_error *err) {
    sl_status status = read_object(gcs, name, max_bytes, object, contents, err);
    return sl_gcs_outcome(gcs, status, "read", name, err);
}

/* `token` is NULL for the first page. Owns: the caller gets *page, on failure too. */
static sl_status fetch_page(sl_gcs *gcs, const char *start, const char *token, int max_objects,
                            json_t **page, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer query = {0};
    sl_buffer_printf(&query,
                     "/o?fields=kind,nextPageToken,items(name,size,crc32c,updated)&maxResults=%d"
                     "&prefix=",
                     max_objects);
    sl_url_add_segment(&query, gcs->prefix);
    sl_url_add_segment(&query, start);
    if (token != NULL) {
        sl_buffer_add(&query, SL_LITERAL("&pageToken="));
        sl_url_add_segment(&query, token);
    }
    SL_AUTO_FREE char *url = sl_gcs_bucket_url(gcs, "storage", sl_buffer_text(&query));
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(sl_gcs_send(gcs, &(sl_gcs_request){.url = url}, &reply, err));
    if (reply.status != HTTP_OK)
        return sl_gcs_refusal(&reply, err);
    /* Any other reply would pass for an empty list, and so for files that are not there. */
    *page = sl_gcs_reply_json(&reply);
    if (strcmp(sl_member_text(*page, "kind"), "storage#objects") != 0)
        return sl_fail(err, SL_RETRY,
                       "the reply is not a list of objects; check the endpoint and any proxy");
    return SL_OK;
}

static sl_status visit_page(sl_gcs *gcs, json_t *page, sl_gcs_visitor *visit, void *state,
                            sl_error *err) {
    json_t *items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        const char *name = json_string_value(json_object_get(item, "name"));
        sl_gcs_object object;
        SL_TRY(sl_gcs_outcome(gcs, sl_gcs_parse_object(item, &object, err), "list", "", err));
        if (name != NULL && sl_bytes_start_with(sl_text(name), sl_text(gcs->prefix)))
            SL_TRY(visit(state, name + strlen(gcs->prefix), &object, err));
    }
    return SL_OK;
}

sl_status sl_gcs_list(sl_gcs *gcs, const char *start, sl_gcs_visitor *visit, void *state,
                      sl_error *err) {
    SL_AUTO_FREE char *token = NULL;
    do {
        json_auto_t *page = NULL;
        sl_status status = fetch_page(gcs, start, token, PAGE_OBJECTS, &page, err);
        SL_TRY(sl_gcs_outcome(gcs, status, "list", start, err));
        SL_TRY(visit_page(gcs, page, visit, state, err));
        const char *next = sl_member_text(page, "nextPageToken");
        free(token);
        token = *next != '\0' ? sl_strdup(next) : NULL;
    } while (token != NULL);
    return SL_OK;
}

static bool lists(json_t *texts, const char *wanted) {
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (sl_same_text(json_string_value(json_array_get(texts, i)), wanted))
            return true;
    return false;
}

sl_status sl_gcs_check(sl_gcs *gcs, sl_buffer *lacking, sl_error *err) {
    json_auto_t *page = NULL;
    SL_TRY(sl_gcs_outcome(gcs, fetch_page(gcs, "", NULL, 1, &page, err), "list", "", err));
    if (lacking == NULL)
        return SL_OK;

    const char *needed[] = {"storage.objects.create", "storage.objects.get",
                            "storage.objects.delete"};
    SL_AUTO_FREE char *query =
        sl_format("/iam/testPermissions?permissions=%s&permissions=%s&permissions=%s", needed[0],
                  needed[1], needed[2]);
    SL_AUTO_FREE char *url = sl_gcs_bucket_url(gcs, "storage", query);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    if (sl_gcs_attempt(gcs, &(sl_gcs_request){.url = url}, &reply, err) != SL_OK ||
        reply.status != HTTP_OK)
        return SL_OK;
    json_auto_t *answer = sl_gcs_reply_json(&reply);
    for (size_t i = 0; i < SL_COUNT(needed); i++)
        if (!lists(json_object_get(answer, "permissions"), needed[i]))
            sl_buffer_printf(lacking, "%s%s", lacking->size > 0 ? ", " : "", needed[i]);
    return SL_OK;
}
