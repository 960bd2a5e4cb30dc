/* Reads a writer's finished files as a consumer would, for `spanline plugin-test`. Thread: any. */
#pragma once

#include "codec.h"
#include "recovery.h"

/* Visits each JSON file whole and each block of an Avro file, which must have this codec. Files
 * come in name order, and may have 1 GiB each. */
SL_MUST_USE sl_status read_back(const writer_context *context, codec_kind codec, sl_visitor *visit,
                                void *state, sl_error *err);
