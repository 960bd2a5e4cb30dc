#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(sl_error *err, const char *separator, const char *text) {
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "%s%s", separator, text);
}

sl_status sl_error_set(sl_error *err, sl_status status, const char *format, ...) {
    /* Formatted aside, since an argument may be err's own message. */
    sl_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *err = fresh;
    return status;
}

static bool is_full_disk(int code) {
    return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

static bool is_transient(int code) {
    return is_full_disk(code) || code == EIO || code == EMFILE || code == ENFILE ||
           code == ENOMEM || code == EAGAIN || code == ESTALE || code == ETIMEDOUT;
}

sl_status sl_error_set_errno(sl_error *err, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);

    char scratch[128];
    append(err, ": ", strerror_r(code, scratch, sizeof scratch));
    if (is_full_disk(code))
        append(err, "; ", "make room there");
    err->status = is_transient(code) ? SL_RETRY : SL_FATAL;
    return err->status;
}

sl_status sl_error_prepend(sl_error *err, const char *format, ...) {
    sl_error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    append(err, ": ", cause.message);
    return err->status;
}
