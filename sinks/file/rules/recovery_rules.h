/* What the saved note makes of a file that bears this writer's name. No I/O. */
#pragma once

#include "note.h"

typedef enum file_class {
    FILE_NEEDED,   /* Finished, or holds committed records. */
    FILE_OBSOLETE, /* Holds nothing that is not elsewhere or about to be replayed. */
    FILE_UNKNOWN,  /* From a run that the state does not know: the state is lost or old. */
} file_class;

/* `epoch` is that of the writer that is being opened. */
file_class recovery_rules_classify(file_name name, const file_note *note, uint64_t epoch);

/* Whether the writer before `epoch`, if it is still running, could have made an unknown file in
 * the moment since `note` was read. */
bool recovery_rules_may_be_outdated(file_name name, const file_note *note, uint64_t epoch);
