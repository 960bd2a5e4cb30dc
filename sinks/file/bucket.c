#include "bucket.h"

#include <time.h>

#include "base/map.h"
#include "empty_folders.h"
#include "pending_operations.h"
#include "rpc/gcs/document.h"

enum { BUFFER_BUDGET_BYTES = 32 << 20 }; /* For all that has not been uploaded. */

/* A lake is too large to list at every start. So an empty object here bears the name of the file
 * that a writer finished last, and shows what a listing would: whether the state knows of it. */
#define LATEST_FOLDER OWN_FOLDER "/latest"

typedef struct bucket_file {
    storage_file base;
    char *path;
    size_t place; /* In the storage's files. */
    uint32_t part_count;
    sl_buffer unsent;
} bucket_file;

/* A file in progress, as the survey found it. */
typedef struct observation {
    char *path;
    int64_t part_count; /* From 0 on, without a gap. */
    uint64_t length;
    int64_t updated_seconds;
} observation;

typedef struct bucket {
    file_storage base;
    bucket_setup setup;
    sl_gcs *gcs;
    pending_operations pending;
    empty_folders folders;
    SL_VECTOR(bucket_file *) files;
    size_t buffer_bytes; /* The capacity of all buffers, in files and pending operations. */

    sl_string_list latest; /* The objects in LATEST_FOLDER. */
    char *next_latest;     /* NULL unless a pending operation publishes a file. */

    SL_VECTOR(observation *) observed;
    sl_map observed_by_path;
    int64_t last_change_seconds; /* Of all that the survey found. */
} bucket;

static bucket *bucket_of(file_storage *storage) {
    return (bucket *)storage;
}

static bool is_in_progress(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL && slash[1] == '.';
}

static char *bucket_locate(const file_storage *storage, const char *path) {
    SL_AUTO_FREE char *name = is_in_progress(path) ? parts_folder(path) : sl_strdup(path);
    return sl_format("%s/%s", storage->root, name);
}

static sl_status bucket_make_root(file_storage *storage, sl_error *err) {
    (void)storage, (void)err; /* A prefix need not be made. */
    return SL_OK;
}

static sl_status bucket_check_root(file_storage *storage, sl_error *err) {
    bucket *self = bucket_of(storage);
    SL_AUTO(sl_buffer_free) sl_buffer lacking = {0};
    SL_TRY(sl_gcs_check(self->gcs, &lacking, err));
    if (lacking.size > 0)
        self->setup.host->log(self->setup.context, SL_LOG_WARN,
                              "the account lacks %s on the bucket; unless it has that for %s "
                              "alone, grant roles/storage.objectUser",
                              sl_buffer_text(&lacking), storage->root);
    return SL_OK;
}

/* Files in progress ----------------------------------------------------------------------------*/

static sl_status bucket_create(file_storage *storage, const char *path, storage_file **created,
                               sl_error *err) {
    (void)err;
    bucket *self = bucket_of(storage);
    bucket_file *file = sl_alloc(sizeof *file);
    *file = (bucket_file){
        .base = {.storage = storage}, .path = sl_strdup(path), .place = self->files.count};
    *SL_PUSH(&self->files) = file;
    *created = &file->base;
    return SL_OK;
}

static void bucket_file_free(storage_file *freed) {
    bucket_file *file = (bucket_file *)freed;
    bucket *self = bucket_of(freed->storage);
    bucket_file *last = self->files.items[--self->files.count];
    self->files.items[file->place] = last;
    last->place = file->place;
    self->buffer_bytes -= file->unsent.capacity;
    sl_buffer_free(&file->unsent);
    free(file->path);
    free(file);
}

static void end_part(bucket_file *file) {
    if (file->unsent.size == 0)
        return;
    change *added = pending_operations_add(&bucket_of(file->base.storage)->pending, CHANGE_ADD_PART,
                                           file->path);
    added->part = file->part_count++;
    added->contents = file->unsent;
    file->unsent = (sl_buffer){0};
}

/* Empty folders put no record at risk, so a failure to delete them does not hold up the connector.
 */
static sl_status delete_empty_folders(bucket *self, sl_error *err) {
    sl_status status = empty_folders_delete(&self->folders, err);
    if (status == SL_OK ||
        (status == SL_RETRY && self->setup.host->interrupted(self->setup.context)))
        return status;
    self->setup.host->log(self->setup.context, SL_LOG_WARN, "empty folders will %s: %s",
                          status == SL_FATAL
                              ? "pile up until this is put right and the connector is restarted"
                              : "be deleted later",
                          err->message);
    return SL_OK;
}

