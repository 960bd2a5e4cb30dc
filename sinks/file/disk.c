#include "disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "base/os/file.h"
#include "rules/names.h"
#include "rules/period.h"

/* An empty file, OWN_FOLDER "/.<name>" LATEST_SUFFIX, bears the name of the file that a writer
 * finished last. It shows whether the state knows of that file after it has been taken away. */
#define LATEST_SUFFIX ".latest"

enum { MAX_CREATE_ATTEMPTS = 8 }; /* An empty directory may be removed as soon as it is made. */

typedef struct disk_file {
    storage_file base;
    char *path; /* With the root. */
    int fd;     /* Negative while it holds none. */
    uint64_t last_use;
    bool unsynced; /* Only while it holds a descriptor. */
} disk_file;

typedef struct disk {
    file_storage base;
    size_t max_descriptors;
    SL_VECTOR(disk_file *) holders; /* The files that hold a descriptor. */
    uint64_t uses;                  /* A clock that ticks with every append. */
    sl_string_list unsynced_directories;
    sl_map unsynced_index; /* Of the above, whose strings it borrows. */

    const char *prefix;
    sl_string_list latest; /* The names that the writer's LATEST_SUFFIX files bear. */
    char *next_latest;     /* NULL unless a file has been published since the last settle. */
} disk;

static disk *disk_of(file_storage *storage) {
    return (disk *)storage;
}

static char *full_path(const file_storage *storage, const char *path) {
    return sl_format("%s%s%s", storage->root, *path != '\0' ? "/" : "", path);
}

/* Directories ----------------------------------------------------------------------------------*/

static sl_status disk_make_root(file_storage *storage, sl_error *err) {
    return sl_make_directories(storage->root, err);
}

static sl_status disk_check_root(file_storage *storage, sl_error *err) {
    return sl_check_directory(storage->root, err);
}

static void mark_unsynced(file_storage *storage, sl_bytes directory) {
    disk *self = disk_of(storage);
    if (sl_map_get(&self->unsynced_index, directory) != NULL)
        return;
    char *copy = *SL_PUSH(&self->unsynced_directories) = sl_bytes_dup(directory);
    sl_map_add(&self->unsynced_index, sl_text(copy), copy);
}

static sl_status sync_directories(file_storage *storage, sl_error *err) {
    disk *self = disk_of(storage);
    SL_FOR_EACH (path, &self->unsynced_directories) {
        SL_AUTO(sl_fd_close) int fd = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        /* Whoever takes the finished files may also take the directory that they leave empty. */
        if (fd < 0 ? errno != ENOENT : fsync(fd) != 0)
            return sl_fail_errno(err, errno, "sync directory %s", *path);
    }
    sl_map_free(&self->unsynced_index);
    sl_string_list_free(&self->unsynced_directories);
    return SL_OK;
}

/* Those between the root and a file. */
static sl_status make_directories(const file_storage *storage, const char *path, sl_error *err) {
    for (const char *end = path + strlen(storage->root); (end = strchr(end + 1, '/')) != NULL;) {
        SL_AUTO_FREE char *directory = sl_bytes_dup((sl_bytes){path, (size_t)(end - path)});
        bool is_in_root = strrchr(directory, '/') == directory + strlen(storage->root);
        if (mkdir(directory, 0777) != 0 && errno != EEXIST && (errno != ENOENT || is_in_root))
            return sl_fail_errno(err, errno, "create directory %s", directory);
    }
    return SL_OK;
}

/* Even directories that were there, since an earlier run may have crashed between mkdir and fsync.
 */
static void mark_parents_unsynced(file_storage *storage, const char *path) {
    for (size_t end = strlen(path); end-- > strlen(storage->root);)
        if (path[end] == '/')
            mark_unsynced(storage, (sl_bytes){path, end});
}

static sl_status create(file_storage *storage, const char *path, int flags, int *fd,
                        sl_error *err) {
    for (int attempt = 1; (*fd = open(path, O_CREAT | O_CLOEXEC | flags, 0666)) < 0; attempt++) {
        if (errno != ENOENT || attempt == MAX_CREATE_ATTEMPTS)
            return sl_fail_errno(err, errno, "create %s", path);
        SL_TRY(make_directories(storage, path, err));
    }
    mark_parents_unsynced(storage, path);
    return SL_OK;
}

