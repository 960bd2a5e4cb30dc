/* A small JSON object that several writers may replace. Each replaces only the generation that it
 * has read. Thread: as for gcs.h. */
#pragma once

#include "rpc/gcs/gcs.h"

/* Adds the object to *contents, and gives its generation, which is 0 if it is absent. If it is
 * replaced meanwhile, the contents may be those of a later generation. */
SL_MUST_USE sl_status sl_gcs_read_document(sl_gcs *gcs, const char *name, sl_buffer *contents,
                                           int64_t *generation, sl_error *err);
/* Does nothing if the object no longer has that generation. *is_replaced may also be false after a
 * lost reply. `json` is one line. */
SL_MUST_USE sl_status sl_gcs_replace_document(sl_gcs *gcs, const char *name, sl_bytes json,
                                              int64_t generation, bool *is_replaced, sl_error *err);
