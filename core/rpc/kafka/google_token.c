#include "rpc/kafka/google_token.h"

#include <inttypes.h>

#include "base/json/writer.h"

/* Without padding. */
static void add_base64url(sl_buffer *out, sl_bytes bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint32_t bits = 0;
    int count = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        bits = (bits & 0xff) << 8 | (unsigned char)bytes.data[i];
        for (count += 8; count >= 6; count -= 6)
            sl_buffer_add_char(out, digits[bits >> (count - 6) & 63]);
    }
    if (count > 0)
        sl_buffer_add_char(out, digits[bits << (6 - count) & 63]);
}

char *sl_kafka_token_wrap(const char *access_token, const char *principal, int64_t now_ms,
                          int64_t expires_ms) {
    SL_AUTO(sl_buffer_free) sl_buffer claims = {0};
    sl_buffer_printf(&claims,
                     "{\"exp\":%" PRId64 ",\"iss\":\"Google\",\"iat\":%" PRId64 ",\"sub\":",
                     expires_ms / 1000, now_ms / 1000);
    sl_json_add_string(&claims, sl_text(principal));
    sl_buffer_add_char(&claims, '}');

    sl_buffer token = {0};
    add_base64url(&token, SL_LITERAL("{\"typ\":\"JWT\",\"alg\":\"GOOG_OAUTH2_TOKEN\"}"));
    sl_buffer_add_char(&token, '.');
    add_base64url(&token, sl_buffer_bytes(&claims));
    sl_buffer_add_char(&token, '.');
    add_base64url(&token, sl_text(access_token));
    return sl_buffer_text(&token);
}
