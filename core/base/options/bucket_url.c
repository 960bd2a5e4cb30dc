#include "base/options/bucket_url.h"

#include "base/text/utf8.h"

enum { MIN_BUCKET_BYTES = 3, MAX_BUCKET_BYTES = 222 };

sl_bucket_url sl_bucket_url_split(const char *text) {
    const char *bucket = text + strlen("gs://");
    const char *end = bucket + strcspn(bucket, "/");
    sl_bytes prefix = sl_without_final_slashes(*end == '/' ? end + 1 : end);
    return (sl_bucket_url){{bucket, (size_t)(end - bucket)}, prefix};
}

static bool is_bucket_name(sl_bytes name) {
    return name.size >= MIN_BUCKET_BYTES && name.size <= MAX_BUCKET_BYTES &&
           strspn(name.data, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == name.size;
}

static bool is_plain_folder(sl_bytes name) {
    for (size_t i = 0; i < name.size; i++)
        if ((uint8_t)name.data[i] < ' ' || strchr("#*?[]\x7f", name.data[i]) != NULL)
            return false;
    return name.size > 0 && sl_utf8_valid(name) && !sl_bytes_equal(name, SL_LITERAL(".")) &&
           !sl_bytes_equal(name, SL_LITERAL(".."));
}

sl_status sl_bucket_url_validate(const char *text, sl_error *err) {
    sl_bucket_url url = sl_bucket_url_split(text);
    if (!is_bucket_name(url.bucket))
        return sl_fail(err, SL_FATAL,
                       "write it as gs://bucket/prefix; a bucket's name has %d to %d small "
                       "letters, digits, dashes, underscores and dots",
                       MIN_BUCKET_BYTES, MAX_BUCKET_BYTES);
    if (url.prefix.size > SL_BUCKET_MAX_PREFIX_BYTES)
        return sl_fail(err, SL_FATAL, "the prefix has over %d bytes; choose a shorter one",
                       SL_BUCKET_MAX_PREFIX_BYTES);
    for (sl_bytes rest = url.prefix, folder;
         url.prefix.size > 0 && sl_bytes_split(&rest, '/', &folder);)
        if (!is_plain_folder(folder))
            return sl_fail(err, SL_FATAL,
                           "the prefix must be UTF-8 text with none of # * ? [ ], and no folder in "
                           "it may be empty, \".\" or \"..\"");
    return SL_OK;
}

bool sl_bucket_url_is_within(sl_bucket_url inner, sl_bucket_url outer) {
    size_t shared = outer.prefix.size;
    return sl_bytes_equal(inner.bucket, outer.bucket) &&
           sl_bytes_start_with(inner.prefix, outer.prefix) &&
           (shared == 0 || shared == inner.prefix.size || inner.prefix.data[shared] == '/');
}
