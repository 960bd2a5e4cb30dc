#include "state/dead_letter_store.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/options/bucket_url.h"
#include "base/os/file.h"
#include "base/text/percent.h"

static bool is_plain(uint8_t byte) {
    return sl_is_unreserved(byte) && byte != '.' && byte != '~';
}

static void add_path_part(sl_buffer *path, const char *name) {
    sl_buffer_add_char(path, '/');
    sl_percent_encode(path, sl_text(name), is_plain);
}

sl_dead_letter_store sl_dead_letter_store_make(const char *root, const char *connector,
                                               const char *sink, sl_gcs_access access) {
    sl_buffer path = {0};
    sl_buffer_add(&path, sl_without_final_slashes(root));
    add_path_part(&path, connector);
    add_path_part(&path, sink);
    char *place = sl_buffer_text(&path);
    return (sl_dead_letter_store){
        .place = place, .gcs = sl_is_bucket_url(place) ? sl_gcs_new(place, access) : NULL};
}

void sl_dead_letter_store_free(sl_dead_letter_store *store) {
    sl_gcs_destroy(store->gcs);
    free(store->place);
    *store = (sl_dead_letter_store){0};
}

sl_status sl_dead_letter_store_check(const sl_dead_letter_store *store, sl_error *err) {
    if (store->gcs == NULL)
        return sl_check_directory(store->place, err);
    return sl_gcs_check(store->gcs, NULL, err);
}

sl_status sl_dead_letter_store_put(sl_dead_letter_store *store, const char *name, sl_bytes header,
                                   sl_bytes value, sl_error *err) {
    if (store->gcs != NULL) {
        SL_AUTO(sl_buffer_free) sl_buffer whole = {0};
        sl_buffer_add(&whole, header);
        sl_buffer_add(&whole, value);
        return sl_gcs_replace(store->gcs, name, sl_buffer_bytes(&whole), err);
    }
    SL_AUTO_FREE char *path = sl_format("%s/%s", store->place, name);
    SL_TRY(sl_make_directories(store->place, err));
    if (!store->has_removed_drafts)
        sl_remove_abandoned_drafts(store->place);
    store->has_removed_drafts = true;
    return sl_write_file(path, (sl_bytes[]){header, value}, 2, (sl_write_options){.mode = 0640},
                         err);
}

static sl_status add_name(void *names, const char *name, const sl_gcs_object *object,
                          sl_error *err) {
    (void)object, (void)err;
    if (strchr(name, '/') == NULL)
        sl_string_list_add(names, sl_text(name));
    return SL_OK;
}

sl_status sl_dead_letter_store_list(const sl_dead_letter_store *store, sl_string_list *names,
                                    sl_error *err) {
    if (store->gcs != NULL)
        return sl_gcs_list(store->gcs, "", add_name, names, err);
    SL_AUTO(sl_directory_close) DIR *listing = opendir(store->place);
    if (listing == NULL)
        return errno == ENOENT ? SL_OK : sl_fail_errno(err, errno, "list %s", store->place);
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing)) != NULL;)
        sl_string_list_add(names, sl_text(entry->d_name));
    return errno == 0 ? SL_OK : sl_fail_errno(err, errno, "list %s", store->place);
}

sl_status sl_dead_letter_store_read(const sl_dead_letter_store *store, const char *name,
                                    size_t max_bytes, sl_buffer *contents, bool *exists,
                                    sl_error *err) {
    contents->size = 0;
    if (store->gcs != NULL) {
        sl_gcs_object object;
        SL_TRY(sl_gcs_read(store->gcs, name, max_bytes, &object, contents, err));
        *exists = object.exists;
        return SL_OK;
    }
    SL_AUTO_FREE char *path = sl_format("%s/%s", store->place, name);
    SL_AUTO(sl_fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    *exists = fd >= 0;
    if (fd < 0)
        return errno == ENOENT ? SL_OK : sl_fail_errno(err, errno, "open %s", path);
    return sl_read_up_to(fd, max_bytes, path, contents, err);
}

sl_status sl_dead_letter_store_remove(const sl_dead_letter_store *store, const char *name,
                                      sl_error *err) {
    if (store->gcs != NULL)
        return sl_gcs_delete(store->gcs, name, err);
    SL_AUTO_FREE char *path = sl_format("%s/%s", store->place, name);
    return unlink(path) == 0 ? SL_OK : sl_fail_errno(err, errno, "remove %s", path);
}

sl_status sl_dead_letter_store_sync(const sl_dead_letter_store *store, sl_error *err) {
    return store->gcs != NULL ? SL_OK : sl_sync_directory(store->place, err);
}
