/* Makes a configuration's text safe for libconfig, which on its own wraps large integers, drops the
 * rest of a file after an unclosed comment or quote, joins list items that lack a comma, and gives
 * a bare "syntax error" for much that editors and people write. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Adds text that has the same meaning and line numbers, with every value quoted, every list in
 * round brackets, and no comments, byte order mark or trailing commas. On failure, *line says
 * where. */
SL_MUST_USE sl_status sl_config_text_prepare(sl_bytes text, sl_buffer *out, int *line,
                                             sl_error *err);
