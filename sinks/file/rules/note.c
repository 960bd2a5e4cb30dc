#include "note.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/json/writer.h"

enum { FIRST_VERSION = 1, PARQUET_VERSION = 2, NOTE_VERSION = PARQUET_VERSION };

static void encode_file(const note_file *file, sl_buffer *out) {
    sl_buffer_add(out, SL_LITERAL("{\"directory\":"));
    sl_json_add_string(out, sl_text(file->directory));
    sl_buffer_printf(
        out, ",\"sequence\":%" PRIu64 ",\"extension\":\"%s\",\"length\":%" PRIu64 ",\"sealed\":%s}",
        file->sequence, names_extension(file->type), file->length, file->sealed ? "true" : "false");
}

static int oldest_reader(const file_note *note) {
    SL_FOR_EACH (file, &note->files)
        if (file->type == FILE_PARQUET)
            return PARQUET_VERSION;
    return FIRST_VERSION;
}

void note_encode(const file_note *note, sl_buffer *out) {
    sl_buffer_printf(out,
                     "{\"oldest_reader\":%d,\"owner\":\"%s\",\"epoch\":%" PRIu64
                     ",\"next_sequence\":%" PRIu64 ",\"files\":[",
                     oldest_reader(note), note->owner, note->epoch, note->next_sequence);
    for (size_t i = 0; i < note->files.count; i++) {
        if (i > 0)
            sl_buffer_add_char(out, ',');
        encode_file(&note->files.items[i], out);
    }
    sl_buffer_add(out, SL_LITERAL("]}"));
}

static sl_status damaged(sl_error *err, const char *reason) {
    return sl_fail(err, SL_FATAL,
                   "the saved list of files in progress is damaged (%s); restore state_dir",
                   reason);
}

static sl_status decode_file(json_t *entry, file_note *note, sl_error *err) {
    const char *directory, *extension;
    json_int_t sequence, length;
    int sealed;
    json_error_t problem;
    if (json_unpack_ex(entry, &problem, 0, "{s:s, s:I, s:s, s:I, s:b}", "directory", &directory,
                       "sequence", &sequence, "extension", &extension, "length", &length, "sealed",
                       &sealed) != 0)
        return damaged(err, problem.text);

    note_file file = {.directory = directory,
                      .sequence = (uint64_t)sequence,
                      .length = (uint64_t)length,
                      .sealed = sealed};
    if (!names_is_directory(directory) || file.sequence >= note->next_sequence || length <= 0 ||
        !names_parse_extension(sl_text(extension), &file.type))
        return damaged(err, "a file has an impossible name or length");
    note_add(note, file);
    return SL_OK;
}

static int by_sequence(const void *left, const void *right) {
    const note_file *a = left, *b = right;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static sl_status decode_files(json_t *files, file_note *note, sl_error *err) {
    for (size_t i = 0; i < json_array_size(files); i++)
        SL_TRY(decode_file(json_array_get(files, i), note, err));
    if (note->files.count > 1)
        qsort(note->files.items, note->files.count, sizeof(note_file), by_sequence);
    for (size_t i = 1; i < note->files.count; i++)
        if (note->files.items[i - 1].sequence == note->files.items[i].sequence)
            return damaged(err, "a file is listed twice");
    return SL_OK;
}

bool note_is_owner_id(const char *text) {
    return strspn(text, "0123456789abcdef") == OWNER_ID_BYTES && text[OWNER_ID_BYTES] == '\0';
}

sl_status note_decode(sl_bytes text, file_note *note, sl_error *err) {
    if (text.size == 0)
        return SL_OK;
    json_error_t problem;
    json_auto_t *root = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (root == NULL)
        return damaged(err, problem.text);

    json_int_t version = json_integer_value(json_object_get(root, "oldest_reader"));
    if (version > NOTE_VERSION)
        return sl_fail(err, SL_FATAL,
                       "the saved list of files in progress has version %lld, and this plugin "
                       "reads version %d; run the newer spanline that wrote it",
                       version, NOTE_VERSION);

    json_int_t epoch, next_sequence;
    json_t *files;
    const char *owner = "";
    if (json_unpack_ex(root, &problem, 0, "{s:I, s:I, s:o, s?s}", "epoch", &epoch, "next_sequence",
                       &next_sequence, "files", &files, "owner", &owner) != 0)
        return damaged(err, problem.text);
    if (version < FIRST_VERSION || epoch < 0 || (uint64_t)next_sequence > SEQUENCE_LIMIT ||
        !json_is_array(files) || (*owner != '\0' && !note_is_owner_id(owner)))
        return damaged(err, "a member has an impossible value");

    note->present = true;
    memcpy(note->owner, owner, strlen(owner) + 1);
    note->epoch = (uint64_t)epoch;
    note->next_sequence = (uint64_t)next_sequence;
    return decode_files(files, note, err);
}

void note_free(file_note *note) {
    free(note->files.items);
    sl_string_list_free(&note->directories);
    *note = (file_note){0};
}

void note_add(file_note *note, note_file file) {
    file.directory = *SL_PUSH(&note->directories) = sl_strdup(file.directory);
    *SL_PUSH(&note->files) = file;
}

void note_add_sealed(file_note *note, note_file file) {
    file.sealed = true;
    note_add(note, file);
}

const note_file *note_find(const file_note *note, uint64_t sequence) {
    if (note->files.count == 0)
        return NULL;
    return bsearch(&(note_file){.sequence = sequence}, note->files.items, note->files.count,
                   sizeof(note_file), by_sequence);
}
