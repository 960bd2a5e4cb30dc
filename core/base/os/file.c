#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text/utf8.h"

void sl_fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void sl_directory_close(DIR **listing) {
    if (*listing != NULL)
        closedir(*listing);
}

bool sl_is_unsupported(int code) {
    return code == EINVAL || code == ENOSYS || code == EOPNOTSUPP || code == EXDEV;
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

sl_status sl_read_up_to(int fd, size_t max_bytes, const char *name, sl_buffer *contents,
                        sl_error *err) {
    enum { STEP_BYTES = 64 << 10 };
    for (ssize_t got = 1; got != 0 && max_bytes > 0;) {
        size_t step = SL_MIN(max_bytes, STEP_BYTES);
        got = read(fd, sl_buffer_reserve(contents, step), step);
        if (got < 0 && errno != EINTR)
            return sl_fail_errno(err, errno, "read %s", name);
        contents->size += (size_t)SL_MAX(got, 0);
        max_bytes -= (size_t)SL_MAX(got, 0);
    }
    return SL_OK;
}

sl_status sl_read_file(const char *path, size_t limit_bytes, sl_buffer *contents, sl_error *err) {
    SL_AUTO(sl_fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return sl_fail_errno(err, errno, "open %s", path);
    size_t before = contents->size;
    SL_TRY(sl_read_up_to(fd, SL_MIN(limit_bytes, SIZE_MAX - 1) + 1, path, contents, err));
    if (contents->size - before > limit_bytes)
        return sl_fail(err, SL_FATAL, "%s is larger than the limit of %zu bytes", path,
                       limit_bytes);
    return SL_OK;
}

sl_status sl_read_text_file(const char *path, size_t limit_bytes, sl_buffer *text, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_TRY(sl_read_file(path, limit_bytes, &contents, err));
    sl_bytes bytes = sl_buffer_bytes(&contents);
    if (!sl_utf8_take_text(&bytes))
        return sl_fail(err, SL_FATAL, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
    sl_buffer_add(text, bytes);
    return SL_OK;
}

const char *sl_temporary_directory(const char *preferred) {
    const char *chosen = getenv("TMPDIR");
    if (chosen != NULL && *chosen != '\0')
        return chosen;
    if (preferred != NULL)
        return preferred;
    /* /var/tmp comes first, since /tmp is often in memory. */
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

sl_status sl_open_temporary_file(const char *directory, int *fd, sl_error *err) {
    SL_AUTO_FREE char *path = sl_format("%s/.spanline-XXXXXX", directory);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return sl_fail_errno(err, errno, "create a temporary file in %s", directory);
    unlink(path);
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

static sl_status write_draft(const char *draft, const sl_bytes *parts, size_t count,
                             sl_write_options options, sl_error *err) {
    SL_AUTO(sl_fd_close)
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, options.mode);
    if (fd < 0 || (options.ignores_umask && fchmod(fd, options.mode) != 0))
        return sl_fail_errno(err, errno, "create %s", draft);
    for (size_t i = 0; i < count; i++)
        SL_TRY(sl_write_all(fd, parts[i], draft, err));
    return fsync(fd) == 0 ? SL_OK : sl_fail_errno(err, errno, "sync %s", draft);
}

int sl_rename_exclusively(const char *from, const char *to, bool is_contested) {
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (result == 0 || !sl_is_unsupported(errno))
        return result;
    if (is_contested) {
        if (link(from, to) == 0) {
            unlink(from); /* Should this fail, the file has its new name all the same. */
            return 0;
        }
        if (errno != EPERM && !sl_is_unsupported(errno))
            return -1;
    }
    struct stat info;
    if (lstat(to, &info) != 0)
        return errno == ENOENT ? rename(from, to) : -1;
    if (lstat(from, &info) == 0)
        errno = EEXIST;
    return -1;
}

static bool name_draft(const char *draft, const char *path, sl_write_options options) {
    if (!options.keeps_existing)
        return rename(draft, path) == 0;
    return sl_rename_exclusively(draft, path, true) == 0 || errno == EEXIST;
}

sl_status sl_write_file(const char *path, const sl_bytes *parts, size_t count,
                        sl_write_options options, sl_error *err) {
    SL_AUTO_FREE char *directory = parent_of(path);
    const char *slash = strrchr(path, '/');
    SL_AUTO_FREE char *draft =
        sl_format("%s/.%.64s.%08x%08x.draft", directory, slash != NULL ? slash + 1 : path,
                  arc4random(), arc4random());
    sl_status status = write_draft(draft, parts, count, options, err);
    if (status == SL_OK && !name_draft(draft, path, options))
        status = sl_fail_errno(err, errno, "create %s", path);
    if (status != SL_OK || options.keeps_existing)
        unlink(draft);
    return status == SL_OK ? sl_sync_directory(directory, err) : status;
}

void sl_remove_abandoned_drafts(const char *directory) {
    enum { ABANDONED_AFTER_SECONDS = 600 };
    SL_AUTO(sl_directory_close) DIR *listing = opendir(directory);
    int fd = listing != NULL ? dirfd(listing) : -1;
    struct stat info;
    for (const struct dirent *entry; fd >= 0 && (entry = readdir(listing)) != NULL;)
        if (fnmatch(".*.draft", entry->d_name, 0) == 0 &&
            fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - info.st_mtime > ABANDONED_AFTER_SECONDS)
            unlinkat(fd, entry->d_name, 0);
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
    /* An earlier run may have crashed between mkdir and fsync, so sync the parent. If we cannot
     * write there, we did not create it. */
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
