#include "owner.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/json/writer.h"
#include "base/os/clock.h"

enum { MARKER_VERSION = 1 };

/* The dot keeps it from jobs that take away all finished files. */
static char *marker_path(const writer_context *context) {
    return sl_format(OWN_FOLDER "/.%sowner", context->prefix);
}

/* Owns: `json`, which the texts lie in. All are NULL if there is no marker. */
typedef struct owner_marker {
    json_t *json;
    const char *id, *made_by;
} owner_marker;

static void marker_free(owner_marker *marker) {
    json_decref(marker->json);
}

static sl_status read_marker(const writer_context *context, owner_marker *marker, sl_error *err) {
    SL_AUTO_FREE char *path = marker_path(context);
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    bool exists;
    SL_TRY(storage_read_marker(context->storage, path, &text, &exists, err));
    if (!exists)
        return SL_OK;
    marker->json = json_loads(sl_buffer_text(&text), 0, NULL);
    int version;
    if (json_unpack(marker->json, "{s:i, s:s, s:s}", "oldest_reader", &version, "id", &marker->id,
                    "made_by", &marker->made_by) != 0 ||
        version != MARKER_VERSION || !note_is_owner_id(marker->id))
        return sl_fail(err, SL_FATAL,
                       "%s/%s is damaged, or is from a newer spanline; run that version, or delete "
                       "the file if no other worker writes there",
                       context->storage->root, path);
    return SL_OK;
}

static sl_status check_is_ours(const writer_context *context, const owner_marker *marker,
                               const char *id, sl_error *err) {
    if (strcmp(id, marker->id) == 0)
        return SL_OK;
    const char *root = context->storage->root;
    SL_AUTO_FREE char *path = marker_path(context);
    return sl_fail(err, SL_FATAL,
                   "%s was taken under this connector's and sink's name by %s, but the saved state "
                   "%s, so going on could repeat or skip changes. If that is another worker, give "
                   "this sink a path of its own. If it was this one, restore state_dir, or use "
                   "another connector name to start anew. To start anew under this name, move its "
                   "files away, those below " OWN_FOLDER " too, and delete %s/%s",
                   root, marker->made_by,
                   *id == '\0' ? "knows of no earlier run" : "is not that worker's", root, path);
}

sl_status owner_check(const writer_context *context, file_note *note, sl_error *err) {
    SL_AUTO(marker_free) owner_marker marker = {0};
    SL_TRY(read_marker(context, &marker, err));
    if (marker.id != NULL) {
        /* After a rollback, a version without markers has saved notes without the id. */
        if (note->present && *note->owner == '\0')
            memcpy(note->owner, marker.id, sizeof note->owner);
        return check_is_ours(context, &marker, note->owner, err);
    }
    if (*note->owner != '\0')
        return SL_OK;
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return sl_fail_errno(err, errno, "get random bytes");
    snprintf(note->owner, sizeof note->owner, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return SL_OK;
}

static void encode(const char *id, const char *worker, sl_buffer *out) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    SL_AUTO_FREE char *made_by =
        sl_format("worker \"%s\" (process %d on %s, at %s)", worker, getpid(), host,
                  sl_timestamp_format(sl_time_to_timestamp(sl_clock_wall()), 0).text);
    sl_buffer_printf(out, "{\"oldest_reader\":%d,\"id\":\"%s\",\"made_by\":", MARKER_VERSION, id);
    sl_json_add_string(out, sl_text(made_by));
    sl_buffer_add(out, SL_LITERAL("}\n"));
}

sl_status owner_claim(const writer_context *context, const char *id, const char *worker,
                      sl_error *err) {
    SL_AUTO_FREE char *path = marker_path(context);
    SL_AUTO(marker_free) owner_marker marker = {0};
    SL_TRY(read_marker(context, &marker, err));
    if (marker.id == NULL) {
        SL_AUTO(sl_buffer_free) sl_buffer text = {0};
        encode(id, worker, &text);
        SL_TRY(storage_create_marker(context->storage, path, sl_buffer_bytes(&text), err));
        SL_TRY(read_marker(context, &marker, err));
    }
    if (marker.id == NULL)
        return sl_fail(err, SL_RETRY, "%s/%s was removed as soon as it was made",
                       context->storage->root, path);
    return check_is_ours(context, &marker, id, err);
}

sl_status owner_confirm(const writer_context *context, sl_error *err) {
    SL_AUTO_FREE char *path = marker_path(context);
    storage_info info;
    SL_TRY(storage_inspect(context->storage, path, &info, err));
    if (info.exists)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "%s was deleted, moved or unmounted while in use, as %s is gone; put it back "
                   "if you can, and restart the connector",
                   context->storage->root, path);
}
