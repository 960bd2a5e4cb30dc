/* The checksum that Cloud Storage keeps of every object. Thread: any. */
#pragma once

#include "base/bytes.h"

uint32_t sl_crc32c(sl_bytes bytes);
/* The checksum of two texts end to end, from the checksum of each. */
uint32_t sl_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size);

/* A checksum as the API spells it: its four bytes, the highest first, in base64. */
typedef struct sl_crc32c_text {
    char text[sizeof "AAAAAA=="];
} sl_crc32c_text;

sl_crc32c_text sl_crc32c_format(uint32_t crc);
SL_MUST_USE bool sl_crc32c_parse(const char *text, uint32_t *crc);
