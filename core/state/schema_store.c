#include "state/schema_store.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/os/file.h"

enum { MAX_SCHEMA_BYTES = 64 << 20, MAX_VARIANTS = 1000 };

static char *path_of(const char *directory, uint64_t fingerprint, size_t variant) {
    return variant == 0
               ? sl_format("%s/%016" PRIx64 ".avsc", directory, fingerprint)
               : sl_format("%s/%016" PRIx64 "-%zu.avsc", directory, fingerprint, variant + 1);
}

sl_status sl_schema_store_find(const char *directory, uint64_t fingerprint, sl_string_list *texts,
                               sl_error *err) {
    for (size_t variant = 0; variant < MAX_VARIANTS; variant++) {
        SL_AUTO_FREE char *path = path_of(directory, fingerprint, variant);
        if (access(path, F_OK) != 0 && errno == ENOENT)
            break;
        SL_AUTO(sl_buffer_free) sl_buffer text = {0};
        SL_TRY(sl_read_file(path, MAX_SCHEMA_BYTES, &text, err));
        sl_string_list_add(texts, sl_bytes_trim(sl_buffer_bytes(&text)));
    }
    return SL_OK;
}

/* Leaves a file that another writer has just put there. */
static sl_status add_file(const char *directory, const sl_schema *schema, size_t variant,
                          sl_error *err) {
    SL_AUTO_FREE char *path = path_of(directory, schema->fingerprint, variant);
    SL_TRY(sl_make_directories(directory, err));
    sl_remove_abandoned_drafts(directory);
    sl_write_options options = {.mode = 0644, .ignores_umask = true, .keeps_existing = true};
    return sl_write_file(path, (sl_bytes[]){schema->json, SL_LITERAL("\n")}, 2, options, err);
}

sl_status sl_schema_store_keep(const char *directory, const sl_schema *schema, sl_error *err) {
    SL_AUTO_FREE char *text = sl_bytes_dup(schema->json);
    for (size_t attempt = 0; attempt < MAX_VARIANTS; attempt++) {
        SL_AUTO(sl_string_list_free) sl_string_list kept = {0};
        SL_TRY(sl_schema_store_find(directory, schema->fingerprint, &kept, err));
        if (sl_string_list_has(&kept, text))
            return sl_sync_directory(directory, err);
        SL_TRY(add_file(directory, schema, kept.count, err));
    }
    return sl_fail(err, SL_FATAL,
                   "%s has %d schemas with the fingerprint %016" PRIx64 "; move some away",
                   directory, MAX_VARIANTS, schema->fingerprint);
}
