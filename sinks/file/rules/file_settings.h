/* What the options and the host's setup say of the files to be written. */
#pragma once

#include "names.h"
#include "parquet/codec.h"
#include "period.h"

typedef struct file_settings {
    file_type type;
    sl_compression codec; /* Of Avro containers, staged ones included. */
    sl_parquet_codec parquet_codec;
    partitioning by;
    bool has_day_field; /* The format's own `ds`, which always agrees with the folder's. */
    uint64_t roll_bytes;
    int64_t roll_ms;
    bool rolls_together; /* If one file is sealed, the commit seals all. */
    int64_t watermark_interval_ms;
} file_settings;
