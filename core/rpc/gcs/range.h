/* Reads a part of an object. Its checksum is of the whole, so the caller's format must have its
 * own. Thread: any, concurrently. */
#pragma once

#include "rpc/gcs/gcs.h"

/* Adds to *contents a range that the object has, if it exists. An empty range takes no request. */
SL_MUST_USE sl_status sl_gcs_read_range(sl_gcs *gcs, const char *name, uint64_t offset, size_t size,
                                        sl_buffer *contents, bool *exists, sl_error *err);
