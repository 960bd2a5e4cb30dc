/* The text format of java.util.Properties, in UTF-8. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Adds the value of the last line that sets `key` to *value. False if none does. */
SL_MUST_USE bool sl_properties_find(sl_bytes text, const char *key, sl_buffer *value);
