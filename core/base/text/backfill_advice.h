/* The words in which a message offers a backfill as the way to heal a copy. Thread: any. */
#pragma once

/* Two sentences, the last without its full stop. With NULL, the command says CONNECTOR.
 * Owns: the caller. */
char *sl_backfill_advice(const char *connector);
