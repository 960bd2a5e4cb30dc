#include "checkpoint/seal.h"

#include <endian.h>
#include <nettle/hmac.h>
#include <nettle/siv-cmac.h>

#include "base/text/base64.h"

#define TOKEN_PREFIX SL_LITERAL("sealed/")

/* SIV is safe with a fixed nonce. It then shows which texts are equal, and no more. */
static const uint8_t nonce[SIV_MIN_NONCE_SIZE];

sl_seal sl_seal_make(const char *secret) {
    /* The secret is the message here. As the HMAC's key it gives the hashes that sinks publish. */
    static const uint8_t salt[] = "spanline checkpoint seal";
    struct hmac_sha512_ctx hmac;
    uint8_t digest[SHA512_DIGEST_SIZE];
    hmac_sha512_set_key(&hmac, sizeof salt - 1, salt);
    hmac_sha512_update(&hmac, strlen(secret), (const uint8_t *)secret);
    hmac_sha512_digest(&hmac, sizeof digest, digest);

    sl_seal seal;
    memcpy(seal.text_key, digest, sizeof seal.text_key);
    memcpy(seal.identity_key, digest + sizeof seal.text_key, sizeof seal.identity_key);
    memcpy(&seal.id, digest + sizeof digest - sizeof seal.id, sizeof seal.id);
    seal.id = le64toh(seal.id) | 1;
    return seal;
}

void sl_seal_add(const sl_seal *seal, sl_buffer *out, sl_bytes clear) {
    struct siv_cmac_aes128_ctx siv;
    size_t size = clear.size + SIV_DIGEST_SIZE;
    siv_cmac_aes128_set_key(&siv, seal->text_key);
    siv_cmac_aes128_encrypt_message(&siv, sizeof nonce, nonce, 0, nonce, size,
                                    (uint8_t *)sl_buffer_reserve(out, size),
                                    (const uint8_t *)clear.data);
    out->size += size;
}

bool sl_seal_add_opened(const sl_seal *seal, sl_buffer *out, sl_bytes sealed) {
    if (sealed.size < SIV_DIGEST_SIZE)
        return false;
    struct siv_cmac_aes128_ctx siv;
    size_t size = sealed.size - SIV_DIGEST_SIZE;
    siv_cmac_aes128_set_key(&siv, seal->text_key);
    if (!siv_cmac_aes128_decrypt_message(&siv, sizeof nonce, nonce, 0, nonce, size,
                                         (uint8_t *)sl_buffer_reserve(out, size),
                                         (const uint8_t *)sealed.data))
        return false;
    out->size += size;
    return true;
}

/* An identity is one block of AES. */
static sl_identity run_cipher(const sl_seal *seal, sl_identity identity, bool opens) {
    struct aes128_ctx aes;
    uint64_t words[] = {htole64(identity.low), htole64(identity.high)};
    (opens ? aes128_set_decrypt_key : aes128_set_encrypt_key)(&aes, seal->identity_key);
    (opens ? aes128_decrypt : aes128_encrypt)(&aes, sizeof words, (uint8_t *)words,
                                              (const uint8_t *)words);
    return (sl_identity){le64toh(words[0]), le64toh(words[1])};
}

sl_identity sl_seal_identity(const sl_seal *seal, sl_identity clear) {
    return run_cipher(seal, clear, false);
}

sl_identity sl_seal_open_identity(const sl_seal *seal, sl_identity sealed) {
    return run_cipher(seal, sealed, true);
}

char *sl_seal_token(const sl_seal *seal, const char *clear) {
    if (seal->id == 0)
        return sl_strdup(clear);
    SL_AUTO(sl_buffer_free) sl_buffer sealed = {0};
    sl_seal_add(seal, &sealed, sl_text(clear));
    sl_buffer token = {0};
    sl_buffer_add(&token, TOKEN_PREFIX);
    sl_base64_encode(&token, sl_buffer_bytes(&sealed));
    return sl_buffer_text(&token);
}

char *sl_seal_open_token(const sl_seal *seal, const char *token) {
    SL_AUTO(sl_buffer_free) sl_buffer sealed = {0};
    SL_AUTO(sl_buffer_free) sl_buffer clear = {0};
    bool is_sealed = seal->id != 0 && sl_bytes_start_with(sl_text(token), TOKEN_PREFIX) &&
                     sl_base64_decode(&sealed, sl_text(token + TOKEN_PREFIX.size)) &&
                     sl_seal_add_opened(seal, &clear, sl_buffer_bytes(&sealed));
    return sl_strdup(is_sealed ? sl_buffer_text(&clear) : token);
}
