/* What the host saves with its position: the dot files that hold committed records. No I/O.
 *
 *     {"oldest_reader":1,"owner":"<id>","epoch":7,"next_sequence":43,"files":[
 *      {"directory":"Accounts","sequence":42,"extension":"avro","length":8192,"sealed":false}]}
 *
 * A frozen format. Members may be added, since readers skip those that they do not know; a change
 * that an older reader must not skip raises the version. It is 2 while the note lists a Parquet
 * file, which is the staged Avro until it is sealed, and the converted draft from then on. */
#pragma once

#include "base/error.h"
#include "names.h"

enum { OWNER_ID_BYTES = 32 };

typedef struct note_file {
    const char *directory;
    uint64_t sequence;
    file_type type;
    uint64_t length; /* The committed bytes. An open file may have grown since. */
    bool sealed;     /* Complete, and to be published once the note is saved. */
} note_file;

/* A zeroed note stands for none. Owns: the vector, and the directories that it lists. */
typedef struct file_note {
    bool present;
    char owner[OWNER_ID_BYTES + 1]; /* See owner.h. Empty if it has none. */
    uint64_t epoch; /* Of the writer that made the note, and so of every file in it. */
    uint64_t next_sequence;
    SL_VECTOR(note_file) files;
    sl_string_list directories;
} file_note;

void note_encode(const file_note *note, sl_buffer *out);
/* Fills a zeroed note, with its files in sequence order. Empty text means that there is no note.
 * Owns: the caller frees the note, also after a failure. */
SL_MUST_USE sl_status note_decode(sl_bytes text, file_note *note, sl_error *err);
void note_free(file_note *note);

bool note_is_owner_id(const char *text);

/* Adds a file, with a copy of its directory. The second adds it as sealed. */
void note_add(file_note *note, note_file file);
void note_add_sealed(file_note *note, note_file file);

/* In a decoded note. NULL if absent. */
const note_file *note_find(const file_note *note, uint64_t sequence);

static inline bool note_file_is_staged(const note_file *file) {
    return file->type == FILE_PARQUET && !file->sealed;
}

/* The name that a file has while it is in progress. */
static inline file_name note_file_name(const note_file *file, uint64_t epoch) {
    return (file_name){.sequence = file->sequence,
                       .epoch = epoch,
                       .type = file->type,
                       .is_staged = note_file_is_staged(file)};
}

static inline file_name note_file_finished_name(const note_file *file, uint64_t epoch) {
    return (file_name){
        .sequence = file->sequence, .epoch = epoch, .type = file->type, .finished = true};
}
