/* What must hold of a record before it is committed to a file, since nothing can be mended after
 * that. No I/O. Thread: any. */
#pragma once

#include "base/error.h"
#include "file_settings.h"

/* A smaller record fits in a row of Parquet, unless it grows more than 64 times in columns. */
enum { LARGE_RECORD_BYTES = 16 << 20 };

/* Whether such files can hold records of this one's schema, so that readers get them right. */
SL_MUST_USE sl_status record_check_schema(const sl_record *record, const file_settings *settings,
                                          sl_error *err);
/* Whether a large record can be staged and converted to Parquet. It finds out by converting it. */
SL_MUST_USE sl_status record_check_large(const sl_record *record, sl_error *err);
