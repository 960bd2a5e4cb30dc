#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text/utf8.h"

void sl_fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

sl_status sl_write_all(int fd, sl_bytes data, const char *name, sl_error *err) {
    while (data.size > 0) {
        ssize_t written = write(fd, data.data, data.size);
        if (written < 0 && errno != EINTR)
            return sl_fail_errno(err, errno, "write %s", name);
        if (written > 0)
            data = sl_bytes_after(data, (size_t)written);
    }
    return SL_OK;
}

sl_status sl_read_file(const char *path, size_t limit_bytes, sl_buffer *contents, sl_error *err) {
    enum { STEP_BYTES = 16 << 10 };
    SL_AUTO(sl_fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return sl_fail_errno(err, errno, "open %s", path);
    for (size_t total = 0; total <= limit_bytes;) {
        ssize_t got = read(fd, sl_buffer_reserve(contents, STEP_BYTES), STEP_BYTES);
        if (got == 0)
            return SL_OK;
        if (got < 0 && errno != EINTR)
            return sl_fail_errno(err, errno, "read %s", path);
        if (got > 0) {
            contents->size += (size_t)got;
            total += (size_t)got;
        }
    }
    return sl_fail(err, SL_FATAL, "%s is larger than the limit of %zu bytes", path, limit_bytes);
}

sl_status sl_read_text_file(const char *path, size_t limit_bytes, sl_buffer *text, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_TRY(sl_read_file(path, limit_bytes, &contents, err));
    sl_bytes bytes = sl_utf8_skip_bom(sl_buffer_bytes(&contents));
    if (memchr(bytes.data, '\0', bytes.size) != NULL)
        return sl_fail(err, SL_FATAL, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
    sl_buffer_add(text, bytes);
    return SL_OK;
}

sl_status sl_sync_directory(const char *path, sl_error *err) {
    SL_AUTO(sl_fd_close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) != 0)
        return sl_fail_errno(err, errno, "sync directory %s", path);
    return SL_OK;
}

static char *parent_of(const char *path) {
    SL_AUTO_FREE char *copy = sl_strdup(path);
    return sl_strdup(dirname(copy));
}

static sl_status find_directory(const char *path, bool *exists, sl_error *err) {
    struct stat info;
    *exists = stat(path, &info) == 0;
    if (*exists ? S_ISDIR(info.st_mode) : errno == ENOENT)
        return SL_OK;
    return sl_fail_errno(err, *exists ? ENOTDIR : errno, "use directory %s", path);
}

static bool is_writable(const char *directory) {
    return faccessat(AT_FDCWD, directory, R_OK | W_OK | X_OK, AT_EACCESS) == 0;
}

sl_status sl_make_directories(const char *path, sl_error *err) {
    bool exists;
    SL_TRY(find_directory(path, &exists, err));
    SL_AUTO_FREE char *parent = parent_of(path);
    /* Whoever made it may not have lived to sync, unless that cannot have been us. */
    if (exists)
        return is_writable(parent) ? sl_sync_directory(parent, err) : SL_OK;
    if (strcmp(parent, path) != 0)
        SL_TRY(sl_make_directories(parent, err));
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return sl_fail_errno(err, errno, "create directory %s", path);
    return sl_sync_directory(parent, err);
}

sl_status sl_check_directory(const char *path, sl_error *err) {
    bool exists;
    SL_TRY(find_directory(path, &exists, err));
    SL_AUTO_FREE char *parent = parent_of(path);
    if (!exists && strcmp(parent, path) != 0)
        return sl_check_directory(parent, err);
    if (faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) != 0)
        return sl_fail_errno(err, errno, "write to directory %s", path);
    return SL_OK;
}