static sl_status bucket_settle(file_storage *storage, sl_error *err) {
    bucket *self = bucket_of(storage);
    SL_FOR_EACH (file, &self->files)
        end_part(*file);
    self->buffer_bytes = 0;
    if (self->next_latest != NULL) {
        pending_operations_add(&self->pending, CHANGE_TOUCH, self->next_latest);
        SL_FOR_EACH (name, &self->latest)
            if (strcmp(*name, self->next_latest) != 0)
                pending_operations_add(&self->pending, CHANGE_DELETE, *name);
        sl_string_list_free(&self->latest);
        *SL_PUSH(&self->latest) = self->next_latest;
        self->next_latest = NULL;
    }
    SL_TRY(pending_operations_carry_out(&self->pending, err));
    return delete_empty_folders(self, err);
}

static sl_status bucket_append(storage_file *appended, const sl_bytes *parts, size_t count,
                               sl_error *err) {
    bucket_file *file = (bucket_file *)appended;
    bucket *self = bucket_of(appended->storage);
    for (size_t i = 0, step; i < count; i++) {
        for (sl_bytes rest = parts[i]; rest.size > 0; rest = sl_bytes_after(rest, step)) {
            step = SL_MIN(rest.size, PART_BYTES - file->unsent.size);
            size_t capacity_before = file->unsent.capacity;
            sl_buffer_add(&file->unsent, (sl_bytes){rest.data, step});
            self->buffer_bytes += file->unsent.capacity - capacity_before;
            if (file->unsent.size == PART_BYTES)
                end_part(file);
            if (self->buffer_bytes > BUFFER_BUDGET_BYTES)
                SL_TRY(bucket_settle(&self->base, err));
        }
    }
    return SL_OK;
}

static sl_status bucket_sync(storage_file *file, sl_error *err) {
    (void)err;
    end_part((bucket_file *)file);
    return SL_OK;
}

static sl_status bucket_confirm(file_storage *storage, const char *path, uint64_t length,
                                sl_error *err) {
    (void)err;
    pending_operations_add(&bucket_of(storage)->pending, CHANGE_CONFIRM, path)->length = length;
    return SL_OK;
}

static sl_status bucket_finish(storage_file *finished, sl_error *err) {
    bucket_file *file = (bucket_file *)finished;
    bool had_parts = file->part_count > 0;
    end_part(file);
    return had_parts ? bucket_confirm(finished->storage, file->path, finished->length, err) : SL_OK;
}

/* Whole files ----------------------------------------------------------------------------------*/

static change *add_transfer(bucket *self, change_kind kind, const char *from, const char *to,
                            uint64_t length) {
    change *added = pending_operations_add(&self->pending, kind, from);
    added->target = sl_strdup(to);
    added->length = length;
    return added;
}

static sl_status bucket_copy(file_storage *storage, const char *from, const char *to,
                             uint64_t length, sl_error *err) {
    (void)err;
    add_transfer(bucket_of(storage), CHANGE_COPY, from, to, length);
    return SL_OK;
}

static sl_status bucket_write(file_storage *storage, const char *path, storage_source source,
                              sl_error *err) {
    return parts_write((parted_file){bucket_of(storage)->gcs, storage->root, path}, source, err);
}

static sl_status bucket_publish(file_storage *storage, const char *from, const char *to,
                                uint64_t length, bool must_exist, sl_error *err) {
    (void)err;
    bucket *self = bucket_of(storage);
    add_transfer(self, CHANGE_PUBLISH, from, to, length)->must_exist = must_exist;
    empty_folders_expect(&self->folders, from);
    SL_AUTO_FREE char *latest = sl_format(LATEST_FOLDER "%s", strrchr(to, '/'));
    if (self->next_latest == NULL || strcmp(latest, self->next_latest) > 0) {
        free(self->next_latest);
        self->next_latest = sl_strdup(latest);
    }
    return SL_OK;
}

static sl_status bucket_touch(file_storage *storage, const char *path, sl_error *err) {
    (void)err;
    pending_operations_add(&bucket_of(storage)->pending, CHANGE_TOUCH, path);
    return SL_OK;
}

static sl_status bucket_remove(file_storage *storage, const char *path, sl_error *err) {
    (void)err;
    bucket *self = bucket_of(storage);
    bool has_parts = is_in_progress(path);
    pending_operations_add(&self->pending, has_parts ? CHANGE_REMOVE_PARTS : CHANGE_DELETE, path);
    if (has_parts)
        empty_folders_expect(&self->folders, path);
    return SL_OK;
}

/* Reading --------------------------------------------------------------------------------------*/

