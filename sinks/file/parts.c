#include "parts.h"

#include <inttypes.h>

#include "parallel.h"
#include "rpc/gcs/crc32c.h"

enum { NUMBER_DIGITS = 10, READ_AHEAD_BYTES = 2 * PART_BYTES };
enum { SMALL_FILE_THREADS = 4 };

/* An object that holds the parts `first` to `last`. */
typedef struct piece {
    const char *name;
    uint32_t first, last;
    sl_gcs_object object;
} piece;

/* What the bucket holds of one file. */
typedef struct inventory {
    parted_file file;
    char *stem;
    sl_string_list objects;
    SL_VECTOR(piece) pieces; /* From part 0 on, up to the first gap. They borrow from `objects`. */
} inventory;

static void inventory_free(inventory *found) {
    free(found->stem);
    sl_string_list_free(&found->objects);
    free(found->pieces.items);
}

char *parts_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return sl_format(PARTS_FOLDER "%s/%.*s/", slash + 1, (int)(slash - path), path);
}

static char *part_name(const char *path, uint32_t number) {
    SL_AUTO_FREE char *stem = parts_folder(path);
    return sl_format("%s%0*" PRIu32, stem, NUMBER_DIGITS, number);
}

char *parts_parse(const char *object, int64_t *number) {
    if (!sl_bytes_start_with(sl_text(object), SL_LITERAL(PARTS_FOLDER)))
        return NULL;
    const char *name = object + strlen(PARTS_FOLDER);
    const char *directory = strchr(name, '/'), *last = strrchr(name, '/');
    if (directory == last)
        return NULL;
    if (!sl_bytes_to_int64(sl_text(last + 1), number))
        *number = -1;
    return sl_format("%.*s/%.*s", (int)(last - directory - 1), directory + 1,
                     (int)(directory - name), name);
}

sl_status parts_add(parted_file file, uint32_t number, sl_bytes contents, sl_error *err) {
    SL_AUTO_FREE char *name = part_name(file.path, number);
    return sl_gcs_create(file.gcs, name, contents, err);
}

typedef struct upload {
    parted_file file;
    uint32_t part_count;
    sl_buffer unsent;
} upload;

static void upload_free(upload *self) {
    sl_buffer_free(&self->unsent);
}

static sl_status send_part(upload *self, sl_error *err) {
    SL_TRY(parts_add(self->file, self->part_count++, sl_buffer_bytes(&self->unsent), err));
    self->unsent.size = 0;
    return SL_OK;
}

static sl_status upload_bytes(void *state, sl_bytes rest, sl_error *err) {
    upload *self = state;
    for (size_t step; rest.size > 0; rest = sl_bytes_after(rest, step)) {
        if (self->unsent.size == PART_BYTES)
            SL_TRY(send_part(self, err));
        step = SL_MIN(rest.size, PART_BYTES - self->unsent.size);
        sl_buffer_add(&self->unsent, (sl_bytes){rest.data, step});
    }
    return SL_OK;
}

sl_status parts_write(parted_file file, storage_source source, sl_error *err) {
    SL_AUTO(upload_free) upload self = {.file = file};
    SL_TRY(source.produce(source.state, (storage_reader){upload_bytes, &self}, err));
    return send_part(&self, err);
}

static sl_status count_object(void *state, const char *name, const sl_gcs_object *object,
                              sl_error *err) {
    (void)err;
    inventory *found = state;
    const char *kept = *SL_PUSH(&found->objects) = sl_strdup(name);
    uint32_t next = (uint32_t)found->pieces.count;
    SL_AUTO_FREE char *next_name = part_name(found->file.path, next);
    if (strcmp(name, next_name) == 0)
        *SL_PUSH(&found->pieces) = (piece){kept, next, next, *object};
    return SL_OK;
}

static sl_status take_inventory(parted_file file, inventory *found, sl_error *err) {
    *found = (inventory){.file = file, .stem = parts_folder(file.path)};
    return sl_gcs_list(file.gcs, found->stem, count_object, found, err);
}

