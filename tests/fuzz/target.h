/* What the fuzz targets share. A target states what must hold with SL_ASSERT, and leaves the rest
 * to the sanitizers. */
#pragma once

#include "base/bytes.h"
#include "base/protobuf.h"

/* Each target defines this. */
void fuzz(sl_bytes input);

/* The entry point that libFuzzer, or run_seeds.c, calls. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* For a target that needs a series of inputs: each is field 1 of a protobuf message. Gives a copy
 * with nothing after it, so that a read past its end is seen. It lasts until the next call. */
bool take_part(sl_wire *parts, sl_bytes *part);

/* The path of a file that holds the input, until the next call. */
const char *file_of(sl_bytes input);
