/* Gives back the datums of a file that parquet/from_avro.h made, equal in value to those that went
 * in. Memory is that of parquet/reader.h and one run of datums. Thread: any. */
#pragma once

#include "parquet/reader.h"

/* Takes a run of whole datums, end to end: 64 KiB and the rest of the last one, at most. The schema
 * is the same for every run of a file. Owns: both are borrowed until it returns. */
typedef sl_status sl_parquet_visitor(void *state, sl_bytes avro_schema, sl_bytes datums,
                                     sl_error *err);

/* A damaged file, or one from another program, gives SL_FATAL, once the row groups before the
 * damage have been visited. A failure of the input keeps its status, and one of the visitor is
 * passed on as it is. A file with no rows is not visited. */
SL_MUST_USE sl_status sl_parquet_to_avro(sl_parquet_input input, sl_parquet_visitor *visit,
                                         void *state, sl_error *err);
/* For tests, with a lower limit on a row group in memory. It is at least 1 MiB. */
SL_MUST_USE sl_status sl_parquet_to_avro_with_limit(sl_parquet_input input, size_t limit_bytes,
                                                    sl_parquet_visitor *visit, void *state,
                                                    sl_error *err);
