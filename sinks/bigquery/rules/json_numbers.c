#include "json_numbers.h"

#include <errno.h>
#include <float.h>
#include <math.h>

#include "base/json/writer.h"

/* A number's digits, without the zeros at either end. `count` goes on past those that fit. */
typedef struct digit_run {
    char digits[DBL_DECIMAL_DIG];
    size_t count;
} digit_run;

static digit_run significant_digits(const char *number) {
    digit_run found = {0};
    for (size_t place = 0; *number != '\0' && *number != 'e' && *number != 'E'; number++) {
        if (!sl_is_digit(*number) || (*number == '0' && place == 0))
            continue;
        if (place < sizeof found.digits)
            found.digits[place] = *number;
        place++;
        if (*number != '0')
            found.count = place;
    }
    return found;
}

static bool is_64_bit_integer(const char *number) {
    char *end;
    errno = 0;
    if (*number == '-')
        (void)strtoll(number, &end, 10);
    else
        (void)strtoull(number, &end, 10);
    return errno == 0 && *end == '\0';
}

/* A double keeps a number if its own shortest spelling has the same digits. */
static bool survives(sl_bytes number, sl_buffer *scratch) {
    scratch->size = 0;
    sl_buffer_add(scratch, number);
    const char *text = sl_buffer_text(scratch);
    if (is_64_bit_integer(text))
        return true;
    digit_run given = significant_digits(text);
    double value = strtod(text, NULL);
    if (isinf(value) || given.count > sizeof given.digits)
        return false;
    scratch->size = 0;
    sl_json_add_double(scratch, value);
    digit_run kept = significant_digits(sl_buffer_text(scratch));
    return kept.count == given.count && memcmp(kept.digits, given.digits, given.count) == 0;
}

static bool is_in_number(char c) {
    return sl_is_digit(c) || c == '-' || c == '+' || c == '.' || c == 'e' || c == 'E';
}

bool json_numbers_survive(sl_bytes document, sl_buffer *scratch) {
    const char *text = document.data;
    for (size_t at = 0; at < document.size;) {
        size_t start = at++;
        if (text[start] == '"') {
            while (at < document.size && text[at] != '"')
                at += text[at] == '\\' ? 2 : 1;
            at++;
        } else if (text[start] == '-' || sl_is_digit(text[start])) {
            while (at < document.size && is_in_number(text[at]))
                at++;
            if (!survives((sl_bytes){text + start, at - start}, scratch))
                return false;
        }
    }
    return true;
}
