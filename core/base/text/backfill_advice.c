#include "base/text/backfill_advice.h"

#include "base/memory.h"
#include "base/text/shell_word.h"

char *sl_backfill_advice(const char *connector) {
    SL_AUTO_FREE char *word = sl_shell_word(connector != NULL ? connector : "CONNECTOR");
    return sl_format("To bring the sinks' rows up to date, run `spanline connectors backfill %s`. "
                     "That sends no deletes; `spanline verify FILE --repair` does",
                     word);
}
