#include "base/options/config_provider.h"

#include "base/options/java_properties.h"
#include "base/options/policy.h"
#include "base/os/file.h"
#include "base/text/utf8.h"

static sl_status from_environment(const char *name, const sl_policy *policy, sl_buffer *out,
                                  sl_error *err) {
    SL_TRY(sl_policy_permit_variable(policy, name, err));
    const char *value = getenv(name);
    if (value == NULL)
        return sl_fail(err, SL_FATAL, "the environment variable %s is not set", name);
    /* A shell keeps the CR of a line that it reads from a file with CRLF. */
    size_t size = strlen(value);
    sl_buffer_add(out, (sl_bytes){value, size - (size > 0 && value[size - 1] == '\r')});
    return SL_OK;
}

static sl_status from_properties(const char *path, const char *key, const sl_policy *policy,
                                 sl_buffer *out, sl_error *err) {
    SL_TRY(sl_policy_permit_path(policy, path, err));
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_TRY(sl_read_text_file(path, SL_PROVIDER_MAX_FILE_BYTES, &contents, err));
    size_t start = out->size;
    if (!sl_properties_find(sl_buffer_bytes(&contents), key, out))
        return sl_fail(err, SL_FATAL, "%s has no key \"%s\"", path, key);
    if (!sl_utf8_valid(sl_bytes_after(sl_buffer_bytes(out), start)))
        return sl_fail(err, SL_FATAL,
                       "%s: the value of \"%s\" is not UTF-8; save the file as UTF-8", path, key);
    /* The file itself has none, but an escape in it gives one. */
    if (strlen(sl_buffer_text(out) + start) != out->size - start)
        return sl_fail(err, SL_FATAL, "a referenced value has a NUL byte; save its file as UTF-8");
    return SL_OK;
}

static sl_status from_directory(const char *directory, const char *file, const sl_policy *policy,
                                sl_buffer *out, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("%s/%s", directory, file);
    SL_TRY(sl_policy_permit_path(policy, path, err));
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_TRY(sl_read_text_file(path, SL_PROVIDER_MAX_FILE_BYTES, &contents, err));
    sl_bytes value = sl_buffer_bytes(&contents);
    value.size -= value.size > 0 && value.data[value.size - 1] == '\n';
    value.size -= value.size > 0 && value.data[value.size - 1] == '\r';
    sl_buffer_add(out, value);
    return SL_OK;
}

/* `reference` is what stands between the braces. */
static sl_status resolve(sl_bytes reference, const sl_policy *policy, sl_buffer *out,
                         sl_error *err) {
    SL_AUTO_FREE char *provider = sl_bytes_dup(reference);
    char *rest = provider;
    strsep(&rest, ":");
    if (rest != NULL && strcmp(provider, "env") == 0)
        return from_environment(rest, policy, out, err);
    const char *path = strsep(&rest, ":");
    if (rest != NULL && strcmp(provider, "file") == 0)
        return from_properties(path, rest, policy, out, err);
    if (rest != NULL && strcmp(provider, "directory") == 0)
        return from_directory(path, rest, policy, out, err);
    return sl_fail(err, SL_FATAL,
                   "a reference must be ${env:NAME}, ${file:PATH:KEY} or ${directory:DIR:FILE}; "
                   "write $${ for a literal ${");
}

sl_status sl_provider_expand(const char *text, const sl_policy *policy, sl_buffer *out,
                             sl_error *err) {
    while (*text != '\0') {
        if (strncmp(text, "$${", 3) == 0) {
            sl_buffer_add(out, SL_LITERAL("${"));
            text += 3;
        } else if (strncmp(text, "${", 2) == 0) {
            const char *close = strchr(text, '}');
            if (close == NULL)
                return sl_fail(err, SL_FATAL, "a ${ has no closing }; write $${ for a literal ${");
            SL_TRY(resolve((sl_bytes){text + 2, (size_t)(close - text - 2)}, policy, out, err));
            text = close + 1;
        } else {
            sl_buffer_add_char(out, *text++);
        }
    }
    return SL_OK;
}
