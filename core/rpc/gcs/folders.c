/* The requests about the folders of a bucket with a hierarchical namespace. */
#include "base/json/document.h"
#include "rpc/gcs/client.h"
#include "rpc/http/url.h"

enum { PAGE_FOLDERS = 256 };

static void add_parameter(sl_buffer *query, const char *key, const char *value) {
    sl_buffer_printf(query, "&%s=", key);
    sl_url_add_segment(query, value);
}

static sl_status send_to_bucket(sl_gcs *gcs, const char *method, sl_buffer *suffix,
                                sl_http_reply *reply, sl_error *err) {
    SL_AUTO_FREE char *url = sl_gcs_bucket_url(gcs, "storage", sl_buffer_text(suffix));
    return sl_gcs_send(gcs, &(sl_gcs_request){.method = method, .url = url}, reply, err);
}

sl_status sl_gcs_has_folders(sl_gcs *gcs, bool *has_folders, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer query = {0};
    sl_buffer_add(&query, SL_LITERAL("/storageLayout?fields=hierarchicalNamespace"));
    add_parameter(&query, "prefix", gcs->prefix); /* The account may have rights only there. */
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(sl_gcs_outcome(gcs, send_to_bucket(gcs, NULL, &query, &reply, err), "inspect", "", err));
    json_auto_t *layout = sl_gcs_reply_json(&reply);
    *has_folders =
        json_is_true(json_object_get(json_object_get(layout, "hierarchicalNamespace"), "enabled"));
    return SL_OK;
}

static sl_status list_folders(sl_gcs *gcs, const char *start, char **token, sl_string_list *names,
                              sl_error *err) {
    /* This request's prefix must be a whole folder, so a range narrows it down. */
    SL_AUTO_FREE char *first = sl_format("%s%s", gcs->prefix, start);
    SL_AUTO_FREE char *parent = sl_strdup(first);
    SL_AUTO_FREE char *end = sl_strdup(first);
    strrchr(parent, '/')[1] = '\0';
    end[strlen(end) - 1]++;

    SL_AUTO(sl_buffer_free) sl_buffer query = {0};
    sl_buffer_printf(&query, "/folders?fields=nextPageToken,items(name)&pageSize=%d", PAGE_FOLDERS);
    add_parameter(&query, "prefix", parent);
    add_parameter(&query, "startOffset", first);
    add_parameter(&query, "endOffset", end);
    if (*token != NULL)
        add_parameter(&query, "pageToken", *token);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(send_to_bucket(gcs, NULL, &query, &reply, err));
    if (reply.status != HTTP_OK)
        return sl_gcs_refusal(&reply, err);

    json_auto_t *page = sl_gcs_reply_json(&reply);
    json_t *items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        sl_bytes name = sl_text(sl_member_text(json_array_get(items, i), "name"));
        if (sl_bytes_start_with(name, sl_text(first)))
            sl_string_list_add(names, sl_bytes_after(name, strlen(gcs->prefix)));
    }
    const char *next = sl_member_text(page, "nextPageToken");
    free(*token);
    *token = *next != '\0' ? sl_strdup(next) : NULL;
    return SL_OK;
}

sl_status sl_gcs_list_folders(sl_gcs *gcs, const char *start, char **token, sl_string_list *names,
                              sl_error *err) {
    SL_ASSERT(strchr(start, '/') != NULL);
    sl_status status = list_folders(gcs, start, token, names, err);
    return sl_gcs_outcome(gcs, status, "list the folders", start, err);
}

sl_status sl_gcs_delete_folder(sl_gcs *gcs, const char *name, bool *is_gone, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer path = {0};
    sl_buffer_add(&path, SL_LITERAL("/folders/"));
    sl_url_add_segment(&path, gcs->prefix);
    sl_url_add_segment(&path, name);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    sl_status status = send_to_bucket(gcs, "DELETE", &path, &reply, err);
    *is_gone = reply.status / 100 == 2 || reply.status == HTTP_NOT_FOUND;
    bool is_in_use = reply.status == HTTP_CONFLICT || reply.status == HTTP_PRECONDITION_FAILED;
    if (status == SL_OK && !*is_gone && !is_in_use)
        status = sl_gcs_refusal(&reply, err);
    return sl_gcs_outcome(gcs, status, "delete the folder", name, err);
}
