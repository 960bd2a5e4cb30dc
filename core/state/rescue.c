#include "state/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/os/log.h"

enum { DATABASE, LOG, LOCK };

static const char *const watched_names[SL_WATCHED_FILE_COUNT] = {
    [DATABASE] = "state.db", [LOG] = "state.db-wal", [LOCK] = "lock"};

sl_status sl_rescue_watch(sl_rescue *rescue, const char *directory, sl_error *err) {
    for (size_t i = 0; i < SL_WATCHED_FILE_COUNT; i++) {
        struct sl_watched_file *file = &rescue->files[i];
        file->path = sl_format("%s/%s", directory, watched_names[i]);
        struct stat info;
        if (stat(file->path, &info) != 0)
            return sl_fail_errno(err, errno, "inspect %s", file->path);
        file->device = info.st_dev;
        file->inode = info.st_ino;
    }
    rescue->directory = sl_strdup(directory);
    return SL_OK;
}

void sl_rescue_free(sl_rescue *rescue) {
    for (size_t i = 0; i < SL_WATCHED_FILE_COUNT; i++)
        free(rescue->files[i].path);
    free(rescue->directory);
}

/* NULL if it is in place. A file that cannot be inspected just now counts as in place. */
static const char *what_happened_to(const struct sl_watched_file *file) {
    struct stat info;
    if (stat(file->path, &info) != 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ESTALE ? "deleted or moved" : NULL;
    return info.st_dev != file->device || info.st_ino != file->inode ? "replaced" : NULL;
}

static void look_for_loss(sl_rescue *rescue) {
    for (size_t i = 0; i < SL_WATCHED_FILE_COUNT; i++) {
        const char *event = what_happened_to(&rescue->files[i]);
        if (event == NULL)
            continue;
        rescue->needs_copy |= i != LOCK;
        if (rescue->loss.status == SL_OK)
            sl_error_set(&rescue->loss, SL_FATAL,
                         "%s was %s while in use, so nothing more can be committed",
                         rescue->files[i].path, event);
    }
}

sl_status sl_rescue_write_database(sqlite3 *sqlite, const char *path, sl_error *err) {
    sqlite3_int64 size = 0;
    unsigned char *pages = sqlite3_serialize(sqlite, "main", &size, 0);
    if (pages == NULL)
        return sl_fail(err, SL_FATAL, "read the state: %s", sqlite3_errmsg(sqlite));
    /* For its owner alone, since connectors made through the API may have secrets in them. */
    sl_status status = sl_write_file(path, &(sl_bytes){(char *)pages, (size_t)size}, 1,
                                     (sl_write_options){.mode = 0600}, err);
    sqlite3_free(pages);
    return status;
}

static sl_status write_copy(const char *directory, const char *path, sqlite3 *sqlite,
                            sl_error *err) {
    SL_AUTO_FREE char *begun = sl_format("%s/" SL_RESCUE_BEGUN_FILE, directory);
    SL_TRY(sl_make_directories(directory, err));
    SL_AUTO(sl_fd_close) int fd = open(begun, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return sl_fail_errno(err, errno, "create %s", begun);
    SL_TRY(sl_rescue_write_database(sqlite, path, err));
    unlink(begun);
    sl_log(NULL, SL_LOG_WARN, "the state's files are gone, so a copy was saved in %s", path);
    return SL_OK;
}

sl_status sl_rescue_check(sl_rescue *rescue, sqlite3 *sqlite, sl_error *err) {
    if (rescue->directory == NULL)
        return SL_OK;
    look_for_loss(rescue);
    if (rescue->loss.status == SL_OK)
        return SL_OK;
    if (!rescue->needs_copy)
        return sl_fail(err, SL_FATAL, "%s. Start spanline again", rescue->loss.message);
    SL_AUTO_FREE char *path = sl_format("%s/" SL_RESCUED_FILE, rescue->directory);
    sl_error failure;
    /* A worker that has been started since has made the copy its state, and is ahead of it. */
    bool is_adopted = rescue->has_copied && access(rescue->files[DATABASE].path, F_OK) == 0;
    if (!is_adopted && access(path, F_OK) != 0 &&
        write_copy(rescue->directory, path, sqlite, &failure) != SL_OK)
        return sl_fail(err, SL_FATAL,
                       "%s, and no copy could be saved: %s. Remove that cause before you stop "
                       "spanline, or set each connector's start to its last watermark",
                       rescue->loss.message, failure.message);
    rescue->has_copied = true;
    return sl_fail(err, SL_FATAL,
                   "%s. The positions are saved in %s, but no dead letters are. Start spanline "
                   "again to go on from there",
                   rescue->loss.message, path);
}

sl_status sl_rescue_adopt(const char *directory, sl_error *err) {
    /* SQLite would apply the old file's log to the copy. */
    static const char *const stale_names[] = {"state.db-wal", "state.db-shm"};
    for (size_t i = 0; i < SL_COUNT(stale_names); i++) {
        SL_AUTO_FREE char *stale = sl_format("%s/%s", directory, stale_names[i]);
        if (unlink(stale) != 0 && errno != ENOENT)
            return sl_fail_errno(err, errno, "remove %s", stale);
    }
    SL_TRY(sl_sync_directory(directory, err));
    SL_AUTO_FREE char *copy = sl_format("%s/" SL_RESCUED_FILE, directory);
    SL_AUTO_FREE char *path = sl_format("%s/%s", directory, watched_names[DATABASE]);
    if (rename(copy, path) != 0)
        return sl_fail_errno(err, errno, "rename %s", copy);
    sl_log(NULL, SL_LOG_WARN,
           "going on from %s, which the last run saved when it lost its state. If all of the "
           "directory was lost, so were its dead letters and schemas",
           copy);
    return sl_sync_directory(directory, err);
}
