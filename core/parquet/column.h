/* The columns of a row group, in memory. Thread: one at a time.
 *
 * A column is a series of entries, at least one for each row. An entry's repetition level says at
 * which of the lists on the column's path it starts a new item, and is 0 if it starts a row. Its
 * definition level says how many of the fields on the path that may be absent are there. If all
 * are, the entry has a value. */
#pragma once

#include "parquet/format.h"
#include "parquet/schema.h"

typedef struct sl_parquet_column {
    const sl_parquet_field *field;
    sl_buffer repetitions; /* A byte for each entry, or empty if the column is in no list. */
    sl_buffer definitions; /* A byte for each entry. */
    sl_buffer values;      /* In Parquet's PLAIN encoding, but with a byte for each boolean. */
} sl_parquet_column;

typedef struct sl_parquet_rows {
    sl_parquet_column *columns; /* One for each leaf. */
    size_t column_count;
    size_t count;
    size_t size; /* The bytes in all of the columns. */
} sl_parquet_rows;

/* Empty ones. Owns: the caller frees them; the schema must outlive them. */
sl_parquet_rows sl_parquet_rows_new(const sl_parquet_schema *schema);
/* Accepts zeroed ones. */
void sl_parquet_rows_free(sl_parquet_rows *rows);
/* Keeps only the memory that a row group like the last would use again. */
void sl_parquet_rows_clear(sl_parquet_rows *rows);

/* Adds an entry that has no value. */
SL_INLINE void sl_parquet_add_entry(sl_parquet_rows *rows, size_t column_index, uint8_t repetition,
                                    uint8_t definition) {
    sl_parquet_column *column = &rows->columns[column_index];
    bool is_repeated = column->field->repetition > 0;
    rows->size += is_repeated ? 2 : 1;
    sl_buffer_add_char(&column->definitions, (char)definition);
    if (is_repeated)
        sl_buffer_add_char(&column->repetitions, (char)repetition);
}

/* Adds an entry with a value of `size` bytes, and gives the place where the caller writes them. */
SL_INLINE char *sl_parquet_add_value(sl_parquet_rows *rows, const sl_parquet_field *leaf,
                                     uint8_t repetition, size_t size) {
    sl_buffer *values = &rows->columns[leaf->first_column].values;
    sl_parquet_add_entry(rows, leaf->first_column, repetition, leaf->definition);
    char *value = sl_buffer_reserve(values, size);
    values->size += size;
    rows->size += size;
    return value;
}

/* How many of the entries from `first` on have a value. */
size_t sl_parquet_count_values(const sl_parquet_column *column, size_t first);

static inline uint8_t sl_parquet_repetition_at(const sl_parquet_column *column, size_t entry) {
    return column->field->repetition > 0 ? (uint8_t)column->repetitions.data[entry] : 0;
}

static inline uint8_t sl_parquet_definition_at(const sl_parquet_column *column, size_t entry) {
    return (uint8_t)column->definitions.data[entry];
}

/* The value that starts at `at`, with its size if it has one. */
static inline sl_bytes sl_parquet_value_at(const sl_parquet_field *leaf, const char *at) {
    return (sl_bytes){at, leaf->value_bytes > 0 ? leaf->value_bytes : SIZE_BYTES + size_at(at)};
}

/* Such a value, less its size. */
static inline sl_bytes sl_parquet_content(const sl_parquet_field *leaf, sl_bytes value) {
    return sl_bytes_after(value, leaf->value_bytes > 0 ? 0 : SIZE_BYTES);
}

/* The number in a value of 4 or 8 bytes. */
static inline int64_t sl_parquet_integer(sl_bytes value) {
    uint64_t bits;
    if (value.size < sizeof bits)
        return (int32_t)size_at(value.data);
    memcpy(&bits, value.data, sizeof bits);
    return (int64_t)le64toh(bits);
}
