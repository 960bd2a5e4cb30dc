#include "rpc/gcs/crc32c.h"

#include <isa-l/crc.h>

#include "base/text/base64.h"

/* Polynomials are reflected: the highest bit stands for 1, and the lowest for x^31. */
#define POLYNOMIAL UINT32_C(0x82F63B78)
#define ONE (UINT32_C(1) << 31)

uint32_t sl_crc32c(sl_bytes bytes) {
    uint32_t crc = UINT32_MAX;
    for (size_t step; bytes.size > 0; bytes = sl_bytes_after(bytes, step)) {
        step = SL_MIN(bytes.size, (size_t)1 << 30);
        crc = crc32_iscsi((unsigned char *)bytes.data, (int)step, crc);
    }
    return ~crc;
}

static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (uint32_t term = ONE; term != 0; term >>= 1) {
        if (a & term)
            product ^= b;
        b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
    }
    return product;
}

/* Each byte that follows multiplies the first checksum by x^8. */
uint32_t sl_crc32c_join(uint32_t first, uint32_t second, uint64_t second_size) {
    for (uint32_t power = ONE >> 8; second_size > 0; second_size >>= 1) {
        if (second_size & 1)
            first = multiply(first, power);
        power = multiply(power, power);
    }
    return first ^ second;
}

sl_crc32c_text sl_crc32c_format(uint32_t crc) {
    const uint8_t bytes[] = {(uint8_t)(crc >> 24), (uint8_t)(crc >> 16), (uint8_t)(crc >> 8),
                             (uint8_t)crc};
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    sl_base64_encode(&text, (sl_bytes){(const char *)bytes, sizeof bytes});
    sl_crc32c_text result = {0};
    memcpy(result.text, text.data, text.size);
    return result;
}

bool sl_crc32c_parse(const char *text, uint32_t *crc) {
    SL_AUTO(sl_buffer_free) sl_buffer bytes = {0};
    if (!sl_base64_decode(&bytes, sl_text(text)) || bytes.size != sizeof *crc)
        return false;
    *crc = 0;
    for (size_t i = 0; i < bytes.size; i++)
        *crc = *crc << 8 | (uint8_t)bytes.data[i];
    return true;
}
