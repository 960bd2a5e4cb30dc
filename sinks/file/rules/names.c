#include "names.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text/percent.h"
#include "base/text/utf8.h"
#include "period.h"

#define STAGED_SUFFIX ".staged"

enum {
    COMPONENT_MAX_BYTES = 255,
    WRITER_PART_MAX_BYTES = 96, /* Two of these and the widest numbers fit in one component. */
    DIGEST_BYTES = 33,          /* A tilde and 128 bits in hexadecimal. */
};

static bool is_word_character(char c) {
    return sl_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '_';
}

/* The length of the character at `offset` if it may stand for itself, else 0. */
static size_t plain_length(sl_bytes text, size_t offset, bool keep_dots) {
    const char *at = text.data + offset;
    /* Hadoop, Spark and their kin skip names that start with either. */
    if (offset == 0 && (*at == '.' || *at == '_'))
        return 0;
    if ((uint8_t)*at < 0x80)
        return is_word_character(*at) || (keep_dots && *at == '.');
    size_t length = sl_utf8_sequence(at, text.data + text.size);
    bool is_control = length == 2 && (uint8_t)at[0] == 0xC2 && (uint8_t)at[1] < 0xA0;
    return is_control ? 0 : length;
}

/* Percent-encodes. What would not fit is cut short and ends in a digest of the whole, behind a
 * tilde, which is otherwise always escaped. */
static void add_escaped(sl_buffer *out, sl_bytes text, bool keep_dots, size_t max_bytes) {
    size_t limit = out->size + max_bytes;
    size_t cut = out->size;
    if (text.size == 0)
        sl_buffer_add_char(out, '%');
    for (size_t offset = 0; offset < text.size && out->size <= limit;) {
        size_t length = plain_length(text, offset, keep_dots);
        if (length > 0)
            sl_buffer_add(out, (sl_bytes){text.data + offset, length});
        else
            sl_percent_encode(out, (sl_bytes){text.data + offset, 1}, NULL);
        offset += SL_MAX(length, 1);
        if (out->size + DIGEST_BYTES <= limit)
            cut = out->size;
    }
    if (out->size > limit) {
        XXH128_hash_t digest = XXH3_128bits(text.data, text.size);
        out->size = cut;
        sl_buffer_printf(out, "~%016" PRIx64 "%016" PRIx64, digest.high64, digest.low64);
    }
}

char *names_directory(sl_bytes table) {
    sl_buffer out = {0};
    add_escaped(&out, table, true, COMPONENT_MAX_BYTES);
    return sl_buffer_text(&out);
}

char *names_sink(const char *connector, const char *sink) {
    sl_buffer out = {0};
    add_escaped(&out, sl_text(connector), false, WRITER_PART_MAX_BYTES);
    sl_buffer_add_char(&out, '.');
    add_escaped(&out, sl_text(sink), false, WRITER_PART_MAX_BYTES);
    return sl_buffer_text(&out);
}

char *names_prefix(const char *connector, const char *sink, uint32_t task) {
    SL_AUTO_FREE char *both = names_sink(connector, sink);
    return sl_format("%s.%" PRIu32 ".", both, task);
}

/* What follows the extension. */
static const char *suffix_of(file_name name) {
    if (name.finished || name.type != FILE_PARQUET)
        return "";
    return name.is_staged ? STAGED_SUFFIX : ".draft";
}

char *names_path(const char *directory, const char *prefix, file_name name) {
    return sl_format("%s/%s%s%0*" PRIu64 ".%" PRIu64 ".%s%s", directory, name.finished ? "" : ".",
                     prefix, SEQUENCE_DIGITS, name.sequence, name.epoch, names_extension(name.type),
                     suffix_of(name));
}

/* Takes only the spelling that names_path gives: zeros in front up to min_digits, and no more. */
static bool take_number(sl_bytes *rest, size_t min_digits, uint64_t *number) {
    sl_bytes digits;
    int64_t value;
    if (!sl_bytes_split(rest, '.', &digits) || digits.size < min_digits ||
        !sl_is_digit(digits.data[0]) || (digits.size > min_digits && digits.data[0] == '0') ||
        !sl_bytes_to_int64(digits, &value))
        return false;
    *number = (uint64_t)value;
    return true;
}

bool names_parse(const char *text, const char *prefix, file_name *name) {
    name->finished = text[0] != '.';
    sl_bytes rest = sl_text(name->finished ? text : text + 1);
    if (!sl_bytes_start_with(rest, sl_text(prefix)))
        return false;
    rest = sl_bytes_after(rest, strlen(prefix));
    if (!take_number(&rest, SEQUENCE_DIGITS, &name->sequence) ||
        !take_number(&rest, 1, &name->epoch) || rest.data == NULL)
        return false;
    sl_bytes extension = {rest.data, strcspn(rest.data, ".")};
    const char *suffix = rest.data + extension.size;
    name->is_staged = strcmp(suffix, STAGED_SUFFIX) == 0;
    return names_parse_extension(extension, &name->type) && strcmp(suffix, suffix_of(*name)) == 0;
}

bool names_is_directory(const char *text) {
    sl_bytes rest = sl_text(text), bytes, folder;
    sl_bytes_split(&rest, '/', &bytes);
    while (sl_bytes_split(&rest, '/', &folder))
        if (!period_is_folder(folder))
            return false;
    for (size_t offset = 0, length; offset < bytes.size; offset += length) {
        length = text[offset] == '%' || text[offset] == '~' ? 1 : plain_length(bytes, offset, true);
        if (length == 0)
            return false;
    }
    return bytes.size > 0 && bytes.size <= COMPONENT_MAX_BYTES;
}

const char *names_extension(file_type type) {
    static const char *const extensions[FILE_TYPE_COUNT] = {
        [FILE_AVRO] = "avro", [FILE_JSON] = "jsonl", [FILE_PARQUET] = "parquet"};
    return extensions[type];
}

bool names_parse_extension(sl_bytes text, file_type *type) {
    for (*type = 0; *type < FILE_TYPE_COUNT; ++*type)
        if (sl_bytes_equal(text, sl_text(names_extension(*type))))
            return true;
    return false;
}
