#include "base/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_HEAP_KIB = 1024 };
#define WHOLE_TEXT (PCRE2_ANCHORED | PCRE2_ENDANCHORED)

/* A zeroed one may be freed. */
typedef struct matcher {
    pcre2_code *code;
    pcre2_match_data *groups;
    pcre2_match_context *limits;
    uint32_t group_count;
    const char *text; /* In which the groups were last found, or NULL. */
} matcher;

static void matcher_free(matcher *self) {
    pcre2_match_context_free(self->limits);
    pcre2_match_data_free(self->groups);
    pcre2_code_free(self->code);
}

/* Finds syntax that Java and PCRE2 both accept but read differently. NULL if there is none. */
static const char *find_ambiguity(const char *at) {
    const char *members = NULL; /* Of the class that is open. */
    for (; *at != '\0'; at++) {
        if (strncmp(at, "\\Q", 2) == 0) {
            const char *end = strstr(at, "\\E");
            if (end == NULL)
                return NULL;
            at = end + 1;
        } else if (*at == '\\') {
            at += at[1] != '\0';
        } else if (members == NULL) {
            if (*at == '[')
                members = at + 1 + (at[1] == '^');
            else if (strncmp(at, "(?", 2) == 0 && at[2 + strspn(at + 2, "dimsux-")] == 'U')
                return "the flag U";
        } else if (*at == '[' || strncmp(at, "&&", 2) == 0) {
            return "[ or && within a character class";
        } else if (*at == ']' && at > members) {
            members = NULL;
        }
    }
    return NULL;
}

static sl_status fail_with_code(const char *what, int code, sl_error *err) {
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(code, reason, sizeof reason);
    return sl_fail(err, SL_FATAL, "%s: %s", what, (const char *)reason);
}

static sl_status compile(matcher *self, sl_bytes regex, uint32_t options, sl_error *err) {
    if (regex.size > SL_REGEX_MAX_BYTES)
        return sl_fail(err, SL_FATAL, "a regular expression can have %d bytes at most",
                       SL_REGEX_MAX_BYTES);
    SL_AUTO_FREE char *text = sl_bytes_dup(regex);
    const char *ambiguity = find_ambiguity(text);
    if (ambiguity != NULL)
        return sl_fail(err, SL_FATAL, "%s is not supported; write the regular expression without",
                       ambiguity);
    int code;
    PCRE2_SIZE offset;
    self->code = pcre2_compile((PCRE2_SPTR)text, regex.size,
                               options | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C, &code,
                               &offset, NULL);
    if (self->code == NULL) {
        SL_AUTO_FREE char *what =
            sl_format("the regular expression is not valid after %zu bytes", (size_t)offset);
        return fail_with_code(what, code, err);
    }
    self->groups = pcre2_match_data_create_from_pattern(self->code, NULL);
    self->limits = pcre2_match_context_create(NULL);
    SL_ASSERT(self->groups != NULL && self->limits != NULL);
    pcre2_set_match_limit(self->limits, SL_REGEX_MAX_STEPS);
    pcre2_set_heap_limit(self->limits, MAX_HEAP_KIB);
    pcre2_pattern_info(self->code, PCRE2_INFO_CAPTURECOUNT, &self->group_count);
    return SL_OK;
}

static sl_status find(matcher *self, const char *text, uint32_t options, sl_error *err) {
    int code = pcre2_match(self->code, (PCRE2_SPTR)text, strlen(text), 0, options, self->groups,
                           self->limits);
    self->text = code > 0 ? text : NULL;
    return code > 0 || code == PCRE2_ERROR_NOMATCH
               ? SL_OK
               : fail_with_code("simplify the regular expression", code, err);
}

sl_status sl_regex_matches(sl_bytes regex, const char *text, bool *matches, sl_error *err) {
    SL_AUTO(matcher_free) matcher self = {0};
    SL_TRY(compile(&self, regex, PCRE2_CASELESS, err));
    SL_TRY(find(&self, text, WHOLE_TEXT, err));
    *matches = self.text != NULL;
    return SL_OK;
}

/* Rewrites -------------------------------------------------------------------------------------*/

/* Takes what follows a $ from *rest. Negative if it names no group. As in Java, a number ends
 * before the digit that would take it past the last group. */