/* Drops the pieces past `length`. False unless one ends just there. */
static bool cut_at(inventory *found, uint64_t length) {
    size_t count = 0;
    uint64_t sum = 0;
    while (count < found->pieces.count && sum < length)
        sum += found->pieces.items[count++].object.size;
    found->pieces.count = count;
    return sum == length;
}

static sl_status fail_incomplete(const inventory *found, uint64_t length, sl_error *err) {
    return sl_fail(
        err, SL_FATAL,
        "the objects in %s/%s are a file in progress, and no longer hold its %" PRIu64
        " bytes; restore them, and keep other programs and lifecycle rules away from " OWN_FOLDER
        ". In a cluster, this is harmless if the task has moved",
        found->file.root, found->stem, length);
}

sl_status parts_confirm(parted_file file, uint64_t length, sl_error *err) {
    SL_AUTO(inventory_free) inventory found = {0};
    SL_TRY(take_inventory(file, &found, err));
    return cut_at(&found, length) ? SL_OK : fail_incomplete(&found, length, err);
}

sl_status parts_read_object(sl_gcs *gcs, const char *name, storage_reader reader, bool *exists,
                            sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_gcs_object object;
    SL_TRY(sl_gcs_read(gcs, name, SIZE_MAX, &object, &contents, err));
    *exists = object.exists;
    return reader.take(reader.state, sl_buffer_bytes(&contents), err);
}

/* Pieces that are read side by side, since each takes two round trips. */
typedef struct download {
    sl_gcs *gcs;
    const piece *pieces;
    size_t count;
    sl_gcs_object objects[SL_PARALLEL_THREADS];
    sl_buffer contents[SL_PARALLEL_THREADS];
} download;

static void download_free(download *self) {
    for (size_t i = 0; i < self->count; i++)
        sl_buffer_free(&self->contents[i]);
}

static download plan_download(const inventory *found, size_t first, size_t max_count) {
    download self = {.gcs = found->file.gcs, .pieces = &found->pieces.items[first], .count = 1};
    uint64_t bytes = self.pieces[0].object.size;
    while (self.count < SL_MIN(max_count, found->pieces.count - first) &&
           (bytes += self.pieces[self.count].object.size) <= READ_AHEAD_BYTES)
        self.count++;
    return self;
}

static sl_status download_piece(void *state, size_t index, sl_error *err) {
    download *self = state;
    return sl_gcs_read(self->gcs, self->pieces[index].name, SIZE_MAX, &self->objects[index],
                       &self->contents[index], err);
}

sl_status parts_read(parted_file file, uint64_t length, storage_reader reader, bool *exists,
                     sl_error *err) {
    SL_AUTO(inventory_free) inventory found = {0};
    SL_TRY(take_inventory(file, &found, err));
    *exists = cut_at(&found, length);
    size_t max_count = length > STORAGE_SMALL_FILE_BYTES ? SL_PARALLEL_THREADS : SMALL_FILE_THREADS;
    for (size_t first = 0; *exists && first < found.pieces.count;) {
        SL_AUTO(download_free) download next = plan_download(&found, first, max_count);
        SL_TRY(parallel_run(next.count, download_piece, &next, err));
        for (size_t i = 0; i < next.count && (*exists = next.objects[i].exists); i++)
            SL_TRY(reader.take(reader.state, sl_buffer_bytes(&next.contents[i]), err));
        first += next.count;
    }
    return SL_OK;
}

sl_status parts_read_range(parted_file file, storage_range range, sl_buffer *out, bool *exists,
                           sl_error *err) {
    SL_AUTO(inventory_free) inventory found = {0};
    SL_TRY(take_inventory(file, &found, err));
    *exists = true;
    for (size_t i = 0; *exists && range.size > 0 && i < found.pieces.count; i++) {
        const piece *each = &found.pieces.items[i];
        uint64_t skipped = SL_MIN(range.offset, each->object.size);
        size_t size = (size_t)SL_MIN(range.size, each->object.size - skipped);
        SL_TRY(sl_gcs_read_range(file.gcs, each->name, skipped, size, out, exists, err));
        range = (storage_range){range.offset - skipped, range.size - size};
    }
    *exists &= range.size == 0;
    return SL_OK;
}

