#include "base/options/java_properties.h"

#include "base/text/utf8.h"

#define BLANKS " \t\f"
#define LINE_ENDS "\r\n"

static bool is_any(const char *at, const char *end, const char *set) {
    return at < end && *at != '\0' && strchr(set, *at) != NULL;
}

static const char *skip_any(const char *at, const char *end, const char *set) {
    while (is_any(at, end, set))
        at++;
    return at;
}

/* `at` is on the backslash, and at least one byte follows it. */
static const char *take_escape(const char *at, const char *end, sl_buffer *out) {
    if (is_any(at + 1, end, LINE_ENDS)) {
        bool crlf = at[1] == '\r' && is_any(at + 2, end, "\n");
        return skip_any(at + 2 + crlf, end, BLANKS);
    }
    const char *after = sl_utf8_add_escaped(out, at, end);
    if (after != NULL)
        return after;
    static const char letters[] = "tnrf", meanings[] = "\t\n\r\f";
    const char *letter = memchr(letters, at[1], sizeof letters - 1);
    sl_buffer_add(out, (sl_bytes){letter != NULL ? &meanings[letter - letters] : &at[1], 1});
    return at + 2;
}

/* Unescapes up to the first unescaped byte of `stops`. */
static const char *take_until(const char *at, const char *end, const char *stops, sl_buffer *out) {
    out->size = 0;
    while (at < end && !is_any(at, end, stops)) {
        if (*at == '\\' && at + 1 < end)
            at = take_escape(at, end, out);
        else
            sl_buffer_add_char(out, *at++);
    }
    return at;
}

bool sl_properties_find(sl_bytes text, const char *key, sl_buffer *value) {
    SL_AUTO(sl_buffer_free) sl_buffer part = {0};
    size_t start = value->size;
    bool found = false;
    const char *at = text.data, *end = text.data + text.size;
    while ((at = skip_any(at, end, BLANKS LINE_ENDS)) < end) {
        if (is_any(at, end, "#!")) {
            while (at < end && !is_any(at, end, LINE_ENDS))
                at++;
            continue;
        }
        at = skip_any(take_until(at, end, "=:" BLANKS LINE_ENDS, &part), end, BLANKS);
        bool wanted = sl_bytes_equal(sl_buffer_bytes(&part), sl_text(key));
        at = take_until(skip_any(at + is_any(at, end, "=:"), end, BLANKS), end, LINE_ENDS, &part);
        if (wanted) {
            found = true;
            value->size = start;
            sl_buffer_add(value, sl_buffer_bytes(&part));
        }
    }
    return found;
}