static sl_status visit_path(storage_visitor *visit, void *state, const char *path, sl_error *err) {
    SL_AUTO_FREE char *directory = sl_bytes_dup(names_parent(path));
    return visit(state, directory, path + strlen(directory) + 1, err);
}

static sl_status sight_object(void *state, const char *name, const sl_gcs_object *object,
                              sl_error *err) {
    (void)err;
    bucket *self = state;
    self->last_change_seconds = SL_MAX(self->last_change_seconds, object->updated_seconds);
    if (sl_bytes_start_with(sl_text(name), SL_LITERAL(LATEST_FOLDER))) {
        sl_string_list_add(&self->latest, sl_text(name));
        return SL_OK;
    }
    int64_t number;
    SL_AUTO_FREE char *path = parts_parse(name, &number);
    if (path == NULL)
        return SL_OK;
    observation *file = sl_map_get(&self->observed_by_path, sl_text(path));
    if (file == NULL) {
        file = *SL_PUSH(&self->observed) = sl_alloc(sizeof *file);
        file->path = sl_strdup(path);
        sl_map_add(&self->observed_by_path, sl_text(file->path), file);
    }
    file->updated_seconds = SL_MAX(file->updated_seconds, object->updated_seconds);
    if (number == file->part_count) {
        file->part_count++;
        file->length += object->size;
    }
    return SL_OK;
}

static sl_status bucket_survey(file_storage *storage, storage_visitor *visit, void *state,
                               sl_error *err) {
    bucket *self = bucket_of(storage);
    SL_ASSERT(self->observed.count == 0);
    SL_AUTO_FREE char *parts = sl_format(PARTS_FOLDER ".%s", self->setup.prefix);
    SL_AUTO_FREE char *latest = sl_format(LATEST_FOLDER "/%s", self->setup.prefix);
    SL_TRY(sl_gcs_list(self->gcs, parts, sight_object, self, err));
    SL_TRY(sl_gcs_list(self->gcs, latest, sight_object, self, err));
    SL_FOR_EACH (name, &self->latest)
        SL_TRY(visit_path(visit, state, *name, err));
    SL_FOR_EACH (file, &self->observed)
        SL_TRY(visit_path(visit, state, (*file)->path, err));
    return SL_OK;
}

typedef struct listing {
    size_t skipped; /* The bytes of each name that say what is being listed. */
    storage_visitor *visit;
    void *state;
} listing;

static sl_status list_object(void *state, const char *name, const sl_gcs_object *object,
                             sl_error *err) {
    (void)object;
    const listing *self = state;
    const char *rest = name + self->skipped;
    bool is_wanted = *rest != '_' && strchr(rest, '/') != NULL;
    return is_wanted ? visit_path(self->visit, self->state, name, err) : SL_OK;
}

static sl_status bucket_list(file_storage *storage, const char *below, storage_visitor *visit,
                             void *state, sl_error *err) {
    SL_AUTO_FREE char *start = sl_format("%s%s", below, *below != '\0' ? "/" : "");
    listing wanted = {strlen(start), visit, state};
    return sl_gcs_list(bucket_of(storage)->gcs, start, list_object, &wanted, err);
}

static sl_status bucket_inspect(file_storage *storage, const char *path, storage_info *info,
                                sl_error *err) {
    bucket *self = bucket_of(storage);
    sl_gcs_object object = {0};
    if (is_in_progress(path)) {
        const observation *file = sl_map_get(&self->observed_by_path, sl_text(path));
        if (file != NULL)
            object = (sl_gcs_object){.exists = file->part_count > 0,
                                     .size = file->length,
                                     .updated_seconds = file->updated_seconds};
    } else if (names_is_directory(path)) { /* The nearest that a bucket has to a folder's time. */
        object = (sl_gcs_object){.exists = true, .updated_seconds = self->last_change_seconds};
    } else {
        SL_TRY(sl_gcs_inspect(self->gcs, path, &object, err));
    }
    *info = (storage_info){object.exists, object.size, time(NULL) - object.updated_seconds};
    return SL_OK;
}

static sl_status bucket_read(file_storage *storage, const char *path, uint64_t length,
                             storage_reader reader, bool *exists, sl_error *err) {
    sl_gcs *gcs = bucket_of(storage)->gcs;
    return is_in_progress(path)
               ? parts_read((parted_file){gcs, storage->root, path}, length, reader, exists, err)
               : parts_read_object(gcs, path, reader, exists, err);
}