static sl_status join(sl_gcs *gcs, const piece *pieces, size_t count, piece *joined,
                      sl_error *err) {
    const char *sources[SL_GCS_MAX_SOURCES];
    sl_gcs_object *whole = &joined->object;
    for (size_t i = 0; i < count; i++) {
        sources[i] = pieces[i].name;
        whole->size += pieces[i].object.size;
        whole->crc32c =
            sl_crc32c_join(whole->crc32c, pieces[i].object.crc32c, pieces[i].object.size);
    }
    return sl_gcs_compose(gcs, joined->name, (sl_strings){sources, count}, whole, err);
}

/* The new objects are named after what they hold, so whoever makes one again makes the same. */
static sl_status join_in_groups(inventory *found, sl_error *err) {
    size_t group_count = 0;
    for (size_t start = 0; start < found->pieces.count; start += SL_GCS_MAX_SOURCES) {
        const piece *group = &found->pieces.items[start];
        size_t count = SL_MIN(found->pieces.count - start, SL_GCS_MAX_SOURCES);
        piece joined = {.first = group[0].first, .last = group[count - 1].last};
        if (count == 1) {
            joined = group[0];
        } else {
            joined.name = *SL_PUSH(&found->objects) =
                sl_format("%s%" PRIu32 "-%" PRIu32, found->stem, joined.first, joined.last);
            SL_TRY(join(found->file.gcs, group, count, &joined, err));
        }
        found->pieces.items[group_count++] = joined;
    }
    found->pieces.count = group_count;
    return SL_OK;
}

static sl_status assemble(inventory *found, const char *name, sl_error *err) {
    while (found->pieces.count > SL_GCS_MAX_SOURCES)
        SL_TRY(join_in_groups(found, err));
    return join(found->file.gcs, found->pieces.items, found->pieces.count, &(piece){.name = name},
                err);
}

sl_status parts_copy(parted_file file, const char *to, uint64_t length, sl_error *err) {
    SL_AUTO(inventory_free) inventory found = {0};
    SL_TRY(take_inventory(file, &found, err));
    if (!cut_at(&found, length))
        return fail_incomplete(&found, length, err);
    SL_AUTO_FREE char *name = part_name(to, 0);
    return assemble(&found, name, err);
}

static sl_status end_file(inventory *found, sl_string_list *spent, sl_error *err) {
    SL_AUTO_FREE char *first = part_name(found->file.path, 0);
    SL_FOR_EACH (name, &found->objects) {
        if (strcmp(*name, first) == 0)
            SL_TRY(sl_gcs_delete(found->file.gcs, first, err));
        else
            sl_string_list_add(spent, sl_text(*name));
    }
    return SL_OK;
}

/* For a file that has no parts. See storage_publish. */
static sl_status confirm_published(parted_file file, const char *to, sl_error *err) {
    sl_gcs_object finished;
    SL_TRY(sl_gcs_inspect(file.gcs, to, &finished, err));
    if (finished.exists)
        return SL_OK;
    SL_TRY(parts_add(file, 0, SL_LITERAL(""), err));
    SL_AUTO_FREE char *folder = parts_folder(file.path);
    return storage_fail_removed(file.root, folder, err);
}

sl_status parts_publish(parted_file file, const char *to, uint64_t length, bool must_exist,
                        sl_string_list *spent, sl_error *err) {
    SL_AUTO(inventory_free) inventory found = {0};
    SL_TRY(take_inventory(file, &found, err));
    if (found.pieces.count > 0 && !cut_at(&found, length))
        return fail_incomplete(&found, length, err);
    if (found.pieces.count > 0)
        SL_TRY(assemble(&found, to, err));
    else if (must_exist)
        SL_TRY(confirm_published(file, to, err));
    return end_file(&found, spent, err);
}

sl_status parts_remove(parted_file file, sl_string_list *spent, sl_error *err) {
    SL_AUTO(inventory_free) inventory found = {0};
    SL_TRY(take_inventory(file, &found, err));
    return end_file(&found, spent, err);
}
