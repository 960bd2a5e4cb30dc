#include "rpc/gcs/range.h"

#include <inttypes.h>

#include "rpc/gcs/client.h"

enum { REQUEST_BYTES = SL_HTTP_MAX_REPLY_BYTES / 2 };

static sl_status fetch_range(sl_gcs *gcs, const char *url, uint64_t offset, size_t size,
                             sl_buffer *contents, bool *exists, sl_error *err) {
    SL_AUTO_FREE char *range =
        sl_format("Range: bytes=%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    SL_AUTO(sl_http_reply_free) sl_http_reply reply = {0};
    SL_TRY(sl_gcs_send(gcs, &(sl_gcs_request){.url = url, .headers = {range}}, &reply, err));
    *exists = reply.status != HTTP_NOT_FOUND;
    if (reply.status != HTTP_OK && reply.status != HTTP_PARTIAL_CONTENT)
        return *exists ? sl_gcs_refusal(&reply, err) : SL_OK;
    if (reply.body.size != size)
        return sl_fail(err, SL_RETRY, "%zu bytes came, of a range of %zu", reply.body.size, size);
    sl_buffer_add(contents, sl_buffer_bytes(&reply.body));
    return SL_OK;
}

sl_status sl_gcs_read_range(sl_gcs *gcs, const char *name, uint64_t offset, size_t size,
                            sl_buffer *contents, bool *exists, sl_error *err) {
    SL_AUTO_FREE char *url = sl_gcs_object_url(gcs, name, "?alt=media");
    sl_status status = SL_OK;
    *exists = true;
    for (size_t done = 0; status == SL_OK && *exists && done < size; done += REQUEST_BYTES)
        status = fetch_range(gcs, url, offset + done, SL_MIN(size - done, REQUEST_BYTES), contents,
                             exists, err);
    return sl_gcs_outcome(gcs, status, "read", name, err);
}
