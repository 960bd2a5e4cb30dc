#include "base/text/decimal.h"

#include <float.h>

bool sl_decimal_parse(sl_bytes text, sl_decimal *number) {
    enum { MAX_EXPONENT = 128 };
    number->negative = sl_bytes_start_with(text, SL_LITERAL("-"));
    number->count = number->point = 0;
    size_t at = number->negative;
    bool in_fraction = false, any_digit = false;
    for (; at < text.size && (text.data[at] | 0x20) != 'e'; at++) {
        char c = text.data[at];
        if (c == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!sl_is_digit(c) || number->count == sizeof number->digits)
            return false;
        any_digit = true;
        if (c == '0' && number->count == 0) {
            number->point -= in_fraction;
        } else {
            number->digits[number->count++] = c;
            number->point += !in_fraction;
        }
    }
    int64_t exponent = 0;
    if (at < text.size) {
        at += at + 1 < text.size && text.data[at + 1] == '+' ? 2 : 1;
        if (!sl_bytes_to_int64(sl_bytes_after(text, at), &exponent) || exponent < -MAX_EXPONENT ||
            exponent > MAX_EXPONENT)
            return false;
    }
    while (number->count > 0 && number->digits[number->count - 1] == '0')
        number->count--;
    number->point = number->count > 0 ? number->point + exponent : 0;
    number->negative &= number->count > 0;
    return any_digit;
}

static char digit_at(const sl_decimal *number, int64_t place) {
    return (char)(place >= 0 && place < number->count ? number->digits[place] : '0');
}

void sl_decimal_add_text(sl_buffer *out, const sl_decimal *number) {
    if (number->negative)
        sl_buffer_add_char(out, '-');
    for (int64_t i = SL_MIN(number->point - 1, 0); i < SL_MAX(number->count, number->point); i++) {
        if (i == number->point)
            sl_buffer_add_char(out, '.');
        sl_buffer_add_char(out, digit_at(number, i));
    }
}

static size_t count_digits(sl_bytes text) {
    size_t count = 0;
    while (count < text.size && sl_is_digit(text.data[count]))
        count++;
    return count;
}

bool sl_decimal_is_canonical(sl_bytes text) {
    bool is_negative = sl_bytes_start_with(text, SL_LITERAL("-"));
    text = sl_bytes_after(text, is_negative);
    size_t whole = count_digits(text);
    if (whole == 0 || whole > SL_DECIMAL_PRECISION - SL_DECIMAL_SCALE ||
        (whole > 1 && text.data[0] == '0'))
        return false;
    if (whole == text.size)
        return !is_negative || text.data[0] != '0';
    sl_bytes fraction = sl_bytes_after(text, whole + 1);
    return text.data[whole] == '.' && fraction.size > 0 && fraction.size <= SL_DECIMAL_SCALE &&
           count_digits(fraction) == fraction.size && fraction.data[fraction.size - 1] != '0';
}

/* The digits and the power of ten are both exact, so only their quotient is rounded. */
bool sl_decimal_read_short(sl_bytes text, double *value) {
    bool is_negative = sl_bytes_start_with(text, SL_LITERAL("-"));
    uint64_t digits = 0;
    size_t count = 0, whole = SIZE_MAX;
    for (size_t i = is_negative; i < text.size; i++) {
        if (text.data[i] == '.' && whole == SIZE_MAX)
            whole = count;
        else if (sl_is_digit(text.data[i]) && ++count <= DBL_DIG)
            digits = digits * 10 + (uint64_t)(text.data[i] - '0');
        else
            return false;
    }
    double size = (double)digits / (double)sl_powers_of_ten[count - SL_MIN(whole, count)];
    *value = is_negative ? -size : size;
    return count > 0;
}

size_t sl_decimal_to_bytes(const sl_decimal *number, char bytes[SL_DECIMAL_MAX_BYTES]) {
    int64_t width = number->point + SL_DECIMAL_SCALE;
    if (width < number->count || width > SL_DECIMAL_PRECISION)
        return 0;
    unsigned __int128 magnitude = 0;
    for (int64_t i = 0; i < width; i++)
        magnitude = magnitude * 10 + (unsigned)(digit_at(number, i) - '0');

    /* A byte is spare if it only repeats the sign. */
    size_t size = 1;
    for (unsigned __int128 rest = (magnitude - number->negative) >> 7; rest != 0; rest >>= 8)
        size++;
    unsigned __int128 bits = number->negative ? -magnitude : magnitude;
    for (size_t i = size; i-- > 0; bits >>= 8)
        bytes[i] = (char)bits;
    return size;
}