static int64_t take_group_number(const matcher *self, sl_bytes *rest) {
    const char *close = memchr(rest->data, '}', rest->size);
    if (close != NULL && rest->data[0] == '{') {
        size_t size = (size_t)(close - rest->data) - 1;
        SL_AUTO_FREE char *name = sl_bytes_dup((sl_bytes){rest->data + 1, size});
        *rest = sl_bytes_after(*rest, size + 2);
        return pcre2_substring_number_from_name(self->code, (PCRE2_SPTR)name);
    }
    int64_t number = -1;
    for (; rest->size > 0 && sl_is_digit(rest->data[0]); *rest = sl_bytes_after(*rest, 1)) {
        int64_t longer = SL_MAX(number, 0) * 10 + (rest->data[0] - '0');
        if (longer > self->group_count)
            break;
        number = longer;
    }
    return number;
}

static void add_group(sl_buffer *out, const matcher *self, size_t number) {
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(self->groups) + 2 * number;
    if (self->text != NULL && ends[0] < ends[1])
        sl_buffer_add(out, (sl_bytes){self->text + ends[0], ends[1] - ends[0]});
}

/* Before any match, every group is empty. */
static sl_status add_replacement(sl_buffer *out, const matcher *self, sl_bytes rest,
                                 sl_error *err) {
    while (rest.size > 0) {
        char first = rest.data[0];
        rest = sl_bytes_after(rest, 1);
        if (first == '$') {
            int64_t number = take_group_number(self, &rest);
            if (number < 0)
                return sl_fail(err, SL_FATAL,
                               "a $ in the replacement names no group of the regular expression; "
                               "write \\$ for a literal one");
            add_group(out, self, (size_t)number);
        } else if (first != '\\') {
            sl_buffer_add_char(out, first);
        } else if (rest.size > 0) {
            sl_buffer_add_char(out, rest.data[0]);
            rest = sl_bytes_after(rest, 1);
        } else {
            return sl_fail(err, SL_FATAL, "the replacement ends in a backslash; remove it");
        }
    }
    return SL_OK;
}

/* A rewrite is split at its last arrow, since the expression may have one, as in (?=>). */
static sl_status read_rewrite(const char *rewrite, matcher *self, sl_bytes *replacement,
                              sl_error *err) {
    const char *arrow = NULL;
    for (const char *at = rewrite; (at = strstr(at, SL_REWRITE_ARROW)) != NULL; at++)
        arrow = at;
    if (arrow == NULL)
        return sl_fail(err, SL_FATAL, "write it as \"REGEX " SL_REWRITE_ARROW " REPLACEMENT\"");
    *replacement = sl_bytes_trim(sl_text(arrow + strlen(SL_REWRITE_ARROW)));
    if (replacement->size > SL_REGEX_MAX_BYTES)
        return sl_fail(err, SL_FATAL, "a replacement can have %d bytes at most",
                       SL_REGEX_MAX_BYTES);
    return compile(self, sl_bytes_trim((sl_bytes){rewrite, (size_t)(arrow - rewrite)}), 0, err);
}

sl_status sl_rewrite_check(const char *rewrite, sl_error *err) {
    SL_AUTO(matcher_free) matcher self = {0};
    SL_AUTO(sl_buffer_free) sl_buffer ignored = {0};
    sl_bytes replacement;
    SL_TRY(read_rewrite(rewrite, &self, &replacement, err));
    return add_replacement(&ignored, &self, replacement, err);
}

sl_status sl_rewrite_apply(const char *rewrite, const char *text, char **result, sl_error *err) {
    SL_AUTO(matcher_free) matcher self = {0};
    sl_bytes replacement;
    *result = NULL;
    SL_TRY(read_rewrite(rewrite, &self, &replacement, err));
    SL_TRY(find(&self, text, WHOLE_TEXT, err));
    if (self.text == NULL)
        return SL_OK;

    /* replaceFirst searches anew, and may settle for less than the whole, as (.*?) does. */
    SL_TRY(find(&self, text, 0, err));
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(self.groups);
    SL_AUTO(sl_buffer_free) sl_buffer out = {0};
    sl_buffer_add(&out, (sl_bytes){text, ends[0]});
    SL_TRY(add_replacement(&out, &self, replacement, err));
    sl_buffer_add(&out, sl_text(text + ends[1]));
    if (out.size > SL_REGEX_MAX_BYTES)
        return sl_fail(err, SL_FATAL, "the result is over %d bytes; shorten the replacement",
                       SL_REGEX_MAX_BYTES);
    *result = sl_strdup(sl_buffer_text(&out));
    return SL_OK;
}
