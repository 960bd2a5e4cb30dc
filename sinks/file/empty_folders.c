#include "empty_folders.h"

#include "base/os/clock.h"
#include "parallel.h"
#include "parts.h"

enum { PAUSE_MS = 10 * 60 * 1000 };

void empty_folders_expect(empty_folders *folders, const char *path) {
    *SL_PUSH(&folders->candidates) = parts_folder(path);
}

static sl_status search_one_page(empty_folders *folders, sl_error *err) {
    SL_AUTO_FREE char *start = sl_format(PARTS_FOLDER ".%s", folders->prefix);
    SL_AUTO(sl_string_list_free) sl_string_list found = {0};
    SL_TRY(sl_gcs_list_folders(folders->gcs, start, &folders->page_token, &found, err));
    for (size_t i = 0; i < found.count; i++) {
        sl_bytes name = sl_text(found.items[i]);
        bool is_parent =
            i + 1 < found.count && sl_bytes_start_with(sl_text(found.items[i + 1]), name);
        if (!is_parent)
            sl_string_list_add(&folders->candidates, name);
    }
    if (folders->page_token == NULL)
        folders->phase = FOLDERS_SEARCHED;
    return SL_OK;
}

/* PARTS_FOLDER itself stays, since all writers share it. */
static sl_status delete_with_parents(void *state, size_t index, sl_error *err) {
    const empty_folders *folders = state;
    char *name = folders->candidates.items[index];
    for (bool is_gone = true; is_gone && strcmp(name, PARTS_FOLDER) != 0;) {
        SL_TRY(sl_gcs_delete_folder(folders->gcs, name, &is_gone, err));
        name[strlen(name) - 1] = '\0';
        strrchr(name, '/')[1] = '\0';
    }
    return SL_OK;
}

static sl_status find_and_delete(empty_folders *folders, sl_error *err) {
    if (folders->phase == FOLDERS_UNKNOWN) {
        bool has_folders;
        SL_TRY(sl_gcs_has_folders(folders->gcs, &has_folders, err));
        folders->phase = has_folders ? FOLDERS_SEARCHING : FOLDERS_IGNORED;
    }
    if (folders->phase == FOLDERS_IGNORED)
        return SL_OK;
    if (folders->phase == FOLDERS_SEARCHING)
        SL_TRY(search_one_page(folders, err));
    return parallel_run(folders->candidates.count, delete_with_parents, folders, err);
}

sl_status empty_folders_delete(empty_folders *folders, sl_error *err) {
    sl_status status = sl_clock_ms() >= folders->resume_ms ? find_and_delete(folders, err) : SL_OK;
    sl_string_list_free(&folders->candidates);
    if (status != SL_OK) {
        folders->phase = status == SL_FATAL ? FOLDERS_IGNORED : FOLDERS_UNKNOWN;
        folders->resume_ms = sl_clock_ms() + PAUSE_MS;
        free(folders->page_token);
        folders->page_token = NULL;
    }
    return status;
}

void empty_folders_free(empty_folders *folders) {
    free(folders->page_token);
    sl_string_list_free(&folders->candidates);
}
