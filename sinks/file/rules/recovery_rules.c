#include "recovery_rules.h"

file_class recovery_rules_classify(file_name name, const file_note *note, uint64_t epoch) {
    if (!note->present || name.epoch >= epoch)
        return FILE_UNKNOWN;
    const note_file *noted = note_find(note, name.sequence);
    bool noted_open = noted != NULL && !noted->sealed;

    /* Until its first note is saved, a writer makes nothing but copies of open files. Judging by
     * the note's epoch, which failed opens do not raise, keeps a refusal from wearing off. */
    if (name.epoch > note->epoch)
        return noted_open && !name.finished ? FILE_OBSOLETE : FILE_UNKNOWN;
    /* A file is finished only after a note that calls it sealed has been saved. */
    if (name.finished)
        return name.sequence < note->next_sequence && !noted_open ? FILE_NEEDED : FILE_UNKNOWN;
    /* Of a Parquet file's two names, the note says which one counts. */
    bool is_noted =
        noted != NULL && name.epoch == note->epoch && name.is_staged == note_file_is_staged(noted);
    return is_noted ? FILE_NEEDED : FILE_OBSOLETE;
}

bool recovery_rules_may_be_outdated(file_name name, const file_note *note, uint64_t epoch) {
    /* A writer that had no note a moment ago has only just begun, and has finished nothing. */
    return name.epoch + 1 == epoch && (note->present || !name.finished);
}
