#include "encode/avro_reader/logical_types.h"

#include "base/json/writer.h"
#include "base/text/base64.h"
#include "base/text/timestamp.h"

enum {
    SECONDS_PER_DAY = 86400,
    FIRST_DAY = -719528, /* 0000-01-01 */
    END_DAY = 2932897,   /* 10000-01-01 */
    MAX_DECIMAL_DIGITS = 3 * SL_MAX_SPELLED_DECIMAL_BYTES,
};

void sl_spell_base64(sl_buffer *out, sl_bytes bytes) {
    sl_buffer_add_char(out, '"');
    sl_base64_encode(out, bytes);
    sl_buffer_add_char(out, '"');
}

bool sl_spell_date(sl_buffer *out, int64_t days) {
    if (days < FIRST_DAY || days >= END_DAY)
        return false;
    sl_time_text midnight = sl_timestamp_format((sl_timestamp){days * SECONDS_PER_DAY, 0}, 0);
    sl_json_add_string(out, (sl_bytes){midnight.text, strlen("0000-00-00")});
    return true;
}

bool sl_spell_timestamp(sl_buffer *out, int64_t ticks, int digits) {
    int64_t per_second = 1;
    for (int i = 0; i < digits; i++)
        per_second *= 10;
    int64_t seconds = ticks / per_second, fraction = ticks % per_second;
    if (fraction < 0) {
        seconds--;
        fraction += per_second;
    }
    if (seconds < (int64_t)FIRST_DAY * SECONDS_PER_DAY ||
        seconds >= (int64_t)END_DAY * SECONDS_PER_DAY)
        return false;
    sl_timestamp timestamp = {seconds, (int32_t)(fraction * (SL_SECOND / per_second))};
    sl_time_text text = sl_timestamp_format(timestamp, digits);
    sl_json_add_string(out, (sl_bytes){text.text, text.size});
    return true;
}

/* A whole number, least significant digit first. Zero has no digits. */
typedef struct digit_list {
    uint8_t items[MAX_DECIMAL_DIGITS];
    size_t count;
} digit_list;

static void multiply_and_add(digit_list *number, unsigned factor, unsigned carry) {
    for (size_t i = 0; i < number->count; i++) {
        carry += number->items[i] * factor;
        number->items[i] = (uint8_t)(carry % 10);
        carry /= 10;
    }
    for (; carry > 0; carry /= 10)
        number->items[number->count++] = (uint8_t)(carry % 10);
}

static char digit_at(const digit_list *number, size_t place) {
    return (char)('0' + (place < number->count ? number->items[place] : 0));
}

bool sl_spell_decimal(sl_buffer *out, sl_bytes unscaled, size_t scale) {
    if (unscaled.size == 0 || unscaled.size > SL_MAX_SPELLED_DECIMAL_BYTES)
        return false;
    /* The magnitude of a negative number is its complement plus one. */
    bool negative = (unscaled.data[0] & 0x80) != 0;
    digit_list magnitude;
    magnitude.count = 0;
    for (size_t i = 0; i < unscaled.size; i++)
        multiply_and_add(&magnitude, 256, (uint8_t)unscaled.data[i] ^ (negative ? 0xFFu : 0));
    multiply_and_add(&magnitude, 1, negative);

    size_t last_place = 0;
    while (last_place < scale && digit_at(&magnitude, last_place) == '0')
        last_place++;
    sl_buffer_add(out, negative ? SL_LITERAL("\"-") : SL_LITERAL("\""));
    for (size_t place = SL_MAX(magnitude.count, scale + 1); place-- > last_place;) {
        if (place + 1 == scale)
            sl_buffer_add_char(out, '.');
        sl_buffer_add_char(out, digit_at(&magnitude, place));
    }
    sl_buffer_add_char(out, '"');
    return true;
}