/* Files in progress ----------------------------------------------------------------------------*/

static void release_descriptor(disk_file *file) {
    disk *self = disk_of(file->base.storage);
    for (size_t i = 0; i < self->holders.count; i++) {
        if (self->holders.items[i] == file) {
            self->holders.items[i] = self->holders.items[--self->holders.count];
            break;
        }
    }
    sl_fd_close(&file->fd);
}

static sl_status make_room_for_descriptor(disk *self, sl_error *err) {
    if (self->holders.count < self->max_descriptors)
        return SL_OK;
    disk_file *idlest = self->holders.items[0];
    for (size_t i = 1; i < self->holders.count; i++)
        if (self->holders.items[i]->last_use < idlest->last_use)
            idlest = self->holders.items[i];
    /* A write-back error is sure to be reported only to a descriptor that was open at the time. */
    SL_TRY(storage_sync(&idlest->base, err));
    release_descriptor(idlest);
    return SL_OK;
}

static sl_status disk_create(file_storage *storage, const char *path, storage_file **created,
                             sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    int fd;
    SL_TRY(make_room_for_descriptor(disk_of(storage), err));
    SL_TRY(create(storage, full, O_WRONLY | O_EXCL, &fd, err));
    disk_file *file = sl_alloc(sizeof *file);
    *file = (disk_file){.base = {.storage = storage}, .path = sl_strdup(full), .fd = fd};
    *SL_PUSH(&disk_of(storage)->holders) = file;
    *created = &file->base;
    return SL_OK;
}

static sl_status hold_descriptor(disk_file *file, sl_error *err) {
    disk *self = disk_of(file->base.storage);
    file->last_use = ++self->uses;
    if (file->fd >= 0)
        return SL_OK;
    SL_TRY(make_room_for_descriptor(self, err));
    file->fd = open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file->fd < 0)
        return sl_fail_errno(err, errno, "open %s", file->path);
    *SL_PUSH(&self->holders) = file;
    return SL_OK;
}

static sl_status disk_append(storage_file *appended, const sl_bytes *parts, size_t count,
                             sl_error *err) {
    disk_file *file = (disk_file *)appended;
    SL_TRY(hold_descriptor(file, err));
    file->unsynced = true;

    struct iovec vectors[STORAGE_MAX_PARTS];
    for (size_t i = 0; i < count; i++)
        vectors[i] = (struct iovec){(void *)parts[i].data, parts[i].size};
    ssize_t result = writev(file->fd, vectors, (int)count);
    if (result < 0 && errno != EINTR)
        return sl_fail_errno(err, errno, "write %s", file->path);

    /* After a short write, the rest either goes through or brings out the reason. */
    size_t written = result < 0 ? 0 : (size_t)result;
    for (size_t i = 0; i < count; i++) {
        size_t done = SL_MIN(written, parts[i].size);
        written -= done;
        if (done < parts[i].size)
            SL_TRY(sl_write_all(file->fd, sl_bytes_after(parts[i], done), file->path, err));
    }
    return SL_OK;
}

/* Writing to a file that someone has removed succeeds, and must not lead to a commit. */
static sl_status confirm_in_place(const char *path, uint64_t length, sl_error *err) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (!exists && errno != ENOENT)
        return sl_fail_errno(err, errno, "inspect %s", path);
    if (!exists || (uint64_t)info.st_size != length)
        return sl_fail(
            err, SL_FATAL,
            "%s was %s while in progress; other programs must leave alone the files "
            "whose names start with a dot. In a cluster, this is harmless if the task has moved",
            path, exists ? "changed" : "removed");
    return SL_OK;
}

static sl_status disk_sync(storage_file *synced, sl_error *err) {
    disk_file *file = (disk_file *)synced;
    if (file->unsynced && fdatasync(file->fd) != 0)
        return sl_fail_errno(err, errno, "sync %s", file->path);
    file->unsynced = false;
    return confirm_in_place(file->path, file->base.length, err);
}

static void disk_file_free(storage_file *freed) {
    disk_file *file = (disk_file *)freed;
    release_descriptor(file);
    free(file->path);
    free(file);
}

/* Whole files ----------------------------------------------------------------------------------*/