static sl_status bucket_read_range(file_storage *storage, const char *path, storage_range range,
                                   sl_buffer *out, bool *exists, sl_error *err) {
    sl_gcs *gcs = bucket_of(storage)->gcs;
    return is_in_progress(path)
               ? parts_read_range((parted_file){gcs, storage->root, path}, range, out, exists, err)
               : sl_gcs_read_range(gcs, path, range.offset, range.size, out, exists, err);
}

/* Markers --------------------------------------------------------------------------------------*/

static sl_status bucket_create_marker(file_storage *storage, const char *path, sl_bytes contents,
                                      sl_error *err) {
    sl_gcs *gcs = bucket_of(storage)->gcs;
    sl_status status = sl_gcs_create(gcs, path, contents, err);
    sl_gcs_object other;
    sl_error ignored;
    bool was_there =
        status == SL_FATAL && sl_gcs_inspect(gcs, path, &other, &ignored) == SL_OK && other.exists;
    return was_there ? SL_OK : status;
}

static sl_status bucket_read_marker(file_storage *storage, const char *path, sl_buffer *contents,
                                    bool *exists, sl_error *err) {
    sl_gcs_object object;
    SL_TRY(sl_gcs_read(bucket_of(storage)->gcs, path, STORAGE_MAX_MARKER_BYTES, &object, contents,
                       err));
    *exists = object.exists;
    return SL_OK;
}

/* Documents ------------------------------------------------------------------------------------*/

static sl_status bucket_read_document(file_storage *storage, const char *path,
                                      storage_document *document, sl_error *err) {
    return sl_gcs_read_document(bucket_of(storage)->gcs, path, &document->contents,
                                &document->generation, err);
}

static sl_status bucket_replace_document(file_storage *storage, const char *path,
                                         const storage_document *old, sl_bytes contents,
                                         bool *is_replaced, sl_error *err) {
    return sl_gcs_replace_document(bucket_of(storage)->gcs, path, contents, old->generation,
                                   is_replaced, err);
}

/* The storage ----------------------------------------------------------------------------------*/

static void bucket_destroy(file_storage *storage) {
    bucket *self = bucket_of(storage);
    SL_ASSERT(self->files.count == 0);
    free(self->files.items);
    pending_operations_clear(&self->pending);
    empty_folders_free(&self->folders);
    sl_gcs_destroy(self->gcs);
    sl_string_list_free(&self->latest);
    free(self->next_latest);
    sl_map_free(&self->observed_by_path);
    SL_FOR_EACH (file, &self->observed) {
        free((*file)->path);
        free(*file);
    }
    free(self->observed.items);
    free(self);
}

static sl_status host_token(const sl_token_request *request, sl_token *token, sl_error *err) {
    const bucket_setup *setup = request->context;
    return setup->host->google_token(setup->context, request->credentials, request->rejected, token,
                                     sizeof *token, err);
}

static bool keep_waiting(void *context) {
    const bucket_setup *setup = context;
    return !setup->host->interrupted(setup->context);
}

static void report_trouble(void *context, const char *cause) {
    const bucket_setup *setup = context;
    setup->host->report_trouble(setup->context, cause);
}

file_storage *bucket_new(bucket_setup setup) {
    static const storage_ops ops = {
        .destroy = bucket_destroy,
        .locate = bucket_locate,
        .make_root = bucket_make_root,
        .check_root = bucket_check_root,
        .create = bucket_create,
        .append = bucket_append,
        .sync = bucket_sync,
        .finish = bucket_finish,
        .file_free = bucket_file_free,
        .copy = bucket_copy,
        .write = bucket_write,
        .confirm = bucket_confirm,
        .publish = bucket_publish,
        .touch = bucket_touch,
        .remove = bucket_remove,
        .settle = bucket_settle,
        .survey = bucket_survey,
        .list = bucket_list,
        .inspect = bucket_inspect,
        .read = bucket_read,
        .read_range = bucket_read_range,
        .create_marker = bucket_create_marker,
        .read_marker = bucket_read_marker,
        .read_document = bucket_read_document,
        .replace_document = bucket_replace_document,
    };
    bucket *self = sl_alloc(sizeof *self);
    self->base = (file_storage){&ops, setup.root};
    self->setup = setup;
    self->gcs = sl_gcs_new(setup.root, (sl_gcs_access){.endpoint = setup.endpoint,
                                                       .ca_file = setup.ca_file,
                                                       .credentials = setup.credentials,
                                                       .tokens = host_token,
                                                       .keep_waiting = keep_waiting,
                                                       .report_trouble = report_trouble,
                                                       .context = &self->setup});
    self->pending = (pending_operations){.gcs = self->gcs, .root = setup.root};
    self->folders = (empty_folders){.gcs = self->gcs, .prefix = setup.prefix};
    return &self->base;
}
