/* Prepares a configuration file's text for libconfig, which parses it. This step has two jobs:
 * - It prevents silent misreads. libconfig wraps large integers, drops the rest of a file after an
 *   unclosed comment or quote, and joins list items that lack a comma.
 * - It allows values without quotes, trailing commas and no-break spaces.
 * Other mistakes are left for libconfig to find. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Adds text that has the same meaning and line numbers, with every value quoted, every list in
 * round brackets, and no comments or trailing commas. On failure, *line says where. */
SL_MUST_USE sl_status sl_file_lexer_prepare(const char *text, sl_buffer *out, int *line,
                                            sl_error *err);
