#include "sequence.h"

#include <ctype.h>

enum { SECTION_DIGITS = 16, INDEX_DIGITS = 6, ROW_HASH_DIGITS = 32 };
/* In 20260102T030405.123456789Z. */
enum { TIME_BYTES = 26, FRACTION_AT = 16, MICRO_DIGITS = 6, NANO_DIGITS = 3 };

static char *section(char *out, size_t index) {
    return out + index * (SECTION_DIGITS + 1);
}

static void put_number(char *at, uint64_t number) {
    for (size_t i = SECTION_DIGITS; i-- > 0; number >>= 4)
        at[i] = "0123456789ABCDEF"[number & 0xF];
}

/* With zeros in front. */
static bool put_digits(char *at, size_t width, sl_bytes digits) {
    if (digits.size > width)
        return false;
    at = (char *)memset(at, '0', width) + width - digits.size;
    for (size_t i = 0; i < digits.size; i++) {
        if (!isxdigit((unsigned char)digits.data[i]))
            return false;
        at[i] = digits.data[i];
    }
    return true;
}

/* Moves what follows the last separator from *rest to *part. */
static bool take_last(sl_bytes *rest, char separator, sl_bytes *part) {
    const char *found = memrchr(rest->data, separator, rest->size);
    if (found == NULL)
        return false;
    *part = sl_bytes_after(*rest, (size_t)(found + 1 - rest->data));
    rest->size -= part->size + 1;
    return true;
}

/* The three digits that commit_micros lacks. A query's ids can start with another time, or none. */
static int64_t nanos_in(sl_bytes id, int64_t commit_micros) {
    int64_t fraction;
    bool is_that_time =
        id.size > TIME_BYTES && id.data[FRACTION_AT - 1] == '.' && id.data[TIME_BYTES - 1] == 'Z' &&
        sl_bytes_to_int64((sl_bytes){id.data + FRACTION_AT, MICRO_DIGITS + NANO_DIGITS},
                          &fraction) &&
        fraction / 1000 == commit_micros % 1000000;
    return is_that_time ? fraction % 1000 : 0;
}

static uint64_t first_bytes(sl_bytes text) {
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | (i < text.size ? (unsigned char)text.data[i] : 0);
    return number;
}

bool sequence_of(sl_bytes id, int64_t commit_micros, char out[SEQUENCE_BYTES]) {
    memset(out, 'F', SEQUENCE_BYTES);
    for (size_t i = 1; i < 4; i++)
        section(out, i)[-1] = '/';
    put_number(out, (uint64_t)(commit_micros * 1000 + nanos_in(id, commit_micros)));

    sl_bytes origin, index, sequence, time;
    if (!take_last(&id, ':', &origin) || !take_last(&id, ':', &index))
        return false;
    if (index.size == ROW_HASH_DIGITS)
        return true;
    if (!take_last(&id, ':', &sequence) || !sl_bytes_take(&id, TIME_BYTES + 1, &time))
        return false;
    put_number(section(out, 1), first_bytes(id));
    sl_bytes high = sequence, low = sequence;
    if (!take_last(&high, '-', &low))
        high.size = 0;
    char *last = section(out, 3);
    return put_digits(section(out, 2), SECTION_DIGITS, high) &&
           put_digits(last, SECTION_DIGITS - INDEX_DIGITS, low) &&
           put_digits(last + SECTION_DIGITS - INDEX_DIGITS, INDEX_DIGITS, index);
}
