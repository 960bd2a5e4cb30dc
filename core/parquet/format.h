/* What the writer and the reader agree on. Private to this folder.
 *
 * A file is the magic, row groups, the footer, the footer's size and the magic again. A row group
 * has a chunk for each column. A chunk is data pages, after a dictionary page if they use one. A
 * page is a header and a body. The footer and the headers are Thrift structs, whose numbers here
 * come from parquet.thrift in the Parquet specification. */
#pragma once

#include <endian.h>

#include "base/bytes.h"

#define MAGIC SL_LITERAL("PAR1")
#define CREATED_BY "spanline version "
#define AVRO_SCHEMA_KEY SL_LITERAL("spanline.avro.schema")

/* Parquet's sizes are signed and have 32 bits. A page holds whole rows, so these keep it within
 * that even if compression makes it larger. */
enum {
    MAX_ROW_BYTES = 1 << 30,
    MAX_ROW_GROUP_BYTES = MAX_ROW_BYTES + (64 << 20),
    MAX_FOOTER_BYTES = 1 << 30,
    MAX_DICTIONARY_ENTRIES = 1 << 16,
};

/* Values of enums. */
enum { DATA_PAGE = 0, DICTIONARY_PAGE = 2 };
enum { ENCODING_PLAIN = 0, ENCODING_RLE = 3, ENCODING_RLE_DICTIONARY = 8 };

/* Ids of fields, a struct to an enum. */
enum {
    FILE_VERSION = 1,
    FILE_SCHEMA,
    FILE_ROW_COUNT,
    FILE_ROW_GROUPS,
    FILE_METADATA,
    FILE_CREATED_BY,
    FILE_COLUMN_ORDERS,
};
enum { METADATA_KEY = 1, METADATA_VALUE };
enum { GROUP_CHUNKS = 1, GROUP_PLAIN_SIZE, GROUP_ROW_COUNT, GROUP_OFFSET = 5, GROUP_STORED_SIZE };
enum { CHUNK_OFFSET = 2, CHUNK_COLUMN };
enum {
    COLUMN_TYPE = 1,
    COLUMN_ENCODINGS,
    COLUMN_PATH,
    COLUMN_CODEC,
    COLUMN_ENTRY_COUNT,
    COLUMN_PLAIN_SIZE,
    COLUMN_STORED_SIZE,
    COLUMN_DATA_OFFSET = 9,
    COLUMN_DICTIONARY_OFFSET = 11,
    COLUMN_STATISTICS,
};
enum {
    PAGE_TYPE = 1,
    PAGE_PLAIN_SIZE,
    PAGE_STORED_SIZE,
    PAGE_CRC,
    PAGE_DATA_DETAILS,
    PAGE_DICTIONARY_DETAILS = 7,
};
enum {
    DETAILS_COUNT = 1,
    DETAILS_ENCODING,
    DETAILS_DEFINITION_ENCODING,
    DETAILS_REPETITION_ENCODING,
};

/* Outside Thrift, a size is four bytes, the lowest first. */
enum { SIZE_BYTES = 4 };

static inline void put_size(char *at, size_t size) {
    memcpy(at, &(uint32_t){htole32((uint32_t)size)}, SIZE_BYTES);
}

static inline size_t size_at(const char *at) {
    uint32_t size;
    memcpy(&size, at, SIZE_BYTES);
    return le32toh(size);
}
