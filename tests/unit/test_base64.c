/* The base64 decoder, with nettle as the oracle. */
#include <nettle/base64.h>

#include "base/text/base64.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

static bool decode(sl_buffer *out, sl_bytes text) {
    SL_AUTO_FREE char *copy = exact_copy(text);
    return sl_base64_decode(out, (sl_bytes){copy, text.size});
}

static void decode_random_bytes(void) {
    uint8_t bytes[100];
    char text[BASE64_ENCODE_RAW_LENGTH(sizeof bytes)];
    size_t size = random_below(sizeof bytes + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_word();
    base64_encode_raw(text, size, bytes);
    AUTO_BUFFER out = {0};
    sl_buffer_add_char(&out, '!');
    assert_true(decode(&out, (sl_bytes){text, BASE64_ENCODE_RAW_LENGTH(size)}));
    assert_true(
        sl_bytes_equal(sl_bytes_after(sl_buffer_bytes(&out), 1), (sl_bytes){(char *)bytes, size}));
}

TEST(what_nettle_encodes_is_decoded) {
    for_each_seed(2000, decode_random_bytes);
}

TEST(only_digits_and_final_padding_are_taken_at_any_place) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char text[44];
    for (size_t at = 0; at < sizeof text; at++) {
        for (int byte = 0; byte < 256; byte++) {
            memset(text, 'A', sizeof text);
            text[at] = (char)byte;
            bool is_valid = memchr(digits, byte, sizeof digits - 1) != NULL ||
                            (byte == '=' && at == sizeof text - 1);
            AUTO_BUFFER out = {0};
            assert_int_equal(decode(&out, (sl_bytes){text, sizeof text}), is_valid);
            assert_int_equal(out.size > 0, is_valid);
        }
    }
    AUTO_BUFFER out = {0};
    assert_false(decode(&out, SL_LITERAL("AAA")));
    assert_false(decode(&out, SL_LITERAL("A===")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(what_nettle_encodes_is_decoded),
        cmocka_unit_test(only_digits_and_final_padding_are_taken_at_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
