/* Timestamps, numbers, sizes, durations and base64. Each line of the input is tried as each. */
#include <nettle/base64.h>

#include "base/text/base64.h"
#include "base/text/decimal.h"
#include "base/text/quantity.h"
#include "base/text/time_input.h"
#include "target.h"

static void read_time(sl_bytes text) {
    sl_timestamp timestamp, back;
    if (sl_timestamp_parse(text, &timestamp)) {
        SL_ASSERT(
            sl_timestamp_parse(sl_text(sl_timestamp_format(timestamp, SL_TRIMMED).text), &back));
        SL_ASSERT(back.seconds == timestamp.seconds && back.nanos == timestamp.nanos);
    }
    int64_t days;
    if (sl_date_parse(text, &days))
        SL_ASSERT(sl_bytes_start_with(
            sl_text(sl_timestamp_format((sl_timestamp){days * 86400, 0}, 0).text), text));

    SL_AUTO_FREE char *typed = sl_bytes_dup(text);
    sl_time strict, lenient;
    sl_error err;
    bool is_read = sl_time_input_read(typed, "", &lenient, &err) == SL_OK;
    SL_ASSERT(!sl_time_parse(text, &strict) || (is_read && lenient == strict));
}

static void read_decimal(sl_bytes text) {
    sl_decimal number, back;
    if (!sl_decimal_parse(text, &number))
        return;
    char bytes[SL_DECIMAL_MAX_BYTES];
    size_t size = sl_decimal_to_bytes(&number, bytes);
    SL_ASSERT(size <= sizeof bytes);
    SL_AUTO(sl_buffer_free) sl_buffer plain = {0};
    sl_decimal_add_text(&plain, &number);
    SL_ASSERT(
        size == 0 ||
        (sl_decimal_parse(sl_buffer_bytes(&plain), &back) && back.count == number.count &&
         memcmp(back.digits, number.digits, (size_t)back.count) == 0 &&
         (back.count == 0 || (back.point == number.point && back.negative == number.negative))));
}

static void read_integers(sl_bytes text) {
    int64_t value;
    SL_AUTO_FREE char *terminated = sl_bytes_dup(text);
    SL_ASSERT(!sl_bytes_to_int64(text, &value) || value == strtoll(terminated, NULL, 10));
    SL_ASSERT(!sl_size_parse(text, &value) || value >= 0);
    if (sl_duration_parse(text, &value)) {
        int64_t rounded;
        SL_ASSERT(sl_duration_parse(sl_text(sl_duration_format(value).text), &rounded));
        SL_ASSERT(rounded >= 0 && rounded <= value);
    }
}

static void read_base64(sl_bytes text) {
    SL_AUTO(sl_buffer_free) sl_buffer bytes = {0};
    if (!sl_base64_decode(&bytes, text) || text.size == 0)
        return;
    SL_ASSERT(BASE64_ENCODE_RAW_LENGTH(bytes.size) == text.size);
    SL_AUTO_FREE char *again = sl_alloc(text.size);
    base64_encode_raw(again, bytes.size, (const uint8_t *)bytes.data);
    /* The last group may have spare bits. */
    SL_ASSERT(memcmp(again, text.data, text.size - 3) == 0);
}

void fuzz(sl_bytes input) {
    for (sl_bytes line; sl_bytes_split(&input, '\n', &line);) {
        SL_AUTO_FREE char *exact = memcpy(sl_alloc(line.size), line.data, line.size);
        line.data = exact;
        read_time(line);
        read_decimal(line);
        read_integers(line);
        read_base64(line);
    }
}
