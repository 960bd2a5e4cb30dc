#include "base/options/policy.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/options/bucket_url.h"

/* Where a path leads, or will once it is created. NULL if that cannot be told. Owns: the caller. */
static char *resolve(const char *path) {
    SL_AUTO_FREE char *existing = sl_format("%s%s", *path == '/' ? "" : "./", path);
    SL_AUTO_FREE char *whole = sl_strdup(existing);
    struct stat ignored;
    while (lstat(*existing != '\0' ? existing : "/", &ignored) != 0) {
        char *slash = strrchr(existing, '/');
        if (errno != ENOENT || slash == NULL || strcmp(slash, "/..") == 0)
            return NULL;
        *slash = '\0';
    }
    SL_AUTO_FREE char *real = realpath(*existing != '\0' ? existing : "/", NULL);
    if (real == NULL)
        return NULL;
    sl_buffer result = {0};
    sl_buffer_add(&result, sl_text(strcmp(real, "/") != 0 ? real : ""));
    for (sl_bytes rest = sl_text(whole + strlen(existing)), part;
         sl_bytes_split(&rest, '/', &part);)
        if (part.size > 0 && !sl_bytes_equal(part, SL_LITERAL(".")))
            sl_buffer_printf(&result, "/%.*s", SL_SPAN(part));
    return sl_buffer_text(&result);
}

static bool is_within_any(const char *real_path, sl_strings directories) {
    for (size_t i = 0; i < directories.count; i++) {
        if (sl_is_bucket_url(directories.items[i]))
            continue;
        SL_AUTO_FREE char *directory = resolve(directories.items[i]);
        if (directory != NULL && sl_bytes_start_with(sl_text(real_path), sl_text(directory)) &&
            strchr("/", real_path[strlen(directory)]) != NULL)
            return true;
    }
    return false;
}

sl_status sl_policy_permit_path(const sl_policy *policy, const char *path, sl_error *err) {
    if (policy == NULL)
        return SL_OK;
    SL_AUTO_FREE char *real = resolve(path);
    if (real == NULL || !is_within_any(real, policy->paths))
        return sl_fail(
            err, SL_FATAL,
            "a connector made through the API may use only files within worker.allowed_paths");
    if (is_within_any(real, policy->private_paths))
        return sl_fail(
            err, SL_FATAL,
            "a connector made through the API may not use the worker's state_dir, "
            "plugin_path or own configuration; choose another place within worker.allowed_paths");
    return SL_OK;
}

sl_status sl_policy_permit_bucket(const sl_policy *policy, const char *url, sl_error *err) {
    if (policy == NULL)
        return SL_OK;
    for (size_t i = 0; i < policy->paths.count; i++) {
        const char *allowed = policy->paths.items[i];
        if (sl_is_bucket_url(allowed) &&
            sl_bucket_url_is_within(sl_bucket_url_split(url), sl_bucket_url_split(allowed)))
            return SL_OK;
    }
    return sl_fail(err, SL_FATAL,
                   "a connector made through the API may use a bucket only below a "
                   "gs://bucket/prefix that worker.allowed_paths lists");
}

static bool matches_any(sl_strings patterns, const char *text) {
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], text, 0) == 0)
            return true;
    return false;
}

sl_status sl_policy_permit_variable(const sl_policy *policy, const char *name, sl_error *err) {
    if (policy == NULL || matches_any(policy->variables, name))
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "a connector made through the API may read the environment variable %s "
                   "only if worker.allowed_env lists it",
                   name);
}

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

bool sl_is_host_and_port(const char *endpoint) {
    return *endpoint != '\0' && endpoint[strspn(endpoint, HOST_CHARACTERS ":[]")] == '\0';
}

/* Nothing but host:port, since a scheme or a list would let a pattern's * stand for another host.
 */
static bool is_plain_address(const char *endpoint, size_t *host_size) {
    *host_size = strspn(endpoint, HOST_CHARACTERS);
    const char *port = endpoint + *host_size;
    return *port == '\0' || (*port == ':' && port[1 + strspn(port + 1, "0123456789")] == '\0');
}

sl_status sl_policy_permit_endpoint(const sl_policy *policy, const char *endpoint, sl_error *err) {
    size_t host_size;
    if (policy == NULL)
        return SL_OK;
    if (is_plain_address(endpoint, &host_size)) {
        SL_AUTO_FREE char *host = sl_bytes_dup((sl_bytes){endpoint, host_size});
        if (fnmatch("*.googleapis.com", host, 0) == 0 || matches_any(policy->endpoints, host) ||
            matches_any(policy->endpoints, endpoint))
            return SL_OK;
    }
    return sl_fail(err, SL_FATAL,
                   "this server would get the worker's Google credentials, so a connector made "
                   "through the API may use it only if worker.allowed_endpoints lists it");
}
