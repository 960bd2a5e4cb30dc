#include "parquet/hybrid.h"

#include "base/varint.h"
#include "parquet/format.h"

/* A shorter run is packed, since ending a packed stretch and starting another takes bytes too. */
enum { GROUP = 8, SHORTEST_RUN = 16 };

/* Rounded up to whole groups. */
static size_t packed_size(size_t count, unsigned width) {
    return (count + GROUP - 1) / GROUP * width;
}

void sl_bits_pack(sl_buffer *out, const uint16_t *numbers, size_t count, unsigned width) {
    size_t size = packed_size(count, width);
    char *at = sl_buffer_reserve(out, size), *end = at + size;
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        bits |= (uint32_t)numbers[i] << held;
        for (held += width; held >= 8; held -= 8, bits >>= 8)
            *at++ = (char)bits;
    }
    for (; at < end; bits = 0)
        *at++ = (char)bits;
    out->size += size;
}

bool sl_bits_unpack(sl_bytes *in, uint16_t *numbers, size_t count, unsigned width) {
    sl_bytes packed;
    if (!sl_bytes_take(in, packed_size(count, width), &packed))
        return false;
    const char *at = packed.data;
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++, held -= width, bits >>= width) {
        for (; held < width; held += 8)
            bits |= (uint32_t)(uint8_t)*at++ << held;
        numbers[i] = (uint16_t)(bits & ((1u << width) - 1));
    }
    return true;
}

static void add_packed(sl_buffer *out, const uint16_t *numbers, size_t count, unsigned width) {
    if (count == 0)
        return;
    sl_varint_add(out, (count + GROUP - 1) / GROUP << 1 | 1);
    sl_bits_pack(out, numbers, count, width);
}

static void add_run(sl_buffer *out, uint16_t number, size_t count, unsigned width) {
    sl_varint_add(out, count << 1);
    sl_buffer_add(out, (sl_bytes){(const char *)&(uint16_t){htole16(number)}, (width + 7) / 8});
}

void sl_hybrid_encode(sl_buffer *out, const uint16_t *numbers, size_t count, unsigned width) {
    size_t written = 0;
    /* Only the last group may be padded, so a run can start only after a whole one. */
    for (size_t start = 0; start < count;) {
        size_t end = start + 1;
        while (end < count && numbers[end] == numbers[start])
            end++;
        if (end - start < SHORTEST_RUN) {
            start += GROUP;
            continue;
        }
        add_packed(out, numbers + written, start - written, width);
        add_run(out, numbers[start], end - start, width);
        written = start = end;
    }
    add_packed(out, numbers + written, count - written, width);
}

static bool take_run(sl_bytes *in, uint16_t *numbers, size_t count, unsigned width) {
    sl_bytes stored;
    uint16_t number = 0;
    if (!sl_bytes_take(in, (width + 7) / 8, &stored))
        return false;
    memcpy(&number, stored.data, stored.size);
    for (size_t i = 0; i < count; i++)
        numbers[i] = le16toh(number);
    return true;
}

bool sl_hybrid_decode(sl_bytes in, uint16_t *numbers, size_t count, unsigned width) {
    if (width == 0 || width > SL_HYBRID_MAX_WIDTH)
        return false;
    while (count > 0) {
        uint64_t header;
        if (!sl_varint_take(&in, &header))
            return false;
        bool is_packed = header & 1;
        if (header >> 1 > (is_packed ? (count + GROUP - 1) / GROUP : count))
            return false;
        size_t taken = is_packed ? SL_MIN((header >> 1) * GROUP, count) : header >> 1;
        if (!(is_packed ? sl_bits_unpack : take_run)(&in, numbers, taken, width))
            return false;
        numbers += taken;
        count -= taken;
    }
    return in.size == 0;
}
