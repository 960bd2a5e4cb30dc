#include "parquet/dictionary.h"

#include "parquet/hybrid.h"

/* Keys and times hardly repeat, and hashing them all would be wasted. So a column is given up on
 * if, in the first eighth of its values, fewer than one in 32 was a repeat. */
enum { SAMPLED_SHARE = 8, SMALLEST_SAMPLE = 1024, VALUES_PER_REPEAT = 32 };

bool sl_parquet_dictionary_build(sl_parquet_dictionary *dictionary, const sl_parquet_column *column,
                                 size_t value_count, size_t limit_bytes) {
    if (value_count == 0 || column->field->type == SL_PARQUET_BOOLEAN)
        return false;
    dictionary->values.size = dictionary->count = 0;
    uint16_t *indexes = dictionary->indexes =
        sl_realloc(dictionary->indexes, value_count * sizeof *indexes);
    SL_AUTO(sl_map_free) sl_map seen = {0}; /* From a value to where its index was first put. */
    size_t sample = SL_MAX(value_count / SAMPLED_SHARE, SMALLEST_SAMPLE);

    sl_bytes value = {column->values.data, 0};
    for (size_t i = 0; i < value_count; i++) {
        if (i == sample && i - dictionary->count < i / VALUES_PER_REPEAT)
            return false;
        sl_bytes previous = value;
        value = sl_parquet_value_at(column->field, previous.data + previous.size);
        const uint16_t *known =
            sl_bytes_equal(value, previous) ? &indexes[i - 1] : sl_map_get(&seen, value);
        if (known != NULL) {
            indexes[i] = *known;
            continue;
        }
        if (dictionary->count == MAX_DICTIONARY_ENTRIES ||
            dictionary->values.size + value.size > limit_bytes)
            return false;
        indexes[i] = (uint16_t)dictionary->count++;
        sl_map_add(&seen, value, &indexes[i]);
        sl_buffer_add(&dictionary->values, value);
    }
    size_t index_bytes = value_count * sl_hybrid_width(dictionary->count - 1) / 8;
    return dictionary->values.size + index_bytes < column->values.size;
}

void sl_parquet_dictionary_free(sl_parquet_dictionary *dictionary) {
    sl_buffer_free(&dictionary->values);
    free(dictionary->indexes);
}
