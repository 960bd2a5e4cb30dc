#include "rpc/kafka/google_token.h"

#include <inttypes.h>

#include "base/json/writer.h"
#include "base/text/base64.h"

char *sl_kafka_token_wrap(const char *access_token, const char *principal, int64_t now_ms,
                          int64_t expires_ms) {
    SL_AUTO(sl_buffer_free) sl_buffer claims = {0};
    sl_buffer_printf(&claims,
                     "{\"exp\":%" PRId64 ",\"iss\":\"Google\",\"iat\":%" PRId64 ",\"sub\":",
                     expires_ms / 1000, now_ms / 1000);
    sl_json_add_string(&claims, sl_text(principal));
    sl_buffer_add_char(&claims, '}');

    sl_buffer token = {0};
    sl_base64url_encode(&token, SL_LITERAL("{\"typ\":\"JWT\",\"alg\":\"GOOG_OAUTH2_TOKEN\"}"));
    sl_buffer_add_char(&token, '.');
    sl_base64url_encode(&token, sl_buffer_bytes(&claims));
    sl_buffer_add_char(&token, '.');
    sl_base64url_encode(&token, sl_text(access_token));
    return sl_buffer_text(&token);
}
