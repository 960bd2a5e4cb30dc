#include "base/json/scanner.h"

#include "base/json/plain_run.h"
#include "base/text/utf8.h"

/* The scan_ functions return the position after what they passed, or NULL if it is not JSON. */

static inline const char *skip_space(const char *at, const char *end) {
    while (at < end && SL_UNLIKELY((uint8_t)*at <= ' ') &&
           (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

static inline bool is_at(const char *at, const char *end, char expected) {
    return at < end && *at == expected;
}

/* The character that a one-letter escape stands for, or 0. */
static char short_escape(char letter) {
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return meanings[(uint8_t)letter < sizeof meanings ? (uint8_t)letter : 0];
}

static const char *scan_escape(const char *at, const char *end) {
    if (end - at >= 2 && short_escape(at[1]) != 0)
        return at + 2;
    return sl_utf16_escape(at, end) >= 0 ? at + SL_UTF16_ESCAPE_BYTES : NULL;
}

/* `at` is on the opening quote. */
SL_INLINE const char *scan_string(const char *at, const char *end, sl_json_value *value) {
    const char *start = ++at;
    bool escaped = false;
    while (at != NULL && (at = sl_json_skip_plain(at, end)) < end) {
        if (SL_LIKELY(*at == '"')) {
            *value = (sl_json_value){SL_JSON_STRING, escaped, {start, (size_t)(at - start)}};
            return at + 1;
        }
        if (*at == '\\') {
            escaped = true;
            at = scan_escape(at, end);
        } else {
            size_t length = sl_utf8_sequence(at, end);
            at = length > 1 ? at + length : NULL;
        }
    }
    return NULL;
}

static const char *scan_digits(const char *at, const char *end) {
    const char *start = at;
    while (at < end && sl_is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

static const char *scan_number(const char *at, const char *end) {
    at += *at == '-';
    at = is_at(at, end, '0') ? at + 1 : scan_digits(at, end);
    if (at != NULL && is_at(at, end, '.'))
        at = scan_digits(at + 1, end);
    if (at != NULL && (is_at(at, end, 'e') || is_at(at, end, 'E'))) {
        at++;
        at = scan_digits(at + (is_at(at, end, '+') || is_at(at, end, '-')), end);
    }
    return at;
}

static inline const char *scan_word(const char *at, const char *end, sl_bytes word) {
    return sl_bytes_start_with((sl_bytes){at, (size_t)(end - at)}, word) ? at + word.size : NULL;
}

/* A member's name and its colon. */
SL_INLINE const char *scan_name(const char *at, const char *end, sl_json_value *name) {
    if (!is_at(at, end, '"') || (at = scan_string(at, end, name)) == NULL)
        return NULL;
    at = skip_space(at, end);
    return is_at(at, end, ':') ? skip_space(at + 1, end) : NULL;
}

static const char *scan_container(const char *at, const char *end, int depth);

SL_INLINE const char *scan_value(const char *at, const char *end, int depth, sl_json_value *value) {
    if (at == end)
        return NULL;
    const char *after;
    switch (*at) {
    case '"':
        return scan_string(at, end, value);
    case '{':
    case '[':
        value->kind = *at == '{' ? SL_JSON_OBJECT : SL_JSON_ARRAY;
        after = scan_container(at, end, depth + 1);
        break;
    case 'n':
        value->kind = SL_JSON_NULL;
        after = scan_word(at, end, SL_LITERAL("null"));
        break;
    case 't':
        value->kind = SL_JSON_TRUE;
        after = scan_word(at, end, SL_LITERAL("true"));
        break;
    case 'f':
        value->kind = SL_JSON_FALSE;
        after = scan_word(at, end, SL_LITERAL("false"));
        break;
    default:
        value->kind = SL_JSON_NUMBER;
        after = scan_number(at, end);
    }
    value->escaped = false;
    value->text = (sl_bytes){at, after != NULL ? (size_t)(after - at) : 0};
    return after;
}

static const char *scan_container(const char *at, const char *end, int depth) {
    if (depth > SL_JSON_MAX_DEPTH)
        return NULL;
    bool is_object = *at == '{';
    char closer = is_object ? '}' : ']';
    at = skip_space(at + 1, end);
    if (is_at(at, end, closer))
        return at + 1;
    for (;;) {
        sl_json_value ignored;
        if (is_object && (at = scan_name(at, end, &ignored)) == NULL)
            return NULL;
        if ((at = scan_value(at, end, depth, &ignored)) == NULL)
            return NULL;
        at = skip_space(at, end);
        if (!is_at(at, end, ','))
            return is_at(at, end, closer) ? at + 1 : NULL;
        at = skip_space(at + 1, end);
    }
}

/* With nothing left to read, every later call fails too. */
static inline bool move_to(sl_json *json, const char *at) {
    json->failed |= at == NULL;
    json->at = at != NULL ? at : json->end;
    return at != NULL;
}

bool sl_json_next(sl_json *json, sl_json_value *value) {
    return move_to(json, scan_value(skip_space(json->at, json->end), json->end, 0, value));
}

bool sl_json_pass_known(sl_json *json, sl_bytes known) {
    const char *after = scan_word(skip_space(json->at, json->end), json->end, known);
    return after != NULL && known.size > 0 && move_to(json, after);
}

bool sl_json_pass_null(sl_json *json) {
    return sl_json_pass_known(json, SL_LITERAL("null"));
}

bool sl_json_enter(sl_json *json, char bracket) {
    const char *at = skip_space(json->at, json->end);
    json->at_first = true;
    return move_to(json, is_at(at, json->end, bracket) ? at + 1 : NULL);
}

static inline bool move_to_item(sl_json *json, char closer) {
    const char *at = skip_space(json->at, json->end);
    bool first = json->at_first;
    json->at_first = false;
    if (is_at(at, json->end, closer)) {
        json->at = at + 1;
        return false;
    }
    if (first)
        return move_to(json, at < json->end ? at : NULL);
    return move_to(json, is_at(at, json->end, ',') ? skip_space(at + 1, json->end) : NULL);
}

bool sl_json_member(sl_json *json, sl_json_value *name) {
    return move_to_item(json, '}') && move_to(json, scan_name(json->at, json->end, name));
}

/* For texts so short that a call of memcmp would cost more than the comparison. */
static inline bool starts_with_short(const char *at, sl_bytes text) {
    uint32_t a, b;
    if (text.size < sizeof a)
        return sl_bytes_equal((sl_bytes){at, text.size}, text);
    for (size_t done = 0; done < text.size; done += sizeof a) {
        size_t from = SL_MIN(done, text.size - sizeof a);
        memcpy(&a, at + from, sizeof a);
        memcpy(&b, text.data + from, sizeof b);
        if (a != b)
            return false;
    }
    return true;
}

bool sl_json_pass_member(sl_json *json, sl_bytes name, sl_json_value *value) {
    size_t comma = !json->at_first, size = comma + name.size + strlen("\"\":");
    const char *at = json->at, *end = json->end;
    if ((size_t)(end - at) < size || (comma && at[0] != ',') || at[comma] != '"' ||
        !starts_with_short(at + comma + 1, name) || at[size - 2] != '"' || at[size - 1] != ':' ||
        (at = scan_value(skip_space(at + size, end), end, 0, value)) == NULL)
        return false;
    json->at = at;
    json->at_first = false;
    return true;
}

bool sl_json_element(sl_json *json) {
    return move_to_item(json, ']');
}

bool sl_json_finish(sl_json *json) {
    return !json->failed && skip_space(json->at, json->end) == json->end;
}

bool sl_json_is_object(sl_bytes text) {
    sl_json json = sl_json_scan(text);
    sl_json_value value;
    return sl_json_next(&json, &value) && value.kind == SL_JSON_OBJECT && sl_json_finish(&json);
}

bool sl_json_unescape(sl_bytes text, sl_buffer *out) {
    const char *at = text.data, *end = text.data + text.size;
    for (const char *slash; at != NULL && (slash = memchr(at, '\\', (size_t)(end - at))) != NULL;) {
        sl_buffer_add(out, (sl_bytes){at, (size_t)(slash - at)});
        if (slash[1] == 'u') {
            at = sl_utf8_add_escaped(out, slash, end);
        } else {
            sl_buffer_add_char(out, short_escape(slash[1]));
            at = slash + 2;
        }
    }
    if (at != NULL)
        sl_buffer_add(out, (sl_bytes){at, (size_t)(end - at)});
    return at != NULL;
}
