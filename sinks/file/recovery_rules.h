/* What the saved note makes of a file that bears this writer's name. No I/O. */
#pragma once

#include "note.h"

typedef enum file_verdict {
    VERDICT_KEEP,     /* Finished, or holds committed records. */
    VERDICT_LEFTOVER, /* Holds nothing that is not elsewhere or about to be replayed. */
    VERDICT_UNKNOWN,  /* From a run that the state does not know: the state is lost or old. */
} file_verdict;

/* `epoch` is that of the writer that is being opened. */
file_verdict verdict_on(file_name name, const file_note *note, uint64_t epoch);

/* Whether the writer before `epoch`, if it is still running, could have made an unknown file in
 * the moment since `note` was read. */
bool verdict_may_be_outdated(file_name name, const file_note *note, uint64_t epoch);
