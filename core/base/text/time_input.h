/* Times as people write them, and as other programs print them. Thread: any. */
#pragma once

#include "base/error.h"
#include "base/text/timestamp.h"

/* Takes RFC 3339, and also no seconds, a decimal comma, a space before the zone, and UTC or GMT for
 * Z. A refusal names the cause, and never shows the text, which a reference may have given. `words`
 * is what else the caller would have taken, such as "\"now\" or ", or is empty. */
SL_MUST_USE sl_status sl_time_input_read(const char *text, const char *words, sl_time *time,
                                         sl_error *err);
/* Whether the text is that word, in any letter case and with any space around it. */
bool sl_time_input_is(const char *text, const char *word);
