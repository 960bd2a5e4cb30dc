/* The framing of an Avro object container file. A file is whole after any block, which is what
 * lets recovery cut one at its committed length. */
#pragma once

#include "avro/codec.h"
#include "storage.h"

typedef struct sync_marker {
    char bytes[16];
} sync_marker;

/* Chooses the marker that the file's blocks must be given. */
SL_MUST_USE sl_status container_write_header(storage_file *file, sl_bytes schema_json,
                                             const sl_compressor *codec, sync_marker *marker,
                                             sl_error *err);
SL_MUST_USE sl_status container_write_block(storage_file *file, sl_bytes datums, size_t count,
                                            sl_compressor *codec, const sync_marker *marker,
                                            sl_error *err);
