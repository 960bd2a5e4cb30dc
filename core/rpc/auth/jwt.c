#include "rpc/auth/jwt.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/json/writer.h"
#include "base/text/base64.h"

enum { LIFETIME_S = 3600, MAX_SIGNATURE_BYTES = 2048 };

static void add_header(sl_buffer *jwt, const sl_account *account) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    sl_buffer_add(&json, SL_LITERAL("{\"alg\":\"RS256\",\"typ\":\"JWT\""));
    if (account->private_key_id != NULL) {
        sl_buffer_add(&json, SL_LITERAL(",\"kid\":"));
        sl_json_add_string(&json, sl_text(account->private_key_id));
    }
    sl_buffer_add_char(&json, '}');
    sl_base64url_encode(jwt, sl_buffer_bytes(&json));
}

/* The audience is Google's endpoint even when token_uri names a private way to it. */
static void add_claims(sl_buffer *jwt, const sl_account *account, int64_t now_s) {
    SL_AUTO(sl_buffer_free) sl_buffer json = {0};
    sl_buffer_add(&json, SL_LITERAL("{\"iss\":"));
    sl_json_add_string(&json, sl_text(account->email));
    sl_buffer_printf(&json,
                     ",\"aud\":\"%s\",\"scope\":\"%s\",\"iat\":%" PRId64 ",\"exp\":%" PRId64 "}",
                     SL_GOOGLE_TOKEN_URL, SL_GOOGLE_SCOPE, now_s, now_s + LIFETIME_S);
    sl_base64url_encode(jwt, sl_buffer_bytes(&json));
}

static EVP_PKEY *read_key(const char *pem) {
    BIO *input = BIO_new_mem_buf(pem, -1);
    SL_ASSERT(input != NULL);
    /* Given no passphrase at all, OpenSSL would prompt for one on the terminal. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    BIO_free(input);
    return key;
}

static bool add_signature(sl_buffer *jwt, EVP_PKEY *key) {
    unsigned char signature[MAX_SIGNATURE_BYTES];
    size_t size = sizeof signature;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    SL_ASSERT(digest != NULL);
    bool done =
        EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(digest, signature, &size, (unsigned char *)jwt->data, jwt->size) == 1;
    EVP_MD_CTX_free(digest);
    if (done) {
        sl_buffer_add_char(jwt, '.');
        sl_base64url_encode(jwt, (sl_bytes){(const char *)signature, size});
    }
    return done;
}

sl_status sl_jwt_make(const sl_account *account, int64_t now_s, sl_buffer *jwt, sl_error *err) {
    add_header(jwt, account);
    sl_buffer_add_char(jwt, '.');
    add_claims(jwt, account, now_s);

    EVP_PKEY *key = read_key(account->private_key);
    bool done = key != NULL && EVP_PKEY_is_a(key, "RSA") && add_signature(jwt, key);
    EVP_PKEY_free(key);
    ERR_clear_error(); /* libcurl shares this thread's queue of errors. */
    return done ? SL_OK
                : sl_fail(err, SL_FATAL,
                          "private_key is not an unencrypted RSA key in PEM form; use the file as "
                          "Google issued it, or create a new key");
}