static sl_status copy_synced(int source, int target, uint64_t length, const char *source_path,
                             sl_error *err) {
    while (length > 0) {
        size_t step = (size_t)SL_MIN(length, UINT64_C(1) << 30);
        /* Shares the blocks where the file system can, which takes neither time nor room. */
        ssize_t copied = copy_file_range(source, NULL, target, NULL, step, 0);
        if (copied < 0 && sl_is_unsupported(errno))
            copied = sendfile(target, source, NULL, step);
        if (copied == 0)
            return sl_fail(err, SL_FATAL, "copy %s: it ends too early", source_path);
        if (copied < 0 && errno != EINTR)
            return sl_fail_errno(err, errno, "copy %s", source_path);
        if (copied > 0)
            length -= (uint64_t)copied;
    }
    if (fdatasync(target) != 0)
        return sl_fail_errno(err, errno, "sync the copy of %s", source_path);
    return SL_OK;
}

/* A failure leaves no part behind, since the disk may be full. */
static sl_status disk_copy(file_storage *storage, const char *from, const char *to, uint64_t length,
                           sl_error *err) {
    SL_AUTO_FREE char *source_path = full_path(storage, from);
    SL_AUTO_FREE char *target_path = full_path(storage, to);
    SL_AUTO(sl_fd_close) int source = open(source_path, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return sl_fail_errno(err, errno, "open %s", source_path);
    SL_AUTO(sl_fd_close) int target = -1;
    SL_TRY(create(storage, target_path, O_WRONLY | O_EXCL, &target, err));
    sl_status status = copy_synced(source, target, length, source_path, err);
    if (status != SL_OK)
        unlink(target_path); /* Should this fail too, the next open removes it. */
    return status;
}

typedef struct written_file {
    int fd;
    const char *path;
} written_file;

static sl_status write_piece(void *state, sl_bytes piece, sl_error *err) {
    const written_file *file = state;
    return sl_write_all(file->fd, piece, file->path, err);
}

static sl_status write_synced(written_file file, storage_source source, sl_error *err) {
    SL_TRY(source.produce(source.state, (storage_reader){write_piece, &file}, err));
    if (fdatasync(file.fd) != 0)
        return sl_fail_errno(err, errno, "sync %s", file.path);
    SL_AUTO_FREE char *directory = sl_bytes_dup(names_parent(file.path));
    return sl_sync_directory(directory, err);
}

/* Like disk_copy, it leaves no part behind. */
static sl_status disk_write(file_storage *storage, const char *path, storage_source source,
                            sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    SL_AUTO(sl_fd_close) int fd = open(full, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return sl_fail_errno(err, errno, "create %s", full);
    sl_status status = write_synced((written_file){fd, full}, source, err);
    if (status != SL_OK)
        unlink(full);
    return status;
}

static sl_status disk_confirm(file_storage *storage, const char *path, uint64_t length,
                              sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    return confirm_in_place(full, length, err);
}

static sl_status disk_touch(file_storage *storage, const char *path, sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    SL_AUTO(sl_fd_close) int fd = -1;
    return create(storage, full, O_RDONLY, &fd, err);
}

static sl_status disk_publish(file_storage *storage, const char *from, const char *to,
                              uint64_t length, bool must_exist, sl_error *err) {
    (void)length;
    SL_AUTO_FREE char *source = full_path(storage, from);
    SL_AUTO_FREE char *target = full_path(storage, to);
    /* No other file is ever given this name. A hard link would do harm: if a crash left both names,
     * a file that has been taken away in the meantime would be published again. */
    bool is_gone = sl_rename_exclusively(source, target, false) != 0;
    if (is_gone && errno != ENOENT)
        return sl_fail_errno(err, errno, "rename %s to %s", source, target);
    if (is_gone && must_exist && access(target, F_OK) != 0) {
        if (disk_make_root(storage, err) != SL_OK || disk_touch(storage, from, err) != SL_OK ||
            sync_directories(storage, err) != SL_OK)
            return sl_wrap(err, "%s held committed records, and was removed", source);
        return storage_fail_removed(storage->root, from, err);
    }
    /* Even if the source was gone: an earlier run may have crashed between rename and fsync. */
    mark_unsynced(storage, names_parent(target));
    disk *self = disk_of(storage);
    const char *name = strrchr(to, '/') + 1;
    if (self->next_latest == NULL || strcmp(name, self->next_latest) > 0) {
        free(self->next_latest);
        self->next_latest = sl_strdup(name);
    }
    return SL_OK;
}

static sl_status disk_remove(file_storage *storage, const char *path, sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    if (unlink(full) != 0 && errno != ENOENT)
        return sl_fail_errno(err, errno, "remove %s", full);
    mark_unsynced(storage, names_parent(full));
    return SL_OK;
}

static char *latest_path(const char *name) {
    return sl_format(OWN_FOLDER "/.%s" LATEST_SUFFIX, name);
}

static sl_status advance_latest(disk *self, sl_error *err) {
    SL_AUTO_FREE char *path = latest_path(self->next_latest);
    SL_TRY(disk_touch(&self->base, path, err));
    SL_FOR_EACH (name, &self->latest) {
        SL_AUTO_FREE char *outdated = latest_path(*name);
        if (strcmp(outdated, path) != 0)
            SL_TRY(disk_remove(&self->base, outdated, err));
    }
    sl_string_list_free(&self->latest);
    *SL_PUSH(&self->latest) = self->next_latest;
    self->next_latest = NULL;
    return SL_OK;
}

static sl_status disk_settle(file_storage *storage, sl_error *err) {
    if (disk_of(storage)->next_latest != NULL)
        SL_TRY(advance_latest(disk_of(storage), err));
    return sync_directories(storage, err);
}

static sl_status disk_inspect(file_storage *storage, const char *path, storage_info *info,
                              sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    struct stat found;
    *info = (storage_info){0};
    if (stat(full, &found) != 0)
        return errno == ENOENT ? SL_OK : sl_fail_errno(err, errno, "inspect %s", full);
    *info = (storage_info){.exists = true,
                           .length = (uint64_t)found.st_size,
                           .age_seconds = time(NULL) - SL_MAX(found.st_mtime, found.st_ctime)};
    return SL_OK;
}

/* Reading --------------------------------------------------------------------------------------*/

static sl_status open_if_exists(const file_storage *storage, const char *path, int *fd,
                                bool *exists, sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    *fd = open(full, O_RDONLY | O_CLOEXEC);
    *exists = *fd >= 0;
    return *exists || errno == ENOENT ? SL_OK : sl_fail_errno(err, errno, "open");
}

static sl_status disk_read_range(file_storage *storage, const char *path, storage_range range,
                                 sl_buffer *out, bool *exists, sl_error *err) {
    SL_AUTO(sl_fd_close) int fd = -1;
    SL_TRY(open_if_exists(storage, path, &fd, exists, err));
    if (!*exists)
        return SL_OK;
    if (lseek(fd, (off_t)range.offset, SEEK_SET) < 0)
        return sl_fail_errno(err, errno, "seek");
    size_t end = out->size + range.size;
    SL_TRY(sl_read_up_to(fd, range.size, "the file", out, err));
    return out->size == end ? SL_OK : sl_fail(err, SL_FATAL, "it ends too early");
}

static sl_status disk_read(file_storage *storage, const char *path, uint64_t length,
                           storage_reader reader, bool *exists, sl_error *err) {
    enum { PIECE_BYTES = 256 << 10 };
    SL_AUTO(sl_fd_close) int fd = -1;
    SL_TRY(open_if_exists(storage, path, &fd, exists, err));
    if (!*exists)
        return SL_OK;
    SL_AUTO(sl_buffer_free) sl_buffer piece = {0};
    for (uint64_t left = length; left > 0; left -= piece.size) {
        piece.size = 0;
        SL_TRY(sl_read_up_to(fd, (size_t)SL_MIN(left, PIECE_BYTES), "the file", &piece, err));
        if (piece.size == 0)
            break;
        SL_TRY(reader.take(reader.state, sl_buffer_bytes(&piece), err));
    }
    return SL_OK;
}

/* NULL at the end, with errno 0, or after a failure. */
static const char *next_name(DIR *listing) {
    errno = 0;
    const struct dirent *entry = readdir(listing);
    return entry != NULL ? entry->d_name : NULL;
}

/* `levels` is how many more folders for periods may lie below. */
static sl_status list_directory(const file_storage *storage, const char *directory, int levels,
                                storage_visitor *visit, void *state, sl_error *err) {
    SL_AUTO_FREE char *path = full_path(storage, directory);
    SL_AUTO(sl_directory_close) DIR *listing = opendir(path);
    /* The root may hold things that are not ours, such as lost+found. */
    if (listing == NULL && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return SL_OK;
    for (const char *name; listing != NULL && (name = next_name(listing)) != NULL;) {
        if (levels > 0 && period_is_folder(sl_text(name))) {
            SL_AUTO_FREE char *folder = sl_format("%s/%s", directory, name);
            SL_TRY(list_directory(storage, folder, levels - 1, visit, state, err));
        } else {
            SL_TRY(visit(state, directory, name, err));
        }
    }
    return errno == 0 ? SL_OK : sl_fail_errno(err, errno, "list %s", path);
}

static sl_status disk_list(file_storage *storage, const char *below, storage_visitor *visit,
                           void *state, sl_error *err) {
    enum { PERIOD_LEVELS = 2 };
    SL_AUTO_FREE char *path = full_path(storage, below);
    SL_AUTO(sl_directory_close) DIR *listing = opendir(path);
    if (listing == NULL && errno == ENOENT)
        return SL_OK;
    for (const char *name; listing != NULL && (name = next_name(listing)) != NULL;) {
        SL_AUTO_FREE char *directory = sl_format("%s%s%s", below, *below != '\0' ? "/" : "", name);
        if (name[0] != '.' && name[0] != '_')
            SL_TRY(list_directory(storage, directory, PERIOD_LEVELS, visit, state, err));
    }
    return errno == 0 ? SL_OK : sl_fail_errno(err, errno, "list %s", path);
}

static sl_status find_latest(void *state, const char *directory, const char *name, sl_error *err) {
    (void)directory, (void)err;
    disk *self = state;
    const char *suffix = strrchr(name, '.');
    if (*name == '.' && suffix > name && strcmp(suffix, LATEST_SUFFIX) == 0 &&
        sl_bytes_start_with(sl_text(name + 1), sl_text(self->prefix)))
        sl_string_list_add(&self->latest, (sl_bytes){name + 1, (size_t)(suffix - name - 1)});
    return SL_OK;
}

static sl_status disk_survey(file_storage *storage, storage_visitor *visit, void *state,
                             sl_error *err) {
    SL_TRY(disk_list(storage, "", visit, state, err));
    SL_TRY(list_directory(storage, OWN_FOLDER, 0, find_latest, storage, err));
    SL_FOR_EACH (name, &disk_of(storage)->latest)
        SL_TRY(visit(state, OWN_FOLDER, *name, err));
    return SL_OK;
}

/* Markers --------------------------------------------------------------------------------------*/

static sl_status disk_create_marker(file_storage *storage, const char *path, sl_bytes contents,
                                    sl_error *err) {
    SL_AUTO_FREE char *target = full_path(storage, path);
    SL_AUTO_FREE char *directory = sl_bytes_dup(names_parent(target));
    sl_write_options options = {.mode = 0666, .keeps_existing = true};
    sl_remove_abandoned_drafts(directory);
    mark_parents_unsynced(storage, target);
    for (int attempt = 1;; attempt++) {
        SL_TRY(make_directories(storage, target, err));
        sl_status status = sl_write_file(target, &contents, 1, options, err);
        if (status == SL_OK || attempt == MAX_CREATE_ATTEMPTS || access(directory, F_OK) == 0)
            return status;
    }
}

static sl_status disk_read_marker(file_storage *storage, const char *path, sl_buffer *contents,
                                  bool *exists, sl_error *err) {
    storage_info info;
    SL_TRY(disk_inspect(storage, path, &info, err));
    *exists = info.exists;
    SL_AUTO_FREE char *full = full_path(storage, path);
    return *exists ? sl_read_file(full, STORAGE_MAX_MARKER_BYTES, contents, err) : SL_OK;
}

/* Documents ------------------------------------------------------------------------------------*/

static sl_status disk_read_document(file_storage *storage, const char *path,
                                    storage_document *document, sl_error *err) {
    SL_AUTO_FREE char *full = full_path(storage, path);
    SL_AUTO(sl_fd_close) int fd = open(full, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? SL_OK : sl_fail_errno(err, errno, "open %s", full);
    return sl_read_up_to(fd, STORAGE_MAX_MARKER_BYTES, full, &document->contents, err);
}

/* A document's next contents, in a file beside it. */
typedef struct draft {
    file_storage *storage;
    char *directory, *name; /* The name is ".<the document's>.<random>". */
    char *path;             /* With the root. */
} draft;

static void draft_free(draft *self) {
    free(self->directory);
    free(self->name);
    free(self->path);
}

static sl_status write_draft(const draft *self, sl_bytes contents, sl_error *err) {
    SL_AUTO(sl_fd_close) int fd = -1;
    SL_TRY(create(self->storage, self->path, O_WRONLY | O_EXCL, &fd, err));
    SL_TRY(sl_write_all(fd, contents, self->path, err));
    return fdatasync(fd) == 0 ? SL_OK : sl_fail_errno(err, errno, "sync %s", self->path);
}

static sl_status remove_if_rival(void *state, const char *directory, const char *name,
                                 sl_error *err) {
    const draft *self = state;
    size_t shared_bytes = (size_t)(strrchr(self->name, '.') + 1 - self->name);
    if (strncmp(name, self->name, shared_bytes) != 0 || strcmp(name, self->name) == 0)
        return SL_OK;
    SL_AUTO_FREE char *path = sl_format("%s/%s", directory, name);
    return disk_remove(self->storage, path, err);
}

/* A rename takes no condition, and a frozen worker would keep a lock. So each writer makes its
 * draft, removes all others, and only then compares. A rival that has compared already has either
 * renamed its draft, which this comparison shows, or has lost it. */
static sl_status disk_replace_document(file_storage *storage, const char *path,
                                       const storage_document *old, sl_bytes contents,
                                       bool *is_replaced, sl_error *err) {
    SL_AUTO(draft_free)
    draft own = {.storage = storage,
                 .directory = sl_bytes_dup(names_parent(path)),
                 .name =
                     sl_format(".%s.%08x%08x", strrchr(path, '/') + 1, arc4random(), arc4random())};
    own.path = sl_format("%s/%s/%s", storage->root, own.directory, own.name);
    SL_TRY(write_draft(&own, contents, err));
    SL_TRY(list_directory(storage, own.directory, 0, remove_if_rival, &own, err));

    SL_AUTO(storage_document_free) storage_document current = {0};
    SL_TRY(disk_read_document(storage, path, &current, err));
    *is_replaced = false;
    if (!sl_bytes_equal(sl_buffer_bytes(&current.contents), sl_buffer_bytes(&old->contents)))
        return disk_remove(storage, own.path + strlen(storage->root) + 1, err);
    SL_AUTO_FREE char *target = full_path(storage, path);
    *is_replaced = rename(own.path, target) == 0;
    if (!*is_replaced && errno != ENOENT)
        return sl_fail_errno(err, errno, "rename %s to %s", own.path, target);
    return SL_OK;
}

/* The storage ----------------------------------------------------------------------------------*/

static void disk_destroy(file_storage *storage) {
    disk *self = disk_of(storage);
    SL_ASSERT(self->holders.count == 0);
    free(self->holders.items);
    sl_string_list_free(&self->latest);
    free(self->next_latest);
    sl_map_free(&self->unsynced_index);
    sl_string_list_free(&self->unsynced_directories);
    free(self);
}

file_storage *disk_new(const char *root, const char *prefix, size_t max_descriptors) {
    static const storage_ops ops = {
        .destroy = disk_destroy,
        .locate = full_path,
        .make_root = disk_make_root,
        .check_root = disk_check_root,
        .create = disk_create,
        .append = disk_append,
        .sync = disk_sync,
        .finish = disk_sync,
        .file_free = disk_file_free,
        .copy = disk_copy,
        .write = disk_write,
        .confirm = disk_confirm,
        .publish = disk_publish,
        .touch = disk_touch,
        .remove = disk_remove,
        .settle = disk_settle,
        .survey = disk_survey,
        .list = disk_list,
        .inspect = disk_inspect,
        .read = disk_read,
        .read_range = disk_read_range,
        .create_marker = disk_create_marker,
        .read_marker = disk_read_marker,
        .read_document = disk_read_document,
        .replace_document = disk_replace_document,
    };
    SL_ASSERT(max_descriptors > 0);
    disk *self = sl_alloc(sizeof *self);
    *self = (disk){.base = {&ops, root}, .max_descriptors = max_descriptors, .prefix = prefix};
    return &self->base;
}
